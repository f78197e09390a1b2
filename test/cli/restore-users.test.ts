// Whom a restore lets in.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { stint } from '../support/command.ts';
import { TestNode } from '../support/node.ts';

let node: TestNode;
let folder: string;
let file: string;

const PASSWORDS = { app: 'old', friend: 'changed', gone: 'old', boss: 'old', taken: 'stranger' };

async function restore(target: TestNode, ...args: string[]): Promise<string> {
  const { exitCode, stderr } = await stint(target, ['restore', file, ...args]);
  expect(exitCode, stderr).toBe(0);
  return stderr;
}

async function whoEnters(database: string, target = node, passwords = PASSWORDS): Promise<string[]> {
  const tries = Object.entries(passwords).map(([user, password]) =>
    target.connect(database, { user, password }).then(
      (client) => client.end().then(() => [user]),
      () => [],
    ),
  );
  return (await Promise.all(tries)).flat();
}

const users = async () => (await node.query('SELECT name FROM sys.users ORDER BY name')).map(({ name }) => name);

beforeAll(async () => {
  [node, folder] = await Promise.all([TestNode.start(), mkdtemp(join(tmpdir(), 'stint-test-'))]);
  file = join(folder, 'all.stint');
  for (const user of Object.keys(PASSWORDS)) await node.query(`CREATE USER ${user} PASSWORD 'old'`);
  for (const sql of [
    'ALTER USER boss SUPERUSER',
    'CREATE DATABASE shop OWNER taken',
    'GRANT ALL ON DATABASE shop TO app, friend, gone, boss',
  ]) {
    await node.query(sql);
  }
  expect((await stint(node, ['backup', '--all', '-o', file])).exitCode).toBe(0);
  for (const sql of [
    'DROP DATABASE shop',
    'DROP USER gone, boss, taken',
    "CREATE USER taken PASSWORD 'stranger'",
    "ALTER USER friend PASSWORD 'changed'",
  ]) {
    await node.query(sql);
  }
});
afterAll(async () => {
  await node.stop();
  await rm(folder, { recursive: true });
});

test('under another name it creates no user, and lets in only those who are still the same', async () => {
  const said = await restore(node, '--as', 'copy');
  expect(await users()).toEqual(['admin', 'app', 'friend', 'taken']);
  expect(await whoEnters('copy')).toEqual(['app', 'friend']);
  expect(said).toContain('copy: owned by admin, and granted to app, friend\n');
  expect(said).toContain('user taken was left out: the name now belongs to another user');
  expect(said).toMatch(/user boss was left out: .*--with-users/);
});

test('--owner names the owner, who must exist', async () => {
  const refused = await stint(node, ['restore', file, '--as', 'owned', '--owner', 'nobody']);
  expect(refused).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('"nobody", who is not a user') });
  expect(await restore(node, '--as', 'owned', '--owner', 'taken')).toContain('owned: owned by taken,');
  expect(await whoEnters('owned')).toEqual(['app', 'friend', 'taken']);
});

test('under its own name it brings back ordinary users, and no administrator', async () => {
  expect(await restore(node)).toMatch(/user gone was created.*user boss was left out: an administrator/s);
  expect(await whoEnters('shop')).toEqual(['app', 'friend', 'gone']);
});

test('--with-users brings back an administrator too, and still gives a namesake nothing', async () => {
  expect(await restore(node, '--as', 'full', '--with-users')).toContain('user boss was created as an administrator');
  expect(await whoEnters('full')).toEqual(['app', 'friend', 'gone', 'boss']);
});

test('an empty node gets everyone, and later restores know them again', async () => {
  const empty = await TestNode.start();
  onTestFinished(() => empty.stop());
  const saved = Object.fromEntries(Object.keys(PASSWORDS).map((user) => [user, 'old']));
  expect(await restore(empty)).not.toContain('left out');
  expect(await whoEnters('shop', empty, saved)).toEqual(Object.keys(saved));
  expect(await whoEnters('system', empty, saved)).toEqual(['boss']);
  await empty.query("ALTER USER taken PASSWORD 'newer'");
  expect(await restore(empty, '--as', 'again')).toContain('again: owned by taken,');
  expect(JSON.stringify(await empty.query('SELECT sql FROM sys.query_stats')) + empty.output).not.toContain('SCRAM');
});
