import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import {
  bytes,
  cacheOf,
  drainPausing,
  Fixture,
  keyOf,
  MEMORY_TABLE,
  paged,
  seededRandom,
  TABLE,
  text,
} from './harness.ts';

const ROWS = 8000;
/** Forty entries of this size fill a leaf. */
const VALUE_BYTES = 186;
const FULL_LEAVES = ROWS / 40;

describe('page counts', () => {
  test('ascending inserts fill their pages, in one commit or in many', async () => {
    const fixture = await Fixture.open();
    await fixture.fill(0, ROWS, VALUE_BYTES);
    for (let from = 0; from < ROWS; from += 50) await fixture.fill(from, from + 50, VALUE_BYTES, MEMORY_TABLE);
    for (const tree of [TABLE, MEMORY_TABLE]) {
      expect(fixture.store.sizeOf(tree)).toEqual({ entries: ROWS, pages: FULL_LEAVES + 1 });
    }
    expect(fixture.store.usage()).toMatchObject({ diskPages: 2 * (FULL_LEAVES + 1), memoryPages: FULL_LEAVES + 1 });
  });

  test.each([20, 50, 90])('deleting a scattered %d%% in one commit gives their pages back', async (percent) => {
    const fixture = await Fixture.open();
    const random = seededRandom(percent);
    await fixture.fill(0, ROWS, VALUE_BYTES);
    await fixture.commit((transaction) => {
      for (let number = 0; number < ROWS; number++) if (random(100) < percent) transaction.delete(TABLE, keyOf(number));
    });
    const { entries, pages } = fixture.store.sizeOf(TABLE);
    expect(pages).toBeLessThan((entries / 40) * 1.1 + 3);
    expect(await fixture.recount()).toEqual({ live: pages, stored: pages });
  });

  test('deleting one row at a time merges pages too, down to none', async () => {
    const fixture = await Fixture.open();
    await fixture.fill(0, 800, VALUE_BYTES);
    const remove = (step: number): Promise<void> =>
      fixture.commit((transaction) => transaction.delete(TABLE, keyOf((step * 331) % 800)));
    await Promise.all(Array.from({ length: 400 }, (_, step) => remove(step)));
    expect(fixture.store.sizeOf(TABLE).pages).toBeLessThanOrEqual(16);
    await Promise.all(Array.from({ length: 400 }, (_, step) => remove(400 + step)));
    expect(await fixture.recount()).toEqual({ live: 0, stored: 0 });
  });

  test('growing every row a little does not leave half-empty pages', async () => {
    const fixture = await Fixture.open();
    await fixture.fill(0, ROWS, VALUE_BYTES);
    await fixture.fill(0, ROWS, VALUE_BYTES + 4);
    expect(fixture.store.sizeOf(TABLE).pages).toBeLessThan(FULL_LEAVES * 1.15);
  });

  test('a cleared tree gives its disk back in the background, overflow pages included', async () => {
    const fixture = await Fixture.open(cacheOf(64));
    await fixture.fill(0, 600, 10_000);
    await fixture.reopen();
    await fixture.commit((transaction) => transaction.clear(TABLE));
    expect(fixture.store.usage().diskPages).toBe(0);
    const copy = await fixture.crashCopy();
    expect(await copy.recount()).toEqual({ live: 0, stored: 0 });
  });

  test('the files shrink when pages and log are deleted, with no later write to push them', async () => {
    const fixture = await Fixture.open();
    await fixture.fill(0, 10, VALUE_BYTES, MEMORY_TABLE);
    await fixture.fill(0, 12, 2 ** 20);
    await fixture.reopen();
    await fixture.commit((transaction) => transaction.clear(TABLE));
    await fixture.close();
    const sizes = readdirSync(fixture.directory).map((name) => statSync(join(fixture.directory, name)).size);
    expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(2 ** 20);
    await fixture.reopen();
    expect(await fixture.entries(MEMORY_TABLE)).toHaveLength(10);
  });
});

