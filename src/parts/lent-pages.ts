// Where the parts of another executor's database find their rows: in copies of pages that its owner has lent.

import { invariant } from '../base/errors.ts';
import { sliceOver, type Task } from '../base/task.ts';
import type { Job, JobEnd } from '../governor/job.ts';
import { Lane, type Owner } from '../governor/lane.ts';
import type { Scheduler } from '../governor/scheduler.ts';
import type { View } from '../storage/contract.ts';
import { ExcerptView } from '../storage/tree/excerpt.ts';
import type { HelperEnvironment } from './helper.ts';
import type { Source } from './protocol.ts';

/** A database of another executor. Its parts share one lane here, and its owner keeps the account. */
export class ForeignDatabase implements Owner {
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

export class LentPagesEnvironment implements HelperEnvironment {
  readonly io = undefined;

  constructor(
    private readonly database: ForeignDatabase,
    readonly release: () => void,
  ) {}

  spawn(task: Task<unknown>, onEnd: JobEnd): Job {
    return this.database.spawn(task, onEnd);
  }

  *open(source: Source): Task<View> {
    invariant(source.kind === 'pages', 'another executor lends its pages');
    this.database.weight = source.weight;
    const view = new ExcerptView(source.excerpt);
    if (sliceOver(source.excerpt.ids.size)) yield;
    return view;
  }

  takeSharedUs(): number {
    return this.database.takeSharedUs();
  }
}
