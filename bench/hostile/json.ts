// The largest JSON documents, and jsonpaths that would not end.

import { BRIEFLY, type Case, crowd, ENDLESS, list, nest } from './case.ts';
import { over } from './values.ts';

const DENSE = `('[' || repeat('{"a":1},', 1000000) || '1]')`;
const ESCAPES = `('"' || repeat('\\"', 5000000) || '"')`;
const DEEP = `(repeat('[', 999) || repeat('1,', 100000) || '1' || repeat(']', 999))::jsonb`;
const KEYS = `(SELECT '{' || string_agg(format('"%s":1', n * 7919 % 200003), ',') || '}' FROM generate_series(1, 200000) n)`;
const FEW = `to_jsonb(array_fill(1, '{1000}'))`;

export const JSON_CASES: Record<string, Case> = {
  'json-long-parse': over(DENSE, 'v::jsonb'),
  'json-long-keys': over(KEYS, 'v::jsonb'),
  'json-long-escapes': over(`${ESCAPES}::json`, "to_json(v::jsonb #>> '{}')"),
  'json-long-extract': over(`${DENSE}::json`, 'v -> -1'),
  'json-long-change': over(`${DENSE}::jsonb`, `jsonb_strip_nulls(jsonb_set(v, '{-1}', '2') - 'a')`),
  'json-long-pretty': over(DEEP, 'jsonb_pretty(v)'),
  'json-long-containment': over(DEEP, `v @> (repeat('[', 999) || '2' || repeat(']', 999))::jsonb`),
  'json-long-aggregate': [BRIEFLY, `SELECT jsonb_object_agg(n * 7919 % 1000003, n) FROM ${ENDLESS} n`],
  'json-long-sessions': crowd(20, ['SET statement_timeout = 2000', `SELECT ${KEYS}::jsonb IS NULL`]),
  'jsonpath-nested-filters': over(FEW, `v @? '${nest(20, '$', (inner) => `$[*] ? (exists(${inner} ? (@ < 0)))`)}'`),
  'jsonpath-descendants': over(DEEP, `jsonb_path_query_array(v, '$.**.**.**')`),
  'jsonpath-pairs': over(`${DENSE}::jsonb`, `v @@ '$[*].a > $[*].a'`),
  'jsonpath-arithmetic': over(FEW, `v @? '$[*] ? (${list(200, () => '1e100 / 3', ' + ')} < 0)'`),
  'jsonpath-parsing': [BRIEFLY, `SELECT count(('$[' || repeat('1,', 6600) || n || ']')::jsonpath) FROM ${ENDLESS} n`],
  'json-table-nested': [
    BRIEFLY,
    `SELECT count(*) FROM JSON_TABLE('1', '$v[*]' PASSING ${FEW} AS v
      COLUMNS (${nest(5, 'n FOR ORDINALITY', (inner) => `NESTED '$v[*]' COLUMNS (${inner})`)}))`,
  ],
};
