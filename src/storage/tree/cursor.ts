import { copyOf, type Span, spanOf } from '../../base/bytes.ts';
import type { Cursor, ReadAhead, TreeId } from '../contract.ts';
import { Frame } from '../pages/frame.ts';
import { PageMiss } from '../pages/miss.ts';
import {
  CELL_HEADER_BYTES,
  cellAt,
  cellCount,
  kindOf,
  OVERFLOWS,
  PageKind,
  prefetch,
  rank,
  uint16,
} from '../pages/page.ts';
import { PAGES_PER_READ, type PageSource } from '../pages/pager.ts';
import {
  childAt,
  inlineValue,
  type Overflow,
  overflowOf,
  overflowPages,
  placeInChild,
  readOverflow,
  STAMP_BYTES,
  stampOf,
} from './cell.ts';
import type { Version } from './versions.ts';

const NO_FRAME = new Frame(Buffer.alloc(0));

/**
 * Walks a range of one committed tree. It pins nothing: if its leaf has been evicted, it reads it again.
 * After a PageMiss, the same call carries on from the page that was missing.
 */
export class TreeCursor implements Cursor {
  readonly key = { bytes: NO_FRAME.page, start: 0, end: 0 };
  readonly value = { bytes: NO_FRAME.page, start: 0, end: 0 };
  private readonly step: number;
  private readonly resident: boolean;
  /** The id of each branch above the leaf, followed by the index of the child taken. */
  private readonly path: number[] = [];
  private leafId = 0;
  private frame = NO_FRAME;
  private generation = 0;
  /** The entries left on this leaf run from `index` to just short of `stop`. */
  private index = 0;
  private stop = 0;
  private isLastLeaf = true;
  /** The bound that it is moving towards. */
  private limit: Span | undefined;
  /** The page at which a descent has stopped, or 0, and the key that it is heading for. */
  private descentId = 0;
  private origin: Span | undefined = undefined;
  /** The length of `path` at a leaf. */
  private leafPathLength = 0;
  /** How far to read ahead. It doubles with each miss, so a scan that stops early wastes no more than it has read. */
  private aheadPages = 0;

  constructor(
    private readonly pager: PageSource,
    private readonly version: Version,
    tree: TreeId,
    low: Span | undefined,
    high: Span | undefined,
    reverse: boolean,
  ) {
    version.checkReadable();
    const root = version.directory.find(tree);
    this.step = reverse ? -1 : 1;
    this.resident = root?.resident ?? false;
    this.limit = reverse ? low : high;
    if (root) this.begin(root.rootId, reverse ? high : low);
    // Most ranges end on their first leaf, and are spared the copy.
    if (this.limit && !this.isLastLeaf) this.limit = spanOf(copyOf(this.limit));
  }

  next(): 'entry' | 'end' {
    if (!this.peek()) return 'end';
    const { key, value } = this;
    const payloadBytes = uint16(key.bytes, key.start - 2);
    if (payloadBytes >= OVERFLOWS) this.gatherValue();
    else {
      value.bytes = key.bytes;
      value.start = key.end + STAMP_BYTES;
      value.end = key.end + payloadBytes;
    }
    this.index += this.step;
    return 'entry';
  }

  /** Sets `key` to that of the next entry, if there is one, without passing it. */
  peek(): boolean {
    if (this.index === this.stop && !this.nextLeaf()) return false;
    if (this.frame.generation !== this.generation) this.hold(this.read(this.leafId));
    const { key } = this;
    const { page } = this.frame;
    const cell = cellAt(page, this.index);
    key.bytes = page;
    key.start = cell + CELL_HEADER_BYTES;
    key.end = key.start + uint16(page, cell);
    return true;
  }

  upcoming(count: number): Span[] {
    const { page, generation } = this.frame;
    const values: Span[] = [];
    if (generation !== this.generation) return values;
    for (let at = this.index; at !== this.stop && values.length < count; at += this.step)
      values.push(inlineValue(page, cellAt(page, at)));
    return values;
  }

  /** Passes the entry that `peek` found. */
  skip(): void {
    this.index += this.step;
  }

  /** The stamp of the entry that `peek` has just found. */
  get stamp(): number {
    return stampOf(this.key.bytes, this.key.start - CELL_HEADER_BYTES);
  }

  /** If both cursors are at the same place on the same leaf, takes both past it. */
  skipSharedLeaf(other: TreeCursor): boolean {
    if (this.leafId !== other.leafId || this.index !== other.index) return false;
    this.index = this.stop;
    other.index = other.stop;
    return true;
  }

