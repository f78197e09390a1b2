// This node's lease, as every thread of it can read it.
// 1. The deadline is on the process's monotonic clock, which runs on while the process is frozen.
// 2. It comes before the moment at which etcd can end the lease, so a node that holds its lease has not been replaced.

const DEADLINE_NS = 0;
const INCARNATION = 1;

export class Lease {
  private readonly cells: BigInt64Array;

  constructor(readonly shared = new SharedArrayBuffer(2 * BigInt64Array.BYTES_PER_ELEMENT)) {
    this.cells = new BigInt64Array(shared);
  }

  /** Whether the lease that was taken as `incarnation` is sure to be alive, or was so less than `graceMs` ago. */
  isHeld(incarnation: number, graceMs = 0): boolean {
    // Read the deadline before the incarnation. The other way round, a lease taken in between would lend its deadline
    // to the old one.
    const overdueNs = process.hrtime.bigint() - Atomics.load(this.cells, DEADLINE_NS);
    const isRunning = overdueNs < graceMs * 1e6;
    return isRunning && Number(Atomics.load(this.cells, INCARNATION)) === incarnation;
  }

  extend(incarnation: number, deadlineNs: bigint): void {
    Atomics.store(this.cells, INCARNATION, BigInt(incarnation));
    Atomics.store(this.cells, DEADLINE_NS, deadlineNs);
  }
}
