// A scalar function cannot pause, so the work of one call is limited. A step is one turn of a tight loop, about 5 ns.

import { LIMITS, overLimit } from '../../base/limits.ts';
import { STEPS_PER_UNIT } from '../../base/stretch.ts';
import { spend } from '../../base/task.ts';

/** Counts a call's work as it goes. */
export class Work {
  private steps = 0;

  add(steps: number): void {
    this.steps += steps;
    if (this.steps > LIMITS.callSteps) {
      const hint = 'Use a shorter value or a simpler pattern.';
      throw overLimit('the number of steps in one function call', Math.ceil(this.steps), LIMITS.callSteps, hint);
    }
    spend(Math.floor(steps / STEPS_PER_UNIT));
  }
}

/** For a call that knows its work before it starts. */
export function chargeSteps(steps: number): void {
  new Work().add(steps);
}
