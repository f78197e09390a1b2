// Runs the jobs of one executor in slices.
// 1. One job runs at a time, and every slice is charged to its lane's owner.
// 2. Sockets are polled after each slice's worth of time.
// 3. A lane gains no credit by being idle, beyond going first when it wakes.
// 4. Only waking a `client` Wait can run a job before the call returns. Other wakers need not be re-entrant.
// 5. Replies that are held are sent, and charged, before another lane runs or sockets are polled.
// 6. A turn goes to a borrower only if polling the sockets has just given nobody else anything to do.

import { invariant } from '../base/errors.ts';
import { startSlice, type Task, type Wait } from '../base/task.ts';
import type { Ticket } from './admission.ts';
import { BlockQueue } from './block-queue.ts';
import { Borrowers } from './borrowers.ts';
import type { Clock } from './clock.ts';
import { Job, type JobEnd, type JobWatcher } from './job.ts';
import { type Lane, LaneHeap } from './lane.ts';
import type { Meter } from './meter.ts';

const SLICE_MS = 0.2;
/** How far behind the others a waking lane may be: about five slices at the default weight. */
const WAKING_CREDIT_US = 10;
/** A shorter gap between slices means that the thread never went to sleep. */
const BACK_TO_BACK_MS = 0.05;
/** A database that has had the executor to itself for this long has nobody to be fair to. */
const ALONE_MS = 1000;
/** About what sending a reply takes, which a turn must leave time for. */
const REPLY_MS = 0.008;
/** The kernel can hardly have run anything else within so short a slice. */
const UNINTERRUPTED_MS = 0.025;

export class Scheduler {
  private running: Job | undefined = undefined;
  private readonly lanes = new LaneHeap();
  private readonly blockQueue = new BlockQueue();
  private readonly borrowers = new Borrowers();
  /** The database that is borrowing the present turn, if any. */
  private borrower: Lane | undefined = undefined;
  private hasRunSinceTurn = false;
  private virtualUs = 0;
  private isTurnComing = false;
  /** When the meter was last read for the running job. */
  private meteredAtMs = 0;
  private sliceEndedAtMs = 0;
  private busySinceMs = 0;
  private lastLane: Lane | undefined = undefined;
  private switchedAtMs = 0;
  private readonly replies: (() => void)[] = [];
  /** The last job to have had a reply held, while any is. */
  private replier: Job | undefined = undefined;

  constructor(
    readonly clock: Clock,
    readonly meter: Meter,
  ) {}

  /** The job whose task is calling. */
  get current(): Job {
    invariant(this.running, 'the caller runs in a job');
    return this.running;
  }

  /** Who watches the running job, if there is one. */
  get watcher(): JobWatcher | undefined {
    return this.running?.watcher;
  }

  /** The job first runs after this returns. */
  spawn(lane: Lane, task: Task<unknown>, onEnd: JobEnd): Job {
    const job = new Job(lane, task, onEnd, this.wake);
    this.wake(job);
    return job;
  }

  /**
   * Sends a reply now, or together with those of the database's next few jobs. Each wakes a client, which the kernel
   * tends to run on this core at once: sent one by one, point reads took a quarter more CPU.
   */
  reply(send: () => void): void {
    this.replies.push(send);
    if (this.isTurnComing && this.running?.lane.isEmpty === false) this.replier = this.running;
    else this.sendReplies();
  }

  /** Gives what a new transaction block must wait for, if anything. `endBlock` must follow. */
  beginBlock(lane: Lane, ticket: Ticket): Wait | undefined {
    const { blockQueue } = this;
    const isLight = lane.virtualUs < this.paceUs - WAKING_CREDIT_US / 2;
    const hasBacklog = !(this.lanes.isEmpty && lane.isEmpty && blockQueue.isEmpty);
    if (hasBacklog && !isLight && (blockQueue.isCrowded || !blockQueue.isEmpty)) return blockQueue.queue(lane, ticket);
    blockQueue.enter(ticket);
    return undefined;
  }

