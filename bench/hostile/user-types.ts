// Types within types, the checks of domains, and chains of views.

import { LIMITS } from '../../src/base/limits.ts';
import { BRIEFLY, type Case, ENDLESS, list, nest } from './case.ts';

const { typeDepth, arrayElements, checksPerTable, tableColumns } = LIMITS;

/** Each type has two fields of the one before, so the last stands for 2^depth values. */
function doubling(first: string, depth: number): string[] {
  return [first, list(depth, (i) => `CREATE TYPE t${i + 1} AS (a t${i}, b t${i})`, ';')];
}

const POSITIVE = 'CREATE DOMAIN t0 AS int CHECK (VALUE > 0)';
const DEEPEST = `t${typeDepth - 1}`;
const MANY_CHECKS = `CREATE DOMAIN d AS int ${list(checksPerTable, (i) => `CHECK (VALUE <> ${-i})`, ' ')}`;

function viewChain(count: number, columns: string): string[] {
  return [
    'CREATE TABLE v0 (id int PRIMARY KEY, n int)',
    list(count, (i) => `CREATE VIEW v${i + 1} AS SELECT ${columns} FROM v${i} WHERE n > 0 WITH CHECK OPTION`, ';'),
  ];
}

export const USER_TYPES: Record<string, Case> = {
  'type-too-deep': doubling(POSITIVE, typeDepth + 1),
  'type-deepened-from-below': [
    ...doubling('CREATE TYPE t0 AS ()', typeDepth - 1),
    'CREATE DOMAIN d AS int; ALTER TYPE t0 ADD ATTRIBUTE a d',
  ],
  'type-doubling-checks': [...doubling(POSITIVE, typeDepth - 1), `SELECT '(,)'::${DEEPEST}`],
  'type-doubling-comparison': [
    ...doubling('CREATE TYPE t0 AS (n int)', typeDepth - 1),
    `SELECT a = b, a IS NULL, a::text, to_json(a) FROM (VALUES ('(,)'::${DEEPEST}, ROW(NULL, NULL)::${DEEPEST})) s (a, b)`,
  ],
  'type-doubling-holders': [
    ...doubling('CREATE TYPE t0 AS (n int)', typeDepth - 2),
    `CREATE TEMP TABLE a (v t${typeDepth - 2} PRIMARY KEY); CREATE TABLE b AS SELECT * FROM a`,
    `CREATE FUNCTION f(v t${typeDepth - 2}) RETURNS b LANGUAGE plpgsql AS 'DECLARE r b; BEGIN r.v := v; RETURN r; END'`,
    "SELECT f('(,)'), pg_input_is_valid('(,)', 't9'), count(*) FROM pg_type; ALTER TYPE t0 ADD ATTRIBUTE m int",
  ],
  'type-doubling-quotes': [
    ...doubling('CREATE TYPE t0 AS (s text)', typeDepth - 1),
    `SELECT ${nest(typeDepth - 1, `ROW('"')::t0`, (inner, level) => `ROW(${inner}, NULL)::t${level + 1}`)}`,
  ],
  'type-record-quotes': ['CREATE TYPE t AS (s text)', `SELECT ('(' || repeat('"a"', 2500000) || ')')::t IS NULL`],
  'type-wide-array': [
    `CREATE TYPE t AS (${list(tableColumns, (i) => `c${i} int`)}); CREATE TABLE w (a t[])`,
    BRIEFLY,
    `INSERT INTO w SELECT array_agg(json_populate_record(NULL::t, '{}')) FROM generate_series(1, ${arrayElements})`,
  ],
  'type-many-holders': [
    'CREATE TYPE t AS (a int, b int)',
    list(500, (i) => `CREATE TABLE h${i} (v t PRIMARY KEY)`, ';'),
    'ALTER TYPE t DROP ATTRIBUTE a',
  ],
  'domain-array-checks': [MANY_CHECKS, BRIEFLY, `SELECT array_fill(1, '{${arrayElements}}')::d[] IS NULL`],
  'domain-column-checks': [
    MANY_CHECKS,
    `CREATE TABLE t (n int); INSERT INTO t SELECT generate_series(1, 50000)`,
    BRIEFLY,
    'ALTER TABLE t ALTER n TYPE d',
  ],
  'domain-checks-itself': ['CREATE DOMAIN d AS int; ALTER DOMAIN d ADD CHECK (VALUE::d > 0)', 'SELECT 1::d'],
  'view-chain-write': [...viewChain(40, 'id, n'), 'INSERT INTO v40 VALUES (1, 1); UPDATE v40 SET n = 2 RETURNING *'],
  'view-doubling-write': [...viewChain(30, 'id, n + n AS n'), 'UPDATE v30 SET id = n'],
  'view-doubling-lock': [...viewChain(30, 'id, n + n AS n'), 'SELECT n FROM v30 FOR UPDATE'],
  'view-endless-refresh': [
    `CREATE MATERIALIZED VIEW m AS SELECT i FROM ${ENDLESS} i WITH NO DATA`,
    BRIEFLY,
    'REFRESH MATERIALIZED VIEW m',
  ],
};
