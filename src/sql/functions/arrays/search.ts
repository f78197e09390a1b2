// What compares an array's elements: containment, searching, replacing and sorting.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { spend, Work } from '../../../base/task.ts';
import { elementOf } from '../../types/array.ts';
import { type ArrayValue, dimensionsOf, mapElements, shaped, subscriptError } from '../../types/array-shape.ts';
import { approximateBytes, checkedArray } from '../../types/array-size.ts';
import { collated } from '../../types/collated.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import type { Datum, Type, Value } from '../../types/type.ts';
import { orderOf } from '../aggregates/general.ts';
import type { Formal, Library, ScalarRoutine } from '../routine.ts';
import { itemPlaces, withItems } from './shape.ts';

const { bool, int4, jsonb } = Types;
const STEPS_PER_COMPARISON = 12;
const STEPS_PER_PARSED_BYTE = 8;

type Compare = (a: Datum, b: Datum) => number;

/** The comparison for one call, which counts its work. */
function comparer(element: Type): Compare {
  const { compare } = orderOf(element);
  const work = new Work();
  const mayParse = element === jsonb || element.fields !== undefined;
  return (a, b) => {
    const [left, right] = [approximateBytes(a), approximateBytes(b)];
    work.add(STEPS_PER_COMPARISON + (mayParse ? STEPS_PER_PARSED_BYTE * (left + right) : Math.min(left, right) >> 4));
    return compare(a, b);
  };
}

/** Declares a routine whose first argument is an array, and whose body is given the comparison of its elements. */
function comparing(
  name: string,
  args: readonly Formal[],
  result: Formal,
  body: (compare: Compare, ...args: never[]) => Value,
): ScalarRoutine {
  const bind: ScalarRoutine['bind'] = (types) => {
    const element = collated(elementOf(types.args[0]), types.sorting);
    return (_, ...values) => {
      if (values[0] === null) return null;
      // NULLs are passed over without a comparison, but not for free.
      for (const value of values as Value[]) if (Array.isArray(value)) spend(value.length >> 3);
      return body(comparer(element), ...values);
    };
  };
  // An element to look for may be NULL.
  const acceptsNull = args.includes('anyelement');
  return { kind: 'scalar', name, args: ['anyarray', ...args], result, acceptsNull, bind };
}

function present(values: ArrayValue): Datum[] {
  return values.filter((value) => value !== null);
}

/** -1 if it is not there. */
function indexIn(sorted: readonly Datum[], value: Value, compare: Compare): number {
  for (let low = 0, high = sorted.length; value !== null && low < high; ) {
    const middle = (low + high) >> 1;
    const sign = compare(value, sorted[middle]);
    if (sign === 0) return middle;
    if (sign < 0) high = middle;
    else low = middle + 1;
  }
  return -1;
}

function overlaps(compare: Compare, a: ArrayValue, b: ArrayValue): boolean {
  const [few, many] = a.length < b.length ? [a, b] : [b, a];
  const sorted = present(few).sort(compare);
  return many.some((value) => indexIn(sorted, value, compare) >= 0);
}

/** Only the shorter array is sorted. */
function contains(compare: Compare, whole: ArrayValue, part: ArrayValue): boolean {
  if (part.includes(null)) return false;
  if (whole.length <= part.length) {
    const sorted = present(whole).sort(compare);
    return part.every((value) => indexIn(sorted, value, compare) >= 0);
  }
  const wanted = present(part)
    .sort(compare)
    .filter((value, i, sorted) => i === 0 || compare(value, sorted[i - 1]) !== 0);
  const found = new Set<number>();
  for (let i = 0; i < whole.length && found.size < wanted.length; i++) {
    const index = indexIn(wanted, whole[i], compare);
    if (index >= 0) found.add(index);
  }
  return found.size === wanted.length;
}

function isSame(compare: Compare, a: Value, b: Value): boolean {
  return a === null || b === null ? a === b : compare(a, b) === 0;
}

/** The first subscript of an array that must have one dimension at most. */
function lowerBoundOf({ dimensions }: ArrayValue, action: string): number {
  if (!dimensions || dimensions.length === 1) return dimensions?.[0].lower ?? 1;
  throw new SqlError(SqlState.featureNotSupported, `${action} multidimensional arrays is not supported`);
}

