import type { Task } from '../base/task.ts';
import type { Job, JobEnd } from '../governor/job.ts';
import { Lane, type Owner } from '../governor/lane.ts';
import type { Scheduler } from '../governor/scheduler.ts';

/** A database of another executor. Its parts share one lane here, and its owner keeps the account. */
export class Guest implements Owner {
  weight = 1;
  likelyUs = 0;
  helpers = 0;
  /** Its share of other threads' CPU that its owner has yet to hear of. */
  private sharedUs = 0;
  private readonly lane = new Lane(this);

  constructor(private readonly scheduler: Scheduler) {}

  spawn(task: Task<unknown>, onEnd: JobEnd): Job {
    return this.scheduler.spawn(this.lane, task, onEnd);
  }

  /** A part paces itself, by what it was prepaid. */
  pace(): undefined {}

  /** A part reports its own slices. */
  charge(): void {}

  chargeShared(cpuUs: number): void {
    this.sharedUs += cpuUs;
  }

  takeSharedUs(): number {
    const { sharedUs } = this;
    this.sharedUs = 0;
    return sharedUs;
  }
}
