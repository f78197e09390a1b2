// A time limit that is cheap to set and clear for every statement.
// The timer is left running when the limit is cleared or moved later, and looks again when it fires.

import type { Clock } from '../../governor/clock.ts';

const NEVER = Number.POSITIVE_INFINITY;

export class Deadline {
  private dueAtMs = NEVER;
  private timerAtMs = NEVER;
  private cancelTimer: (() => void) | undefined = undefined;

  constructor(
    private readonly clock: Clock,
    private readonly expire: () => void,
  ) {}

  /** A limit of 0 is none. It runs from now unless `sinceMs` says otherwise. */
  set(limitMs: number, sinceMs?: number): void {
    this.dueAtMs = limitMs === 0 ? NEVER : (sinceMs ?? this.clock.nowMs()) + limitMs;
    if (this.dueAtMs < this.timerAtMs) this.startTimer(Math.max(0, this.dueAtMs - this.clock.nowMs()));
  }

  clear(): void {
    this.dueAtMs = NEVER;
  }

  close(): void {
    this.dueAtMs = this.timerAtMs = NEVER;
    this.cancelTimer?.();
  }

  private startTimer(delayMs: number): void {
    this.cancelTimer?.();
    this.timerAtMs = this.dueAtMs;
    this.cancelTimer = this.clock.after(delayMs, this.look);
  }

  private readonly look = (): void => {
    this.timerAtMs = NEVER;
    if (this.dueAtMs === NEVER) return;
    const leftMs = this.dueAtMs - this.clock.nowMs();
    if (leftMs > 0) {
      this.startTimer(leftMs);
    } else {
      this.clear();
      this.expire();
    }
  };
}
