import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Level } from 'level';
import { afterAll, beforeAll, expect, test } from 'vitest';
import type { DatabaseRecord } from '../../src/catalog/databases.ts';
import { LocalCatalog } from '../../src/catalog/local-catalog.ts';
import { databaseDirectory } from '../../src/tenant/node.ts';
import { temporaryDirectory } from '../storage/harness.ts';
import { TestNode } from '../support/node.ts';

let node: TestNode;
const allow = () => {};

/** Stops the node and opens its catalog. */
async function withCatalog<Result>(use: (catalog: LocalCatalog) => Promise<Result>): Promise<Result> {
  await node.kill();
  const catalog = await LocalCatalog.open(node.dataDir, () => Promise.reject(new Error('the folder is not new')));
  return use(catalog).finally(() => catalog.close());
}

beforeAll(async () => {
  node = await TestNode.start();
});
afterAll(() => node.stop());

test('a drop that a crash cut short is finished by the next start', async () => {
  await (await node.createDatabase('doomed')).query('CREATE TABLE t (id int)');
  const folder = await withCatalog(async (catalog) => {
    const record = catalog.database('doomed') as DatabaseRecord;
    await catalog.dropDatabase(record, allow);
    return databaseDirectory(node.dataDir, record.id);
  });
  expect(existsSync(folder)).toBe(true);
  await node.restart();
  expect(existsSync(folder)).toBe(false);
  expect(await withCatalog(async (catalog) => catalog.tombstones())).toEqual([]);
});

test('changes made at once are applied in turn, and kept', async () => {
  const outcomes = await withCatalog((catalog) =>
    Promise.all([
      catalog.createDatabase('café', 'admin', { cpu_weight: 1 }, allow),
      catalog.createDatabase('café', 'admin', {}, allow),
      catalog.createDatabase('orphan', 'nobody', {}, allow),
      catalog.alterDatabase('café', { cpu_rate: 2 }, allow),
      catalog.alterDatabase('café', { cpu_burst: 3, cpu_weight: null }, allow),
      catalog.alterSystem({ cpu_rate: 4 }, allow),
    ]),
  );
  expect(outcomes.slice(0, 3)).toEqual(['done', 'duplicate', 'no such owner']);
  await withCatalog(async (catalog) => {
    expect(catalog.database('café')?.options).toEqual({ cpu_rate: 2, cpu_burst: 3 });
    expect(catalog.settings).toEqual({ cpu_rate: 4 });
    expect(node.output).toContain(`node ${catalog.nodeId}`);
  });
});

const flip = (path: string, text: string): void => {
  const bytes = readFileSync(path);
  bytes[bytes.lastIndexOf(text)] ^= 1;
  writeFileSync(path, bytes);
};

// Each opening moves level's log into a table file.
test.each<[string, number, string, (path: string) => void]>([
  ['a flipped byte in its first change', 0, '.log', (path) => flip(path, 'verifier')],
  ['a flipped byte in its last change', 0, '.log', (path) => flip(path, 'Shop')],
  ['a flipped byte in a table file', 1, '.ldb', (path) => flip(path, 'Shop')],
  ['a lost CURRENT file', 1, 'CURRENT', rmSync],
])('a catalog with %s is refused, and never taken for a new one', async (_, reopenings, ending, damage) => {
  const folder = temporaryDirectory();
  const open = (): Promise<LocalCatalog> => LocalCatalog.open(folder, async () => 'password');
  const catalog = await open();
  await catalog.createDatabase('Shop', 'admin', {}, allow);
  await catalog.close();
  if (reopenings > 0) await (await open()).close();
  const files = join(folder, 'catalog');
  damage(join(files, readdirSync(files).find((name) => name.endsWith(ending)) as string));
  for (let attempt = 0; attempt < 2; attempt++) await expect(open()).rejects.toThrow(/is damaged|does not exist/);
});

test('a folder in a later format is refused', async () => {
  await node.kill();
  const store = new Level<string, object>(join(node.dataDir, 'catalog'), { valueEncoding: 'json' });
  await store.put('node', { format: 3 });
  await store.close();
  await expect(node.restart()).rejects.toThrow('it has format 3, and this version of Stint reads format 2');
});
