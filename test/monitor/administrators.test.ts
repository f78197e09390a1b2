// What an administrator does inside a tenant's database can name other tenants.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { VIEWS } from '../../src/introspection/sys/views.ts';
import { TestNode } from '../support/node.ts';

let node: TestNode;
const asTenant = () => node.connect('shop', { user: 'app', password: 'secret' });

beforeAll(async () => {
  node = await TestNode.start({ flags: ['--executors', '2'] });
  await node.query("CREATE USER app PASSWORD 'secret'");
  await node.query('CREATE DATABASE shop OWNER app');
});
afterAll(() => node.stop());

test('no view shows it to the tenant, who cannot end it either', async () => {
  const tenant = await asTenant();
  await tenant.query('CREATE TABLE one (id int8); INSERT INTO one VALUES (1)');
  const admin = await node.connect('shop', { application_name: 'billing rival' });
  await admin.query('CREATE USER rival');
  await admin.query('CREATE DATABASE rival OWNER rival');
  await admin.query('DROP DATABASE rival_old').catch(() => {});
  await admin.query('SET statement_timeout = 1; SELECT pg_sleep(10) AS rival').catch(() => {});
  await admin.query("RESET statement_timeout; SET label = 'rival'; SET query_parts = 'always'");
  const running = admin
    .query('SELECT count(*) AS rival FROM one, generate_series(id, 1000000000000)')
    .catch(({ code }) => code);
  const parts = () => node.query("SELECT query_id, session_id FROM sys.queries WHERE database = 'shop' AND part > 0");
  await expect.poll(parts, { timeout: 60_000 }).not.toEqual([]);
  const [{ query_id, session_id }] = await parts();

  const showing = async (client, pattern) => {
    const names = [];
    for (const { name } of VIEWS) {
      if (pattern.test(JSON.stringify((await client.query(`SELECT * FROM sys.${name}`)).rows))) names.push(name);
    }
    return names;
  };
  const inShop = /"database":"shop"[^}]*(rival|statement_timeout)/;
  expect(await showing(await node.connect(), inShop)).toEqual(
    expect.arrayContaining(['sessions', 'queries', 'query_stats', 'node_query_stats', 'events']),
  );
  expect(await showing(tenant, /rival|statement_timeout"/)).toEqual([]);

  await expect(tenant.query(`KILL QUERY '${query_id}'`)).rejects.toMatchObject({ code: '42704' });
  const signals = await tenant.query('SELECT pg_cancel_backend($1) AS a, pg_terminate_backend($1) AS b', [session_id]);
  expect(signals.rows).toEqual([{ a: false, b: false }]);
  await node.query(`KILL QUERY '${query_id}'`);
  expect(await running).toBe('57014');
});

test('a statement that both run is one row, with only their own runs for the tenant', async () => {
  const [tenant, admin] = [await asTenant(), await node.connect('shop')];
  for (const client of [tenant, admin, admin]) await client.query('SELECT 1 AS shared');
  const counts = "SELECT executions::int FROM sys.node_query_stats WHERE sql ILIKE '%AS shared'";
  expect((await tenant.query(counts)).rows).toEqual([{ executions: 1 }]);
  expect((await admin.query(counts)).rows).toEqual([{ executions: 3 }]);
});
