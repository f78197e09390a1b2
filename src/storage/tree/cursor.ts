import { copyOf, type Span, spanOf } from '../../base/bytes.ts';
import type { Cursor, TreeId } from '../contract.ts';
import { Frame } from '../pages/frame.ts';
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
import type { PageSource } from '../pages/pager.ts';
import { childAt, type Overflow, overflowOf, placeInChild, readOverflow, STAMP_BYTES, stampOf } from './cell.ts';
import type { Version } from './versions.ts';

const NO_FRAME = new Frame(Buffer.alloc(0));

/** Walks a range of one committed tree. It pins nothing: if its leaf has been evicted, it reads it again. */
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
    if (root) this.descend(root.rootId, reverse ? high : low);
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

  private gatherValue(): void {
    const { key, value } = this;
    this.version.checkReadable();
    const overflow = overflowOf(key.bytes, key.start - CELL_HEADER_BYTES) as Overflow;
    value.bytes = readOverflow(this.pager, overflow, this.resident);
    value.start = 0;
    value.end = overflow.length;
    // Reading the value may have evicted the leaf.
    this.peek();
  }

  private read(id: number): Frame {
    this.version.checkReadable();
    return this.pager.read(id, this.resident);
  }

  private hold(frame: Frame): void {
    this.frame = frame;
    this.leafId = frame.id;
    this.generation = frame.generation;
  }

  /** Goes down to the leaf where a walk from `origin`, or from the subtree's edge, starts. */
  private descend(id: number, origin: Span | undefined): void {
    const forward = this.step > 0;
    let frame = this.read(id);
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
      frame = this.read(childAt(page, index));
    }
  }

  private enter(leaf: Frame, index: number): void {
    const count = cellCount(leaf.page);
    this.hold(leaf);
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
    while (this.index === this.stop) {
      if (this.isLastLeaf || path.length === 0) return false;
      const index = (path.pop() as number) + this.step;
      const { page } = this.read(path[path.length - 1]);
      if (index < 0 || index >= cellCount(page)) path.pop();
      else {
        path.push(index);
        this.descend(childAt(page, index), undefined);
      }
    }
    return true;
  }
}
