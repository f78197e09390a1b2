// What the cells of a B+tree hold.
//
//   branch: the lowest key that the child may have; the child's id u48
//   leaf:   the key; the stamp u32, then the value, or else its first overflow page u48 and its length u32
//
// The stamp is the low bits of the position of the commit that wrote the entry. A value's overflow pages have
// consecutive ids, so they can be freed without being read.

import { copyBytes, type Span } from '../../base/bytes.ts';
import { spend } from '../../base/task.ts';
import type { ReadAhead } from '../contract.ts';
import { PAGE_BYTES } from '../contract.ts';
import {
  CELL_HEADER_BYTES,
  cellAt,
  cellCount,
  cellEnd,
  copyOverflow,
  OVERFLOWS,
  PAGE_CAPACITY,
  payloadStart,
  SLOT_BYTES,
  search,
  setUint16,
  uint16,
} from '../pages/page.ts';
import type { PageSource } from '../pages/pager.ts';

export const STAMP_BYTES = 4;
const ID_BYTES = 6;
const REFERENCE_BYTES = ID_BYTES + 4;
const LEAF_OVERHEAD_BYTES = SLOT_BYTES + CELL_HEADER_BYTES + STAMP_BYTES;

/** A value on overflow pages. */
export interface Overflow {
  readonly firstId: number;
  readonly length: number;
}

/** No entry takes more than half a page, so splitting in two always makes room. */
export function fitsInLeaf(keyBytes: number, valueBytes: number): boolean {
  return LEAF_OVERHEAD_BYTES + keyBytes + valueBytes <= PAGE_CAPACITY / 2;
}

export function overflowPages(valueBytes: number): number {
  return Math.ceil(valueBytes / PAGE_CAPACITY);
}

/** The share of pages, in bytes, that an entry takes when its leaf is full of others like it. */
export function footprintBytes(keyBytes: number, valueBytes: number): number {
  const inline = fitsInLeaf(keyBytes, valueBytes);
  const perLeaf = Math.floor(
    PAGE_CAPACITY / (LEAF_OVERHEAD_BYTES + keyBytes + (inline ? valueBytes : REFERENCE_BYTES)),
  );
  return Math.ceil(PAGE_BYTES / perLeaf) + (inline ? 0 : overflowPages(valueBytes) * PAGE_BYTES);
}

function idAt(bytes: Buffer, at: number): number {
  const low = uint16(bytes, at) | (bytes[at + 2] << 16);
  const high = uint16(bytes, at + 3) | (bytes[at + 5] << 16);
  return high === 0 ? low : high * 2 ** 24 + low;
}

export function childAt(branch: Buffer, index: number): number {
  return idAt(branch, payloadStart(branch, cellAt(branch, index)));
}

export function setChild(branch: Buffer, index: number, id: number): void {
  branch.writeUIntLE(id, payloadStart(branch, cellAt(branch, index)), ID_BYTES);
}

/** The index of the child whose range has the key. */
export function childIndex(branch: Buffer, key: Span): number {
  const found = search(branch, key);
  return found < 0 ? ~found - 1 : found;
}

/** Where a key of this child lies between its lowest key and the next child's, from 0 to 1. Negative if unknown. */
export function placeInChild(branch: Buffer, index: number, key: Span): number {
  if (index === 0 || index + 1 >= cellCount(branch)) return -1;
  const low = cellAt(branch, index);
  const high = cellAt(branch, index + 1);
  const lowEnd = payloadStart(branch, low);
  let lowAt = low + CELL_HEADER_BYTES;
  let highAt = high + CELL_HEADER_BYTES;
  let keyAt = key.start;
  for (; lowAt < lowEnd && branch[lowAt] === branch[highAt]; keyAt++, lowAt++) highAt++;
  const least = leadingNumber(branch, lowAt, lowEnd);
  const width = leadingNumber(branch, highAt, payloadStart(branch, high)) - least;
  return width > 0 ? (leadingNumber(key.bytes, keyAt, key.end) - least) / width : -1;
}

function leadingNumber(bytes: Buffer, start: number, end: number): number {
  let number = 0;
  for (let at = start; at < start + 3; at++) number = (number << 8) | (at < end ? bytes[at] : 0);
  return number;
}

export function stampOf(leaf: Buffer, cell: number): number {
  return leaf.readInt32LE(payloadStart(leaf, cell));
}

export function overflowOf(leaf: Buffer, cell: number): Overflow | undefined {
  if (uint16(leaf, cell + 2) < OVERFLOWS) return undefined;
  const at = payloadStart(leaf, cell) + STAMP_BYTES;
  return { firstId: idAt(leaf, at), length: leaf.readUInt32LE(at + ID_BYTES) };
}

export function inlineValue(leaf: Buffer, cell: number): Span {
  return { bytes: leaf, start: payloadStart(leaf, cell) + STAMP_BYTES, end: cellEnd(leaf, cell) };
}

export function readOverflow(
  pager: PageSource,
  { firstId, length }: Overflow,
  resident: boolean,
  ahead?: ReadAhead,
): Buffer {
  pager.require(firstId, overflowPages(length), resident, ahead);
  const value = Buffer.allocUnsafe(length);
  for (let id = firstId, at = 0; at < length; id++, at += PAGE_CAPACITY) {
    copyOverflow(pager.read(id, resident).page, value, at);
  }
  spend(length >> 9);
  return value;
}

/** The cell that is about to be inserted. Each of the functions below replaces it. */
export const newCell = Buffer.allocUnsafeSlow(PAGE_BYTES);

function startCell({ bytes, start, end }: Span, payloadField: number): number {
  setUint16(newCell, 0, end - start);
  setUint16(newCell, 2, payloadField);
  copyBytes(bytes, start, end, newCell, CELL_HEADER_BYTES);
  return CELL_HEADER_BYTES + end - start;
}

export function newEntryBytes(): number {
  return cellEnd(newCell, 0) + SLOT_BYTES;
}

export function makeBranchCell(key: Span, childId: number): void {
  newCell.writeUIntLE(childId, startCell(key, ID_BYTES), ID_BYTES);
}

export function makeLeafCell(key: Span, position: number, { bytes, start, end }: Span): void {
  const at = newCell.writeInt32LE(position | 0, startCell(key, STAMP_BYTES + end - start));
  copyBytes(bytes, start, end, newCell, at);
}

export function makeOverflowCell(key: Span, position: number, { firstId, length }: Overflow): void {
  const at = newCell.writeInt32LE(position | 0, startCell(key, (STAMP_BYTES + REFERENCE_BYTES) | OVERFLOWS));
  newCell.writeUInt32LE(length, newCell.writeUIntLE(firstId, at, ID_BYTES));
}
