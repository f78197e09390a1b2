import { SqlError, SqlState } from '../../src/base/errors.ts';
import type { MemoryBudget } from '../../src/base/memory.ts';
import { awaited, complete } from '../../src/base/task.ts';
import { consume, type Rows } from '../../src/executor/collections/batch.ts';
import { createTempBoard, TempPool } from '../../src/executor/temp/pool.ts';
import { TempSpace } from '../../src/executor/temp/space.ts';
import type { Row } from '../../src/sql/types/type.ts';

export const SEEDED = { seed: 7, numRuns: 200 };

export class Budget implements MemoryBudget {
  heldBytes = 0;
  peakBytes = 0;

  constructor(private readonly limitBytes = Number.POSITIVE_INFINITY) {}

  reserve(bytes: number): void {
    if (!this.tryReserve(bytes)) throw new SqlError(SqlState.outOfMemory, 'out of work memory');
  }

  tryReserve(bytes: number): boolean {
    if (this.heldBytes + bytes > this.limitBytes) return false;
    this.heldBytes += bytes;
    this.peakBytes = Math.max(this.peakBytes, this.heldBytes);
    return true;
  }

  release(bytes: number): void {
    this.heldBytes -= bytes;
  }
}

export async function collect(rows: Rows): Promise<Row[]> {
  const all: Row[] = [];
  await complete(consume(rows, 1, (row) => void all.push(row)));
  return all;
}

/** Temporary files with no quota. */
export function tempSpace(dataDirectory: string): TempSpace {
  const io = { transfer: (_total, _bytes, start) => awaited(start(), 'io') };
  return new TempSpace(new TempPool(dataDirectory, createTempBoard(1), 0), io, () => undefined);
}
