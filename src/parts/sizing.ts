// How many leaves the next part should have, judged by what the last ones cost.

const GROWTH = 4;

export class Sizing {
  private leafUs = 0;
  private lastLeaves = 0;

  constructor(
    private readonly first: number,
    private readonly least: number,
    /** For a part that is sent somewhere. */
    private mostSent: number,
  ) {}

  /** Enough for about this much CPU. */
  leavesFor(cpuUs: number): number {
    const leaves = this.lastLeaves === 0 ? this.first : Math.min(cpuUs / this.leafUs, this.lastLeaves * GROWTH);
    return Math.max(this.least, Math.floor(leaves));
  }

  leavesToSend(cpuUs: number): number {
    return Math.min(this.leavesFor(cpuUs), this.mostSent);
  }

  learn(leaves: number, cpuUs: number): void {
    this.leafUs = cpuUs / leaves;
    this.lastLeaves = Math.max(this.lastLeaves, leaves);
  }

  /** A part of so many leaves did not fit in its memory. */
  shrink(leaves: number): void {
    this.mostSent = Math.max(1, Math.min(this.mostSent, Math.floor(leaves / GROWTH)));
  }
}
