// A store's background work: writing dirty pages, freeing unreachable ones, and checkpoints.
// 1. One task does it all, a step at a time, and exists only while a step is due. There is no timer.
// 2. A checkpoint keeps pace with the commits that make the next one due, so its cost is spread over them.
// 3. No subtree is taken apart during a checkpoint, whose manifest relies on those it lists being whole.
// 4. After a failure the work stops until the next commit wakes it.
// 5. Under a quota, all that the files hold besides live pages is bounded by multiples of `allowedBytes`, and commits
//    wait whenever this work falls behind them.

import { Condition } from '../../base/condition.ts';
import { SqlError } from '../../base/errors.ts';
import { awaited, sliceOver, type Task } from '../../base/task.ts';
import { PAGE_BYTES, type StoreHost } from '../contract.ts';
import { SPARE_BYTES } from '../disk/disk.ts';
import { withPages } from '../pages/miss.ts';
import { freeTopPage } from '../tree/dropped.ts';
import type { Version } from '../tree/versions.ts';
import { Checkpoint } from './checkpoint.ts';
import { Reclaimer } from './reclaimer.ts';
import { makeRoom, type StoreState } from './store-state.ts';

/** Recovery replays up to twice this much log, and rereads up to twice this many pages. */
const CHECKPOINT_LOG_BYTES = 32 * 1024 * 1024;
const CHECKPOINT_GARBAGE_PAGES = 32_768;
/** A small store keeps garbage in proportion to its size, down to this. */
const LEAST_GARBAGE_PAGES = 2048;
/** A checkpoint ends when the next is this far along. */
const CHECKPOINT_SPREAD = 0.9;
/** Dropping this much is worth a checkpoint at full speed, to give the space back. */
const LARGE_DROP_PAGES = 1024;
/** Level's write buffers alone take this much. */
const LEAST_ALLOWED_BYTES = 4 * 1024 * 1024;
/** In multiples of `allowedBytes`. `dead` is log, replaced pages and deleted values that wait to be cleared away. */
const SHARES = { checkpointLog: 0.5, dead: 3, snapshots: 2, keptLog: 2 };
const WRITES_PER_SNAPSHOT_CHECK = 8;

/** Holds a slot, and saves what it needs of the store before a checkpoint takes that away. Its work never fails. */
export interface LogHolder {
  noteLogged(): void;
  beforeCheckpoint(): Task;
}

export class Upkeep {
  /** While set, no checkpoint begins, since the holder has yet to be made. */
  isRecovering = false;
  /** The version of the last checkpoint, for its position, time and size. */
  durable: Version;
  private holder: LogHolder | undefined = undefined;
  private isRunning = false;
  private isClosing = false;
  private isStopped = false;
  /** Whether the running checkpoint goes at full speed. */
  private isUrgent = false;
  /** Whether the manifest lists deleted pages, which the next opening would take for orphans. */
  private listsGarbage = false;
  private failure: unknown = undefined;
  private readonly progress = new Condition();
  private checkpoint: Checkpoint | undefined = undefined;
  /** How many checkpoints have begun and ended, and how many must end. */
  private readonly checkpoints = { begun: 0, ended: 0, wanted: 0 };
  private readonly reclaimer: Reclaimer;
  /** Of the log and the pages that the running checkpoint deletes. */
  private condemnedBytes = 0;
  private writes = 0;
  // The bytes logged since the last checkpoint began.
  private logBytes = 0;
  private droppedGarbage = 0;

  /** A store that is only being made does not reclaim space, which would rewrite the files that it shares. */
  constructor(
    private readonly store: StoreState,
    private readonly host: StoreHost,
    reclaims = true,
  ) {
    const { published } = store.versions;
    this.durable = published;
    this.reclaimer = new Reclaimer(
      store.disk,
      published,
      () => this.allowedBytes,
      () => this.progress.notify(),
      reclaims,
    );
    store.pager.onPressure = () => {
      if (!this.failure) this.wake();
    };
    store.versions.onUnreachable = store.pager.onPressure;
  }

