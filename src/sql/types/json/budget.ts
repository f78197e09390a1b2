// The bounds on work with JSON.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { LIMITS, overLimit } from '../../../base/limits.ts';
import type { MemoryBudget } from '../../../base/memory.ts';
import { spend } from '../../../base/task.ts';

const UNITS_PER_TOKEN = 3;
const RESERVED_AT_ONCE_BYTES = 64 * 1024;
/** About what the heap takes to list one member or item. */
export const MEMBER_BYTES = 128;

/** For a pass over a value that cannot pause. */
export class TokenBudget {
  private tokens = 0;

  /** Counts one token of this many characters. */
  count(characters = 0): void {
    const tokens = 1 + (characters >> 7);
    spend(UNITS_PER_TOKEN * tokens);
    this.tokens += tokens;
    checkTokens(this.tokens);
  }
}

function checkTokens(tokens: number): void {
  if (tokens > LIMITS.jsonTokens) throw overLimit('the number of tokens in a JSON value', tokens, LIMITS.jsonTokens);
}

/** What one call holds in lists. A little is free, and a caller that has no budget is held to a fixed amount. */
export class ListMemory {
  /** It may be set back to an earlier value, once the lists made since are dropped. */
  usedBytes = 0;
  private reservedBytes = 0;

  constructor(private readonly memory: MemoryBudget | undefined) {}

  add(bytes = MEMBER_BYTES): void {
    this.usedBytes += bytes;
    const lacking = this.usedBytes - this.reservedBytes;
    if (lacking <= RESERVED_AT_ONCE_BYTES) return;
    if (this.memory) this.memory.reserve(lacking);
    else checkTokens(Math.floor(this.usedBytes / MEMBER_BYTES));
    this.reservedBytes = this.usedBytes;
  }

  release(): void {
    if (this.reservedBytes > 0) this.memory?.release(this.reservedBytes);
    this.reservedBytes = 0;
  }
}

export function checkDepth(depth: number): void {
  if (depth <= LIMITS.jsonDepth) return;
  throw new SqlError(SqlState.statementTooComplex, `JSON is nested deeper than the limit of ${LIMITS.jsonDepth}`);
}

/** A key is read, compared and written without a pause. */
export function checkKeyLength(length: number): void {
  if (length > LIMITS.jsonKeyCharacters) throw overLimit('the length of a JSON key', length, LIMITS.jsonKeyCharacters);
}
