// Work that grows with the rows or the objects of a database.

import { LIMITS } from '../../src/base/limits.ts';
import { BRIEFLY, type Case, crowd, ENDLESS, list, nest } from './case.ts';

const T = 'CREATE TABLE t (id bigint PRIMARY KEY, s text)';
const FILL = 'INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, 40000) n';
const PADDED = `(SELECT n, repeat('x', 20000) || n AS s FROM ${ENDLESS} n) padded`;
const LARGEST = `repeat('x', ${LIMITS.valueBytes - 100})`;
const PARTITIONS = list(
  LIMITS.partitionsPerTable,
  (i) => `CREATE TABLE p${i} PARTITION OF p FOR VALUES FROM (${i}) TO (${i + 1})`,
  ';',
);
const PARTITIONED = ['CREATE TABLE p (id integer PRIMARY KEY, k integer) PARTITION BY RANGE (id)', PARTITIONS];
const WIDE = `CREATE TABLE w (${list(LIMITS.tableColumns, (i) => `c${i} integer NOT NULL DEFAULT ${i} + 1`)})`;
const CATALOGS = [
  ...'class attribute attrdef index indexes constraint depend sequences views'.split(' ').map((name) => `pg_${name}`),
  ...['columns', 'key_column_usage', 'check_constraints'].map((name) => `information_schema.${name}`),
].map((relation) => `TABLE ${relation}`);

