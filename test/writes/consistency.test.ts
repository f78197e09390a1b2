// Whatever is done to a table, its indexes and partitions give the rows that a plain copy gives.
import fc from 'fast-check';
import type pg from 'pg';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { TestNode } from '../support/node.ts';

let node: TestNode;
let client: pg.Client;

beforeAll(async () => {
  node = await TestNode.start();
  client = await node.createDatabase('consistent');
});

afterAll(() => node.stop());

const small = fc.integer({ min: 0, max: 9 });
const value = fc.option(small).map(String);
const comparison = (column: string): fc.Arbitrary<string> =>
  fc.oneof(
    fc
      .tuple(fc.constantFrom('=', '=', '<', '<=', '>', '>='), small)
      .map(([operator, n]) => `${column} ${operator} ${n}`),
    fc.tuple(small, small).map(([x, y]) => `${column} BETWEEN ${x} AND ${y}`),
    fc.tuple(small, small).map(([x, y]) => `${column} IN (${x}, ${y})`),
    fc.constantFrom(`${column} IS NULL`, 'true'),
  );
const filter = fc.tuple(comparison('a'), comparison('b')).map((parts) => parts.join(' AND '));
const change = fc.oneof(
  {
    weight: 3,
    arbitrary: fc.tuple(value, value).map(([a, b]) => `INSERT INTO # (a, b) VALUES (${a}, ${b}), (${b}, ${a})`),
  },
  fc
    .tuple(fc.constantFrom('a', 'b'), value, filter)
    .map(([column, to, where]) => `UPDATE # SET ${column} = ${to} WHERE ${where}`),
  filter.map((where) => `UPDATE # SET a = b, b = a WHERE ${where}`),
  filter.map((where) => `DELETE FROM # WHERE ${where}`),
);

test.each([
  [
    'indexes',
    'CREATE TABLE t (a int, b int); CREATE INDEX ON t (a DESC, b NULLS FIRST); CREATE INDEX ON t (b) WHERE a IS NULL',
  ],
  [
    'range partitions',
    `CREATE TABLE t (a int, b int) PARTITION BY RANGE (a, b); CREATE TABLE t0 PARTITION OF t DEFAULT;
     CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (MINVALUE, MINVALUE) TO (2, 5);
     CREATE TABLE t2 PARTITION OF t FOR VALUES FROM (2, 5) TO (4, MAXVALUE);
     CREATE TABLE t3 PARTITION OF t FOR VALUES FROM (6, 3) TO (6, 7)`,
  ],
  [
    'partitions of several levels',
    `CREATE TABLE t (a int, b int) PARTITION BY LIST (a); CREATE INDEX ON t (b);
     CREATE TABLE t0 PARTITION OF t DEFAULT PARTITION BY HASH (b);
     CREATE TABLE t00 PARTITION OF t0 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
     CREATE TABLE t01 PARTITION OF t0 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
     CREATE TABLE t1 PARTITION OF t FOR VALUES IN (NULL, 1, 5) PARTITION BY RANGE (b);
     CREATE TABLE t10 PARTITION OF t1 DEFAULT;
     CREATE TABLE t11 PARTITION OF t1 FOR VALUES FROM (2) TO (4);
     CREATE TABLE t12 PARTITION OF t1 FOR VALUES FROM (4) TO (7)`,
  ],
])('%s agree with a plain table', async (_name, definition) => {
  const onBoth = async (sql: string): Promise<void> => {
    const both = `${sql.replace('#', 'plain')}; ${sql.replace('#', 't')}`;
    const [plain, { rows, rowCount }] = (await client.query(both)) as unknown as pg.QueryResult[];
    expect({ rows, rowCount }, sql).toEqual({ rows: plain.rows, rowCount: plain.rowCount });
  };
  await client.query(`BEGIN; CREATE TABLE plain (a int, b int); ${definition}`);
  try {
    await onBoth('INSERT INTO # SELECT nullif(i / 11, 10), nullif(i % 11, 10) FROM generate_series(0, 120) i');
    for (const where of fc.sample(filter, { seed: 1, numRuns: 150 }))
      await onBoth(`SELECT * FROM # WHERE ${where} ORDER BY a, b`);
    for (const [sql, where] of fc.sample(fc.tuple(change, filter), { seed: 2, numRuns: 50 })) {
      await onBoth(sql);
      await onBoth(`SELECT * FROM # WHERE ${where} ORDER BY a, b`);
    }
  } finally {
    await client.query('ROLLBACK');
  }
});

test('definitions, sequences and rowids survive a crash', async () => {
  const before = await node.createDatabase('durable');
  await before.query(`
    DROP SCHEMA public; CREATE SCHEMA app; CREATE TYPE app.mood AS ENUM ('calm');
    CREATE TABLE app.t (id serial UNIQUE, m app.mood DEFAULT 'calm') USING memory;
    INSERT INTO app.t DEFAULT VALUES;
    ALTER TABLE app.t ADD n int DEFAULT 5 CHECK (n > 0); CREATE VIEW app.v AS SELECT * FROM app.t`);
  await node.restart();
  const after = await node.connect('durable');
  await after.query('INSERT INTO app.t (n) VALUES (6); CREATE TABLE app.fresh (a int)');
  const { rows } = await after.query('SELECT n, m, (SELECT count(*) FROM app.fresh) FROM app.v ORDER BY id');
  expect(rows).toEqual([5, 6].map((n) => ({ n, m: 'calm', count: '0' })));
  await expect(after.query('INSERT INTO app.t (id) VALUES (1)')).rejects.toMatchObject({ code: '23505' });
  await expect(after.query('CREATE TABLE t ()')).rejects.toMatchObject({ code: '3F000' });
});
