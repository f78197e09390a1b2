import { type Task, Wait, type WaitReason } from './task.ts';

interface Waiter {
  readonly wait: Wait;
  readonly amount: number;
}

/** Shares a capacity among tasks, in order of arrival. A task that wants more than there is gets it alone. */
export class Semaphore {
  private used = 0;
  private readonly waiters = new Set<Waiter>();

  constructor(
    private readonly capacity: number,
    private readonly reason: WaitReason,
  ) {}

  /** `release` must follow, unless the task is cancelled here. */
  *acquire(amount: number): Task {
    const waiter = { wait: new Wait(this.reason), amount };
    this.waiters.add(waiter);
    this.admit();
    let isCancelled = true;
    try {
      if (!waiter.wait.woken) yield waiter.wait;
      isCancelled = false;
    } finally {
      if (isCancelled) this.release(this.waiters.delete(waiter) ? 0 : amount);
    }
  }

  release(amount: number): void {
    this.used -= amount;
    this.admit();
  }

  private admit(): void {
    for (const waiter of this.waiters) {
      if (this.used > 0 && this.used + waiter.amount > this.capacity) return;
      this.waiters.delete(waiter);
      this.used += waiter.amount;
      waiter.wait.wake();
    }
  }
}