export const DATA: Record<string, Case> = {
  'rows-cross-joins': crowd(32, [BRIEFLY, `SELECT count(*) FROM generate_series(1, 10000) a, ${ENDLESS} b`]),
  'rows-sort': 'SELECT n FROM generate_series(1, 500000) n ORDER BY random() OFFSET 499999',
  'rows-sort-spilling': ['SET statement_timeout = 1500', `SELECT s FROM ${PADDED} ORDER BY s`],
  'rows-hash': `SELECT count(*) FROM ${PADDED} GROUP BY s`,
  'rows-groups': ['SET statement_timeout = 1500', `SELECT n, avg(n), array_agg(n) FROM ${ENDLESS} n GROUP BY n`],
  'rows-one-key': [BRIEFLY, `SELECT count(*) FROM ${ENDLESS} a JOIN generate_series(1, 100000) b ON a * 0 = b * 0`],
  'rows-window': [
    BRIEFLY,
    'SELECT sum(m) FROM (SELECT max(n) OVER (ROWS 20000 PRECEDING) AS m FROM generate_series(1, 100000) n) s',
  ],
  'rows-recursion': [BRIEFLY, 'WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT n + 1 FROM r) SELECT count(*) FROM r'],
  'write-commit': [T, FILL, 'CREATE INDEX ON t (s)', 'UPDATE t SET id = -id', 'DELETE FROM t'],
  'write-rollback': [T, FILL, 'BEGIN; SAVEPOINT s', 'DELETE FROM t', 'ROLLBACK TO s', 'TABLE t FOR UPDATE', 'ROLLBACK'],
  'write-index': [T, FILL, 'CREATE UNIQUE INDEX ON t (upper(s), id)', 'TRUNCATE t'],
  'write-one-row': crowd(300, 'UPDATE t SET s = pg_sleep(0.001)::text', [T, "INSERT INTO t VALUES (1, '')"]),
  'write-rewrite': [T, FILL, 'ALTER TABLE t ALTER id TYPE numeric', 'DROP TABLE t'],
  'write-too-much': [T, `INSERT INTO t SELECT * FROM ${PADDED}`],
  'write-many-transactions': crowd(16, `INSERT INTO u SELECT s FROM ${PADDED}`, ['CREATE TABLE u (s text)']),
  'write-largest-row': [
    'CREATE TABLE u (a text, b text)',
    `INSERT INTO u VALUES (${LARGEST}, repeat('x', ${LIMITS.rowBytes - LIMITS.valueBytes}))`,
    'TABLE u',
  ],
  'write-row-too-large': [
    `CREATE TABLE u (${list(300, (i) => `c${i} text`)})`,
    `INSERT INTO u SELECT ${list(300, () => 'v')} FROM (SELECT ${LARGEST} AS v OFFSET 0) s`,
  ],
  'write-many-checks': [
    `CREATE TABLE u (s text, ${list(200, (i) => `CHECK (md5(s) <> '${i}')`)})`,
    BRIEFLY,
    "INSERT INTO u VALUES (repeat('x', 1000000))",
  ],
  'write-cascade': [
    'CREATE TABLE u (id integer PRIMARY KEY, parent integer REFERENCES u ON DELETE CASCADE); CREATE INDEX ON u (parent)',
    'INSERT INTO u SELECT n, nullif(n - 1, 0) FROM generate_series(1, 20000) n',
    'DELETE FROM u WHERE id = 1',
  ],
  'schema-tables': [
    'CREATE SCHEMA s',
    list(1000, (i) => `CREATE TABLE s.t${i} (id serial PRIMARY KEY)`, ';'),
    'SELECT count(*) FROM sys.tables',
    'DROP SCHEMA s CASCADE',
  ],
  'schema-partitions': [
    ...PARTITIONED,
    'CREATE INDEX ON p (k)',
    'EXPLAIN SELECT 1 FROM p a JOIN p b USING (k) JOIN p c USING (k) ORDER BY k',
    `SELECT 1 FROM p WHERE ${list(120, (i) => `k = ${i}`, ' OR ')}`,
    'TRUNCATE p',
    'DROP TABLE p',
  ],
  'schema-partition-joins': [...PARTITIONED, `SELECT 1 FROM p ${list(100, (i) => `JOIN p p${i} USING (k)`, ' ')}`],
  'schema-many-indexes': [
    T,
    list(LIMITS.indexesPerTable - 1, (i) => `CREATE INDEX ON t (s, (id + ${i}))`, ';'),
    BRIEFLY,
    FILL,
  ],
  'schema-enum': [
    `CREATE TYPE e AS ENUM (${list(LIMITS.enumLabels, (i) => `'label ${i}'`)})`,
    BRIEFLY,
    `SELECT max(cardinality(enum_range(('label ' || n % 9)::e, NULL))) FROM ${ENDLESS} n`,
  ],
  'schema-long-default': `CREATE TABLE u (s text DEFAULT '${'x'.repeat(LIMITS.statementBytes - 100)}')`,
  'schema-doubling-check': `CREATE TABLE u (b boolean CHECK (${nest(40, 'b', (inner) => `(${inner} BETWEEN b AND b)`)}))`,
  'schema-doubling-view': `CREATE VIEW v AS ${nest(40, 'SELECT 1', (inner) => `SELECT (${inner}) ORDER BY 1, 1`)}`,
  'schema-regex-check': [
    `CREATE TABLE u (s text, ${list(100, (i) => `CHECK (regexp_replace(s, '\\D', '${i}', 'g') <> '')`)})`,
    "INSERT INTO u VALUES (repeat('x', 20000))",
  ],
  'schema-cascade': [
    'CREATE SCHEMA s; CREATE TABLE s.root (id integer)',
    list(
      LIMITS.schemaObjects / 5,
      (i) =>
        `CREATE TABLE s.t${i} (id serial PRIMARY KEY); CREATE VIEW s.v${i} AS SELECT id FROM s.t${i} JOIN s.root USING (id)`,
      ';',
    ),
    'ALTER TABLE s.root RENAME id TO key',
    'DROP SCHEMA s CASCADE',
  ],
  'catalog-widened-view': [
    `CREATE TABLE u (k integer); CREATE VIEW v AS SELECT FROM ${list(60, (i) => `u u${i}`)}, (SELECT ${list(1000, () => 1)}) q`,
    `ALTER TABLE u ${list(1500, (i) => `ADD c${i} integer`)}`,
    BRIEFLY,
    `SELECT pg_get_viewdef('v') FROM ${ENDLESS}`,
  ],
  'catalog-many-tables': [
    list(LIMITS.schemaObjects / 4, (i) => `CREATE TABLE t${i} (id serial PRIMARY KEY, k integer CHECK (k > 0))`, ';'),
    ...CATALOGS,
    BRIEFLY,
    "SELECT pg_get_serial_sequence(relname, 'id') FROM pg_class WHERE relname ~ '^t[0-9]+$'",
  ],
  'catalog-wide-table': [WIDE, ...CATALOGS],
  'catalog-definitions': [
    `CREATE VIEW v AS SELECT 1 WHERE 0 IN (${list(5000, (i) => i)})`,
    `CREATE TABLE u (k integer); CREATE INDEX i ON u ((k IN (${list(1400, (i) => i)}))) WHERE k IN (${list(1400, (i) => i)})`,
    ...CATALOGS,
    BRIEFLY,
    `SELECT ${list(100, () => "pg_get_viewdef('v'), pg_get_indexdef('i'::regclass)")} FROM ${ENDLESS}`,
  ],
  'schema-long-definition': `CREATE TABLE u (${list(100_000, (i) => `c${i} integer`)})`,
};
