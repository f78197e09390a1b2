import { LIMITS, overLimit } from '../base/limits.ts';

/** A row can repeat one long value in every column, so its encoding is bounded by nothing else. */
export function checkRowSize(bytes: number): void {
  if (bytes > LIMITS.resultRowBytes) throw overLimit('the size of a result row in bytes', bytes, LIMITS.resultRowBytes);
}
