import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import { decideTier } from '../../src/catalog/tiers.ts';
import { clientEnv } from '../support/command.ts';
import { basicLogin, STINT, TestNode } from '../support/node.ts';
import { runProgram } from '../support/programs.ts';

let node: TestNode;
beforeAll(async () => {
  node = await TestNode.start();
  await node.query("CREATE USER ann PASSWORD 'ann'");
  await node.query("CREATE TIER free cpu_rate = 200000 disk_quota = '100MB', max_connections 7");
  await node.query("CREATE DATABASE shop OWNER ann tier = 'free' max_connections = 9");
  await node.query('CREATE TABLE t (id serial)', 'shop');
});
afterAll(() => node.stop());

const asAnn = () => node.connect('shop', { user: 'ann', password: 'ann' });
const codeOf = (sql: string) => node.query(sql).catch(({ code }) => code);
async function post(sql: string) {
  const headers = { authorization: basicLogin('ann', 'ann') };
  const response = await node.http('/v1/sql', { body: { database: 'shop', sql }, headers });
  const { error } = await response.json();
  return [response.status, error?.code, error?.reason];
}

test("a database's own options win over its tier's, and those over the system's", async () => {
  await node.query('ALTER SYSTEM SET cpu_rate = 300000');
  await node.query('ALTER SYSTEM SET cpu_weight = 50');
  const sql = `SELECT name, value, source FROM sys.database_options
    WHERE database = 'shop' AND name IN ('cpu_rate', 'cpu_weight', 'max_connections', 'access') ORDER BY 1`;
  expect((await node.query(sql)).map(Object.values)).toEqual([
    ['access', 'read_write', 'default'],
    ['cpu_rate', '200000', 'tier'],
    ['cpu_weight', '50', 'system'],
    ['max_connections', '9', 'database'],
  ]);
  await node.query('ALTER TIER free RESET cpu_rate, max_connections');
  await node.query('ALTER SYSTEM RESET ALL');
  expect(await node.query('SELECT name, databases, cpu_rate, disk_quota FROM sys.tiers')).toEqual([
    { name: 'free', databases: '1', cpu_rate: null, disk_quota: '104857600' },
  ]);
});

test('mistakes are refused', async () => {
  const codes = {
    'CREATE TIER free': '42710',
    'CREATE TIER IF NOT EXISTS free': [],
    'DROP TIER IF EXISTS gold': [],
    'DROP TIER free': '2BP01',
    'ALTER TIER gold SET cpu_rate = 1': '42704',
    'ALTER TIER free SET colour = 1': '42704',
    'ALTER TIER free SET cpu_rate': '42601',
    'ALTER TIER free SET cpu_rate = 1 cpu_rate = 2': '42601',
    "CREATE TIER gold tier = 'free'": '22023',
    "CREATE DATABASE blog tier = 'gold'": '42704',
    "ALTER DATABASE shop SET tier = 'gold'": '42704',
    "ALTER DATABASE shop SET access = 'none'": '22023',
  };
  for (const [sql, code] of Object.entries(codes)) expect([sql, await codeOf(sql)]).toEqual([sql, code]);
  await node.query('CREATE TIER secret');
  const ann = await asAnn();
  for (const sql of ['ALTER TIER free RESET ALL', 'ALTER DATABASE shop RESET tier'])
    await expect(ann.query(sql)).rejects.toMatchObject({ code: '42501' });
  expect((await ann.query('SELECT name FROM sys.tiers')).rows).toEqual([{ name: 'free' }]);
  const tiers = Array.from({ length: LIMITS.tiers }, (_, at) => ({ name: `t${at}`, options: {} }));
  const change = { action: 'CREATE', name: 'more', isConditional: false, changes: {} } as const;
  expect(() => decideTier({ settings: { tiers } } as never, change)).toThrow('the number of tiers');
});

test('a change of access reaches open sessions, and spares administrators', async () => {
  const ann = await asAnn();
  await node.query("ALTER TIER free SET access = 'read_only'");
  await ann.query('SELECT * FROM t');
  for (const sql of ['INSERT INTO t VALUES (1)', 'DROP TABLE t', "SELECT nextval('t_id_seq')"]) {
    await expect(ann.query(`BEGIN READ WRITE; ${sql}`)).rejects.toMatchObject({ code: '25006' });
    await ann.query('ROLLBACK');
  }
  expect(await post('DELETE FROM t')).toEqual([403, '25006', 'read_only']);
  await node.query('INSERT INTO t VALUES (1)', 'shop');
  const ended = new Promise((resolve) => ann.once('error', resolve));
  await node.query('ALTER DATABASE shop SET access = suspended');
  expect(await ended).toMatchObject({ code: '55000' });
  await expect(asAnn()).rejects.toMatchObject({ code: '55000' });
  expect(await post('SELECT 1')).toEqual([403, '55000', 'suspended']);
  expect(await node.query('SELECT * FROM t', 'shop')).toEqual([{ id: 1 }]);
  await node.query('ALTER DATABASE shop RESET access');
  await node.query('ALTER TIER free RESET access');
  await (await asAnn()).query('DELETE FROM t');
});

test('a restore brings back the tier of its database', async () => {
  const file = join(node.dataDir, 'shop.stint');
  const stint = (...args: string[]) => runProgram(process.execPath, [STINT, ...args], { env: clientEnv(node) });
  expect(await stint('backup', 'shop', '-o', file)).toMatchObject({ exitCode: 0 });
  await node.query('DROP DATABASE shop WITH (FORCE)');
  await node.query('DROP TIER free');
  expect(await codeOf('UNDROP DATABASE shop')).toBe('42704');
  expect(await stint('restore', file)).toMatchObject({ exitCode: 0 });
  expect(await node.query("SELECT tier, disk_quota FROM sys.databases WHERE name = 'shop'")).toEqual([
    { tier: 'free', disk_quota: '104857600' },
  ]);
});
