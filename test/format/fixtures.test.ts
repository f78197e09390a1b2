// Data folders that earlier versions wrote, each with the answers that it gave then. They are never rewritten.
// To add one: STINT_NEW_FIXTURE=2 npx vitest run test/format
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { type NodeOptions, TestNode } from '../support/node.ts';

const HERE = fileURLToPath(new URL('.', import.meta.url));
const FIXTURES = join(HERE, 'fixtures');
const NEW_FIXTURE = process.env.STINT_NEW_FIXTURE;

const CATALOG = [
  "CREATE USER keeper PASSWORD 'keeper-password'",
  "CREATE USER guest PASSWORD 'guest-password'",
  "CREATE DATABASE shop OWNER keeper cpu_weight = 250 disk_quota = '1GB'",
  'GRANT ALL ON DATABASE shop TO guest',
  'ALTER SYSTEM SET max_connections = 77',
];

const read = (...path: string[]): string => readFileSync(join(...path), 'utf8');

async function startNode(options?: NodeOptions): Promise<TestNode> {
  const node = await TestNode.start(options);
  onTestFinished(() => node.stop());
  return node;
}

/** Gives each question with its rows as text, or its SQLSTATE. */
async function ask(node: TestNode, questions: readonly string[]): Promise<string[][]> {
  const client = await node.connect('shop', { user: 'guest', password: 'guest-password' });
  const types = { getTypeParser: () => String } as unknown as pg.CustomTypesConfig;
  const answers: string[][] = [];
  for (const text of questions) {
    const lines = await client.query({ text, rowMode: 'array', types }).then(
      ({ rows }) => rows.map((row) => row.map((value) => value ?? 'NULL').join('|')),
      ({ code }) => [`ERROR ${code}`],
    );
    answers.push([text, ...lines]);
  }
  return answers;
}

if (NEW_FIXTURE) test('makes a fixture', makeFixture);

async function makeFixture() {
  const folder = join(FIXTURES, NEW_FIXTURE as string);
  expect(existsSync(folder), `${folder} exists`).toBe(false);
  const node = await startNode();
  for (const sql of CATALOG) await node.query(sql);
  await node.query(read(HERE, 'checkpointed.sql'), 'shop');
  await node.restart('SIGTERM');
  for (const sql of read(HERE, 'logged.sql').split(';')) await node.query(sql, 'shop');
  // Copying a running node leaves what a crash would. Level's diary and its lock are no part of the format.
  mkdirSync(folder, { recursive: true });
  cpSync(node.dataDir, join(folder, 'data'), { recursive: true, filter: (path) => !/^LO(G|CK)/.test(basename(path)) });
  const answers = await ask(node, read(HERE, 'questions.sql').trim().split('\n'));
  writeFileSync(join(folder, 'answers.json'), `${JSON.stringify(answers, undefined, 2)}\n`);
}

test.each(readdirSync(FIXTURES))('the data folder of format %s gives the answers that it gave', async (name) => {
  const answers: string[][] = JSON.parse(read(FIXTURES, name, 'answers.json'));
  const upgradedAt = new Date().toISOString();
  const node = await startNode({ copyOf: join(FIXTURES, name, 'data') });
  const questions = answers.map(([question]) => question);
  expect(await ask(node, questions)).toEqual(answers);
  if (name !== '1') return;

  // Its history starts with its first use, even before its schema was converted.
  const [{ since }] = await node.query("SELECT history_since::text AS since FROM sys.databases WHERE name = 'shop'");
  await expect(node.query(`REWIND DATABASE shop TO '${upgradedAt}'`)).rejects.toMatchObject({ code: '22023' });
  await node.query('CREATE TABLE later ()', 'shop');
  await node.restart('SIGTERM');
  await node.query(`REWIND DATABASE shop TO '${since}'`);
  expect(await node.query("SELECT 1 FROM pg_tables WHERE tablename = 'later'", 'shop')).toEqual([]);
  expect(await node.query('CHECK DATABASE', 'shop')).toEqual([]);
  expect(await ask(node, questions.slice(0, 3))).toEqual(answers.slice(0, 3));
});
