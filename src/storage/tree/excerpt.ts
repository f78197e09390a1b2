// Lets other threads read stretches of a snapshot: where to cut a tree, copies of its pages, and a reader of those.

import { compareSpans, copyOf, type Span, spanOf } from '../../base/bytes.ts';
import { invariant } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { ReadAhead } from '../contract.ts';
import { type Cursor, PAGE_BYTES, type Tree, type View } from '../contract.ts';
import { Frame } from '../pages/frame.ts';
import { withPages } from '../pages/miss.ts';
import { cellAt, cellCount, keyAt, kindOf, PageKind, rank } from '../pages/page.ts';
import { PAGES_PER_READ, type PageSource } from '../pages/pager.ts';
import type { Cut, Era, Excerpt, SharedTree, TreeRoot } from '../sharing.ts';
import { childAt, childIndex, overflowOf, overflowPages } from './cell.ts';
import { TreeCursor } from './cursor.ts';
import { Directory } from './directory.ts';
import { Lookup } from './lookup.ts';
import { Version } from './versions.ts';

const UNITS_PER_PAGE = 20;

export class SnapshotTree implements SharedTree {
  private readonly root: TreeRoot | undefined;

  constructor(
    private readonly pager: PageSource,
    private readonly version: Version,
    private readonly tree: Tree,
  ) {
    this.root = version.directory.find(tree.id);
  }

  get era(): Era {
    const { tree, version } = this;
    return { tree, since: version.directory.stamp(tree.id), until: version.position };
  }

  get pages(): number {
    return this.root?.pages ?? 0;
  }

  cut(low: Span | undefined, high: Span | undefined, leaves: number): Cut {
    if (!this.root) return { end: undefined, leaves: 0 };
    let end: Span | undefined;
    for (let id = this.root.rootId; ; ) {
      let page = this.read(id);
      const index = low ? childIndex(page, low) : 0;
      const child = kindOf(page) === PageKind.branch ? childAt(page, index) : undefined;
      const isLowest = child === undefined || kindOf(this.read(child)) === PageKind.leaf;
      // Read the parent again, since reading the child may have evicted it.
      page = this.read(id);
      const count = high ? rank(page, high) : cellCount(page);
      const next = index + (isLowest ? leaves : 1);
      if (next < count) end = spanOf(copyOf(keyAt(page, next)));
      if (isLowest) {
        const isShort = end && (!high || compareSpans(end, high) < 0);
        return { end: isShort ? end : undefined, leaves: Math.max(1, Math.min(next, count) - index) };
      }
      id = child;
    }
  }

  *copy(low: Span | undefined, high: Span | undefined, excerpt: Excerpt): Task<boolean> {
    const { root } = this;
    if (!root) return true;
    if (!excerpt.roots.includes(root)) excerpt.roots.push(root);
    const target = new Uint8Array(excerpt.memory);
    const pending = [root.rootId];
    const ahead = { version: this.version, ids: () => pending.slice(-PAGES_PER_READ).reverse() };
    const add = (id: number): Buffer | undefined => {
      const page = this.read(id, ahead);
      if (excerpt.ids.has(id)) return page;
      const at = excerpt.ids.size * PAGE_BYTES;
      if (at + PAGE_BYTES > target.length) return undefined;
      target.set(page, at);
      excerpt.ids.add(id);
      return page;
    };
    while (pending.length > 0) {
      const id = pending.pop() as number;
      const page = yield* withPages(() => add(id));
      if (!page) return false;
      listReferences(page, low, high, pending);
      if (sliceOver(UNITS_PER_PAGE)) yield;
    }
    return true;
  }

  private read(id: number, ahead?: ReadAhead): Buffer {
    this.version.checkReadable();
    return this.pager.read(id, this.root?.resident ?? false, ahead).page;
  }
}

export function listReferences(page: Buffer, low: Span | undefined, high: Span | undefined, ids: number[]): void {
  if (kindOf(page) === PageKind.overflow) return;
  const from = low ? rank(page, low) : 0;
  const to = high ? rank(page, high) : cellCount(page);
  if (kindOf(page) === PageKind.branch) {
    // A cursor starts in the child before its bound, and may have to enter the one after to know that it has ended.
    const last = Math.min(to, cellCount(page) - 1);
    for (let index = Math.max(0, from - 1); index <= last; index++) ids.push(childAt(page, index));
    return;
  }
  for (let index = from; index < to; index++) {
    const overflow = overflowOf(page, cellAt(page, index));
    if (!overflow) continue;
    for (let n = 0; n < overflowPages(overflow.length); n++) ids.push(overflow.firstId + n);
  }
}

/** Reads the ranges that were copied. A tree that was not is empty. */
export class ExcerptView implements View {
  /** Its pages are copies that the owner has already counted. */
  readonly pagesUsed = 0;
  private readonly version: Version;
  private readonly pages: PageSource;

  constructor({ roots, ids, memory }: Excerpt) {
    const frames = new Map<number, Frame>();
    for (const id of ids) {
      const frame = new Frame(Buffer.from(memory, frames.size * PAGE_BYTES, PAGE_BYTES));
      frame.id = id;
      frames.set(id, frame);
    }
    const directory = roots.reduce((others, root) => others.with(root), Directory.EMPTY);
    this.version = new Version(0, directory, 0);
    this.pages = {
      read(id: number): Frame {
        const frame = frames.get(id);
        invariant(frame, 'an excerpt has every page of its ranges');
        return frame;
      },
      require(): void {},
    };
  }

  get(tree: Tree, key: Span): Span | undefined {
    return new Lookup(this.pages).value(this.version, tree.id, key);
  }

  scan(tree: Tree, low: Span | undefined, high: Span | undefined, reverse: boolean): Cursor {
    return new TreeCursor(this.pages, this.version, tree.id, low, high, reverse);
  }

  stamp(tree: Tree): number {
    return this.version.directory.contentStamp(tree.id);
  }

  share(): undefined {}

  release(): void {}
}
