// One cluster of three nodes, as its clients see it. The faults come last, since they leave it changed.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type pg from 'pg';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import { basicLogin, type HttpOptions, type TestNode } from '../support/node.ts';
import { describeWith } from '../support/programs.ts';
import { brief, message, query, RawClient } from '../support/raw-client.ts';
import { copy } from '../writes/copy-client.ts';

const ENDLESS = "SELECT repeat('x', 1000) FROM generate_series(1, 1000000000)";

let cluster: TestCluster;
/** The primary of `shop`, and the two nodes that relay to it. */
let home: TestNode;
let near: TestNode;
let far: TestNode;

async function post(node: TestNode, body: object, options?: HttpOptions) {
  const response = await node.http('/v1/sql', { body: { database: 'shop', ...body }, ...options });
  return { status: response.status, ...((await response.json()) as { results: { rows: unknown[][] }[] }) };
}

async function untilRunning(sql: string, count: number) {
  const client = await far.connect();
  const running = async () => (await client.query('SELECT * FROM sys.queries WHERE sql = $1', [sql])).rows;
  await expect.poll(running, PATIENTLY).toHaveLength(count);
  return running();
}

async function untilStalled(sql: string): Promise<void> {
  await vi.waitFor(async () => {
    const [{ cpu_us }] = await untilRunning(sql, 1);
    await far.query('SELECT pg_sleep(0.05)');
    expect(await untilRunning(sql, 1)).toMatchObject([{ cpu_us, waiting_for: 'client' }]);
  }, PATIENTLY);
}

async function read(node: TestNode, sql: string, values?: unknown[]) {
  const client = await node.connect();
  const notices: string[] = [];
  client.on('notice', (notice) => notices.push(notice.message as string));
  return { rows: (await client.query(sql, values)).rows, notices };
}

async function endOf(client: pg.Client): Promise<unknown> {
  return (await once(client, 'error'))[0];
}

