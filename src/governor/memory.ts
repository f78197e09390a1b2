// The memory that work holds: in one statement, in one database, and on one executor.
// 1. A database's `usedBytes` is the sum of what its budgets hold, and a pool's is the sum over its databases.
// 2. A budget gives back no more than it holds, so releasing late, after `releaseAll`, is harmless.
// 3. Nobody may hold more than `SHARE_OF_FREE` times what is left of the pool, so there is always room for small work.

import { SqlError, SqlState } from '../base/errors.ts';
import type { MemoryBudget } from '../base/memory.ts';
import { formatBytes } from './quantity.ts';
import { fits, overQuota } from './quotas.ts';

const SHARE_OF_FREE = 4;

/** What the statements and open transactions of one executor's databases may hold together. */
export class MemoryPool {
  usedBytes = 0;

  constructor(readonly limitBytes = Number.POSITIVE_INFINITY) {}
}

export class WorkMemory {
  limitBytes = 0;
  usedBytes = 0;

  constructor(
    private pool = new MemoryPool(),
    private readonly overLimit = (bytes: number): SqlError => overQuota('work_memory', bytes, this.limitBytes),
  ) {}

  /** For one statement, portal, cache or transaction. */
  budget(): WorkBudget {
    return new WorkBudget(this);
  }

  /** Whatever its budgets still hold no longer counts against the executor. */
  leavePool(): void {
    this.pool.usedBytes -= this.usedBytes;
    this.pool = new MemoryPool();
  }

  admits(bytes: number): boolean {
    const { pool } = this;
    const wanted = this.usedBytes + bytes;
    return fits(wanted, this.limitBytes) && wanted <= SHARE_OF_FREE * (pool.limitBytes - pool.usedBytes - bytes);
  }

  refusal(bytes: number): SqlError {
    const wanted = this.usedBytes + bytes;
    if (!fits(wanted, this.limitBytes)) return this.overLimit(wanted);
    const { limitBytes, usedBytes } = this.pool;
    const use = `${formatBytes(usedBytes)} of its ${formatBytes(limitBytes)} are in use`;
    const message = `the executor has no room for this database to hold ${formatBytes(wanted)}: ${use}`;
    const hint = 'Try again later, or ask an administrator to raise --work-memory-size.';
    return new SqlError(SqlState.outOfMemory, message, { reason: 'work_memory', hint });
  }

  add(bytes: number): void {
    this.usedBytes += bytes;
    this.pool.usedBytes += bytes;
  }
}

export class WorkBudget implements MemoryBudget {
  private heldBytes = 0;

  constructor(private readonly memory: WorkMemory) {}

  reserve(bytes: number): void {
    if (!this.tryReserve(bytes)) throw this.memory.refusal(bytes);
  }

  tryReserve(bytes: number): boolean {
    if (!this.memory.admits(bytes)) return false;
    this.heldBytes += bytes;
    this.memory.add(bytes);
    return true;
  }

  release(bytes: number): void {
    const releasedBytes = Math.min(bytes, this.heldBytes);
    this.heldBytes -= releasedBytes;
    this.memory.add(-releasedBytes);
  }

  /** The budget may be used again afterwards. */
  releaseAll(): void {
    this.release(this.heldBytes);
  }
}
