import { compareSpans, copyBytes, type Span, spanOf } from '../../base/bytes.ts';
import {
  cellAt,
  cellCount,
  cellEnd,
  entryBytes,
  fillOverflow,
  freeBytes,
  insertCell,
  keyAt,
  kindOf,
  PAGE_CAPACITY,
  PageKind,
  removeCell,
  search,
} from '../pages/page.ts';
import { merge, packLeft, split } from './balance.ts';
import {
  childAt,
  childIndex,
  makeBranchCell,
  makeLeafCell,
  makeOverflowCell,
  newCell,
  newEntryBytes,
  overflowOf,
  overflowPages,
} from './cell.ts';
import type { TreePages } from './tree-pages.ts';

const LOWEST_KEY = spanOf(Buffer.alloc(0));

// The last descent: the branch at each depth and the child taken. No change pauses, so all writers share it.
const branches: Buffer[] = [];
const taken: number[] = [];

/**
 * Insertion into and deletion from one B+tree of a draft. A PageMiss leaves the tree sound, and the same call must
 * then be made again.
 */
export class TreeWriter {
  private depth = 0;
  /** The tree's last leaf, while the latest change was an insertion at its end. Otherwise 0. */
  private lastLeafId = 0;
  /** While a deletion is merging pages, how many levels from the leaf up are done. */
  private mergedLevels: number | undefined = undefined;
  /** The long value that is being gathered. */
  private readonly overflow = { firstId: 0, length: 0 };

  constructor(readonly pages: TreePages) {}

  /** Adds to the value of the next `put`. Every part but the last fills whole pages. */
  addPart({ bytes, start, end }: Span): void {
    if (this.overflow.length === 0) this.overflow.firstId = this.pages.draft.pager.nextPageId;
    this.overflow.length += end - start;
    for (let at = start; at < end; at += PAGE_CAPACITY) {
      fillOverflow(this.pages.allocate(PageKind.overflow).page, bytes, at, Math.min(end, at + PAGE_CAPACITY));
    }
  }

  /** After `addPart`, the parts are the value. */
  put(key: Span, value: Span): void {
    const { pages } = this;
    if (this.lastLeafId !== 0 && this.tryAppend(key, value)) return;
    this.lastLeafId = 0;
    if (pages.rootId === 0) pages.rootId = pages.allocate(PageKind.leaf).id;
    if (!this.tryPut(key, value, true)) this.tryPut(key, value, false);
    this.overflow.length = 0;
    this.shorten();
  }

  delete(key: Span): void {
    const { pages } = this;
    this.lastLeafId = 0;
    const leaf = pages.rootId === 0 ? undefined : this.descend(key);
    const index = leaf ? search(leaf, key) : -1;
    if (leaf && this.mergedLevels !== undefined) this.mergeUpwards(leaf, this.mergedLevels);
    else if (leaf && index >= 0) this.remove(leaf, index);
    else pages.draft.versions.absentDeletions.note(pages.id, key, pages.draft.position);
  }

  clear(): void {
    this.lastLeafId = 0;
    this.pages.drop();
  }

  /** Appends without a descent from the root, which serves keys that come in ascending order. */
  private tryAppend(key: Span, value: Span): boolean {
    if (this.overflow.length > 0) return false;
    const leaf = this.pages.ownPage(this.lastLeafId);
    const count = cellCount(leaf);
    if (compareSpans(keyAt(leaf, count - 1), key) >= 0) return false;
    makeLeafCell(key, this.pages.draft.position, value);
    if (newEntryBytes() > freeBytes(leaf)) return false;
    insertCell(leaf, count, newCell, 0);
    this.pages.entries++;
    return true;
  }

  private remove(leaf: Buffer, index: number): void {
    this.retireValue(leaf, index);
    removeCell(leaf, index);
    this.pages.entries--;
    this.mergeUpwards(leaf, 0);
  }

