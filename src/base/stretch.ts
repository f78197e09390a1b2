// Bounds a stretch of work that cannot pause and whose parts each `spend` what they cost.

import { LIMITS, overLimit } from './limits.ts';
import { spend, type Task, unitsSinceLook } from './task.ts';

export const STEPS_PER_UNIT = 16;

/** The work on the members of one array or record. */
export class Stretch {
  private readonly startUnits = unitsSinceLook();

  get steps(): number {
    return (unitsSinceLook() - this.startUnits) * STEPS_PER_UNIT;
  }

  /** Before each part, with what the part costs beyond that which it reports itself. */
  add(units = 0): void {
    if (this.steps > LIMITS.callSteps) {
      const hint = 'Work on its elements as rows, with unnest, or pass the array as a parameter.';
      throw overLimit('the number of steps on one array or record', this.steps, LIMITS.callSteps, hint);
    }
    spend(units);
  }
}

/** For a caller that cannot pause. The task must not wait for anything. */
export function atOnce<Result>(task: Task<Result>): Result {
  const stretch = new Stretch();
  for (;;) {
    const step = task.next();
    if (step.done) return step.value;
    stretch.add();
  }
}
