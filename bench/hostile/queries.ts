// MERGE, grouping sets, searches of graphs, and patterns on long texts.

import { LIMITS } from '../../src/base/limits.ts';
import { BRIEFLY, type Case, ENDLESS, list } from './case.ts';

const TEN_MEGABYTES = "CREATE TABLE t AS SELECT repeat('ab cd ', 1700000) AS s";
const COLUMNS = list(12, (i) => `n % ${i + 2}`);
const COIN_TOSSES =
  "(SELECT string_agg(CASE WHEN random() < 0.5 THEN 'a' ELSE 'b' END, '') FROM generate_series(1, 50000))";

const onLongText = (query: string): Case => [TEN_MEGABYTES, BRIEFLY, query];

export const QUERIES: Record<string, Case> = {
  'query-merge': [
    'CREATE TABLE t (id bigint PRIMARY KEY)',
    BRIEFLY,
    `MERGE INTO t USING ${ENDLESS} n ON id = n ${list(500, (i) => `WHEN NOT MATCHED AND n < -${i} THEN INSERT VALUES (n)`, ' ')}`,
  ],
  'query-cube': [BRIEFLY, `SELECT count(*), GROUPING(${COLUMNS}) FROM ${ENDLESS} n GROUP BY CUBE (${COLUMNS})`],
  'query-rollup': `SELECT 1 FROM generate_series(1, 9) n GROUP BY ROLLUP (${list(3000, () => 'n')})`,
  'query-cycle': [
    BRIEFLY,
    'WITH RECURSIVE t (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t) CYCLE n SET c USING p SELECT count(*) FROM t',
  ],
  'query-long-match': onLongText("SELECT count(*) FROM t WHERE s ~ '(?<=c)(?!a)\\d'"),
  'query-long-like': onLongText("SELECT count(*) FROM t WHERE s ILIKE '%b_d%'"),
  'query-long-replace': onLongText("SELECT length(regexp_replace(s, '(\\w)(\\w)', '\\2\\1', 'g')) FROM t"),
  'query-long-groups': onLongText(`SELECT regexp_match(s, '${'(.*)'.repeat(200)}') FROM t`),
  'query-long-split': onLongText("SELECT count(*) FROM t, regexp_split_to_table(s, 'a.*x|q')"),
  'query-back-references': [BRIEFLY, `SELECT repeat('a', 101) ~ '^(a*)*(a*)(a*)(a*)\\2\\2\\3\\3\\4\\4(.)b?\\5b'`],
  'query-many-states': [BRIEFLY, `SELECT ${COIN_TOSSES} ~ 'a(.{200}){${Math.floor(LIMITS.regexSize / 205)}}c'`],
  'query-longest-pattern': [
    BRIEFLY,
    `SELECT count(*) FROM ${ENDLESS} n WHERE 'a' ~* (repeat('a?', ${LIMITS.regexSize / 2 - 10}) || n)`,
  ],
};
