// Waiting for something to become true, without polling. Whoever changes it calls `notify`, and each waiter looks again.

import { Wait, type WaitReason } from './task.ts';

export class Condition {
  private waits: Wait[] = [];

  /** For a task to yield. The next `notify` wakes it. */
  next(reason: WaitReason): Wait {
    const wait = new Wait(reason);
    this.waits.push(wait);
    return wait;
  }

  /** Whether it became true in time. Only the first look is taken inside the caller, and none inside `notify`. */
  async until(isTrue: () => boolean, timeoutMs = Number.POSITIVE_INFINITY): Promise<boolean> {
    let isLate = false;
    const giveUp = (): void => {
      isLate = true;
      this.notify();
    };
    const timer = Number.isFinite(timeoutMs) ? setTimeout(giveUp, Math.max(0, timeoutMs)) : undefined;
    try {
      while (!isTrue()) {
        if (isLate) return false;
        await new Promise<void>((resolve) => {
          this.next('call').onWake = resolve;
        });
      }
      return true;
    } finally {
      clearTimeout(timer);
    }
  }

  notify(): void {
    const { waits } = this;
    if (waits.length === 0) return;
    this.waits = [];
    for (const wait of waits) wait.wake();
  }
}
