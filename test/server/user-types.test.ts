// Domains and composite types as drivers send and receive them.
import type pg from 'pg';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { TestNode } from '../support/node.ts';
import { brief, execute, fields, int16, message, RawClient, SYNC } from '../support/raw-client.ts';
import { copy } from '../writes/copy-client.ts';

const [TEXT, BINARY] = [0, 1];
let node: TestNode;
let client: pg.Client;
let raw: RawClient;

beforeAll(async () => {
  node = await TestNode.start();
  client = await node.createDatabase('shop');
  await client.query(`CREATE DOMAIN amount AS int NOT NULL CHECK (VALUE > 0); CREATE DOMAIN code AS varchar(3);
    CREATE TYPE line AS (n amount); CREATE TABLE lines (n amount, l line)`);
  raw = await RawClient.logIn(node.pgPort, 'shop');
});
afterAll(async () => {
  raw.socket.destroy();
  await node.stop();
});

async function oidOf(type: string): Promise<number> {
  return (await client.query('SELECT $1::regtype::oid AS oid', [type])).rows[0].oid;
}

/** The row or the error that a parameter of the declared type gives. */
async function echo(type: string, format: number, value: Buffer | null): Promise<string> {
  const sized = value ? fields(value.length, value) : fields(-1);
  raw.send(
    message('P', '', 'SELECT $1::text', int16(1), await oidOf(type)),
    message('B', '', '', int16(1), int16(format), int16(1), sized, int16(0)),
    execute(''),
    SYNC,
  );
  return (await raw.untilReady()).map(brief).find((reply) => /^(D|ERROR) /.test(reply)) as string;
}

test('a parameter is held to the domains in its declared type', async () => {
  const amount = await oidOf('amount');
  const record = (n: number): Buffer => fields(1, amount, 4, n);
  const array = (n: number): Buffer => fields(1, 0, amount, 1, 1, 4, n);
  expect(await echo('amount', BINARY, fields(5))).toBe('D 5');
  expect(await echo('amount', BINARY, fields(0))).toBe('ERROR 23514');
  expect(await echo('amount', TEXT, null)).toBe('ERROR 23502');
  expect(await echo('code', TEXT, Buffer.from('abcd'))).toBe('ERROR 22001');
  expect(await echo('line', BINARY, record(5))).toBe('D (5)');
  expect(await echo('line', BINARY, record(0))).toBe('ERROR 23514');
  expect(await echo('amount[]', BINARY, array(5))).toBe('D {5}');
  expect(await echo('amount[]', BINARY, array(0))).toBe('ERROR 23514');
});

test('a binary array of a domain may name the base type, as drivers do', async () => {
  const array = (element: number, n: number): Buffer => fields(1, 0, element, 1, 1, 4, n);
  expect(await echo('amount[]', BINARY, array(23, 5))).toBe('D {5}');
  expect(await echo('amount[]', BINARY, array(23, 0))).toBe('ERROR 23514');
  expect(await echo('int[]', BINARY, array(700, 5))).toBe('ERROR 42804');
});

test('a parameter that is assigned to a domain has that type', async () => {
  await client.query('PREPARE p AS INSERT INTO lines (n) SELECT $1 WHERE $2::code < $3');
  const { rows } = await client.query(
    "SELECT parameter_types::text AS types FROM pg_prepared_statements WHERE name = 'p'",
  );
  expect(rows).toEqual([{ types: '{amount,code,text}' }]);
  await expect(client.query("EXECUTE p(0, 'a', 'b')")).rejects.toMatchObject({ code: '23514' });
  await client.query('CREATE DOMAIN amounts AS int[]');
  const body = { database: 'shop', sql: 'SELECT $1::amounts', params: [[1, 2]] };
  expect(await (await node.http('/v1/sql', { body })).text()).toContain('[[1,2]]');
});

test('a parameter takes its type from the field that it fills', async () => {
  const insert = (n: number) => client.query('INSERT INTO lines VALUES ($1, ROW($2)) RETURNING l', [1, n]);
  expect((await insert(2)).rows).toEqual([{ l: '(2)' }]);
  await expect(insert(0)).rejects.toMatchObject({ code: '23514', dataType: 'amount', constraint: 'amount_check' });
});

test("both doors give a domain's values as those of its base type", async () => {
  const sql = "SELECT 7::amount AS n, 'ab'::code AS c";
  const result = await client.query(sql);
  expect(result.fields.map((field) => [field.dataTypeID, field.dataTypeModifier])).toEqual([
    [23, -1],
    [1043, 7],
  ]);
  const response = await node.http('/v1/sql', { body: { database: 'shop', sql } });
  expect(await response.text()).toContain('[7,"ab"]');
});

test('COPY checks domains in both formats, and in columns that it leaves out', async () => {
  const header = Buffer.concat([Buffer.from('PGCOPY\n\xff\r\n\0', 'latin1'), fields(0, 0)]);
  const load = (sql: string, data: Buffer) => copy(client, `COPY lines ${sql}`, [data]);
  await expect(load('FROM STDIN', Buffer.from('1\t(0)\n'))).rejects.toMatchObject({ code: '23514' });
  await expect(load('(l) FROM STDIN', Buffer.from('(1)\n'))).rejects.toMatchObject({ code: '23502' });
  const zero = fields(header, int16(1), 4, 0, int16(-1));
  await expect(load('(n) FROM STDIN (FORMAT binary)', zero)).rejects.toMatchObject({ code: '23514' });
});
