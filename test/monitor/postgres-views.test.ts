// PostgreSQL's views of activity, locks and use.
import type pg from 'pg';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { TestNode } from '../support/node.ts';

let node: TestNode;
let a: pg.Client;
let b: pg.Client;
let reader: pg.Client;
const pids = { a: 0, b: 0 };

const as = (user: string, database = user) =>
  node.connect(database, { user, password: 'pw', application_name: database });
const rows = async (text: string, client = reader) =>
  (await client.query({ text, rowMode: 'array' })).rows.map((row) => row.join(' '));

beforeAll(async () => {
  node = await TestNode.start();
  for (const name of ['ann', 'bob']) {
    await node.query(`CREATE USER ${name} PASSWORD 'pw'`);
    await node.query(`CREATE DATABASE ${name} OWNER ${name}`);
  }
  [a, b, reader] = await Promise.all([as('ann'), as('ann'), as('ann')]);
  [pids.a, pids.b] = await Promise.all(
    [a, b].map(async (client) => Number(await rows('SELECT pg_backend_pid()', client))),
  );
  await a.query(
    'CREATE TABLE t (id int PRIMARY KEY, k int UNIQUE); INSERT INTO t SELECT n, n FROM generate_series(1, 500) n',
  );
});
afterAll(() => node.stop());

test('a tenant sees its own databases and no administrator, and an administrator sees all', async () => {
  await node.query('CREATE DATABASE second OWNER ann');
  const others = await Promise.all([as('bob'), as('ann', 'second'), node.connect('ann')]);
  const sessions = 'SELECT DISTINCT datname, usename FROM pg_stat_activity ORDER BY 1, 2';
  expect(await rows(sessions)).toEqual(['ann ann', 'second ann']);
  expect(await rows(sessions, others[0])).toEqual(['bob bob']);
  expect(await rows(sessions, others[2])).toEqual(expect.arrayContaining(['ann admin', 'bob bob']));
  expect(await rows('SELECT datname, numbackends FROM pg_stat_database ORDER BY 1')).toEqual(['ann 3', 'second 1']);
  await a.query('CREATE VIEW seen AS SELECT DISTINCT datname, usename FROM pg_stat_activity');
  expect(await rows('TABLE seen', others[2])).toEqual(['ann ann']);
  await Promise.all(others.map((client) => client.end()));
});

test('they show who waits for whom, and for what', async () => {
  await a.query('BEGIN; SELECT pg_advisory_xact_lock(4294967298); UPDATE t SET k = -1 WHERE id = 1');
  const waiting = b.query('DELETE FROM t WHERE id = 1 AND k = 1');
  const states = `SELECT state, wait_event, query, pg_blocking_pids(pid)::text FROM pg_stat_activity
    WHERE pid IN (${pids.a}, ${pids.b}) ORDER BY state`;
  await vi.waitFor(async () => {
    expect(await rows(states)).toEqual([
      `active tuple DELETE FROM t WHERE id = 1 AND k = 1 {${pids.a}}`,
      'idle in transaction ClientRead UPDATE t SET k = -1 WHERE id = 1 {}',
    ]);
  }, 30_000);
  const locks = `SELECT locktype, coalesce(relation::regclass::text, concat_ws('/', classid, objid, objsubid)),
    pid = ${pids.a}, granted FROM pg_locks`;
  expect([...new Set(await rows(locks))].sort()).toEqual([
    'advisory 1/2/1 true true',
    'relation t false true',
    'relation t true true',
    'tuple t false false',
    'tuple t true true',
  ]);
  await a.query('COMMIT');
  await waiting;
  expect(await rows(locks)).toEqual([]);
});

test('scans, rows and pages are counted for each table and index', async () => {
  await reader.query('SELECT pg_stat_reset()');
  await a.query(`SELECT sum(k) FROM t; SELECT * FROM t WHERE id = 2; SELECT * FROM t WHERE k BETWEEN 2 AND 4;
    INSERT INTO t VALUES (501, 501), (502, 502); UPDATE t SET k = 0 WHERE id = 3; DELETE FROM t WHERE id = 4`);
  await a.query('BEGIN; ROLLBACK');
  const table = 'seq_scan, seq_tup_read, idx_scan, idx_tup_fetch, n_tup_ins, n_tup_upd, n_tup_del, n_live_tup';
  expect(await rows(`SELECT ${table} FROM pg_stat_user_tables`)).toEqual(['1 500 4 6 2 1 1 501']);
  expect(await rows('SELECT indexrelname, idx_scan FROM pg_stat_user_indexes ORDER BY 1')).toEqual([
    't_k_key 1',
    't_pkey 3',
  ]);
  expect(await rows('SELECT heap_blks_hit > 6, idx_blks_hit > 0 FROM pg_statio_user_tables')).toEqual(['true true']);
  expect(await rows("SELECT xact_rollback, tup_inserted FROM pg_stat_database WHERE datname = 'ann'")).toEqual(['1 2']);
});

test('statements are grouped without their constants', async () => {
  for (const id of [7, 8, 9]) await a.query(`SELECT k, k FROM t WHERE id = ${id}`);
  expect(await rows("SELECT calls, rows FROM pg_stat_statements WHERE query ILIKE 'select k, k%'")).toEqual(['3 3']);
  expect(await rows("SELECT 1 FROM pg_stat_statements WHERE query ILIKE 'select k, k%'", await as('bob'))).toEqual([]);
});
