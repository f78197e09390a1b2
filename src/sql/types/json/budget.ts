// JSON is read and written without a pause, so each pass over a value has a budget.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { LIMITS, overLimit } from '../../../base/limits.ts';
import { spend } from '../../../base/task.ts';

const UNITS_PER_TOKEN = 3;
const CHARACTERS_PER_COMPARISON = 16;
const COMPARED_PER_TOKEN = 256;

export class TokenBudget {
  private tokens = 0;
  private comparedCharacters = 0;

  /** Counts one token of this many characters. */
  count(characters = 0): void {
    this.add(1 + (characters >> 7));
  }

  /** Counts one comparison of keys, of at most this many characters. */
  countComparison(characters: number): void {
    this.comparedCharacters += CHARACTERS_PER_COMPARISON + characters;
    if (this.comparedCharacters < COMPARED_PER_TOKEN) return;
    this.add(Math.floor(this.comparedCharacters / COMPARED_PER_TOKEN));
    this.comparedCharacters %= COMPARED_PER_TOKEN;
  }

  private add(tokens: number): void {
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
