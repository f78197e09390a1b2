// What is refused: definitions past a limit, clauses that Stint lacks, and writes past a quota.
import type pg from 'pg';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import { TestNode } from '../support/node.ts';

let node: TestNode;
let client: pg.Client;

beforeAll(async () => {
  node = await TestNode.start();
  client = await node.createDatabase('bounded');
  await client.query('CREATE TABLE t (a int, s text); CREATE TABLE p (a int) PARTITION BY LIST (a)');
});

afterAll(() => node.stop());

function repeat(count: number, item: (i: number) => string, separator = ', '): string {
  return Array.from({ length: count }, (_, i) => item(i)).join(separator);
}

function statements(count: number, statement: (i: number) => string): string {
  return repeat(count, statement, ';');
}

const literal = (bytes: number): string => `'${'x'.repeat(bytes)}'`;

test.each<[keyof typeof LIMITS, string, (limit: number) => string]>([
  ['tableColumns', '54011', (limit) => `CREATE TABLE u (${repeat(limit + 1, (i) => `c${i} int`)})`],
  ['indexColumns', '54011', (limit) => `CREATE INDEX ON t (${repeat(limit + 1, () => 'a')})`],
  ['indexesPerTable', '54000', (limit) => statements(limit + 1, (i) => `CREATE INDEX i${i} ON t (a)`)],
  [
    'foreignKeysPerTable',
    '54000',
    (limit) => `CREATE TABLE u (a int UNIQUE ${repeat(limit + 1, (i) => `CONSTRAINT k${i} REFERENCES u (a)`, ' ')})`,
  ],
  ['checksPerTable', '54000', (limit) => `CREATE TABLE u (${repeat(limit + 1, () => 'CHECK (true)')})`],
  ['rowBytes', '54000', (limit) => `CREATE TABLE u AS SELECT s a, s b, s c, s d, s e FROM repeat('x', ${limit / 4}) s`],
  ['keyBytes', '54000', (limit) => `CREATE INDEX ON t (s); INSERT INTO t VALUES (1, ${literal(limit)})`],
  ['storedExpressionBytes', '54000', (limit) => `ALTER TABLE t ALTER s SET DEFAULT ${literal(limit)}`],
  ['viewBytes', '54000', (limit) => `CREATE VIEW v AS SELECT ${literal(limit)}`],
  [
    'storedExpressionBytes',
    '54000',
    () => `CREATE TABLE u (b bool CHECK (${'('.repeat(40)}b${' BETWEEN b AND b)'.repeat(40)}))`,
  ],
  ['viewBytes', '54000', () => `CREATE VIEW v AS ${'SELECT ('.repeat(40)}SELECT 1${') ORDER BY 1, 1'.repeat(40)}`],
  [
    'callSteps',
    '54000',
    () =>
      "CREATE TABLE u (s text); CREATE INDEX ON u (regexp_count(s, 'x')); INSERT INTO u VALUES (repeat('x', 2000000))",
  ],
  ['definitionBytes', '54000', (limit) => `COMMENT ON TABLE t IS ${literal(limit)}`],
  ['enumLabels', '54000', (limit) => `CREATE TYPE e AS ENUM (${repeat(limit + 1, (i) => `'${i}'`)})`],
  [
    'partitionListValues',
    '54000',
    (limit) => `CREATE TABLE u PARTITION OF p FOR VALUES IN (${repeat(limit + 1, String)})`,
  ],
  [
    'partitionDepth',
    '54000',
    (limit) =>
      statements(limit + 1, (i) => `CREATE TABLE p${i + 1} PARTITION OF p${i || ''} DEFAULT PARTITION BY LIST (a)`),
  ],
  [
    'partitionsPerTable',
    '54000',
    (limit) => statements(limit + 1, (i) => `CREATE TABLE p${i} PARTITION OF p FOR VALUES IN (${i})`),
  ],
  [
    'schemaObjects',
    '54000',
    (limit) => statements(limit / 100, (i) => `CREATE TABLE u${i} (${repeat(100, (column) => `c${column} serial`)})`),
  ],
  [
    'schemaBytes',
    '54000',
    (limit) =>
      statements(
        limit / 200_000 + 1,
        (i) => `CREATE TABLE u${i} (s text); ALTER TABLE u${i} ADD b text DEFAULT repeat('x', 100000)`,
      ),
  ],
])('%s is a limit', async (name, code, sqlPast) => {
  const message = expect.stringContaining(String(LIMITS[name]));
  await expect(client.query(sqlPast(LIMITS[name]))).rejects.toMatchObject({ code, message });
});

test.each([
  'CREATE TABLE u () INHERITS (t)',
  "CREATE COLLATION u (provider = icu, locale = 'und', rules = '&a < z')",
  'CREATE TABLE u (a int) TABLESPACE fast',
  'CREATE CAST (int AS text) WITH INOUT',
])('%s is refused as unsupported', async (sql) => {
  await expect(client.query(sql)).rejects.toMatchObject({ code: '0A000' });
});

test('the system database and the system schemas take no objects', async () => {
  const hint = expect.stringContaining('CREATE DATABASE');
  await expect(node.query('CREATE TABLE t (a int)')).rejects.toMatchObject({ code: '42501', hint });
  await expect(client.query('CREATE TABLE sys.t (a int)')).rejects.toMatchObject({ code: '42501' });
  await expect(client.query('CREATE SCHEMA sys')).rejects.toMatchObject({ code: '42939' });
});

test('a database that is over its quota can still cascade, truncate and drop', async () => {
  const full = await node.createDatabase('full_up');
  await full.query(`
    CREATE TABLE p (id int PRIMARY KEY);
    CREATE TABLE c (p int REFERENCES p ON DELETE SET NULL, pad text);
    CREATE INDEX ON c (p);
    CREATE TABLE other (id serial PRIMARY KEY);
    INSERT INTO p VALUES (1);
    INSERT INTO c SELECT 1, repeat('x', 100) FROM generate_series(1, 3000)`);
  await node.query("ALTER DATABASE full_up SET disk_quota = '64kB'");
  for (const sql of ['INSERT INTO c SELECT * FROM c', 'CREATE INDEX ON c (pad)']) {
    await expect(full.query(sql)).rejects.toMatchObject({ code: '53100' });
  }
  expect((await full.query('DELETE FROM p')).rowCount).toBe(1);
  expect((await full.query('SELECT count(*) FROM c WHERE p IS NULL')).rows).toEqual([{ count: '3000' }]);
  await full.query('TRUNCATE other RESTART IDENTITY');
  await full.query('DROP TABLE c');
  expect((await full.query('INSERT INTO p VALUES (2)')).rowCount).toBe(1);
});

test('the foreign-key checks of a statement count against work memory', async () => {
  const small = await node.createDatabase('small', "work_memory = '1MB'");
  await small.query('CREATE TABLE p (k text PRIMARY KEY); CREATE TABLE c (k text REFERENCES p)');
  const insert = "INSERT INTO c SELECT repeat('x', 200) FROM generate_series(1, 10000)";
  await expect(small.query(insert)).rejects.toMatchObject({ code: '53200' });
});
