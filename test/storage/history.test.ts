import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { complete } from '../../src/base/task.ts';
import { Disk, SPARE_BYTES } from '../../src/storage/disk/disk.ts';
import { FreeSpace } from '../../src/storage/disk/free-space.ts';
import { earliestIn, listHistory } from '../../src/storage/history/files.ts';
import { openSeed } from '../../src/storage/store/open.ts';
import { bytes, cacheOf, Fixture, keyOf, seededRandom, TABLE, temporaryDirectory } from './harness.ts';

const MB = 2 ** 20;
const HOUR_MS = 3_600_000;
/** Each commit sets it to the number of those before it. */
const COUNTER = 20;

/** A store that keeps history, on a clock that each commit moves on by a second, with a model of each moment. */
async function tracked(quotaBytes = 1024 * MB) {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const policy = { retentionMs: 24 * HOUR_MS, quotaBytes: () => quotaBytes };
  const failures: unknown[] = [];
  const open = async (directory?: string) => {
    const fixture = await Fixture.open(cacheOf(512), directory);
    // A small disk_quota makes checkpoints frequent.
    Object.assign(fixture.host, { history: policy, quotaBytes: 1, historyFailed: (error) => failures.push(error) });
    return fixture;
  };
  const random = seededRandom(7);
  const model = new Map<string, string>();
  const moments: { timeMs: number; entries: [string, string][] }[] = [];
  const self = {
    policy,
    failures,
    moments,
    open,
    fixture: await open(),
    folder: () => join(self.fixture.directory, 'history'),
    since: async () => earliestIn(await listHistory(self.folder()), self.fixture.store.past.state),
    async write(commits: number) {
      for (let n = 0; n < commits; n++) {
        vi.advanceTimersByTime(1000);
        const changes = Array.from({ length: 1 + random(8) }, () => [random(40), random(5) * 20_000]);
        const textOf = (size: number) => `${moments.length}:`.repeat(size / 4);
        await self.fixture.commit((transaction) => {
          transaction.writeCounter(COUNTER, moments.length);
          for (const [key, size] of changes)
            size ? transaction.put(TABLE, keyOf(key), bytes(textOf(size))) : transaction.delete(TABLE, keyOf(key));
        });
        for (const [key, size] of changes) {
          const name = String(key).padStart(8, '0');
          size ? model.set(name, textOf(size)) : model.delete(name);
        }
        moments.push({ timeMs: Date.now(), entries: [...model].sort(([a], [b]) => (a < b ? -1 : 1)) });
      }
      await self.fixture.host.idle();
    },
    async copyAt(timeMs?: number) {
      const directory = temporaryDirectory();
      await complete(self.fixture.store.past.copyTo(directory, timeMs, () => {}));
      return Fixture.open(cacheOf(512), directory);
    },
    async verify(index: number) {
      const copy = await self.copyAt(moments[index].timeMs + 500);
      expect(JSON.stringify(await copy.entries()) === JSON.stringify(moments[index].entries), `${index}`).toBe(true);
      const { live, stored } = await copy.recount();
      expect(stored).toBe(live);
    },
  };
  return self;
}

async function receive(snapshot, directory: string) {
  const seed = await openSeed(directory, () => {});
  for (let isLast = false; !isLast; ) {
    const batch = await complete(snapshot.next());
    await complete(seed.add(batch));
    ({ isLast } = batch);
  }
  snapshot.release();
  await complete(seed.close());
}

test('any moment comes back, across closings, a crash and a snapshot', async () => {
  const store = await tracked(64 * MB);
  await store.write(3);
  await store.fixture.reopen();
  expect(readdirSync(store.fixture.directory)).not.toContain('history');
  await store.verify(1);
  await store.write(110);
  expect((await listHistory(store.folder())).bases.length).toBeGreaterThan(0);
  store.fixture = await store.open(await store.fixture.copyFiles());
  await store.write(10);
  for (const index of [0, 60, 112, 122]) await store.verify(index);

  const directory = temporaryDirectory();
  await receive(store.fixture.store.log.snapshot(true), directory);
  store.fixture = await store.open(directory);
  await store.write(20);
  for (const index of [5, 130]) await store.verify(index);
  expect(store.failures).toEqual([]);
});

test('the oldest goes first, and what is left is told truly', async () => {
  const store = await tracked(24 * MB);
  await store.write(160);
  await store.fixture.reopen();
  const sinceMs = await store.since();
  const first = store.moments.findIndex(({ timeMs }) => timeMs >= sinceMs);
  expect(first).toBeGreaterThan(10);
  expect(first).toBeLessThan(159);
  await store.verify(first);
  await expect(store.copyAt(sinceMs - 1)).rejects.toThrow(/no longer kept/);

  const { segments } = await listHistory(store.folder());
  const path = join(store.folder(), segments[0].name);
  writeFileSync(path, readFileSync(path).fill(7, 100, 104));
  await expect(store.verify(first + 1)).rejects.toThrow(/history is damaged/);
  rmSync(path);
  expect(await store.since()).toBeGreaterThan(sinceMs);

  vi.advanceTimersByTime(25 * HOUR_MS);
  store.fixture.store.past.review();
  await store.fixture.host.idle();
  expect(readdirSync(store.folder())).toEqual([]);
  await store.write(30);
  await store.verify(159);
  await store.verify(161);
});

