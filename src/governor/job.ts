// A task as the scheduler runs it.
// 1. It is in one place at a time: running, in its lane's queue, parked on a Wait, or done.
// 2. An error is thrown into it at its next pause, without waiting for what it is parked on or for its allowance.
// 3. Inside `uninterruptible` it is neither paced nor thrown into.

import type { Pause, Task, Wait } from '../base/task.ts';
import type { CpuAccount } from './account.ts';
import type { Ticket } from './admission.ts';
import type { Lane } from './lane.ts';

/**
 * Decides which allowance a job draws on. `admitted` is a statement that passed admission, `system` one that reads
 * only `sys`, `refused` a client that was last turned away, `overhead` the paying of a door's bill,
 * and `between` all else, such as reading a request.
 */
export type Standing = 'between' | 'admitted' | 'system' | 'refused' | 'overhead';

/** Hears of each pause of a job, to measure a statement. */
export interface JobWatcher {
  paused(nowMs: number): void;
  /** It was parked on `wait`, if on anything, until `readyAtMs`, and has wanted the CPU since. */
  resumed(wait: Wait | undefined, readyAtMs: number, nowMs: number): void;
}

/** Called outside any slice. `error` is undefined if the task returned. */
export type JobEnd = (error: unknown) => void;

export class Job {
  state: 'ready' | 'running' | 'parked' | 'done' = 'parked';
  /** What it last parked on, until it runs again. */
  wait: Wait | undefined = undefined;
  readyAtMs = 0;
  nextInLane: Job | undefined = undefined;
  /** The CPU that the job had used at its last pause. */
  cpuUs = 0;
  standing: Standing = 'between';
  /** Whether it waits for a side allowance ahead of the others. Changes only while it is in no such queue. */
  goesFirst = false;
  /** Pays for the current slice. */
  account: CpuAccount | undefined = undefined;
  ticket: Ticket | undefined = undefined;
  watcher: JobWatcher | undefined = undefined;
  /** Whether an error has been thrown into its current statement. */
  wasInterrupted = false;
  /** If so, `uninterruptible` delays an interruption where it would drop it, since the statement goes on afterwards. */
  postponesInterruptions = false;
  private shields = 0;
  private interruption: Error | undefined = undefined;
  private cancellation: Error | undefined = undefined;
  private readonly onWake = (): void => this.makeReady(this);

  constructor(
    /** Changes only while the job runs. */
    public lane: Lane,
    private readonly task: Task<unknown>,
    readonly onEnd: JobEnd,
    private readonly makeReady: (job: Job) => void,
  ) {}

  get isShielded(): boolean {
    return this.shields > 0;
  }

  /** Whether its next step is to receive an error. */
  get isDoomed(): boolean {
    return this.shields === 0 && (this.cancellation ?? this.interruption) !== undefined;
  }

  /** Throws into the job, after the uninterruptible stretch if it is in one. Never runs it before returning. */
  cancel(error: Error): void {
    this.cancellation ??= error;
    this.unpark();
  }

  /** Like `cancel`, but meant for the current statement: it can be withdrawn, and comes too late for a commit. */
  interrupt(error: Error): void {
    if (this.shields > 0 && !this.postponesInterruptions) return;
    this.interruption ??= error;
    this.unpark();
  }

  withdrawInterruption(): void {
    this.wasInterrupted = false;
    this.interruption = undefined;
  }

  /** For the job's own task to call: `yield* job.uninterruptible(transaction.commit())`. */
  *uninterruptible<Result>(task: Task<Result>): Task<Result> {
    if (!this.postponesInterruptions) this.interruption = undefined;
    this.shields++;
    try {
      return yield* task;
    } finally {
      this.shields--;
    }
  }

  /** Shields the job for its whole life. */
  shield(): void {
    this.shields++;
  }

  park(wait: Wait): void {
    this.state = 'parked';
    this.wait = wait;
    wait.onWake = this.onWake;
  }

  step(): IteratorResult<Pause, unknown> {
    if (!this.isDoomed) return this.task.next();
    const error = this.cancellation ?? this.interruption;
    this.cancellation = this.interruption = undefined;
    this.wasInterrupted = true;
    // Cleaning up and reporting the error must not wait for the debt that the statement ran up.
    this.standing = 'between';
    return this.task.throw(error);
  }

  private unpark(): void {
    if (this.state !== 'parked' || this.shields > 0) return;
    if (this.wait) this.wait.onWake = undefined;
    this.makeReady(this);
  }
}
