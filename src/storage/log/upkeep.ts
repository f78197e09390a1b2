// A store's background work: writing dirty pages, freeing unreachable ones, and checkpoints.
// 1. One task does it all, a step at a time, and exists only while a step is due. There is no timer.
// 2. A checkpoint keeps pace with the commits that make the next one due, so its cost is spread over them.
// 3. No subtree is taken apart during a checkpoint, whose manifest relies on those it lists being whole.
// 4. After a failure the work stops until the next commit wakes it.

import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { awaited, sliceOver, type Task, Wait } from '../../base/task.ts';
import { PAGE_BYTES, type StoreHost } from '../contract.ts';
import { withPages } from '../pages/miss.ts';
import { cellAt, cellCount, kindOf, PageKind } from '../pages/page.ts';
import { PAGES_PER_READ } from '../pages/pager.ts';
import { childAt, overflowOf, overflowPages } from '../tree/cell.ts';
import { Checkpoint, type StoreState } from './checkpoint.ts';
import { Reclaimer } from './reclaimer.ts';

/** Recovery replays up to twice this much log, and rereads up to twice this many pages. */
const CHECKPOINT_LOG_BYTES = 32 * 1024 * 1024;
const CHECKPOINT_GARBAGE_PAGES = 32_768;
/** A small store keeps garbage in proportion to its size, down to this. */
const LEAST_GARBAGE_PAGES = 2048;
/** A checkpoint ends when the next is this far along. */
const CHECKPOINT_SPREAD = 0.9;
/** Dropping this much is worth a checkpoint at full speed, to give the space back. */
const LARGE_DROP_PAGES = 1024;

/** Where the commits after a position start. */
interface LogStart {
  readonly position: number;
  readonly nextChunk: number;
}

function startAfter({ position, nextChunk }: LogStart): LogStart {
  return { position, nextChunk };
}

export class Upkeep {
  private isRunning = false;
  private isClosing = false;
  private isStopped = false;
  /** Whether the running checkpoint goes at full speed. */
  private isUrgent = false;
  /** Whether the manifest lists deleted pages, which the next opening would take for orphans. */
  private listsGarbage = false;
  private failure: unknown = undefined;
  private readonly waits: Wait[] = [];
  private checkpoint: Checkpoint | undefined = undefined;
  /** The checkpoints whose logs nothing has undertaken to delete, oldest first. */
  private readonly kept: LogStart[];
  private readonly reclaimer: Reclaimer;
  /** Of the log that the running checkpoint replaces. */
  private replacedLogBytes = 0;
  // Since the last checkpoint began.
  private logBytes = 0;
  private droppedGarbage = 0;

  constructor(
    private readonly store: StoreState,
    private readonly host: StoreHost,
  ) {
    this.kept = [startAfter(store.versions.published)];
    this.reclaimer = new Reclaimer(store.disk, store.versions.published);
    store.pager.onPressure = () => {
      if (!this.failure) this.wake();
    };
    store.versions.onUnreachable = store.pager.onPressure;
  }

  get oldestKept(): LogStart {
    return this.kept[0];
  }

  /** Counts a published commit towards the next checkpoint. */
  noteLogged(replayBytes: number): void {
    this.logBytes += replayBytes;
    this.wake();
  }

  wake(): void {
    if (this.isRunning || !this.nextStep()) return;
    this.isRunning = true;
    this.failure = undefined;
    this.host.runInBackground(this.run());
  }

  /** Holds a commit back until the cache has room for more dirty pages. */
  *relieveCache(): Task {
    const { pager } = this.store;
    pager.cache.requestFlushes();
    while (pager.isCongested) yield* this.awaitStep();
  }

  /** Finishes all work, and leaves a checkpoint with nothing to replay. */
  *finish(): Task {
    this.isClosing = true;
    while (this.isRunning || this.nextStep()) yield* this.awaitStep();
  }

  /** Returns once no step is running and none will start. */
  *stop(): Task {
    this.isStopped = true;
    while (this.isRunning) yield this.stepDone();
    yield* awaited(this.reclaimer.stop(), 'io');
  }

  private *awaitStep(): Task {
    const wait = this.stepDone();
    this.wake();
    yield wait;
    if (this.failure) throw this.failure;
  }

  private stepDone(): Wait {
    const wait = new Wait('io');
    this.waits.push(wait);
    return wait;
  }

  private *run(): Task {
    try {
      for (let step = this.nextStep(); step; step = this.nextStep()) {
        yield* step;
        this.wakeWaiters();
      }
    } catch (error) {
      this.failure = error;
      // A failing disk is reported to the commits that it stops. Anything else is a bug.
      if (!(error instanceof SqlError)) throw error;
    } finally {
      this.isRunning = false;
      this.wakeWaiters();
    }
  }

  private wakeWaiters(): void {
    for (const wait of this.waits.splice(0)) wait.wake();
  }

