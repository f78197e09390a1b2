// A database as the main thread of one node charges it. Its account is on the executor of its primary, so costs are
// gathered here and sent there as bills.
// 1. Clients are held while the overhead that the executor has not yet paid is over the credit. There is one account,
//    so any number of relaying nodes together stay within it.
// 2. Nobody is held for a database without a rate, and what it cost then never becomes debt.
import { LIMITS } from '../../base/limits.ts';
import { CpuAccount } from '../../governor/account.ts';
import type { DoorBill } from '../../governor/meter.ts';
import type { Options } from '../../governor/options.ts';
import type { DoorMeter } from './meter.ts';
import { Payer } from './payer.ts';

/** The credit is what the rate earns in this time, so that a bill is paid before the rest has been spent. */
const CREDIT_MS = 50;
/** Sending a bill costs up to a millisecond between nodes. */
const LEAST_CREDIT_US = 16_000;
/** Clients that hang up can run up this many credits. */
const MOST_CREDITS = 4;
/** A small bill is sent after this long. */
const BILLING_MS = 1000;
/** A connection that has lasted this long was part of a pool, so the login that replaces it is free. */
const POOLED_MS = 5 * 60_000;

export interface BillingAddress {
  options(): Options;
  /** Settles once the overhead has been paid, and never rejects. */
  send(bill: DoorBill): Promise<void>;
}

export class DatabasePayer extends Payer {
  private unsent = { workUs: 0, overheadUs: 0, refusalUs: 0, freeUs: 0, refusedLogins: 0 };
  private sentOverheadUs = 0;
  private timer: NodeJS.Timeout | undefined;
  private connections = 0;
  private mostConnections = 0;
  /** Bounds the free logins of an application that leaks its connections. */
  private readonly growth = new CpuAccount();

  constructor(
    meter: DoorMeter,
    private readonly address: BillingAddress,
  ) {
    super(meter);
    this.growth.configure(LIMITS.poolRate, LIMITS.poolBurstUs, meter.clock.nowMs());
  }

  /** Whether one more connection is the growth of a pool, which `max_connections` bounds, rather than churn. */
  get isGrowing(): boolean {
    const limit = this.address.options().max_connections || Number.POSITIVE_INFINITY;
    const isNewPeak = this.connections >= this.mostConnections && this.connections < limit;
    return isNewPeak && this.growth.debtUs(this.meter.clock.nowMs()) === 0;
  }

  earnsOver(rate: number): boolean {
    const { cpu_rate, dry_run } = this.address.options();
    return cpu_rate === 0 || dry_run !== 0 || cpu_rate > rate;
  }

  /** Counts a wire connection, and gives what to call when it has ended. */
  connect(): () => void {
    this.mostConnections = Math.max(this.mostConnections, ++this.connections);
    const sinceMs = this.meter.clock.nowMs();
    return () => {
      this.connections--;
      if (this.meter.clock.nowMs() - sinceMs > POOLED_MS) this.mostConnections--;
    };
  }

  charge(cpuUs: number): void {
    this.add('workUs', cpuUs);
  }

  chargeRefusal(cpuUs: number): void {
    this.add('refusalUs', cpuUs);
  }

  /** For the growth of a pool, which is billed but is no debt. */
  waive(cpuUs: number): void {
    this.growth.charge(cpuUs, this.meter.clock.nowMs());
    this.add('freeUs', cpuUs);
  }

  countRefusedLogin(): void {
    this.unsent.refusedLogins++;
    this.planBill();
  }

  protected get hasRoom(): boolean {
    return this.unsent.overheadUs + this.sentOverheadUs < this.creditUs;
  }

  protected get isAtDebtLimit(): boolean {
    return this.unsent.overheadUs + this.sentOverheadUs > MOST_CREDITS * this.creditUs;
  }

  take(cpuUs: number): void {
    this.add('overheadUs', cpuUs);
  }

  /** There is no room only while a bill is under way, and its payment releases. */
  protected awaitRoom(): void {
    if (this.sentOverheadUs === 0) void this.send();
  }

  private get creditUs(): number {
    const { cpu_rate, dry_run } = this.address.options();
    if (cpu_rate === 0 || dry_run) return Number.POSITIVE_INFINITY;
    return Math.max(LEAST_CREDIT_US, (cpu_rate * CREDIT_MS) / 1000);
  }

  private add(kind: Exclude<keyof DoorBill, 'refusedLogins'>, cpuUs: number): void {
    const { unsent } = this;
    unsent[this.address.options().cpu_rate === 0 ? 'freeUs' : kind] += cpuUs;
    this.meter.ledger.noteBilled(cpuUs);
    this.planBill();
  }

  private planBill(): void {
    const { workUs, overheadUs, refusalUs, freeUs, refusedLogins } = this.unsent;
    const dueUs = workUs + refusalUs + (this.sentOverheadUs === 0 ? Math.max(0, overheadUs) : 0);
    if (dueUs >= this.creditUs / 2) void this.send();
    else if (dueUs + freeUs + refusedLogins > 0) this.timer ??= setTimeout(() => this.send(), BILLING_MS).unref();
  }

  /** One bill at a time carries overhead. The others must not wait behind it. */
  private async send(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    const { unsent } = this;
    const overheadUs = this.sentOverheadUs === 0 ? Math.max(0, unsent.overheadUs) : 0;
    this.unsent = { workUs: 0, overheadUs: unsent.overheadUs - overheadUs, refusalUs: 0, freeUs: 0, refusedLogins: 0 };
    this.sentOverheadUs += overheadUs;
    await this.address.send({ ...unsent, overheadUs });
    if (overheadUs === 0) return;
    this.sentOverheadUs = 0;
    this.planBill();
    this.release();
  }
}
