// Parts are seen, charged, limited and stopped as their statement is.
import { fileURLToPath } from 'node:url';
import type pg from 'pg';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { eventually, failure } from '../governor/observe.ts';
import { TestNode } from '../support/node.ts';
import { partsOf } from './observe.ts';

/** Its one part never ends, and goes to the other executor. */
const ENDLESS = 'SELECT count(*) FROM one, generate_series(id, 1000000000000)';
const SCAN = "SELECT count(*) FROM large WHERE md5(id::text) < '8'";

let node: TestNode;
let admin: pg.Client;

beforeAll(async () => {
  const preload = fileURLToPath(new URL('../support/kill-threads.cjs', import.meta.url));
  node = await TestNode.start({ flags: ['--executors', '2'], env: { NODE_OPTIONS: `--require "${preload}"` } });
  admin = await node.connect();
});

afterAll(async () => {
  await node.stop();
  expect(node.output).not.toContain('a part failed');
});

async function createDatabase(name: string, options = ''): Promise<pg.Client> {
  const client = await node.createDatabase(name, options);
  await client.query("CREATE TABLE one (id int8); INSERT INTO one VALUES (1); SET query_parts = 'always'");
  return client;
}

async function usageOf(name: string): Promise<Record<string, number>> {
  const sql = 'SELECT cpu_us::float8, work_memory_bytes::float8 FROM sys.database_usage WHERE database = $1';
  return (await admin.query(sql, [name])).rows[0];
}

function partOf(name: string, condition = 'cpu_us > 0'): Promise<Record<string, string>> {
  return eventually(admin, `SELECT * FROM sys.queries WHERE database = '${name}' AND part > 0 AND ${condition}`);
}

function untilNoParts(): Promise<unknown> {
  return eventually(admin, 'SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM sys.queries WHERE part > 0)');
}

test('a part is redone by its owner when the other executor dies', async () => {
  const client = await createDatabase('survivor', 'cpu_rate = 20000');
  const counted = client.query('SELECT count(*) FROM one, generate_series(id, 3000000)');
  await partOf('survivor');
  // Either may be the owner: an executor that was busy starting is passed over.
  const owner = await admin.query("SELECT executor FROM sys.database_usage WHERE database = 'survivor'");
  process.kill(node.pid, owner.rows[0].executor === 0 ? 'SIGTTOU' : 'SIGTTIN');
  await vi.waitFor(() => expect(node.output).toContain('an executor has died'), { timeout: 60_000 });
  admin = await node.connect();
  await admin.query('ALTER DATABASE survivor RESET cpu_rate');
  expect((await counted).rows).toEqual([{ count: '3000000' }]);
  expect((await partsOf(client, 'SELECT * FROM one'))?.executors).toBe(1);
});

test("a part shows under its statement's id, to those who may see that, and KILL stops it", async () => {
  const client = await createDatabase('watched');
  await admin.query("CREATE USER outsider PASSWORD 'secret'");
  await admin.query('CREATE DATABASE elsewhere OWNER outsider');
  const outsider = await node.connect('elsewhere', { user: 'outsider', password: 'secret' });
  await client.query("SET label = 'report'");
  const ended = failure(client, ENDLESS);
  const part = await partOf('watched', 'cpu_us > 30000');
  expect(part).toMatchObject({ part: 1, sql: ENDLESS, label: 'report', user_name: 'admin' });
  const whole = await eventually(admin, "SELECT * FROM sys.queries WHERE database = 'watched' AND part = 0");
  expect(whole.query_id).toBe(part.query_id);
  expect((await outsider.query('SELECT * FROM sys.queries WHERE part > 0')).rows).toEqual([]);

  await admin.query(`KILL QUERY '${part.query_id}'`);
  expect(await ended).toMatchObject({ code: '57014' });
  await untilNoParts();
  const usage = await usageOf('watched');
  expect(usage.cpu_us).toBeGreaterThan(Number(part.cpu_us));
  expect(usage.work_memory_bytes).toBe(0);
});

test("a part's CPU counts towards max_statement_cpu", async () => {
  const client = await createDatabase('brief');
  await admin.query("ALTER DATABASE brief SET max_statement_cpu = '50ms'");
  expect(await failure(client, ENDLESS)).toMatchObject({ detail: 'reason=max_statement_cpu' });
  await untilNoParts();
});

test("a part is held to its database's rate, and is not given up while its statement waits out the debt", async () => {
  // Paying for one turn takes longer than a helper may be silent.
  const [rate, burstUs, turnUs] = [1000, 1000, 10_000];
  const ended = failure(await createDatabase('slow'), ENDLESS);
  await partOf('slow');
  await admin.query(`ALTER DATABASE slow WITH cpu_rate = ${rate} cpu_burst = ${burstUs}`);
  const startMs = performance.now();
  const before = await partOf('slow', "part = 1 AND waiting_for = 'part'");
  await admin.query('SELECT pg_sleep(2.2)');
  const usedUs = Number((await partOf('slow')).cpu_us);
  const allowedUs = (rate * (performance.now() - startMs)) / 1000 + 2 * burstUs + 2 * turnUs;
  expect(usedUs - Number(before.cpu_us)).toBeLessThan(allowedUs);
  await admin.query('ALTER DATABASE slow RESET ALL');
  await partOf('slow', `part = 1 AND cpu_us > ${usedUs + turnUs}`);
  await admin.query(`KILL QUERY '${before.query_id}'`);
  await ended;
});

test('a database with little work memory reads without parts', async () => {
  const client = await createDatabase('tight', "work_memory = '8MB'");
  expect(await partsOf(client, 'SELECT * FROM one')).toBeUndefined();
});

test('closing a cursor ends its parts', async () => {
  const client = await createDatabase('fetched');
  await client.query('INSERT INTO one SELECT generate_series(2, 20000)');
  await client.query('BEGIN; DECLARE c CURSOR FOR SELECT id FROM one; FETCH 10 FROM c');
  expect((await client.query('MOVE 5000 FROM c; FETCH 1 FROM c')).at(-1).rows).toEqual([{ id: '5011' }]);
  await client.query('COMMIT');
  await untilNoParts();
  expect((await usageOf('fetched')).work_memory_bytes).toBe(0);
});

test('by default, only a large read of a database that may use more than one CPU has parts', async () => {
  const client = await createDatabase('automatic');
  await client.query(`RESET query_parts;
    CREATE TABLE large (id int PRIMARY KEY, pad text);
    INSERT INTO large SELECT i, repeat('x', 200) FROM generate_series(1, 30000) i`);
  await vi.waitFor(async () => expect((await partsOf(client, SCAN))?.executors).toBeGreaterThan(0), {
    timeout: 60_000,
  });
  expect(await partsOf(client, `${SCAN} AND id BETWEEN 100 AND 200`)).toBeUndefined();
  expect(await partsOf(client, 'SELECT * FROM large')).toBeUndefined();
  await admin.query('ALTER DATABASE automatic SET cpu_rate = 900000');
  expect(await partsOf(client, SCAN)).toBeUndefined();
  await admin.query('ALTER DATABASE automatic RESET cpu_rate');
  await client.query("SET query_parts = 'off'");
  expect(await partsOf(client, SCAN)).toBeUndefined();
});
