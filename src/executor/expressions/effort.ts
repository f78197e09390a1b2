// Bounds the work that the calls of one row do without a pause. Each call is within its own limit, but a row can
// make thousands. An operator that can pause inside an expression catches the refusal and starts again in steps.
// A volatile call must not be made twice, so an expression that has one is never started again.

import { invariant, SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { STEPS_PER_UNIT, Stretch } from '../../base/stretch.ts';
import { type Task, unitsSinceLook } from '../../base/task.ts';
import type { CallTypes, PausingRoutine } from '../../sql/functions/routine.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import { isVolatile } from '../../sql/plan/walk.ts';
import { approximateBytes } from '../../sql/types/array-size.ts';
import type { Row, Value } from '../../sql/types/type.ts';
import type { PureFrame } from '../frame.ts';
import type { Callee, Evaluator } from './evaluator.ts';

const ROW_UNITS = LIMITS.rowSteps / STEPS_PER_UNIT;
/** Calls on short values may still follow the longest call, so that its result can be cast or tested. */
const ROW_UNITS_FOR_SHORT = (LIMITS.rowSteps + LIMITS.callSteps) / STEPS_PER_UNIT;
const SHORT_BYTES = 1024;

/** Where the calls can be made again in steps, it is better to find that out early. */
const PATIENT_UNITS = ROW_UNITS / 8;

let allowedUnits = ROW_UNITS;

export class TooMuchAtOnce extends SqlError {
  constructor() {
    super(SqlState.programLimitExceeded, `the calls on one row take more than the limit of ${LIMITS.rowSteps} steps`, {
      hint: 'Compute them in the select list of a subquery, which has no such limit.',
    });
  }
}

/** Before a call with these arguments. */
export function checkEffort(a: Value, b: Value = null): void {
  if (unitsSinceLook() <= allowedUnits) return;
  if (unitsSinceLook() > ROW_UNITS_FOR_SHORT || approximateBytes([a, b]) > SHORT_BYTES) throw new TooMuchAtOnce();
}

/** For a table's own expressions, which cannot pause. An immutable routine pauses only to share the thread, and never waits. */
export function withoutPauses(routine: PausingRoutine, types: CallTypes): Callee<Value> {
  invariant(
    (routine.volatility ?? 'immutable') === 'immutable',
    'a call that may wait stands only where a pause is possible',
  );
  const body = routine.bind(types) as Callee<Task<Value>>;
  return (context, ...args) => {
    const stretch = new Stretch();
    const task = body(context, ...args);
    for (let step = task.next(); ; step = task.next()) {
      if (step.done) return step.value;
      if (stretch.steps <= LIMITS.callSteps) continue;
      throw overLimit(
        `the number of steps of ${routine.name} in a table's definition`,
        Math.ceil(stretch.steps),
        LIMITS.callSteps,
      );
    }
  };
}

/** Gives undefined if the calls proved too many to make at once. */
export function tryAtOnce(evaluate: Evaluator, row: Row, frame: PureFrame): Value | undefined {
  allowedUnits = PATIENT_UNITS;
  try {
    return evaluate(row, frame);
  } catch (error) {
    if (error instanceof TooMuchAtOnce) return undefined;
    throw error;
  } finally {
    allowedUnits = ROW_UNITS;
  }
}

/** Whether these have to be computed in steps from the start, since they may prove too much and cannot be tried twice. */
export function needsSteps(expressions: readonly Expression[]): boolean {
  return expressions.some(isVolatile) && expressions.some((expression) => countLongOperations(expression) > 0);
}

/** How many of its nodes take or make a value that can be long. */
export function countLongOperations(expression: Expression): number {
  if (!('args' in expression)) return 0;
  const args: readonly Expression[] = expression.args;
  const isLong = expression.type.length < 0 || args.some(({ type }) => type.length < 0);
  return args.reduce((count, arg) => count + countLongOperations(arg), isLong ? 1 : 0);
}
