// One checkpoint, in steps of one write each, any of which can be repeated after a failure.
// 1. The version's pages are synced before the manifest that names them.
// 2. Only after that are the pages and log chunks of the previous manifest deleted.
// 3. The manifest lists every older page that it does not reach, so a crash at any point leaks none.

import { LIMITS } from '../../base/limits.ts';
import { awaited, sliceOver, type Task } from '../../base/task.ts';
import type { Change } from '../disk/disk.ts';
import { CHECKPOINT_KEY, chunkKey, pageKey } from '../disk/entries.ts';
import { PAGES_PER_WRITE } from '../pages/pager.ts';
import type { Version } from '../tree/versions.ts';
import { encodeManifest, type Manifest } from './manifest.ts';
import type { StoreState } from './store-state.ts';

const DELETIONS_PER_WRITE = 256;

export class Checkpoint {
  readonly version: Version;
  /** Undefined once it has been written to disk. */
  private manifest: Manifest | undefined;
  private dirtyIds: number[];
  /** Pages that only snapshots reach, until they have been taken out of `dirtyIds`. */
  private retainedIds: number[];
  readonly garbage: readonly number[];
  private pagesWritten = 0;
  private keysDeleted = 0;

  /** It deletes the chunks from `firstChunk` up to `firstKeptChunk`. */
  constructor(
    private readonly store: StoreState,
    private readonly firstChunk: number,
    private readonly firstKeptChunk: number,
    slots: Manifest['slots'],
  ) {
    const { timeline, pager, versions, counters } = store;
    const { pages, subtrees } = versions.orphans();
    const version = versions.pin();
    version.isCheckpointing = true;
    this.version = version;
    this.dirtyIds = pager.dirtyIdsBelow(version.nextPageId);
    // A larger set cannot grow without a long pause, and only a large store may retain so many.
    this.retainedIds = pages.length <= LIMITS.retainedPages ? pages : [];
    this.garbage = pager.condemnGarbage();
    const orphans = { pages: pages.concat(this.garbage), subtrees };
    // It may become a base of the history, and by the time it is written a counter may be another sequence's.
    this.manifest = { timeline, version, counters: counters.copy(), slots, orphans };
  }

  /** Whether recovery would start from it. */
  get isDurable(): boolean {
    return !this.manifest;
  }

  get isDone(): boolean {
    return !this.manifest && this.keysDeleted === this.keysToDelete;
  }

  /** The fraction of its writes that are behind it. */
  get progress(): number {
    const done = this.pagesWritten / PAGES_PER_WRITE + this.keysDeleted / DELETIONS_PER_WRITE;
    return done / (this.dirtyIds.length / PAGES_PER_WRITE + this.keysToDelete / DELETIONS_PER_WRITE + 1);
  }

  private get keysToDelete(): number {
    return this.garbage.length + this.firstKeptChunk - this.firstChunk;
  }

  *step(): Task {
    if (this.retainedIds.length > 0) yield* this.skipRetained();
    else if (this.pagesWritten < this.dirtyIds.length) {
      const ids = this.dirtyIds.slice(this.pagesWritten, this.pagesWritten + PAGES_PER_WRITE);
      yield* this.store.pager.flush(ids);
      this.pagesWritten += ids.length;
    } else if (this.manifest) yield* this.switchRoot(this.manifest);
    else yield* this.deleteSome();
  }

  /** No snapshot outlives a crash, so its pages need not be on the disk. */
  private *skipRetained(): Task {
    const ids = new Set<number>();
    for (const id of this.retainedIds) {
      ids.add(id);
      if (sliceOver()) yield;
    }
    const reached: number[] = [];
    for (const id of this.dirtyIds) {
      if (!ids.has(id)) reached.push(id);
      if (sliceOver()) yield;
    }
    this.dirtyIds = reached;
    this.retainedIds = [];
  }

  private *switchRoot(manifest: Manifest): Task {
    yield* awaited(this.store.disk.put(CHECKPOINT_KEY, yield* encodeManifest(manifest)), 'io');
    this.manifest = undefined;
    this.version.isCheckpointing = false;
    this.store.versions.unpin(this.version);
  }

  private *deleteSome(): Task {
    const { garbage } = this;
    const end = Math.min(this.keysToDelete, this.keysDeleted + DELETIONS_PER_WRITE);
    const changes: Change[] = [];
    for (let at = this.keysDeleted; at < end; at++) {
      const key = at < garbage.length ? pageKey(garbage[at]) : chunkKey(this.firstChunk + at - garbage.length);
      changes.push({ type: 'del', key });
      if (sliceOver(2)) yield;
    }
    yield* awaited(this.store.disk.write(changes), 'io');
    this.keysDeleted = end;
  }
}
