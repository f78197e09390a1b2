// What the binder calls for `a[i]` and `a[i:j]`, and for assigning to them.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { spend } from '../../../base/task.ts';
import {
  type ArrayValue,
  checkedSize,
  type Dimension,
  dimensionsOf,
  shaped,
  sizeOf,
  subscriptError,
  upperOf,
} from '../../types/array-shape.ts';
import { checkedArray } from '../../types/array-size.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Value } from '../../types/type.ts';
import { type CallFrame, type Library, type ScalarRoutine, scalar } from '../routine.ts';

const { int4, int8 } = Types;

/** Stands for a bound of a slice that was not written. No subscript is this large. */
export const OMITTED_BOUND = 2 ** 32;

/** -1 if the array has no such element. */
function offsetOf(dimensions: readonly Dimension[], subscripts: readonly number[]): number {
  if (subscripts.length !== dimensions.length) return -1;
  let offset = 0;
  for (const [i, { lower, length }] of dimensions.entries()) {
    if (subscripts[i] < lower || subscripts[i] >= lower + length) return -1;
    offset = offset * length + subscripts[i] - lower;
  }
  return offset;
}

function elementAt(_: CallFrame, array: ArrayValue, ...subscripts: number[]): Value {
  return array[offsetOf(dimensionsOf(array), subscripts)] ?? null;
}

function singleElementAt(context: CallFrame, array: ArrayValue, subscript: number): Value {
  return array.dimensions ? elementAt(context, array, subscript) : (array[subscript - 1] ?? null);
}

/** The offset of each element of `part`, in order. It must lie within `whole`. */
function offsetsOf(whole: readonly Dimension[], part: readonly Dimension[]): number[] {
  let offsets = [0];
  for (const [i, { lower, length }] of part.entries()) {
    const inner: number[] = [];
    for (const outer of offsets) {
      const first = outer * whole[i].length + lower - whole[i].lower;
      for (let step = 0; step < length; step++) inner.push(first + step);
    }
    spend(inner.length >> 3);
    offsets = inner;
  }
  return offsets;
}

/** `bounds` has a lower and an upper bound for each dimension. Dimensions past them are taken whole. */
function boundsOf(dimensions: readonly Dimension[], bounds: readonly number[]): Dimension[] {
  const bound = (at: number, otherwise: number): number =>
    (bounds[at] ?? OMITTED_BOUND) === OMITTED_BOUND ? otherwise : bounds[at];
  return dimensions.map((dimension, i) => {
    const lower = bound(2 * i, dimension.lower);
    return { lower, length: bound(2 * i + 1, upperOf(dimension)) - lower + 1 };
  });
}

export function slice(array: ArrayValue, bounds: readonly number[]): ArrayValue {
  const dimensions = dimensionsOf(array);
  if (bounds.length > 2 * dimensions.length) return [];
  const part = boundsOf(dimensions, bounds).map((wanted, i) => {
    const lower = Math.max(wanted.lower, dimensions[i].lower);
    return { lower, length: Math.min(upperOf(wanted), upperOf(dimensions[i])) - lower + 1 };
  });
  if (part.some(({ length }) => length <= 0)) return [];
  if (part.length === 1) {
    const start = part[0].lower - dimensions[0].lower;
    spend(part[0].length >> 4);
    return array.slice(start, start + part[0].length);
  }
  const elements = offsetsOf(dimensions, part).map((offset) => array[offset]);
  return shaped(
    elements,
    part.map(({ length }) => ({ lower: 1, length })),
  );
}

function required(subscripts: readonly (number | null)[]): readonly number[] {
  if (!subscripts.includes(null)) return subscripts as readonly number[];
  throw new SqlError(SqlState.nullValueNotAllowed, 'array subscript in assignment must not be null');
}

/** Puts `source` at `part`. Only an array of one dimension grows to hold it, with NULL in any gap. */
function overwrite(array: ArrayValue, part: readonly Dimension[], source: readonly Value[]): ArrayValue {
  const old = array.length === 0 ? part : dimensionsOf(array);
  const dimensions = old.map((dimension, i) => {
    const lower = Math.min(dimension.lower, part[i].lower);
    const length = Math.max(upperOf(dimension), upperOf(part[i])) - lower + 1;
    if (old.length > 1 && length > dimension.length) throw subscriptError('array subscript out of range');
    return { lower, length };
  });
  const size = checkedSize(dimensions);
  if (source.length < sizeOf(part)) throw subscriptError('source array too small');
  if (size === 0) return [];
  const before = old[0].lower - dimensions[0].lower;
  const nulls = (count: number): Value[] => Array(count).fill(null);
  const elements = nulls(before).concat(array, nulls(size - before - array.length));
  for (const [i, offset] of offsetsOf(dimensions, part).entries()) elements[offset] = source[i];
  return checkedArray(shaped(elements, dimensions));
}

function assignElement(
  _: CallFrame,
  array: ArrayValue | null,
  value: Value,
  ...written: (number | null)[]
): ArrayValue {
  const part = required(written).map((lower) => ({ lower, length: 1 }));
  if (array?.length && dimensionsOf(array).length !== part.length)
    throw subscriptError('wrong number of array subscripts');
  return overwrite(array ?? [], part, [value]);
}

function assignSlice(
  _: CallFrame,
  array: ArrayValue | null,
  source: ArrayValue | null,
  ...written: (number | null)[]
): ArrayValue | null {
  const bounds = checkedPairs(required(written));
  if (source === null) return array;
  if (!array?.length) {
    if (bounds.includes(OMITTED_BOUND)) {
      throw subscriptError(
        'array slice subscript must provide both boundaries',
        'When assigning to a slice of an empty array value, slice boundaries must be fully specified.',
      );
    }
    return overwrite([], boundsOf(Array(bounds.length / 2).fill({ lower: 1, length: 0 }), bounds), source);
  }
  const dimensions = dimensionsOf(array);
  if (bounds.length > 2 * dimensions.length) throw subscriptError('wrong number of array subscripts');
  const part = boundsOf(dimensions, bounds);
  if (part.some(({ length }) => length <= 0)) throw subscriptError('upper bound cannot be less than lower bound');
  return overwrite(array, part, source);
}

const subscript: ScalarRoutine = {
  ...scalar('array_subscript', ['anyarray', int4], 'anyelement', elementAt, { variadic: true }),
  bind: ({ args }) => (args.length === 2 ? singleElementAt : elementAt),
};
const assigning = { variadic: true, acceptsNull: true };

export const arraySubscripts: Library = {
  functions: [
    subscript,
    scalar(
      'array_slice',
      ['anyarray', int8],
      'anyarray',
      (_, array: ArrayValue, ...bounds: number[]) => slice(array, checkedPairs(bounds)),
      { variadic: true },
    ),
    scalar('array_assign', ['anyarray', 'anyelement', int4], 'anyarray', assignElement, assigning),
    scalar('array_assign_slice', ['anyarray', 'anyarray', int8], 'anyarray', assignSlice, assigning),
  ],
};

/** These functions can also be called by name, with any arguments. */
function checkedPairs(bounds: readonly number[]): readonly number[] {
  if (bounds.length % 2 === 0 && bounds.every((bound) => bound === OMITTED_BOUND || bound === (Number(bound) | 0)))
    return bounds;
  throw subscriptError('a slice needs two integer bounds for each dimension');
}
