import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import { complete } from '../../src/base/task.ts';
import { PAGE_BYTES, SCHEMA_TREE_ID, type Tree, type View } from '../../src/storage/contract.ts';
import { bytes, cacheOf, drain, entriesOf, Fixture, keyOf, MEMORY_TABLE, run, TABLE, text } from './harness.ts';

const OTHER: Tree = { id: 3, residence: 'disk' };
const code = (state: string): unknown => expect.objectContaining({ code: state });

describe('snapshots', () => {
  test('READ COMMITTED sees each commit in its next view, and REPEATABLE READ does not', async () => {
    const fixture = await Fixture.open();
    const [committed, repeatable] = [fixture.begin(), fixture.store.begin('repeatable read', 2)];
    const first = committed.openView();
    repeatable.openView().release();
    await fixture.fill(0, 1, 1);
    expect(entriesOf(first)).toEqual([]);
    expect(entriesOf(committed.openView())).toHaveLength(1);
    expect(entriesOf(repeatable.openView())).toEqual([]);
    expect(entriesOf(repeatable.latest)).toHaveLength(1);
    expect(entriesOf(repeatable.openNewestView())).toHaveLength(1);
    expect(first.stamp(TABLE)).not.toBe(committed.latest.stamp(TABLE));
  });

  test('a commit is seen only once it is durable', async () => {
    const fixture = await Fixture.open();
    const writer = fixture.begin();
    writer.put(TABLE, keyOf(1), bytes('v'));
    const committing = complete(writer.commit());
    expect(await fixture.entries()).toEqual([]);
    await committing;
    expect(await fixture.entries()).toHaveLength(1);
  });

  test('a scan does not meet the rows that it causes, and pauses while it passes them', async () => {
    const fixture = await Fixture.open();
    const transaction = fixture.begin();
    for (const number of [0, 5000]) transaction.put(TABLE, keyOf(number), bytes('old'));
    const cursor = transaction.openView().scan(TABLE, undefined, undefined, false);
    for (let number = 1; number <= 5000; number++) transaction.put(TABLE, keyOf(number), bytes('new'));
    expect([cursor.next(), cursor.next()]).toEqual(['entry', 'again']);
    expect(drain(cursor)).toEqual([['00005000', 'old']]);
  });

  test('a scan of the latest data goes on across commits', async () => {
    const fixture = await Fixture.open();
    await fixture.fill(0, 200, 100);
    const cursor = fixture.begin().latest.scan(TABLE, undefined, undefined, false);
    expect(drain(cursor, 150)).toHaveLength(150);
    await fixture.fill(0, 300, 1);
    expect(drain(cursor)).toEqual((await fixture.entries()).slice(150));
  });

  test('an old snapshot retains only the pages that it can see', async () => {
    const fixture = await Fixture.open();
    await fixture.fill(0, 400, 186);
    const pages = fixture.store.usage().cachePages;
    const view = fixture.begin().openView();
    for (let round = 0; round < 20; round++) await fixture.fill(0, 400, 186);
    expect(fixture.store.usage().cachePages).toBe(2 * pages);
    view.release();
    expect(fixture.store.usage().cachePages).toBe(pages);
  });

  test('the oldest snapshot is cancelled when too many pages are retained', async () => {
    const fixture = await Fixture.open(cacheOf(4 * LIMITS.retainedPages));
    const views: View[] = [];
    const trees = Array.from({ length: 512 }, (_, id): Tree => ({ id: id + 1, residence: 'memory' }));
    for (let round = 0; round < LIMITS.retainedPages / trees.length + 2; round++) {
      await fixture.commit((transaction) => {
        for (const tree of trees) transaction.put(tree, keyOf(0), bytes(String(round)));
      });
      views.push(fixture.begin().openView());
    }
    expect(() => views[0].get(trees[0], keyOf(0))).toThrow(code('72000'));
    expect(text(views[1].get(trees[0], keyOf(0)))).toBe('1');
    for (const view of views) view.release();
  });
});

