// Verifies one B+tree page by page, reading from the disk whatever the disk should have.

import { compareSpans, type Span, spanOf } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { PAGE_BYTES } from '../contract.ts';
import {
  cellAt,
  cellCount,
  entryBytes,
  keyAt,
  kindOf,
  PAGE_CAPACITY,
  PageKind,
  unpackPage,
  usedBytes,
} from '../pages/page.ts';
import type { PackedPages, Pager } from '../pages/pager.ts';
import type { TreeRoot } from '../sharing.ts';
import { childAt, type Overflow, overflowOf, overflowPages } from '../tree/cell.ts';
import type { Version } from '../tree/versions.ts';

const LOWEST_KEY = spanOf(Buffer.alloc(0));
const PAGES_PER_FETCH = 16;

export function isDamage(error: unknown): error is SqlError {
  return error instanceof SqlError && error.code === SqlState.dataCorrupted;
}

export class TreeCheck {
  /** Whether every page could be visited. */
  isWhole = true;
  private entries = 0;
  private pages = 0;
  private leafDepth: number | undefined = undefined;
  /** A page buffer for each depth of the tree, so that a parent outlasts the visit to its children. */
  private readonly buffers: Buffer[] = [];
  /** For each depth, the pages that are next to be visited there. */
  private readonly fetched: PackedPages[] = [];

  constructor(
    private readonly pager: Pager,
    private readonly version: Version,
    private readonly reached: PageSet,
    private readonly report: (problem: string) => void,
  ) {}

  *run({ rootId, entries, pages }: TreeRoot): Task {
    yield* this.fetch(0, 1, () => rootId);
    yield* this.visit(rootId, 0, LOWEST_KEY, undefined);
    if (!this.isWhole) return;
    if (this.entries !== entries) this.report(`it counts ${entries} entries but has ${this.entries}`);
    if (this.pages !== pages) this.report(`it counts ${pages} pages but has ${this.pages}`);
  }

  private *visit(id: number, depth: number, low: Span, high: Span | undefined): Task {
    const page = this.read(id, depth);
    if (sliceOver(page ? 2 * cellCount(page) : 1)) yield;
    if (!page) return;
    const flaw = layoutFlaw(page) ?? orderFlaw(page, low, high);
    if (flaw) return this.abandon(`page ${id} ${flaw}`);
    const count = cellCount(page);
    if (kindOf(page) === PageKind.branch) {
      for (let index = 0; index < count; index++) {
        if (index % PAGES_PER_FETCH === 0) yield* this.fetch(depth + 1, count - index, (n) => childAt(page, index + n));
        const next = index + 1 < count ? keyAt(page, index + 1) : high;
        yield* this.visit(childAt(page, index), depth + 1, keyAt(page, index), next);
      }
      return;
    }
    this.leafDepth ??= depth;
    if (depth !== this.leafDepth) this.report(`page ${id} is a leaf at depth ${depth}, not ${this.leafDepth}`);
    this.entries += count;
    for (let index = 0; index < count; index++) {
      const overflow = overflowOf(page, cellAt(page, index));
      if (overflow) yield* this.visitValue(overflow, depth + 1);
    }
  }

  private *visitValue({ firstId, length }: Overflow, depth: number): Task {
    for (let at = 0; at < overflowPages(length); at++) {
      if (at % PAGES_PER_FETCH === 0) yield* this.fetch(depth, overflowPages(length) - at, (n) => firstId + at + n);
      const page = this.read(firstId + at, depth);
      const bytes = Math.min(PAGE_CAPACITY, length - at * PAGE_CAPACITY);
      if (page && (kindOf(page) !== PageKind.overflow || usedBytes(page) !== bytes)) {
        this.report(`page ${firstId + at} is not the part of a long value that it should be`);
      }
      if (sliceOver()) yield;
    }
  }

  private *fetch(depth: number, left: number, idOf: (n: number) => number): Task {
    const ids = Array.from({ length: Math.min(left, PAGES_PER_FETCH) }, (_, n) => idOf(n));
    this.fetched[depth] = yield* this.pager.fetchStored(ids);
  }

  private read(id: number, depth: number): Buffer | undefined {
    this.version.checkReadable();
    this.pages++;
    if (id >= this.version.nextPageId) return this.abandon(`page ${id} is newer than its tree`);
    if (!this.reached.add(id)) return this.abandon(`page ${id} is used twice`);
    const packed = this.fetched[depth].get(id) as Buffer | SqlError;
    if (isDamage(packed)) return this.abandon(packed.message);
    if (!Buffer.isBuffer(packed)) throw packed;
    this.buffers[depth] ??= Buffer.allocUnsafe(PAGE_BYTES);
    unpackPage(packed, this.buffers[depth]);
    return this.buffers[depth];
  }

  private abandon(problem: string): undefined {
    this.isWhole = false;
    this.report(problem);
  }
}

function layoutFlaw(page: Buffer): string | undefined {
  const kind = kindOf(page);
  if (kind !== PageKind.leaf && kind !== PageKind.branch) return 'is neither a leaf nor a branch';
  if (kind === PageKind.branch && cellCount(page) === 0) return 'is a branch without children';
  let bytes = 0;
  for (let index = 0; index < cellCount(page); index++) bytes += entryBytes(page, index);
  return bytes === usedBytes(page) ? undefined : 'has cells that do not add up to its size';
}

function orderFlaw(page: Buffer, low: Span, high: Span | undefined): string | undefined {
  const count = cellCount(page);
  if (count === 0) return undefined;
  for (let index = 1; index < count; index++) {
    if (compareSpans(keyAt(page, index - 1), keyAt(page, index)) >= 0) return 'has keys out of order';
  }
  const first = compareSpans(keyAt(page, 0), low);
  const startsRight = kindOf(page) === PageKind.branch ? first === 0 : first >= 0;
  const endsRight = !high || compareSpans(keyAt(page, count - 1), high) < 0;
  return startsRight && endsRight ? undefined : 'has keys outside the range that its parent gives it';
}

const BLOCK_IDS = 2048;
const BLOCK_BYTES = BLOCK_IDS / 8;
const BLOCK_OVERHEAD_BYTES = 200;

/** A set of page ids, as bitmaps of the runs that have any. Ids are sparse, since none is ever reused. */
export class PageSet {
  private readonly blocks = new Map<number, Uint8Array>();

  constructor(private readonly memory: MemoryBudget) {}

  has(id: number): boolean {
    const block = this.blocks.get(Math.floor(id / BLOCK_IDS));
    return block !== undefined && (block[(id % BLOCK_IDS) >> 3] & (1 << (id % 8))) !== 0;
  }

  /** False if it was there already. */
  add(id: number): boolean {
    if (this.has(id)) return false;
    const number = Math.floor(id / BLOCK_IDS);
    let block = this.blocks.get(number);
    if (!block) {
      this.memory.reserve(BLOCK_BYTES + BLOCK_OVERHEAD_BYTES);
      block = new Uint8Array(BLOCK_BYTES);
      this.blocks.set(number, block);
    }
    block[(id % BLOCK_IDS) >> 3] |= 1 << (id % 8);
    return true;
  }
}
