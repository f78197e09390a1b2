// The real driver, and two libraries over it.
import { neon, neonConfig } from '@neondatabase/serverless';
import { eq } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/neon-http';
import { integer, jsonb, pgTable, serial, text } from 'drizzle-orm/pg-core';
import { Kysely } from 'kysely';
import { NeonDialect } from 'kysely-neon';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { TestNode } from '../support/node.ts';

const URL = 'postgres://app:p%40ss:word@db.invalid/shop';
const sql = neon(URL);
let node: TestNode;

beforeAll(async () => {
  node = await TestNode.start();
  await node.query("CREATE USER app PASSWORD 'p@ss:word'");
  await node.query('CREATE DATABASE shop OWNER app max_connections = 5');
  neonConfig.fetchEndpoint = `http://127.0.0.1:${node.httpPort}/sql`;
  await sql`CREATE TABLE items (id serial PRIMARY KEY, name text UNIQUE, stock int, tags jsonb)`;
});
afterAll(() => node.stop());

test('values arrive as they do with pg', async () => {
  const query = `SELECT $1::int8 AS n, $2::bytea AS b, $3::int[] AS a, $4::jsonb AS j, $5::timestamptz AS t, $6::bool AS f,
    NULL::text AS none, repeat('é"', 100000) AS long`;
  const values = ['9007199254740993', Buffer.from([0, 255]), [[1, null]], { x: [1] }, new Date(1e12), false];
  const client = await node.connect('shop');
  const expected = await client.query(query, values);
  await client.end();
  const { rows, fields, command, rowCount } = await sql.query(query, values, { fullResults: true });
  expect({ rows, fields, command, rowCount }).toEqual({
    rows: expected.rows,
    fields: expected.fields.map((field) => ({ ...field })),
    command: 'SELECT',
    rowCount: 1,
  });
  expect(await sql.query('')).toEqual([]);
  expect(await sql.transaction([])).toEqual([]);
});

test('a batch is one transaction, in the mode that it asks for', async () => {
  const insert = (name: string) => sql`INSERT INTO items (name) VALUES (${name}) RETURNING name`;
  expect(await sql.transaction([insert('a'), sql``, insert('b')])).toEqual([[{ name: 'a' }], [], [{ name: 'b' }]]);
  const failure = { code: '23505', constraint: 'items_name_key', table: 'items', severity: 'ERROR' };
  await expect(sql.transaction([insert('c'), insert('a')])).rejects.toMatchObject(failure);
  await expect(sql.transaction([insert('c')], { readOnly: true })).rejects.toMatchObject({ code: '25006' });
  expect(await sql`SELECT name FROM items WHERE name = 'c'`).toEqual([]);
  const shown = await sql.transaction([sql`SHOW transaction_isolation`], { isolationLevel: 'Serializable' });
  expect(shown).toEqual([[{ transaction_isolation: 'serializable' }]]);
});

test('errors of every kind have their SQLSTATE', async () => {
  await expect(sql`SELECT nothing`).rejects.toMatchObject({ code: '42703', position: '8' });
  await expect(sql`SELECT 1; SELECT 2`).rejects.toMatchObject({ code: '42601' });
  await expect(sql`BEGIN`).rejects.toMatchObject({ code: '25001' });
  await expect(neon(URL.replace('p%40ss', 'x'))`SELECT 1`).rejects.toMatchObject({ code: '28P01' });
  await expect(neon(URL.replace('shop', 'system'))`SELECT 1`).rejects.toMatchObject({ code: '42501' });
});

test('without the headers that the driver sends, rows are objects of JSON values', async () => {
  const body = { query: "SELECT $1::int AS n, '{1}'::int[] AS a", params: [5] };
  const response = await node.http('/sql', { body, headers: { 'neon-connection-string': URL } });
  expect(await response.json()).toMatchObject({ rows: [{ n: 5, a: [1] }], rowAsArray: false });
  expect(await (await node.http('/sql', { body })).json()).toMatchObject({ code: '28000' });
});

test('requests beyond max_connections wait their turn, and count as no refusal', async () => {
  const ask = () => sql`SELECT (SELECT count(*)::int FROM sys.sessions) AS open, pg_sleep(0.01)`;
  const answers = await Promise.all(Array.from({ length: 60 }, ask));
  expect(Math.max(...answers.map(([{ open }]) => open))).toBeLessThanOrEqual(5);
  expect(await sql`SELECT rejected::int FROM sys.database_usage`).toEqual([{ rejected: 0 }]);
});

test('Drizzle', async () => {
  const items = pgTable('items', { id: serial().primaryKey(), name: text(), stock: integer(), tags: jsonb() });
  const db = drizzle(sql);
  const [, , rows] = await db.batch([
    db.insert(items).values({ name: 'lamp', stock: 1, tags: { on: true } }),
    db.update(items).set({ stock: 2 }).where(eq(items.name, 'lamp')),
    db.select().from(items).where(eq(items.name, 'lamp')),
  ]);
  expect(rows).toMatchObject([{ stock: 2, tags: { on: true } }]);
  await expect(db.insert(items).values({ name: 'lamp' })).rejects.toMatchObject({ cause: { code: '23505' } });
});

test('Kysely', async () => {
  const db = new Kysely<{ items: { name: string; stock: number } }>({ dialect: new NeonDialect({ neon: sql }) });
  const insert = db.insertInto('items').values({ name: 'desk', stock: 7 });
  await insert.execute();
  await expect(insert.execute()).rejects.toMatchObject({ code: '23505' });
  const changed = await db.updateTable('items').set({ stock: 8 }).where('name', '=', 'desk').executeTakeFirst();
  expect(changed.numUpdatedRows).toBe(1n);
  expect(await db.selectFrom('items').select('stock').where('name', '=', 'desk').execute()).toEqual([{ stock: 8 }]);
});
