// JSON is read and written without a pause, so each pass over a value has a budget.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { LIMITS, overLimit } from '../../../base/limits.ts';
import { spend } from '../../../base/task.ts';

const UNITS_PER_TOKEN = 3;

export class TokenBudget {
  private tokens = 0;

  /** Counts one token of this many characters. */
  count(characters = 0): void {
    const tokens = 1 + (characters >> 7);
    spend(UNITS_PER_TOKEN * tokens);
    this.tokens += tokens;
    if (this.tokens > LIMITS.jsonTokens) {
      throw overLimit('the number of tokens in a JSON value', this.tokens, LIMITS.jsonTokens);
    }
  }
}

export function checkDepth(depth: number): void {
  if (depth <= LIMITS.jsonDepth) return;
  throw new SqlError(SqlState.statementTooComplex, `JSON is nested deeper than the limit of ${LIMITS.jsonDepth}`);
}
