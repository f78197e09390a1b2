// What a database may take of the disk besides its live pages, on real nodes.
import { appendFileSync, readdirSync, readlinkSync, statfsSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { folderMb } from '../../bench/figures/usage.ts';
import { PATIENTLY } from '../support/cluster.ts';
import { mayMount, onSmallDisk } from '../support/disk.ts';
import { STINT, TestNode } from '../support/node.ts';
import { runProgram } from '../support/programs.ts';

const MB = 2 ** 20;
const refusal = (reason: string, code = '53100'): object => ({ code, detail: `reason=${reason}` });
/** Its key and its row each have the text, so it spills about this many megabytes. */
const sortOf = (mb: number): string =>
  `SELECT repeat('x', 10000) || n AS s FROM generate_series(1, ${Math.round(mb * 50)}) n ORDER BY s`;
const holdSort = (client: pg.Client, mb: number): Promise<unknown> =>
  client.query(`BEGIN; DECLARE c CURSOR FOR ${sortOf(mb)}; FETCH 1 FROM c`);

let node: TestNode;
beforeAll(async () => {
  node = await TestNode.start({ flags: ['--executors', '2'] });
});
afterAll(() => node.stop());

async function usageOf(name: string, of = node): Promise<Record<string, number>> {
  const columns = 'temp_bytes::float8, disk_bytes::float8, disk_pages::float8, memory_pages::float8, executor';
  return (
    await of.query<Record<string, number>>(`SELECT ${columns} FROM sys.database_usage WHERE database = '${name}'`)
  )[0];
}

/** By the kernel's count. */
function tempBytesOf({ pid }: TestNode): number {
  const sizes = readdirSync(`/proc/${pid}/fd`).map((name) => {
    const path = `/proc/${pid}/fd/${name}`;
    try {
      return readlinkSync(path).includes('/spill/') ? statSync(path).size : 0;
    } catch {
      return 0;
    }
  });
  return sizes.reduce((sum, size) => sum + size, 0);
}

describe('temp_quota', () => {
  test('follows disk_quota unless it is set', async () => {
    const options = ['', "disk_quota = '1MB'", "disk_quota = '1GB'", "disk_quota = '1GB' temp_quota = '1kB'"];
    for (const [at, each] of options.entries()) await node.query(`CREATE DATABASE default${at} ${each}`);
    const rows = await node.query("SELECT temp_quota::int FROM sys.databases WHERE name ~ '^default' ORDER BY name");
    expect(rows.map(({ temp_quota }) => temp_quota)).toEqual([0, 64 * MB, 1024 * MB, 1024]);
  });

  test("holds over all a database's sessions and both doors, is shown, and is given back", async () => {
    const first = await node.createDatabase('sorts', "temp_quota = '6MB' work_memory = '2MB'");
    const second = await node.connect('sorts');
    await holdSort(first, 4);
    const { temp_bytes, disk_bytes } = await usageOf('sorts');
    expect(temp_bytes).toBeGreaterThan(3 * MB);
    expect(tempBytesOf(node)).toBe(temp_bytes);
    expect(disk_bytes).toBeGreaterThan(temp_bytes);
    expect(await (await node.http('/metrics')).text()).toContain(`temp_bytes{database="sorts"} ${temp_bytes}`);
    await expect(second.query(sortOf(4))).rejects.toMatchObject(refusal('temp_quota'));
    const response = await node.http('/v1/sql', { body: { database: 'sorts', sql: sortOf(4) } });
    expect([response.status, (await response.json()).error.reason]).toEqual([507, 'temp_quota']);
    await first.end();
    await vi.waitFor(() => expect(tempBytesOf(node)).toBe(0), PATIENTLY);
    expect((await second.query(sortOf(4))).rowCount).toBe(200);
    expect((await usageOf('sorts')).temp_bytes).toBe(0);
    await node.query('ALTER DATABASE sorts SET dry_run = true');
    expect((await second.query(sortOf(7))).rowCount).toBe(350);
  });

  test('holds for a sort that is read in parts', async () => {
    const client = await node.createDatabase('parted', "temp_quota = '1kB'");
    await client.query("CREATE TABLE t AS SELECT generate_series(1, 300) AS n; SET query_parts = 'always'");
    // Too much for a part's memory, though not for the owner's.
    const sql = "SELECT n FROM t ORDER BY repeat('x', 10000) || n LIMIT 299";
    const sampler = setInterval(() => spilled.push(tempBytesOf(node)), 1);
    const spilled = [0];
    onTestFinished(() => clearInterval(sampler));
    expect((await client.query(sql)).rowCount).toBe(299);
    expect(Math.max(...spilled)).toBe(0);
    await node.query("ALTER DATABASE parted SET work_memory = '2MB'");
    await expect(client.query(sql)).rejects.toMatchObject(refusal('temp_quota'));
  });

  test.runIf(mayMount)('on a disk that runs low, the largest holder gives way to sorts and to writes', async () => {
    const small = await TestNode.start({ launcher: onSmallDisk, flags: ['--executors', '2'] });
    onTestFinished(() => small.stop());
    const folder = `/proc/${small.pid}/root${small.dataDir}`;
    const hog = await small.createDatabase('hog', "work_memory = '2MB'");
    const modest = await small.createDatabase('modest', "work_memory = '1MB'");
    let shops = 0;
    const shop = await vi.waitFor(async () => {
      const client = await small.createDatabase(`shop${++shops}`);
      expect((await usageOf(`shop${shops}`, small)).executor).not.toBe((await usageOf('hog', small)).executor);
      return client;
    }, PATIENTLY);
    await shop.query('CREATE TABLE t (s text)');
    await expect(hog.query(sortOf(20))).rejects.toMatchObject(refusal('temp_quota'));
    await vi.waitFor(() => expect(tempBytesOf(small)).toBe(0), PATIENTLY);
    await holdSort(hog, 10);
    await holdSort(modest, 1);
    const { bavail, bsize } = statfsSync(folder);
    writeFileSync(join(folder, 'filler'), Buffer.alloc(bavail * bsize - 30 * MB));
    await shop.query("INSERT INTO t VALUES ('fits once the largest has gone')");
    await expect(hog.query('FETCH ALL FROM c')).rejects.toMatchObject(refusal('temp_quota'));
    expect((await modest.query('FETCH ALL FROM c')).rowCount).toBe(49);
  });
});

describe('a delete or a definition', () => {
  const family = (action: string, bytes: number, storage = ''): string => `
    CREATE TABLE parent (id int PRIMARY KEY, pad text);
    CREATE TABLE child (id int PRIMARY KEY, parent int DEFAULT 0 REFERENCES parent ON DELETE ${action},
      grown text GENERATED ALWAYS AS (CASE WHEN coalesce(parent, 0) = 0 THEN repeat('x', ${bytes}) END) STORED) ${storage};
    CREATE INDEX ON child (parent);
    INSERT INTO parent VALUES (0), (1);
    INSERT INTO child SELECT n, 1 FROM generate_series(1, 2000) n`;

  test.each([
    ['SET NULL', 20_000, 'disk_quota', '', '53100'],
    ['SET DEFAULT', 500, 'disk_quota', '', '53100'],
    ['SET NULL', 500, 'memory_quota', 'USING memory', '53200'],
  ])('is refused if %s adds %i bytes to each child, past %s', async (action, bytes, quota, storage, code) => {
    const name = `grows_${quota}_${bytes}`;
    const client = await node.createDatabase(name, `${quota} = '1MB'`);
    await client.query(family(action, bytes, storage));
    const before = await usageOf(name);
    await expect(client.query('DELETE FROM parent WHERE id = 1')).rejects.toMatchObject(refusal(quota, code));
    expect((await usageOf(name)).disk_pages).toBe(before.disk_pages);
    expect((await client.query('SELECT FROM child WHERE parent = 1')).rowCount).toBe(2000);
    expect((await client.query('CHECK DATABASE')).rows).toEqual([]);
  });

  test('works far over the quota if it frees as much as it adds', async () => {
    const client = await node.createDatabase('overfull');
    await client.query(`${family('SET NULL', 200)}; UPDATE parent SET pad = repeat('x', 1000000) WHERE id = 1`);
    await node.query("ALTER DATABASE overfull SET disk_quota = '8kB'");
    for (const sql of [
      'DELETE FROM parent WHERE id = 1',
      'DELETE FROM child WHERE id % 2 = 0',
      'DROP INDEX child_parent_idx',
      'ALTER TABLE child DROP CONSTRAINT child_parent_fkey',
      'TRUNCATE child RESTART IDENTITY',
      'DROP TABLE child, parent',
    ]) {
      await client.query(sql);
    }
    expect((await usageOf('overfull')).disk_pages).toBe(1);
  });

  test('cannot grow the schema past the quota', async () => {
    const client = await node.createDatabase('viewed', "disk_quota = '256kB'");
    const define = async (): Promise<void> => {
      for (let n = 0; n < 20; n++) await client.query(`CREATE VIEW v${n} AS SELECT '${'x'.repeat(30_000)}' AS s`);
    };
    await expect(define()).rejects.toMatchObject(refusal('disk_quota'));
    expect((await usageOf('viewed')).disk_pages).toBeLessThanOrEqual(32 + 8);
    await client.query('DROP VIEW v0, v1; CREATE TABLE t (id int)');
  });
});

describe('files', () => {
  test('stay in proportion to the quota, however rows are replaced', async () => {
    const args = [STINT, 'bench', 'churn', '--quota-mb', '4', '--cache-mb', '8', '--rounds', '10', '--json'];
    const { exitCode, stdout, stderr } = await runProgram(process.execPath, args);
    expect(exitCode, stderr).toBe(0);
    expect(JSON.parse(stdout).summary.peak_over_quota, stdout).toBeLessThan(12);
  });

  test('are kept for the newest snapshots, and for any number that hold few pages', async () => {
    const writer = await node.createDatabase('snapshots', "disk_quota = '4MB'");
    await writer.query("CREATE TABLE t AS SELECT n, 0 AS round, repeat('x', 1000) FROM generate_series(1, 3000) n");
    async function snapshotBefore(update: string): Promise<pg.Client> {
      const reader = await node.connect('snapshots');
      await reader.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
      await writer.query(update);
      return reader;
    }
    const roundOf = async (reader: pg.Client): Promise<number> =>
      (await reader.query('SELECT max(round) FROM t')).rows[0].max;
    const slight = [];
    for (let at = 0; at < 20; at++)
      slight.push(await snapshotBefore('UPDATE t SET round = round + 1 WHERE n % 40 = 0'));
    expect(await Promise.all(slight.map(roundOf))).toEqual(slight.map((_, at) => at));
    const whole = [];
    for (let round = 100; round < 108; round++) whole.push(await snapshotBefore(`UPDATE t SET round = ${round}`));
    await expect(roundOf(whole[0])).rejects.toMatchObject({ code: '72000' });
    expect(await roundOf(whole[7])).toBe(106);
  });

  test("include level's own records, which start afresh under running readers", async () => {
    const writer = await node.createDatabase('recorded', "disk_quota = '4MB'");
    await writer.query("CREATE TABLE t AS SELECT n, repeat('x', 1000) FROM generate_series(1, 2000) n");
    const [{ database_id }] = await node.query("SELECT database_id FROM sys.databases WHERE name = 'recorded'");
    const records = join(node.dataDir, 'databases', `${database_id}`, 'store', 'LOG');
    appendFileSync(records, Buffer.alloc(MB));
    const checker = await node.connect('recorded');
    let updates = 0;
    for (; (statSync(records, { throwIfNoEntry: false })?.size ?? 0) >= MB; updates++) {
      expect(updates).toBeLessThan(20);
      const [, { rows }] = await Promise.all([writer.query('UPDATE t SET n = n + 1'), checker.query('CHECK DATABASE')]);
      expect(rows).toEqual([]);
    }
    expect((await writer.query('SELECT min(n) FROM t')).rows).toEqual([{ min: 1 + updates }]);
  });

  test('are shown as disk_bytes, whether the database is open or closed', async () => {
    const client = await node.createDatabase('measured');
    await client.query("CREATE TABLE t AS SELECT repeat('x', 500000)");
    const [{ database_id }] = await node.query("SELECT database_id FROM sys.databases WHERE name = 'measured'");
    const bytes = (): number => folderMb(join(node.dataDir, 'databases', `${database_id}`)) * MB;
    expect((await usageOf('measured')).disk_bytes).toBeCloseTo(bytes(), -4);
    const metric = /disk_bytes{database="measured"} (\d+)/.exec(await (await node.http('/metrics')).text());
    expect(Number(metric?.[1])).toBeCloseTo(bytes(), -4);
    await node.restart('SIGTERM');
    expect((await usageOf('measured')).disk_bytes).toBeCloseTo(bytes(), -4);
    expect(bytes()).toBeGreaterThan(500_000);
  });
});
