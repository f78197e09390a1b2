// The work memory of one database, over all its sessions.
// 1. `usedBytes` is the sum of what its budgets hold.
// 2. A budget gives back no more than it holds, so releasing late, after `releaseAll`, is harmless.

import type { MemoryBudget } from '../base/memory.ts';
import { fits, overQuota } from './quotas.ts';

export class WorkMemory {
  limitBytes = 0;
  usedBytes = 0;

  /** For one statement, portal or cache. */
  budget(): WorkBudget {
    return new WorkBudget(this);
  }
}

export class WorkBudget implements MemoryBudget {
  private heldBytes = 0;

  constructor(private readonly memory: WorkMemory) {}

  reserve(bytes: number): void {
    if (!this.tryReserve(bytes)) throw overQuota('work_memory', this.memory.usedBytes + bytes, this.memory.limitBytes);
  }

  tryReserve(bytes: number): boolean {
    if (!fits(this.memory.usedBytes + bytes, this.memory.limitBytes)) return false;
    this.heldBytes += bytes;
    this.memory.usedBytes += bytes;
    return true;
  }

  release(bytes: number): void {
    const releasedBytes = Math.min(bytes, this.heldBytes);
    this.heldBytes -= releasedBytes;
    this.memory.usedBytes -= releasedBytes;
  }

  /** The budget may be used again afterwards. */
  releaseAll(): void {
    this.release(this.heldBytes);
  }
}