describeWith(['etcd'], 'a cluster', () => {
  beforeAll(async () => {
    cluster = await TestCluster.start(['a', 'b', 'c'].map((cell) => ({ flags: ['--cell', cell] })));
    await cluster.nodes[0].query('CREATE DATABASE shop');
    await cluster.nodes[1].query('CREATE TABLE t (id int PRIMARY KEY, s text); INSERT INTO t VALUES (0)', 'shop');
    home = await cluster.primaryOf('shop');
    [near, far] = cluster.nodes.filter((node) => node !== home);
  });
  afterAll(() => cluster?.stop());

  describe('relaying', () => {
    test('every node serves a database on both doors', async () => {
      for (const node of cluster.nodes) {
        expect(await node.query('SELECT id FROM t WHERE id = 0', 'shop')).toEqual([{ id: 0 }]);
        expect(await post(node, { sql: 'SELECT $1::int', params: [7] })).toMatchObject({ results: [{ rows: [[7]] }] });
        expect(await post(node, { sql: 'SELECT 1 / 0' })).toMatchObject({ status: 400, error: { code: '22012' } });
        await expect(node.connect('absent')).rejects.toMatchObject({ code: '3D000' });
      }
    });

    test('a notification reaches an idle listener on another node', async () => {
      const listener = await near.connect('shop');
      await listener.query('LISTEN jobs');
      const heard = once(listener, 'notification');
      await post(far, { sql: "NOTIFY jobs, 'one'" });
      expect(await heard).toMatchObject([{ channel: 'jobs', payload: 'one' }]);
      await listener.end();
    });

    test('COPY goes both ways', async () => {
      const client = await near.connect('shop');
      await client.query('CREATE TABLE copied (id int PRIMARY KEY, s text)');
      const text = Array.from({ length: 2000 }, (_, id) => `${id}\t${'é'.repeat(100)}\n`).join('');
      expect((await copy(client, 'COPY copied FROM STDIN', [text])).tag).toBe('COPY 2000');
      expect((await copy(client, 'COPY copied TO STDOUT')).output).toBe(text);
      const { results } = await post(near, { sql: 'SELECT * FROM copied ORDER BY id' });
      expect(results[0].rows.map((row) => `${row.join('\t')}\n`).join('')).toBe(text);
    });

    test('an HTTP session is used and closed through any node', async () => {
      const opened = await near.http('/v1/sessions', { body: { database: 'shop' } });
      const { session } = (await opened.json()) as { session: string };
      await post(far, { session, sql: 'BEGIN; INSERT INTO t VALUES (1)' });
      const count = { sql: 'SELECT id FROM t WHERE id = 1' };
      expect(await post(home, { session, ...count })).toMatchObject({ results: [{ rows: [[1]] }] });
      expect((await far.http(`/v1/sessions/${session}`, { method: 'DELETE' })).status).toBe(204);
      expect(await post(near, count)).toMatchObject({ results: [{ rows: [] }] });
      expect(await post(near, { session, ...count })).toMatchObject({ status: 404 });
    });

    test('a wire client that does not read pauses its query, and ends it by leaving', async () => {
      const client = await RawClient.logIn(near.pgPort, 'shop');
      client.send(query(ENDLESS));
      await untilStalled(ENDLESS);
      client.socket.destroy();
      await untilRunning(ENDLESS, 0);
    });

    test('so does an HTTP client', async () => {
      const headers = { accept: 'application/x-ndjson' };
      const response = await near.http('/v1/sql', { body: { database: 'shop', sql: ENDLESS }, headers });
      await untilStalled(ENDLESS);
      await response.body?.cancel();
      await untilRunning(ENDLESS, 0);
    });

    test('hanging up before any answer cancels the statement', async () => {
      const sql = 'SELECT pg_sleep(1001)';
      const controller = new AbortController();
      const sleeping = post(near, { sql }, { signal: controller.signal });
      await untilRunning(sql, 1);
      controller.abort();
      await expect(sleeping).rejects.toThrow('aborted');
      await untilRunning(sql, 0);
    });

    test.each(['KILL QUERY', 'pg_cancel_backend', 'CancelRequest'])('%s works through a third node', async (way) => {
      const sql = 'SELECT pg_sleep(1002)';
      const client = await RawClient.logIn(near.pgPort, 'shop');
      const answer = client.ask(query(sql));
      const [running] = await untilRunning(sql, 1);
      expect(running).toMatchObject({ node_id: home.id, origin_node_id: home.id, database: 'shop' });
      if (way === 'KILL QUERY') await far.query(`KILL QUERY '${running.query_id}'`);
      if (way === 'pg_cancel_backend') await far.query(`SELECT pg_cancel_backend(${client.cancelKey.readInt32BE()})`);
      if (way === 'CancelRequest') (await RawClient.open(far.pgPort)).send(message('', 80877102, client.cancelKey));
      expect((await answer).slice(-2)).toEqual(['ERROR 57014', 'Z I']);
      client.socket.destroy();
    });
  });

  describe('the catalog', () => {
    test('of racing creations one wins, and a drop removes the files everywhere', async () => {
      const outcomes = await Promise.allSettled(cluster.nodes.map((node) => node.query('CREATE DATABASE raced')));
      const codes = outcomes.map((outcome) => ('reason' in outcome ? outcome.reason.code : 'done'));
      expect(codes.sort()).toEqual(['42P04', '42P04', 'done']);
      await near.query('ALTER DATABASE raced SET cpu_rate = 123456');
      const [record] = await far.query("SELECT * FROM sys.databases WHERE name = 'raced'");
      expect(record.cpu_rate).toBe('123456');
      await far.query('CREATE TABLE t (id int)', 'raced');
      const folders = cluster.nodes.map(({ dataDir }) => join(dataDir, 'databases', record.database_id as string));
      expect(folders.some(existsSync)).toBe(true);
      await near.query('DROP DATABASE raced WITH (FORCE)');
      await near.query('PURGE DATABASE raced');
      expect(folders.filter(existsSync)).toEqual([]);
    });

    test.each([
      ['revoked', 'REVOKE ALL ON DATABASE shop FROM revoked'],
      ['changed', "ALTER USER changed PASSWORD 'new'"],
    ])('the user "%s" is shut out of every node at once', async (user, change) => {
      await far.query(`CREATE USER ${user} PASSWORD 'old'`);
      await far.query(`GRANT ALL ON DATABASE shop TO ${user}`);
      const logIn = (node: TestNode) => node.connect('shop', { user, password: 'old' });
      const ask = (node: TestNode) =>
        post(node, { sql: 'SELECT 1' }, { headers: { authorization: basicLogin(user, 'old') } });
      for (const node of cluster.nodes) expect((await ask(node)).status).toBe(200);
      const endings = (await Promise.all(cluster.nodes.map(logIn))).map(endOf);
      await far.query(change);
      for (const node of cluster.nodes) {
        await expect(logIn(node)).rejects.toMatchObject({ severity: 'FATAL' });
        expect(await ask(node)).toHaveProperty('error');
      }
      for (const ending of endings) expect(await ending).toMatchObject({ code: '57P01' });
    });

    test('a restart of etcd loses nothing', async () => {
      const before = await near.query('SELECT * FROM sys.databases ORDER BY name');
      await cluster.etcd.kill();
      await expect(near.query('CREATE DATABASE later')).rejects.toMatchObject({ code: '57P03' });
      await cluster.etcd.restart();
      await vi.waitFor(() => near.query("CREATE USER later PASSWORD 'x'"), PATIENTLY);
      expect(await far.query("SELECT 1 FROM sys.users WHERE name = 'later'")).toHaveLength(1);
      expect(await far.query('SELECT * FROM sys.databases ORDER BY name')).toEqual(before);
      await vi.waitFor(() => far.query("UPDATE t SET s = 'again'", 'shop'), PATIENTLY);
      home = await cluster.primaryOf('shop');
      [near, far] = cluster.nodes.filter((node) => node !== home);
    });
  });

  describe('system views', () => {
    test('statistics are merged by their tallies', async () => {
      const sleep = (node: TestNode, seconds: number) => node.query(`SELECT pg_sleep(${seconds}) AS merged`);
      await Promise.all([sleep(home, 0.1), sleep(near, 0.001), sleep(near, 0.001), sleep(near, 0.001)]);
      const columns = 'executions::int AS n, time_min_ms AS min, time_max_ms AS max, time_avg_ms AS mean';
      const select = (view: string) =>
        far.query<Record<string, number>>(`SELECT ${columns} FROM sys.${view} WHERE sql LIKE '%merged' ORDER BY 1`);
      const [one, three] = await select('node_query_stats');
      expect([one.n, three.n]).toEqual([1, 3]);
      expect(await select('query_stats')).toEqual([
        {
          n: 4,
          min: Math.min(one.min, three.min),
          max: Math.max(one.max, three.max),
          mean: expect.closeTo((one.mean + 3 * three.mean) / 4, 2),
        },
      ]);
    });

    test('a table is listed once, and history comes from the node that has it', async () => {
      expect(await far.query("SELECT row_count FROM sys.tables WHERE name = 't'")).toEqual([{ row_count: '1' }]);
      const history = "SELECT DISTINCT node_id FROM sys.usage_history WHERE database = 'shop'";
      expect(await far.query(history)).toContainEqual({ node_id: home.id });
    });

    test('a tenant neither sees nor kills the queries of others on another node', async () => {
      await near.query("CREATE USER other PASSWORD 'x'");
      await near.query('CREATE DATABASE other OWNER other');
      const tenant = await near.connect('other', { user: 'other', password: 'x' });
      const sleeping = Promise.allSettled(cluster.nodes.map((node) => node.query('SELECT pg_sleep(1003)')));
      const running = await untilRunning('SELECT pg_sleep(1003)', 3);
      expect((await tenant.query('SELECT database FROM sys.queries')).rows).toEqual([{ database: 'other' }]);
      await expect(tenant.query(`DROP NODE '${far.id}'`)).rejects.toMatchObject({ code: '42501' });
      for (const { query_id } of running) {
        await expect(tenant.query(`KILL QUERY '${query_id}'`)).rejects.toMatchObject({ code: '42704' });
        await home.query(`KILL QUERY '${query_id}'`);
      }
      await sleeping;
      await near.query('DROP DATABASE other WITH (FORCE)');
    });
  });

  describe('a lost node', () => {
    test('is named in a notice, unless a filter excludes it', async () => {
      await expect(near.query(`DROP NODE '${far.id}'`)).rejects.toMatchObject({ code: '55006' });
      far.freeze();
      const nodesIn = 'SELECT DISTINCT node_id FROM sys.sessions';
      const { rows, notices } = await read(near, nodesIn);
      expect(notices).toEqual([`node ${far.id} did not answer, so sys.sessions lacks its rows`]);
      expect(rows).toContainEqual({ node_id: near.id });
      for (const filter of [`node_id <> '${far.id}' AND node_id = $1`, "node_id IN ($1, 'x') AND database <> ''"]) {
        const answer = await read(near, `${nodesIn} WHERE ${filter}`, [near.id]);
        expect(answer).toEqual({ rows: [{ node_id: near.id }], notices: [] });
      }
      expect((await read(near, `${nodesIn} WHERE node_id = $1 OR database = ''`, [near.id])).notices).toHaveLength(1);
      await far.kill();
    });

    test('can be dropped once it is down', async () => {
      const state = `SELECT state FROM sys.nodes WHERE node_id = '${far.id}'`;
      await expect.poll(() => near.query(state), PATIENTLY).toEqual([{ state: 'down' }]);
      expect((await read(near, 'SELECT 1 FROM sys.events')).notices).toHaveLength(1);
      await near.query(`DROP NODE '${far.id}'`);
      expect(await home.query(state)).toEqual([]);
      expect((await read(home, 'SELECT 1 FROM sys.events')).notices).toEqual([]);
      await expect(near.query(`DROP NODE '${far.id}'`)).rejects.toMatchObject({ code: '42704' });
    });

    test('leaves a relayed client knowing whether it may have committed', async () => {
      const [idle, busy] = await Promise.all([0, 1].map(() => RawClient.logIn(near.pgPort, 'shop')));
      await idle.ask(query('SELECT 1'));
      busy.send(query('SELECT pg_sleep(1004)'));
      const request = post(near, { sql: 'SELECT pg_sleep(1004)' });
      far = near;
      await untilRunning('SELECT pg_sleep(1004)', 2);
      await home.kill();
      expect((await idle.untilReady()).map(brief)).toEqual(['FATAL 57P03']);
      expect((await busy.untilReady()).map(brief).at(-1)).toBe('FATAL 08007');
      expect(await request).toMatchObject({ status: 503, error: { reason: 'commit_unknown' } });
    });
  });
});
