import { appendFileSync, chmodSync, existsSync, mkdirSync, readdirSync, statfsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { mayMount, onSmallDisk } from '../support/disk.ts';
import { TestNode } from '../support/node.ts';

let node: TestNode;
beforeAll(async () => {
  node = await TestNode.start();
  await node.query("CREATE USER ann PASSWORD 'a'");
  await node.query("CREATE USER bob PASSWORD 'b'");
});
afterAll(() => node.stop());

const column = async (sql: string, database?: string) =>
  (await node.query(sql, database)).map((row) => Object.values(row)[0]);
const failure = (sql: string, database?: string) =>
  node.query(sql, database).then(
    () => undefined,
    (error) => error,
  );
const folderOf = (id: unknown) => join(node.dataDir, 'databases', id as string);
const sinceOf = async (name: string) =>
  (await column(`SELECT history_since FROM sys.databases WHERE name = '${name}'`))[0] as Date;

async function moment(): Promise<string> {
  await sleep(2);
  const time = new Date().toISOString();
  await sleep(2);
  return time;
}

test('a copy has the rows, roles and locale of its template, and nothing else of it', async () => {
  await node.query("CREATE DATABASE shop OWNER ann cpu_weight = 7 LOCALE_PROVIDER icu ICU_LOCALE 'sv'");
  await node.query('GRANT ALL ON DATABASE shop TO bob');
  const ann = await node.connect('shop', { user: 'ann', password: 'a' });
  await ann.query("CREATE TABLE t (s text PRIMARY KEY); INSERT INTO t VALUES ('a'), ('B'); CREATE ROLE clerk");
  const before = await moment();
  await ann.query("DELETE FROM t WHERE s = 'a'");
  await ann.query("BEGIN; INSERT INTO t VALUES ('open')");
  await node.query('CREATE DATABASE staging TEMPLATE shop OWNER bob');
  await node.query(`CREATE DATABASE earlier TEMPLATE shop as_of = '${before}'`);
  await ann.query('COMMIT');
  const bob = await node.connect('staging', { user: 'bob', password: 'b' });
  await bob.query("INSERT INTO t VALUES ('c'); GRANT SELECT ON t TO clerk");
  expect(await column('SELECT s FROM t ORDER BY s', 'shop')).toEqual(['B', 'open']);
  await expect(node.connect('staging', { user: 'ann', password: 'a' })).rejects.toMatchObject({ code: '42501' });
  await expect(node.connect('earlier', { user: 'bob', password: 'b' })).rejects.toMatchObject({ code: '42501' });
  await expect(ann.query('CREATE DATABASE mine TEMPLATE shop')).rejects.toMatchObject({ code: '42501' });
  await expect(ann.query(`REWIND DATABASE shop TO '${before}'`)).rejects.toMatchObject({ code: '42501' });
  expect(await column("SELECT cpu_weight::int FROM sys.databases WHERE name = 'staging'")).toEqual([100]);
  expect(await failure("CREATE DATABASE other TEMPLATE shop LOCALE 'C'")).toMatchObject({ code: '22023' });
  await node.query('DROP DATABASE shop WITH (FORCE)');
  await node.query('PURGE DATABASE shop');
  expect(await column('SELECT s FROM t ORDER BY s', 'staging')).toEqual(['B', 'c']);
  expect(await column('SELECT s FROM t ORDER BY s', 'earlier')).toEqual(['a', 'B']);
  expect(await node.query('CHECK DATABASE', 'earlier')).toEqual([]);
});

test('tenants that are stamped from one template are apart, and the next one has its changes', async () => {
  const seed = await node.createDatabase('seed');
  await seed.query('CREATE TABLE t (n serial); INSERT INTO t DEFAULT VALUES');
  for (const n of [1, 2, 3, 4]) {
    await node.query(`CREATE DATABASE tenant${n} TEMPLATE seed`);
    expect(await column('INSERT INTO t DEFAULT VALUES; SELECT n FROM t ORDER BY n', `tenant${n}`)).toEqual([1, 2]);
  }
  await seed.query('UPDATE t SET n = 9');
  await node.query('CREATE DATABASE tenant5 TEMPLATE seed');
  expect(await column('SELECT n FROM t', 'tenant5')).toEqual([9]);
  expect(await node.query('CHECK DATABASE', 'tenant4')).toEqual([]);
});

test('what cannot be restored is refused, with the earliest moment that can', async () => {
  await node.query('CREATE DATABASE young TEMPLATE template0');
  await node.query("CREATE DATABASE forgetful history_retention = '0'");
  const since = await sinceOf('young');
  const early = await failure(`CREATE DATABASE x TEMPLATE young as_of = '${new Date(+since - 1).toISOString()}'`);
  expect(early).toMatchObject({ code: '22023', message: expect.stringContaining(since.toISOString().slice(11)) });
  await node.query(`CREATE DATABASE first TEMPLATE young as_of = '${since.toISOString()}'`);
  expect(await sinceOf('forgetful')).toBeNull();
  await node.query('CREATE TABLE t AS SELECT 1 AS n', 'forgetful');
  await node.query('CREATE DATABASE present TEMPLATE forgetful');
  expect(await column('SELECT n FROM t', 'present')).toEqual([1]);
  for (const [sql, code] of [
    ["REWIND DATABASE young TO 'tomorrow'", '22023'],
    ["REWIND DATABASE young TO '-infinity'", '22023'],
    ["REWIND DATABASE young TO 'soon'", '22007'],
    ["REWIND DATABASE forgetful TO 'now'", '55000'],
    ["REWIND DATABASE absent TO 'now'", '3D000'],
    ['REWIND DATABASE young', '42601'],
    ["CREATE DATABASE x as_of = 'now'", '22023'],
    ['CREATE DATABASE x TEMPLATE absent', '3D000'],
    ['CREATE DATABASE x TEMPLATE system', '42809'],
    ['CREATE DATABASE first TEMPLATE young', '42P04'],
    ["CREATE DATABASE x TEMPLATE young tier = 'absent'", '42704'],
    ['UNDROP DATABASE young', '3D000'],
    ['PURGE DATABASE young', '3D000'],
  ])
    expect(await failure(sql), sql).toMatchObject({ code });
  expect(readdirSync(join(node.dataDir, 'pending'))).toEqual([]);
});

test('a rewind ends the sessions, repeats no value of a sequence, and can be undone', async () => {
  const client = await node.createDatabase('books');
  await client.query(`CREATE TABLE t (id serial PRIMARY KEY, s text); CREATE SEQUENCE down INCREMENT -1;
    CREATE SEQUENCE small AS smallint; INSERT INTO t (s) VALUES ('kept'), (repeat('long', 100000))`);
  const before = await moment();
  await client.query("INSERT INTO t (s) VALUES ('late'); SELECT nextval('down'), nextval('down'), nextval('small')");
  await client.query("ALTER SEQUENCE t_id_seq RESTART 50; SELECT nextval('t_id_seq')");
  await client.query('DROP TABLE t; DROP SEQUENCE small');
  await client.query("CREATE SEQUENCE big START 900000; CREATE TABLE u AS SELECT nextval('big') AS n");
  const admin = await node.connect();
  const notices: string[] = [];
  admin.on('notice', ({ message }) => notices.push(message as string));
  await admin.query(`REWIND DATABASE books TO '${before}'`);
  await expect(client.query('SELECT 1')).rejects.toThrow();
  await node.restart();
  expect(await column('SELECT length(s) FROM t ORDER BY id', 'books')).toEqual([4, 400_000]);
  const next = "SELECT unnest(ARRAY[nextval('t_id_seq'), nextval('down'), nextval('small')])::int";
  expect(await column(next, 'books')).toEqual([51, -3, 2]);
  expect(await failure('SELECT * FROM u', 'books')).toMatchObject({ code: '42P01' });
  expect(await node.query('CHECK DATABASE', 'books')).toEqual([]);
  await node.query(`REWIND DATABASE "books" TO ${/'.*'/.exec(notices[0])?.[0]}`);
  expect(await column("SELECT n::int FROM u UNION ALL SELECT nextval('big')::int", 'books')).toEqual([
    900_000, 900_001,
  ]);
  expect(await node.query('CHECK DATABASE', 'books')).toEqual([]);
});

test('a dropped database is kept until it is purged or expires, and half-made files are removed', async () => {
  await node.query("CREATE USER cal PASSWORD 'c'");
  for (const n of [1, 2]) {
    await node.query('CREATE DATABASE gone OWNER cal');
    await node.query(`CREATE TABLE t AS SELECT ${n} AS n`, 'gone');
    await node.query('DROP DATABASE gone');
  }
  await node.query("CREATE DATABASE brief history_retention = '1ms'");
  await node.query('CREATE TABLE t ()', 'brief');
  const [briefId] = await column("SELECT database_id FROM sys.databases WHERE name = 'brief'");
  await node.query('DROP DATABASE brief');
  await node.query('DROP USER cal');
  const since = await sinceOf('books');
  mkdirSync(folderOf('half'));
  writeFileSync(join(node.dataDir, 'pending', 'half'), '');
  const [forgetfulId] = await column("SELECT database_id FROM sys.databases WHERE name = 'forgetful'");
  const scratch = join(folderOf(forgetfulId), 'store', 'history', 'scratch-left');
  mkdirSync(scratch, { recursive: true });
  await node.restart('SIGTERM');
  expect(existsSync(folderOf('half'))).toBe(false);
  expect(await sinceOf('books')).toEqual(since);
  const ids = await column('SELECT database_id FROM sys.dropped_databases ORDER BY dropped_at');
  expect(ids).toHaveLength(2);
  const bob = await node.connect('staging', { user: 'bob', password: 'b' });
  expect((await bob.query('SELECT * FROM sys.dropped_databases')).rows).toEqual([]);
  await node.query('UNDROP DATABASE gone');
  expect(await column("SELECT owner FROM sys.databases WHERE name = 'gone'")).toEqual(['admin']);
  expect(await failure('UNDROP DATABASE gone')).toMatchObject({ code: '42P04' });
  await node.query(`UNDROP DATABASE '${ids[0]}' AS Gone_Old`);
  expect([await column('SELECT n FROM t', 'gone'), await column('SELECT n FROM t', 'gone_old')]).toEqual([[2], [1]]);
  await node.query('DROP DATABASE gone_old');
  expect(existsSync(folderOf(ids[0]))).toBe(true);
  await node.query('PURGE DATABASE gone_old');
  expect(existsSync(folderOf(ids[0]))).toBe(false);
  await expect.poll(() => existsSync(folderOf(briefId)), { timeout: 20_000 }).toBe(false);
  await expect.poll(() => existsSync(scratch), { timeout: 20_000 }).toBe(false);
});

test.runIf(mayMount)('a purge says so if it leaves files behind', async () => {
  // It has no capabilities, so permissions bind it even under root.
  const node = await TestNode.start({ launcher: () => ['unshare', '-U'] });
  onTestFinished(() => node.stop());
  await node.query('CREATE DATABASE stuck');
  await node.query('CREATE TABLE t ()', 'stuck');
  const [{ id }] = await node.query("SELECT database_id AS id FROM sys.databases WHERE name = 'stuck'");
  const folder = join(node.dataDir, 'databases', id);
  await node.query('DROP DATABASE stuck');
  chmodSync(folder, 0o500);
  onTestFinished(() => chmodSync(folder, 0o700));
  await expect(node.query('PURGE DATABASE stuck')).rejects.toMatchObject({ code: '58030' });
});

test.runIf(mayMount)('history, and then a dropped database, give way to a write on a full disk', async () => {
  const small = await TestNode.start({ launcher: (folder) => onSmallDisk(folder, 260) });
  onTestFinished(() => small.stop());
  const since = async () => (await small.query("SELECT history_since AS t FROM sys.databases WHERE name = 'old'"))[0].t;
  const client = await small.createDatabase('old');
  const first = await since();
  await client.query("CREATE TABLE t AS SELECT repeat('x', 2000000) AS s");
  await (await small.createDatabase('dropped')).query("CREATE TABLE t AS SELECT repeat('x', 16000000) AS s");
  await small.query('DROP DATABASE dropped WITH (FORCE)');
  await small.query('CREATE DATABASE copy TEMPLATE old');
  expect(await since()).toEqual(first);
  const root = `/proc/${small.pid}/root${small.dataDir}`;
  const fillTo = (freeMb: number) => {
    const { bavail, bsize } = statfsSync(root);
    appendFileSync(join(root, 'filler'), Buffer.alloc(bavail * bsize - freeMb * 2 ** 20));
  };
  fillTo(40);
  await expect.poll(since, { timeout: 20_000 }).not.toEqual(first);
  expect(await small.query('SELECT name FROM sys.dropped_databases')).toHaveLength(1);
  fillTo(24);
  await client.query("INSERT INTO t VALUES ('y')");
  expect(await small.query('SELECT name FROM sys.dropped_databases')).toEqual([]);
});