describe('who wrote a key', () => {
  test('changedSince tells of any write by another, and of nothing else', async () => {
    const fixture = await Fixture.open();
    await fixture.fill(0, 3, 1);
    await fixture.fill(0, 1, 1, OTHER);
    const transaction = fixture.begin();
    const view = transaction.openView();
    transaction.put(TABLE, keyOf(0), bytes('own'));
    await fixture.commit((other) => {
      other.put(TABLE, keyOf(1), bytes('v'));
      other.delete(TABLE, keyOf(2));
      other.put(TABLE, keyOf(3), bytes('v'));
      other.delete(TABLE, keyOf(4));
      other.clear(OTHER);
    });
    const changed = [0, 1, 2, 3, 4, 5].filter((number) => transaction.changedSince(view, TABLE, keyOf(number)));
    expect(changed).toEqual([1, 2, 3, 4]);
    expect(transaction.changedSince(view, OTHER, keyOf(0))).toBe(true);
    expect(transaction.changedSince(transaction.openView(), TABLE, keyOf(4))).toBe(false);
  });

  test('wroteSince tells of own writes after the view', async () => {
    const transaction = (await Fixture.open()).begin();
    for (const number of [0, 1]) transaction.put(TABLE, keyOf(number), bytes('v'));
    const view = transaction.openView();
    transaction.delete(TABLE, keyOf(1));
    transaction.put(TABLE, keyOf(2), bytes('v'));
    expect([0, 1, 2, 3].filter((number) => transaction.wroteSince(view, TABLE, keyOf(number)))).toEqual([1, 2]);
  });
});

describe('SERIALIZABLE', () => {
  /** Whether a transaction that read so can commit a write after another has put this key. */
  async function survives(read: (view: View) => unknown, written: number, writes = true): Promise<boolean> {
    const fixture = await Fixture.open();
    await fixture.commit((setup) => {
      for (let number = 0; number < 4000; number += 2) setup.put(TABLE, keyOf(number), bytes('v'));
    });
    const transaction = fixture.store.begin('serializable', 1);
    read(transaction.openView());
    if (writes) transaction.put(OTHER, keyOf(0), bytes('v'));
    await fixture.fill(written, written + 1, 1);
    const outcome = await run(transaction.commit()).catch((error: unknown) => error);
    if (outcome) expect(outcome).toEqual(code('40001'));
    expect(await fixture.entries(OTHER)).toHaveLength(outcome || !writes ? 0 : 1);
    return !outcome;
  }

  const range = (view: View): unknown => drain(view.scan(TABLE, keyOf(10), keyOf(3000), false));
  const firstTwo = (view: View): unknown => drain(view.scan(TABLE, keyOf(10), undefined, false), 2);
  const lastTwo = (view: View): unknown => drain(view.scan(TABLE, undefined, keyOf(20), true), 2);
  const points = (count: number) => (view: View) => {
    for (let number = 0; number < count; number++) view.get(TABLE, keyOf(number));
  };

  test.each([
    ['a key that it read', points(1), 0, false],
    ['a key that it found absent', points(2), 1, false],
    ['the next key', points(2), 2, true],
    ['a phantom in its range', range, 2999, false],
    ["its range's open end", range, 3000, true],
    ['the last key that its cursor reached', firstTwo, 12, false],
    ['a key that its cursor did not reach', firstTwo, 13, true],
    ['a gap that its reverse cursor passed', lastTwo, 17, false],
    ['a key that its reverse cursor did not reach', lastTwo, 15, true],
    ['another key, after as many reads as are tracked', points(LIMITS.trackedReads), 3999, true],
    ['another key, after more reads than that', points(LIMITS.trackedReads + 1), 3999, false],
  ])('a write to %s', async (_, read, written, commits) => {
    expect(await survives(read, written)).toBe(commits);
  });

  test('long keys count against the bytes that are tracked', async () => {
    const read = (view: View): unknown => view.get(TABLE, bytes('k'.repeat(LIMITS.trackedReadBytes)));
    expect(await survives(read, 0)).toBe(false);
  });

  test('a transaction that only reads never fails', async () => {
    expect(await survives(range, 12, false)).toBe(true);
  });

  test('of two that skew and commit at once, one fails', async () => {
    const fixture = await Fixture.open();
    const pair = [0, 1].map((number) => {
      const transaction = fixture.store.begin('serializable', number);
      entriesOf(transaction.openView());
      transaction.put(TABLE, keyOf(number), bytes('v'));
      return transaction;
    });
    const outcomes = await Promise.allSettled(pair.map((transaction) => run(transaction.commit())));
    expect(outcomes).toMatchObject([{ status: 'fulfilled' }, { reason: { code: '40001' } }]);
  });
});

