// Where temporary tables and cursors keep their rows. test/scripts has what they answer.
import type pg from 'pg';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { TestNode } from '../support/node.ts';

let node: TestNode;

beforeAll(async () => {
  node = await TestNode.start({ flags: ['--executors', '1', '--cache-size', '2MB'] });
});

afterAll(() => node.stop());

const rows = (count: number) => `SELECT n, repeat('x', 1000) AS s FROM generate_series(1, ${count}) n`;
const first = async (client: pg.Client, sql: string) => Object.values((await client.query(sql)).rows[0])[0];

async function usage(database: string) {
  const [row] = await node.query(`SELECT * FROM sys.database_usage WHERE database = '${database}'`);
  return { temp: Number(row.temp_bytes), pages: Number(row.disk_pages), written: Number(row.bytes_written) };
}

test('a temporary table larger than the cache is whole, and its room comes back when its session ends', async () => {
  const client = await node.createDatabase('large');
  await client.query(`CREATE TEMP TABLE t AS ${rows(4000)}; CREATE INDEX ON t (n)`);
  await client.query('UPDATE t SET n = -n WHERE n % 3 = 0');
  await client.query('DELETE FROM t WHERE n > 2000');
  expect(await first(client, 'SELECT sum(abs(n))::int FROM t WHERE length(s) = 1000')).toBe(4_002_000);
  expect(await first(client, 'SELECT count(*)::int FROM t WHERE n = -3000')).toBe(1);
  expect((await usage('large')).temp).toBeGreaterThan(2e6);
  await client.query('TRUNCATE t');
  await expect.poll(async () => (await usage('large')).temp, { timeout: 20_000 }).toBe(0);
  await client.query(`INSERT INTO t ${rows(100)}`);
  await client.end();
  await expect.poll(async () => (await usage('large')).temp).toBe(0);
});

test('temporary tables write no log', async () => {
  const client = await node.createDatabase('unlogged');
  await client.query('SELECT 1');
  const before = await usage('unlogged');
  await client.query("CREATE TEMP TABLE t (id serial UNIQUE, s text); INSERT INTO t (s) VALUES ('a')");
  await client.query("UPDATE t SET id = nextval('t_id_seq')");
  expect(await usage('unlogged')).toMatchObject({ written: before.written, pages: 0 });
});

test('temporary tables and held cursors count against temp_quota, and not against disk_quota', async () => {
  const client = await node.createDatabase('small', "disk_quota = '1MB' temp_quota = '3MB'");
  const refusal = { code: '53100', detail: expect.stringContaining('temp_quota') };
  await client.query(`CREATE TEMP TABLE t AS ${rows(2000)}`);
  const other = await node.connect('small');
  await expect(other.query(`CREATE TEMP TABLE t AS ${rows(2000)}`)).rejects.toMatchObject(refusal);
  await expect(other.query(`DECLARE c CURSOR WITH HOLD FOR ${rows(2000)}`)).rejects.toMatchObject(refusal);
  await client.query('DROP TABLE t');
  await other.query(`DECLARE c CURSOR WITH HOLD FOR ${rows(2000)}`);
  await other.query('CLOSE c');
  // A cursor that has only gone forward keeps nothing.
  await other.query(`BEGIN; DECLARE c CURSOR FOR ${rows(5000)}; MOVE ALL c; COMMIT`);
  expect((await usage('small')).temp).toBe(0);
});

test('a BINARY cursor sends binary values by the simple protocol', async () => {
  const client = await node.createDatabase('binary_rows');
  await client.query('BEGIN; DECLARE c BINARY CURSOR FOR SELECT 258');
  expect((await client.query('FETCH c')).fields[0].format).toBe('binary');
});
