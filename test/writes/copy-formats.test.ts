// COPY in binary and in other encodings, its skipping of bad rows, and the encodings of a client's own messages.
import type pg from 'pg';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { TestNode } from '../support/node.ts';
import { fields, int16, message, RawClient, SYNC } from '../support/raw-client.ts';
import { copy } from './copy-client.ts';

let node: TestNode;
let client: pg.Client;

beforeAll(async () => {
  node = await TestNode.start();
  client = await node.createDatabase('formats');
});
afterAll(() => node.stop());
beforeEach(() =>
  client.query('RESET ALL; DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, a text, d date)'),
);

const rows = async () => (await client.query({ text: 'SELECT id, a, d::text FROM t', rowMode: 'array' })).rows;
const byteByByte = (bytes) => [...bytes].map((byte) => Buffer.of(byte));
const latin1 = (text) => Buffer.from(text, 'latin1');

const BINARY = fields(latin1('PGCOPY\n\xff\r\n\0'), 0, 0, int16(3), 4, 1, 2, Buffer.from('é'), -1, int16(-1));

test('binary rows are read however they are cut, and written back alike', async () => {
  await copy(client, 'COPY t FROM STDIN (FORMAT binary)', byteByByte(BINARY));
  expect(await rows()).toEqual([[1, 'é', null]]);
  expect((await copy(client, 'COPY BINARY t TO STDOUT', [], 'hex')).output).toBe(BINARY.toString('hex'));
});

test('binary data that stops within a row, or goes on after its end, stores nothing', async () => {
  for (const data of [BINARY.subarray(0, -4), fields(BINARY, 0), BINARY.subarray(0, 14)]) {
    await expect(copy(client, 'COPY t FROM STDIN BINARY', [data])).rejects.toMatchObject({ code: '22P04' });
  }
  expect(await rows()).toEqual([]);
});

test('a backslash within a character of Shift JIS is no escape', async () => {
  const data = latin1('1\t\x95\x5c\t\\N\n');
  await copy(client, "COPY t FROM STDIN (ENCODING 'SJIS')", byteByByte(data));
  expect(await rows()).toEqual([[1, '表', null]]);
  expect((await copy(client, "COPY t TO STDOUT (ENCODING 'SJIS')", [], 'hex')).output).toBe(data.toString('hex'));
  const cut = copy(client, "COPY t FROM STDIN (ENCODING 'SJIS')", [latin1('2\tx\t\\N\n3\t\x95')]);
  await expect(cut).rejects.toMatchObject({ code: '22021', where: 'COPY t, line 2' });
});

test.each([
  ['LATIN1', '€'],
  ['LATIN5', '€'],
  ['WIN1252', '😀'],
  ['SJIS', 'é'],
])('%s refuses %s rather than write another character', async (encoding, character) => {
  const copying = copy(client, `COPY (SELECT '${character}') TO STDOUT (ENCODING '${encoding}')`);
  await expect(copying).rejects.toMatchObject({ code: '22P05' });
});

test('a long bytea is written whole in the escape style', async () => {
  await client.query('SET bytea_output = escape');
  const { rows } = await client.query("SELECT decode(repeat('00415c', 700000), 'hex') AS b");
  expect(rows[0].b.equals(Buffer.alloc(2_100_000, '\0A\\'))).toBe(true);
});

test('ON_ERROR skips bad values up to REJECT_LIMIT, and never a broken constraint', async () => {
  const load = (options, data) => copy(client, `COPY t FROM STDIN (FORMAT csv, ON_ERROR ignore${options})`, [data]);
  await expect(load(', REJECT_LIMIT 1', 'x,,\n1,,never\n')).rejects.toMatchObject({ code: '22P02' });
  await expect(load('', '1,,\n1,,\n')).rejects.toMatchObject({ code: '23505' });
  expect((await load('', 'x\n1,,never\n2,b,\n')).tag).toBe('COPY 1');
  expect(await rows()).toEqual([[2, 'b', null]]);
});

test.each([
  ['ISO', '01.03.2024 01.04.2024', '22007'],
  ['ISO', '01.03.2024 13.04.2024', '22008'],
  ['ISO', '01.03.2024 01.13.2024', '2024-01-03 2024-01-13'],
  ['ISO', '03.03.2024 2024-01-04 1-Mar-2024', '2024-03-03 2024-01-04 2024-03-01'],
  ['ISO, MDY', '01.03.2024', '2024-01-03'],
  ['ISO, DMY', '01.03.2024', '2024-03-01'],
])('with DateStyle %s, the dates %s give %s', async (style, dates, expected) => {
  await client.query(`SET DateStyle = '${style}'`);
  const lines = dates.split(' ').map((date, id) => `${id},,${date}\n`);
  const outcome = await copy(client, 'COPY t FROM STDIN CSV', lines).then(
    async () => (await rows()).map((row) => row[2]).join(' '),
    ({ code }) => code,
  );
  expect(outcome).toBe(expected);
});

test("a client's statements, parameters, names, values and errors are in its encoding", async () => {
  const raw = await RawClient.logIn(node.pgPort, 'formats');
  const ask = async (...messages) => {
    raw.send(...messages);
    return new Map((await raw.untilReady()).map(({ type, body }) => [type, body]));
  };
  await ask(message('Q', 'SET client_encoding = WIN1252'));
  const list = fields(1, 0, 25, 1, 1, 1, latin1('\x80'));
  const sql = latin1(`SELECT $1::text || ascii($1) || ascii(($2::text[])[1]) AS "\xe9", $2\0`);
  const formats = fields(int16(2), int16(0), int16(1));
  const answers = await ask(
    message('P', '', sql, int16(0)),
    message('B', '', '', formats, int16(2), 1, latin1('\x80'), list.length, list, formats),
    message('D', latin1('P'), ''),
    message('E', '', 0),
    SYNC,
  );
  expect(answers.get('T').subarray(2, 4)).toEqual(latin1('\xe9\0'));
  expect(answers.get('D')).toEqual(fields(int16(2), 9, latin1('\x8083648364'), list.length, list));
  expect((await ask(message('Q', latin1("SELECT '\x80'::int\0")))).get('E').includes(latin1('"\x80"'))).toBe(true);
  raw.socket.destroy();
});
