// The dimensions of an array. A value is a flat list of its elements, in which the last subscript varies fastest, so
// code that cares only for the elements needs nothing from here.

import { SqlError, SqlState } from '../../base/errors.ts';
import { checkElementCount } from './array-size.ts';
import type { Value } from './type.ts';

export interface Dimension {
  readonly lower: number;
  readonly length: number;
}

/** `dimensions` is absent from an empty array, and from one of one dimension that starts at 1. */
export type ArrayValue = readonly Value[] & { readonly dimensions?: readonly Dimension[] };

export const MOST_DIMENSIONS = 6;
export const MAX_SUBSCRIPT = 2 ** 31 - 1;

/** An empty array has none. */
export function dimensionsOf(array: ArrayValue): readonly Dimension[] {
  return array.dimensions ?? (array.length === 0 ? [] : [{ lower: 1, length: array.length }]);
}

export function upperOf({ lower, length }: Dimension): number {
  return lower + length - 1;
}

/** Makes an array of `elements`, which must be a new list that nothing else holds. */
export function shaped(elements: Value[], dimensions: readonly Dimension[] | undefined): ArrayValue {
  if (!dimensions || elements.length === 0 || (dimensions.length === 1 && dimensions[0].lower === 1)) return elements;
  return Object.assign(elements, { dimensions });
}

export function mapElements(array: ArrayValue, change: (element: Value, index: number) => Value): ArrayValue {
  return shaped(array.map(change), array.dimensions);
}

export function checkDimensionCount(count: number): void {
  if (count <= MOST_DIMENSIONS) return;
  const message = `number of array dimensions (${count}) exceeds the maximum allowed (${MOST_DIMENSIONS})`;
  throw new SqlError(SqlState.programLimitExceeded, message);
}

/** How many elements an array of these dimensions has. Throws if there can be no such array. */
export function checkedSize(dimensions: readonly Dimension[]): number {
  checkDimensionCount(dimensions.length);
  if (dimensions.some(({ length }) => length < 0)) {
    throw new SqlError(SqlState.programLimitExceeded, 'the length of an array cannot be negative');
  }
  const size = dimensions.length === 0 ? 0 : sizeOf(dimensions);
  checkElementCount(size);
  for (const { lower, length } of dimensions) {
    if (lower + length <= MAX_SUBSCRIPT) continue;
    throw new SqlError(SqlState.programLimitExceeded, `array lower bound is too large: ${lower}`);
  }
  return size;
}

export function sizeOf(dimensions: readonly Dimension[]): number {
  return dimensions.reduce((size, { length }) => size * length, 1);
}

export function sameDimensions(a: readonly Dimension[], b: readonly Dimension[]): boolean {
  return a.length === b.length && a.every(({ lower, length }, i) => lower === b[i].lower && length === b[i].length);
}

/** As `[1:2][0:3]`. */
export function describeDimensions(dimensions: readonly Dimension[]): string {
  return dimensions.map((dimension) => `[${dimension.lower}:${upperOf(dimension)}]`).join('');
}

/** How many inner lists end before the element at `index`, and so begin again with it. At 0, all of them. */
export function listsStartingAt({ dimensions }: ArrayValue, index: number): number {
  if (!dimensions) return 0;
  let lists = 0;
  for (let size = 1; lists < dimensions.length - 1; lists++) {
    size *= dimensions[dimensions.length - 1 - lists].length;
    if (index % size !== 0) break;
  }
  return lists;
}

export function subscriptError(message: string, detail?: string): SqlError {
  return new SqlError(SqlState.arraySubscriptError, message, { detail });
}

/** Collects arrays of one shape as the items of an array with one more dimension, as `array_agg` does. */
export class ArrayStack {
  private readonly elements: Value[] = [];
  private inner: readonly Dimension[] = [];
  count = 0;

  add(array: ArrayValue | null): void {
    if (array === null) throw new SqlError(SqlState.nullValueNotAllowed, 'cannot accumulate null arrays');
    if (this.count === 0) {
      if (array.length === 0) throw subscriptError('cannot accumulate empty arrays');
      this.inner = dimensionsOf(array);
      checkDimensionCount(this.inner.length + 1);
    } else if (!sameDimensions(this.inner, dimensionsOf(array))) {
      throw subscriptError('cannot accumulate arrays of different dimensionality');
    }
    checkElementCount(this.elements.length + array.length);
    for (const element of array) this.elements.push(element);
    this.count++;
  }

  finish(): ArrayValue {
    return shaped(this.elements.slice(), [{ lower: 1, length: this.count }, ...this.inner]);
  }
}
