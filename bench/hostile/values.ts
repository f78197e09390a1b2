// Functions and operators on the largest values.

import { LIMITS } from '../../src/base/limits.ts';
import { BRIEFLY, type Case, crowd, ENDLESS, list, nest } from './case.ts';

const LARGEST = LIMITS.valueBytes - 100;
const ELEMENTS = LIMITS.arrayElements;

/** The expression over `v`, which the planner cannot compute ahead. */
export function over(value: string, expression: string): Case {
  return [BRIEFLY, `SELECT (${expression}) IS NULL FROM (SELECT ${value} AS v FROM generate_series(1, 2) OFFSET 0) s`];
}

const ASCII = `repeat('a', ${LARGEST})`;
const ACCENTS = `repeat('é', ${LARGEST / 2})`;
const BYTES = `repeat('a', ${LARGEST / 2})::bytea`;
const ARRAY = `string_to_array(repeat('ab,', ${ELEMENTS - 1}), ',')`;
const JSON_TEXT = `'[' || repeat('{"a":1},', ${LIMITS.jsonTokens / 4}) || '1]'`;
const FRESH = `upper(repeat('a', ${LARGEST / 4} + n::integer))`;

export const VALUES: Record<string, Case> = {
  'string-too-long': "SELECT repeat('x', 2000000000)",
  'string-doubling': "WITH RECURSIVE r(s) AS (SELECT 'x' UNION ALL SELECT s || s FROM r) SELECT count(*) FROM r",
  'string-md5': over(ACCENTS, 'md5(v)'),
  'string-sha': over(BYTES, 'sha512(v)'),
  'string-upper': over(ACCENTS, 'upper(v)'),
  'string-reverse': over(ACCENTS, 'reverse(v)'),
  'string-replace': over(ASCII, "replace(v, 'a', 'b')"),
  'string-translate': over(ASCII, "translate(v, 'a', 'b')"),
  'string-search': over(ASCII, "strpos(v, repeat('a', 5000) || 'b' || repeat('a', 5000))"),
  'string-encode': over(BYTES, "decode(encode(v, 'base64'), 'base64')::text"),
  'string-many-calls': over(
    `repeat('a', 1000000)`,
    list(1000, (i) => `length(md5(v || '${i}'))`, ' + '),
  ),
  'string-nested-calls': over(
    `repeat('é', 1000000)`,
    nest(400, 'v', (inner) => `upper(lower(${inner}))`),
  ),
  'string-many-comparisons': over(
    `repeat('é', 2000000)`,
    list(1000, () => "v || 'a' > v || 'b'", ' OR '),
  ),
  'string-many-columns': `SELECT ${list(1000, () => FRESH)} FROM generate_series(1, 10) n`,
  'string-many-aggregates': [BRIEFLY, `SELECT ${list(500, (i) => `max(${FRESH} || '${i}')`)} FROM ${ENDLESS} n`],
  'string-shared-columns': `SELECT ${list(1000, () => 'v')} FROM (SELECT ${ASCII} AS v OFFSET 0) s`,
  'string-shared-sort': `SELECT ${list(300, () => 'v')} FROM (SELECT ${ASCII} AS v OFFSET 0) s ORDER BY random()`,
  'string-held-by-joins': [
    'SET statement_timeout = 2000',
    `SELECT count(*) FROM generate_series(1, 2) n, ${list(100, (i) => `LATERAL (SELECT ${FRESH} OFFSET 0) s${i} (v)`)},
      ${ENDLESS} m WHERE m < ${list(100, (i) => `octet_length(s${i}.v)`, ' + ')}`,
  ],
  'string-held-by-sessions': crowd(100, [
    'SET statement_timeout = 2000',
    `SELECT pg_sleep(10), v FROM (SELECT upper(repeat('a', ${LARGEST} - n::integer)) AS v FROM ${ENDLESS} n OFFSET 0) s`,
  ]),
  'string-in-error': over(ACCENTS, 'v::integer'),
  'string-result': [`SELECT ${ACCENTS}`, `SELECT ${ASCII}`],
  'string-aggregate': `SELECT string_agg(repeat('x', 1000), '') FROM ${ENDLESS}`,
  'pattern-like': over(ASCII, `v LIKE repeat('%a_', 300) || 'b%'`),
  'pattern-ilike': over(ACCENTS, "v ILIKE '%b%'"),
  'pattern-backtracking': over("repeat('a', 50000)", "v ~ '^(a+)+b'"),
  'pattern-large': over("repeat('a', 400)", "v ~ '(a?){250}a{250}(.*){250}b'"),
  'pattern-compiling': [BRIEFLY, `SELECT count(*) FROM ${ENDLESS} n WHERE 'a' ~* (repeat('\\w', 900) || n)`],
  'pattern-groups': over("repeat('a', 200)", "regexp_match(v, '(a|a*b)*((a*)*)*')"),
  'pattern-replace': over("repeat('a', 100000)", "regexp_replace(v, 'a', 'bb', 'g')"),
  'number-power': over('9::numeric', 'v ^ 1000000000'),
  'number-logarithm': over("repeat('7', 1400)::numeric / 3", 'exp(ln(round(v, 1400)))'),
  'number-many-calls': over(
    "repeat('7', 1900)::numeric",
    list(1000, () => 'sqrt(v * v)', ' + '),
  ),
  'json-parse': over(JSON_TEXT, 'v::jsonb::text'),
  'json-keys': over(
    `'{' || (SELECT string_agg(format('"%s":1', n * 7919 % 20011), ',') FROM generate_series(1, 20000) n) || '}'`,
    'v::jsonb',
  ),
  'json-change': over(`(${JSON_TEXT})::jsonb`, "jsonb_pretty(jsonb_set(v, '{0,a}', '2'))"),
  'json-sort': [BRIEFLY, `SELECT 1 FROM generate_series(1, 100) n ORDER BY replace(${JSON_TEXT}, '1', n::text)::jsonb`],
  'json-deep': over("repeat('[', 1000000)", 'v::jsonb'),
  'json-contains': over(`(${JSON_TEXT})::jsonb`, `v @> to_jsonb(array_fill(v -> 0, '{8000}'))`),
  'json-aggregate': `SELECT jsonb_agg(n) FROM ${ENDLESS} n`,
  'array-text': over(ARRAY, 'v::text::text[]'),
  'array-costly-cast': over(`array_fill('2020-01-01 10:00'::text, '{${ELEMENTS}}')`, 'v::timestamptz[]'),
  'array-costly-result': `SELECT array_fill(now(), '{${ELEMENTS}}')`,
  'array-contains': over(ARRAY, "v @> array_replace(v, 'ab', 'c')"),
  'array-many-calls': over(
    ARRAY,
    list(1000, (i) => `'${i}' = ANY (v)`, ' OR '),
  ),
  'array-aggregate': `SELECT array_agg(n) FROM ${ENDLESS} n`,
  'record-escapes': over("'\"'::text", `${nest(40, 'v', (inner) => `ROW(${inner})`)}::text`),
};
