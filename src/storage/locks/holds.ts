// Who holds which lock, in which mode. Who waits is the lock table's business.
// 1. A lock is known by a seeded 64-bit hash of its tree and key. A collision could only cause a needless wait.
// 2. A lock counts its holders by mode, so granting it takes the same time however many there are.
// 3. A lock's holds form a list. Only those after the first can be found by hash, so most never are hashed.
// 4. A locker's holds form a stack, which is how savepoints free those taken since.

import { randomInt } from 'node:crypto';
import type { Span } from '../../base/bytes.ts';
import { spend } from '../../base/task.ts';
import type { LockMode, TreeId } from '../contract.ts';
import { FIRST_FIELD, placeOf, RECORD_BYTES, RecordTable } from './records.ts';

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
  /** The number by which lock records refer to it, or -1 while it holds no lock. */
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

  /** The lock with this name. A new one has no holder, and the caller must give it one. 0 if there is none and it `creates` none. */
  lockFor(tree: TreeId, { bytes, start, end }: Span, creates = true): number {
    let high = Math.imul(this.seeds[0] ^ tree, 0x7feb352d);
    let low = Math.imul(this.seeds[1] ^ tree, 0x31848bab);
    for (let at = start; at < end - 1; at++) {
      high = (Math.imul(high ^ (high >>> 15) ^ bytes[at], 0x7feb352d) + 1) | 0;
      low = (Math.imul(low ^ (low >>> 13) ^ bytes[at], 0x31848bab) + high) | 0;
    }
    // The last byte is only added, so that ascending keys have neighbouring buckets.
    high = ((high ^ (high >>> 15)) + (end > start ? bytes[end - 1] : -1)) | 0;
    spend(2 + ((end - start) >> 5));
    const found = this.locks.find(high, low);
    if (found !== 0 || !creates) return found;
    const lock = this.locks.add(high, low);
    this.locks.link(lock);
    return lock;
  }

  isFree(lock: number): boolean {
    return this.locks.get(lock, FIRST_HOLD) === 0;
  }

  /** The set of modes in which the locker holds the lock. */
  modesOf(lock: number, locker: Locker): number {
    const first = this.locks.get(lock, FIRST_HOLD);
    let modes = 0;
    for (let mode = 0; mode < MODE_COUNT && locker.holds > 0; mode++) {
      if (this.locks.get(lock, HOLDERS_BY_MODE + mode) === 0) continue;
      const holder = locker.slot * MODE_COUNT + mode;
      if (this.holds.keyLow(first) === holder || this.holds.find(lock, holder) !== 0) modes |= 1 << mode;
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
    const hold = holds.add(lock, locker.slot * MODE_COUNT + mode);
    const lockSlab = locks.slabOf(lock);
    const lockAt = placeOf(lock);
    const first = lockSlab[lockAt + FIRST_HOLD];
    if (first !== 0) {
      holds.set(first, PREVIOUS_HOLD, hold);
      holds.link(first);
      holds.set(hold, NEXT_HOLD, first);
    }
    holds.set(hold, BELOW_IN_STACK, locker.topHold);
    locker.topHold = hold;
    lockSlab[lockAt + FIRST_HOLD] = hold;
    lockSlab[lockAt + HOLDERS_BY_MODE + mode]++;
  }

  /** Removes the locker's newest hold and returns its lock, to be granted again or passed to `forgetIfFree`. */
  pop(locker: Locker): number {
    const { locks, holds } = this;
    const hold = locker.topHold;
    const lock = holds.keyHigh(hold);
    const slab = holds.slabOf(hold);
    const at = placeOf(hold);
    const previous = slab[at + PREVIOUS_HOLD];
    const next = slab[at + NEXT_HOLD];
    const lockSlab = locks.slabOf(lock);
    const lockAt = placeOf(lock);
    if (previous === 0) {
      lockSlab[lockAt + FIRST_HOLD] = next;
      if (next !== 0) holds.unlink(next);
    } else {
      holds.set(previous, NEXT_HOLD, next);
      holds.unlink(hold);
    }
    if (next !== 0) holds.set(next, PREVIOUS_HOLD, previous);
    lockSlab[lockAt + HOLDERS_BY_MODE + (holds.keyLow(hold) % MODE_COUNT)]--;
    locker.topHold = slab[at + BELOW_IN_STACK];
    holds.free(hold);
    if (--locker.holds === 0) this.freeSlots.push(locker.slot);
    return lock;
  }

  forgetIfFree(lock: number): void {
    if (!this.isFree(lock)) return;
    this.locks.unlink(lock);
    this.locks.free(lock);
  }
}
