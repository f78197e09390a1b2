import { readFileSync } from 'node:fs';
import type pg from 'pg';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ENDLESS, eventually, type Found, failure } from '../governor/observe.ts';
import { TestNode } from '../support/node.ts';

let node: TestNode;
let admin: pg.Client;

beforeAll(async () => {
  node = await TestNode.start({ flags: ['--executors', '2'] });
  admin = await node.connect();
});
afterAll(() => node.stop());

const KILLED = { code: '57014', detail: 'reason=killed' };

function queryIn(database: string, condition: string): Promise<Found> {
  return eventually(admin, `SELECT * FROM sys.queries WHERE database = '${database}' AND ${condition}`);
}

async function kill({ query_id }: Found): Promise<void> {
  await admin.query(`KILL QUERY '${query_id}'`);
}

describe('KILL QUERY', () => {
  test('ends a running statement, and never the next one', async () => {
    const client = await node.createDatabase('running');
    await client.query("SET application_name = 'billing'; SET label = 'monthly'");
    const killed = failure(client, ENDLESS);
    // Well past what the statement spends while it still waits for its store to open.
    const query = await queryIn('running', 'cpu_us > 100000');
    expect(query).toMatchObject({ state: 'running', sql: ENDLESS, application_name: 'billing', label: 'monthly' });
    await admin.query(`KILL QUERY '${query.origin_node_id}' ${query.query_number}`);
    expect(await killed).toMatchObject(KILLED);
    const next = client.query('SELECT pg_sleep(0.1)');
    expect((await failure(admin, `KILL QUERY '${query.query_id}'`)).code).toBe('42704');
    expect((await next).rowCount).toBe(1);
    await eventually(admin, `SELECT 1 FROM sys.events WHERE reason = 'killed' AND query_id = '${query.query_id}'`);
  });

  test('ends a paced statement and a queued one', async () => {
    const [first, second] = [await node.createDatabase('slow'), await node.connect('slow')];
    const paced = failure(first, ENDLESS);
    await queryIn('slow', 'cpu_us > 50000');
    await admin.query('ALTER DATABASE slow WITH cpu_rate = 1 max_queue_wait = 0');
    const pacedQuery = await queryIn('slow', "state = 'paced' AND waiting_for = 'cpu_debt'");
    const queued = failure(second, 'SELECT 1');
    await kill(await queryIn('slow', "state = 'queued' AND waiting_for = 'cpu_debt'"));
    await kill(pacedQuery);
    expect([await paced, await queued]).toMatchObject([KILLED, KILLED]);
    await eventually(admin, "SELECT 1 FROM sys.database_usage WHERE database = 'slow' AND queued = 0");
  });

  test('ends a wait for a lock, whose holder can be found and terminated', async () => {
    const [holder, waiter] = [await node.createDatabase('locked'), await node.connect('locked')];
    await holder.query('CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0)');
    await holder.query('BEGIN; UPDATE t SET n = 100');
    const killed = failure(waiter, 'UPDATE t SET n = n + 1');
    const query = await queryIn('locked', "waiting_for = 'lock'");
    const session = await eventually(admin, `SELECT * FROM sys.sessions WHERE session_id = ${query.blocked_by}`);
    expect(session).toMatchObject({ state: 'idle in transaction', transaction_started_at: expect.any(Date) });
    await kill(query);
    expect(await killed).toMatchObject(KILLED);
    const update = waiter.query('UPDATE t SET n = n + 1 RETURNING n');
    expect((await admin.query(`SELECT pg_terminate_backend(${query.blocked_by}) AS found`)).rows).toEqual([
      { found: true },
    ]);
    expect((await update).rows).toEqual([{ n: 1 }]);
    await eventually(
      admin,
      "SELECT 1 FROM sys.query_stats WHERE database = 'locked' AND cancellations = 1 AND wait_lock_ms > 0",
    );
  });

  test('ends a statement whose client has stopped reading', async () => {
    const client = await node.createDatabase('streaming');
    const { stream } = client.connection;
    stream.pause();
    const killed = failure(client, "SELECT repeat('x', 10000) FROM generate_series(1, 1000000000)");
    const query = await queryIn('streaming', "waiting_for = 'client'");
    await kill(query);
    await eventually(admin, "SELECT 1 FROM sys.sessions WHERE database = 'streaming' AND state = 'idle'");
    stream.resume();
    expect(await killed).toMatchObject(KILLED);
    expect((await client.query('SELECT 1')).rowCount).toBe(1);
  });
});

