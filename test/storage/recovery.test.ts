import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { Level } from 'level';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { complete } from '../../src/base/task.ts';
import type { Tree } from '../../src/storage/contract.ts';
import { CHECKPOINT_KEY, chunkKey, FORMAT_KEY, pageKey, sealed } from '../../src/storage/disk/entries.ts';
import { WITNESS_FILE } from '../../src/storage/disk/witness.ts';
import { bytes, cacheOf, Fixture, keyOf, MEMORY_TABLE, TABLE, withLevel } from './harness.ts';

afterEach(() => vi.restoreAllMocks());

type Write = (this: Level, ...args: unknown[]) => Promise<void>;

/** Numbers level's writes from 1, and lets `fate` make each one fail, before or after it reaches the disk. */
function interceptWrites(fate: (write: number) => 'lost' | 'unacknowledged' | undefined): { count: number } {
  const writes = { count: 0 };
  const prototype = Level.prototype as unknown as Record<'put' | 'batch', Write>;
  for (const method of ['put', 'batch'] as const) {
    const original = prototype[method];
    vi.spyOn(prototype, method).mockImplementation(async function (this: Level, ...args) {
      const outcome = fate(++writes.count);
      if (outcome !== 'lost') await original.apply(this, args);
      if (outcome) throw new Error('IO error: injected');
    });
  }
  return writes;
}

/** The files of a store that crashed after three commits, none of them checkpointed. */
async function crashedFiles(): Promise<string> {
  const fixture = await Fixture.open();
  for (const from of [0, 10, 20]) await fixture.fill(from, from + 10, 10);
  return fixture.copyFiles();
}

describe('the log', () => {
  test('concurrent commits share a sync, and a transaction that only reads needs none', async () => {
    const fixture = await Fixture.open();
    const writes = interceptWrites(() => undefined);
    await fixture.commit((transaction) => transaction.openView().get(TABLE, keyOf(1)));
    expect(writes.count).toBe(0);
    const commits = Array.from({ length: 100 }, (_, number) => {
      const transaction = fixture.begin();
      transaction.put(TABLE, keyOf(number), bytes('v'));
      return complete(transaction.commit());
    });
    await Promise.all(commits);
    expect(writes.count).toBe(2);
    expect(await (await fixture.crashCopy()).entries()).toHaveLength(100);
  });

  test('a large commit without its last piece is absent, and later ones are not', async () => {
    const fixture = await Fixture.open();
    await fixture.fill(0, 5, 10);
    const writes = interceptWrites(() => undefined);
    await fixture.fill(0, 4000, 200);
    expect(writes.count).toBeGreaterThan(2);
    const directory = await fixture.copyFiles();
    await withLevel(directory, (level) => level.del(chunkKey(writes.count)));
    rmSync(join(directory, WITNESS_FILE), { force: true });
    const recovered = await Fixture.open(cacheOf(16), directory);
    expect(await recovered.entries()).toHaveLength(5);
    await recovered.fill(5, 6, 10);
    const again = await recovered.crashCopy();
    expect(await again.entries()).toHaveLength(6);
    expect(await again.recount()).toEqual({ live: 1, stored: 1 });
  });

  test('checkpoints keep it short, and leak no page that a snapshot held at the crash', async () => {
    const fixture = await Fixture.open();
    await fixture.fill(0, 100, 4000);
    await fixture.fill(0, 100, 9000, MEMORY_TABLE);
    await fixture.reopen();
    fixture.begin().openView();
    await fixture.commit((transaction) => transaction.clear(MEMORY_TABLE));
    for (let round = 0; round < 170; round++) await fixture.fill(0, 100, 3900 + round);
    const directory = await fixture.copyFiles();
    const chunks = await withLevel(directory, (level) => level.values({ gte: Buffer.from('w') }).all());
    expect(chunks.reduce((sum, chunk) => sum + chunk.length, 0)).toBeLessThan(40 * 2 ** 20);
    const recovered = await Fixture.open(undefined, directory);
    expect(await recovered.entries()).toEqual(await fixture.entries());
    const { live, stored } = await recovered.recount();
    expect(stored).toBe(live);
  });

  test('orphans go even if nothing is replayed, and then opening and closing write nothing', async () => {
    const fixture = await Fixture.open();
    await fixture.fill(0, 400, 186);
    await fixture.reopen();
    await fixture.fill(0, 400, 186);
    // The pages, then the manifest, then the deletions.
    interceptWrites((write) => (write === 3 ? 'lost' : undefined));
    await expect(fixture.close()).rejects.toMatchObject({ code: '58030' });
    await fixture.reopen();
    expect(await fixture.recount()).toEqual({ live: 11, stored: 11 });
    const { writtenBytes } = fixture.host;
    await fixture.reopen();
    await fixture.close();
    expect(fixture.host.writtenBytes).toBe(writtenBytes);
  });

  test('counters outlive a rollback, and last from the next commit on', async () => {
    const fixture = await Fixture.open();
    const values = (from: Fixture): unknown[] => [1, 2, 3].map((id) => from.begin().readCounter(id));
    const abandoned = fixture.begin();
    abandoned.writeCounter(1, 7);
    abandoned.writeCounter(3, 1);
    abandoned.rollback();
    await fixture.commit((transaction) => transaction.writeCounter(2, -(2n ** 63n)));
    expect(values(await fixture.crashCopy())).toEqual([7, -(2n ** 63n), 1]);
    await fixture.reopen();
    fixture.begin().writeCounter(3, undefined);
    await fixture.reopen();
    expect(values(fixture)).toEqual([7, -(2n ** 63n), undefined]);
  });
});

