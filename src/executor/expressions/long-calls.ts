// How expressions stay within the limits on work that cannot pause. An operator first computes a row without pauses,
// and starts it again in steps if that proves too much. A volatile call must not be made twice, so an expression that
// has one is computed in steps from the start.

import { runAtOnce } from '../../base/descent.ts';
import { invariant } from '../../base/errors.ts';
import { atOnce, checkRowWork, type Task } from '../../base/task.ts';
import type { CallTypes, PausingRoutine } from '../../sql/functions/routine.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import { isVolatile } from '../../sql/plan/walk.ts';
import { approximateBytes } from '../../sql/types/array-size.ts';
import type { Value } from '../../sql/types/type.ts';
import type { Callee } from './evaluator.ts';

const SHORT_BYTES = 1024;

function areShort(a: Value, b: Value): boolean {
  const hasManyMembers = (value: Value): boolean => Array.isArray(value) && value.length > SHORT_BYTES;
  return !hasManyMembers(a) && !hasManyMembers(b) && approximateBytes([a, b]) <= SHORT_BYTES;
}

/** Throws if the row has done too much work to make a call with these arguments as well. */
export function beforeCall(a: Value, b: Value = null): void {
  checkRowWork(a, b, areShort);
}

/** For a table's own expressions, which cannot pause. An immutable routine pauses only to share the thread, and never waits. */
export function withoutPauses(routine: PausingRoutine, types: CallTypes): Callee<Value> {
  if (routine.stored) {
    const call = routine.bind(types) as Callee<Task<Value>>;
    return (context, ...args) => runAtOnce(call(context, ...args), routine.name, "a table's definition");
  }
  invariant(
    routine.neverWaits || (routine.volatility ?? 'immutable') === 'immutable',
    'a call that may wait stands only where a pause is possible',
  );
  const body = routine.bind(types) as Callee<Task<Value>>;
  const subject = `of ${routine.name} in a table's definition`;
  return (context, ...args) => atOnce(body(context, ...args), subject);
}

/** Whether these have to be computed in steps from the start, since they may prove too much and cannot be tried twice. */
export function needsSteps(expressions: readonly Expression[]): boolean {
  return expressions.some(isVolatile) && expressions.some((expression) => countLongOperations(expression) > 0);
}

/** How many of its nodes take or make a value that can be long. */
export function countLongOperations(expression: Expression): number {
  if (!('args' in expression)) return 0;
  const args: readonly Expression[] = expression.args;
  // Taking a field of a record costs the same whatever its size.
  const isField =
    expression.kind === 'call' &&
    expression.callee.routine.kind === 'scalar' &&
    expression.callee.routine.name.startsWith('field ');
  const isLong = !isField && (expression.type.length < 0 || args.some(({ type }) => type.length < 0));
  return args.reduce((count, arg) => count + countLongOperations(arg), isLong ? 1 : 0);
}
