// An aggregate over a frame that moves through a partition. It adds the rows that enter, takes back those that leave
// where the accumulator can, and otherwise starts again.
// 1. `state` is the fold of the rows at `from <= index < to`, unless `result` is undefined.

import { sliceOver, type Task } from '../../../base/task.ts';
import { DerivedFrame } from '../../../sql/functions/derived-frame.ts';
import type { Accumulator, CallFrame } from '../../../sql/functions/routine.ts';
import type { Value } from '../../../sql/types/type.ts';
import { Reservation } from '../../collections/reservation.ts';
import type { Fold } from '../../expressions/fold.ts';
import type { PureFrame } from '../../frame.ts';
import type { Stretch } from './window-frame.ts';

/** Its folds take a row of the call's operands. */
export interface FrameAccumulator {
  readonly accumulator: Accumulator;
  readonly add: Fold;
  readonly remove: Fold | undefined;
}

type OperandReader = (index: number) => Value[];

export class MovingAggregate {
  private readonly memory: Reservation;
  private readonly context: CallFrame;
  private state: unknown = undefined;
  private from = 0;
  private to = 0;
  private result: Value | undefined = undefined;

  constructor(
    private readonly call: FrameAccumulator,
    private readonly frame: PureFrame,
    owner: Reservation,
  ) {
    this.memory = new Reservation(owner);
    this.context = new DerivedFrame(this.memory, frame);
  }

  /** Forgets the rows, as at the start of a partition. */
  reset(): void {
    this.result = undefined;
    this.memory.releaseAll();
  }

  *over(stretches: readonly Stretch[], operandsAt: OperandReader): Task<Value> {
    const [first] = stretches;
    const { inSteps } = this.call.accumulator;
    const continues =
      stretches.length === 1 && this.result !== undefined && first.from >= this.from && first.to >= this.to;
    if (continues && first.from === this.from && first.to === this.to) return this.result as Value;
    if (!continues || !(first.from === this.from || (yield* this.removeBefore(first.from, operandsAt)))) {
      this.reset();
      this.state = this.call.accumulator.start();
      this.from = first.from;
      this.to = first.from;
    }
    for (const { from, to } of stretches) {
      for (this.to = Math.max(this.to, from); this.to < to; this.to++) {
        this.state = this.call.add(this.state, this.context, operandsAt(this.to), this.frame);
        if (inSteps) yield* inSteps.settle(this.state, this.context);
        if (sliceOver()) yield;
      }
    }
    this.result = inSteps
      ? yield* inSteps.finish(this.state, this.context)
      : this.call.accumulator.finish(this.state, this.context);
    return this.result;
  }

  /** False if the state is no longer of use. */
  private *removeBefore(index: number, operandsAt: OperandReader): Task<boolean> {
    const { remove } = this.call;
    if (!remove || index >= this.to) return false;
    for (; this.from < index; this.from++) {
      this.state = remove(this.state, this.context, operandsAt(this.from), this.frame);
      if (this.state === undefined) return false;
      if (sliceOver()) yield;
    }
    return true;
  }
}
