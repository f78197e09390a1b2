import type pg from 'pg';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import { TestNode } from '../support/node.ts';

let node: TestNode;
let client: pg.Client;

beforeAll(async () => {
  node = await TestNode.start();
  client = await node.createDatabase('shop');
  await client.query(`
    CREATE TABLE customers (id int PRIMARY KEY, name varchar(20), city text, active boolean);
    CREATE TABLE orders (id bigint PRIMARY KEY, customer int REFERENCES customers, total int, note text);
    CREATE INDEX by_customer ON orders (customer, total DESC);
    CREATE INDEX by_name ON customers (name);
    CREATE INDEX by_city ON customers (lower(city));
    CREATE TABLE jobs (id int PRIMARY KEY, state text, due int);
    CREATE INDEX pending ON jobs (due) WHERE state = 'new';
    CREATE TABLE events (day int, n int) PARTITION BY RANGE (day);
    CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (10);
    CREATE TABLE late PARTITION OF events FOR VALUES FROM (10) TO (20);
    CREATE VIEW spending AS SELECT customer, sum(total) AS spent FROM orders GROUP BY customer;
    INSERT INTO customers SELECT i, 'n' || i, 'C' || i % 7, i % 2 = 0 FROM generate_series(1, 500) i;
    INSERT INTO orders SELECT i, 1 + i % 500, i % 97, 'x' FROM generate_series(1, 5000) i;
    INSERT INTO jobs SELECT i, CASE WHEN i % 50 = 0 THEN 'new' ELSE 'done' END, i FROM generate_series(1, 1000) i;
    INSERT INTO events VALUES (1, 1), (11, 2)`);
});

afterAll(() => node.stop());

async function rowsOf(text: string, values?: unknown[]): Promise<unknown[][]> {
  return (await client.query({ text, values, rowMode: 'array' })).rows;
}

