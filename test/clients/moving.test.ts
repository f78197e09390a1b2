// Databases go from a real PostgreSQL to Stint by pg_dump, and back by `stint dump`.
import { readFileSync } from 'node:fs';
import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startPostgres } from '../../bench/servers/postgres.ts';
import type { Server } from '../../bench/servers/server.ts';
import { connect } from '../../src/cli/client/connection.ts';
import { dumpDatabase, LAST_LINE } from '../../src/cli/dump/dump.ts';
import { STINT, TestNode } from '../support/node.ts';
import { CHINOOK, runProgram, testWith } from '../support/programs.ts';

const PROGRAMS = ['initdb', 'pg_dump', 'psql'];
const AWKWARD = ['../pg-catalog/schema.sql', 'moving.sql', 'programs.sql']
  .map((name) => readFileSync(new URL(name, import.meta.url), 'utf8'))
  .join('');

let node: TestNode;
let postgres: Promise<Server> | undefined;

beforeAll(async () => {
  node = await TestNode.start();
});
afterAll(async () => Promise.all([node.stop(), (await postgres)?.stop()]));

async function succeed(program: string, args: readonly string[], input?: string) {
  const { exitCode, stdout, stderr } = await runProgram(program, args, { input });
  expect(exitCode, stderr).toBe(0);
  return stdout;
}

const psql = (url: string, input: string) => succeed('psql', ['-XAtq', '-v', 'ON_ERROR_STOP=1', url], input);
const pgDump = (url: string) => succeed('pg_dump', [url]);
const stintDump = (url: string) => succeed(process.execPath, [STINT, 'dump', '--url', url]);

/** Dumps name their owner, so PostgreSQL gets an administrator of the same name as Stint's. */
async function postgresUrl() {
  postgres ??= startPostgres({ fsync: 'off' }).then(async (server) => {
    await psql(server.url, "CREATE USER admin SUPERUSER PASSWORD 'secret'");
    return server;
  });
  return Object.assign(new URL((await postgres).url), { username: 'admin', password: 'secret' }).href;
}

const withDatabase = (url: string, name: string) => new URL(name, url).href;

/** Makes a database on the server at that URL, runs the script in it, and gives its URL. */
async function load(serverUrl: string, name: string, script: string) {
  await psql(serverUrl, `CREATE DATABASE ${name};\n\\c ${name}\n${script}`);
  return withDatabase(serverUrl, name);
}

/** PostgreSQL itself moves the cast in `varchar IN (...)` when it loads its own dump. */
const respelt = (dump: string) =>
  dump.replace(/\(ARRAY\[(.*?)\]\)::text\[\]/g, (_, items) => `ARRAY[(${items.replaceAll(', ', ')::text, (')})::text]`);

/** All that pg_dump sees of a database, with each table's rows sorted. */
async function portrait(url: string, flags: string[] = []) {
  return respelt(await succeed('pg_dump', [...flags, url]))
    .replace(/^(\\(un)?restrict|-- Dumped from) .*$/gm, '')
    .replace(/(?<=FROM stdin;\n).*?(?=^\\\.$)/gms, (rows) => rows.split('\n').sort().join('\n'));
}

testWith([...PROGRAMS, CHINOOK], 'Chinook goes to Stint and back, and is identical', async () => {
  const server = await postgresUrl();
  await psql(server, readFileSync(CHINOOK, 'utf8'));
  const original = withDatabase(server, 'chinook');
  const ours = await load(node.url(), 'chinook', await pgDump(original));
  const returned = await portrait(await load(server, 'chinook_back', await stintDump(ours)));
  expect(returned).toBe(await portrait(original));
  expect(returned.match(/^COPY /gm)).toHaveLength(11);
  expect(returned.match(/^\d+\t/gm)).toHaveLength(15_607);
});

testWith(PROGRAMS, 'every kind of object goes to Stint and back, and is identical', async () => {
  const server = await postgresUrl();
  const original = await load(server, 'awkward', AWKWARD);
  const ours = await load(node.url(), 'awkward', await pgDump(original));
  expect(await psql(ours, 'CHECK DATABASE')).toBe('');
  expect(await portrait(await load(server, 'awkward_back', await stintDump(ours)))).toBe(await portrait(original));
});

testWith(
  [...PROGRAMS, 'pg_restore'],
  "an archive with PostgreSQL's tuning restores, and again over itself",
  async () => {
    const original = await load(
      await postgresUrl(),
      'tuned',
      `CREATE TABLE t (id serial PRIMARY KEY, body text) WITH (fillfactor = 70);
     ALTER TABLE t ALTER body SET STATISTICS 200, ALTER body SET STORAGE EXTERNAL, ALTER body SET COMPRESSION pglz,
       ALTER body SET (n_distinct = 5), CLUSTER ON t_pkey, REPLICA IDENTITY FULL;
     INSERT INTO t (body) VALUES ('kept');`,
    );
    const ours = await load(node.url(), 'tuned', '');
    const restore = 'pg_dump -Fc "$1" | pg_restore --clean --if-exists --single-transaction -d "$2"';
    for (const _ of ['into nothing', 'over itself']) await succeed('sh', ['-c', restore, 'sh', original, ours]);
    expect(await psql(ours, "INSERT INTO t (body) VALUES ('new'); TABLE t")).toBe('1|kept\n2|new\n');
  },
);

