import type { MemoryBudget } from '../../base/memory.ts';

/** One operator's share of a budget. Collections only ever reserve; their owner gives it all back at once. */
export class Reservation implements MemoryBudget {
  heldBytes = 0;

  constructor(private readonly budget: MemoryBudget) {}

  reserve(bytes: number): void {
    this.budget.reserve(bytes);
    this.heldBytes += bytes;
  }

  tryReserve(bytes: number): boolean {
    if (!this.budget.tryReserve(bytes)) return false;
    this.heldBytes += bytes;
    return true;
  }

  release(bytes: number): void {
    this.budget.release(bytes);
    this.heldBytes -= bytes;
  }

  releaseAll(): void {
    if (this.heldBytes > 0) this.release(this.heldBytes);
  }
}