describe('a failing disk', () => {
  const TREES: Tree[] = [TABLE, MEMORY_TABLE, { id: 3, residence: 'disk' }];
  const ROWS = [800, 5, 5];

  /** Three concurrent commits, one of them in pieces, with evictions; then a checkpoint. Gives each one's error. */
  async function workload(fixture: Fixture): Promise<(string | undefined)[]> {
    const commits = [2, 0, 1].map((at) => fixture.fill(0, ROWS[at], 200, TREES[at]));
    const [third, first, second] = await Promise.allSettled(commits);
    return [first, second, third].map((outcome) => (outcome.status === 'rejected' ? outcome.reason.code : undefined));
  }

  test('with each write unacknowledged in turn, concurrent commits are whole or absent', async () => {
    for (let failing = 1, reached = true; reached; failing++) {
      const fixture = await Fixture.open(cacheOf(16));
      await fixture.fill(0, 2, 10);
      await fixture.reopen();
      const writes = interceptWrites((write) => (write === failing ? 'unacknowledged' : undefined));
      const errors = await workload(fixture);
      const expected = errors.map((error, at) => (error ? [2, 0, 0][at] : ROWS[at]));
      const counts = (from: Fixture) => Promise.all(TREES.map(async (tree) => (await from.entries(tree)).length));
      expect(errors.filter((error) => error && error !== '58030')).toEqual([]);
      expect(await counts(fixture)).toEqual(expected);
      const crashed = await fixture.copyFiles();
      await fixture.close().catch((error: unknown) => expect(error).toMatchObject({ code: '58030' }));
      reached = writes.count >= failing;
      vi.restoreAllMocks();
      for (const directory of [crashed, fixture.directory]) {
        const recovered = await Fixture.open(undefined, directory);
        expect(await counts(recovered)).toEqual(expected);
        await recovered.fill(0, 1, 1);
        const { live, stored } = await recovered.recount();
        expect(stored).toBe(live);
      }
    }
  });

  test('level is reopened before the next write, and service returns when the disk does', async () => {
    const fixture = await Fixture.open();
    await fixture.fill(0, 1, 1);
    const open = vi.spyOn(Level.prototype, 'open');
    interceptWrites((write) => (write <= 3 ? 'unacknowledged' : undefined));
    await expect(fixture.fill(1, 2, 1)).rejects.toMatchObject({ code: '08007' });
    await expect(fixture.fill(2, 3, 1)).rejects.toMatchObject({ code: '58030' });
    expect(await fixture.entries()).toHaveLength(1);
    await fixture.fill(3, 4, 1);
    expect(open).toHaveBeenCalledTimes(3);
    expect((await (await fixture.crashCopy()).entries()).map(([key]) => Number(key))).toEqual([0, 3]);
  });
});

describe('damage', () => {
  function flipByte(directory: string, key: Buffer): Promise<void> {
    return withLevel(directory, async (level) => {
      const value = await level.get(key);
      value[value.length >> 1] ^= 1;
      await level.put(key, value);
    });
  }

  test.each([
    ['the format version', FORMAT_KEY],
    ['the manifest', CHECKPOINT_KEY],
    ['log chunk 1', chunkKey(1)],
  ])('to %s stops the store from opening, each time', async (what, key) => {
    const directory = await crashedFiles();
    await flipByte(directory, key);
    const cache = cacheOf(16);
    for (let attempt = 0; attempt < 2; attempt++) {
      const message = expect.stringContaining(`${what} has a wrong checksum`);
      await expect(Fixture.open(cache, directory)).rejects.toMatchObject({ code: 'XX001', message });
    }
    expect(cache.pages).toBe(0);
  });

  test('a gap in the log is not taken for its end', async () => {
    const directory = await crashedFiles();
    await withLevel(directory, (level) => level.del(chunkKey(1)));
    await expect(Fixture.open(undefined, directory)).rejects.toThrow('log chunk 1 is missing');
  });

  test('to a page fails only what touches it, and its tree can still be dropped', async () => {
    const fixture = await Fixture.open();
    await fixture.fill(0, 400, 186);
    await fixture.close();
    await flipByte(fixture.directory, pageKey(1));
    await fixture.reopen();
    await expect(fixture.entries()).rejects.toThrow('page 1 has a wrong checksum');
    await expect(fixture.fill(0, 1, 1)).rejects.toMatchObject({ code: 'XX001' });
    await fixture.fill(399, 401, 1);
    await fixture.commit((transaction) => transaction.clear(TABLE));
    expect(await fixture.recount()).toEqual({ live: 0, stored: 0 });
  });

  test('a newer format is refused, and left as it is', async () => {
    const directory = await crashedFiles();
    const everything = (): Promise<unknown> => withLevel(directory, (level) => level.iterator().all());
    await withLevel(directory, (level) =>
      level.put(FORMAT_KEY, sealed(FORMAT_KEY, Buffer.from([0, 0, 0, 3, 0, 0, 0, 0]))),
    );
    const before = await everything();
    await expect(Fixture.open(undefined, directory)).rejects.toThrow(
      'stored in format 3, but this version of Stint reads format 2',
    );
    expect(await everything()).toEqual(before);
  });
});
