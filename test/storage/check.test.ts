// CHECK DATABASE finds each kind of damage, and a flipped byte in level's files never gives a wrong answer.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Level } from 'level';
import { describe, expect, test } from 'vitest';
import { copyOf, spanOf } from '../../src/base/bytes.ts';
import { complete } from '../../src/base/task.ts';
import type { Store, Transaction, Tree } from '../../src/storage/contract.ts';
import { CHECKPOINT_KEY, pageKey, sealed } from '../../src/storage/disk/entries.ts';
import { decodeManifest, encodeManifest } from '../../src/storage/log/manifest.ts';
import type { Database } from '../../src/tenant/database.ts';
import { Embedded, query, storeOf } from './embedded.ts';
import { bytes, seededRandom, withLevel } from './harness.ts';

const TABLE = `CREATE TABLE t (id int PRIMARY KEY, k int, pad text);
  CREATE UNIQUE INDEX i ON t ((k * 2)) WHERE k > 0;
  INSERT INTO t SELECT n, n - 1, repeat('x', CASE n WHEN 7 THEN 20000 ELSE 200 END) FROM generate_series(1, 100) n`;

describe('CHECK DATABASE', () => {
  async function sound(): Promise<Database> {
    const database = (await Embedded.start(256)).create();
    await query(database, TABLE);
    return database;
  }

  async function problems(database: Database): Promise<string> {
    return (await query(database, 'CHECK DATABASE')).map((row) => row.join(': ')).join('\n');
  }

  type Entry = [key: ReturnType<typeof bytes>, value: ReturnType<typeof bytes>];
  type Meddle = (transaction: Transaction, tree: Tree, first: Entry, second: Entry) => void;

  test.each<[string, number, Meddle, RegExp]>([
    ['a missing entry', 99, (to, tree, [key]) => to.delete(tree, key), /^public.i: it has no entry for the row with/],
    [
      'an extra entry',
      99,
      (to, tree, [, row]) => to.put(tree, bytes('z'), row),
      /^public.i: 1 of its entries match no/,
    ],
    ['a misplaced row', 100, (to, tree, [key], [, row]) => to.put(tree, key, row), /^public.t: .* another row's key/],
    ['a stray tree', 100, (to, tree, [key]) => to.put({ ...tree, id: 9 }, key, key), /^tree 9: it belongs to nothing$/],
  ])('finds %s', async (_, entries, meddle, expected) => {
    const database = await sound();
    expect(await problems(database)).toBe('');
    const store = database.store as Store;
    const trees = Array.from({ length: 9 }, (_, at): Tree => ({ id: 16_384 + at, residence: 'disk' }));
    const tree = trees.find((candidate) => store.sizeOf(candidate).entries === entries) as Tree;
    const transaction = store.begin('read committed', 0);
    const cursor = transaction.latest.scan(tree, undefined, undefined, false);
    const take = (): Entry => (cursor.next() && [spanOf(copyOf(cursor.key)), spanOf(copyOf(cursor.value))]) as Entry;
    meddle(transaction, tree, take(), take());
    await complete(transaction.commit());
    expect(await problems(database)).toMatch(expected);
  });

  type Stored = Level<Buffer, Buffer>;

  /** Changes a leaf of the table. */
  async function changeLeaf(level: Stored, change: (key: Buffer, page: Buffer) => Buffer): Promise<void> {
    const pages = await level.iterator({ gte: pageKey(0), lt: Buffer.from('q') }).all();
    const [key, page] = pages.find(([, value]) => value[0] === 1 && value.includes('xxxx')) as Buffer[];
    await level.put(key, change(key, page));
  }

  async function miscount(level: Stored): Promise<void> {
    const manifest = await complete(decodeManifest((await level.get(CHECKPOINT_KEY)).subarray(0, -4)));
    for (const root of manifest.version.directory.all()) Object.assign(root, { pages: root.pages + 1, entries: 1 });
    await level.put(CHECKPOINT_KEY, await complete(encodeManifest(manifest)));
  }

  async function leak(level: Stored): Promise<void> {
    await level.put(pageKey(0), Buffer.from('left behind'));
  }

  const swapSlots = (key: Buffer, page: Buffer): Buffer => {
    page.subarray(8, 12).swap32().swap16();
    return sealed(key, page);
  };

  test.each<[string, (level: Stored) => Promise<void>, RegExp]>([
    ['a wrong checksum', (level) => changeLeaf(level, (_, page) => page.fill(1, 99, 100)), /^public.t: .*checksum$/],
    ['keys out of order', (level) => changeLeaf(level, swapSlots), /^public.t: page \d+ has keys out of order$/],
    ['wrong counts', miscount, /public.i: it counts 1 entries but has 99\npublic.i: it counts 2 pages but has 1/],
    ['a leaked page', leak, /^store: 1 stored pages belong to no tree/],
  ])('finds %s', async (_, damage, expected) => {
    const database = await sound();
    await database.handle.close();
    await withLevel(storeOf(database), damage);
    expect(await problems(database)).toMatch(expected);
  });

  test('takes no page that a snapshot keeps for a leak', async () => {
    const database = await sound();
    await database.handle.close();
    await query(database, 'SELECT FROM t');
    const reader = (database.store as Store).begin('repeatable read', 0);
    reader.openView();
    await query(database, 'UPDATE t SET k = -k WHERE id < 10');
    await query(database, 'DROP TABLE t');
    expect(await problems(database)).toBe('');
    reader.rollback();
    expect(await problems(database)).toBe('');
    await expect(query(database, 'BEGIN; CHECK DATABASE')).rejects.toMatchObject({ code: '25001' });
  });
});

describe("damage to level's own files", () => {
  const CONTENTS = 'SELECT id, k, length(pad) FROM t ORDER BY id; SELECT id FROM t WHERE k * 2 = 2000 AND k > 0';
  const FLIPS = Number(process.env.STINT_FLIPS ?? 12);

  /** A closed store with older states in its table files, and its newest in level's log. */
  async function closed(): Promise<{ node: Embedded; files: string; contents: unknown }> {
    const node = await Embedded.start(256);
    const database = node.create();
    for (const sql of [TABLE, 'UPDATE t SET k = 1000 WHERE id = 50', 'UPDATE t SET k = 2000 WHERE id = 99']) {
      await database.handle.close();
      await query(database, sql);
    }
    const contents = await query(database, CONTENTS);
    await database.handle.close();
    return { node, files: storeOf(database), contents };
  }

  test('a flipped byte gives the right answer or an error', async () => {
    const { node, files, contents } = await closed();
    const random = seededRandom(Number(process.env.STINT_SEED ?? 1));
    const refused = new Set<string>();
    for (const name of readdirSync(files).filter((file) => !file.startsWith('LO'))) {
      for (let flip = 0; flip < FLIPS; flip++) {
        const database = node.create(files);
        const path = join(storeOf(database), name);
        const file = readFileSync(path);
        // The log starts with the last commit, and a table file ends with its filter, index and footer.
        const near = random(Math.min(file.length, 150));
        const at = [near, file.length - 1 - near, random(file.length)][flip % 3];
        file[at] ^= 1 + random(255);
        writeFileSync(path, file);
        const outcome = await query(database, CONTENTS).catch((error: { code: string }) => error.code);
        expect([contents, 'XX001', '58030'], `byte ${at} of ${name}`).toContainEqual(outcome);
        if (typeof outcome === 'string') refused.add(name.replace(/[-\d.]/g, ''));
        await database.handle.close();
        rmSync(database.directory, { recursive: true });
      }
    }
    expect([...refused].sort()).toEqual(['CURRENT', 'MANIFEST', 'WITNESS', 'ldb', 'log']);
  });

  test('a lost CURRENT file is an error, and the other files are kept', async () => {
    const { node, files, contents } = await closed();
    const database = node.create(files);
    rmSync(join(storeOf(database), 'CURRENT'));
    await expect(query(database, CONTENTS)).rejects.toMatchObject({ code: 'XX001' });
    writeFileSync(join(storeOf(database), 'CURRENT'), readFileSync(join(files, 'CURRENT')));
    expect(await query(database, CONTENTS)).toEqual(contents);
  });
});
