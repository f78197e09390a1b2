// Runs parts for a read that another executor or node owns.
// 1. It has at most one part in hand, and one call to answer.
// 2. Once `end` has returned, it reads no more of the pages that it was lent.
// 3. If its owner falls silent, it ends by itself.

import { SqlError, SqlState } from '../base/errors.ts';
import { type Task, Wait } from '../base/task.ts';
import type { Job, JobEnd } from '../governor/job.ts';
import type { Executor } from '../server/threads/executor.ts';
import type { IoCounters, View } from '../storage/contract.ts';
import { type PartReply, type Progress, type Source, type Start, TURN_MS, type Usage } from './protocol.ts';
import { addUsage, noUsage, Tally } from './usage.ts';
import { type PartWorker, reportBug } from './worker.ts';

/** Who pays for a helper's parts, and where they find their rows. */
export interface Ground {
  readonly io: Readonly<IoCounters> | undefined;
  spawn(task: Task<unknown>, onEnd: JobEnd): Job;
  /** Runs in the part's job. */
  open(source: Source): Task<View>;
  /** CPU of other threads to report along with the parts' own. */
  takeSharedUs(): number;
  release(): void;
}

const ABANDONED_MS = 10_000;

export class Helper {
  private unreported = noUsage();
  private creditUs = 0;
  private respond: ((reply: PartReply) => void) | undefined = undefined;
  private cancelTimer: (() => void) | undefined = undefined;
  /** How a part ended while there was no call to answer. */
  private finished: Progress | undefined = undefined;
  private isEnded = false;

  constructor(
    private readonly executor: Executor,
    readonly worker: PartWorker,
    private readonly ground: Ground,
    private readonly onEnd: () => void,
  ) {}

  start({ part, source, cpuUs }: Start): Promise<PartReply> {
    const { worker, ground } = this;
    let progress: Progress = { kind: 'failed' };
    function* work(): Task {
      progress = yield* worker.run(part, yield* ground.open(source));
    }
    const job = ground.spawn(this.withinCredit(work()), (error) => {
      reportBug(this.executor, error);
      worker.job = undefined;
      if (this.isEnded) ground.release();
      else this.answer(progress);
    });
    job.standing = 'admitted';
    job.watcher = new Tally(job, ground, (usage) => this.spent(usage));
    worker.begin(part, job);
    return this.resume(cpuUs);
  }

  resume(cpuUs: number): Promise<PartReply> {
    const { finished } = this;
    this.finished = undefined;
    this.creditUs = cpuUs;
    this.worker.topUp?.wake();
    return new Promise((resolve) => {
      this.respond = resolve;
      this.after(TURN_MS, () => this.answer({ kind: 'starved' }));
      if (finished) this.answer(finished);
    });
  }

  end(): PartReply {
    const reply = this.reply({ kind: 'ended' });
    this.isEnded = true;
    this.cancelTimer?.();
    this.respond?.({ progress: reply.progress, usage: noUsage() });
    const { job } = this.worker;
    if (job) job.cancel(new SqlError(SqlState.queryCanceled, 'the part is no longer wanted'));
    else this.ground.release();
    this.onEnd();
    return reply;
  }

  private *withinCredit(task: Task): Task {
    for (const pause of task) {
      yield pause;
      if (this.creditUs > 0) continue;
      this.worker.topUp = new Wait('cpu');
      if (this.respond) this.answer({ kind: 'unfinished' });
      yield this.worker.topUp;
    }
  }

  private spent(usage: Usage): void {
    this.creditUs -= usage.cpuUs;
    addUsage(this.unreported, usage);
    addUsage(this.worker.usage, usage);
    this.executor.parts.helpedUs += usage.cpuUs;
  }

  private answer(progress: Progress): void {
    const { respond } = this;
    if (!respond) {
      this.finished = progress;
      return;
    }
    this.respond = undefined;
    // What was not spent goes back to the owner.
    this.creditUs = 0;
    this.after(ABANDONED_MS, () => this.end());
    respond(this.reply(progress));
  }

  private reply(progress: Progress): PartReply {
    const usage = this.unreported;
    usage.cpuUs += this.ground.takeSharedUs();
    this.unreported = noUsage();
    return { progress, usage };
  }

  private after(delayMs: number, action: () => void): void {
    this.cancelTimer?.();
    this.cancelTimer = this.executor.scheduler.clock.after(delayMs, action);
  }
}
