// Runs an activation's steps.
// 1. It asks after every step whether its slice is over, so any loop pauses, is paid for and can be cancelled.
// 2. No handler sees an error once the statement has been cancelled, whoever cancelled it and whatever the error's code.

import { SqlError } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { isStackOverflow, tooDeep } from '../../sql/parse/parser.ts';
import type { Value } from '../../sql/types/type.ts';
import { withContext } from '../running/nested.ts';
import type { Activation } from './activation.ts';
import { type Next, RETURN } from './assembler.ts';
import { Reraised } from './raise.ts';

/** `prepare` gives it its arguments. The activation is ended, whatever happens. */
export function* execute(run: Activation, prepare: (run: Activation) => void): Task<Value> {
  try {
    prepare(run);
    if (run.isStale) yield* run.refresh();
    for (;;) {
      try {
        for (let rest = runSteps(run); run.at !== RETURN; rest = runSteps(run)) {
          if (rest) run.at = (yield* rest) ?? run.at + 1;
          if (!rest || sliceOver()) yield;
        }
        run.closeTo(0);
        return run.result as Value;
      } catch (error) {
        run.at = yield* recover(run, error);
        if (sliceOver(100)) yield;
      }
    }
  } finally {
    run.end();
  }
}

/** Goes on until the routine returns, the slice is over, or a step gives a task. It is no generator, so it runs faster. */
function runSteps(run: Activation): Task<Next> | undefined {
  const { steps, landings } = run.code;
  while (run.at !== RETURN) {
    run.at = landings[run.at];
    const next = steps[run.at](run);
    if (typeof next === 'object') return next;
    run.at = next ?? run.at + 1;
    if (sliceOver()) break;
  }
  return undefined;
}

/** Gives the first step of the handler that takes the error, or throws it with its CONTEXT. */
function recover(run: Activation, thrown: unknown): Task<number> {
  const error =
    thrown instanceof Reraised ? thrown.error : inContext(run, isStackOverflow(thrown) ? tooDeep() : thrown);
  run.sqlContext = undefined;
  if (!(error instanceof SqlError) || run.session.backend.isInterrupted) throw error;
  const { constructs } = run;
  for (let depth = constructs.length; depth > 0; depth--) {
    const handler = constructs[depth - 1].handlerFor?.(error);
    if (!handler) continue;
    run.closeTo(depth, true);
    return handler(run);
  }
  throw error;
}

function inContext(run: Activation, error: unknown): unknown {
  // An error that quotes its statement needs no line for that.
  const isQuoted = error instanceof SqlError && error.fields.internalQuery !== undefined && !error.fields.where;
  return withContext(error, run.sqlContext && !isQuoted ? `${run.sqlContext}\n${run.place}` : run.place);
}