testWith(
  [...PROGRAMS, 'pg_restore'],
  'pg_dump reads from Stint in every format, as it does from PostgreSQL',
  async () => {
    const server = await postgresUrl();
    const [original, ours] = await Promise.all([server, node.url()].map((url) => load(url, 'dumped', AWKWARD)));
    const expected = await portrait(original);
    expect(await portrait(ours)).toBe(expected);
    for (const flags of [
      ['--schema-only', '--clean', '--if-exists'],
      ['-t', 'rooms', '--inserts'],
    ])
      expect(await portrait(ours, flags)).toBe(await portrait(original, flags));

    const folder = await mkdtemp(join(tmpdir(), 'stint-test-'));
    onTestFinished(() => rm(folder, { recursive: true }));
    const carry = async (from: string, serverUrl: string, name: string, flags: string[]) => {
      const to = await load(serverUrl, name, '');
      await succeed('pg_dump', [...flags, '--load-via-partition-root', '-f', join(folder, name), from]);
      await succeed('pg_restore', ['--exit-on-error', '-d', to, join(folder, name)]);
      return to;
    };
    const away = await carry(ours, server, 'away', ['-Fd', '-j', '3']);
    expect(await portrait(away)).toBe(expected);
    expect(await portrait(await carry(away, node.url(), 'home', ['-Fc']))).toBe(expected);
  },
);

test('a transaction adopts a snapshot for as long as the one that exported it is open, and only in its database', async () => {
  const [exporter, stranger] = await Promise.all(['shared', 'stranger'].map((name) => node.createDatabase(name)));
  const reader = await connect({ url: node.url('shared'), host: '', pgPort: 0, dataDir: '' }, 'test');
  onTestFinished(() => reader.end());
  await exporter.query('CREATE TABLE t (n int); INSERT INTO t VALUES (1)');
  await exporter.query('BEGIN ISOLATION LEVEL REPEATABLE READ');
  const [{ name }] = (await exporter.query('SELECT pg_export_snapshot() AS name')).rows;
  const adopt = `BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '${name}'`;
  await expect(stranger.query(adopt)).rejects.toMatchObject({ code: '42704' });
  await reader.query('UPDATE t SET n = 2');
  await reader.query(adopt);
  await exporter.query('COMMIT');
  expect((await reader.query('TABLE t')).rows).toEqual([{ n: 1 }]);
  await expect(reader.query('UPDATE t SET n = 3')).rejects.toMatchObject({ code: '40001' });
  await expect(reader.query(`ROLLBACK; ${adopt}`)).rejects.toMatchObject({ code: '42704' });
});

testWith(PROGRAMS, 'a database made on Stint loads into both servers', async () => {
  const server = await postgresUrl();
  const script = `${AWKWARD} CREATE TABLE hot (id int PRIMARY KEY) USING memory; INSERT INTO hot VALUES (1);`;
  const dump = await stintDump(await load(node.url(), 'native', script));
  const copy = await load(node.url(), 'native_copy', dump);
  expect(await stintDump(copy)).toBe(respelt(dump));
  const inMemory = "SELECT relname FROM pg_class JOIN pg_am m ON m.oid = relam WHERE amname = 'memory'";
  expect(await psql(copy, inMemory)).toBe('hot\n');
  const outcome = async (name: string, sql: string) => {
    const url = await load(server, name, sql);
    // A view whose table has been renamed is worded differently, so its rows stand for it.
    return (await psql(url, '\\pset tuples_only off\nTABLE everything; DROP VIEW everything')) + (await portrait(url));
  };
  expect(await outcome('native', dump)).toBe(await outcome('native_expected', script.replace('USING memory', '')));
});

test('a dump is of one snapshot, whatever is committed meanwhile', async () => {
  const writer = await node.createDatabase('busy');
  await writer.query(`CREATE TABLE a (id serial); CREATE TABLE b (n int);
    INSERT INTO a DEFAULT VALUES; INSERT INTO b SELECT generate_series(1, 50001)`);
  const reader = await connect({ url: node.url('busy'), host: '', pgPort: 0, dataDir: '' }, 'test');
  onTestFinished(() => reader.end());
  let dump = '';
  for await (const piece of dumpDatabase(reader)) {
    if (dump === '') await writer.query('TRUNCATE a RESTART IDENTITY; DROP TABLE b; CREATE TABLE c ()');
    dump += piece;
  }
  expect(dump).toContain('COPY public.a (id) FROM stdin;\n1\n\\.');
  expect(dump).toContain('\n50000\n\\.\n\nCOPY public.b (n) FROM stdin;\n50001\n\\.');
  expect(dump).toContain("setval('public.a_id_seq', 1, true)");
  expect(dump).not.toContain('public.c');
});

test('a dump that fails says why and leaves the last one in place, and strict mode does not fail it', async () => {
  const folder = await mkdtemp(join(tmpdir(), 'stint-test-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  const file = join(folder, 'dump.sql');
  await writeFile(file, 'the last one');
  const client = await node.createDatabase('failing');
  await client.query('CREATE TABLE t (n int)');
  await node.query("ALTER DATABASE failing SET strict_mode = 'DISALLOW_CROSS_JOIN;LIMITED_SORT'");
  const dump = (...args: string[]) => runProgram(process.execPath, [STINT, 'dump', '-o', file, ...args]);
  const [unnamed, unknown] = await Promise.all([dump(), dump('--url', node.url(), 'absent')]);
  expect(unnamed).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('name a database') });
  expect(unknown).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('"absent" does not exist') });
  expect(await readFile(file, 'utf8')).toBe('the last one');
  expect(await dump('--url', node.url('failing'))).toEqual({ exitCode: 0, stdout: '', stderr: '' });
  expect((await readFile(file, 'utf8')).endsWith(LAST_LINE)).toBe(true);
  expect(await readdir(folder)).toEqual(['dump.sql']);
});
