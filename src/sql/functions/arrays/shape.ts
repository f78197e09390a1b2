// Building arrays, measuring them and taking them apart by position.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { spend } from '../../../base/task.ts';
import {
  ArrayStack,
  type ArrayValue,
  checkedSize,
  type Dimension,
  describeDimensions,
  dimensionsOf,
  sameDimensions,
  shaped,
  subscriptError,
  upperOf,
} from '../../types/array-shape.ts';
import {
  approximateBytes,
  checkCompositeBytes,
  checkElementCount,
  checkedArray,
  ELEMENT_OVERHEAD_BYTES,
} from '../../types/array-size.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import type { Row, Value } from '../../types/type.ts';
import { type Accumulator, aggregate, type CallFrame, type Library, type Routine, scalar, setOf } from '../routine.ts';
import { OMITTED_BOUND, slice } from './subscripts.ts';

const { bool, int4, text } = Types;
const int4Array = arrayOf(int4);
const acceptsNull = { acceptsNull: true };

function incompatible(detail: string): SqlError {
  return subscriptError('cannot concatenate incompatible arrays', detail);
}

/** Either may have one dimension fewer, and is then one more item of the other. */
function concatenate(a: ArrayValue | null, b: ArrayValue | null): ArrayValue | null {
  if (!a?.length || !b?.length) return a?.length ? a : (b ?? a);
  if (!a.dimensions && !b.dimensions) return checkedArray(a.concat(b));
  const [left, right] = [dimensionsOf(a), dimensionsOf(b)];
  if (Math.abs(left.length - right.length) > 1) {
    throw incompatible(`Arrays of ${left.length} and ${right.length} dimensions are not compatible for concatenation.`);
  }
  const [[first, ...inner], other] = left.length >= right.length ? [left, right] : [right, left];
  const isItem = other.length === inner.length;
  if (!sameDimensions(inner, isItem ? other : other.slice(1))) {
    throw incompatible(
      `Arrays with differing ${isItem ? '' : 'element '}dimensions are not compatible for concatenation.`,
    );
  }
  const dimensions = [{ lower: first.lower, length: first.length + (isItem ? 1 : other[0].length) }, ...inner];
  checkedSize(dimensions);
  return checkedArray(shaped(a.concat(b), dimensions));
}

/** The array keeps its lower bound, whichever end the element goes to. */
function extend(array: ArrayValue | null, value: Value, end: 'first' | 'last'): ArrayValue {
  const old = array ?? [];
  const elements = checkedArray(end === 'last' ? old.concat([value]) : [value].concat(old));
  if (!old.dimensions) return elements;
  if (old.dimensions.length > 1)
    throw new SqlError(SqlState.dataException, 'argument must be empty or one-dimensional array');
  const dimensions = [{ lower: old.dimensions[0].lower, length: elements.length }];
  checkedSize(dimensions);
  return shaped(elements, dimensions);
}

/** `ARRAY[a, b]` of arrays. If all are NULL or empty, so is the result. */
function stack(_: CallFrame, ...arrays: (ArrayValue | null)[]): ArrayValue {
  if (arrays.every((array) => !array?.length)) return [];
  const inner = dimensionsOf(arrays[0] ?? []);
  const result = new ArrayStack();
  for (const array of arrays) {
    if (!array?.length || !sameDimensions(inner, dimensionsOf(array))) {
      throw subscriptError('multidimensional arrays must have array expressions with matching dimensions');
    }
    result.add(array);
  }
  return checkedArray(result.finish());
}

function fill(_: CallFrame, value: Value, lengths: ArrayValue | null, lowerBounds?: ArrayValue | null): ArrayValue {
  if (!lengths || lowerBounds === null) {
    throw new SqlError(SqlState.nullValueNotAllowed, 'dimension array or low bound array cannot be null');
  }
  for (const list of [lengths, lowerBounds ?? lengths]) {
    if (dimensionsOf(list).length > 1)
      throw subscriptError('wrong number of array subscripts', 'Dimension array must be one dimensional.');
    if (list.includes(null)) throw new SqlError(SqlState.nullValueNotAllowed, 'dimension values cannot be null');
    if (list.length !== lengths.length) {
      throw subscriptError(
        'wrong number of array subscripts',
        'Low bound array has different size than dimensions array.',
      );
    }
  }
  const dimensions = lengths.map((length, i) => ({ lower: lowerBounds?.[i] ?? 1, length }) as Dimension);
  const size = checkedSize(dimensions);
  checkCompositeBytes(size * approximateBytes(value));
  spend(size >> 4);
  return shaped(Array(size).fill(value), dimensions);
}

function trim(_: CallFrame, array: ArrayValue, count: number): ArrayValue {
  const [first = { lower: 1, length: 0 }] = dimensionsOf(array);
  if (count >= 0 && count <= first.length) return slice(array, [OMITTED_BOUND, upperOf(first) - count]);
  throw subscriptError(`number of elements to trim must be between 0 and ${first.length}`);
}

/** An array's items are what its first subscript counts: its elements, or with more dimensions its inner arrays. */
export function itemPlaces(array: ArrayValue): Int32Array {
  const places = new Int32Array(dimensionsOf(array)[0]?.length ?? 0);
  for (let i = 0; i < places.length; i++) places[i] = i;
  return places;
}

