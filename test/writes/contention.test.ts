// Clients fight over a few rows at every isolation level while definitions change. STINT_ROUNDS=2000 runs for longer.
import type pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { seededRandom } from '../storage/harness.ts';
import { TestNode } from '../support/node.ts';

const ROUNDS = Number(process.env.STINT_ROUNDS ?? 40);
const SEED = Number(process.env.STINT_SEED ?? 1);
const CLIENTS = 5;
const LEVELS = ['READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE'];
/** What contention and random values may cause. */
const EXPECTED = ['40001', '40P01', '23503', '23505', '55006'];

const SCHEMA = `
  CREATE TABLE p (id int PRIMARY KEY, code int UNIQUE, n int);
  CREATE INDEX ON p (n);
  CREATE TABLE c (id int PRIMARY KEY, p int REFERENCES p ON DELETE CASCADE ON UPDATE CASCADE, n int) PARTITION BY HASH (id);
  CREATE TABLE c0 PARTITION OF c FOR VALUES WITH (MODULUS 2, REMAINDER 0);
  CREATE TABLE c1 PARTITION OF c FOR VALUES WITH (MODULUS 2, REMAINDER 1);
  CREATE INDEX ON c (n);
  CREATE TABLE d (code int REFERENCES p (code) INITIALLY DEFERRED, c int REFERENCES c ON DELETE SET NULL ON UPDATE SET NULL)`;

/** Each ? is a small number. */
const WRITES = [
  'INSERT INTO p VALUES (?, ?, ?) ON CONFLICT DO NOTHING',
  'INSERT INTO p VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET n = excluded.n',
  'INSERT INTO p VALUES (?, ?, ?) ON CONFLICT (code) DO UPDATE SET id = excluded.id',
  'UPDATE p SET id = ? WHERE n = ?',
  'UPDATE p SET code = ? WHERE id = ?',
  'UPDATE p SET n = ? WHERE code > ?',
  'DELETE FROM p WHERE id = ?',
  'INSERT INTO c VALUES (?, ?, ?)',
  'INSERT INTO c SELECT ?, id, ? FROM p LIMIT 1 ON CONFLICT (id) DO UPDATE SET p = excluded.p',
  'UPDATE c SET id = ?, n = ? WHERE id = ?',
  'UPDATE c SET p = ? WHERE n < ?',
  'DELETE FROM c WHERE n = ?',
  'INSERT INTO d SELECT code, c.id FROM p LEFT JOIN c ON c.p = p.id WHERE p.id = ?',
  'DELETE FROM d WHERE code > ?',
  'SELECT FROM p JOIN c ON c.p = p.id WHERE c.n > ? FOR SHARE',
];
const DEFINITIONS = [
  'TRUNCATE d',
  'CREATE INDEX IF NOT EXISTS i ON c (p)',
  'DROP INDEX IF EXISTS i',
  'ALTER TABLE p ALTER n TYPE int USING n + 0',
];

/** Names the tables whose index on n gives other rows than a scan does. */
const DISAGREEMENT = ['p', 'c']
  .map((table) => {
    const listed = (condition: string): string =>
      `(SELECT array_agg(id * 100 + n ORDER BY id, n) FROM ${table} WHERE ${condition})`;
    return `SELECT '${table}' WHERE ${listed('n BETWEEN 0 AND 3')} IS DISTINCT FROM ${listed('n + 0 BETWEEN 0 AND 3')}`;
  })
  .join(' UNION ALL ');

const VIOLATIONS = `
  SELECT 'c has no parent' FROM c WHERE p IS NOT NULL AND p NOT IN (SELECT id FROM p)
  UNION ALL SELECT 'd has no parent' FROM d WHERE code NOT IN (SELECT code FROM p)
  UNION ALL SELECT 'd has no c' FROM d WHERE c IS NOT NULL AND c NOT IN (SELECT id FROM c)
  UNION ALL SELECT 'a code is there twice' FROM p GROUP BY code + 0 HAVING count(*) > 1`;

test('under contention constraints hold, indexes agree with tables, and only the expected errors occur', async () => {
  const node = await TestNode.start();
  onTestFinished(() => node.stop());
  const auditor = await node.createDatabase('arena');
  await auditor.query(SCHEMA);
  let commits = 0;

  async function attempt(client: pg.Client, sql: string): Promise<boolean> {
    const failure = await client.query(sql).then(
      () => undefined,
      (error: pg.DatabaseError) => error,
    );
    if (failure) expect(EXPECTED, `${sql}: ${failure.message}`).toContain(failure.code);
    return !failure;
  }

  async function fight(client: pg.Client, random: (bound: number) => number): Promise<void> {
    const pick = (from: string[]): string => from[random(from.length)].replaceAll('?', () => String(random(7)));
    for (let round = 0; round < ROUNDS; round++) {
      await client.query(`BEGIN ISOLATION LEVEL ${pick(LEVELS)}`);
      for (let left = 1 + random(5); left > 0; left--) {
        const isDone = await attempt(client, `SAVEPOINT s; ${pick(random(30) ? WRITES : DEFINITIONS)}`);
        if (!isDone || random(10) === 0) await client.query('ROLLBACK TO s');
      }
      expect((await client.query(DISAGREEMENT)).rows).toEqual([]);
      if (await attempt(client, 'COMMIT')) commits++;
      expect((await client.query(VIOLATIONS)).rows).toEqual([]);
    }
  }

  const clients = await Promise.all(Array.from({ length: CLIENTS }, () => node.connect('arena')));
  await Promise.all(clients.map((client, at) => fight(client, seededRandom(SEED * 1000 + at * 97))));
  expect(commits).toBeGreaterThan(ROUNDS);
  expect((await auditor.query('CHECK DATABASE')).rows).toEqual([]);
});
