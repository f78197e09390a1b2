import { LIMITS } from '../base/limits.ts';
import type { MemoryBudget } from '../base/memory.ts';

/** A connection fills its buffer to the limit and then finishes the row or message, so twice that is still ordinary. */
const FREE_BYTES = 2 * LIMITS.connectionBufferBytes;

/** The work memory that one of a door's buffers holds. A buffer of ordinary size holds none. */
export class Reservation {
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
