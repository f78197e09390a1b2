// Arrays and records share their members, so a cheap one can stand for far more bytes than we could ever write.

import { LIMITS, overLimit } from '../../base/limits.ts';
import { spend } from '../../base/task.ts';
import type { Value } from './type.ts';

/** About what a value takes when written out. Fixed-size values count as eight bytes. */
export function approximateBytes(value: Value): number {
  if (typeof value === 'string') return value.length + 1;
  if (typeof value !== 'object') return 8;
  if (!Array.isArray(value)) return Buffer.isBuffer(value) ? value.length + 1 : 8;
  spend(value.length >> 3);
  let bytes = 1;
  for (let i = 0; i < value.length; i++) bytes += approximateBytes(value[i]);
  return bytes;
}

export function checkElementCount(count: number): void {
  if (count > LIMITS.arrayElements) throw overLimit('the number of array elements', count, LIMITS.arrayElements);
}

export function checkCompositeBytes(bytes: number): void {
  if (bytes > LIMITS.valueBytes) throw overLimit('the size in bytes of an array or record', bytes, LIMITS.valueBytes);
}

/** Returns the array if it is within the limits. */
export function checkedArray<Elements extends readonly Value[]>(elements: Elements): Elements {
  checkElementCount(elements.length);
  checkCompositeBytes(approximateBytes(elements));
  return elements;
}

/** What the heap takes for an element that an aggregate collects, beyond its characters: its slots in the state and the result. */
export const ELEMENT_OVERHEAD_BYTES = 48;
