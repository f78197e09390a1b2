import { CpuAccount } from '../../governor/account.ts';
import type { DoorMeter } from './meter.ts';
import { Payer } from './payer.ts';

/** Work costs several times as much on a thread that has just slept, so each wake-up lets this much allowance gather. */
const GATHERING_MS = 100;

/** A payer whose account this thread keeps: a user or an address. A rate of 0 is no limit. */
export class Allowance extends Payer {
  private readonly account = new CpuAccount();
  private isWaking = false;

  constructor(meter: DoorMeter, rate: number, burstUs: number) {
    super(meter);
    this.account.configure(rate, burstUs, meter.clock.nowMs());
  }

  charge(cpuUs: number): void {
    this.owe(cpuUs);
  }

  protected get hasRoom(): boolean {
    return this.account.balanceUs(this.meter.clock.nowMs()) >= 0;
  }

  protected get isAtDebtLimit(): boolean {
    return this.account.isOverdrawn(this.meter.clock.nowMs());
  }

  take(cpuUs: number): void {
    this.account.charge(cpuUs, this.meter.clock.nowMs());
  }

  protected awaitRoom(): void {
    if (this.isWaking) return;
    this.isWaking = true;
    const { account, meter } = this;
    meter.clock.after(account.msToEarn(account.debtUs(meter.clock.nowMs())) + GATHERING_MS, () => {
      this.isWaking = false;
      this.release();
    });
  }
}
