// Who holds which lock, in which mode. Who waits is the lock table's business.
// 1. A lock is known by a seeded 64-bit hash of its tree and key. A collision could only cause a needless wait.
// 2. A lock counts its holders by mode, so granting it takes the same time however many there are.
// 3. A locker's holds form a stack, which is how savepoints free those taken since.

import { randomInt } from 'node:crypto';
import type { Span } from '../../base/bytes.ts';
import { spend } from '../../base/task.ts';
import type { LockMode, TreeId } from '../contract.ts';
import { FIRST_FIELD, RECORD_BYTES, RecordTable } from './records.ts';

/** Modes by strength. A set of modes has bit `1 << mode` for each. */
export const MODES: Record<LockMode, number> = { keyShare: 0, share: 1, noKeyUpdate: 2, update: 3 };
export const CONFLICTS = [0b1000, 0b1100, 0b1110, 0b1111];
const MODE_COUNT = 4;

/** A lock's record and one hold's. */
export const LOCK_BYTES = 2 * RECORD_BYTES;

// A lock's record, keyed by its hash.
const FIRST_HOLD = FIRST_FIELD;
const HOLDERS_BY_MODE = FIRST_FIELD + 1;
// A hold's record, keyed by its lock, and by its locker's slot and its mode.
const PREVIOUS_HOLD = FIRST_FIELD;
const NEXT_HOLD = FIRST_FIELD + 1;
const BELOW_IN_STACK = FIRST_FIELD + 2;

/** A transaction, or a session's hold on one advisory key, as the lock table knows it. */
export class Locker {
  /** Its number while it holds anything. */
  slot = -1;
  topHold = 0;
  holds = 0;
  /** Its locks are being freed, whatever its owner goes on to wait for. */
  hasEnded = false;

  constructor(readonly owner: number) {}
}

export class Holds {
  private readonly locks = new RecordTable();
  private readonly holds = new RecordTable();
  private readonly lockers: Locker[] = [];
  private readonly freeSlots: number[] = [];
  private readonly seeds = [randomInt(2 ** 30), randomInt(2 ** 30)];

  get isEmpty(): boolean {
    return this.freeSlots.length === this.lockers.length;
  }

  /** The lock with this name. A new one has no holder, and the caller must give it one. */
  lockFor(tree: TreeId, { bytes, start, end }: Span): number {
    let high = Math.imul(this.seeds[0] ^ tree, 0x7feb352d);
    let low = Math.imul(this.seeds[1] ^ tree, 0x31848bab);
    for (let at = start; at < end; at++) {
      high = Math.imul(high ^ (high >>> 15) ^ bytes[at], 0x7feb352d) + 1;
      low = Math.imul(low ^ (low >>> 13) ^ bytes[at], 0x31848bab) + high;
    }
    spend(2 + ((end - start) >> 5));
    return this.locks.find(high | 0, low | 0) || this.locks.insert(high | 0, low | 0);
  }

  /** The set of modes in which the locker holds the lock. */
  modesOf(lock: number, locker: Locker): number {
    let modes = 0;
    for (let mode = 0; mode < MODE_COUNT && locker.holds > 0; mode++) {
      const isHeld = this.locks.get(lock, HOLDERS_BY_MODE + mode) > 0;
      if (isHeld && this.holds.find(lock, locker.slot * MODE_COUNT + mode) !== 0) modes |= 1 << mode;
    }
    return modes;
  }

  /** Whether anyone else holds it in a mode that conflicts, given the modes in which the asker does. */
  conflicts(lock: number, mode: number, ownModes: number): boolean {
    for (let held = 0; held < MODE_COUNT; held++) {
      const others = this.locks.get(lock, HOLDERS_BY_MODE + held) - ((ownModes >> held) & 1);
      if (others > 0 && CONFLICTS[mode] & (1 << held)) return true;
    }
    return false;
  }

  /** Those who hold it in any of the modes. */
  holders(lock: number, modes: number): Locker[] {
    const holders: Locker[] = [];
    for (let hold = this.locks.get(lock, FIRST_HOLD); hold !== 0; hold = this.holds.get(hold, NEXT_HOLD)) {
      const holder = this.holds.keyLow(hold);
      if (modes & (1 << (holder % MODE_COUNT))) holders.push(this.lockers[Math.floor(holder / MODE_COUNT)]);
    }
    return holders;
  }

  push(lock: number, locker: Locker, mode: number): void {
    const { locks, holds } = this;
    if (locker.holds++ === 0) {
      locker.slot = this.freeSlots.pop() ?? this.lockers.length;
      this.lockers[locker.slot] = locker;
    }
    const hold = holds.insert(lock, locker.slot * MODE_COUNT + mode);
    const first = locks.get(lock, FIRST_HOLD);
    if (first !== 0) holds.set(first, PREVIOUS_HOLD, hold);
    holds.set(hold, NEXT_HOLD, first);
    holds.set(hold, BELOW_IN_STACK, locker.topHold);
    locker.topHold = hold;
    locks.set(lock, FIRST_HOLD, hold);
    this.count(lock, mode, 1);
  }

  /** Removes the locker's newest hold and returns its lock, to be granted again or passed to `forgetIfFree`. */
  pop(locker: Locker): number {
    const { locks, holds } = this;
    const hold = locker.topHold;
    const lock = holds.keyHigh(hold);
    const previous = holds.get(hold, PREVIOUS_HOLD);
    const next = holds.get(hold, NEXT_HOLD);
    if (previous === 0) locks.set(lock, FIRST_HOLD, next);
    else holds.set(previous, NEXT_HOLD, next);
    if (next !== 0) holds.set(next, PREVIOUS_HOLD, previous);
    this.count(lock, holds.keyLow(hold) % MODE_COUNT, -1);
    locker.topHold = holds.get(hold, BELOW_IN_STACK);
    holds.remove(hold);
    if (--locker.holds === 0) this.freeSlots.push(locker.slot);
    return lock;
  }

  forgetIfFree(lock: number): void {
    if (this.locks.get(lock, FIRST_HOLD) === 0) this.locks.remove(lock);
  }

  private count(lock: number, mode: number, change: number): void {
    this.locks.set(lock, HOLDERS_BY_MODE + mode, this.locks.get(lock, HOLDERS_BY_MODE + mode) + change);
  }
}
