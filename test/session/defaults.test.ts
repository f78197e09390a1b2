// The settings that ALTER DATABASE and ALTER USER store.
import { join } from 'node:path';
import type pg from 'pg';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import { stint } from '../support/command.ts';
import { basicLogin, TestNode } from '../support/node.ts';

let node: TestNode;
let owner: pg.Client;

const as = (user: string, config = {}) => node.connect('shop', { user, password: 'pw', ...config });

async function shown(connecting: Promise<pg.Client>, name = 'statement_timeout'): Promise<string> {
  const client = await connecting;
  const { rows } = await client.query('SELECT current_setting($1, true) AS value', [name]);
  await client.end();
  return rows[0].value;
}

beforeAll(async () => {
  node = await TestNode.start();
  for (const user of ['app', 'guest']) await node.query(`CREATE USER ${user} PASSWORD 'pw'`);
  await node.query('CREATE DATABASE shop OWNER app');
  await node.query('GRANT ALL ON DATABASE shop TO guest');
  owner = await as('app');
});
afterAll(() => node.stop());
beforeEach(() =>
  owner.query('ALTER DATABASE shop RESET ALL; ALTER USER app RESET ALL; ALTER USER app IN DATABASE shop RESET ALL'),
);

test('the most particular one wins, and a startup parameter wins over all', async () => {
  await owner.query("ALTER DATABASE shop SET statement_timeout = '1min'");
  expect(await shown(as('app'))).toBe('1min');
  await owner.query("ALTER USER CURRENT_USER SET statement_timeout = '2min'");
  expect(await shown(as('app'))).toBe('2min');
  await owner.query("ALTER USER app IN DATABASE shop SET statement_timeout = '3min'");
  expect(await shown(as('app'))).toBe('3min');
  expect(await shown(as('guest'))).toBe('1min');
  expect(await shown(as('app', { options: '-c statement_timeout=4min' }))).toBe('4min');
  const body = { database: 'shop', sql: 'SHOW statement_timeout' };
  const response = await node.http('/v1/sql', { body, headers: { authorization: basicLogin('app', 'pw') } });
  expect(await response.text()).toContain('3min');
  const { rows } = await owner.query('SELECT setconfig[1] FROM pg_db_role_setting ORDER BY 1');
  expect(rows.map(({ setconfig }) => setconfig)).toEqual([1, 2, 3].map((n) => `statement_timeout=${n}min`));
});

test('only what a transaction commits is stored', async () => {
  await owner.query('BEGIN; ALTER DATABASE shop SET app.a = 1; ROLLBACK');
  await owner.query(
    'BEGIN; ALTER DATABASE shop SET app.b = 2; SAVEPOINT s; ALTER DATABASE shop SET app.b = 3; ROLLBACK TO s; COMMIT',
  );
  expect([await shown(as('app'), 'app.a'), await shown(as('app'), 'app.b')]).toEqual([null, '2']);
});

test("a tenant's settings reach no administrator, and it can change no quota and nobody else", async () => {
  await owner.query('ALTER DATABASE shop SET statement_timeout = 1');
  expect(await shown(node.connect('shop'))).toBe('0');
  await owner.query('ALTER DATABASE shop RESET statement_timeout');
  const guest = await as('guest');
  for (const [client, sql, code] of [
    [guest, 'ALTER DATABASE shop SET app.a = 1', '42501'],
    [owner, 'ALTER USER guest IN DATABASE shop SET app.a = 1', '42501'],
    [owner, 'ALTER DATABASE system SET app.a = 1', '42501'],
    [owner, 'ALTER DATABASE shop SET work_memory = 0', '42501'],
    [owner, 'ALTER DATABASE shop SET log_statement = none', '42501'],
    [owner, "ALTER DATABASE shop SET TimeZone = 'Atlantis'", '22023'],
    [owner, `ALTER DATABASE shop SET app.a = '${'x'.repeat(LIMITS.storedSettingCharacters)}'`, '54000'],
  ] as const) {
    await expect(client.query(sql), sql).rejects.toMatchObject({ code });
  }
});

test('a block of code can set them for its own database only, and a role of the database keeps its own', async () => {
  await owner.query("DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET app.a = 7', current_database()); END $$");
  expect(await shown(as('app'), 'app.a')).toBe('7');
  await expect(owner.query('DO $$ BEGIN ALTER USER app SET app.a = 8; END $$')).rejects.toMatchObject({
    code: '42501',
  });
  await owner.query('CREATE ROLE anon; ALTER ROLE anon SET statement_timeout = 3000');
  const { rows } = await owner.query("SELECT rolconfig FROM pg_roles WHERE rolname = 'anon'");
  expect(rows).toEqual([{ rolconfig: ['statement_timeout=3s'] }]);
});

test('they survive a crash, and come back with a backup', async () => {
  await owner.query('ALTER DATABASE shop SET search_path = "A b", public; ALTER USER app SET DateStyle = German');
  await node.restart();
  const file = join(node.dataDir, 'shop.stint');
  expect((await stint(node, ['backup', 'shop', '-o', file])).exitCode).toBe(0);
  await node.query('DROP DATABASE shop');
  await node.query('DROP USER app');
  expect((await stint(node, ['restore', file])).exitCode).toBe(0);
  expect([await shown(as('app'), 'search_path'), await shown(as('app'), 'datestyle')]).toEqual([
    '"A b", public',
    'German, DMY',
  ]);
});
