// A read gives the same rows, in the same order, or the same error, with parts as without.
import { readFileSync } from 'node:fs';
import type pg from 'pg';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Random } from '../../bench/history/random.ts';
import { Writer } from '../conformance/queries.ts';
import { makeTable } from '../conformance/schemas.ts';
import { TestNode } from '../support/node.ts';
import { answerOf, partsOf } from './observe.ts';

const SEEDS = Number(process.env.STINT_SEEDS ?? 1);

let node: TestNode;
let shop: pg.Client;

beforeAll(async () => {
  // The tables are larger than the cache, so cutting and copying parts meet misses.
  node = await TestNode.start({ flags: ['--executors', '2', '--cache-size', '1MB'] });
  shop = await node.createDatabase('shop');
  await shop.query(`
    CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
    CREATE TABLE t (id int PRIMARY KEY, g int, big int8, n numeric, f float8, s text, m mood, at timestamptz, pad text);
    INSERT INTO t SELECT i, nullif(i * 7 % 13, 0), 9223372036854775807 - i, round(i % 50, i % 4), 1e16 / i / i / i,
      md5(i::text), (ARRAY['sad', 'fine', 'glad'])[1 + i % 3]::mood,
      timestamptz '2024-01-01 00:00Z' + i * interval '1 hour', repeat('x', CASE WHEN i % 500 = 0 THEN 30000 ELSE 100 END)
    FROM generate_series(1, 3000) i;
    ALTER TABLE t ADD COLUMN later int DEFAULT 5;
    CREATE TABLE names (g int PRIMARY KEY, name text);
    INSERT INTO names SELECT i, 'group ' || i FROM generate_series(1, 9) i;
    CREATE TABLE p (day int, id int, PRIMARY KEY (day, id)) PARTITION BY RANGE (day);
    CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (3);
    CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (3) TO (6);
    CREATE TABLE p3 PARTITION OF p DEFAULT;
    INSERT INTO p SELECT id % 8, id FROM t;
    CREATE TABLE deep (k text PRIMARY KEY, i int);
    INSERT INTO deep SELECT repeat('k', 2000) || s, id FROM t WHERE id <= 300;
    CREATE SEQUENCE counter;
    SET TimeZone = 'Asia/Kolkata'`);
});

afterAll(async () => {
  await node.stop();
  expect(node.output).not.toContain('a part failed');
});

async function expectSame(sql: string): Promise<void> {
  await shop.query("SET query_parts = 'off'");
  const whole = await answerOf(shop, sql);
  await shop.query("SET query_parts = 'always'");
  expect(await answerOf(shop, sql)).toEqual(whole);
}

test.each([
  'SELECT * FROM t',
  "SELECT id, upper(s) FROM t WHERE s LIKE '%ab%' OR s ~ '^f+0'",
  'SELECT count(*), count(g), sum(id), sum(big), avg(big), sum(n), avg(n), sum(later), stddev(n), var_pop(id) FROM t',
  'SELECT min(n), max(n), min(s), max(m), any_value(s), bool_and(g > 0), bool_or(g > 20), bit_xor(id) FROM t',
  'SELECT sum(id), min(s), count(*) FROM t WHERE s IS NULL',
  'SELECT g, m, count(*) FILTER (WHERE id % 2 = 0), max(at) FROM t GROUP BY g, m',
  'SELECT n, count(*) FROM t GROUP BY n',
  'SELECT g, sum(f), avg(f), sum(f::float4), stddev(f), corr(f, id) FROM t GROUP BY g',
  "SELECT count(DISTINCT g), md5(string_agg(s, ',')), md5(string_agg(s, ',' ORDER BY g)) FROM t",
  'SELECT id, g FROM t ORDER BY g DESC LIMIT 20 OFFSET 300',
  'SELECT DISTINCT n FROM t',
  `SELECT id FROM t WHERE initcap(s) COLLATE unicode < 'C' ORDER BY initcap(s) COLLATE "da-x-icu" DESC LIMIT 700`,
  `SELECT max(translate(s, 'ab', 'Zä') COLLATE unicode), min(upper(('é' || s) COLLATE pg_c_utf8)) FROM t WHERE ('É' || s) COLLATE unicode ~* '^é[a-c]'`,
  'SELECT DISTINCT ON (g) g, id FROM t',
  'SELECT sum(length(pad)) FROM t WHERE id BETWEEN 499 AND 2001',
  'SELECT id FROM t WHERE id IN (1, 2, 500, 777, 3000, 4000)',
  "SELECT at::date, count(*) FROM t WHERE at < now() AND m > 'sad' AND current_user = 'admin' GROUP BY 1",
  'SELECT ROW(g, ARRAY[m]), count(*) FROM t GROUP BY 1',
  'SELECT name, count(*) FROM t LEFT JOIN names USING (g) GROUP BY name',
  'SELECT sum(a.g * b.g) FROM names a, names b, generate_series(1, a.g)',
  'SELECT day, sum(id) FROM p WHERE day >= 2 AND day < 6 GROUP BY day',
  'SELECT id FROM p UNION ALL SELECT g FROM names',
  "SELECT i FROM deep WHERE k > repeat('k', 2000) || '3' AND k < repeat('k', 2000) || 'c'",
])('runs on another executor: %s', async (sql) => {
  await expectSame(sql);
  const parts = await partsOf(shop, sql);
  expect(parts?.executors).toBeGreaterThan(0);
  expect(parts?.redone).toBe(0);
});

