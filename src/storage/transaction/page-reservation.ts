// Page quotas. A transaction reserves an estimate of its growth as it writes, so that the statement fails and not
// the commit. Scattered insertions can split more pages than their bytes suggest, so the commit checks again.
// Some writes are let through on trust, as part of a delete or a definition. Their commit is checked all the same.

import { PAGE_BYTES, type PageBudget, type Residence } from '../contract.ts';
import type { Directory } from '../tree/directory.ts';

/** How far a commit may overshoot a quota. */
const OVERSHOOT_FRACTION = 0.02;
const OVERSHOOT_PAGES = 8;
/** What a transaction that only frees space may add and still use the room on the disk that is kept for deletes. */
const SLIGHT_GROWTH_BYTES = 2 ** 20;

/** Bytes by quota. `disk` counts the pages of both kinds of tree. */
export type Growth = Record<Residence, number>;

function livePages(directory: Directory, quota: Residence): number {
  return quota === 'memory' ? directory.memoryPages : directory.diskPages;
}

export class PageReservation {
  /** Negative after clearing a tree, which makes room for this transaction but not yet for others. */
  readonly own: Growth = { disk: 0, memory: 0 };
  /** The last sizes that the quotas allowed, or 0. Asking again for each row would repeat dry-run warnings. */
  private readonly allowed = { disk: 0, memory: 0 };
  /** The strictest check that any write has had. */
  private checked: 'none' | 'on trust' | 'in full' = 'none';

  constructor(
    private readonly budget: PageBudget,
    /** What all of the store's transactions have reserved. */
    private readonly total: Growth,
  ) {}

  /** Whether the commit must leave the room on the disk that is kept for deletes. */
  get addsData(): boolean {
    return this.checked === 'in full' || this.own.disk > SLIGHT_GROWTH_BYTES;
  }

  /** Even a write that adds nothing needs a page of room, so that a full database refuses every one. */
  check(built: Directory, residence: Residence, bytes: number): void {
    if (residence === 'memory') this.checkQuota('memory', this.pagesWith(built, 'memory', bytes));
    this.checkQuota('disk', this.pagesWith(built, 'disk', bytes));
    this.checked = 'in full';
  }

  /** What the transaction frees is known only at its commit, so this refuses only what no deletions could make up for. */
  checkOnTrust(built: Directory, residence: Residence, bytes: number): void {
    for (const quota of residence === 'memory' ? (['memory', 'disk'] as const) : (['disk'] as const)) {
      const live = livePages(built, quota);
      const pages = Math.ceil((this.own[quota] + bytes) / PAGE_BYTES) - OVERSHOOT_PAGES - live;
      if (pages > live) this.checkQuota(quota, pages);
    }
    if (this.checked === 'none') this.checked = 'on trust';
  }

  /** Makes the next write ask again, as the quotas may have changed. */
  recheck(): void {
    this.allowed.disk = this.allowed.memory = 0;
  }

  add(residence: Residence, bytes: number): void {
    this.set(this.own.disk + bytes, this.own.memory + (residence === 'memory' ? bytes : 0));
  }

  set(diskBytes: number, memoryBytes: number): void {
    const { own, total } = this;
    total.disk += Math.max(0, diskBytes) - Math.max(0, own.disk);
    total.memory += Math.max(0, memoryBytes) - Math.max(0, own.memory);
    own.disk = diskBytes;
    own.memory = memoryBytes;
  }

  /** Replaces the estimate with what the commit really took. */
  settle(before: Directory, after: Directory): void {
    if (this.checked !== 'none') {
      this.checkOvershoot(before, after, 'memory');
      this.checkOvershoot(before, after, 'disk');
    }
    this.set(0, 0);
  }

  private pagesWith(built: Directory, quota: Residence, bytes: number): number {
    const own = this.own[quota];
    const reservedBytes = this.total[quota] - Math.max(0, own) + own + Math.max(1, bytes);
    return livePages(built, quota) + Math.ceil(reservedBytes / PAGE_BYTES);
  }

  private checkQuota(quota: Residence, pages: number): void {
    if (pages <= this.allowed[quota]) return;
    this.budget.checkPages(quota, pages);
    this.allowed[quota] = pages;
  }

  private checkOvershoot(before: Directory, after: Directory, quota: Residence): void {
    const pages = livePages(after, quota);
    const needed = Math.min(pages - OVERSHOOT_PAGES, Math.ceil(pages / (1 + OVERSHOOT_FRACTION)));
    if (pages > livePages(before, quota) && needed > this.allowed[quota]) this.budget.checkPages(quota, needed);
  }
}
