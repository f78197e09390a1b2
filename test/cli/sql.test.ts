import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Splitter } from '../../src/cli/sql/splitter.ts';
import { clientEnv, stint } from '../support/command.ts';
import { STINT, TestNode } from '../support/node.ts';
import { testWith } from '../support/programs.ts';

let node: TestNode;
let folder: string;

const sql = (args: string[], input?: string) => stint(node, ['sql', '-d', 'shop', ...args], { input });

async function runFile(content: string | Buffer, ...flags: string[]) {
  const file = join(folder, 'script.sql');
  await writeFile(file, content);
  const outcome = await sql(['-f', file, ...flags]);
  return { ...outcome, stderr: outcome.stderr.replaceAll(`${folder}/`, '') };
}

/** util-linux's `script` gives the command a terminal. */
function inTerminal(args: string) {
  const command = `stty cols 150 rows 20; exec '${process.execPath}' '${STINT}' ${args}`;
  const child = spawn('script', ['-qefc', command, '/dev/null'], { env: { ...process.env, ...clientEnv(node) } });
  onTestFinished(() => void child.kill());
  let screen = '';
  child.stdout.setEncoding('utf8').on('data', (text) => {
    screen += text;
  });
  return {
    type: (keys: string) => child.stdin.write(keys),
    shows: (words: string) => expect.poll(() => screen, { timeout: 60_000 }).toContain(words),
    exitCode: once(child, 'close').then(([code]) => code),
  };
}

async function running(start: string): Promise<void> {
  const find = () => node.query(`SELECT FROM sys.queries WHERE database <> 'system' AND sql LIKE '${start}%'`);
  await expect.poll(find, { timeout: 60_000 }).toHaveLength(1);
}

beforeAll(async () => {
  [node, folder] = await Promise.all([TestNode.start(), mkdtemp(join(tmpdir(), 'stint-test-'))]);
  await (await node.createDatabase('shop')).query('CREATE TABLE items (id int PRIMARY KEY, name text)');
});
afterAll(async () => {
  await node.stop();
  await rm(folder, { recursive: true });
});

test('semicolons end statements only outside quotes, comments and brackets', () => {
  const lines = [
    '-- ;\n',
    "SELECT ';', $a$;\n",
    ";$a$, E'\\';' /* ;\n",
    '; */ ";"; ; SELECT (1;\n',
    "2); COPY (SELECT 'from stdin') TO STDOUT; copy s.t (a)\n",
    'from stdin; SELECT 1 FROM stdin\n',
  ];
  const splitter = new Splitter();
  const statements = [...lines.flatMap((line, at) => splitter.add(line, at + 1)), ...splitter.finish()];
  expect(statements.map(({ line, text, copies }) => [line, text, copies])).toEqual([
    [2, `SELECT ';', $a$;\n;$a$, E'\\';' /* ;\n; */ ";";`, undefined],
    [4, 'SELECT (1;\n2);', undefined],
    [5, "COPY (SELECT 'from stdin') TO STDOUT;", 'out'],
    [5, 'copy s.t (a)\nfrom stdin;', 'in'],
    [6, 'SELECT 1 FROM stdin', undefined],
  ]);
});

test('a routine keeps the semicolons of its BEGIN ATOMIC', () => {
  const routine = 'CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1;\nSELECT CASE WHEN true THEN 2 END; END;';
  const splitter = new Splitter();
  const statements = `${routine}\nBEGIN; END;\n`.split(/(?<=\n)/).flatMap((line, at) => splitter.add(line, at + 1));
  expect(statements.map(({ text }) => text)).toEqual([routine, 'BEGIN;', 'END;']);
});

test.each([
  [
    'table',
    '  n | n    | text\n----+------+-----------\n 10 | 日本 | a,"b"\n    |      | \\u001b[2J\n  2 | NULL |\n(2 rows)\n',
  ],
  ['csv', 'n,n,text\n10,日本,"a,""b""\n\x1b[2J"\n2,,""\n'],
  [
    'json',
    '[\n  {"n": 10, "n_2": "日本", "text": "a,\\"b\\"\\n\\u001b[2J"},\n  {"n": 2, "n_2": null, "text": ""}\n]\n',
  ],
])('rows as %s', async (format, stdout) => {
  const query = `SELECT a n, b n, c AS text FROM (VALUES (10, '日本', E'a,"b"\\n\\x1b[2J'), (2, NULL, '')) v (a, b, c)`;
  expect(await sql(['--format', format, query])).toEqual({ exitCode: 0, stdout, stderr: '' });
});