  endBlock(lane: Lane, ticket: Ticket): void {
    this.blockQueue.leave(lane, ticket);
  }

  /** Whether the slice that the lane is about to have is one that no other database wants. */
  isUnwanted(lane: Lane): boolean {
    if (!this.lanes.isEmpty || this.blockQueue.holdsOtherThan(lane)) return false;
    return lane === this.borrower || (lane === this.lastLane && !this.borrowers.hasOtherThan(lane));
  }

  /** Has the lane's owner asked to `borrow`, once the executor has nothing else to do. */
  awaitIdleness(lane: Lane): void {
    this.borrowers.add(lane);
    this.planTurn();
  }

  /** The CPU of the running job that its `cpuUs` does not yet include. */
  unbilledUs(nowMs: number): number {
    if (!this.running) return 0;
    // Elapsed time is as good as the CPU clock and ten times cheaper, unless the kernel ran something else meanwhile.
    if (nowMs - this.meteredAtMs < SLICE_MS) return (nowMs - this.meteredAtMs) * 1000;
    this.bill(this.running, nowMs - this.meteredAtMs, nowMs);
    return 0;
  }

  private readonly wake = (job: Job): void => {
    const nowMs = this.clock.nowMs();
    job.readyAtMs = nowMs;
    const isRequest = !this.running && job.wait?.reason === 'client' && !job.isDoomed;
    if (isRequest && !this.isTurnComing && this.mayRunAtOnce(nowMs)) {
      this.catchUp(job.lane);
      this.runSlice(job, nowMs, nowMs + SLICE_MS);
    } else {
      // Reading the request is this database's cost, not that of whichever runs next.
      if (isRequest) this.bill(job, 0, nowMs);
      this.enqueue(job);
    }
    this.planTurn();
  };

  /** Serving requests as they are read is first come, first served, which favours whoever has most connections. */
  private mayRunAtOnce(nowMs: number): boolean {
    if (nowMs - this.sliceEndedAtMs > BACK_TO_BACK_MS) this.busySinceMs = nowMs;
    return nowMs - this.busySinceMs < SLICE_MS || nowMs - this.switchedAtMs > ALONE_MS;
  }

  /** The weighted CPU time of the databases that have work. Waiting at the blockQueue is not being idle. */
  private get paceUs(): number {
    return Math.min(this.virtualUs, this.blockQueue.leastVirtualUs);
  }

  private catchUp(lane: Lane): void {
    if (this.blockQueue.holds(lane)) return;
    lane.virtualUs = Math.max(lane.virtualUs, this.paceUs - WAKING_CREDIT_US);
  }

  private enqueue(job: Job): void {
    job.state = 'ready';
    job.lane.push(job);
    // The running lane is listed when its slice has been charged.
    if (job.lane !== this.running?.lane) this.list(job.lane);
  }

  private list(lane: Lane): void {
    if (lane.isListed || lane.isEmpty) return;
    lane.isListed = true;
    this.catchUp(lane);
    this.lanes.push(lane);
  }

  private get isIdle(): boolean {
    return this.lanes.isEmpty && this.blockQueue.isEmpty;
  }

  private lend(): void {
    do this.borrower = this.borrowers.takeNext();
    while (this.borrower && !this.borrower.owner.borrow?.());
  }

  private planTurn(): void {
    if (this.isTurnComing || this.running || (this.isIdle && this.borrowers.isEmpty)) return;
    this.isTurnComing = true;
    this.clock.defer(this.turn);
  }

