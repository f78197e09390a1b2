// Bounds the values that are alive while one row is computed. Each is within its own limit,
// but an expression can hold thousands, and nothing reserves memory for them.

import { LIMITS, overLimit } from '../../base/limits.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import { argumentsOf } from '../../sql/plan/walk.ts';
import { approximateBytes } from '../../sql/types/array-size.ts';
import type { Value } from '../../sql/types/type.ts';
import type { PureFrame } from '../frame.ts';
import type { Evaluator } from './evaluator.ts';

export const UNRESERVED_ROW_BYTES = 64 * 1024;

/** Whether it computes a value whose size varies. */
export function makesBytes(expression: Expression): boolean {
  return 'args' in expression && expression.type.length < 0;
}

/** The size of a row so far, with one more value. */
export function growRow(rowBytes: number, value: Value): number {
  const bytes = rowBytes + approximateBytes(value);
  if (bytes > LIMITS.rowBytes) throw overLimit('the size in bytes of a row', bytes, LIMITS.rowBytes);
  return bytes;
}

/** Reserves for the longest row that `maker` has made in this frame, since its consumer may hold one across a pause. */
export function holdRow(frame: PureFrame, maker: object, bytes: number): void {
  if (bytes <= UNRESERVED_ROW_BYTES) return;
  const heldBytes = (frame.kept.get(maker) as number | undefined) ?? 0;
  if (bytes <= heldBytes) return;
  frame.memory.reserve(bytes - heldBytes);
  frame.kept.set(maker, bytes);
}

/** Sums what one evaluation of an expression makes. It never pauses, so all runs of a plan can share the sum. */
export class Footprint {
  private bytes = 0;

  /** Undefined for an expression that is too small ever to pass the limit. */
  static of(expression: Expression): Footprint | undefined {
    return countMakers(expression) * LIMITS.valueBytes > LIMITS.expressionBytes ? new Footprint() : undefined;
  }

  whole(evaluate: Evaluator): Evaluator {
    return (row, frame) => {
      this.bytes = 0;
      return evaluate(row, frame);
    };
  }

  part(evaluate: Evaluator): Evaluator {
    return (row, frame) => {
      const before = this.bytes;
      const value = evaluate(row, frame);
      // Only the result counts from here on, since the call's arguments are no longer held.
      this.bytes = before + approximateBytes(value);
      if (this.bytes > LIMITS.expressionBytes) {
        throw overLimit('the size in bytes of the values in one expression', this.bytes, LIMITS.expressionBytes);
      }
      return value;
    };
  }
}

function countMakers(expression: Expression): number {
  return argumentsOf(expression).reduce((count, arg) => count + countMakers(arg), makesBytes(expression) ? 1 : 0);
}
