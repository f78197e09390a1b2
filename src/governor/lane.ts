// Who is next: within a database the job that has waited longest, and among databases the least weighted CPU time.

import type { Wait } from '../base/task.ts';
import type { Job } from './job.ts';
import type { Payer } from './meter.ts';

/** Whoever pays for a lane's jobs, and so decides whether there is capacity for them. */
export interface Owner extends Payer {
  readonly weight: number;
  /** Asked before each slice. Returns what the job must wait for first, if anything. */
  pace(job: Job, nowMs: number): Wait | undefined;
  charge(job: Job, cpuUs: number, nowMs: number): void;
  /** The executor has nothing else to do, so one job that was held back may go on. False if there is none. */
  borrow?(): boolean;
}

/** The runnable jobs of one database. */
export class Lane {
  /** CPU used, divided by weight. */
  virtualUs = 0;
  isListed = false;
  /** CPU used beyond its rate, divided by weight. */
  borrowedUs = 0;
  isWaitingToBorrow = false;
  /** The most CPU that any of its jobs has used between two pauses. */
  longestSliceUs = 0;
  private first: Job | undefined = undefined;
  private last: Job | undefined = undefined;

  constructor(readonly owner: Owner) {}

  get isEmpty(): boolean {
    return this.first === undefined;
  }

  push(job: Job): void {
    if (this.last) this.last.nextInLane = job;
    else this.first = job;
    this.last = job;
  }

  shift(): Job | undefined {
    const job = this.first;
    if (!job) return undefined;
    this.first = job.nextInLane;
    if (!this.first) this.last = undefined;
    job.nextInLane = undefined;
    return job;
  }
}

/** A binary heap of lanes. Each keeps the place that its time gave it on entry. */
export class LaneHeap {
  private readonly lanes: Lane[] = [];
  private readonly keys: number[] = [];

  get isEmpty(): boolean {
    return this.lanes.length === 0;
  }

  get size(): number {
    return this.lanes.length;
  }

  get first(): Lane | undefined {
    return this.lanes.length > 0 ? this.lanes[0] : undefined;
  }

  /** The time that the first lane had on entry. */
  get firstVirtualUs(): number {
    return this.keys.length > 0 ? this.keys[0] : Number.POSITIVE_INFINITY;
  }

  push(lane: Lane, timeUs = lane.virtualUs): void {
    let at = this.lanes.length;
    while (at > 0) {
      const parent = (at - 1) >> 1;
      if (this.keys[parent] <= timeUs) break;
      this.place(at, this.lanes[parent], this.keys[parent]);
      at = parent;
    }
    this.place(at, lane, timeUs);
  }

  pop(): Lane | undefined {
    const { lanes, keys } = this;
    const least = lanes[0];
    const lane = lanes.pop();
    const key = keys.pop() ?? 0;
    if (!lane || lanes.length === 0) return lane;
    let at = 0;
    for (let child = 1; child < lanes.length; child = 2 * at + 1) {
      if (child + 1 < lanes.length && keys[child + 1] < keys[child]) child++;
      if (key < keys[child]) break;
      this.place(at, lanes[child], keys[child]);
      at = child;
    }
    this.place(at, lane, key);
    return least;
  }

  private place(at: number, lane: Lane, key: number): void {
    this.lanes[at] = lane;
    this.keys[at] = key;
  }
}