test('a store takes on a past state in one commit, which is history like any other', async () => {
  const store = await tracked();
  await store.write(20);
  const past = await store.copyAt(store.moments[6].timeMs);
  vi.advanceTimersByTime(1000);
  await complete(store.fixture.store.imitate(past.store, past.store.log.tail.position, () => {}));
  expect(await store.fixture.entries()).toEqual(store.moments[6].entries);
  await store.verify(19);
});

test('taking on a past state can be undone, though the clock is behind the last commit', async () => {
  const store = await tracked();
  await store.write(5);
  const past = await store.copyAt(store.moments[1].timeMs);
  vi.setSystemTime(Date.now() - 5000);
  const undoMs = await complete(store.fixture.store.imitate(past.store, past.store.log.tail.position, () => {}));
  const undone = await store.copyAt(undoMs);
  expect(JSON.stringify(await undone.entries()) === JSON.stringify(store.moments[4].entries)).toBe(true);
});

test('a restore has the commits made after the clock was set back', async () => {
  const store = await tracked();
  await store.write(2);
  vi.setSystemTime(Date.now() + HOUR_MS);
  await store.write(1);
  vi.setSystemTime(Date.now() - HOUR_MS);
  const past = await store.copyAt(store.moments[0].timeMs);
  const rewind = () => complete(store.fixture.store.imitate(past.store, past.store.log.tail.position, () => {}));
  await expect(rewind()).rejects.toThrow(/could not be undone/);
  await store.write(3);
  for (const index of [1, 3, 4]) await store.verify(index);
  const undone = await store.copyAt(await rewind());
  expect(JSON.stringify(await undone.entries()) === JSON.stringify(store.moments[5].entries)).toBe(true);
});

test('history outlasts a passing error, and a moment of low disk', async () => {
  const store = await tracked(64 * MB);
  onTestFinished(() => void vi.restoreAllMocks());
  const passCheckpoint = async () => {
    const { past } = store.fixture.store;
    for (const { position } = past.state.checkpoint; past.state.checkpoint.position === position; )
      await store.write(1);
  };
  await store.write(20);
  const { requireRoom } = Disk.prototype;
  const failing = vi.spyOn(Disk.prototype, 'requireRoom').mockImplementation(function (this: Disk, bytes) {
    if (bytes === SPARE_BYTES.history) throw new Error('passing');
    requireRoom.call(this, bytes);
  });
  await passCheckpoint();
  await store.fixture.reopen();
  expect(store.failures).not.toEqual([]);
  failing.mockRestore();
  const low = vi.spyOn(FreeSpace.prototype, 'has').mockImplementation((bytes) => bytes < SPARE_BYTES.history);
  store.fixture.store.past.review();
  await store.fixture.host.idle();
  low.mockRestore();
  await passCheckpoint();
  await store.verify(1);
});

test('a spare copy goes with the history', async () => {
  const store = await tracked();
  await store.write(2);
  for (let n = 0; n < 2; n++) await store.copyAt();
  expect(readdirSync(store.folder()).join()).toContain('scratch-');
  store.policy.retentionMs = 0;
  store.fixture.store.past.review();
  await store.fixture.host.idle();
  expect(readdirSync(store.folder())).toEqual([]);
  await store.copyAt();
  expect(readdirSync(store.folder())).toEqual([]);
});

test('a checkpoint has the counters of its own moment, however long it takes to write', async () => {
  const store = await tracked();
  const { past } = store.fixture.store;
  while (past.state.checkpoint.position === 0) await store.write(1);
  const { timeMs } = past.state.checkpoint;
  const commits = store.moments.length;
  await store.write(3);
  const reader = (await store.copyAt(timeMs)).store.begin('read committed', 0);
  expect(reader.readCounter(COUNTER)).toBe(commits - 1);
  reader.rollback();
});

test('a snapshot has the counters of its own moment, however long it takes to send', async () => {
  const store = await tracked();
  await store.write(2);
  const directory = temporaryDirectory();
  const snapshot = store.fixture.store.log.snapshot(false);
  await store.write(2);
  await receive(snapshot, directory);
  const reader = (await store.open(directory)).store.begin('read committed', 0);
  expect(reader.readCounter(COUNTER)).toBe(1);
  reader.rollback();
});

test('a slot holds the log across a closing', async () => {
  const fixture = await Fixture.open();
  await fixture.fill(0, 10, 10);
  expect(fixture.store.past.hold('archive', 1)).toBe(true);
  await fixture.fill(10, 20, 10);
  await fixture.reopen();
  const { past } = fixture.store;
  expect([past.heldAfter('archive'), past.hold('other', 0)]).toEqual([1, false]);
  expect((await complete(past.read(1, 2).next()))?.includes('00000015')).toBe(true);
});
