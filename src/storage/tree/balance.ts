// Moving cells between sibling pages. A branch's first key equals its key in its parent, so branches split and
// merge just as leaves do, and a branch's first cell is never removed.

import type { Span } from '../../base/bytes.ts';
import { spend } from '../../base/task.ts';
import {
  appendCells,
  cellCount,
  continuesRun,
  entryBytes,
  freeBytes,
  insertCell,
  keepCells,
  keyAt,
  kindOf,
  PAGE_CAPACITY,
  PageKind,
  removeCell,
  usedBytes,
} from '../pages/page.ts';
import { childAt, makeBranchCell, newCell, newEntryBytes } from './cell.ts';
import type { TreePages } from './tree-pages.ts';

/** Packing leaves a little room, or the next insertion would undo it. */
const PACKED_BYTES = PAGE_CAPACITY - PAGE_CAPACITY / 32;
const WORTH_PACKING_BYTES = PAGE_CAPACITY / 16;
/** Three pages this full fit in two. */
const SPARSE_BYTES = (PACKED_BYTES * 2) / 3;

/** The key to put between `left[before]` and `right[after]`. Between leaves, a prefix will do. */
function separator(left: Buffer, before: number, right: Buffer, after: number): Span {
  const high = keyAt(right, after);
  if (kindOf(right) === PageKind.branch) return high;
  const low = keyAt(left, before);
  let shared = 0;
  while (low.start + shared < low.end && left[low.start + shared] === right[high.start + shared]) shared++;
  return { bytes: right, start: high.start, end: high.start + shared + 1 };
}

/** How many cells, counting `newCell` at `index`, stay on the left. Ascending insertions leave full pages behind. */
function splitPoint(page: Buffer, index: number, isLast: boolean): number {
  const count = cellCount(page);
  const totalBytes = usedBytes(page) + newEntryBytes();
  // Concurrent commits append slightly out of order.
  const ascending = continuesRun(page, index) || (isLast && index * 4 >= count * 3);
  let leftBytes = 0;
  for (let kept = 0; kept < count; kept++) {
    const bytes = kept === index ? newEntryBytes() : entryBytes(page, kept < index ? kept : kept - 1);
    const isEnough = ascending ? kept > index : leftBytes * 2 >= totalBytes;
    if (leftBytes + bytes > PAGE_CAPACITY || (isEnough && totalBytes - leftBytes <= PAGE_CAPACITY)) return kept;
    leftBytes += bytes;
  }
  return count;
}

/** Splits a page to insert `newCell`, which then becomes the parent's cell for the new right half. */
export function split(pages: TreePages, page: Buffer, index: number, isLast: boolean): void {
  const kept = splitPoint(page, index, isLast);
  const cut = index < kept ? kept - 1 : kept;
  const right = pages.allocate(kindOf(page));
  spend(cellCount(page));
  appendCells(right.page, page, cut, cellCount(page));
  keepCells(page, 0, cut);
  if (index < kept) insertCell(page, index, newCell, 0);
  else insertCell(right.page, index - kept, newCell, 0);
  makeBranchCell(separator(page, kept - 1, right.page, 0), right.id);
}

/** Fills a child from the front of the next one, and removes that one if it empties. Overwrites `newCell`. */
function pull(pages: TreePages, parent: Buffer, index: number): void {
  if (index + 1 >= cellCount(parent)) return;
  const left = pages.writableChild(parent, index);
  const right = pages.writableChild(parent, index + 1);
  const rightId = childAt(parent, index + 1);
  const count = cellCount(right);
  spend(count);
  if (usedBytes(right) <= freeBytes(left)) {
    appendCells(left, right, 0, count);
    removeCell(parent, index + 1);
    pages.retire(rightId);
    return;
  }
  let moved = 0;
  for (let bytes = usedBytes(left) + entryBytes(right, 0); bytes <= PACKED_BYTES; bytes += entryBytes(right, moved)) {
    moved++;
  }
  if (moved === 0) return;
  makeBranchCell(separator(right, moved - 1, right, moved), rightId);
  if (newEntryBytes() > freeBytes(parent) + entryBytes(parent, index + 1)) return;
  removeCell(parent, index + 1);
  insertCell(parent, index + 1, newCell, 0);
  appendCells(left, right, 0, moved);
  keepCells(right, moved, count);
}

/**
 * Packs a child into the one before it, if the draft has already copied that one and it has room. A commit writes
 * in key order, so this leaves full pages behind a large one. Overwrites `newCell` if it returns true.
 */
export function packLeft(pages: TreePages, parent: Buffer, index: number): boolean {
  if (index === 0) return false;
  const leftId = childAt(parent, index - 1);
  if (!pages.owns(leftId) || freeBytes(pages.read(leftId)) < WORTH_PACKING_BYTES) return false;
  pull(pages, parent, index - 1);
  return true;
}

/** After a removal from `child`, gives a page back if it and its neighbours fit in one fewer. */
export function merge(pages: TreePages, parent: Buffer, index: number, child: Buffer): void {
  if (packLeft(pages, parent, index)) return;
  const bytes = usedBytes(child);
  if (bytes > SPARSE_BYTES) return;
  const leftBytes = siblingBytes(pages, parent, index - 1);
  const rightBytes = siblingBytes(pages, parent, index + 1);
  if (bytes === 0) pull(pages, parent, Math.max(0, index - 1));
  else if (leftBytes + bytes <= PACKED_BYTES) pull(pages, parent, index - 1);
  else if (bytes + rightBytes <= PACKED_BYTES) pull(pages, parent, index);
  else if (leftBytes + bytes + rightBytes <= 3 * SPARSE_BYTES) {
    pull(pages, parent, index - 1);
    pull(pages, parent, index);
  }
}

function siblingBytes(pages: TreePages, parent: Buffer, index: number): number {
  const exists = index >= 0 && index < cellCount(parent);
  return exists ? usedBytes(pages.read(childAt(parent, index))) : Number.POSITIVE_INFINITY;
}
