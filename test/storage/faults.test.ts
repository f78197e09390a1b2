// Fails each write to level in turn, through recovery, commits, DDL, evictions and a checkpoint.
// STINT_SEED chooses other rows.
import { Level } from 'level';
import { afterEach, expect, test, vi } from 'vitest';
import type { Database } from '../../src/tenant/database.ts';
import { Embedded, query, storeOf } from './embedded.ts';
import { copySteadily, seededRandom, withLevel } from './harness.ts';

afterEach(() => vi.restoreAllMocks());

const random = seededRandom(Number(process.env.STINT_SEED ?? 1));
const rows = (from: number, count: number, bytes: number): string =>
  `SELECT n, n * ${1 + random(1000)} % 97, repeat('x', ${bytes} + n * ${random(1000)} % ${bytes})
   FROM generate_series(${from}, ${from + count - 1}) n`;

const BEFORE_CRASH = [
  `CREATE TABLE t (id int PRIMARY KEY, k int, pad text); CREATE INDEX ON t (k);
   CREATE TABLE m (id int PRIMARY KEY, k int, pad text) USING memory; INSERT INTO m ${rows(1, 20, 300)}`,
  `INSERT INTO t ${rows(1, 40, 3000)}`,
];
const STEPS = [
  `INSERT INTO t ${rows(100, 30, 4000)}; UPDATE m SET k = k + 1`,
  `CREATE UNIQUE INDEX ON t (k, id); DELETE FROM t WHERE k % 3 = ${random(3)}`,
  `ALTER TABLE m ALTER k TYPE bigint USING k * 2`,
  `TRUNCATE t; INSERT INTO t ${rows(1, 5, 100)}`,
];
const CONTENTS = 'SELECT id, k, length(pad) FROM t UNION ALL SELECT -id, k, length(pad) FROM m ORDER BY 1';
const CACHE_PAGES = 32;

type Method = 'put' | 'batch' | 'clear';
type Write = (this: Level, ...args: unknown[]) => Promise<void>;

/** Puts `around` in the way of the writes to one store. */
function intercept(
  database: Database,
  around: (write: () => Promise<void>, method: Method, args: unknown[]) => Promise<void>,
): void {
  const prototype = Level.prototype as unknown as Record<Method, Write>;
  for (const method of ['put', 'batch', 'clear'] as const) {
    const original = prototype[method];
    vi.spyOn(prototype, method).mockImplementation(function (this: Level, ...args) {
      const write = (): Promise<void> => original.apply(this, args);
      return this.location === storeOf(database) ? around(write, method, args) : write();
    });
  }
}

/** A node, the files of a store that crashed, and its contents before and after each step. */
async function prepare(): Promise<{ node: Embedded; crashed: string; states: unknown[] }> {
  const node = await Embedded.start(CACHE_PAGES);
  const database = node.create();
  for (const sql of BEFORE_CRASH) await query(database, sql);
  const crashed = copySteadily(storeOf(database));
  const states = [await query(database, CONTENTS)];
  for (const sql of STEPS) states.push(await query(database, `${sql}; ${CONTENTS}`));
  await database.handle.close();
  return { node, crashed, states };
}

async function expectSound(database: Database, allowed: unknown[], place: string): Promise<void> {
  expect(allowed, place).toContainEqual(await query(database, CONTENTS));
  expect(await query(database, 'CHECK DATABASE'), place).toEqual([]);
}

test.each([
  ['an error', 'IO error: injected', false, 1, ['58030']],
  ['an error after reaching the disk', 'IO error: injected', true, 1, ['58030']],
  ['a disk that stays full for a while', 'IO error: No space left on device', false, 3, ['53100', '08007']],
])('each write in turn meets %s', async (_, message, reachesDisk, lasts, codes) => {
  const { node, crashed, states } = await prepare();
  let failing = 0;
  for (let writes = 0; writes >= failing; ) {
    const place = `write ${++failing}`;
    const database = node.create(crashed);
    writes = 0;
    intercept(database, async (write) => {
      const fails = ++writes >= failing && writes < failing + lasts;
      if (!fails || reachesDisk) await write();
      if (fails) throw new Error(message);
    });
    const insist = async (sql: string, afterFailure?: () => Promise<void>): Promise<unknown> => {
      for (let attempt = 0; ; attempt++) {
        try {
          return await query(database, sql);
        } catch (error) {
          expect(attempt, place).toBeLessThan(lasts);
          expect(codes, `${place}: ${error}`).toContain((error as { code: string }).code);
          await afterFailure?.();
        }
      }
    };
    expect(await insist(CONTENTS), place).toEqual(states[0]);
    for (const [step, sql] of STEPS.entries()) {
      await insist(sql, async () => expect(await insist(CONTENTS), place).toEqual(states[step]));
    }
    await database.handle.close();
    vi.restoreAllMocks();
    await expectSound(database, states.slice(-1), place);
    await database.handle.close();
  }
  expect(failing).toBeGreaterThan(12);
  for (const error of node.logged) expect(codes).toContain((error as { code: string }).code);
});

test('the power fails after each write in turn, and what was not synced is lost', async () => {
  const { node, crashed, states } = await prepare();
  const recorded = node.create(crashed);
  const journal: { method: Method; args: unknown[]; acknowledged: number }[] = [];
  let acknowledged = 0;
  intercept(recorded, (write, method, args) => {
    journal.push({ method, args, acknowledged });
    return write();
  });
  for (const sql of STEPS) {
    await query(recorded, sql);
    acknowledged++;
  }
  await recorded.handle.close();
  vi.restoreAllMocks();
  expect(journal.length).toBeGreaterThan(12);
  for (let done = 0; done <= journal.length; done++) {
    const written = journal.slice(0, done);
    const lastSynced = written.findLastIndex(({ args }) => (args.at(-1) as { sync?: boolean }).sync);
    const database = node.create(crashed);
    await withLevel(storeOf(database), async (level) => {
      for (const { method, args } of written.slice(0, lastSynced + 1))
        await (level[method] as Write).apply(level as never, args);
    });
    // Whatever was acknowledged before the next write began had to be on the disk already.
    const promised = journal[done]?.acknowledged ?? acknowledged;
    await expectSound(database, states.slice(promised, promised + 2), `after write ${done}`);
    await database.handle.close();
  }
  expect(node.logged).toEqual([]);
});