test('a result of several batches is whole', async () => {
  const { stdout } = await sql(['--format', 'json', "SELECT n, repeat('x', 99) FROM generate_series(1, 5000) n"]);
  expect(JSON.parse(stdout).map(({ n }: { n: number }) => n)).toEqual(Array.from({ length: 5000 }, (_, at) => at + 1));
});

test('a file as Windows saves it runs up to its first error, which is pointed at', async () => {
  const script = "\uFEFFCOPY items FROM stdin;\n1\tone;\n\\.\n\nSELECT\n\t'😀', nme FROM items;\nDELETE FROM items;";
  expect(await runFile(script.replaceAll('\n', '\r\n'))).toEqual({
    exitCode: 1,
    stdout: 'COPY 1\n',
    stderr: expect.stringContaining(
      `script.sql:6:7: ERROR 42703: column "nme" does not exist\nLINE 6:  '😀', nme FROM items;\n${' '.repeat(15)}^\n`,
    ),
  });
  expect(await node.query('SELECT * FROM items', 'shop')).toEqual([{ id: 1, name: 'one;' }]);
});

test.each([
  [Buffer.from("SELECT 1;\nSELECT 'é';", 'latin1'), [], 'script.sql:2: this is not UTF-8 text'],
  ['COPY items FROM stdin;\n7\tcut', [], 'must end with a line that holds only \\.'],
  ['BEGIN; INSERT INTO items VALUES (7);', [], 'left a transaction open'],
  ['INSERT INTO items VALUES (7); SELECT 1 / 0', ['--single-transaction'], 'script.sql:1: ERROR 22012'],
])('a script that fails says why: %#', async (content, flags, words) => {
  expect(await runFile(content, ...flags)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(words) });
  expect(await node.query('SELECT FROM items WHERE id = 7', 'shop')).toEqual([]);
});

test('COPY in an argument uses the standard input and output', async () => {
  const copies = 'COPY items FROM STDIN (FORMAT csv, HEADER); COPY (SELECT name FROM items WHERE id = 2) TO STDOUT';
  expect((await sql([copies], 'id,name\r\n2,two\r\n')).stdout).toBe('COPY 1\ntwo\n');
});

test.each([
  [['sql', 'SELECT 1', '-f', 'x'], 'not both'],
  [['backup'], 'name databases or give --all'],
])('misuse exits with 2: %j', async (args, words) => {
  expect(await stint(node, args)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(words) });
});

testWith(['script'], 'the prompt shows the transaction, and Ctrl-C cancels only the statement', async () => {
  const terminal = inTerminal('sql -d shop');
  await terminal.shows('shop=> ');
  terminal.type('BEGIN; SELECT\r');
  await terminal.shows('shop-*> ');
  terminal.type('pg_sleep(1000);\r');
  await running('SELECT%pg_sleep(1000)');
  terminal.type('\x03');
  await terminal.shows('ERROR 57014');
  await terminal.shows('shop=!> ');
  terminal.type('\\q\r');
  expect(await terminal.exitCode).toBe(0);
});

testWith(['script'], "top shows databases and queries, keeps a tenant's text harmless, and leaves on q", async () => {
  const client = await node.createDatabase('noisy', 'cpu_rate = 50000');
  client.query("SELECT count(*), '\x1b[2J' FROM generate_series(1, 1e12::int8)").catch(() => {});
  await running('SELECT count(*)');
  const terminal = inTerminal('top');
  const { stdout } = await stint(node, ['top']);
  expect(stdout).toMatch(/^2 databases: .*\n\nDATABASE .*\nnoisy +\w+ +0\.\d+ +0\.050 .*\nshop +normal /);
  // The query of the other `top` may be listed too.
  expect(stdout).toMatch(/\nQUERY .*\n(.*\n)?[\w-]{36}_\d+ +noisy .*SELECT count\(\*\), '\\u001b\[2J' FROM.*\n/);
  await terminal.shows('noisy');
  terminal.type('q');
  await terminal.shows('\x1b[?1049l');
  expect(await terminal.exitCode).toBe(0);
});