describe('the views', () => {
  test('group statements by their normal form, with or without IO', async () => {
    const client = await node.createDatabase('counted');
    await client.query('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)');
    for (const list of ['1, 2', '1, 2, 3', '7, 8']) await client.query(`SELECT 6 / id FROM t WHERE id IN (${list})`);
    await client.query('INSERT INTO t VALUES (0)');
    await failure(client, 'SELECT 6 / id FROM t WHERE id IN (0, 9)');
    const sql = "SELECT * FROM sys.query_stats WHERE database = 'counted' AND executions = 4";
    const stats = await eventually(admin, sql);
    expect(stats).toMatchObject({ failures: '1', cancellations: '0', row_count: '5', page_writes_max: '0' });
    expect(Number(stats.logical_reads_min)).toBeGreaterThan(0);
    expect(Number(stats.cpu_min_us)).toBeGreaterThan(0);
    expect(await eventually(admin, sql.replace('query_stats', 'node_query_stats'))).toMatchObject(stats);
    await admin.query('ALTER SYSTEM SET io_statistics = off');
    expect(await eventually(admin, sql)).toMatchObject({ logical_reads_avg: null });
    await admin.query('ALTER SYSTEM RESET io_statistics');
  });

  test("run every one of the documentation's queries", async () => {
    const pages = ['monitoring', 'quotas'].map((page) =>
      readFileSync(new URL(`../../docs/${page}.md`, import.meta.url)),
    );
    const recipes = pages.join('').match(/SELECT [^;`]*sys\.[^;`]*;/g) ?? [];
    expect(recipes.length).toBeGreaterThan(5);
    for (const recipe of recipes) expect((await admin.query(recipe)).command).toBe('SELECT');
  });

  test('keep history and sizes across a restart, and never reuse a query number', async () => {
    const client = await node.createDatabase('kept');
    await client.query('CREATE TABLE t (id int PRIMARY KEY, n int) USING memory; CREATE INDEX by_n ON t (n)');
    await client.query('INSERT INTO t SELECT n, n FROM generate_series(1, 10) n');
    const read = async (): Promise<unknown[]> => [
      await node.query(
        "SELECT name, kind, storage, row_count, pages FROM sys.tables WHERE database = 'kept' ORDER BY 1",
      ),
      await node.query("SELECT memory_pages FROM sys.database_usage WHERE database = 'kept'"),
      await node.query("SELECT sum(transactions) FROM sys.usage_history WHERE database = 'kept'"),
      await node.query('SELECT node_id, executors FROM sys.nodes'),
    ];
    const ownNumber = async (): Promise<number> =>
      Number((await node.query('SELECT max(query_number) FROM sys.queries'))[0].max);
    const [before, numberBefore] = [await read(), await ownNumber()];
    expect(before).toMatchObject([
      [
        { name: 'by_n', kind: 'index', storage: 'memory', row_count: '10', pages: '1' },
        { name: 't', kind: 'table', storage: 'memory', row_count: '10', pages: '1' },
        { name: 't_pkey', kind: 'index', pages: '0' },
      ],
      [{ memory_pages: '2' }],
      [{ sum: '2' }],
      [{ executors: 2 }],
    ]);
    await node.restart('SIGTERM');
    expect(await read()).toEqual(before);
    expect(await ownNumber()).toBeGreaterThan(numberBefore);
  });
});
