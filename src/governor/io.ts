// The disk traffic of one database: its totals, its `io_rate`, and its share of the threads that read and write.
// 1. The balance grows at the rate up to a burst. A statement pays for its bytes before it moves them, in order of
//    arrival, and waits until the debt is gone. It can be cancelled while it waits.
// 2. Work that cannot be cancelled, such as a checkpoint, never waits. It adds to the debt, which later work waits out.
// 3. Only a few transfers are in flight at once, so a database whose disk has stalled holds only a few threads.

import { SqlError, SqlState } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import { Semaphore } from '../base/semaphore.ts';
import { awaited, type Task, Wait } from '../base/task.ts';
import type { Payer } from './meter.ts';
import type { Options } from './options.ts';
import { formatBytes } from './quantity.ts';
import type { Scheduler } from './scheduler.ts';

export interface IoTotals {
  bytesRead: number;
  bytesWritten: number;
}

/** Plain data, for moving to another thread. */
export interface IoHandoff {
  readonly totals: IoTotals;
  readonly spentBytes: number;
}

/** What other threads are likely to spend on a transfer, and on each of its bytes. */
const TRANSFER_US = 40;
const TRANSFERRED_BYTE_US = 0.001;
/** A database can save up a tenth of a second's worth, or this. */
const LEAST_BURST_BYTES = 64 * 1024;

export class IoAccount {
  readonly totals: IoTotals = { bytesRead: 0, bytesWritten: 0 };
  private rate = 0;
  private burstBytes = 0;
  private isDryRun = false;
  private settledBytes = 0;
  private settledAtMs = 0;
  private readonly turn = new Semaphore(1, 'io_rate');
  /** Where the job whose turn it is waits for the debt to go. */
  private sleep: Wait | undefined = undefined;
  private waitingJobs = 0;
  private inFlight = 0;
  /** A set, so that a cancelled statement leaves nothing behind however long the disk stalls. */
  private readonly queued = new Set<() => void>();

  /** Jobs that `owner` does not pay for, such as an administrator's backup, are outside the rate. */
  constructor(
    private readonly scheduler: Scheduler,
    private readonly owner: Payer,
    private readonly spared: (refusal: () => SqlError) => void,
  ) {}

  /** Debt survives a change of rate, unless the limit is lifted or a dry run begins or ends. */
  configure({ io_rate, dry_run }: Options): void {
    const startsAfresh = this.rate === 0 || io_rate === 0 || this.isDryRun !== (dry_run !== 0);
    this.add(0);
    this.rate = io_rate;
    this.burstBytes = Math.max(LEAST_BURST_BYTES, io_rate / 10);
    this.isDryRun = dry_run !== 0;
    if (startsAfresh) this.settledBytes = this.burstBytes;
    this.sleep?.wake();
  }

  get isLimited(): boolean {
    return this.rate > 0;
  }

  handoff(): IoHandoff {
    return { totals: this.totals, spentBytes: this.burstBytes - this.balanceBytes };
  }

  adopt({ totals, spentBytes }: IoHandoff): void {
    Object.assign(this.totals, totals);
    this.add(-spentBytes);
  }

  /** For a write that is already under way. */
  chargeWrite(bytes: number): void {
    this.totals.bytesWritten += bytes;
    this.add(-bytes);
  }

  /**
   * Waits until the running job may move this many bytes. Gives what it has paid, which must be refunded once the
   * bytes themselves have been charged.
   */
  *prepay(bytes: number): Task<number> {
    if (this.rate === 0 || this.scheduler.current.isShielded || !this.paysForCurrent) return 0;
    if (this.isDryRun) {
      if (this.balanceBytes < bytes) this.spared(() => this.describeDebt());
      return 0;
    }
    this.add(0);
    this.waitingJobs++;
    try {
      yield* this.payInTurn(bytes);
      return bytes;
    } finally {
      this.waitingJobs--;
    }
  }

  refund(bytes: number): void {
    if (bytes === 0) return;
    this.add(bytes);
    this.sleep?.wake();
  }

  /** Calls `start` once the rate allows and a thread is free, which may be outside any slice. */
  *transfer<Result>(
    total: keyof IoTotals,
    likelyBytes: number,
    start: () => Promise<Result>,
    bytesOf: (result: Result) => number,
  ): Task<Result> {
    const { paysForCurrent } = this;
    const payer = this.scheduler.current.lane.owner;
    const paidBytes = yield* this.prepay(likelyBytes);
    const run = async (): Promise<Result> => {
      this.inFlight++;
      try {
        const result = await start();
        const bytes = bytesOf(result);
        this.totals[total] += bytes;
        if (paysForCurrent) this.add(-bytes);
        this.scheduler.meter.expect(payer, TRANSFER_US + bytes * TRANSFERRED_BYTE_US);
        return result;
      } finally {
        this.refund(paidBytes);
        this.inFlight--;
        this.startQueued();
      }
    };
    // The queue starts the transfer itself: a job that is being paced would keep a thread from a commit.
    let begin = (): void => undefined;
    const done = new Promise<Result>((resolve) => {
      begin = () => resolve(run());
    });
    this.queued.add(begin);
    this.startQueued();
    try {
      return yield* awaited(done, 'io');
    } finally {
      if (this.queued.delete(begin)) this.refund(paidBytes);
    }
  }

  private get paysForCurrent(): boolean {
    return this.scheduler.current.lane.owner === this.owner;
  }

  private get balanceBytes(): number {
    const earnedBytes = ((this.scheduler.clock.nowMs() - this.settledAtMs) * this.rate) / 1000;
    // A refund passes whole to those who wait. Scans of one table often pay for pages that another has just read.
    const mostBytes = this.waitingJobs > 0 ? Math.max(this.burstBytes, this.settledBytes) : this.burstBytes;
    return Math.min(mostBytes, this.settledBytes + earnedBytes);
  }

  private add(bytes: number): void {
    // Nothing slows down in a dry run, so its debt would otherwise outlast the load that caused it.
    const leastBytes = this.isDryRun ? -this.burstBytes : Number.NEGATIVE_INFINITY;
    if (this.rate > 0) this.settledBytes = Math.max(leastBytes, this.balanceBytes + bytes);
    this.settledAtMs = this.scheduler.clock.nowMs();
  }

  private *payInTurn(bytes: number): Task {
    yield* this.turn.acquire(1);
    let unusedBytes = bytes;
    try {
      this.add(-bytes);
      while (!this.isDryRun && this.balanceBytes < 0) yield* this.sleepOffDebt();
      unusedBytes = 0;
    } finally {
      this.add(unusedBytes);
      this.turn.release(1);
    }
  }

  private *sleepOffDebt(): Task {
    const wait = new Wait('io_rate');
    const cancelTimer = this.scheduler.clock.after(Math.ceil((-this.balanceBytes * 1000) / this.rate), () =>
      wait.wake(),
    );
    this.sleep = wait;
    try {
      yield wait;
    } finally {
      this.sleep = undefined;
      cancelTimer();
    }
  }

  private startQueued(): void {
    for (const begin of this.queued) {
      if (this.inFlight >= LIMITS.transfersInFlight) return;
      this.queued.delete(begin);
      begin();
    }
  }

  private describeDebt(): SqlError {
    const message = `database is over its io_rate of ${formatBytes(this.rate)} a second`;
    const hint = 'Read or write less, as with an index, or ask an administrator to raise io_rate.';
    return new SqlError(SqlState.configurationLimitExceeded, message, { reason: 'io_rate', hint });
  }
}