function position(compare: Compare, values: ArrayValue, wanted: Value, start?: number | null): number | null {
  const lower = lowerBoundOf(values, 'searching for elements in');
  if (start === null) throw new SqlError(SqlState.nullValueNotAllowed, 'initial position must not be null');
  const index = values.findIndex((value, i) => i + lower >= (start ?? lower) && isSame(compare, value, wanted));
  return index < 0 ? null : index + lower;
}

function positions(compare: Compare, values: ArrayValue, wanted: Value): ArrayValue {
  const lower = lowerBoundOf(values, 'searching for elements in');
  return values.map((_, i) => i + lower).filter((at) => isSame(compare, values[at - lower], wanted));
}

function remove(compare: Compare, values: ArrayValue, unwanted: Value): ArrayValue {
  const lower = lowerBoundOf(values, 'removing elements from');
  const kept = values.filter((value) => !isSame(compare, value, unwanted));
  return checkedArray(shaped(kept, [{ lower, length: kept.length }]));
}

function replace(compare: Compare, values: ArrayValue, from: Value, to: Value): ArrayValue {
  return checkedArray(mapElements(values, (value) => (isSame(compare, value, from) ? to : value)));
}

function sort(compare: Compare, values: ArrayValue, descending = false, nullsFirst = descending): ArrayValue {
  if (dimensionsOf(values).length > 1) {
    const places = Array.from(itemPlaces(values));
    const size = values.length / places.length;
    const compareItems = (a: number, b: number): number => {
      spend(1 + (size >> 2));
      for (let at = 0; at < size; at++) {
        const left = values[a * size + at];
        const right = values[b * size + at];
        if (left === right) continue;
        const sign =
          left === null || right === null ? Number(left === null) - Number(right === null) : compare(left, right);
        if (sign !== 0) return sign;
      }
      return 0;
    };
    return withItems(values, places.sort(descending ? (a, b) => compareItems(b, a) : compareItems));
  }
  const sorted: Value[] = present(values).sort(descending ? (a, b) => compare(b, a) : compare);
  const nulls: Value[] = Array(values.length - sorted.length).fill(null);
  return checkedArray(shaped(nullsFirst ? nulls.concat(sorted) : sorted.concat(nulls), values.dimensions));
}

/** How many of the thresholds, which must be in order, are not above the value. */
const bindBucket: ScalarRoutine['bind'] =
  ({ args: [plain], sorting }) =>
  (_, value: Datum, thresholds: ArrayValue) => {
    const element = collated(plain, sorting);
    spend(thresholds.length >> 3);
    if (dimensionsOf(thresholds).length > 1) throw subscriptError('thresholds must be one-dimensional array');
    if (thresholds.includes(null))
      throw new SqlError(SqlState.nullValueNotAllowed, 'thresholds array must not contain NULLs');
    const compare = comparer(element);
    const above = thresholds.findIndex((threshold) => compare(threshold as Datum, value) > 0);
    return above < 0 ? thresholds.length : above;
  };

export const arraySearches: Library = {
  operators: [
    comparing('@>', ['anyarray'], bool, contains),
    comparing('<@', ['anyarray'], bool, (compare, part: ArrayValue, whole: ArrayValue) =>
      contains(compare, whole, part),
    ),
    comparing('&&', ['anyarray'], bool, overlaps),
  ],
  functions: [
    comparing('array_position', ['anyelement'], int4, position),
    comparing('array_position', ['anyelement', int4], int4, position),
    comparing('array_positions', ['anyelement'], arrayOf(int4), positions),
    comparing('array_remove', ['anyelement'], 'anyarray', remove),
    comparing('array_replace', ['anyelement', 'anyelement'], 'anyarray', replace),
    {
      kind: 'scalar',
      name: 'width_bucket',
      args: ['anyelement', 'anyarray'],
      result: int4,
      collates: 'order',
      bind: bindBucket,
    },
    ...[[], [bool], [bool, bool]].map((flags) => ({
      ...comparing('array_sort', flags, 'anyarray', sort),
      collates: 'order' as const,
    })),
  ],
};
