// Bounds on the memory that a connection takes for what it reads and writes.

import { LIMITS, overLimit } from '../../base/limits.ts';
import type { MemoryBudget } from '../../base/memory.ts';

/** A connection fills its buffer to the limit and then finishes the row or message, so twice that is still ordinary. */
const FREE_BYTES = 2 * LIMITS.connectionBufferBytes;

/** The work memory that one of a door's buffers holds. A buffer of ordinary size holds none. */
export class BufferReservation {
  private bytes = 0;

  constructor(private readonly memory: MemoryBudget) {}

  /** Throws the `work_memory` refusal if the buffer may not grow to this size. */
  resize(bufferBytes: number): void {
    const bytes = Math.max(0, bufferBytes - FREE_BYTES);
    if (bytes > this.bytes) this.memory.reserve(bytes - this.bytes);
    else if (bytes < this.bytes) this.memory.release(this.bytes - bytes);
    this.bytes = bytes;
  }
}

/** A row can repeat one long value in every column, so its encoding is bounded by nothing else. */
export function checkRowSize(bytes: number): void {
  if (bytes > LIMITS.resultRowBytes) throw overLimit('the size of a result row in bytes', bytes, LIMITS.resultRowBytes);
}