  /** The version of the checkpoint that is under way, or else of the last. */
  get newest(): Version {
    return this.checkpoint?.version ?? this.durable;
  }

  /** The quota, or the live pages if they are more. */
  get allowedBytes(): number {
    const liveBytes = this.store.versions.published.directory.diskPages * PAGE_BYTES;
    return Math.max(this.host.quotaBytes || Number.POSITIVE_INFINITY, liveBytes, LEAST_ALLOWED_BYTES);
  }

  /** Whether clearing away is overdue, or would be after a commit of this size, which replaces as much as it logs. */
  isOverdue(commitBytes = 0): boolean {
    const pendingBytes = this.logBytes + this.store.pager.garbage.length * PAGE_BYTES + this.condemnedBytes;
    return pendingBytes + this.reclaimer.wasteBytes + 2 * commitBytes > SHARES.dead * this.allowedBytes;
  }

  /** Holds a commit back while it is overdue. If clearing away is failing, the commit may be a delete that helps. */
  *catchUp(commitBytes = 0): Task {
    this.isUrgent = true;
    this.wake();
    while (this.isOverdue(commitBytes) && (this.isRunning || this.reclaimer.isRunning)) yield this.progress.next('io');
  }

  /** Counts a published commit towards the next checkpoint. */
  noteLogged(replayBytes: number): void {
    this.logBytes += replayBytes;
    this.store.slots.loggedBytes += replayBytes;
    this.holder?.noteLogged();
    this.wake();
  }

