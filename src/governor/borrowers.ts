// The databases of one executor that have `cpu_borrow`, are over their rate, and wait for CPU that nobody wants.
// 1. The next to borrow is the one that has borrowed least for its weight.
// 2. A database gains no credit by not borrowing.

import { type Lane, LaneHeap } from './lane.ts';

export class Borrowers {
  private readonly lanes = new LaneHeap();
  private leastBorrowedUs = 0;

  get isEmpty(): boolean {
    return this.lanes.isEmpty;
  }

  hasOtherThan(lane: Lane): boolean {
    return this.lanes.size > (lane.isWaitingToBorrow ? 1 : 0);
  }

  add(lane: Lane): void {
    if (lane.isWaitingToBorrow) return;
    lane.isWaitingToBorrow = true;
    lane.borrowedUs = Math.max(lane.borrowedUs, this.leastBorrowedUs);
    this.lanes.push(lane, lane.borrowedUs);
  }

  takeNext(): Lane | undefined {
    const borrowedUs = this.lanes.firstVirtualUs;
    const lane = this.lanes.pop();
    if (!lane) return undefined;
    lane.isWaitingToBorrow = false;
    this.leastBorrowedUs = Math.max(this.leastBorrowedUs, borrowedUs);
    return lane;
  }
}