  /** Ignores a cache miss: `next` will meet it again, at a point where the caller can pause. */
  private begin(rootId: number, origin: Span | undefined): void {
    try {
      this.descend(rootId, origin);
    } catch (error) {
      if (!(error instanceof PageMiss)) throw error;
      this.origin = origin && spanOf(copyOf(origin));
      this.isLastLeaf = false;
    }
  }

  private gatherValue(): void {
    const { key, value } = this;
    this.version.checkReadable();
    const overflow = overflowOf(key.bytes, key.start - CELL_HEADER_BYTES) as Overflow;
    // Copy the key first: reading an overflow value may evict the leaf that holds it.
    const keyBytes = copyOf(key);
    const ahead = { version: this.version, ids: () => this.laterValuePages() };
    value.bytes = readOverflow(this.pager, overflow, this.resident, ahead);
    value.start = 0;
    value.end = overflow.length;
    key.bytes = keyBytes;
    key.start = 0;
    key.end = keyBytes.length;
  }

  private read(id: number, ahead?: ReadAhead): Frame {
    this.version.checkReadable();
    return this.pager.read(id, this.resident, ahead);
  }

  private widenReadAhead(): number {
    const pages = this.aheadPages;
    this.aheadPages = Math.min(PAGES_PER_READ, 2 * pages + 1);
    return pages;
  }

  /** The children that the walk will enter after this one. */
  private laterChildren(branch: Buffer, index: number): number[] {
    const { limit, step } = this;
    const count = this.widenReadAhead();
    const first = limit && step < 0 ? Math.max(0, rank(branch, limit) - 1) : 0;
    const end = limit && step > 0 ? rank(branch, limit) : cellCount(branch);
    const ids: number[] = [];
    for (let at = index + step; at >= first && at < end && ids.length < count; at += step)
      ids.push(childAt(branch, at));
    return ids;
  }

  /** The pages of the long values that come next on this leaf. */
  private laterValuePages(): number[] {
    const { page } = this.frame;
    const count = this.widenReadAhead();
    const ids: number[] = [];
    for (let at = this.index + this.step; at !== this.stop && ids.length < count; at += this.step) {
      const { firstId = 0, length = 0 } = overflowOf(page, cellAt(page, at)) ?? {};
      for (let n = 0; n < overflowPages(length) && ids.length < count; n++) ids.push(firstId + n);
    }
    return ids;
  }

  private hold(frame: Frame): void {
    this.frame = frame;
    this.leafId = frame.id;
    this.generation = frame.generation;
  }

  /** Goes down to the leaf where a walk from `origin`, or from the subtree's edge, starts. */
  private descend(id: number, origin: Span | undefined, ahead?: ReadAhead): void {
    const forward = this.step > 0;
    this.descentId = id;
    let frame = this.read(id, ahead);
    for (let place = -1; ; ) {
      const { page } = frame;
      const below = origin ? rank(page, origin, place) : forward ? 0 : cellCount(page);
      if (kindOf(page) === PageKind.leaf) {
        if (!origin) prefetch(page);
        this.enter(frame, forward ? below : below - 1);
        return;
      }
      const index = Math.max(0, below - 1);
      if (origin) place = placeInChild(page, index, origin);
      this.path.push(frame.id, index);
      this.descentId = childAt(page, index);
      frame = this.read(this.descentId);
    }
  }

  private enter(leaf: Frame, index: number): void {
    const count = cellCount(leaf.page);
    this.hold(leaf);
    this.descentId = 0;
    this.origin = undefined;
    this.leafPathLength = this.path.length;
    this.index = index;
    if (this.step > 0) {
      const end = this.limit ? rank(leaf.page, this.limit, 1) : count;
      this.stop = Math.max(index, end);
      this.isLastLeaf = end < count;
    } else {
      const start = this.limit ? rank(leaf.page, this.limit, 0) : 0;
      this.stop = Math.min(index, start - 1);
      this.isLastLeaf = start > 0;
    }
  }

  private nextLeaf(): boolean {
    const { path } = this;
    if (this.descentId !== 0) this.descend(this.descentId, this.origin);
    while (this.index === this.stop) {
      if (this.isLastLeaf || path.length === 0) return false;
      const { page } = this.read(path[path.length - 2]);
      const index = (path.pop() as number) + this.step;
      if (index < 0 || index >= cellCount(page)) path.pop();
      else {
        const isLeaf = path.push(index) === this.leafPathLength;
        const ahead = isLeaf ? { version: this.version, ids: () => this.laterChildren(page, index) } : undefined;
        this.descend(childAt(page, index), undefined, ahead);
      }
    }
    return true;
  }
}
