// Statements that are hard to read or to plan. Most stand just inside a limit, since refusing is the easy part.

import { LIMITS } from '../../src/base/limits.ts';
import { BRIEFLY, type Case, list, nest } from './case.ts';

const LONGEST = LIMITS.statementBytes - 100;
const NODES = LIMITS.planNodes - 100;
const ITEMS = LIMITS.listItems - 1000;
const RELATIONS = LIMITS.relationsPerQuery - 2;
/** Each join counts for the tables before it, against the limit on nodes. */
const JOINS = 100;
const DEPTH = LIMITS.nestingDepth - 10;
const T = 'CREATE TABLE t (id integer PRIMARY KEY, k integer, s text); CREATE INDEX ON t (k, id)';
const WIDE = `CREATE TABLE w (${list(LIMITS.tableColumns - 1, (i) => `c${i} integer`)})`;
const DOCUMENT = `'[${list(10_000, (i) => `{"a":${i}}`)}]'`;

const part = (count: number, share: number): number => Math.floor(count / share);

export const TEXTS: Record<string, Case> = {
  'text-too-long': `SELECT '${'x'.repeat(LIMITS.statementBytes)}'`,
  'text-literal': `SELECT length('${'x'.repeat(LONGEST)}')`,
  'text-literal-unicode': `SELECT length('${'é'.repeat(part(LONGEST, 2))}')`,
  'text-literal-quotes': `SELECT length('${"''".repeat(part(LONGEST, 8))}')`,
  'text-literal-bytea': `SELECT length('\\x${'ab'.repeat(part(LONGEST, 2))}'::bytea)`,
  'text-comment': `SELECT 1 ${'/*'.repeat(part(LONGEST, 4))}${'*/'.repeat(part(LONGEST, 4))}`,
  'text-unterminated': `SELECT '${'x'.repeat(LONGEST)}`,
  'text-statements': [BRIEFLY, 'SELECT 1;'.repeat(50_000)],
  'text-insert': [T, `INSERT INTO t VALUES ${list(60_000, (i) => `(${i}, ${i}, 'row ${i}')`)}`],
  'text-insert-json': [
    'CREATE TABLE j (v jsonb)',
    ...Array(2).fill(`INSERT INTO j VALUES ${list(50, () => `(${DOCUMENT})`)}`),
  ],
  'plan-json-literals': `SELECT ${list(50, () => `${DOCUMENT}::jsonb`)}`,
  'plan-time-literals': `SELECT now() IN (${list(ITEMS, () => "'2020-01-01 10:00'")})`,
  'plan-long-names': `SELECT 1 AS "${'é'.repeat(part(LONGEST, 2))}"`,
  'plan-in-list': [T, `SELECT * FROM t WHERE id IN (${list(ITEMS, (i) => i)})`],
  'plan-in-lists': [T, `SELECT * FROM t WHERE k IN (${list(9000, (i) => i)}) AND id IN (${list(9000, (i) => i)})`],
  'plan-in-rows': [T, `SELECT * FROM t WHERE (k, id) IN (${list(part(NODES, 8), (i) => `(${i}, ${i})`)})`],
  'plan-values': `SELECT count(*) FROM (VALUES ${list(part(ITEMS, 2), (i) => `(${i}, 'a')`)}) v`,
  'plan-or': [T, `SELECT * FROM t WHERE ${list(part(NODES, 3), (i) => `id = ${i}`, ' OR ')}`],
  'plan-and': [T, `SELECT * FROM t a, t b WHERE a.k = b.k AND ${list(part(NODES, 3), (i) => `a.k <> ${i}`, ' AND ')}`],
  'plan-case': [T, `SELECT CASE k ${list(part(NODES, 4), (i) => `WHEN ${i} THEN ${i}`, ' ')} END FROM t`],
  'plan-sum': [T, `SELECT ${list(part(NODES, 2), () => 'k', ' + ')} FROM t`],
  'plan-brackets': `SELECT ${'('.repeat(100_000)}1${')'.repeat(100_000)}`,
  'plan-calls': [T, `SELECT ${nest(DEPTH, 'k', (inner) => `abs(${inner})`)} FROM t GROUP BY k`],
  'plan-between': [T, `SELECT ${nest(40, 'k > 0', (inner) => `(${inner}) BETWEEN SYMMETRIC false AND true`)} FROM t`],
  'plan-subqueries': `SELECT ${nest(RELATIONS, '1', (inner) => `(SELECT ${inner})`)}`,
  'plan-exists': [T, nest(part(RELATIONS, 2), 'SELECT 1', (q, i) => `SELECT 1 FROM t t${i} WHERE k IN (${q})`)],
  'plan-doubling': [T, `${nest(60, 'SELECT k FROM t', (inner) => `SELECT k + k AS k FROM (${inner}) s`)} WHERE k > 0`],
  'plan-with': `WITH c0 AS (SELECT 1 AS n), ${list(60, (i) => `c${i + 1} AS NOT MATERIALIZED (SELECT a.n FROM c${i} a, c${i} b)`)} TABLE c60`,
  'plan-joins': [T, `SELECT 1 FROM t t0 ${list(JOINS, (i) => `JOIN t t${i + 1} ON t${i + 1}.id = t${i}.k`, ' ')}`],
  'plan-star': [T, `SELECT 1 FROM t ${list(JOINS, (i) => `JOIN t t${i} USING (id)`, ' ')} WHERE id = 1`],
  'plan-outer-joins': [T, `SELECT * FROM t ${list(JOINS, (i) => `LEFT JOIN t t${i} ON t${i}.id = t.k`, ' ')}`],
  'plan-wide-joins': [WIDE, `SELECT 1 FROM w ${list(20, (i) => `NATURAL JOIN w w${i}`, ' ')}`],
  'plan-wide-product': [WIDE, `SELECT 1 FROM ${list(11, (i) => `w w${i}`)}`],
  'plan-unions': [T, list(part(RELATIONS, 2), (i) => `SELECT * FROM t WHERE k = ${i}`, ' UNION ')],
  'plan-aggregates': [T, `SELECT ${list(650, (i) => `sum(k + ${i})`)} FROM t`],
  'plan-groups': [T, `SELECT ${list(1000, (i) => `k + ${i}`)} FROM t GROUP BY ${list(1000, (i) => `k + ${i}`)}`],
  'plan-order': [T, `SELECT k FROM t ORDER BY ${list(part(NODES, 4), (i) => `k + ${i}`)}`],
  'plan-windows': [T, `SELECT ${list(1000, (i) => `sum(k) OVER (ORDER BY k + ${i})`)} FROM t`],
  'plan-explain': [T, `EXPLAIN SELECT * FROM t WHERE id IN (${list(ITEMS, (i) => i)})`],
  'plan-views': [
    'CREATE VIEW v0 AS SELECT 1 AS n',
    ...Array.from({ length: 20 }, (_, i) => `CREATE VIEW v${i + 1} AS SELECT a.n FROM v${i} a, v${i} b`),
  ],
  'plan-long-views': [
    `CREATE VIEW v AS SELECT 1 WHERE 0 IN (${list(4000, (i) => i)})`,
    `SELECT 1 FROM ${list(100, (i) => `v v${i}`)}`,
  ],
};
