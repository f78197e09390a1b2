import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { neon, neonConfig } from '@neondatabase/serverless';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import { basicLogin, STINT, TestNode } from '../support/node.ts';
import { runProgram, testWith } from '../support/programs.ts';

const PAGE = 'https://app.example.com';
let node: TestNode;

async function setUp(on: TestNode): Promise<void> {
  for (const name of ['ann', 'bob']) await on.query(`CREATE USER ${name} PASSWORD '${name}'`);
  for (const name of ['shop', 'blog']) await on.query(`CREATE DATABASE ${name} OWNER ann`);
  await on.query('CREATE TABLE t (id serial)', 'shop');
}

beforeAll(async () => {
  node = await TestNode.start({ flags: ['--cors-origin', `http://localhost:3000,${PAGE}`] });
  await setUp(node);
});
afterAll(() => node.stop());

async function create(name: string, clauses = '', on = node, user = 'ann'): Promise<string> {
  return (await on.query<{ token: string }>(`CREATE TOKEN ${name} FOR ${user} ON DATABASE shop ${clauses}`))[0].token;
}

const logIn = (password: string, user = 'ann', database = 'shop', on = node) =>
  on.connect(database, { user, password });

/** The rows, or the SQLSTATE. */
async function post(token: string, body: object, on = node) {
  const answer = await (await on.http('/v1/sql', { body, headers: { authorization: `Bearer ${token}` } })).json();
  return answer.error?.code ?? answer.results.at(-1).rows;
}

test('a token works on every door, names its database, and is stored nowhere', async () => {
  const token = await create('web');
  const sql = 'SELECT current_user::text AS u, current_database()::text AS d';
  expect(await post(token, { sql })).toEqual([['ann', 'shop']]);
  expect((await (await logIn(token)).query(sql)).rows).toEqual([{ u: 'ann', d: 'shop' }]);
  neonConfig.fetchEndpoint = `http://127.0.0.1:${node.httpPort}/sql`;
  expect(await neon(`postgres://ann:${token}@db.invalid/shop`).query(sql)).toEqual([{ u: 'ann', d: 'shop' }]);
  expect(await node.query('SELECT * FROM sys.tokens')).toMatchObject([
    { database: 'shop', name: 'web', user_name: 'ann', read_only: false, expires_at: null },
  ]);
  expect(await runProgram('grep', ['-rlF', token, node.dataDir])).toMatchObject({ exitCode: 1 });
  expect(node.output).not.toContain(token);
  await expect(create('web')).rejects.toMatchObject({ code: '42710' });
});

test('a token stays in its database, and makes no change of access', async () => {
  const token = await create('confined');
  await expect(logIn(token, 'ann', 'blog')).rejects.toMatchObject({ code: '28P01' });
  await expect(logIn(token, 'bob')).rejects.toMatchObject({ code: '28P01' });
  expect(await post(token, { sql: 'SELECT 1', database: 'blog' })).toBe('42501');
  expect(await post(token, { sql: 'SELECT name FROM sys.databases UNION ALL SELECT name FROM sys.tokens' })).toEqual([
    ['shop'],
    ['confined'],
  ]);
  for (const sql of [
    'CREATE TOKEN more FOR ann ON DATABASE shop',
    'DROP TOKEN web ON DATABASE shop',
    "ALTER USER ann PASSWORD 'x'",
    "ALTER USER ann SET search_path = 'x'",
    'GRANT ALL ON DATABASE shop TO bob',
  ])
    expect(await post(token, { sql }), sql).toBe('42501');
  const opened = await node.http('/v1/sessions', {
    body: { database: 'shop' },
    headers: { authorization: basicLogin('ann', 'ann') },
  });
  expect(await post(token, { sql: 'SELECT 1', ...(await opened.json()) })).toBe('08003');
});

test("an administrator's token has only what was granted", async () => {
  await expect(create('boss', '', node, 'admin')).rejects.toMatchObject({ code: '42704' });
  await node.query('GRANT ALL ON DATABASE shop TO admin');
  const token = await create('boss', '', node, 'admin');
  expect(await post(token, { sql: 'ALTER DATABASE shop cpu_rate = 5' })).toBe('42501');
  expect((await node.http('/metrics', { headers: { authorization: `Bearer ${token}` } })).status).toBe(403);
});

test('a read-only token cannot write, whatever it sets', async () => {
  const token = await create('reader', 'READ ONLY');
  expect(await post(token, { sql: 'SHOW transaction_read_only' })).toEqual([['on']]);
  for (const write of [
    'INSERT INTO t DEFAULT VALUES',
    "SELECT nextval('t_id_seq')",
    'DO $$ BEGIN DROP TABLE t; END $$',
  ])
    expect(await post(token, { sql: `BEGIN READ WRITE; ${write}; COMMIT` })).toBe('25006');
  expect(
    await post(token, { sql: 'SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid()' }),
  ).toBe('42501');
});