  private mergeUpwards(leaf: Buffer, doneLevels: number): void {
    const { pages } = this;
    this.mergedLevels = doneLevels;
    for (let depth = this.depth - 1 - doneLevels; depth >= 0; depth--) {
      const parent = branches[depth];
      const children = cellCount(parent);
      merge(pages, parent, taken[depth], depth === this.depth - 1 ? leaf : branches[depth + 1]);
      this.mergedLevels++;
      if (children > 1 && cellCount(parent) === children) break;
    }
    if (pages.entries === 0) pages.drop();
    else this.shorten();
    this.mergedLevels = undefined;
  }

  /** Returns false if it moved cells to make room instead, after which the key may belong on another leaf. */
  private tryPut(key: Span, value: Span, mayPack: boolean): boolean {
    const { pages } = this;
    const leaf = this.descend(key);
    const found = search(leaf, key);
    if (this.overflow.length > 0) makeOverflowCell(key, pages.draft.position, this.overflow);
    else makeLeafCell(key, pages.draft.position, value);
    const growthBytes = newEntryBytes() - (found < 0 ? 0 : entryBytes(leaf, found));
    const parent = this.depth - 1;
    if (mayPack && parent >= 0 && growthBytes > freeBytes(leaf) && packLeft(pages, branches[parent], taken[parent])) {
      return false;
    }
    if (found < 0) {
      pages.entries++;
      if (~found === cellCount(leaf) && growthBytes <= freeBytes(leaf) && this.followsLastChildren(parent)) {
        this.lastLeafId = parent < 0 ? pages.rootId : childAt(branches[parent], taken[parent]);
      }
      this.insert(leaf, ~found);
      return true;
    }
    this.retireValue(leaf, found);
    if (growthBytes === 0) copyBytes(newCell, 0, cellEnd(newCell, 0), leaf, cellAt(leaf, found));
    else {
      removeCell(leaf, found);
      this.insert(leaf, found);
    }
    return true;
  }

  /** Makes the whole path to the key's leaf writable. */
  private descend(key: Span): Buffer {
    let page = this.pages.writableRoot();
    let depth = 0;
    for (; kindOf(page) === PageKind.branch; depth++) {
      branches[depth] = page;
      taken[depth] = childIndex(page, key);
      page = this.pages.writableChild(page, taken[depth]);
    }
    this.depth = depth;
    return page;
  }

  /** Inserts `newCell`, splitting up the path as far as needed. */
  private insert(leaf: Buffer, leafIndex: number): void {
    let page = leaf;
    let index = leafIndex;
    for (let depth = this.depth - 1; newEntryBytes() > freeBytes(page); depth--) {
      split(this.pages, page, index, this.followsLastChildren(depth));
      if (depth < 0) {
        this.heighten();
        return;
      }
      page = branches[depth];
      index = taken[depth] + 1;
    }
    insertCell(page, index, newCell, 0);
  }

  private followsLastChildren(toDepth: number): boolean {
    for (let depth = 0; depth <= toDepth; depth++) if (taken[depth] < cellCount(branches[depth]) - 1) return false;
    return true;
  }

  private heighten(): void {
    const root = this.pages.allocate(PageKind.branch);
    insertCell(root.page, 0, newCell, 0);
    makeBranchCell(LOWEST_KEY, this.pages.rootId);
    insertCell(root.page, 0, newCell, 0);
    this.pages.rootId = root.id;
  }

  private shorten(): void {
    const { pages } = this;
    if (this.depth === 0 || cellCount(branches[0]) > 1) return;
    for (let root = pages.read(pages.rootId); kindOf(root) === PageKind.branch && cellCount(root) === 1; ) {
      const childId = childAt(root, 0);
      pages.retire(pages.rootId);
      pages.rootId = childId;
      root = pages.read(childId);
    }
  }

  private retireValue(leaf: Buffer, index: number): void {
    const overflow = overflowOf(leaf, cellAt(leaf, index));
    if (!overflow) return;
    for (let page = overflowPages(overflow.length) - 1; page >= 0; page--) this.pages.retire(overflow.firstId + page);
  }
}
