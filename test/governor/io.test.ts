// A node with a small cache, whose disk stalls for one database at a time.
import { execFileSync } from 'node:child_process';
import { closeSync, existsSync, openSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type pg from 'pg';
import { to as copyTo } from 'pg-copy-streams';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { databaseDirectory } from '../../src/tenant/node.ts';
import { TestNode } from '../support/node.ts';

const PRELOAD = join(import.meta.dirname, '../support/stalling-disk.cjs');
const PATIENCE = { timeout: 30_000 };
const ROWS = 4000;
const MB = 2 ** 20;
/** About four times the cache. */
const TABLE = `CREATE TABLE t (id integer PRIMARY KEY, pad text);
  INSERT INTO t SELECT n, repeat('x', 1000) FROM generate_series(1, ${ROWS}) n`;
const SCAN = 'SELECT sum(length(pad))::int AS bytes FROM t';
const SORT = "SELECT repeat('x', 1000) || n AS s FROM generate_series(1, 8000) n ORDER BY s OFFSET 8000";

let node: TestNode;
let neighbour: pg.Client;

beforeAll(async () => {
  // A pool that one database would fill, were its share not bounded.
  const env = { NODE_OPTIONS: `--require ${PRELOAD}`, UV_THREADPOOL_SIZE: '8' };
  node = await TestNode.start({ flags: ['--cache-size', '1MB'], env });
  neighbour = await tenant('neighbour');
});

afterAll(() => node.stop());

async function tenant(name: string) {
  const client = await node.createDatabase(name);
  await client.query(TABLE);
  return client;
}

/** Gives the way to end the stall. */
async function stall(database: string, calls: 'reads' | 'writes') {
  const [{ database_id }] = await node.query<{ database_id: string }>(
    `SELECT database_id FROM sys.databases WHERE name = '${database}'`,
  );
  const pipe = join(databaseDirectory(node.dataDir, database_id), `stall-${calls}`);
  execFileSync('mkfifo', [pipe]);
  let descriptor: number | undefined;
  const end = () => {
    if (!existsSync(pipe)) return;
    descriptor = openSync(pipe, 'r+');
    unlinkSync(pipe);
  };
  onTestFinished(() => {
    end();
    closeSync(descriptor);
  });
  return end;
}

async function untilWaiting(database: string, reason: string, count = 1) {
  const sql = `SELECT query_id, state FROM sys.queries WHERE database = '${database}' AND waiting_for = '${reason}'`;
  let rows = [];
  await expect.poll(async () => (rows = await node.query(sql)), PATIENCE).toHaveLength(count);
  return rows;
}

/** It reads from the disk, and commits. */
async function expectNeighbourServed() {
  expect((await neighbour.query(SCAN)).rows).toEqual([{ bytes: 1000 * ROWS }]);
  expect((await neighbour.query('UPDATE t SET pad = pad WHERE id % 500 = 0')).rowCount).toBe(ROWS / 500);
}

async function usage(database: string) {
  const sql = `SELECT bytes_read::float8 AS read, bytes_written::float8 AS written FROM sys.database_usage
    WHERE database = '${database}'`;
  return (await node.query<{ read: number; written: number }>(sql))[0];
}

const connectMany = (database: string, count: number) =>
  Promise.all(Array.from({ length: count }, () => node.connect(database)));
const outcomeOf = (query) =>
  query.then(
    () => 'done',
    ({ code }) => code,
  );

test('COPY TO gives every row of a table that is larger than the cache', async () => {
  const lines = Array.from({ length: ROWS }, (_, at) => `${at + 1}\t${'x'.repeat(1000)}\n`);
  await neighbour.query(SCAN);
  expect((await text(neighbour.query(copyTo('COPY t TO STDOUT')))) === lines.join('')).toBe(true);
});

describe('a disk that stalls', () => {
  test('holds up only the statements that read from it, which can be killed', async () => {
    await tenant('reading');
    const [killed, timed, ...others] = await connectMany('reading', 20);
    const end = await stall('reading', 'reads');
    const doomed = outcomeOf(killed.query('UPDATE t SET pad = NULL WHERE id = 1'));
    const [{ query_id, state }] = await untilWaiting('reading', 'io');
    expect(state).toBe('waiting');
    const reads = others.map((client, i) => client.query(`SELECT id FROM t WHERE id = ${1 + 100 * i}`));
    await untilWaiting('reading', 'io', 19);
    await expectNeighbourServed();
    await node.query(`KILL QUERY '${query_id}'`);
    expect(await doomed).toBe('57014');
    await timed.query('SET statement_timeout = 50');
    expect(await outcomeOf(timed.query(SCAN))).toBe('57014');
    end();
    expect((await Promise.all(reads)).map(({ rows }) => rows[0].id)).toEqual(others.map((_, i) => 1 + 100 * i));
    expect((await killed.query(SCAN)).rows).toEqual([{ bytes: 1000 * ROWS }]);
  });

  test("leaves a neighbour its commits, however many of a tenant's are stalled", async () => {
    const client = await node.createDatabase('writing');
    await client.query('CREATE TABLE u (n integer)');
    const writers = await connectMany('writing', 20);
    const end = await stall('writing', 'writes');
    const writes = writers.map((writer) => writer.query('INSERT INTO u VALUES (1)'));
    await untilWaiting('writing', 'commit', 20);
    await expectNeighbourServed();
    end();
    await Promise.all(writes);
    expect((await client.query('SELECT count(*)::int FROM u')).rows).toEqual([{ count: 20 }]);
  });

  test('lets a killed reader of a long value give its place to the next', async () => {
    const client = await node.createDatabase('long');
    await client.query(`CREATE TABLE u AS SELECT repeat('x', ${5 * MB}) AS s`);
    const readers = await connectMany('long', 3);
    const end = await stall('long', 'reads');
    await client.query('SET statement_timeout = 200');
    const first = outcomeOf(client.query('SELECT length(s) FROM u'));
    const reads = readers.map((reader) => reader.query('SELECT length(s) FROM u'));
    expect(await first).toBe('57014');
    end();
    for (const { rows } of await Promise.all(reads)) expect(rows).toEqual([{ length: 5 * MB }]);
  });
});

describe('io_rate', () => {
  test.each([
    ['reads', SCAN, []],
    ['commits', "INSERT INTO t VALUES (0, repeat('y', 1000000))", []],
    ['prepared', "INSERT INTO t VALUES (0, repeat('y', $1))", [1_000_000]],
    ['sorts', SORT, []],
  ])('paces %s, which can be killed, and go on when it is lifted', async (name, sql, values) => {
    const client = await tenant(name);
    await node.query(`ALTER DATABASE ${name} WITH io_rate = '1kB' work_memory = '2MB'`);
    const doomed = outcomeOf(client.query(sql, values));
    const [{ query_id, state }] = await untilWaiting(name, 'io_rate');
    expect(state).toBe('paced');
    await expectNeighbourServed();
    await node.query(`KILL QUERY '${query_id}'`);
    expect(await doomed).toBe('57014');
    // Had the killed INSERT taken effect, this one would fail on its key.
    const second = outcomeOf(client.query(sql, values));
    await untilWaiting(name, 'io_rate');
    await node.query(`ALTER DATABASE ${name} RESET io_rate`);
    expect(await second).toBe('done');
  });

  test('is never exceeded by more than its burst, by the counts in sys.database_usage', async () => {
    const client = await tenant('counted');
    const before = await usage('counted');
    expect(before.written).toBeGreaterThan(1000 * ROWS);
    const startMs = performance.now();
    await node.query("ALTER DATABASE counted SET io_rate = '8MB'");
    await client.query(SCAN);
    const seconds = (performance.now() - startMs) / 1000;
    const read = (await usage('counted')).read - before.read;
    expect(read).toBeGreaterThan(1000 * ROWS - MB);
    expect(read).toBeLessThan(8 * MB * (seconds + 0.1));
  });

  test("only warns in a dry run, and does not hold up an administrator's check", async () => {
    const client = await tenant('tried');
    await node.query("ALTER DATABASE tried WITH io_rate = '1kB' dry_run = true");
    const warnings = [];
    client.on('notice', ({ message }) => warnings.push(message));
    await client.query(SCAN);
    expect(warnings).toEqual(['dry run: database is over its io_rate of 1 kB a second']);
    await node.query('ALTER DATABASE tried SET dry_run = false');
    expect((await client.query('CHECK DATABASE')).rows).toEqual([]);
  });
});