describe('the optimiser', () => {
  // Each case: the statement, what its plan must show, and what it must not.
  test.for([
    ['SELECT * FROM customers WHERE id = 5000000000', 'Primary Key Scan', 'Seq Scan'],
    ['SELECT * FROM customers WHERE id = 1 OR id BETWEEN 7 AND 9', 'Primary Key Scan', 'Seq Scan'],
    ["SELECT * FROM customers WHERE name LIKE 'n12%'", "by_name on customers: (>= 'n12', < 'n13')", 'Seq Scan'],
    ["SELECT * FROM customers WHERE lower(city) = 'c1'", 'by_city', 'Seq Scan'],
    ["SELECT * FROM jobs WHERE state = 'new' ORDER BY due LIMIT 1", 'using pending', 'Sort'],
    ["SELECT * FROM jobs WHERE state = 'done' AND due = 1", 'Seq Scan', 'pending'],
    ['SELECT * FROM orders WHERE customer = 3 ORDER BY total LIMIT 2', 'Backward using by_customer', 'Sort'],
    ['SELECT * FROM orders ORDER BY id DESC LIMIT 2', 'Backward', 'Sort'],
    ['SELECT * FROM orders ORDER BY note LIMIT 2', 'Top-N Sort', 'Index'],
    ['SELECT min(id), max(id) FROM orders', 'Backward', 'Aggregate'],
    ['SELECT * FROM customers WHERE 1 = 0', 'Values (0 rows)', 'Scan'],
    ['SELECT * FROM spending WHERE customer = 3', 'using by_customer', 'Seq Scan'],
    ['WITH o AS (SELECT * FROM orders) SELECT * FROM o WHERE id = 3', 'Primary Key Scan', 'CTE'],
    ['SELECT * FROM orders o JOIN customers c ON c.id = o.customer', 'Hash Join', 'Nested Loop'],
    ['SELECT * FROM customers c JOIN orders o ON c.id = o.customer WHERE o.id = 9', 'Nested Loop', 'Seq Scan'],
    ['SELECT * FROM orders o JOIN customers c ON c.id = o.customer ORDER BY o.id LIMIT 5', 'Nested Loop', 'Sort'],
    ['SELECT * FROM customers c LEFT JOIN orders o ON c.id = o.customer WHERE o.total > 1', '(inner)', '(left)'],
    ['SELECT * FROM customers c LEFT JOIN spending s ON c.id = s.customer WHERE c.id = 2', 'by_customer', 'Seq Scan'],
    ['SELECT * FROM customers WHERE id IN (SELECT customer FROM orders WHERE id = 9)', 'Nested Loop', 'Seq Scan'],
    ['SELECT * FROM orders WHERE id = (SELECT max(id) FROM orders)', 'Primary Key Scan', 'Aggregate'],
    [
      'SELECT * FROM customers c WHERE NOT EXISTS (SELECT FROM orders WHERE total = c.id)',
      'Hash Join (anti)',
      'SubPlan',
    ],
    ...['JOIN', 'LEFT JOIN'].map((join) => [
      `SELECT * FROM customers c ${join} orders o ON o.id = (SELECT id FROM orders WHERE customer = c.id LIMIT 1) WHERE c.id = 2`,
      'Primary Key Scan on orders',
      'Seq Scan',
    ]),
    [
      "SELECT * FROM jobs WHERE state = 'new' AND id % 2 = 0 AND due <> 3 ORDER BY due LIMIT 5 FOR UPDATE SKIP LOCKED",
      'using pending',
      'Sort',
    ],
    [
      "WITH next AS (SELECT id FROM jobs WHERE state = 'new' ORDER BY due LIMIT 1 FOR UPDATE) UPDATE jobs SET due = 0 FROM next WHERE jobs.id = next.id",
      'Primary Key Scan on jobs',
      'Hash Join',
    ],
    ['SELECT * FROM events WHERE day = 2 + 1', 'early', 'late'],
    ['SELECT * FROM events WHERE day = (random() * 5)::int', 'late', 'pruned'],
  ])('%s', async ([sql, shown, absent]) => {
    const plan = (await rowsOf(`EXPLAIN ${sql}`)).join('\n');
    expect(plan).toContain(shown);
    expect(plan).not.toContain(absent);
  });

  test('a pruned partition is never read', async () => {
    const plan = (await rowsOf('EXPLAIN ANALYZE SELECT * FROM events WHERE day < $1', [5])).join('\n');
    expect(plan).toMatch(/Scan on early \(actual/);
    expect(plan).toMatch(/Scan on late \(never executed/);
  });
});

describe('statements that differ only in their literals', () => {
  test.for([
    ['SELECT name FROM customers WHERE id = #', ['1', 'n1'], ['2', 'n2']],
    ['SELECT # FROM customers WHERE id = 1', ['1', 1], ['2', 2]],
    ['SELECT (SELECT s.a FROM (VALUES (1, 9), (2, 8) ORDER BY # LIMIT 1) s(a, b))', ['1', 1], ['2', 2]],
    ['SELECT count(*)::int FROM customers WHERE # BETWEEN id AND 3', ['2', 2], ['4', 0]],
    ['SELECT count(*)::int FROM customers WHERE id IN (#, 2, 3)', ['1', 3], ['-1', 2]],
    ['SELECT count(*)::int FROM customers WHERE name LIKE #', ["'n10%'", 11], ["'n499%'", 1]],
    ['SELECT count(*)::int FROM jobs WHERE state = # AND due < 100', ["'new'", 1], ["'done'", 98]],
    ["SELECT count(*)::int FROM customers WHERE name = 'n123'::varchar(#) AND id > 10", ['3', 1], ['2', 0]],
    ['SELECT max(n) FROM events WHERE day = #', ['1', 1], ['11', 2]],
  ] as [string, ...[string, unknown][]][])('%s', async ([template, ...cases]) => {
    for (const [literal, expected] of [...cases, ...cases]) {
      expect(await rowsOf(template.replace('#', literal))).toEqual([[expected]]);
    }
  });

  test('a literal that depends on the time zone is read again', async () => {
    const sql = "SELECT extract(epoch FROM timestamptz '1970-01-02')::int";
    expect(await rowsOf(sql)).toEqual([[86_400]]);
    await client.query("SET TimeZone = 'Etc/GMT-1'");
    expect(await rowsOf(sql)).toEqual([[82_800]]);
    await client.query('RESET TimeZone');
  });
});

describe('parameters', () => {
  test('take their types from where they stand', async () => {
    const sql = 'SELECT id + $1, $2 FROM customers WHERE id = ANY($3) AND name <> $4 AND active = $5 LIMIT $6';
    expect(await rowsOf(sql, [10, 'a', [1, 2], 'x', true, 1])).toEqual([[12, 'a']]);
  });

  test.for([
    ['SELECT $2', [1, 2], '42P18'],
    ['SELECT $1', undefined, '42P02'],
    ['SELECT * FROM customers WHERE id = $1', ['one'], '22P02'],
  ] as const)('%s fails', async ([sql, values, code]) => {
    await expect(rowsOf(sql, values && [...values])).rejects.toMatchObject({ code });
  });

  test('an error points at its place', async () => {
    await expect(rowsOf("SELECT 'é', nothing FROM customers")).rejects.toMatchObject({ code: '42703', position: '13' });
  });
});

describe('limits on planning', () => {
  const list = (count: number, item: (i: number) => string, separator = ','): string =>
    Array.from({ length: count }, (_, i) => item(i)).join(separator);

  test('lists are taken up to their limit', async () => {
    const sql = (count: number): string => `SELECT count(*)::int FROM customers WHERE id IN (${list(count, String)})`;
    expect(await rowsOf(sql(LIMITS.listItems - 1000))).toEqual([[500]]);
    await expect(rowsOf(sql(LIMITS.listItems + 1))).rejects.toMatchObject({ code: '54001' });
  });

  test.for([
    [`SELECT 1 FROM customers WHERE ${list(LIMITS.planNodes / 2, (i) => `id = ${i}`, ' OR ')}`, '54001'],
    [`SELECT 1 FROM ${list(LIMITS.relationsPerQuery + 1, (i) => `customers c${i}`)}`, '54001'],
    [`SELECT ${list(LIMITS.resultColumns + 1, String)}`, '54011'],
  ])('an oversized statement is refused (%#)', async ([sql, code]) => {
    await expect(rowsOf(sql)).rejects.toMatchObject({ code });
  });

  test('views that double at each level are refused rather than expanded', async () => {
    await client.query('CREATE VIEW v0 AS SELECT 1 AS n');
    const levels = list(12, (i) => `CREATE VIEW v${i + 1} AS SELECT a.n FROM v${i} a, v${i} b`, ';');
    await expect(client.query(levels)).rejects.toMatchObject({ code: '54001' });
  });

  test('a constant too large to keep in a plan is computed when it runs', async () => {
    const sql = `SELECT 1 FROM customers WHERE city = repeat('x', ${LIMITS.foldedBytes + 1}) || city`;
    expect((await rowsOf(`EXPLAIN ${sql}`)).join('\n')).toContain('repeat(');
  });
});
