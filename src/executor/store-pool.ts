// The open stores of one executor, and the memory that their memory tables take.
// 1. At the cap, opening one first closes the idle one that was used longest ago. If none is idle it goes ahead.
// 2. A store left idle closes, unless it has memory tables: those go only to make room, and last.
// 3. There is one timer, and only while some store could close.

import koffi from 'koffi';
import { SqlError, SqlState } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import type { Clock } from '../governor/clock.ts';
import { machineBytes } from '../governor/memory.ts';
import { formatBytes } from '../governor/quantity.ts';
import { PAGE_BYTES } from '../storage/contract.ts';
import type { StoreHandle } from './store-handle.ts';

export type PooledStore = Pick<StoreHandle, 'usedAtMs' | 'isIdle' | 'pages' | 'close'>;

export interface PoolLimits {
  readonly stores: number;
  readonly residentPages: number;
}

/** What an open store may hold: its descriptors, and level's write buffer. */
const STORE_DESCRIPTORS = 6;
const STORE_BYTES = 2 * 1024 * 1024;
const SWEEPS_PER_IDLE_TIME = 4;

const RLIMIT_NOFILE = process.platform === 'darwin' ? 8 : 7;
const getrlimit = koffi.load(null).func('int getrlimit(int resource, void *limits)');

/** Stores get half the descriptors and a quarter of the memory, and memory tables half the memory. */
export function poolLimits(executors: number): PoolLimits {
  const descriptorLimits = new BigUint64Array(2);
  getrlimit(RLIMIT_NOFILE, descriptorLimits);
  const memoryBytes = machineBytes();
  const byDescriptors = Number(descriptorLimits[0]) / 2 / STORE_DESCRIPTORS;
  const stores = Math.min(LIMITS.openStores, byDescriptors, memoryBytes / 4 / STORE_BYTES);
  return { stores: Math.ceil(stores / executors), residentPages: Math.floor(memoryBytes / 2 / executors / PAGE_BYTES) };
}

export class StorePool {
  /** Each with the resident pages that it has or is about to have. One that is opening or closing counts. */
  private readonly open = new Map<PooledStore, number>();
  private residentPages = 0;
  private cancelSweep: (() => void) | undefined = undefined;

  constructor(
    private readonly clock: Clock,
    private readonly limits: PoolLimits,
  ) {}

  /** Before opening. */
  async enter(store: PooledStore): Promise<void> {
    while (this.open.size >= this.limits.stores) {
      const victim = this.leastNeeded();
      if (!victim) break;
      await victim.close();
    }
    this.open.set(store, 0);
    this.planSweep();
  }

  /** After closing. */
  leave(store: PooledStore): void {
    this.claimResident(store, 0);
    this.open.delete(store);
    if (this.open.size > 0) return;
    this.cancelSweep?.();
    this.cancelSweep = undefined;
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
      // Nobody reports shrinking, so count again before refusing.
      for (const other of this.open.keys()) this.claimResident(other, other.pages().memoryPages);
      if (wanted() > this.limits.residentPages) throw outOfMemory(this.limits.residentPages);
    }
    this.claimResident(store, pages);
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
