// The largest arrays of several dimensions, bit strings and multiranges.

import { LIMITS } from '../../src/base/limits.ts';
import { BRIEFLY, type Case, ENDLESS } from './case.ts';
import { over } from './values.ts';

const GRID = `array_fill(1, '{10,10,10,10,10,1}', '{0,0,0,0,0,0}')`;
const BITS = `repeat('10', ${LIMITS.bitStringBits / 2})::varbit`;
const SPANS = `(SELECT range_agg(numrange(2 * i, 2 * i + 1)) FROM generate_series(1, ${LIMITS.arrayElements / 4}) i)`;

export const TYPES: Record<string, Case> = {
  'grid-too-large': "SELECT array_fill(1, '{1000,1000,1000}')",
  'grid-far-subscript': ["CREATE TABLE t AS SELECT '{1}'::int[] AS a", 'UPDATE t SET a[-2000000000] = 1'],
  'grid-empty-lists': over(`'{' || repeat('{' || repeat('{},', 2000) || '{}},', 2000) || '{}}'`, 'v::int[]'),
  'grid-text': over(GRID, 'v::text::int[]'),
  'grid-slice': over(GRID, 'v[0:9][0:9][0:9][0:9][1:9]'),
  'grid-sort': over(`array_fill(1, '{50000,2}')`, 'array_sort(array_shuffle(array_reverse(v)))'),
  'grid-aggregate': [BRIEFLY, `SELECT array_agg(ARRAY[i, i]) FROM ${ENDLESS} i GROUP BY i % 1000`],
  'bits-too-long': 'SELECT 1::bit(80000000)',
  'bits-operators': over(BITS, 'bit_count(~v # (v << 1))'),
  'bits-search': over(BITS, `position(repeat('10', 5000)::varbit || B'0' IN v)`),
  'addresses-array': over(`array_fill('2001:db8::1'::inet, '{${LIMITS.arrayElements}}')`, 'v::text::inet[]'),
  'range-quotes': over(`'[' || repeat('""', 4000000) || ',)'`, 'v::numrange'),
  'multirange-text': over(`'{' || repeat('[1,2),', 2000000) || 'empty}'`, 'v::nummultirange'),
  'multirange-operators': [`SELECT (v + v) - v * v, v @> v, v::text IS NULL FROM ${SPANS} s (v)`],
  'multirange-result': `SELECT v FROM ${SPANS} s (v)`,
  'multirange-aggregate': [BRIEFLY, `SELECT range_agg(int8range(-2 * i, 1 - 2 * i)) FROM ${ENDLESS} i`],
};