test('dropping, expiry and a revoke end its sessions, for good', async () => {
  await node.query('GRANT CONNECT ON DATABASE shop TO bob');
  const bob = await logIn('bob', 'bob');
  await expect(bob.query('CREATE TOKEN x FOR ann ON DATABASE shop')).rejects.toMatchObject({ code: '42501' });
  await expect(bob.query('DROP TOKEN web ON DATABASE shop')).rejects.toMatchObject({ code: '42704' });
  const revoked = (await bob.query('CREATE TOKEN own FOR bob ON DATABASE shop')).rows[0].token;
  const [dropped, lasting] = [await create('dropped', "EXPIRES '400d'"), await create('lasting', "EXPIRES '400d'")];
  const sessions = [await logIn(revoked, 'bob'), await logIn(dropped)];
  const brief = await create('brief', "EXPIRES '2s'");
  const expired = logIn(brief).then((client) => client.query('SELECT pg_sleep(1000)'));
  await expect(expired).rejects.toMatchObject({ code: expect.stringMatching(/57P01|28P01/) });
  for (const sql of [
    'DROP TOKEN dropped ON DATABASE shop',
    'REVOKE ALL ON DATABASE shop FROM bob',
    'GRANT ALL ON DATABASE shop TO bob',
  ])
    await node.query(sql);
  for (const session of sessions) await expect(session.query('SELECT 1')).rejects.toThrow();
  for (const token of [revoked, dropped, brief]) expect(await post(token, { sql: 'SELECT 1' })).toBe('28P01');
  expect(await post(lasting, { sql: 'SELECT 1' })).toEqual([[1]]);
});

test('both passwords work during a rotation, and tokens outlive it', async () => {
  const token = await create('rotating');
  const statusOf = async (password: string) =>
    (await node.http('/v1/me', { headers: { authorization: basicLogin('ann', password) } })).status;
  const before = await logIn('ann');
  await node.query("ALTER USER ann PASSWORD 'it''s new' RETAIN CURRENT PASSWORD");
  const [old, fresh, byToken] = [await logIn('ann'), await logIn("it's new"), await logIn(token)];
  await before.query('SELECT 1');
  expect([await statusOf("it's new"), await statusOf('ann')]).toEqual([200, 200]);
  await fresh.query('ALTER USER ann DISCARD OLD PASSWORD');
  expect([await statusOf('ann'), await statusOf("it's new")]).toEqual([401, 200]);
  for (const session of [before, old]) await expect(session.query('SELECT 1')).rejects.toThrow();
  for (const session of [fresh, byToken]) await session.query('SELECT 1');
  await node.query("ALTER USER ann PASSWORD 'ann'");
  await byToken.query('SELECT 1');
});

test('a listed page gets in with a token, and with nothing else', async () => {
  const token = await create('page');
  const ask = async (origin: string, authorization: string, method = 'POST') => {
    const headers = { origin, authorization, 'access-control-request-headers': 'authorization' };
    const response = await node.http('/v1/sql', {
      method,
      headers,
      body: method === 'POST' ? { sql: 'SELECT 1' } : undefined,
    });
    return [response.status, response.headers.get('access-control-allow-origin')];
  };
  expect(await ask(PAGE, '', 'OPTIONS')).toEqual([204, PAGE]);
  expect(await ask(PAGE, `Bearer ${token}`)).toEqual([200, PAGE]);
  expect(await ask(PAGE, basicLogin('ann', token))).toEqual([403, PAGE]);
  expect(await ask('https://other.example.com', `Bearer ${token}`)).toEqual([403, null]);
});

test('a backup holds them, and a copy beside the original does not take them', async () => {
  const token = await create('saved', 'READ ONLY');
  const folder = await mkdtemp(join(tmpdir(), 'stint-test-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  const stint = async (...args: string[]) =>
    expect(await runProgram(process.execPath, [STINT, ...args, '--url', node.url()])).toMatchObject({ exitCode: 0 });
  const file = join(folder, 'shop.stint');
  await stint('backup', 'shop', '-o', file);
  await stint('restore', file, '--as', 'beside');
  expect(await post(token, { sql: 'SELECT current_database()::text' })).toEqual([['shop']]);
  await node.query('DROP DATABASE shop WITH (FORCE)');
  await stint('restore', file, '--as', 'again');
  expect(await post(token, { sql: 'SELECT current_database()::text' })).toEqual([['again']]);
  await expect((await logIn(token, 'ann', 'again')).query('TRUNCATE t')).rejects.toMatchObject({ code: '25006' });
});

testWith(['etcd'], 'they hold through any node of a cluster', async () => {
  const cluster = await TestCluster.start(2);
  onTestFinished(() => cluster.stop());
  await setUp(cluster.nodes[0]);
  const token = await create('web', 'READ ONLY', cluster.nodes[0]);
  await cluster.nodes[0].query("ALTER USER ann PASSWORD 'new' RETAIN CURRENT PASSWORD");
  for (const through of cluster.nodes) {
    expect(await post(token, { sql: 'SELECT DISTINCT database FROM sys.database_usage' }, through)).toEqual([['shop']]);
    await expect((await logIn(token, 'ann', 'shop', through)).query('TRUNCATE t')).rejects.toMatchObject({
      code: '25006',
    });
    await (await logIn('ann', 'ann', 'shop', through)).query('TRUNCATE t');
  }
  await cluster.nodes[1].query('DROP TOKEN web ON DATABASE shop');
  await vi.waitFor(
    async () => expect(await post(token, { sql: 'SELECT 1' }, cluster.nodes[0])).toBe('28P01'),
    PATIENTLY,
  );
});
