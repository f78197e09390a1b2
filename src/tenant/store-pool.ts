// The open stores of one executor, and the memory that their memory tables take.
// 1. At the cap, opening one first closes the idle one that was used longest ago. Openers wait their turn, and
//    go ahead only when none has come idle for a while, so that long transactions lock nobody out.
// 2. A store left idle closes, unless it has memory tables: those go only to make room, and last.
// 3. There is one timer, and only while some store could close.

import koffi from 'koffi';
import pLimit from 'p-limit';
import { SqlError, SqlState } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import type { Clock } from '../governor/clock.ts';
import { formatBytes } from '../governor/quantity.ts';
import { PAGE_BYTES } from '../storage/contract.ts';
import type { NodeDescription } from './node.ts';
import type { StoreHandle } from './store-handle.ts';

export type PooledStore = Pick<StoreHandle, 'usedAtMs' | 'isIdle' | 'pages' | 'close'>;

export interface PoolLimits {
  readonly stores: number;
  readonly residentPages: number;
}

/** What an open store may hold: its descriptors, and level's write buffer. */
const STORE_DESCRIPTORS = 6;
const STORE_BYTES = 2 * 1024 * 1024;
const POLL_MS = 2;
const SWEEPS_PER_IDLE_TIME = 4;

const RLIMIT_NOFILE = process.platform === 'darwin' ? 8 : 7;
const getrlimit = koffi.load(null).func('int getrlimit(int resource, void *limits)');

/** Stores get half the descriptors. */
export function poolLimits({ executors, memory }: NodeDescription): PoolLimits {
  const descriptorLimits = new BigUint64Array(2);
  getrlimit(RLIMIT_NOFILE, descriptorLimits);
  const byDescriptors = Number(descriptorLimits[0]) / 2 / STORE_DESCRIPTORS;
  const stores = Math.min(LIMITS.openStores, byDescriptors, memory.storeBytes / STORE_BYTES);
  return {
    stores: Math.ceil(stores / executors),
    residentPages: Math.floor(memory.memoryTableBytes / executors / PAGE_BYTES),
  };
}

export class StorePool {
  /** Each with the resident pages that it has or is about to have. One that is opening or closing counts. */
  private readonly open = new Map<PooledStore, number>();
  private residentPages = 0;
  private readonly openers = pLimit(1);
  /** How many are closing for another that is already counted. */
  private vacating = 0;
  private vacatedAtMs = 0;
  private cancelSweep: (() => void) | undefined = undefined;

  constructor(
    private readonly clock: Clock,
    readonly limits: PoolLimits,
  ) {}

  /** Waits until the store may open. */
  async enter(store: PooledStore): Promise<void> {
    const arrivedAtMs = this.clock.nowMs();
    const { vacating } = await this.openers(() => this.takePlace(store, arrivedAtMs));
    await vacating;
  }

  /** Forgets a store that has closed. */
  leave(store: PooledStore): void {
    this.claimResident(store, 0);
    this.open.delete(store);
    if (this.open.size > 0) return;
    this.cancelSweep?.();
    this.cancelSweep = undefined;
  }

  /** After a replica has applied commits, which cannot be refused. */
  noteApplied(store: PooledStore): void {
    if (this.open.has(store)) this.claimResident(store, store.pages().memoryPages);
  }

  private claimResident(store: PooledStore, pages: number): void {
    this.residentPages += pages - (this.open.get(store) ?? 0);
    this.open.set(store, pages);
  }

  /** After opening. Tables that exist cannot be refused, so idle ones make way for them. */
  async loaded(store: PooledStore): Promise<void> {
    this.claimResident(store, store.pages().memoryPages);
    const resident = [...this.open].flatMap(([other, pages]) => (other !== store && pages > 0 ? [other] : []));
    for (const other of resident.sort((a, b) => a.usedAtMs - b.usedAtMs)) {
      if (this.residentPages <= this.limits.residentPages) return;
      if (other.isIdle) await other.close();
    }
  }

  /** Throws if the store's memory tables may not grow to this many pages, whatever its own quota. */
  growResident(store: PooledStore, pages: number): void {
    const wanted = (): number => this.residentPages - (this.open.get(store) ?? 0) + pages;
    if (wanted() > this.limits.residentPages) {
      // Stores do not report when their memory tables shrink, so count all of them again before refusing.
      for (const other of this.open.keys()) this.claimResident(other, other.pages().memoryPages);
      if (wanted() > this.limits.residentPages) throw outOfMemory(this.limits.residentPages);
    }
    this.claimResident(store, pages);
  }

  /** It does not wait for the store that gives way to close, so that several can be closing at once. */
  private async takePlace(store: PooledStore, arrivedAtMs: number): Promise<{ vacating?: Promise<void> }> {
    const { clock } = this;
    const isFull = (): boolean => this.open.size - this.vacating >= this.limits.stores;
    const isStuck = (): boolean => clock.nowMs() - Math.max(arrivedAtMs, this.vacatedAtMs) >= LIMITS.storeWaitMs;
    // It polls, since a store comes idle through its sessions, its transactions and its copy, on their hottest paths.
    while (isFull() && !this.leastNeeded() && !isStuck()) await new Promise<void>((wake) => clock.after(POLL_MS, wake));
    const victim = isFull() ? this.leastNeeded() : undefined;
    this.open.set(store, 0);
    this.planSweep();
    if (!victim) return {};
    this.vacating++;
    this.vacatedAtMs = clock.nowMs();
    return { vacating: victim.close().finally(() => this.vacating--) };
  }

  private leastNeeded(): PooledStore | undefined {
    let least: PooledStore | undefined;
    let leastRank = Number.POSITIVE_INFINITY;
    for (const [store, pages] of this.open) {
      const rank = pages > 0 ? store.usedAtMs : store.usedAtMs - this.clock.nowMs();
      if (rank < leastRank && store.isIdle) [least, leastRank] = [store, rank];
    }
    return least;
  }

  private planSweep(): void {
    this.cancelSweep ??= this.clock.after(LIMITS.idleStoreMs / SWEEPS_PER_IDLE_TIME, () => this.sweep());
  }

  /** One at a time, so that their checkpoints do not crowd out anybody's commits. */
  private async sweep(): Promise<void> {
    const mayClose = (store: PooledStore): boolean => store.pages().memoryPages === 0;
    for (const store of [...this.open.keys()]) {
      const isUnused = this.clock.nowMs() - store.usedAtMs >= LIMITS.idleStoreMs;
      if (isUnused && store.isIdle && mayClose(store)) await store.close();
    }
    this.cancelSweep = undefined;
    if ([...this.open.keys()].some(mayClose)) this.planSweep();
  }
}

function outOfMemory(limitPages: number): SqlError {
  const message = `the node has no room for more memory tables: an executor may hold ${formatBytes(limitPages * PAGE_BYTES)}`;
  const hint = 'Use a disk table, or ask an administrator to free some memory tables.';
  return new SqlError(SqlState.outOfMemory, message, { reason: 'memory_quota', hint });
}
