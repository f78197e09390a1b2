// The functions that reach into a session, on a real node.

import type pg from 'pg';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { STINT, TestNode } from '../../support/node.ts';
import { runProgram } from '../../support/programs.ts';

let node: TestNode;
let client: pg.Client;

beforeAll(async () => {
  node = await TestNode.start();
  client = await node.createDatabase('shop');
});
afterAll(() => node.stop());

async function select(list: string, on = client): Promise<unknown[]> {
  return (await on.query({ text: `SELECT ${list}`, rowMode: 'array' })).rows[0];
}

test('a session knows who and where it is', async () => {
  expect(await select('current_database(), current_user, session_user, current_schema')).toEqual([
    'shop',
    'admin',
    'admin',
    'public',
  ]);
  expect(await select('current_schemas(true)::text, pg_is_in_recovery()')).toEqual(['{pg_catalog,public}', false]);
  expect(await select('version()')).toEqual([expect.stringMatching(/^PostgreSQL 18\.0 .*Stint/)]);
});

test('the release of the time zone rules is shown in SQL and by the command', async () => {
  const [release] = await select(`current_setting('tzdata_version')`);
  expect(release).toMatch(/^20\d\d[a-z]+$/);
  expect((await runProgram(process.execPath, [STINT, 'version'])).stdout).toContain(`\ntzdata ${release}\n`);
});

test('settings are set and read', async () => {
  expect(await select(`set_config('application_name', 'billing', false)`)).toEqual(['billing']);
  expect(await select(`current_setting('application_name'), current_setting('nosuch', true)`)).toEqual([
    'billing',
    null,
  ]);
  await expect(select(`current_setting('nosuch')`)).rejects.toMatchObject({ code: '42704' });
});

test('sequences are named by text or regclass', async () => {
  await client.query('CREATE TABLE orders (id serial PRIMARY KEY)');
  await expect(select(`currval('orders_id_seq')`)).rejects.toMatchObject({ code: '55000' });
  expect(await select(`setval(pg_get_serial_sequence('orders', 'id'), 10, false)`)).toEqual(['10']);
  expect(await select(`nextval('orders_id_seq'::regclass), nextval('public.orders_id_seq'), lastval()`)).toEqual([
    '10',
    '11',
    '11',
  ]);
});

test('one session cancels the sleep of another', async () => {
  const sleeper = await node.connect('shop');
  const [id] = await select('pg_backend_pid()', sleeper);
  let code: string | undefined;
  select('pg_sleep(1000)', sleeper).catch((error) => {
    code = error.code;
  });
  // A signal that arrives before the statement does is lost, as in PostgreSQL.
  while (code === undefined) expect(await select(`pg_cancel_backend(${id})`)).toEqual([true]);
  expect(code).toBe('57014');
});
