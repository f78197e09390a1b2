import { mkdtemp, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { from as copyFrom } from 'pg-copy-streams';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Bank } from '../../bench/load/bank.ts';
import { blocksOf } from '../../src/cli/backup/contents.ts';
import { type Block, encodeBackup } from '../../src/cli/backup/format.ts';
import { save } from '../../src/cli/client/save.ts';
import { stint } from '../support/command.ts';
import { TestNode } from '../support/node.ts';

/** `stint backup shop` of SHOP, in the first format. */
const FIRST_FORMAT = fileURLToPath(new URL('shop-1.stint', import.meta.url));

const SHOP = `
  CREATE TYPE size AS ENUM ('small', 'large');
  CREATE TABLE items (id serial PRIMARY KEY, size size, note text) USING memory;
  CREATE INDEX ON items (size);
  CREATE TABLE sales (day date, item int REFERENCES items, price numeric) PARTITION BY RANGE (day);
  CREATE TABLE sales_2026 PARTITION OF sales FOR VALUES FROM ('2026-01-01') TO ('2027-01-01');
  CREATE VIEW takings AS SELECT size, sum(price), max(length(note)) FROM sales JOIN items ON id = item GROUP BY 1;
  INSERT INTO items (size, note) VALUES ('small', repeat('é', 100000)), ('large', NULL);
  INSERT INTO sales VALUES ('2026-03-01', 1, 1.50), ('2026-03-02', 1, 2.25)`;
const TAKINGS = [{ size: 'small', sum: '3.75', max: 100_000 }];
/** A record of a tree that no table owns. */
const STRAY = Buffer.from([0, 0, 9, 9, 9, 0, 1, 0, 0, 0, 0, 7]);

let node: TestNode;
let folder: string;
let whole: string;

const catalogOf = async (of: TestNode): Promise<unknown> => ({
  databases: (await of.query('SELECT * FROM sys.databases ORDER BY name')).map(
    ({ database_id, history_since, ...rest }) => rest,
  ),
  users: await of.query('SELECT * FROM sys.users ORDER BY name'),
});

async function rewritten(change: (block: Block) => Block[]): Promise<string> {
  const blocks: Block[] = [];
  for await (const block of blocksOf(FIRST_FORMAT)) blocks.push(...change(block));
  await save(encodeBackup(blocks), join(folder, 'rewritten'));
  return join(folder, 'rewritten');
}

beforeAll(async () => {
  [node, folder] = await Promise.all([TestNode.start(), mkdtemp(join(tmpdir(), 'stint-test-'))]);
  whole = join(folder, 'all.stint');
  for (const sql of [
    "CREATE USER app PASSWORD 'secret'",
    `CREATE USER "o'dd ""one" PASSWORD 'other'`,
    'CREATE ROLE unattached SUPERUSER',
    'CREATE DATABASE shop OWNER app',
    'CREATE DATABASE "Empty/é ?"',
    `GRANT ALL ON DATABASE shop TO "o'dd ""one"`,
    'ALTER SYSTEM SET cpu_weight = 7',
  ]) {
    await node.query(sql);
  }
  await node.query(SHOP, 'shop');
});
afterAll(async () => {
  await node.stop();
  await rm(folder, { recursive: true });
});

test('a tenant at its limits is backed up, and everything comes back on another node', async () => {
  await node.connect('shop');
  const limits = "cpu_rate = 1 cpu_burst = 1 max_connections = 1 disk_quota = '8kB' strict_mode = 'LIMITED_SORT'";
  await node.query(`ALTER DATABASE shop WITH ${limits} work_memory = '64kB' max_queue_wait = '1500ms'`);
  const starting = TestNode.start();
  expect(await stint(node, ['backup', '--all', '-o', whole])).toMatchObject({ exitCode: 0, stdout: '' });
  expect((await stat(whole)).mode & 0o777).toBe(0o600);
  expect(await stint(node, ['check'])).toEqual({ exitCode: 0, stdout: 'Empty/é ?: ok\nshop: ok\n', stderr: '' });

  const other = await starting;
  try {
    expect((await stint(other, ['restore', whole])).stderr).toContain('Restored 2 databases and 3 users.');
    expect(await catalogOf(other)).toEqual(await catalogOf(node));
    await other.query('ALTER DATABASE shop RESET ALL');
    await other.restart();
    const tenant = await other.connect('shop', { user: `o'dd "one`, password: 'other' });
    expect((await tenant.query('SELECT * FROM takings')).rows).toEqual(TAKINGS);
    const { rows } = await tenant.query("INSERT INTO items (size) VALUES ('small') RETURNING id");
    expect(rows[0].id).toBeGreaterThan(2);
    await tenant.query("INSERT INTO sales VALUES ('2026-04-01', 2, 1); CREATE TABLE later (id serial)");
    expect((await tenant.query('CHECK DATABASE')).rows).toEqual([]);
  } finally {
    await other.stop();
    await node.query('ALTER DATABASE shop RESET ALL');
  }
});

