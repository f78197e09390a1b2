import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { type HistoryFilter, MINUTE_MS, UsageHistory, type UsageLine } from '../../src/monitor/history.ts';
import { DAY_MS, HOUR_MS, UsageLedger } from '../../src/monitor/ledger.ts';
import { seededRandom } from '../storage/harness.ts';

async function newFolder(): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), 'stint-test-'));
  onTestFinished(() => rm(folder, { recursive: true, force: true }));
  return folder;
}

test('ledgers that restart and follow each other in any order count everything once', async () => {
  const random = seededRandom(21);
  const folders = [await newFolder(), await newFolder(), await newFolder()];
  const ledgers = folders.map((folder) => new UsageLedger(folder));
  const follow = (a: number, b: number) => ledgers[a].follow(`${b}`, (after) => ledgers[b].changes(after));
  let total = 0;
  for (let step = 0; step < 60; step++) {
    const [at, cpuUs] = [random(3), random(1000)];
    const unixMs = DAY_MS + (step % 4) * HOUR_MS + step;
    await ledgers[at].add([{ unixMs, id: 'a', name: `n${step}`, tier: '', figures: [cpuUs, 2, 1], storedBytes: 10 }]);
    total += cpuUs;
    await follow(random(3), at);
    if (random(10) === 0) await ledgers[at].close().then(() => ledgers.splice(at, 1, new UsageLedger(folders[at])));
  }
  for (const [a, b] of [
    [1, 0],
    [2, 1],
    [1, 2],
    [0, 1],
  ])
    await follow(a, b);
  for (const ledger of ledgers) {
    expect(JSON.parse((await ledger.totalsOn(1, undefined)).rows)).toEqual([[1, 'a', 'n59', null, total, 40, 120, 60]]);
    await ledger.close();
  }
});

test('a reading of the usage history passes over few lines that its filter refuses', async () => {
  const history = new UsageHistory(await newFolder());
  const minutes = Array.from({ length: 1440 }, (_, minute) => minute * MINUTE_MS);
  for (const dayMs of [DAY_MS, 2 * DAY_MS, 3 * DAY_MS]) {
    const lines = minutes.flatMap((ms) => [...'abcdefgh'].map((id): UsageLine => [dayMs + ms, id, 1, 0, 1, 0, 0]));
    await history.append(lines, dayMs);
  }
  const filter: HistoryFilter = { fromMs: 2.5 * DAY_MS, toMs: 2.5 * DAY_MS + HOUR_MS, databaseIds: ['c'] };
  let [found, passed] = [0, 0];
  for await (const batch of history.read(undefined, filter)) {
    found += batch.lines.filter(([ms]) => ms >= filter.fromMs && ms <= filter.toMs).length;
    passed += batch.passed;
  }
  expect(found).toBe(61);
  expect(passed).toBeLessThan(2000);
});
