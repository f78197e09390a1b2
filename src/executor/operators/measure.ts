import type { Operator } from '../frame.ts';

/** What EXPLAIN ANALYZE shows of a node, summed over every time that it ran. */
export interface Actual {
  rows: number;
  loops: number;
  /** Spent in the node and its inputs, without pauses. */
  timeMs: number;
}

export function measure(operator: Operator, actual: Actual): Operator {
  return function* (run) {
    actual.loops++;
    let resumedMs = performance.now();
    for (const batch of operator(run)) {
      actual.timeMs += performance.now() - resumedMs;
      if (Array.isArray(batch)) actual.rows += batch.length;
      yield batch;
      resumedMs = performance.now();
    }
    actual.timeMs += performance.now() - resumedMs;
  };
}