test('a backup under writes and DDL is one consistent moment', async () => {
  const bank = new Bank();
  await bank.create(await node.createDatabase('bank'));
  let isDone = false;
  const writers = [bank.transfer, bank.transfer, bank.rewrite, bank.redefine].map(async (job) => {
    const client = await node.connect('bank');
    while (!isDone) await job(client);
  });
  await expect.poll(() => bank.acknowledged, { timeout: 60_000 }).toBeGreaterThan(20);
  const file = join(folder, 'bank.stint');
  const backup = await stint(node, ['backup', 'bank', '-o', file, '--quiet']);
  isDone = true;
  await Promise.all(writers);
  expect(backup).toEqual({ exitCode: 0, stdout: '', stderr: '' });
  expect((await stint(node, ['restore', file, '--as', 'copy'])).exitCode).toBe(0);
  const [found] = await node.query(
    `SELECT (SELECT count(*) > 0 FROM transfers) AS has_transfers,
      (SELECT count(DISTINCT edition)::int FROM documents) AS editions,
      (SELECT count(*)::int FROM extract) AS extract,
      (SELECT count(*)::int FROM accounts a WHERE balance <>
        (SELECT coalesce(sum(amount), 0) FROM transfers WHERE payee = a.id) -
        (SELECT coalesce(sum(amount), 0) FROM transfers WHERE payer = a.id)) AS unbalanced`,
    'copy',
  );
  expect(found).toEqual({ has_transfers: true, editions: 1, extract: 100, unbalanced: 0 });
  expect(await node.query('CHECK DATABASE', 'copy')).toEqual([]);
});

test('a backup in the first format still restores', async () => {
  expect((await stint(node, ['restore', FIRST_FORMAT, '--as', 'Old shop'])).exitCode).toBe(0);
  expect(await node.query('SELECT * FROM takings', 'Old shop')).toEqual(TAKINGS);
});

test('a refused restore changes nothing, at whatever step it fails', async () => {
  const before = await catalogOf(node);
  const refuses = async (args: string[], words: string): Promise<void> => {
    const outcome = await stint(node, ['restore', ...args]);
    expect(outcome).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(words) });
    expect(await catalogOf(node)).toEqual(before);
  };
  const cut = join(folder, 'cut');
  await writeFile(cut, (await readFile(FIRST_FORMAT)).subarray(0, -1));
  await refuses([cut, '--as', 'fresh'], 'cut short');
  await refuses([FIRST_FORMAT], 'database "shop" already exists');
  const unsound = await rewritten((block) => ('records' in block ? [{ ...block, records: STRAY }, block] : [block]));
  await refuses([unsound, '--as', 'fresh'], 'is not sound');
  const newer = await rewritten((block) => {
    if (block.kind === 'records') return [block];
    const users = [{ ...block.description.users[0], id: crypto.randomUUID(), name: 'newcomer' }];
    return [{ ...block, description: { ...block.description, users, options: { colour: 1 } as never } }];
  });
  await refuses([newer, '--as', 'fresh'], 'option "colour"\nNothing was changed.');
});

test('a database that was saved with a problem can still be had back', async () => {
  const unsound = await rewritten((block) => ('records' in block ? [{ ...block, records: STRAY }, block] : [block]));
  expect((await stint(node, ['restore', unsound, '--as', 'flawed', '--skip-check'])).exitCode).toBe(0);
  expect(await node.query('SELECT * FROM takings', 'flawed')).toEqual(TAKINGS);
  await node.query('DROP DATABASE flawed');
});

test('what an unfinished restore has loaded is neither saved nor restored with the rest', async () => {
  const [name, file] = ['restoring_0123456789abcdef', join(folder, 'unfinished')];
  const leftOut = { exitCode: 0, stderr: expect.stringContaining(`${name}: left out`) };
  const source = await TestNode.start();
  onTestFinished(() => source.stop());
  await pipeline([STRAY], (await source.createDatabase(name)).query(copyFrom('RESTORE DATABASE')));
  expect(await stint(source, ['backup', '--all', '-o', file])).toMatchObject(leftOut);
  expect((await stint(source, ['restore', file, '--list'])).stdout).not.toContain(name);
  await stint(source, ['backup', name, '-o', file]);
  expect(await stint(source, ['restore', file])).toMatchObject(leftOut);
});

test('a failed backup leaves the older file as it was', async () => {
  const before = [await readFile(whole), await readdir(folder)];
  const outcome = await stint(node, ['backup', 'shop', 'absent', '-o', whole]);
  expect(outcome).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('"absent" does not exist') });
  expect([await readFile(whole), await readdir(folder)]).toEqual(before);
});

test('the node takes records only from an administrator, into an empty database, and survives any', async () => {
  const tenant = await node.connect('shop', { user: 'app', password: 'secret' });
  await expect(tenant.query('BACKUP DATABASE')).rejects.toMatchObject({ code: '42501' });
  await expect(tenant.query('RESTORE DATABASE')).rejects.toMatchObject({ code: '42501' });
  await expect(node.query('RESTORE DATABASE', 'shop')).rejects.toMatchObject({ code: '55000' });
  const reserved = { user: 'app', password: 'secret', options: '--stint.reserved_connection=on' };
  await node.query('ALTER DATABASE shop SET max_connections = 1');
  await expect(node.connect('shop', reserved)).rejects.toMatchObject({ code: '53300' });

  const client = await node.createDatabase('fuzzed');
  const bytes = fc.array(fc.constantFrom(0, 0, 0, 0, 0, 1, 2, 3, 49, 255), {
    minLength: 1,
    maxLength: 30,
    size: 'max',
  });
  const property = fc.asyncProperty(bytes, async (record) => {
    const sending = pipeline([Buffer.from(record)], client.query(copyFrom('RESTORE DATABASE')));
    expect(['done', '22P04', '54000']).toContain(await sending.then(() => 'done').catch(({ code }) => code));
  });
  await fc.assert(property, { seed: 8, numRuns: 200 });
  expect(node.output).not.toContain('"level":"error"');
});

test('check names a problem, goes on to the next database and exits with 1', async () => {
  await pipeline([STRAY], (await node.createDatabase('unsound')).query(copyFrom('RESTORE DATABASE')));
  expect(await stint(node, ['check', 'unsound', 'shop'])).toEqual({
    exitCode: 1,
    stdout: expect.stringMatching(/^unsound: tree 592137: .*\nshop: ok\n$/),
    stderr: 'error: 1 of 2 databases did not pass\n',
  });
});
