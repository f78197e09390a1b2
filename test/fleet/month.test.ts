// A host's month on three nodes, whose calendar the test moves on.
import { mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import { basicLogin, type TestNode } from '../support/node.ts';

const folder = mkdtempSync(join(tmpdir(), 'stint-test-'));
const clock = join(folder, 'clock');
const NAMES = ['t1', 't2', 't3', 't4'];
let cluster: TestCluster;

function setDay(day: string): void {
  writeFileSync(`${clock}.new`, String(Date.parse(`${day}T12:10:00Z`) - Date.now()));
  renameSync(`${clock}.new`, clock);
}

beforeAll(async () => {
  setDay('2040-01-01');
  const preload = join(import.meta.dirname, '../support/shifted-clock.cjs');
  const env = { NODE_OPTIONS: `--require ${preload}`, SHIFTED_CLOCK: clock };
  cluster = await TestCluster.start([{ env }, { env }, { env }]);
});
afterAll(() => cluster.stop().finally(() => rmSync(folder, { recursive: true })));

const asAnn = (node: TestNode, database: string) => node.connect(database, { user: 'ann', password: 'ann' });
const post = (node: TestNode, database: string, sql: string) =>
  node.http('/v1/sql', { body: { database, sql }, headers: { authorization: basicLogin('ann', 'ann') } });
const totals = async (node: TestNode, column: string, view: string): Promise<Record<string, number>> => {
  const sql = `SELECT database, sum(${column})::float8 FROM sys.${view} WHERE database LIKE 't_' GROUP BY 1`;
  return Object.fromEntries((await node.query(sql)).map(Object.values));
};

/** The bytes that the clients of both doors receive. */
async function work(node: TestNode, database: string): Promise<number> {
  const sql = "SELECT n, repeat('é', 50) FROM generate_series(1, 3000) n";
  const body = await (await post(node, database, sql)).arrayBuffer();
  const client = await asAnn(node, database);
  await client.query(sql);
  const bytes = body.byteLength + client.connection.stream.bytesRead;
  await client.end();
  return bytes;
}

test('the ledger matches the meters and the clients, and its past survives everything', async () => {
  const [a, b, c] = cluster.nodes;
  const admin = await a.connect();
  await admin.query("CREATE USER ann PASSWORD 'ann'");
  await admin.query('CREATE TIER free');
  await admin.query('CREATE TIER pro');
  await admin.query('CREATE DATABASE model OWNER ann');
  await a.query('CREATE TABLE t AS SELECT 1 AS n', 'model');
  for (const name of NAMES) await admin.query(`CREATE DATABASE ${name} OWNER ann TEMPLATE model tier = 'free'`);
  await admin.query(`ALTER DATABASE t1 SET primary_node = '${c.id}'`);
  const received = Object.fromEntries(NAMES.map((name) => [name, 0]));
  for (const [at, day] of ['2040-01-02', '2040-01-15'].entries()) {
    await admin.query('SELECT FROM sys.usage_daily');
    setDay(day);
    await admin.query('SELECT FROM sys.usage_daily');
    for (const name of NAMES) received[name] += await work(cluster.nodes[at], name);
    if (at === 0)
      await admin.query('SELECT FROM sys.usage_daily').then(() => admin.query("ALTER DATABASE t2 SET tier = 'pro'"));
  }
  // Upkeep goes on between the readings, so the meters are read on both sides.
  const meteredBefore = await totals(b, 'cpu_us', 'database_usage');
  const [egress, billed] = [await totals(b, 'bytes_out', 'usage_daily'), await totals(b, 'cpu_us', 'usage_daily')];
  const metered = await totals(b, 'cpu_us', 'database_usage');
  for (const name of NAMES) {
    // Each of the two logins has a challenge of under 200 bytes, which is not counted.
    expect(received[name] - egress[name]).toSatisfy((bytes: number) => bytes > 0 && bytes < 400);
    expect(billed[name]).toBeGreaterThanOrEqual(meteredBefore[name]);
    expect(billed[name]).toBeLessThanOrEqual(metered[name]);
  }
  const plans = "SELECT day::text, tier FROM sys.usage_daily WHERE database = 't2' AND day > '2040-01-01' ORDER BY 1";
  expect((await admin.query(plans)).rows.at(-1)).toEqual({ day: '2040-01-15', tier: 'pro' });

  setDay('2040-01-31');
  const past = "SELECT day::text, * FROM sys.usage_daily WHERE day < '2040-01-31' ORDER BY 1, database_id";
  const before = await a.query(past);
  expect(before.filter(({ byte_hours }) => byte_hours !== '0')).not.toEqual([]);
  await admin.query('ALTER DATABASE t3 RENAME TO t5');
  await admin.query('DROP DATABASE t4 WITH (FORCE)');
  await admin.query('PURGE DATABASE t4');
  await c.kill();
  await vi.waitFor(() => admin.query(`DROP NODE '${c.id}'`), PATIENTLY);
  await vi.waitFor(() => work(a, 't1'), PATIENTLY);
  expect(await b.query(past)).toEqual(before);
  expect((await (await asAnn(b, 't1')).query("SELECT FROM sys.usage_daily WHERE database = 't4'")).rows).toEqual([]);
});

test('a monthly limit counts what other nodes did, and ends with the month', async () => {
  const [a, b] = cluster.nodes;
  await a.query('SELECT FROM sys.usage_daily');
  const { t1: used } = await totals(b, 'bytes_out', 'usage_daily');
  await a.query(`ALTER TIER free SET monthly_egress = ${used + 20_000}`);
  const ann = await asAnn(b, 't1');
  await ann.query("SELECT repeat('x', 20000)");
  await expect(ann.query('SELECT 1')).rejects.toMatchObject({
    code: '53400',
    detail: expect.stringContaining('monthly_egress'),
  });
  const { rows } = await ann.query("SELECT FROM sys.events WHERE reason = 'monthly_egress' AND message ~ '80%'");
  expect(rows).toHaveLength(1);
  const response = await post(a, 't1', 'SELECT 1');
  expect([response.status, Math.ceil(Number(response.headers.get('retry-after')) / 3600)]).toEqual([429, 12]);
  await a.query('SELECT 1', 't1');
  setDay('2040-02-01');
  await ann.query('SELECT 1');
  await a.query("ALTER TIER free SET monthly_cpu = '300ms'");
  const endless = ann.query('DO $$ BEGIN LOOP END LOOP; END $$');
  await expect(endless).rejects.toMatchObject({ code: '53400', message: expect.stringContaining('monthly_cpu') });
  expect(await a.query("SELECT database FROM sys.quota_advice WHERE database = 't1' AND cpu_rate > 0")).toHaveLength(1);
});
