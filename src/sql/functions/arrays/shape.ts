// Building arrays, measuring them and taking them apart by position.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { spend } from '../../../base/task.ts';
import { multidimensional, otherLowerBound } from '../../types/array-literal.ts';
import type { Members } from '../../types/array-members.ts';
import {
  approximateBytes,
  checkCompositeBytes,
  checkElementCount,
  checkedArray,
  ELEMENT_OVERHEAD_BYTES,
} from '../../types/array-size.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import type { Row, Value } from '../../types/type.ts';
import { type Accumulator, aggregate, type CallFrame, type Library, scalar, setOf } from '../routine.ts';

const { bool, int4, text } = Types;
const int4Array = arrayOf(int4);
const acceptsNull = { acceptsNull: true };

function slice(values: Members, start: number, end: number): Members {
  const part = values.slice(Math.max(start, 0), Math.max(end, 0));
  spend(part.length >> 4);
  return part;
}

function assign(_: CallFrame, array: Members | null, index: number | null, value: Value): Members {
  if (index === null)
    throw new SqlError(SqlState.nullValueNotAllowed, 'array subscript in assignment must not be null');
  const values = array?.slice() ?? [];
  if (index < 1 || (values.length === 0 && index > 1)) throw otherLowerBound();
  checkElementCount(index);
  while (values.length < index) values.push(null);
  values[index - 1] = value;
  return checkedArray(values);
}

function concatenate(a: Members | null, b: Members | null): Members | null {
  return a && b ? checkedArray(a.concat(b)) : (a ?? b);
}

function fill(_: CallFrame, value: Value, lengths: Members | null, lowerBounds: Members | null = [1]): Members {
  if (!lengths || !lowerBounds) {
    throw new SqlError(SqlState.nullValueNotAllowed, 'dimension array or low bound array cannot be null');
  }
  if (lengths.includes(null) || lowerBounds.includes(null)) {
    throw new SqlError(SqlState.nullValueNotAllowed, 'dimension values cannot be null');
  }
  if (lengths.length > 1 || lowerBounds.length > 1) throw multidimensional();
  if (lowerBounds[0] !== 1) throw otherLowerBound();
  const length = (lengths[0] ?? 0) as number;
  if (length < 0) throw new SqlError(SqlState.programLimitExceeded, 'the length of an array cannot be negative');
  checkElementCount(length);
  checkCompositeBytes(length * approximateBytes(value));
  spend(length >> 4);
  return Array(length).fill(value);
}

function trim(_: CallFrame, values: Members, count: number): Members {
  if (count >= 0 && count <= values.length) return slice(values, 0, values.length - count);
  throw new SqlError(SqlState.arraySubscriptError, `number of elements to trim must be between 0 and ${values.length}`);
}

/** An empty array has no dimensions. */
function lengthOf(values: Members, dimension = 1): number | null {
  return dimension === 1 && values.length > 0 ? values.length : null;
}

export function* rowsOf(values: Iterable<Value>): Iterable<Row> {
  for (const value of values) yield [value];
}

function* subscripts(_: CallFrame, values: Members, dimension: number, reverse = false): Iterable<Row> {
  const length = lengthOf(values, dimension) ?? 0;
  for (let i = 0; i < length; i++) yield [reverse ? length - i : i + 1];
}

const collect: Accumulator<{ values: Value[]; sizeBytes: number }> = {
  start: () => ({ values: [], sizeBytes: 0 }),
  add(state, { memory }, value: Value) {
    const sizeBytes = approximateBytes(value);
    state.sizeBytes += sizeBytes;
    checkCompositeBytes(state.sizeBytes);
    checkElementCount(state.values.length + 1);
    memory.reserve(ELEMENT_OVERHEAD_BYTES + 2 * sizeBytes);
    state.values.push(value);
    return state;
  },
  finish: ({ values }) => (values.length === 0 ? null : slice(values, 0, values.length)),
};

const joins = [
  scalar(
    'array_cat',
    ['anyarray', 'anyarray'],
    'anyarray',
    (_, a: Members | null, b: Members | null) => concatenate(a, b),
    acceptsNull,
  ),
  scalar(
    'array_append',
    ['anyarray', 'anyelement'],
    'anyarray',
    (_, values: Members | null, value: Value) => concatenate(values, [value]),
    acceptsNull,
  ),
  scalar(
    'array_prepend',
    ['anyelement', 'anyarray'],
    'anyarray',
    (_, value: Value, values: Members | null) => concatenate([value], values),
    acceptsNull,
  ),
];

export const arrayFunctions: Library = {
  operators: joins.map((routine) => ({ ...routine, name: '||' })),
  functions: [
    ...joins,
    // The binder calls these three for `a[i]`, `a[i:j]` and `SET a[i] = x`.
    scalar(
      'array_subscript',
      ['anyarray', int4],
      'anyelement',
      (_, values: Members, i: number) => values[i - 1] ?? null,
    ),
    scalar('array_slice', ['anyarray', int4, int4], 'anyarray', (_, values: Members, low: number, high: number) =>
      slice(values, low - 1, high),
    ),
    scalar('array_assign', ['anyarray', int4, 'anyelement'], 'anyarray', assign, acceptsNull),
    scalar('cardinality', ['anyarray'], int4, (_, values: Members) => values.length),
    ...['array_length', 'array_upper'].map((name) =>
      scalar(name, ['anyarray', int4], int4, (_, values: Members, dimension: number) => lengthOf(values, dimension)),
    ),
    scalar(
      'array_lower',
      ['anyarray', int4],
      int4,
      (_, values: Members, dimension: number) => lengthOf(values, dimension) && 1,
    ),
    scalar('array_ndims', ['anyarray'], int4, (_, values: Members) => lengthOf(values) && 1),
    scalar('array_dims', ['anyarray'], text, (_, values: Members) => lengthOf(values) && `[1:${values.length}]`),
    scalar('array_fill', ['anyelement', int4Array], 'anyarray', fill, acceptsNull),
    scalar('array_fill', ['anyelement', int4Array, int4Array], 'anyarray', fill, acceptsNull),
    scalar('array_reverse', ['anyarray'], 'anyarray', (_, values: Members) => checkedArray(values.toReversed())),
    scalar('trim_array', ['anyarray', int4], 'anyarray', trim),
    setOf('unnest', ['anyarray'], 'anyelement', (_, values: Members) => rowsOf(values)),
    setOf('generate_subscripts', ['anyarray', int4], int4, subscripts),
    setOf('generate_subscripts', ['anyarray', int4, bool], int4, subscripts),
    { ...aggregate('array_agg', ['anyelement'], 'anyarray', collect), acceptsNull: true },
  ],
};
