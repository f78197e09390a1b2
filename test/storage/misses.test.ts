// SQL on a cache of one page, where almost every read misses, against the same on a cache that holds everything.
import { expect, test } from 'vitest';
import { Embedded, query } from './embedded.ts';
import { seededRandom } from './harness.ts';

const KEYS = 120;
/** Long keys make deep trees out of few rows. */
const name = (n) => `repeat(md5((${n})::text), 20)`;
const SETUP = [
  'CREATE TABLE parent (id integer PRIMARY KEY, name text UNIQUE, body text)',
  `CREATE TABLE child (id integer PRIMARY KEY, pad text,
    parent integer REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE,
    name text REFERENCES parent (name) ON DELETE SET NULL DEFERRABLE INITIALLY DEFERRED)`,
  'CREATE INDEX ON child (parent, pad)',
  'CREATE TABLE note (n serial, body text)',
  `INSERT INTO parent SELECT n, ${name('n')}, repeat('b', n * n) FROM generate_series(1, ${KEYS}) n`,
  `INSERT INTO child SELECT n, ${name('-n')}, n, ${name(`${KEYS + 1} - n`)} FROM generate_series(1, ${KEYS}) n`,
];
const STATEMENTS = [
  (a) => `SELECT md5(body) FROM parent WHERE id = ${a}`,
  (a) => `SELECT id, md5(body) FROM parent WHERE name >= ${name(a)} ORDER BY name LIMIT 9`,
  (a) => `SELECT id, md5(body) FROM parent WHERE id <= ${a} ORDER BY id DESC LIMIT 20`,
  (a) => `SELECT c.id, p.id FROM child c JOIN parent p ON p.name = c.name WHERE c.id > ${a} ORDER BY 1 LIMIT 9`,
  (a, b) => `INSERT INTO parent VALUES (${a}, ${name(b)}, repeat('c', ${b * 900}))`,
  (a, b) => `INSERT INTO parent VALUES (${a}, ${name(b)}) ON CONFLICT DO NOTHING RETURNING id`,
  (a, b) => `INSERT INTO parent VALUES (${a}, ${name(a)}) ON CONFLICT (id) DO UPDATE SET body = parent.body || ${b}`,
  (a, b) => `INSERT INTO child VALUES (${a + KEYS}, ${name(a)}, ${b}, ${name(a)})`,
  (a, b) => `UPDATE parent SET id = ${b + KEYS} WHERE id = ${a} RETURNING id`,
  (a, b) => `UPDATE parent SET name = ${name(b + KEYS)} WHERE id = ${a} RETURNING id`,
  (a, b) => `UPDATE child SET pad = ${name(`id + ${b}`)} WHERE id BETWEEN ${a} AND ${a + 5} RETURNING id`,
  (a) => `DELETE FROM parent WHERE id BETWEEN ${a} AND ${a + 2} RETURNING id`,
  (a) => `SELECT id FROM child WHERE parent = ${a} FOR UPDATE`,
  (a) => `INSERT INTO note (body) SELECT body FROM parent WHERE id = ${a} RETURNING n`,
];
const CLOSING = [
  'CREATE UNIQUE INDEX ON parent (upper(name))',
  'ALTER TABLE child ADD CHECK (id > 0), ADD FOREIGN KEY (parent) REFERENCES parent',
  'ALTER TABLE note ALTER n TYPE bigint',
  'ALTER TABLE note ADD PRIMARY KEY (n)',
  "SET query_parts = 'always'; SELECT count(*), sum(length(body)) FROM parent",
  ...['parent', 'child', 'note'].map((table) => `SELECT md5(t::text) FROM ${table} t ORDER BY 1`),
  'DELETE FROM child',
  'CHECK DATABASE',
];
const LEVELS = ['READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE'];

test('every kind of statement gives the same when its pages must be fetched', { timeout: 120_000 }, async () => {
  const executors = [await Embedded.start(1), await Embedded.start(4096)];
  const [cold, warm] = executors.map((executor) => executor.create());
  const random = seededRandom(1);
  const statement = (at) => STATEMENTS[at % STATEMENTS.length](1 + random(KEYS), 1 + random(KEYS));
  const transactions = Array.from(
    { length: 6 * STATEMENTS.length },
    (_, at) => `BEGIN ISOLATION LEVEL ${LEVELS[at % 3]}; ${statement(random(100))}; ${statement(at)}; COMMIT`,
  );
  const failures = new Set();
  for (const sql of [...SETUP, ...transactions, ...CLOSING]) {
    const [actual, expected] = await Promise.all([cold, warm].map((to) => query(to, sql).catch(({ code }) => code)));
    expect(actual, sql).toEqual(expected);
    if (!Array.isArray(expected)) failures.add(transactions.includes(sql) ? expected : sql);
  }
  expect([...failures].sort()).toEqual(['23503', '23505']);
  expect(await query(cold, 'CHECK DATABASE')).toEqual([]);
  expect(cold.store.io.physicalReads).toBeGreaterThan(20 * transactions.length);
  expect(executors.flatMap(({ logged }) => logged)).toEqual([]);
});

test('writers that contend while they miss lose no update', { timeout: 120_000 }, async () => {
  const database = (await Embedded.start(1)).create();
  await query(
    database,
    `CREATE TABLE account (name text PRIMARY KEY, balance integer); CREATE INDEX ON account (balance, name);
    INSERT INTO account SELECT ${name('n')}, 0 FROM generate_series(0, 39) n`,
  );
  const work = async (seed) => {
    const random = seededRandom(seed);
    for (let round = 0; round < 6; round++) {
      const deposit = `INSERT INTO account VALUES (${name(random(50))}, 1)
        ON CONFLICT (name) DO UPDATE SET balance = account.balance + 1`;
      const touch = `UPDATE account SET balance = balance + 1 WHERE name = ${name(random(4))}`;
      const commits = () =>
        query(database, `BEGIN ISOLATION LEVEL ${LEVELS[seed % 3]}; ${deposit}; ${touch}; COMMIT`).then(
          () => true,
          ({ code }) => void expect(['40001', '40P01']).toContain(code),
        );
      while (!(await commits()));
    }
  };
  await Promise.all([0, 1, 2, 3, 4, 5].map(work));
  expect(await query(database, 'SELECT sum(balance)::int FROM account')).toEqual([[6 * 6 * 2]]);
  expect(await query(database, 'CHECK DATABASE')).toEqual([]);
});