describe('the cache', () => {
  test('holds a bounded part of a larger table, while it is written and read', async () => {
    const fixture = await Fixture.open(cacheOf(32));
    await fixture.fill(0, ROWS, VALUE_BYTES);
    expect(fixture.store.usage().cachePages).toBeLessThanOrEqual(32);
    const before = fixture.store.io.physicalReads;
    expect(await fixture.entries()).toHaveLength(ROWS);
    expect(fixture.store.io.physicalReads - before).toBeGreaterThanOrEqual(FULL_LEAVES - 32);
    expect(fixture.store.usage().cachePages).toBeLessThanOrEqual(32);
  });

  test("keeps memory trees, and a small store's pages, through a neighbour's scan", async () => {
    const cache = cacheOf(64);
    const [small, large] = [await Fixture.open(cache), await Fixture.open(cache)];
    await small.fill(0, 400, VALUE_BYTES);
    await small.fill(0, ROWS, VALUE_BYTES, MEMORY_TABLE);
    await large.fill(0, ROWS, VALUE_BYTES);
    await Promise.all([small.reopen(), large.reopen()]);
    const readAll = async () => (await small.entries()).length + (await small.entries(MEMORY_TABLE)).length;
    await readAll();
    const { physicalReads } = small.store.io;
    expect(await large.entries()).toHaveLength(ROWS);
    expect(await readAll()).toBe(400 + ROWS);
    expect(small.store.io.physicalReads).toBe(physicalReads);
  });

  test("takes back an idle store's dirty pages", async () => {
    const cache = cacheOf(256);
    const [idle, busy] = [await Fixture.open(cache), await Fixture.open(cache)];
    await idle.fill(0, 4800, VALUE_BYTES);
    expect(idle.host.writtenBytes).toBeLessThan(4800 * VALUE_BYTES * 1.2);
    await busy.fill(0, 1600, VALUE_BYTES);
    await idle.host.idle();
    expect(cache.dirtyPages).toBeLessThanOrEqual(128);
  });

  test("does not make a small store write its pages for a neighbour's load", async () => {
    const cache = cacheOf(128);
    const [small, large] = [await Fixture.open(cache), await Fixture.open(cache)];
    for (let bystanders = 0; bystanders < 10; bystanders++) await Fixture.open(cache);
    await small.fill(0, 400, VALUE_BYTES);
    const { writtenBytes } = small.host;
    await large.fill(0, ROWS, VALUE_BYTES);
    expect(small.host.writtenBytes).toBe(writtenBytes);
  });

  test('lets a key that lies on one page be looked up through others', async () => {
    const fixture = await Fixture.open(cacheOf(1));
    await fixture.fill(0, 1000, VALUE_BYTES);
    await fixture.reopen();
    const view = fixture.begin().openView();
    const findAgain = (number: number) => {
      const cursor = view.scan(TABLE, keyOf(number), undefined, false);
      return cursor.next() === 'entry' && view.get(TABLE, cursor.key) !== undefined;
    };
    for (let number = 0; number < 1000; number += 7) expect(await paged(() => findAgain(number))).toBe(true);
  });
});

describe('limits', () => {
  test('a key may be as long as the limit and no longer', async () => {
    const fixture = await Fixture.open();
    const key = 'k'.repeat(LIMITS.keyBytes);
    await fixture.commit((transaction) => {
      transaction.put(TABLE, bytes(key), bytes('v'));
      expect(() => transaction.put(TABLE, bytes(`${key}k`), bytes('v'))).toThrow(
        expect.objectContaining({ code: '54000', message: 'index row size 2701 exceeds maximum 2700' }),
      );
    });
    expect(await fixture.entries()).toEqual([[key, 'v']]);
  });

  test('a value may be as long as the limit and no longer', async () => {
    const fixture = await Fixture.open(cacheOf(64));
    const value = ''.padEnd(LIMITS.rowBytes, 'abcdefg');
    await fixture.commit((transaction) => {
      transaction.put(TABLE, keyOf(1), bytes(value));
      expect(() => transaction.put(TABLE, keyOf(2), bytes(`${value}v`))).toThrow(/size of a row/);
    });
    const view = fixture.begin().openView();
    expect((await paged(() => text(view.get(TABLE, keyOf(1))))) === value).toBe(true);
    expect(await drainPausing(view.scan(TABLE, keyOf(2), undefined, false))).toEqual([]);
  });
});
