// The trees of one session's temporary tables. They have no log and no checkpoint, and reach a file only when the
// cache wants their pages written.
// 1. One transaction uses it at a time, as part of a transaction of the database's store. So nothing is locked.
// 2. Its version is built before that store commits, and published only once it has, so the two are atomic.
// 3. One background task frees and writes pages, a step at a time.

import { Condition } from '../../base/condition.ts';
import { SqlError } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { StoreHost, TemporaryStore, Tree, TreeSize } from '../contract.ts';
import { Counters } from '../counters.ts';
import { LockTable } from '../locks/table.ts';
import { applyChanges, ChangeWriter } from '../log/record.ts';
import { Traffic } from '../log/traffic.ts';
import type { PageCache } from '../pages/cache.ts';
import { withPages } from '../pages/miss.ts';
import { type PageDisk, Pager } from '../pages/pager.ts';
import { type Commit, type SharedState, StoreTransaction } from '../transaction/transaction.ts';
import { Directory } from '../tree/directory.ts';
import { Draft } from '../tree/draft.ts';
import { freeTopPage } from '../tree/dropped.ts';
import { Lookup } from '../tree/lookup.ts';
import { Version, Versions } from '../tree/versions.ts';

const NO_LOCKS = new LockTable();
const PAGES_FORGOTTEN_AT_ONCE = 256;

/** Where the pages go that the cache has no room for. */
export interface PageSpill extends PageDisk {
  forget(pageIds: readonly number[]): Task;
  /** How many pages the store holds, here or in the cache. */
  hold(pages: number): void;
  close(): void;
}

export class UnloggedStore implements TemporaryStore, SharedState {
  readonly pager: Pager;
  readonly versions: Versions;
  readonly lookup: Lookup;
  readonly counters = new Counters();
  readonly locks = NO_LOCKS;
  readonly traffic = new Traffic(NO_LOCKS);
  readonly reserved = { disk: 0, memory: 0 };
  private readonly progress = new Condition();
  private isRunning = false;
  private isClosed = false;
  private failure: unknown = undefined;

  /** `siblings` are the pagers of the database's other sessions, which share one claim on the cache. */
  constructor(
    cache: PageCache,
    private readonly spill: PageSpill,
    readonly host: StoreHost,
    private readonly siblings: Set<Pager>,
  ) {
    this.pager = new Pager(cache, spill, host, 1, siblings);
    this.versions = new Versions(this.pager, new Version(0, Directory.EMPTY, 1));
    this.lookup = new Lookup(this.pager);
    this.pager.onPressure = this.versions.onUnreachable = () => {
      if (!this.failure) this.wake();
    };
    siblings.add(this.pager);
  }

  begin(owner: number): StoreTransaction {
    return new StoreTransaction(this, 'read committed', owner);
  }

  get trees(): Tree[] {
    return this.versions.published.directory.all().map(({ id }) => ({ id, residence: 'disk' }));
  }

  sizeOf(tree: Tree): TreeSize {
    const root = this.versions.published.directory.find(tree.id);
    return { entries: root?.entries ?? 0, pages: root?.pages ?? 0 };
  }

  keepCounters(isKept: (id: number) => boolean): void {
    for (const id of this.counters.values.keys()) if (!isKept(id)) this.counters.values.delete(id);
    this.counters.unlogged.clear();
  }

  settle(): void {
    this.spill.hold(this.versions.published.directory.diskPages);
    this.wake();
  }

  *commit({ changes, reservation, alongside }: Commit): Task {
    const draft = new Draft(this.pager, this.versions);
    const writer = new ChangeWriter(1024);
    try {
      for (let isLast = false; !isLast; ) {
        isLast = yield* changes.fill(writer.reset());
        yield* applyChanges(writer, draft, this.counters, this);
        this.pager.cache.requestFlushes();
      }
      reservation?.settle(this.versions.built.directory, draft.finishTree());
      if (alongside) yield* alongside;
    } catch (error) {
      draft.abandon();
      throw error;
    }
    this.versions.publish(draft.seal(), 0);
  }

  *relieveCache(): Task {
    this.pager.cache.requestFlushes();
    while (this.pager.isCongested) {
      const wait = this.progress.next('io');
      this.wake();
      yield wait;
      if (this.failure) throw this.failure;
    }
  }

  close(): void {
    this.isClosed = true;
    this.spill.close();
    this.host.runInBackground(this.dropPages());
  }

  private *dropPages(): Task {
    while (this.isRunning) yield this.progress.next('io');
    yield* this.pager.close();
    this.siblings.delete(this.pager);
  }

  private wake(): void {
    if (this.isRunning || !this.nextStep()) return;
    this.isRunning = true;
    this.failure = undefined;
    this.host.runInBackground(this.run());
  }

  private *run(): Task {
    try {
      for (let step = this.nextStep(); step; step = this.nextStep()) {
        yield* step;
        this.progress.notify();
        if (sliceOver(32)) yield;
      }
    } catch (error) {
      this.failure = error;
      // A failing disk is reported to the commits that it stops. Anything else is a bug.
      if (!(error instanceof SqlError)) throw error;
    } finally {
      this.isRunning = false;
      this.progress.notify();
    }
  }

  /** Nothing happens until the step is run. */
  private nextStep(): Task | undefined {
    const { pager, versions } = this;
    if (this.isClosed) return undefined;
    if (versions.unreachable.pages.length + pager.garbage.length > 0) return this.freePages();
    if (versions.unreachable.subtrees.length > 0) return withPages(() => freeTopPage(pager, versions.unreachable));
    return pager.shouldFlush ? pager.flushOldest() : undefined;
  }

  private *freePages(): Task {
    this.versions.freeSome();
    yield* this.spill.forget(this.pager.garbage.splice(-PAGES_FORGOTTEN_AT_ONCE));
    if (sliceOver(PAGES_FORGOTTEN_AT_ONCE)) yield;
  }
}
