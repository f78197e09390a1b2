import { SCHEMA_TREE_ID, type TreeId } from '../contract.ts';
import type { Frame } from '../pages/frame.ts';
import { formatPage, type PageKind } from '../pages/page.ts';
import type { TreeRoot } from '../sharing.ts';
import { childAt, setChild } from './cell.ts';
import type { Draft } from './draft.ts';

/** One tree's pages within a draft: copies them on first write, and keeps the tree's counts. */
export class TreePages {
  /** Zero while the tree is empty. */
  rootId: number;
  entries: number;
  count: number;
  private firstPageId: number;

  constructor(
    readonly draft: Draft,
    readonly id: TreeId,
    private readonly resident: boolean,
    root: TreeRoot | undefined,
  ) {
    this.rootId = root?.rootId ?? 0;
    this.entries = root?.entries ?? 0;
    this.count = root?.pages ?? 0;
    this.firstPageId = root?.firstPageId ?? draft.firstPageId;
  }

  toRoot(): TreeRoot {
    const { id, resident, rootId, firstPageId, entries } = this;
    return { id, resident, rootId, firstPageId, entries, pages: this.count, stamp: this.draft.position };
  }

  owns(id: number): boolean {
    return id >= this.draft.firstPageId;
  }

  read(id: number): Buffer {
    return this.draft.pager.read(id, this.resident).page;
  }

  allocate(kind: PageKind): Frame {
    const frame = this.newFrame();
    formatPage(frame.page, kind);
    this.count++;
    return frame;
  }

  /** A writable page is dirty, so it stays in its frame until the next pause. */
  writableRoot(): Buffer {
    const frame = this.writable(this.rootId);
    this.rootId = frame.id;
    return frame.page;
  }

  writableChild(branch: Buffer, index: number): Buffer {
    const id = childAt(branch, index);
    const frame = this.writable(id);
    if (frame.id !== id) setChild(branch, index, frame.id);
    return frame.page;
  }

  /** For a page that the draft has allocated. */
  ownPage(id: number): Buffer {
    return this.writable(id).page;
  }

  retire(id: number): void {
    const { pager, retiredPages } = this.draft;
    this.count--;
    if (this.owns(id)) {
      pager.free(id);
      return;
    }
    retiredPages.push(id);
    if (this.resident) pager.demote(id);
  }

  /** Empties the tree without visiting it. */
  drop(): void {
    if (this.count === 1) this.retire(this.rootId);
    else if (this.count > 1) this.draft.droppedTrees.push(this.toRoot());
    this.rootId = this.entries = this.count = 0;
    this.firstPageId = this.draft.firstPageId;
  }

  /** The schema is read where no pause is possible, as by `nextval`, so its pages stay until they are freed. */
  private newFrame(): Frame {
    const { pager } = this.draft;
    const frame = pager.allocate(this.resident);
    return this.id === SCHEMA_TREE_ID ? pager.keep(frame) : frame;
  }

  private writable(id: number): Frame {
    const { pager } = this.draft;
    const frame = pager.read(id, this.resident);
    if (this.owns(id)) {
      pager.touch(frame);
      return frame;
    }
    const copy = this.newFrame();
    copy.page.set(frame.page);
    this.count++;
    this.retire(id);
    return copy;
  }
}
