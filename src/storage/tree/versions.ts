// The versions of a store that something still needs, oldest first, and the pages that only they reach.
// 1. A version's pages never change. It lives while it is pinned; the published and newer ones always are.
// 2. A replaced page is listed by the newest version that reaches it. When that version goes, the page passes to
//    the next older one if it was born by then, and is freed otherwise. So a snapshot retains only what it can see.
// 3. When too much is retained, the oldest snapshots are cancelled.

import { invariant, SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Pager } from '../pages/pager.ts';
import type { TreeRoot } from '../sharing.ts';
import { AbsentDeletions } from './absent-deletions.ts';
import type { Directory } from './directory.ts';

/** As many as can be freed without a pause. */
const PAGES_FREED_AT_ONCE = 256;

export class Version {
  state: 'live' | 'released' | 'cancelled' = 'live';
  pins = 1;
  /** Set while a checkpoint is writing it, which protects it from being cancelled. */
  isCheckpointing = false;
  /** The log chunk where the commits after this one start. Known once it is published. */
  nextChunk = 0;
  /** When its last commit was logged, in Unix ms. 0 if that is not known. */
  timeMs = 0;
  older: Version | undefined = undefined;
  newer: Version | undefined = undefined;
  retiredPages: number[] = [];
  droppedTrees: TreeRoot[] = [];

  constructor(
    readonly position: number,
    readonly directory: Directory,
    readonly nextPageId: number,
  ) {}

  checkReadable(): void {
    if (this.state === 'live') return;
    invariant(this.state === 'cancelled', 'a snapshot is not read after its release');
    throw new SqlError(SqlState.snapshotTooOld, 'snapshot too old', {
      detail: 'Open snapshots were keeping too many replaced pages, and this one was the oldest.',
      hint: 'Retry the transaction, and keep it open for less time.',
    });
  }
}

/** Pages that a version does not reach, though the disk may have them. */
export interface Orphans {
  readonly pages: number[];
  /** Root pages, each of which stands for its whole subtree. */
  readonly subtrees: number[];
}

export class Versions {
  /** What readers see. */
  published: Version;
  /** What the next commit builds on. */
  built: Version;
  /** Reached by no version, and waiting to be freed in the background. */
  readonly unreachable: Orphans = { pages: [], subtrees: [] };
  /** Pages of dropped trees that versions still hold. */
  droppedPages = 0;
  readonly absentDeletions = new AbsentDeletions();
  onUnreachable: () => void = () => undefined;
  private oldest: Version;
  private retiredPages = 0;

  constructor(
    private readonly pager: Pager,
    initial: Version,
  ) {
    this.oldest = this.published = this.built = initial;
  }

  pin(version = this.published): Version {
    version.pins++;
    return version;
  }

  unpin(version: Version): void {
    if (--version.pins === 0 && version.state === 'live') this.remove(version, 'released');
  }

  /** Adds the successor of `built`, with what it no longer reaches. */
  append(version: Version, retiredPages: number[], droppedTrees: TreeRoot[]): void {
    const { built } = this;
    built.retiredPages = retiredPages;
    built.droppedTrees = droppedTrees;
    this.count(built, 1);
    built.newer = version;
    version.older = built;
    this.built = version;
  }

  /** Publishes every version up to this one. */
  publish(version: Version, nextChunk: number): void {
    version.nextChunk = nextChunk;
    while (this.published !== version) {
      const replaced = this.published;
      this.published = replaced.newer as Version;
      this.unpin(replaced);
    }
    if (this.retiredPages + this.droppedPages > LIMITS.retainedPages) this.cancelOldest();
  }

