// Recursion among tasks that keeps the JavaScript stack short. Resuming a chain of `yield*` enters every generator in it,
// so a routine that called itself in that way would overflow the stack, and pay for its whole depth at each pause.
// Instead the outermost `descend` keeps the inner tasks in a list, and resumes only the innermost.

import { SqlError, SqlState, unsupported } from './errors.ts';
import { type Pause, sliceOver, type Task, UnpausedWork, Wait } from './task.ts';

type Outcome = { readonly value: unknown } | { readonly error: unknown };

/** Passes upwards as any pause does, as far as the outermost `descend`. The scheduler never sees one. */
class Descent extends Wait {
  outcome: Outcome | undefined = undefined;

  constructor(readonly task: Task<unknown>) {
    super('call');
  }
}

/** Whether the code that is running now was resumed by an outermost `descend`. */
let isDriven = false;

/** The same as `yield* task`. */
export function* descend<Result>(task: Task<Result>): Task<Result> {
  const descent = new Descent(task);
  if (isDriven) yield descent;
  else yield* drive(descent);
  const outcome = descent.outcome as Outcome;
  if ('error' in outcome) throw outcome.error;
  return outcome.value as Result;
}

function* drive(first: Descent): Task {
  const stack = [first];
  let cancellation: { readonly error: unknown } | undefined;
  try {
    while (stack.length > 0) {
      const innermost = stack[stack.length - 1];
      const pause = resume(innermost, cancellation);
      cancellation = undefined;
      if (innermost.outcome) stack.pop();
      if (pause instanceof Descent) stack.push(pause);
      else if (stack.length > 0 && (!innermost.outcome || sliceOver(unitsToLeave(innermost.outcome)))) {
        try {
          yield pause;
        } catch (error) {
          cancellation = { error };
        }
      }
    }
  } finally {
    for (let descent = stack.pop(); descent; descent = stack.pop()) descent.task.return(undefined);
  }
}

/** An error is copied at each level, to say where it came through. */
function unitsToLeave(outcome: Outcome): number {
  return 'error' in outcome ? 256 : 1;
}

function resume(descent: Descent, cancellation: { readonly error: unknown } | undefined): Pause {
  isDriven = true;
  try {
    const step = cancellation ? descent.task.throw(cancellation.error) : descent.task.next();
    if (!step.done) return step.value;
    descent.outcome = { value: step.value };
  } catch (error) {
    descent.outcome = { error };
  } finally {
    isDriven = false;
  }
  return undefined;
}

/** Each of these levels is on the JavaScript stack. */
const MOST_UNPAUSED = 8;
let unpausedDepth = 0;

/** Runs a call of a routine where no pause is possible, within the limit on one call's work. */
export function runAtOnce<Result>(task: Task<Result>, routine: string, place: string): Result {
  if (unpausedDepth >= MOST_UNPAUSED) throw new SqlError(SqlState.statementTooComplex, 'stack depth limit exceeded');
  const work = new UnpausedWork(`of ${routine} in ${place}`);
  const wasDriven = isDriven;
  isDriven = false;
  unpausedDepth++;
  try {
    for (let step = task.next(); ; step = task.next()) {
      if (step.done) return step.value;
      if (step.value) throw unsupported(`waiting for a lock or for the disk in ${routine}, in ${place}`);
      // Once the slice is over the task pauses at every chance, and resuming it costs more than the work between.
      work.add(20);
    }
  } finally {
    task.return(undefined as Result);
    unpausedDepth--;
    isDriven = wasDriven;
  }
}
