// Reads of the catalogs whose keys, dependencies or descriptions are as many or as long as they can be.

import { LIMITS } from '../../src/base/limits.ts';
import { BRIEFLY, type Case, ENDLESS, list } from './case.ts';

const TABLES = list(
  2000,
  (i) => `CREATE TABLE t${i} (id serial PRIMARY KEY, k integer DEFAULT 1 REFERENCES t${i >> 1})`,
  ';',
);
/** Each partition inherits every check, so the catalog has far more constraints than the schema. */
const INHERITED = [
  `CREATE TABLE p (id integer, ${list(200, (i) => `CHECK (id <> -${i})`)}) PARTITION BY RANGE (id)`,
  list(
    LIMITS.partitionsPerTable - 1,
    (i) => `CREATE TABLE p${i} PARTITION OF p FOR VALUES FROM (${i}) TO (${i + 1})`,
    ';',
  ),
  'CREATE TABLE rest PARTITION OF p DEFAULT',
];

export const CATALOG_READS: Record<string, Case> = {
  'catalog-lookups': [
    TABLES,
    BRIEFLY,
    `SELECT (SELECT count(*) FROM pg_depend WHERE refobjid = 2200 + n % 2) FROM ${ENDLESS} n`,
  ],
  'catalog-prefixes': [
    TABLES,
    BRIEFLY,
    `SELECT (SELECT count(*) FROM pg_class WHERE relname LIKE 'x' || n || '%') FROM ${ENDLESS} n`,
  ],
  'catalog-descriptions': [
    TABLES,
    BRIEFLY,
    `SELECT pg_describe_object(classid, objid, objsubid), pg_identify_object(classid, objid, 0) FROM pg_depend, ${ENDLESS}`,
  ],
  'catalog-inherited-constraints': [
    ...INHERITED,
    'SET statement_timeout = 3000',
    'SELECT max(pg_get_constraintdef(oid)) FROM pg_constraint',
  ],
  'catalog-partition-conditions': [
    ...INHERITED,
    BRIEFLY,
    `SELECT pg_get_partition_constraintdef('rest'::regclass) FROM ${ENDLESS}`,
  ],
  'catalog-long-signature': [
    BRIEFLY,
    `SELECT to_regprocedure('f(${list(100, () => 'numeric(10, 2)[]')})' || repeat(' ', n::integer % 2)) FROM ${ENDLESS} n`,
  ],
  'catalog-time-zones': [
    BRIEFLY,
    `SELECT (SELECT count(*) FROM pg_timezone_names WHERE is_dst AND n > 0) FROM ${ENDLESS} n`,
  ],
};