  /**
   * Cancels the oldest snapshots until those left keep on disk at most this many pages, or twice the store. The pages
   * that short transactions retain seldom leave the cache, so any number of those can be open.
   */
  limitStored(pages: number): void {
    if (this.retiredPages + this.droppedPages <= pages) return;
    const limit = Math.max(pages, this.twiceTheStore());
    if (this.retiredPages + this.droppedPages <= limit) return;
    const { pager } = this;
    let stored = 0;
    for (let version = this.published.older; version; ) {
      const { older } = version;
      for (const id of version.retiredPages) if (pager.cache.find(pager, id)?.stored ?? true) stored++;
      for (const tree of version.droppedTrees) stored += tree.pages;
      if (stored > limit) this.cancelUpTo(version);
      version = stored > limit ? undefined : older;
    }
  }

  /** Forgets the versions whose log records failed. */
  discardUnpublished(): void {
    const { published } = this;
    if (this.built === published) return;
    for (let version: Version | undefined = published; version; version = version.newer) this.count(version, -1);
    published.retiredPages = [];
    published.droppedTrees = [];
    published.newer = undefined;
    this.built = published;
    this.discardPagesFrom(published.nextPageId);
  }

  discardPagesFrom(firstId: number): void {
    for (let id = firstId; id < this.pager.nextPageId; id++) this.unreachable.pages.push(id);
    this.freeSome();
  }

  /** Everything born before the published version that it does not reach, and that is not yet freed. */
  orphans(): Orphans {
    const pages = [this.unreachable.pages];
    const subtrees = this.unreachable.subtrees.slice();
    for (let version = this.oldest; version !== this.published; version = version.newer as Version) {
      pages.push(version.retiredPages);
      for (const tree of version.droppedTrees) subtrees.push(tree.rootId);
    }
    return { pages: ([] as number[]).concat(...pages), subtrees };
  }

  freeSome(): void {
    const { pages, subtrees } = this.unreachable;
    for (let left = Math.min(pages.length, PAGES_FREED_AT_ONCE); left > 0; left--)
      this.pager.free(pages.pop() as number);
    if (pages.length > 0 || subtrees.length > 0) this.onUnreachable();
  }

  private remove(version: Version, state: 'released' | 'cancelled'): void {
    const { older, newer } = version;
    invariant(newer, 'the newest version is pinned');
    newer.older = older;
    if (older) older.newer = newer;
    else this.oldest = newer;
    this.passOnRetired(version, older);
    version.state = state;
    version.older = version.newer = undefined;
    this.freeSome();
  }

  private passOnRetired(version: Version, receiver: Version | undefined): void {
    for (const id of version.retiredPages) {
      if (receiver && id < receiver.nextPageId) receiver.retiredPages.push(id);
      else {
        this.unreachable.pages.push(id);
        this.retiredPages--;
      }
    }
    for (const tree of version.droppedTrees) {
      if (receiver && tree.firstPageId < receiver.nextPageId) receiver.droppedTrees.push(tree);
      else {
        this.unreachable.subtrees.push(tree.rootId);
        this.droppedPages -= tree.pages;
      }
    }
    version.retiredPages.length = 0;
    version.droppedTrees.length = 0;
  }

  private count(version: Version, sign: number): void {
    this.retiredPages += sign * version.retiredPages.length;
    for (const tree of version.droppedTrees) this.droppedPages += sign * tree.pages;
  }

  private cancelUpTo(last: Version): void {
    for (let version = this.oldest, end = last.newer; version !== end; ) {
      const newer = version.newer as Version;
      if (!version.isCheckpointing) this.remove(version, 'cancelled');
      version = newer;
    }
  }

  /** Twice the store leaves room for a checkpoint and one snapshot, however much changes under them. */
  private twiceTheStore(): number {
    let storePages = 0;
    for (let version: Version | undefined = this.oldest; version; version = version.newer) {
      storePages = Math.max(storePages, version.directory.diskPages);
    }
    return 2 * storePages;
  }

  private cancelOldest(): void {
    const limit = Math.max(LIMITS.retainedPages, this.twiceTheStore());
    let version = this.oldest;
    while (version !== this.published && this.retiredPages + this.droppedPages > limit) {
      const newer = version.newer as Version;
      if (!version.isCheckpointing) this.remove(version, 'cancelled');
      version = newer;
    }
  }
}