  /** Ends the recovery. */
  resume(holder: LogHolder): void {
    this.holder = holder;
    this.isRecovering = false;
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

  /** Returns once the checkpoint under way has ended, and so many more. */
  *awaitCheckpoints(more: 0 | 1): Task {
    const { checkpoints } = this;
    const wanted = checkpoints.begun + more;
    checkpoints.wanted = Math.max(checkpoints.wanted, wanted);
    while (checkpoints.ended < wanted) yield* this.awaitStep();
  }

  /** Finishes all work, and leaves a checkpoint with nothing to replay. */
  *finish(): Task {
    this.isClosing = true;
    while (this.isRunning || this.nextStep()) yield* this.awaitStep();
  }

  /** Returns once no step is running and none will start. */
  *stop(): Task {
    this.isStopped = true;
    while (this.isRunning) yield this.progress.next('io');
    yield* awaited(this.reclaimer.stop(), 'io');
  }

  private *awaitStep(): Task {
    const wait = this.progress.next('io');
    this.wake();
    yield wait;
    if (this.failure) throw this.failure;
  }

  private *run(): Task {
    try {
      for (let step = this.nextStep(); step; step = this.nextStep()) {
        yield* step;
        this.progress.notify();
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
    const { checkpoint } = this;
    const { pager, versions } = this.store;
    if (this.isStopped) return undefined;
    if (versions.unreachable.pages.length > 0) return this.freePages();
    if (checkpoint && this.isBehind(checkpoint)) return this.advance(checkpoint);
    if (!checkpoint && versions.unreachable.subtrees.length > 0 && pager.garbage.length < CHECKPOINT_GARBAGE_PAGES) {
      return this.freeSubtreeRoot();
    }
    if (!checkpoint && this.isCheckpointDue()) return this.advance(undefined);
    return pager.shouldFlush ? this.write(pager.flushOldest()) : undefined;
  }

  /** Only writing pages adds to those on the disk, so here is where snapshots can come to keep too many. */
  private *write(step: Task): Task {
    yield* makeRoom(this.store, SPARE_BYTES.pages);
    yield* step;
    if (++this.writes % WRITES_PER_SNAPSHOT_CHECK !== 0) return;
    this.store.versions.limitStored((SHARES.snapshots * this.allowedBytes) / PAGE_BYTES);
  }

  /** How near the next checkpoint is to being due, from 0 up. */
  private get pressure(): number {
    const { pager, versions } = this.store;
    const logBytes = Math.min(CHECKPOINT_LOG_BYTES, SHARES.checkpointLog * this.allowedBytes);
    const leastPages = Math.min(LEAST_GARBAGE_PAGES, logBytes / PAGE_BYTES);
    // More than the store's size, which is all that commits can replace unless the cache is writing pages early.
    const inProportion = Math.max(leastPages, 1.5 * versions.published.directory.diskPages);
    const garbagePages = Math.min(CHECKPOINT_GARBAGE_PAGES, inProportion);
    return Math.max(this.logBytes / logBytes, pager.garbage.length / garbagePages);
  }

  private isCheckpointDue(): boolean {
    if (this.isRecovering) return false;
    if (this.checkpoints.wanted > this.checkpoints.ended) return true;
    if (this.pressure >= 1 || this.droppedGarbage >= LARGE_DROP_PAGES) return true;
    const { pager, counters } = this.store;
    return this.isClosing && (this.listsGarbage || this.logBytes + pager.garbage.length + counters.unlogged.size > 0);
  }

  private isBehind(checkpoint: Checkpoint): boolean {
    const { droppedPages, unreachable } = this.store.versions;
    if (this.checkpoints.wanted > this.checkpoints.ended) return true;
    if (this.isClosing || this.isUrgent || droppedPages >= LARGE_DROP_PAGES || unreachable.subtrees.length > 0)
      return true;
    return this.isOverdue() || checkpoint.progress * CHECKPOINT_SPREAD <= this.pressure;
  }

  private *advance(running: Checkpoint | undefined): Task {
    // A closing that has no commits to save leaves the checkpoint at its position, where it is still a base.
    const isLeaving = !this.isClosing || this.store.versions.published.position > this.durable.position;
    if (!running && this.holder && isLeaving) yield* this.holder.beforeCheckpoint();
    const checkpoint = running ?? this.beginCheckpoint();
    yield* this.write(checkpoint.step());
    if (checkpoint.isDurable) this.durable = checkpoint.version;
    if (!checkpoint.isDone) return;
    this.checkpoints.ended++;
    this.checkpoint = undefined;
    this.reclaimer.noteDeleted(this.condemnedBytes, checkpoint.version);
    this.condemnedBytes = 0;
  }

  private beginCheckpoint(): Checkpoint {
    this.isUrgent = this.droppedGarbage >= LARGE_DROP_PAGES || this.pressure >= 2;
    this.listsGarbage = this.store.pager.garbage.length > 0;
    const { slots, versions } = this.store;
    const { nextChunk: firstChunk, loggedBytes } = slots.oldest;
    const replicasAfter = this.host.gate?.keptAfter ?? Number.POSITIVE_INFINITY;
    const held = slots.trim(versions.published, replicasAfter, SHARES.keptLog * this.allowedBytes);
    const checkpoint = new Checkpoint(this.store, firstChunk, slots.oldest.nextChunk, held);
    this.checkpoint = checkpoint;
    this.checkpoints.begun++;
    this.condemnedBytes = slots.oldest.loggedBytes - loggedBytes + checkpoint.garbage.length * PAGE_BYTES;
    this.logBytes = this.droppedGarbage = 0;
    if (this.isClosing) this.store.counters.unlogged.clear();
    return checkpoint;
  }

  private *freePages(): Task {
    this.store.versions.freeSome();
    if (sliceOver(256)) yield;
  }

  private *freeSubtreeRoot(): Task {
    yield* withPages(() => this.freeTopPage());
    if (sliceOver(32)) yield;
  }

  private freeTopPage(): void {
    const { pager, versions } = this.store;
    const garbage = pager.garbage.length;
    freeTopPage(pager, versions.unreachable);
    if (pager.garbage.length > garbage) this.droppedGarbage += 1 + versions.unreachable.pages.length;
  }
}
