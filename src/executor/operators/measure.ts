import type { Actual, Operator } from '../frame.ts';

export function measure(operator: Operator, actual: Actual): Operator {
  return function* (frame) {
    actual.loops++;
    let resumedMs = performance.now();
    for (const batch of operator(frame)) {
      actual.timeMs += performance.now() - resumedMs;
      if (Array.isArray(batch)) actual.rows += batch.length;
      yield batch;
      resumedMs = performance.now();
    }
    actual.timeMs += performance.now() - resumedMs;
  };
}
