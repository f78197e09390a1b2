import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test, vi } from 'vitest';
import { mayMount, onSmallDisk } from '../support/disk.ts';
import { type NodeOptions, STINT, TestNode } from '../support/node.ts';
import { runProgram } from '../support/programs.ts';

async function startNode(options?: NodeOptions): Promise<TestNode> {
  const node = await TestNode.start(options);
  onTestFinished(() => node.stop());
  return node;
}

test('after kill -9 under load, every acknowledged commit is there, none is partial, and the store is sound', async () => {
  const args = [STINT, 'bench', 'crash', '--rounds', '2', '--json'];
  const { exitCode, stdout, stderr } = await runProgram(process.execPath, args);
  expect(exitCode, stderr).toBe(0);
  expect(JSON.parse(stdout).rows[0].acknowledged_commits).toBeGreaterThan(0);
});

test('a flipped byte on disk, or a deleted folder, fails its own database and no other', async () => {
  const node = await startNode();
  for (const name of ['hurt', 'gone', 'spared']) {
    await (await node.createDatabase(name)).query(`CREATE TABLE t AS SELECT 'row of ' || '${name}' AS s`);
  }
  const [{ database_id }] = await node.query("SELECT database_id FROM sys.databases WHERE name = 'gone'");
  await node.kill('SIGTERM');
  rmSync(join(node.dataDir, 'databases', `${database_id}`), { recursive: true });
  for (const entry of readdirSync(node.dataDir, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    if (entry.isFile())
      writeFileSync(path, readFileSync(path, 'latin1').replaceAll('row of hurt', 'row of hurl'), 'latin1');
  }
  await node.restart();
  for (const name of ['hurt', 'gone']) {
    await expect(node.query('SELECT * FROM t', name)).rejects.toMatchObject({ code: 'XX001' });
  }
  expect(await node.query('SELECT * FROM t', 'spared')).toEqual([{ s: 'row of spared' }]);
  await node.query('DROP DATABASE hurt');
});

test.runIf(mayMount)('a full disk refuses writes, keeps reads working, and recovers once there is room', async () => {
  const node = await startNode({ launcher: onSmallDisk, flags: ['--cache-size', '1MB'] });
  const filler = `/proc/${node.pid}/root${node.dataDir}/filler`;
  writeFileSync(filler, Buffer.alloc(10 * 2 ** 20));
  const client = await node.createDatabase('shop');
  const count = async (): Promise<number> => (await client.query('SELECT count(pad)::int FROM t')).rows[0].count;
  const insert = "INSERT INTO t (pad) SELECT repeat('x', 2000) FROM generate_series(1, 250)";
  await client.query('CREATE TABLE t (id serial PRIMARY KEY, pad text)');
  let rows = 0;
  const fill = async (): Promise<void> => {
    for (; rows < 50_000; rows += 250) await client.query(insert);
  };
  await expect(fill()).rejects.toMatchObject({ code: '53100' });
  expect(await count()).toBe(rows);
  expect((await client.query('DELETE FROM t WHERE id = 1')).rowCount).toBe(1);

  expect(() => writeFileSync(filler, Buffer.alloc(48 * 2 ** 20))).toThrow('ENOSPC');
  for (const sql of [insert, 'DELETE FROM t']) {
    await expect(client.query(sql)).rejects.toMatchObject({ code: '53100' });
  }
  expect(await count()).toBe(rows - 1);

  rmSync(filler);
  await client.query(insert);
  expect(await count()).toBe(rows + 249);
  expect((await client.query('CHECK DATABASE')).rows).toEqual([]);
});

test('a dead executor is replaced, its clients are told, and its commits are kept', async () => {
  const preload = fileURLToPath(new URL('../support/kill-threads.cjs', import.meta.url));
  const node = await startNode({ env: { NODE_OPTIONS: `--require "${preload}"` } });
  const client = await node.createDatabase('shop');
  await client.query('CREATE TABLE t (id int); INSERT INTO t VALUES (1)');
  await client.query('BEGIN; INSERT INTO t VALUES (2)');
  const overWire = client.query('SELECT pg_sleep(1000)').catch((error: unknown) => error);
  const overHttp = node.http('/v1/sql', { body: { database: 'shop', sql: 'SELECT pg_sleep(1000)' } });
  const sleepers = "SELECT 1 FROM sys.queries WHERE database = 'shop'";
  await vi.waitFor(async () => expect(await node.query(sleepers)).toHaveLength(2), { timeout: 60_000 });

  process.kill(node.pid, 'SIGUSR2');
  expect(await overWire).toMatchObject({ severity: 'FATAL', code: '57P02' });
  expect((await overHttp).status).toBe(503);
  expect(await node.query('SELECT id FROM t', 'shop')).toEqual([{ id: 1 }]);
});

test.runIf(mayMount)('a temporary table that outgrows the disk is refused, and keeps what it had', async () => {
  const node = await startNode({ launcher: onSmallDisk, flags: ['--cache-size', '1MB'] });
  const client = await node.createDatabase('shop');
  await client.query('CREATE TEMP TABLE t (pad text); CREATE TABLE kept (id int)');
  let rows = 0;
  const fill = async (): Promise<void> => {
    for (; rows < 50_000; rows += 250)
      await client.query("INSERT INTO t SELECT repeat('x', 2000) FROM generate_series(1, 250)");
  };
  await expect(fill()).rejects.toMatchObject({ code: '53100' });
  expect(rows).toBeGreaterThan(1000);
  expect((await client.query('SELECT count(pad)::int FROM t')).rows).toEqual([{ count: rows }]);
  await client.query('DISCARD TEMP');
  await vi.waitFor(() => client.query('INSERT INTO kept VALUES (1)'), { timeout: 30_000 });
});
