// Values with many terms, searches for many, and exclusion constraints that no order helps.

import { BRIEFLY, type Case, crowd } from './case.ts';

const numbers = (from: number, to: number): string => `ARRAY(SELECT generate_series(${from}, ${to}))`;
const ARRAYS = ['CREATE TABLE t (id integer, a integer[])', 'CREATE INDEX ON t USING gin (a)'];
const STAYS = [
  'CREATE EXTENSION btree_gist',
  'CREATE TABLE t (room integer, during int4range, EXCLUDE USING gist (room WITH =, during WITH &&))',
];

export const INDEXES: Record<string, Case> = {
  'index-many-terms': [
    ...ARRAYS,
    `INSERT INTO t VALUES (1, ${numbers(1, 49_000)}), (2, ${numbers(1, 90_000)})`,
    `UPDATE t SET a = ${numbers(20_000, 68_000)}`,
    'DELETE FROM t',
  ],
  'index-build-unique-terms': [
    'CREATE TABLE t AS SELECT ARRAY[n, -n, n + 1000000] AS a FROM generate_series(1, 100000) n',
    'CREATE INDEX ON t USING gin (a)',
    'REINDEX TABLE t',
  ],
  'index-wide-search': [
    ...ARRAYS,
    'INSERT INTO t SELECT n, ARRAY[n % 4000, 5000 + n % 2] FROM generate_series(1, 30000) n',
    `SELECT count(*) FROM t WHERE a @> '{5000,5001}'`,
    BRIEFLY,
    `SELECT count(*) FROM t WHERE a && '{${Array.from({ length: 4000 }, (_, i) => i)}}'`,
  ],
  'exclusion-one-group': [
    'CREATE EXTENSION btree_gist',
    'CREATE TABLE t (a integer, EXCLUDE USING gist (a WITH <>))',
    BRIEFLY,
    'INSERT INTO t SELECT 1 FROM generate_series(1, 100000)',
  ],
  'exclusion-crowd': crowd(
    40,
    [
      BRIEFLY,
      'INSERT INTO t SELECT 1, int4range(n, n + 1) FROM (SELECT (random() * 1e9)::integer FROM generate_series(1, 100000)) s (n)',
    ],
    STAYS,
  ),
};