  private readonly turn = (): void => {
    let nowMs = this.clock.nowMs();
    const endsAtMs = nowMs + SLICE_MS;
    if (!this.hasRunSinceTurn && this.isIdle) this.lend();
    while (nowMs + this.replies.length * REPLY_MS < endsAtMs) {
      const lane = this.lanes.pop();
      const job = lane?.shift();
      if (!lane || !job) break;
      lane.isListed = false;
      if (this.replier && this.replier.lane !== lane) nowMs = this.settleReplies(this.replier, nowMs);
      this.runSlice(job, nowMs, Math.max(endsAtMs, nowMs + SLICE_MS / 2));
      nowMs = this.clock.nowMs();
    }
    if (this.replier) nowMs = this.settleReplies(this.replier, nowMs);
    this.blockQueue.release();
    this.busySinceMs = nowMs;
    this.borrower = undefined;
    this.isTurnComing = this.hasRunSinceTurn = false;
    this.planTurn();
  };

  private sendReplies(): void {
    this.replier = undefined;
    for (let i = 0; i < this.replies.length; i++) this.replies[i]();
    this.replies.length = 0;
  }

  /** Sends the waiting replies between two slices, bills `payer` for that, and gives the time afterwards. */
  private settleReplies(payer: Job, sinceMs: number): number {
    this.sendReplies();
    const nowMs = this.clock.nowMs();
    this.bill(payer, nowMs - sinceMs, nowMs);
    return nowMs;
  }

  private runSlice(job: Job, nowMs: number, endsAtMs: number): void {
    const { lane } = job;
    const pacing = lane.owner.pace(job, nowMs);
    if (pacing) {
      job.watcher?.resumed(job.wait, job.readyAtMs, nowMs);
      job.park(pacing);
      job.watcher?.paused(nowMs);
    } else {
      if (lane !== this.lastLane) this.switchedAtMs = nowMs;
      this.lastLane = lane;
      this.hasRunSinceTurn = true;
      this.virtualUs = Math.max(this.virtualUs, lane.virtualUs);
      startSlice(endsAtMs);
      this.step(job, nowMs);
      this.blockQueue.noteSlice(lane, job.ticket);
    }
    this.list(lane);
    if (job.lane !== lane) this.list(job.lane);
  }

  private step(job: Job, nowMs: number): void {
    this.running = job;
    this.meteredAtMs = nowMs;
    job.state = 'running';
    job.watcher?.resumed(job.wait, job.readyAtMs, nowMs);
    job.wait = undefined;
    let outcome: ReturnType<Job['step']> | undefined;
    let failure: unknown;
    const beforeUs = job.cpuUs;
    try {
      outcome = job.step();
    } catch (error) {
      failure = error;
    }
    this.endSlice(job);
    job.lane.longestSliceUs = Math.max(job.lane.longestSliceUs, job.cpuUs - beforeUs);
    if (!outcome || outcome.done) {
      job.state = 'done';
      job.onEnd(failure);
    } else if (outcome.value && !outcome.value.woken && !job.isDoomed) {
      job.park(outcome.value);
    } else {
      job.readyAtMs = this.sliceEndedAtMs;
      this.enqueue(job);
    }
  }

  private endSlice(job: Job): void {
    const nowMs = this.clock.nowMs();
    const elapsedMs = nowMs - this.meteredAtMs;
    // Sending its reply will read the CPU clock for the same database, and make up any difference.
    if (this.replier === job && elapsedMs < UNINTERRUPTED_MS) {
      this.charge(job, this.meter.assume(job.lane.owner, elapsedMs), nowMs);
    } else this.bill(job, elapsedMs, nowMs);
    job.watcher?.paused(nowMs);
    this.meter.shareOutIfDue(nowMs);
    this.sliceEndedAtMs = nowMs;
    this.running = undefined;
  }

  private bill(job: Job, elapsedMs: number, nowMs: number): void {
    this.charge(job, this.meter.read(job.lane.owner, elapsedMs), nowMs);
  }

  private charge(job: Job, cpuUs: number, nowMs: number): void {
    const { lane } = job;
    this.meteredAtMs = nowMs;
    job.cpuUs += cpuUs;
    lane.virtualUs += cpuUs / lane.owner.weight;
    lane.owner.charge(job, cpuUs, nowMs);
  }
}
