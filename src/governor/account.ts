// An allowance of CPU time.
// 1. The balance grows at `rate` microseconds a second up to `burstUs`. Below zero it is debt.
// 2. It is settled only when asked about, so an idle account costs nothing.
// 3. At a rate of 0 there is no limit, and so never any debt.

export class CpuAccount {
  rate = 0;
  burstUs = 0;
  private settledUs = 0;
  private settledAtMs = 0;

  /** Debt survives a change of rate, unless the limit is lifted. */
  configure(rate: number, burstUs: number, nowMs: number): void {
    this.settledUs = this.rate === 0 || rate === 0 ? burstUs : Math.min(this.balanceUs(nowMs), burstUs);
    this.settledAtMs = nowMs;
    this.rate = rate;
    this.burstUs = burstUs;
  }

  balanceUs(nowMs: number): number {
    return Math.min(this.burstUs, this.settledUs + ((nowMs - this.settledAtMs) * this.rate) / 1000);
  }

  debtUs(nowMs: number): number {
    return Math.max(0, -this.balanceUs(nowMs));
  }

  isOverdrawn(nowMs: number): boolean {
    return this.balanceUs(nowMs) < -this.burstUs;
  }

  /** A negative amount is a refund. */
  charge(cpuUs: number, nowMs: number): void {
    if (this.rate === 0) return;
    this.settledUs = this.balanceUs(nowMs) - cpuUs;
    this.settledAtMs = nowMs;
  }

  earnedUs(durationMs: number): number {
    return (durationMs * this.rate) / 1000;
  }

  /** How long the rate takes to pay for this much. */
  msToEarn(cpuUs: number): number {
    return cpuUs > 0 && this.rate > 0 ? (cpuUs * 1000) / this.rate : 0;
  }
}
