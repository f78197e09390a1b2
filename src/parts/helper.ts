// Runs parts for a read that another executor or node owns.
// 1. It has at most one part in hand, and one call to answer.
// 2. Once `end` has returned, it reads no more of the pages that it was lent.
// 3. If its owner falls silent, it ends by itself.

import { SqlError, SqlState } from '../base/errors.ts';
import { type Task, Wait } from '../base/task.ts';
import type { Job, JobEnd } from '../governor/job.ts';
import type { IoCounters, View } from '../storage/contract.ts';
import type { Usage } from '../tenant/backend.ts';
import type { DatabaseServices } from '../tenant/database.ts';
import { type PartReply, type Progress, type Source, type Start, TURN_MS } from './protocol.ts';
import { addUsage, noUsage, UsageWatcher } from './usage.ts';
import { type PartWorker, reportBug } from './worker.ts';

/** Who pays for a helper's parts, and where they find their rows. */
export interface HelperEnvironment {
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
    private readonly services: Pick<DatabaseServices, 'scheduler' | 'logError'>,
    /** Adds up what all the executor's helpers spend. */
    private readonly total: Usage,
    readonly worker: PartWorker,
    private readonly environment: HelperEnvironment,
    private readonly onEnd: () => void,
  ) {}

  start({ part, source, cpuUs }: Start): Promise<PartReply> {
    const { worker, environment } = this;
    let progress: Progress = { kind: 'failed' };
    function* work(): Task {
      progress = yield* worker.run(part, yield* environment.open(source));
    }
    const job = environment.spawn(this.withinCredit(work()), (error) => {
      reportBug(this.services, error);
      worker.job = undefined;
      if (this.isEnded) environment.release();
      else this.answer(progress);
    });
    job.standing = 'admitted';
    job.watcher = new UsageWatcher(job, environment, (usage) => this.spent(usage));
    worker.begin(part, job);
    return this.resume(cpuUs);
  }

  resume(cpuUs: number): Promise<PartReply> {
    const { finished } = this;
    this.finished = undefined;
    this.creditUs = cpuUs;
    this.worker.awaitedCredit?.wake();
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
    else this.environment.release();
    this.onEnd();
    return reply;
  }

  private *withinCredit(task: Task): Task {
    for (const pause of task) {
      yield pause;
      if (this.creditUs > 0) continue;
      this.worker.awaitedCredit = new Wait('cpu');
      if (this.respond) this.answer({ kind: 'unfinished' });
      yield this.worker.awaitedCredit;
    }
  }

  private spent(usage: Usage): void {
    this.creditUs -= usage.cpuUs;
    addUsage(this.unreported, usage);
    addUsage(this.worker.usage, usage);
    addUsage(this.total, usage);
  }

  private answer(progress: Progress): void {
    const { respond } = this;
    if (!respond) {
      this.finished = progress;
      return;
    }
    this.respond = undefined;
    // The owner takes back the CPU that was prepaid and not spent, so none of it may be used after this answer.
    this.creditUs = 0;
    this.after(ABANDONED_MS, () => this.end());
    respond(this.reply(progress));
  }

  private reply(progress: Progress): PartReply {
    const usage = this.unreported;
    usage.cpuUs += this.environment.takeSharedUs();
    this.unreported = noUsage();
    return { progress, usage };
  }

  private after(delayMs: number, action: () => void): void {
    this.cancelTimer?.();
    this.cancelTimer = this.services.scheduler.clock.after(delayMs, action);
  }
}
