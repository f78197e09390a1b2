// `stint backup --all` while databases are renamed, dropped or unreadable.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { clientEnv, stint } from '../support/command.ts';
import { STINT, TestNode } from '../support/node.ts';

let node: TestNode;
let folder: string;

const listed = async (file: string): Promise<string[]> =>
  (await stint(node, ['restore', file, '--list'])).stdout.match(/^\w+(?=: \d)|^\w+: NOT SAVED/gm) as string[];

/** Nobody reads the backup at first, so it stops within the database `big`. */
async function backUpAround(file: string, statements: string[]) {
  const child = spawn(process.execPath, [STINT, 'backup', '--all'], { env: { ...process.env, ...clientEnv(node) } });
  const ended = Promise.all([once(child, 'exit'), text(child.stderr)]);
  const stalled = "SELECT FROM sys.queries WHERE database = 'big' AND waiting_for = 'client'";
  await expect.poll(() => node.query(stalled), { timeout: 60_000 }).toHaveLength(1);
  for (const sql of statements) await node.query(sql);
  await writeFile(file, await buffer(child.stdout));
  const [[exitCode], stderr] = await ended;
  return { exitCode, stderr };
}

beforeAll(async () => {
  [node, folder] = await Promise.all([TestNode.start(), mkdtemp(join(tmpdir(), 'stint-test-'))]);
  for (const name of ['big', 'c', 'd', 'e', 'f']) {
    await node.query(`CREATE DATABASE ${name}`);
    await node.query(`CREATE TABLE t (s text); INSERT INTO t VALUES ('${name}')`, name);
  }
  // More than the sockets between the node and the command can hold.
  const noise = "(SELECT string_agg(md5(j::text), '') FROM generate_series(1, 2000) j)";
  await node.query(`INSERT INTO t SELECT ${noise} FROM generate_series(1, 400)`, 'big');
});
afterAll(async () => {
  await node.stop();
  await rm(folder, { recursive: true });
});

test('a database that is renamed meanwhile is saved, even if another takes its name', async () => {
  const file = join(folder, 'renamed');
  const renames = ['c RENAME TO moved', 'd RENAME TO swap', 'e RENAME TO d', 'swap RENAME TO e'];
  const outcome = await backUpAround(file, [...renames.map((rename) => `ALTER DATABASE ${rename}`), 'DROP DATABASE f']);
  expect(outcome).toMatchObject({
    exitCode: 0,
    stderr: expect.stringContaining('f: left out, since it has been dropped'),
  });
  expect(await listed(file)).toEqual(['big', 'moved', 'd', 'e']);
  for (const [saved, s] of [
    ['moved', 'c'],
    ['d', 'd'],
  ]) {
    await stint(node, ['restore', file, saved, '--as', 'copy']);
    expect(await node.query('SELECT s FROM t', 'copy')).toEqual([{ s }]);
    await node.query('DROP DATABASE copy');
  }
});

test('a database that fails halfway is left out whole, and the rest are saved', async () => {
  const file = join(folder, 'halfway');
  const outcome = await backUpAround(file, [
    "SELECT pg_cancel_backend(session_id) FROM sys.queries WHERE database = 'big'",
  ]);
  expect(outcome).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('big: NOT SAVED: canceling statement'),
  });
  expect(await listed(file)).toEqual(['d', 'e', 'moved', 'big: NOT SAVED']);
  const refused = await stint(node, ['restore', file, 'big', '--as', 'copy']);
  expect(refused).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('could not be saved in this backup') });
  await node.query('DROP DATABASE big');
});

test('a backup that lacks an unreadable database goes beside the whole one, and restores', async () => {
  const file = join(folder, 'nightly');
  expect((await stint(node, ['backup', '--all', '-o', file])).exitCode).toBe(0);
  const whole = await readFile(file);
  const [{ database_id }] = await node.query("SELECT database_id FROM sys.databases WHERE name = 'e'");
  await node.kill('SIGTERM');
  await writeFile(join(node.dataDir, 'databases', database_id, 'store', 'CURRENT'), 'damaged');
  await node.restart();

  const outcome = await stint(node, ['backup', '--all', '-q', '-o', file]);
  expect(outcome).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/nightly\.incomplete.*\n {2}e: NOT SAVED/),
  });
  expect((await readFile(file)).equals(whole)).toBe(true);
  expect((await readdir(folder)).filter((name) => name.startsWith('nightly'))).toEqual([
    'nightly',
    'nightly.incomplete',
  ]);
  for (const name of ['d', 'e', 'moved']) await node.query(`DROP DATABASE ${name}`);
  const restored = await stint(node, ['restore', `${file}.incomplete`, '-q']);
  expect(restored).toMatchObject({ exitCode: 0, stderr: expect.stringContaining('warning: e: NOT SAVED') });
  expect(await node.query('SELECT s FROM t', 'moved')).toEqual([{ s: 'c' }]);
});
