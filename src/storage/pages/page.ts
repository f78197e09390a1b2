// The layout of a slotted page. Numbers are little-endian.
//
//   header: kind u16, cell count u16, start of the cells u16, index after the last insertion u16
//   slots:  the offset of each cell, u16, in key order
//   cells:  key length u16, payload length u16, key, payload; packed against the end, with no holes
//
// An overflow page has no slots, and a run of a long value's bytes in place of the cells.

import { type ByteWriter, compareBytes, copyBytes, type Span } from '../../base/bytes.ts';
import { PAGE_BYTES } from '../contract.ts';

export const PageKind = { leaf: 1, branch: 2, overflow: 3 } as const;
export type PageKind = (typeof PageKind)[keyof typeof PageKind];

const COUNT = 2;
const CELLS_START = 4;
const AFTER_INSERTION = 6;
const HEADER_BYTES = 8;
const CACHE_LINE_BYTES = 64;

export const SLOT_BYTES = 2;
export const CELL_HEADER_BYTES = 4;
export const PAGE_CAPACITY = PAGE_BYTES - HEADER_BYTES;

/** Set in a payload's length when the value is on overflow pages. */
export const OVERFLOWS = 0x8000;

export function uint16(bytes: Buffer, at: number): number {
  return bytes[at] | (bytes[at + 1] << 8);
}

export function setUint16(bytes: Buffer, at: number, value: number): void {
  bytes[at] = value;
  bytes[at + 1] = value >> 8;
}

export function formatPage(page: Buffer, kind: PageKind): void {
  setUint16(page, 0, kind);
  setUint16(page, COUNT, 0);
  setUint16(page, CELLS_START, PAGE_BYTES);
  setUint16(page, AFTER_INSERTION, 0);
}

export function kindOf(page: Buffer): PageKind {
  return page[0] as PageKind;
}

export function cellCount(page: Buffer): number {
  return uint16(page, COUNT);
}

function slotAt(index: number): number {
  return HEADER_BYTES + index * SLOT_BYTES;
}

export function cellAt(page: Buffer, index: number): number {
  return uint16(page, HEADER_BYTES + index * SLOT_BYTES);
}

export function payloadStart(page: Buffer, cell: number): number {
  return cell + CELL_HEADER_BYTES + uint16(page, cell);
}

export function cellEnd(page: Buffer, cell: number): number {
  return payloadStart(page, cell) + (uint16(page, cell + 2) & ~OVERFLOWS);
}

export function keyAt(page: Buffer, index: number): Span {
  const cell = cellAt(page, index);
  return { bytes: page, start: cell + CELL_HEADER_BYTES, end: payloadStart(page, cell) };
}

/** The room that a cell and its slot take. */
export function entryBytes(page: Buffer, index: number): number {
  const cell = cellAt(page, index);
  return cellEnd(page, cell) - cell + SLOT_BYTES;
}

export function freeBytes(page: Buffer): number {
  return uint16(page, CELLS_START) - slotAt(cellCount(page));
}

export function usedBytes(page: Buffer): number {
  return PAGE_CAPACITY - freeBytes(page);
}

/** Where `prefetch` leaves its result, so that the compiler keeps the reads. */
const prefetched = new Uint8Array(1);

/** Touches all the cells at once, so that their cache misses overlap: 50 ns an entry in a large scan, not 95. */
export function prefetch(page: Buffer): void {
  let bits = 0;
  for (let at = uint16(page, CELLS_START); at < PAGE_BYTES; at += CACHE_LINE_BYTES) bits |= page[at];
  prefetched[0] = bits;
}

/** Whether an insertion here would directly follow the page's previous one. */
export function continuesRun(page: Buffer, index: number): boolean {
  return index > 0 && index === uint16(page, AFTER_INSERTION);
}

/**
 * The index of the key, or the complement (`~`) of the index where it would go. `likelyPlace`, from 0 to 1, says where
 * to look first: in a leaf that is not in the processor's cache, each look costs as much as all the branches above.
 */
