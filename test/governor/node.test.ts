import type pg from 'pg';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { TestNode } from '../support/node.ts';
import { ENDLESS, eventually, type Found, failure } from './observe.ts';

let node: TestNode;
let admin: pg.Client;

beforeAll(async () => {
  node = await TestNode.start({ flags: ['--executors', '2'] });
  admin = await node.connect();
});
afterAll(() => node.stop());

function usageOf(database: string, condition = 'true'): Promise<Found> {
  return eventually(admin, `SELECT * FROM sys.database_usage WHERE database = '${database}' AND ${condition}`);
}

describe('CPU', () => {
  test('an endless statement gets no more than the rate, and statement_timeout ends it', async () => {
    const client = await node.createDatabase('endless');
    await client.query('SET statement_timeout = 100');
    await failure(client, ENDLESS);
    await client.query('SET statement_timeout = 1500');
    await admin.query('ALTER DATABASE endless SET cpu_rate = 20000');
    const startedAtMs = performance.now();
    const before = await usageOf('endless');
    expect(await failure(client, ENDLESS)).toMatchObject({ code: '57014', detail: 'reason=statement_timeout' });
    const after = await usageOf('endless');
    const earnedUs = (performance.now() - startedAtMs) * 20;
    const usedUs = Number(after.cpu_us) - Number(before.cpu_us);
    // Whatever it took beyond its earnings and savings is still owed, apart from the report of the error.
    expect(usedUs - Number(after.cpu_debt_us)).toBeLessThan(earnedUs + 20_000 + 50_000);
    expect(usedUs).toBeGreaterThan(20_000);
    expect(Number(after.throttled_ms)).toBeGreaterThan(0);
  });

  test('a flood is slowed, then refused, and served again once the debt is paid', async () => {
    const client = await node.createDatabase('flooded');
    const flood = await Promise.all(Array.from({ length: 30 }, () => node.connect('flooded')));
    await admin.query("ALTER DATABASE flooded WITH cpu_rate = 100000 cpu_burst = 10000 max_queue_wait = '300ms'");
    async function hammer(member: pg.Client, others: { stop: boolean }): Promise<void> {
      while (!others.stop) await member.query('SELECT count(*) FROM generate_series(1, 50000)');
    }
    const others = { stop: false };
    const hammers = flood.map((member) => hammer(member, others));
    const refusal = await Promise.race(hammers).catch((error) => error);
    others.stop = true;
    expect(refusal).toMatchObject({
      code: '53400',
      detail: expect.stringMatching(/^reason=cpu_debt retry_after_ms=\d+$/),
    });
    await Promise.allSettled(hammers);
    await usageOf('flooded', "state = 'normal' AND rejected > 0 AND throttled_ms > 0");
    expect((await client.query('SELECT 1 AS one')).rows).toEqual([{ one: 1 }]);
    const { rows } = await admin.query("SELECT reason FROM sys.events WHERE database = 'flooded'");
    expect(rows.map(({ reason }) => reason)).toEqual(expect.arrayContaining(['slowed', 'blocked', 'cpu_debt']));
  });

  test('a blocked database still commits, reads sys and kills', async () => {
    const [writer, hog, other] = [
      await node.createDatabase('stuck'),
      await node.connect('stuck'),
      await node.connect('stuck'),
    ];
    await writer.query('CREATE TABLE t (id int PRIMARY KEY)');
    await writer.query('BEGIN');
    await writer.query('INSERT INTO t VALUES (1)');
    const killed = failure(hog, ENDLESS);
    await eventually(admin, "SELECT 1 FROM sys.queries WHERE database = 'stuck' AND cpu_us > 50000");
    await admin.query('ALTER DATABASE stuck SET cpu_rate = 1');
    await usageOf('stuck', "state = 'blocked'");

    expect((await failure(other, 'SELECT * FROM t')).code).toBe('53400');
    expect((await writer.query('COMMIT')).command).toBe('COMMIT');
    const { query_id } = await eventually(
      writer,
      "SELECT query_id FROM sys.queries WHERE state = 'paced' AND sql LIKE 'SELECT count%'",
    );
    await writer.query(`KILL QUERY '${query_id}'`);
    expect((await killed).code).toBe('57014');
    await admin.query('ALTER DATABASE stuck RESET cpu_rate');
    expect((await other.query('SELECT * FROM t')).rows).toEqual([{ id: 1 }]);
  });
});

