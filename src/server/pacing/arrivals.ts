// Paces clients that do not wait for their answers, by the one thing that they must wait for: being connected.
// 1. Each address pays for its connections that escaped every other wait.
// 2. While it is in debt, a share of its attempts to connect is ignored, which grows with the debt.
// 3. That share is never all, because clients that did nothing wrong may have the same address.
import type { Server } from 'node:net';
import { LRUCache } from 'lru-cache';
import { LIMITS } from '../../base/limits.ts';
import { CpuAccount } from '../../governor/account.ts';
import type { Clock } from '../../governor/clock.ts';
import { filterConnections } from '../network/connection-filter.ts';
import type { AddressTest } from '../network/proxy-protocol.ts';

/** The kernel compiles each new filter, which costs as much as a few connections. */
const REVIEW_MS = 250;

export class Arrivals {
  /** The doors' listeners. */
  readonly servers: Server[] = [];
  /** A load balancer that names its clients is never slowed for what they do. */
  isBalancer: AddressTest | undefined;
  private readonly accounts = new LRUCache<string, CpuAccount>({ max: LIMITS.allowances });
  private readonly debtors = new LRUCache<string, CpuAccount>({ max: LIMITS.slowedAddresses });
  private isReviewing = false;

  constructor(private readonly clock: Clock) {}

  /** For a connection whose cost nobody waited for. */
  charge(address: string | undefined, cpuUs: number): void {
    if (!address || this.isBalancer?.(address)) return;
    const nowMs = this.clock.nowMs();
    let account = this.accounts.get(address);
    if (!account) {
      account = new CpuAccount();
      account.configure(LIMITS.hangUpRate, LIMITS.hangUpBurstUs, nowMs);
      this.accounts.set(address, account);
    }
    if (!account.isOverdrawn(nowMs)) account.charge(cpuUs, nowMs);
    if (account.debtUs(nowMs) === 0) return;
    this.debtors.set(address, account);
    if (!this.isReviewing) this.review();
  }

  private review(): void {
    const shares = new Map<string, number>();
    for (const [address, account] of [...this.debtors]) {
      const depth = Math.min(1, account.debtUs(this.clock.nowMs()) / account.burstUs);
      if (depth > 0) shares.set(address, (depth * LIMITS.ignoredAttemptsPercent) / 100);
      else this.debtors.delete(address);
    }
    for (const server of this.servers) filterConnections(server, shares);
    this.isReviewing = shares.size > 0;
    if (this.isReviewing) this.clock.after(REVIEW_MS, () => this.review());
  }
}
