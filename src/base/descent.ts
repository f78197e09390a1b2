// Recursion among tasks that keeps the JavaScript stack short. Resuming a chain of `yield*` enters every generator in it,
// so a routine that called itself in that way would overflow the stack, and pay for its whole depth at each pause.
// Instead the outermost `descend` keeps the inner tasks in a list, and resumes only the innermost.

import { type Pause, type Task, Wait } from './task.ts';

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

/** For a caller that resumes a task by itself and does not pass its pauses on. */
export function undriven<Result>(work: () => Result): Result {
  const wasDriven = isDriven;
  isDriven = false;
  try {
    return work();
  } finally {
    isDriven = wasDriven;
  }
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
      else if (pause instanceof Descent) stack.push(pause);
      else {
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