  /** Nothing happens until the step is run. */
  private nextStep(): Task | undefined {
    const { checkpoint } = this;
    const { pager, versions } = this.store;
    if (this.isStopped) return undefined;
    if (versions.unreachable.pages.length > 0) return this.freePages();
    if (checkpoint && this.isBehind(checkpoint)) return this.advance(checkpoint);
    if (!checkpoint && versions.unreachable.subtrees.length > 0 && pager.garbage.length < CHECKPOINT_GARBAGE_PAGES) {
      return this.freeSubtreeRoot();
    }
    if (!checkpoint && this.isCheckpointDue()) return this.advance(undefined);
    return pager.shouldFlush ? pager.flushOldest() : undefined;
  }

  /** How near the next checkpoint is to being due, from 0 up. */
  private get pressure(): number {
    const { pager, versions } = this.store;
    // More than the store's size, which is all that commits can replace unless the cache is writing pages early.
    const inProportion = Math.max(LEAST_GARBAGE_PAGES, 1.5 * versions.published.directory.diskPages);
    const garbagePages = Math.min(CHECKPOINT_GARBAGE_PAGES, inProportion);
    return Math.max(this.logBytes / CHECKPOINT_LOG_BYTES, pager.garbage.length / garbagePages);
  }

  private isCheckpointDue(): boolean {
    if (this.pressure >= 1 || this.droppedGarbage >= LARGE_DROP_PAGES) return true;
    const { pager, counters } = this.store;
    return this.isClosing && (this.listsGarbage || this.logBytes + pager.garbage.length + counters.unlogged.size > 0);
  }

  private isBehind(checkpoint: Checkpoint): boolean {
    const { droppedPages, unreachable } = this.store.versions;
    if (this.isClosing || this.isUrgent || droppedPages >= LARGE_DROP_PAGES || unreachable.subtrees.length > 0)
      return true;
    return checkpoint.progress * CHECKPOINT_SPREAD <= this.pressure;
  }

  private *advance(running: Checkpoint | undefined): Task {
    const checkpoint = running ?? this.beginCheckpoint();
    yield* checkpoint.step();
    if (!checkpoint.isDone) return;
    this.checkpoint = undefined;
    this.reclaimer.noteDeleted(this.replacedLogBytes + checkpoint.garbage.length * PAGE_BYTES, checkpoint.version);
  }

  private beginCheckpoint(): Checkpoint {
    this.isUrgent = this.droppedGarbage >= LARGE_DROP_PAGES || this.pressure >= 2;
    this.listsGarbage = this.store.pager.garbage.length > 0;
    const firstChunk = this.oldestKept.nextChunk;
    this.trim();
    const checkpoint = new Checkpoint(this.store, firstChunk, this.oldestKept.nextChunk);
    this.checkpoint = checkpoint;
    this.replacedLogBytes = this.logBytes;
    this.logBytes = this.droppedGarbage = 0;
    if (this.isClosing) this.store.counters.unlogged.clear();
    return checkpoint;
  }

  private trim(): void {
    const { kept, host } = this;
    const keptAfter = host.gate && !this.isClosing ? host.gate.keptAfter : Number.POSITIVE_INFINITY;
    kept.push(startAfter(this.store.versions.published));
    while (kept.length > LIMITS.keptCheckpoints || (kept.length > 1 && kept[1].position <= keptAfter)) kept.shift();
  }

  private *freePages(): Task {
    this.store.versions.freeSome();
    if (sliceOver(256)) yield;
  }

  private *freeSubtreeRoot(): Task {
    yield* withPages(() => this.freeTopPage());
    if (sliceOver(32)) yield;
  }

  /** Frees the top page of a dropped subtree, and queues what it pointed to. */
  private freeTopPage(): void {
    const { pager, versions } = this.store;
    const { pages, subtrees } = versions.unreachable;
    const id = subtrees[subtrees.length - 1];
    const page = this.readUnlessDamaged(id);
    const garbage = pager.garbage.length;
    subtrees.pop();
    for (let index = 0; page && index < cellCount(page); index++) {
      if (kindOf(page) === PageKind.branch) subtrees.push(childAt(page, index));
      else {
        const { firstId = 0, length = 0 } = overflowOf(page, cellAt(page, index)) ?? {};
        for (let at = 0; at < overflowPages(length); at++) pages.push(firstId + at);
      }
    }
    pager.free(id);
    if (pager.garbage.length > garbage) this.droppedGarbage += 1 + pages.length;
  }

  /** Dropping a damaged table must work, even though what lies below the damage is leaked. */
  private readUnlessDamaged(id: number): Buffer | undefined {
    const { pager, versions } = this.store;
    const ids = (): number[] => versions.unreachable.subtrees.slice(-PAGES_PER_READ, -1).reverse();
    try {
      return pager.read(id, false, { ids }).page;
    } catch (error) {
      if (error instanceof SqlError && error.code === SqlState.dataCorrupted) return undefined;
      throw error;
    }
  }
}