export function search(page: Buffer, { bytes, start, end }: Span, likelyPlace = -1): number {
  let low = 0;
  let high = cellCount(page);
  let guess = Math.min(high - 1, Math.floor(likelyPlace * high + 0.5));
  for (let looks = 0; low < high; looks++) {
    const middle = looks < 2 && guess >= low && guess < high ? guess : (low + high) >> 1;
    const cell = cellAt(page, middle);
    const order = compareBytes(page, cell + CELL_HEADER_BYTES, payloadStart(page, cell), bytes, start, end);
    if (order === 0) return middle;
    if (order < 0) low = middle + 1;
    else high = middle;
    if (guess === middle) guess += order < 0 ? 2 : -2;
  }
  return ~low;
}

/** How many of the page's keys are below this one. */
export function rank(page: Buffer, key: Span, likelyPlace = -1): number {
  const found = search(page, key, likelyPlace);
  return found < 0 ? ~found : found;
}

/** Copies in the cell at `source[cell]`, which the caller knows to fit. */
export function insertCell(page: Buffer, index: number, source: Buffer, cell: number): void {
  const count = cellCount(page);
  const end = cellEnd(source, cell);
  const at = uint16(page, CELLS_START) - (end - cell);
  copyBytes(source, cell, end, page, at);
  if (index < count) page.copyWithin(slotAt(index + 1), slotAt(index), slotAt(count));
  setUint16(page, slotAt(index), at);
  setUint16(page, COUNT, count + 1);
  setUint16(page, CELLS_START, at);
  setUint16(page, AFTER_INSERTION, index + 1);
}

export function removeCell(page: Buffer, index: number): void {
  const count = cellCount(page) - 1;
  const cell = cellAt(page, index);
  const length = cellEnd(page, cell) - cell;
  const cellsStart = uint16(page, CELLS_START);
  page.copyWithin(cellsStart + length, cellsStart, cell);
  page.copyWithin(slotAt(index), slotAt(index + 1), slotAt(count + 1));
  for (let slot = HEADER_BYTES, end = slotAt(count); slot < end; slot += SLOT_BYTES) {
    const offset = uint16(page, slot);
    if (offset < cell) setUint16(page, slot, offset + length);
  }
  setUint16(page, COUNT, count);
  setUint16(page, CELLS_START, cellsStart + length);
  setUint16(page, AFTER_INSERTION, 0);
}

export function appendCells(page: Buffer, source: Buffer, from: number, to: number): void {
  for (let index = from; index < to; index++) insertCell(page, cellCount(page), source, cellAt(source, index));
  setUint16(page, AFTER_INSERTION, 0);
}

const original = Buffer.allocUnsafeSlow(PAGE_BYTES);

export function keepCells(page: Buffer, from: number, to: number): void {
  if (from === 0 && to === cellCount(page)) {
    setUint16(page, AFTER_INSERTION, 0);
    return;
  }
  original.set(page);
  formatPage(page, kindOf(original));
  appendCells(page, original, from, to);
}

export function fillOverflow(page: Buffer, source: Buffer, start: number, end: number): void {
  const at = PAGE_BYTES - (end - start);
  formatPage(page, PageKind.overflow);
  setUint16(page, CELLS_START, at);
  copyBytes(source, start, end, page, at);
}

export function copyOverflow(page: Buffer, target: Buffer, at: number): void {
  page.copy(target, at, uint16(page, CELLS_START));
}

/** Leaves out the free middle, which may still hold another tenant's bytes. */
export function packPage(page: Buffer, writer: ByteWriter): void {
  writer.span({ bytes: page, start: 0, end: slotAt(cellCount(page)) });
  writer.span({ bytes: page, start: uint16(page, CELLS_START), end: PAGE_BYTES });
}

export function unpackPage(packed: Buffer, page: Buffer): void {
  const slotsEnd = slotAt(cellCount(packed));
  packed.copy(page, 0, 0, slotsEnd);
  packed.copy(page, uint16(packed, CELLS_START), slotsEnd);
}