describe('space', () => {
  test.each([
    ['memory', '53200'],
    ['disk', '53100'],
  ])('at a full %s quota writes fail whole, and deleting scattered rows lets them resume', async (storage, code) => {
    const client = await node.createDatabase(`full_${storage}`, `${storage}_quota = '512kB'`);
    const refusal = { code, detail: `reason=${storage}_quota` };
    const insert = (from: number): string =>
      `INSERT INTO t SELECT n, repeat('x', 200) FROM generate_series(${from}, ${from + 99}) n`;
    const totals = async (): Promise<unknown> =>
      (await client.query('SELECT count(*)::int, max(length(pad)) FROM t')).rows[0];
    await client.query(`CREATE TABLE t (id int PRIMARY KEY, pad text) USING ${storage}`);
    let count = 0;
    const fill = async (): Promise<void> => {
      for (; count < 10_000; count += 100) await client.query(insert(count));
    };
    await expect(fill()).rejects.toMatchObject(refusal);
    expect(await failure(client, 'UPDATE t SET pad = pad || pad')).toMatchObject(refusal);
    expect(await totals()).toEqual({ count, max: 200 });
    const full = Number((await usageOf(`full_${storage}`))[`${storage}_pages`]);
    expect(full).toBeGreaterThan(48);
    expect(full).toBeLessThanOrEqual(68);

    await client.query('DELETE FROM t WHERE id % 4 <> 0');
    await usageOf(`full_${storage}`, `${storage}_pages < ${full * 0.75}`);
    await client.query(insert(count));
    expect(await totals()).toEqual({ count: count / 4 + 100, max: 200 });
    await client.query('DROP TABLE t');
    await usageOf(`full_${storage}`, `${storage}_pages < 4`);
  });

  test('work memory, transaction size and connections are each refused by name', async () => {
    const client = await node.createDatabase(
      'small',
      "work_memory = '2MB' max_transaction_size = '100kB' CONNECTION LIMIT 1",
    );
    const hash = 'SELECT count(DISTINCT n), max(n) FROM generate_series(1, 5000000) n GROUP BY n';
    expect(await failure(client, hash)).toMatchObject({ code: '53200', detail: 'reason=work_memory' });
    await usageOf('small', 'work_memory_bytes < 200000');
    await client.query('CREATE TABLE t (n int)');
    const load = 'INSERT INTO t SELECT n FROM generate_series(1, 100000) n';
    expect(await failure(client, load)).toMatchObject({ code: '54000', detail: 'reason=max_transaction_size' });
    await expect(node.connect('small')).rejects.toMatchObject({ code: '53300', detail: 'reason=max_connections' });
  });
});

describe('managing databases', () => {
  test("options are set, reset and defaulted, but never the system database's", async () => {
    const optionsOf = (name: string): Promise<Found> =>
      eventually(admin, `SELECT * FROM sys.databases WHERE name = '${name}'`);
    await admin.query(
      "CREATE DATABASE shop OWNER admin TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C' CPU_RATE = 900000 disk_quota '1.5 gb'",
    );
    expect(await optionsOf('shop')).toMatchObject({ owner: 'admin', cpu_burst: '90000', disk_quota: '1610612736' });
    await admin.query('ALTER SYSTEM SET cpu_rate = 7');
    await admin.query('ALTER DATABASE shop RESET ALL');
    expect(await optionsOf('shop')).toMatchObject({ cpu_rate: '7', disk_quota: '0', max_queue_wait: '10000' });
    expect(await optionsOf('system')).toMatchObject({ cpu_rate: '0' });
    await admin.query('ALTER SYSTEM RESET cpu_rate');
    expect(await optionsOf('shop')).toMatchObject({ cpu_rate: '0' });
  });

  test.each([
    ['CREATE DATABASE postgres', '42P04'],
    ['CREATE DATABASE bad OWNER nobody', '42704'],
    ['CREATE DATABASE bad cpu_rat = 1', '42704'],
    ['CREATE DATABASE bad cpu_rate = -1', '22023'],
    ['CREATE DATABASE bad cpu_rate = 1 cpu_rate = 2', '42601'],
    ["CREATE DATABASE bad ENCODING 'LATIN1'", '0A000'],
    ['SELECT 1; CREATE DATABASE bad', '25001'],
    ['ALTER DATABASE bad SET cpu_rate = 1', '3D000'],
    ['ALTER DATABASE system SET cpu_rate = 1', '42809'],
    ['DROP DATABASE bad', '3D000'],
    ['DROP DATABASE system', '42809'],
  ])('%s fails with %s', async (sql, code) => {
    expect((await failure(admin, sql)).code).toBe(code);
  });

  test('a database in use is dropped only by force, and its name starts afresh', async () => {
    const client = await node.createDatabase('doomed');
    await client.query('CREATE TABLE t (id int)');
    expect((await failure(client, 'DROP DATABASE doomed')).code).toBe('55006');
    const ended = failure(client, 'SELECT pg_sleep(100)');
    expect((await failure(admin, 'DROP DATABASE doomed')).code).toBe('55006');
    await admin.query('DROP DATABASE doomed WITH (FORCE)');
    expect((await ended).code).toBe('57P01');
    await admin.query('DROP DATABASE IF EXISTS doomed');
    expect((await failure(await node.createDatabase('doomed'), 'SELECT * FROM t')).code).toBe('42P01');
  });
});