describe('quotas', () => {
  const ROW = bytes('v'.repeat(186));

  test.each([
    [TABLE, '53100'],
    [MEMORY_TABLE, '53200'],
  ])('at a full quota of $residence pages, only removal works', async (tree, state) => {
    const fixture = await Fixture.open();
    await fixture.fill(0, 2000, 186, tree);
    fixture.host.quotaPages[tree.residence] = fixture.store.usage().diskPages;
    await expect(fixture.fill(2000, 2001, 186, tree)).rejects.toEqual(code(state));
    await expect(fixture.fill(0, 1, 186, tree)).rejects.toEqual(code(state));
    await fixture.commit((transaction) => {
      for (let number = 0; number < 2000; number += 3) transaction.delete(tree, keyOf(number));
    });
    await fixture.fill(2000, 2200, 186, tree);
  });

  test('a few pages of the schema or of an exempt transaction are let through, as is the other kind of tree', async () => {
    const fixture = await Fixture.open();
    fixture.host.quotaPages.memory = 0;
    await fixture.fill(0, 1, 186);
    fixture.host.quotaPages.disk = 0;
    const schema = { id: SCHEMA_TREE_ID, residence: 'disk' } as const;
    await fixture.fill(0, 100, 186, schema);
    await expect(fixture.fill(100, 400, 186, schema)).rejects.toEqual(code('53100'));
    await fixture.commit((transaction) => {
      transaction.enforcesQuotas = false;
      transaction.put(TABLE, keyOf(1), ROW);
    });
    expect(await fixture.entries()).toHaveLength(2);
  });

  test('reservations add up, and end with a rollback or a savepoint', async () => {
    const fixture = await Fixture.open();
    fixture.host.quotaPages.disk = 10;
    const [first, second] = [fixture.begin(), fixture.begin()];
    const sixPages = bytes('v'.repeat(5.5 * PAGE_BYTES));
    const mark = first.mark();
    first.put(TABLE, keyOf(1), sixPages);
    expect(() => second.put(TABLE, keyOf(2), sixPages)).toThrow(code('53100'));
    await run(first.rollbackTo(mark));
    second.put(TABLE, keyOf(2), sixPages);
    expect(() => first.put(TABLE, keyOf(1), sixPages)).toThrow(code('53100'));
    second.rollback();
    first.put(TABLE, keyOf(1), sixPages);
  });

  test('rewriting rows, or clearing and reloading, needs no room for a second copy', async () => {
    const fixture = await Fixture.open();
    await fixture.fill(0, 2000, 186);
    fixture.host.quotaPages.disk = fixture.store.usage().diskPages + 1;
    await fixture.fill(0, 2000, 186);
    await fixture.commit((transaction) => {
      transaction.clear(TABLE);
      for (let number = 0; number < 1900; number++) transaction.put(TABLE, keyOf(number), ROW);
    });
    expect(fixture.store.sizeOf(TABLE).entries).toBe(1900);
  });

  test('a commit whose splits would overshoot fails whole', async () => {
    const fixture = await Fixture.open();
    await fixture.fill(0, 8000, 186);
    const { diskPages } = fixture.store.usage();
    fixture.host.quotaPages.disk = diskPages + 5;
    const transaction = fixture.begin();
    for (let number = 20; number < 8000; number += 120) transaction.put(TABLE, bytes(`${text(keyOf(number))}+`), ROW);
    await expect(run(transaction.commit())).rejects.toEqual(code('53100'));
    await fixture.fill(0, 1, 186);
    expect(await fixture.entries()).toHaveLength(8000);
    expect(await fixture.recount()).toEqual({ live: diskPages, stored: diskPages });
  });

  test('writes and locks count towards the size of a transaction, until they are undone', async () => {
    const fixture = await Fixture.open();
    fixture.host.maxTransactionBytes = 50_000;
    const transaction = fixture.begin();
    const mark = transaction.mark();
    const actions = [
      (number: number) => transaction.put(TABLE, keyOf(number), ROW),
      (number: number) => transaction.delete(TABLE, keyOf(number)),
      (number: number) => transaction.tryLock(TABLE, keyOf(number), 'update'),
    ];
    for (const action of actions) {
      for (let number = 0; number < 100; number++) action(number);
      expect(() => Array.from({ length: 2000 }, (_, number) => action(number))).toThrow(code('54000'));
      await run(transaction.rollbackTo(mark));
    }
    expect(transaction.hasWrites).toBe(false);
  });

  test('a transaction has a fixed limit too', async () => {
    const limit = vi.spyOn(LIMITS, 'transactionBytes', 'get').mockReturnValue(50_000);
    onTestFinished(() => limit.mockRestore());
    const fixture = await Fixture.open();
    await fixture.fill(0, 100, 186);
    await expect(fixture.fill(0, 1000, 186)).rejects.toThrow('over the limit of 50000');
  });
});
