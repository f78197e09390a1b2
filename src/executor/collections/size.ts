// Estimates of the memory that values take while they are JavaScript objects.

import { spend } from '../../base/task.ts';
import type { Value } from '../../sql/types/type.ts';

const SLOT_BYTES = 8;
const SLOTS_PER_UNIT = 16;

export function sizeOfValue(value: Value): number {
  if (typeof value === 'string') return SLOT_BYTES + value.length;
  if (typeof value !== 'object' || value === null) return SLOT_BYTES;
  if (ArrayBuffer.isView(value)) return SLOT_BYTES + value.byteLength;
  return SLOT_BYTES + sizeOfRow(Array.isArray(value) ? value : Object.values(value));
}

export function sizeOfRow(row: readonly Value[]): number {
  let bytes = 0;
  for (let slot = 0; slot < row.length; slot++) bytes += sizeOfValue(row[slot]);
  if (row.length > SLOTS_PER_UNIT) spend(Math.floor(row.length / SLOTS_PER_UNIT));
  return bytes;
}

/** The units of `sliceOver` for encoding, decoding or hashing this many bytes. */
export function unitsOfBytes(bytes: number): number {
  return 1 + (bytes >> 7);
}