/** The array with only the items at these places, in this order. */
export function withItems(array: ArrayValue, places: ArrayLike<number>, lower?: number): ArrayValue {
  const [first, ...inner] = dimensionsOf(array);
  const size = first ? array.length / first.length : 0;
  const elements: Value[] = [];
  spend(array.length >> 1);
  for (let i = 0; i < places.length; i++) for (let at = 0; at < size; at++) elements.push(array[places[i] * size + at]);
  return checkedArray(shaped(elements, first && [{ lower: lower ?? first.lower, length: places.length }, ...inner]));
}

function reverse(_: CallFrame, array: ArrayValue): ArrayValue {
  return array.dimensions ? withItems(array, itemPlaces(array).reverse()) : checkedArray(array.toReversed());
}

/** Without a count, all the items are shuffled and keep their bounds. */
function sample(_: CallFrame, array: ArrayValue, count?: number): ArrayValue {
  const places = itemPlaces(array);
  if (count !== undefined && (count < 0 || count > places.length)) {
    throw new SqlError(SqlState.invalidParameterValue, `sample size must be between 0 and ${places.length}`);
  }
  for (let i = 0; i < (count ?? places.length); i++) {
    const other = i + Math.floor(Math.random() * (places.length - i));
    const place = places[other];
    places[other] = places[i];
    places[i] = place;
  }
  return withItems(array, places.subarray(0, count), count === undefined ? undefined : 1);
}

function measure(name: string, pick: (dimension: Dimension) => number): Routine {
  return scalar(name, ['anyarray', int4], int4, (_, array: ArrayValue, position: number) => {
    const dimension = dimensionsOf(array)[position - 1];
    return dimension ? pick(dimension) : null;
  });
}

export function* rowsOf(values: Iterable<Value>): Iterable<Row> {
  for (const value of values) yield [value];
}

function* subscripts(_: CallFrame, array: ArrayValue, position: number, backwards = false): Iterable<Row> {
  const { lower, length } = dimensionsOf(array)[position - 1] ?? { lower: 1, length: 0 };
  for (let i = 0; i < length; i++) yield [lower + (backwards ? length - 1 - i : i)];
}

const collectArrays: Accumulator<{ arrays: ArrayStack; sizeBytes: number }> = {
  start: () => ({ arrays: new ArrayStack(), sizeBytes: 0 }),
  add(state, { memory }, array: ArrayValue | null) {
    const sizeBytes = approximateBytes(array);
    state.sizeBytes += sizeBytes;
    checkCompositeBytes(state.sizeBytes);
    memory.reserve(ELEMENT_OVERHEAD_BYTES * (array?.length ?? 0) + 2 * sizeBytes);
    state.arrays.add(array);
    return state;
  },
  finish: ({ arrays }) => (arrays.count === 0 ? null : checkedArray(arrays.finish())),
};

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
  finish({ values }) {
    spend(values.length >> 4);
    return values.length === 0 ? null : values.slice();
  },
};

const joins = [
  scalar(
    'array_cat',
    ['anyarray', 'anyarray'],
    'anyarray',
    (_, a: ArrayValue | null, b: ArrayValue | null) => concatenate(a, b),
    acceptsNull,
  ),
  scalar(
    'array_append',
    ['anyarray', 'anyelement'],
    'anyarray',
    (_, values: ArrayValue | null, value: Value) => extend(values, value, 'last'),
    acceptsNull,
  ),
  scalar(
    'array_prepend',
    ['anyelement', 'anyarray'],
    'anyarray',
    (_, value: Value, values: ArrayValue | null) => extend(values, value, 'first'),
    acceptsNull,
  ),
];

export const arrayFunctions: Library = {
  operators: joins.map((routine) => ({ ...routine, name: '||' })),
  functions: [
    ...joins,
    scalar('array_stack', ['anyarray'], 'anyarray', stack, { variadic: true, acceptsNull: true }),
    scalar('cardinality', ['anyarray'], int4, (_, array: ArrayValue) => array.length),
    measure('array_length', ({ length }) => length),
    measure('array_lower', ({ lower }) => lower),
    measure('array_upper', upperOf),
    scalar('array_ndims', ['anyarray'], int4, (_, array: ArrayValue) => dimensionsOf(array).length || null),
    scalar('array_dims', ['anyarray'], text, (_, array: ArrayValue) => describeDimensions(dimensionsOf(array)) || null),
    scalar('array_shuffle', ['anyarray'], 'anyarray', sample, { volatility: 'volatile' }),
    scalar('array_sample', ['anyarray', int4], 'anyarray', sample, { volatility: 'volatile' }),
    scalar('array_fill', ['anyelement', int4Array], 'anyarray', fill, acceptsNull),
    scalar('array_fill', ['anyelement', int4Array, int4Array], 'anyarray', fill, acceptsNull),
    scalar('array_reverse', ['anyarray'], 'anyarray', reverse),
    scalar('trim_array', ['anyarray', int4], 'anyarray', trim),
    setOf('unnest', ['anyarray'], 'anyelement', (_, values: ArrayValue) => rowsOf(values)),
    setOf('generate_subscripts', ['anyarray', int4], int4, subscripts),
    setOf('generate_subscripts', ['anyarray', int4, bool], int4, subscripts),
    { ...aggregate('array_agg', ['anynonarray'], 'anyarray', collect), acceptsNull: true },
    ...[Types.int2vector, Types.oidvector].map((vector) => ({
      ...aggregate('array_agg', [vector], arrayOf(vector), collect),
      acceptsNull: true,
    })),
    { ...aggregate('array_agg', ['anyarray'], 'anyarray', collectArrays), acceptsNull: true },
  ],
};
