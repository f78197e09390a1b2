// Stored routines and triggers that recurse, never end, or pile up rows and events.

import { LIMITS } from '../../src/base/limits.ts';
import { BRIEFLY, type Case, ENDLESS, list } from './case.ts';

const UNCHECKED = 'SET check_function_bodies = off';
const TABLE = 'CREATE TABLE t (n bigint, pad text)';
const FILL = `INSERT INTO t SELECT i, repeat('x', 1000) FROM ${ENDLESS} i`;

function sql(signature: string, body: string): string {
  return `CREATE FUNCTION ${signature} LANGUAGE sql AS $$ ${body} $$`;
}

/** A table with one trigger, whose function has this body. */
function triggered(clauses: string, body: string, kind = 'TRIGGER'): string[] {
  return [
    TABLE,
    `CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ${body}; RETURN NEW; END $$`,
    `CREATE ${kind} g ${clauses} EXECUTE FUNCTION fire()`,
  ];
}

const SLOW_KEY = sql('slow(bigint) RETURNS bigint IMMUTABLE', `SELECT count(*) FROM ${ENDLESS}`);

export const ROUTINES: Record<string, Case> = {
  'routine-recursion': [UNCHECKED, sql('f(n int) RETURNS int', 'SELECT f(n + 1)'), 'SELECT f(0)'],
  'routine-deep-loop': [
    UNCHECKED,
    sql('f(n int) RETURNS bigint', `SELECT CASE WHEN n < 900 THEN f(n + 1) ELSE (SELECT count(*) FROM ${ENDLESS}) END`),
    BRIEFLY,
    'SELECT f(0)',
  ],
  'routine-doubling': [
    sql('f0(n int) RETURNS int IMMUTABLE', 'SELECT n + 1'),
    list(40, (i) => sql(`f${i + 1}(n int) RETURNS int IMMUTABLE`, `SELECT public.f${i}(n) - public.f${i}(n + 1)`), ';'),
    BRIEFLY,
    'SELECT f40(1)',
  ],
  'routine-endless-set': [
    sql('f() RETURNS SETOF text', `SELECT repeat('x', 1000) FROM ${ENDLESS}`),
    'SELECT * FROM f()',
  ],
  'routine-long-body': [
    sql(
      'f() RETURNS int',
      list(5000, (i) => `SELECT ${i}`, ';'),
    ),
    'SELECT f()',
  ],
  'routine-overloads': [
    list(
      LIMITS.routineOverloads,
      (i) => sql(`f(${list(1 + (i >> 1), () => `${i % 2 ? 'int' : 'text'} DEFAULT NULL`)}) RETURNS int`, 'SELECT 1'),
      ';',
    ),
    `SELECT ${list(500, () => `f(${list(100, () => 1)})`)}`,
  ],
  'routine-in-index': [TABLE, SLOW_KEY, 'CREATE INDEX ON t (slow(n))', BRIEFLY, 'INSERT INTO t VALUES (1)'],
  'routine-in-aggregate': [
    SLOW_KEY,
    'CREATE AGGREGATE total(*) (sfunc = slow, stype = bigint)',
    BRIEFLY,
    'SELECT total(*)',
  ],
  'aggregate-growing-state': [
    'CREATE AGGREGATE gather(anycompatible) (sfunc = array_append, stype = anycompatiblearray)',
    BRIEFLY,
    `SELECT gather(repeat('x', 1000)) FROM ${ENDLESS} i GROUP BY i % 1000`,
  ],
  'trigger-recursion': [
    ...triggered('AFTER INSERT ON t FOR EACH ROW', 'INSERT INTO t VALUES (NEW.n)'),
    'INSERT INTO t VALUES (1)',
  ],
  'trigger-queued-events': [...triggered('AFTER INSERT ON t FOR EACH ROW', 'NULL'), FILL],
  'trigger-transition-table': [...triggered('AFTER INSERT ON t REFERENCING NEW TABLE AS added', 'NULL'), FILL],
  'trigger-endless-commit': [
    ...triggered(
      'AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW',
      'SET CONSTRAINTS ALL DEFERRED; INSERT INTO t VALUES (1)',
      'CONSTRAINT TRIGGER',
    ),
    BRIEFLY,
    'INSERT INTO t VALUES (1)',
  ],
};