test.each([
  'SELECT sum(1 / (id - 2000)) FROM t',
  'SELECT CASE id WHEN 1500 THEN s::int WHEN 1600 THEN 1 / (id - 1600) END FROM t',
  'SELECT 1 / (id - 2000) FROM t LIMIT 1999',
])('meets the errors that it would have, and no others: %s', expectSame);

test('what needs the session, or more memory than a part has, is read again by the owner', async () => {
  for (const sql of [
    "SELECT count(*) FROM t WHERE current_setting('application_name') < s",
    "SELECT count(*) FROM t WHERE (1258 + id % 2)::oid::regclass::text = 'pg_class'",
    'SELECT max(repeat(name, 200000)) > max(name) FROM names',
  ]) {
    await expectSame(sql);
    expect((await partsOf(shop, sql))?.redone, sql).toBeGreaterThan(0);
  }
});

test('a part can look rows up in an index whose expression has a type that no column has', async () => {
  await shop.query(`
    CREATE TABLE scores (id int PRIMARY KEY, g int, points int);
    INSERT INTO scores SELECT id, id, id % 5 FROM t;
    CREATE INDEX by_mood ON scores (g, (CASE WHEN points > 2 THEN 'glad'::mood ELSE 'sad' END))`);
  const sql = 'SELECT sum(points) FROM names LEFT JOIN scores USING (g)';
  expect(JSON.stringify(await answerOf(shop, `EXPLAIN ${sql}`))).toContain('by_mood');
  await expectSame(sql);
  const parts = await partsOf(shop, sql);
  expect(parts?.executors).toBeGreaterThan(0);
  expect(parts?.redone).toBe(0);
});

test('a volatile function is called by the owner, once for each row and in order', async () => {
  await shop.query("SET query_parts = 'always'");
  const { rows } = await shop.query("SELECT count(*) FROM t WHERE nextval('counter') = id");
  expect(rows).toEqual([{ count: '3000' }]);
});

test("parts read the statement's snapshot, and never a table that the transaction has written", async () => {
  const sum = 'SELECT sum(g) FROM names';
  await shop.query("SET query_parts = 'always'; BEGIN ISOLATION LEVEL REPEATABLE READ");
  const before = await answerOf(shop, sum);
  await node.query("INSERT INTO names VALUES (100, 'other')", 'shop');
  expect(await answerOf(shop, sum)).toEqual(before);
  expect((await partsOf(shop, sum))?.executors).toBeGreaterThan(0);
  await shop.query("INSERT INTO names VALUES (1000, 'own')");
  expect((await shop.query(sum)).rows).toEqual([{ sum: '1045' }]);
  expect(await partsOf(shop, sum)).toBeUndefined();
  await shop.query('ROLLBACK; DELETE FROM names WHERE g = 100');
});

test('SERIALIZABLE still notices that what it read has changed', async () => {
  await shop.query("SET query_parts = 'always'; BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM names");
  await node.query("UPDATE names SET name = 'first' WHERE g = 1", 'shop');
  await shop.query('INSERT INTO p VALUES (1, 0)');
  await expect(shop.query('COMMIT')).rejects.toMatchObject({ code: '40001' });
});

test('EXPLAIN ANALYZE counts the rows of all parts', async () => {
  await shop.query("SET query_parts = 'always'");
  const { rows } = await shop.query('EXPLAIN ANALYZE SELECT count(*) FROM t WHERE id % 3 = 0');
  const counts = rows.flatMap((row) => /rows=(\d+)/.exec(row['QUERY PLAN'])?.[1] ?? []);
  expect(counts).toEqual(['1', '1000', '3000']);
});

/** Runs the statements in two databases, one of them with parts, and gives how many parts ran elsewhere. */
async function compare(name: string, statements: readonly string[]): Promise<number> {
  const [whole, split] = await Promise.all([node.createDatabase(`${name}_off`), node.createDatabase(name)]);
  await whole.query("SET query_parts = 'off'");
  await split.query("SET query_parts = 'always'");
  let elsewhere = 0;
  for (const [i, sql] of statements.entries()) {
    const [expected, got] = await Promise.all([answerOf(whole, sql), answerOf(split, sql)]);
    expect(got, sql).toEqual(expected);
    if (i % 10 === 0 && sql.startsWith('SELECT') && Array.isArray(got)) {
      elsewhere += (await partsOf(split, sql))?.executors ?? 0;
    }
  }
  return elsewhere;
}

for (let seed = 1; seed <= SEEDS; seed++) {
  test(`random schemas, rows and statements of seed ${seed}`, async () => {
    const random = new Random(seed);
    const made = ['t0', 't1', 't2'].map((name) => makeTable(random, name));
    const writer = new Writer(
      random,
      made.map(({ table }) => table),
    );
    const statements = [
      ...made.flatMap((table) => table.statements),
      ...random.list(100, 100, () => writer.statement().sql),
    ];
    const elsewhere = await compare(`seed${seed}`, statements);
    if (seed === 1) expect(elsewhere).toBeGreaterThan(0);
  });
}

test("applications' statements and mistakes", async () => {
  const lines = readFileSync(new URL('../conformance/statements.sql', import.meta.url), 'utf8').split('\n');
  const statements = lines.filter((line) => line !== '' && !line.startsWith('--'));
  expect(await compare('written', statements)).toBeGreaterThan(0);
});
