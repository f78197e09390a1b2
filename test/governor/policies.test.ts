import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import type pg from 'pg';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { TestNode } from '../support/node.ts';
import { ENDLESS, eventually, failure } from './observe.ts';

let node: TestNode;
let admin: pg.Client;

beforeAll(async () => {
  node = await TestNode.start({
    flags: ['--strict-mode-restrictions', 'mandatory_write_filter', '--cache-size', '2MB'],
  });
  admin = await node.connect();
});
afterAll(() => node.stop());

/** The warnings that the statement gives. */
async function warningsOf(client: pg.Client, sql: string): Promise<string[]> {
  const warnings: string[] = [];
  const listen = ({ message }: { message?: string }): number => warnings.push(message ?? '');
  client.on('notice', listen);
  await client.query(sql).finally(() => client.off('notice', listen));
  return warnings;
}

describe('max_statement_cpu', () => {
  test('ends a running statement as soon as it is set, and spares one that only waits', async () => {
    const client = await node.createDatabase('capped');
    const ended = failure(client, ENDLESS);
    await eventually(admin, "SELECT 1 FROM sys.queries WHERE database = 'capped' AND cpu_us > 60000");
    await admin.query("ALTER DATABASE capped SET max_statement_cpu = '50ms'");
    expect(await ended).toMatchObject({ code: '57014', detail: 'reason=max_statement_cpu' });
    await client.query('SELECT pg_sleep(0.1)');
    expect((await failure(client, 'SET max_statement_cpu = 0')).code).toBe('42704');
  });
});

describe('dry_run', () => {
  test('warns of each limit that it spares, records it, and stops sparing when it is turned off', async () => {
    const client = await node.createDatabase('trial', "dry_run = true disk_quota = '64kB' max_statement_cpu = '1ms'");
    await client.query('CREATE TABLE t (n int, pad text)');
    const load = "INSERT INTO t SELECT n, repeat('x', 200) FROM generate_series(1, 10000) n";
    expect(await warningsOf(client, load)).toEqual(
      expect.arrayContaining([
        expect.stringMatching(/^dry run: disk_quota of 64 kB exceeded/),
        expect.stringMatching(/^dry run: max_statement_cpu of 1 ms exceeded/),
      ]),
    );
    await admin.query('ALTER DATABASE trial WITH cpu_rate = 1 cpu_burst = 1 max_statement_cpu = 0');
    await client.query('SELECT count(*) FROM t');
    expect(await warningsOf(client, 'SELECT count(*) FROM t')).toEqual([expect.stringMatching(/over its cpu_rate/)]);
    const { rows } = await admin.query("SELECT reason FROM sys.events WHERE database = 'trial'");
    expect(rows.map(({ reason }) => reason)).toEqual(
      expect.arrayContaining(['disk_quota', 'max_statement_cpu', 'cpu_debt']),
    );
    await eventually(admin, "SELECT 1 FROM sys.database_usage WHERE database = 'trial' AND rejected = 0");

    await admin.query('ALTER DATABASE trial WITH cpu_rate = 0 dry_run = false');
    expect(await failure(client, load)).toMatchObject({ detail: 'reason=disk_quota' });
  });
});

describe('defaults', () => {
  test("a database's own option wins over ALTER SYSTEM, and that over the node's flag", async () => {
    const client = await node.createDatabase('layered');
    await client.query('CREATE TABLE t (n int)');
    const refusal = { code: '54000', detail: 'reason=MANDATORY_WRITE_FILTER' };
    expect(await failure(client, 'DELETE FROM t')).toMatchObject(refusal);
    await admin.query("ALTER SYSTEM SET strict_mode = 'NONE'");
    await client.query('DELETE FROM t');
    await admin.query("ALTER DATABASE layered SET strict_mode = 'MANDATORY_WRITE_FILTER'");
    expect(await failure(client, 'DELETE FROM t')).toMatchObject(refusal);
    await admin.query('ALTER DATABASE layered RESET strict_mode');
    await client.query('DELETE FROM t');
    await admin.query('ALTER SYSTEM RESET strict_mode');
    expect(await failure(client, 'DELETE FROM t')).toMatchObject(refusal);
  });

  test('an unknown restriction in the flag is refused with the valid ones', async () => {
    const starting = TestNode.start({ flags: ['--strict-mode-restrictions', 'NO_JOINS'] });
    await expect(starting).rejects.toThrow(/exited with 2.*NO_JOINS.*DISALLOW_CROSS_JOIN/s);
  });

  test('promising more CPU than the node has is allowed, with one warning', async () => {
    const over = (sum: number) => [expect.stringContaining(`adds up to ${sum}, more than the 1000000`)];
    expect(await warningsOf(admin, 'CREATE DATABASE first cpu_rate = 600000')).toEqual([]);
    expect(await warningsOf(admin, 'CREATE DATABASE second cpu_rate = 500000')).toEqual(over(1_100_000));
    expect(await warningsOf(admin, 'CREATE DATABASE spare cpu_rate = 1000')).toEqual([]);
    await admin.query('DROP DATABASE spare');
    await admin.query('DROP DATABASE second');
    expect(await warningsOf(admin, 'CREATE DATABASE second cpu_rate = 700000')).toEqual(over(1_300_000));
    expect(await warningsOf(admin, 'ALTER DATABASE second SET cpu_rate = 400000')).toEqual([]);
    await admin.query('CREATE DATABASE third');
    expect(await warningsOf(admin, 'ALTER SYSTEM SET cpu_rate = 1000')).toHaveLength(1);
    expect(await warningsOf(admin, 'ALTER SYSTEM RESET cpu_rate')).toEqual([]);
    await eventually(admin, "SELECT 1 FROM sys.events WHERE reason = 'overcommitted'");
  });
});

test('a scan of more than the cache pushes out its own pages, not those of a small neighbour', async () => {
  const fill = (rows: number): string =>
    `CREATE TABLE t AS SELECT n, repeat('x', 1000) AS pad FROM generate_series(1, ${rows}) n`;
  const [small, large] = [await node.createDatabase('small'), await node.createDatabase('large')];
  await small.query(fill(100));
  await large.query(fill(6000));
  await small.query('SELECT min(pad) FROM t');
  for (const client of [large, small]) await client.query('SELECT max(pad) FROM t');
  const reads = "SELECT database, physical_reads_max > 0 AS missed FROM sys.query_stats WHERE sql ILIKE '%max%pad%'";
  expect((await admin.query(`${reads} ORDER BY 1`)).rows).toEqual([
    { database: 'large', missed: true },
    { database: 'small', missed: false },
  ]);
});

test('a renamed database keeps its rows and its bill, and purging it after a forced drop removes its files', async () => {
  const client = await node.createDatabase('before');
  await client.query('CREATE TABLE t (n int); INSERT INTO t VALUES (7)');
  await client.end();
  await admin.query('ALTER DATABASE before RENAME TO after');
  await eventually(admin, "SELECT 1 FROM sys.database_usage WHERE database = 'after' AND transactions > 0");
  const writer = await node.connect('after');
  expect((await writer.query('SELECT n FROM t')).rows).toEqual([{ n: 7 }]);
  await writer.query('BEGIN; INSERT INTO t VALUES (8)');
  const { database_id } = await eventually(admin, "SELECT database_id FROM sys.databases WHERE name = 'after'");
  const folders = (): string[] => readdirSync(join(node.dataDir, 'databases'));
  expect(folders()).toContain(database_id);
  await admin.query('DROP DATABASE after WITH (FORCE)');
  await admin.query('PURGE DATABASE after');
  expect(folders()).not.toContain(database_id);
});
