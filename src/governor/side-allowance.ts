// A small allowance that keeps a database in debt answering, with the jobs that wait for it.
// 1. Jobs go on in order of arrival, except that those with `goesFirst` pass the rest. Only the first is woken, and it
//    wakes the next, so a crowd costs nothing while it waits.
// 2. A job keeps its place until it leaves, however often it is woken.

import { Wait } from '../base/task.ts';
import { CpuAccount } from './account.ts';
import type { Clock } from './clock.ts';
import type { Job } from './job.ts';

/** Its rate is this fraction of the database's, but enough to be of use. */
const FRACTION = 0.02;

type Queue = Map<Job, { wait: Wait; sinceMs: number }>;

export class SideAllowance {
  readonly account = new CpuAccount();
  /** Its part in the database's recent slices. Kept by the governor. */
  recentUs = 0;
  private readonly front: Queue = new Map();
  private readonly back: Queue = new Map();
  private cancelTimer: (() => void) | undefined = undefined;

  constructor(
    private readonly clock: Clock,
    private readonly leastRate: number,
    private readonly burstUs: number,
  ) {}

  configure(databaseRate: number, nowMs: number): void {
    this.account.configure(databaseRate && Math.max(this.leastRate, databaseRate * FRACTION), this.burstUs, nowMs);
    this.wakeFirst();
  }

  /** How long until it can be drawn on. */
  waitMs(nowMs: number): number {
    const { account } = this;
    return account.msToEarn(account.debtUs(nowMs) - account.burstUs);
  }

  /** Whether others came before the job and still wait. */
  hasOthersBefore(job: Job): boolean {
    const queue = job.goesFirst ? this.front : this.firstQueue;
    return queue.size > 0 && queue.keys().next().value !== job;
  }

  /** If the job is first, it is woken after `delayMs` at the latest. */
  hold(job: Job, delayMs: number, nowMs: number): Wait {
    const wait = new Wait('cpu');
    const queue = this.queueOf(job);
    queue.set(job, { wait, sinceMs: queue.get(job)?.sinceMs ?? nowMs });
    if (this.hasOthersBefore(job)) return wait;
    this.cancelTimer?.();
    this.cancelTimer = this.clock.after(delayMs, () => this.wakeFirst());
    return wait;
  }

  /** Gives how long the job has waited here. */
  leave(job: Job, nowMs: number): number {
    const queue = this.queueOf(job);
    const place = queue.size > 0 && queue.get(job);
    if (!place) return 0;
    const wasFirst = !this.hasOthersBefore(job);
    queue.delete(job);
    if (wasFirst) {
      this.cancelTimer?.();
      this.wakeFirst();
    }
    return nowMs - place.sinceMs;
  }

  /** False if nobody waits. */
  wakeFirst(): boolean {
    const queue = this.firstQueue;
    if (queue.size === 0) return false;
    queue.values().next().value?.wait.wake();
    return true;
  }

  private get firstQueue(): Queue {
    return this.front.size > 0 ? this.front : this.back;
  }

  private queueOf(job: Job): Queue {
    return job.goesFirst ? this.front : this.back;
  }
}
