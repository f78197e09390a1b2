// How busy a store is, and so whether a write to its log should wait for more commits to share its sync.
// A sync costs the CPU of a dozen statements, and waiting costs no throughput while there are others to run.

import { Condition } from '../../base/condition.ts';
import type { LockTable } from '../locks/table.ts';

const LONGEST_WAIT_MS = 4;
/** At most one open transaction in this many waits, so that the rest keep the executor busy. */
const WAITING_SHARE = 4;
/** A request is read in one turn of the event loop, and may run only in the next. */
const QUIET_TURNS = 2;

export class Traffic {
  openTransactions = 0;
  readonly transactionEnded = new Condition();
  /** Goes up with each statement. */
  viewsOpened = 0;

  constructor(private readonly locks: LockTable) {}

  /** Whether a group of this many commits is worth adding to. Those who wait for a lock may be waiting for it. */
  allowsMore(commits: number): boolean {
    return commits * WAITING_SHARE < this.openTransactions && !this.locks.hasWaiters;
  }

  /** Calls `then` once statements stop coming, or the wait has been long enough. Returns the way to call it off. */
  awaitLull(then: () => void): () => void {
    const endsAtMs = performance.now() + LONGEST_WAIT_MS;
    let seen = this.viewsOpened;
    let quietTurns = 0;
    const look = (): void => {
      quietTurns = seen === this.viewsOpened ? quietTurns + 1 : 0;
      seen = this.viewsOpened;
      if (quietTurns === QUIET_TURNS || this.locks.hasWaiters || performance.now() >= endsAtMs) then();
      else next = setImmediate(look);
    };
    let next = setImmediate(look);
    return () => clearImmediate(next);
  }
}
