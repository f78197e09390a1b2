// Feeds rows to an aggregate's accumulator, for groups and for window frames.

import type { MemoryBudget } from '../../base/memory.ts';
import type { CallContext } from '../../sql/functions/routine.ts';
import type { Row, Value } from '../../sql/types/type.ts';
import type { Run } from '../frame.ts';
import { compileRow } from './compile.ts';
import type { Evaluator } from './evaluator.ts';

/** An accumulator's `add` or `remove`. */
export type Transition = (state: unknown, context: CallContext, ...args: Value[]) => unknown;
export type Fold = (state: unknown, context: CallContext, row: Row, run: Run) => unknown;

/** Passes over a row that fails `filter` or, unless the aggregate accepts them, has a NULL argument. */
export function compileFold(
  transition: Transition,
  acceptsNull: boolean,
  args: readonly Evaluator[],
  filter?: Evaluator,
): Fold {
  if (filter) {
    const fold = compileFold(transition, acceptsNull, args);
    return (state, context, row, run) => (filter(row, run) === true ? fold(state, context, row, run) : state);
  }
  if (args.length === 0) return (state, context) => transition(state, context);
  if (args.length === 1) {
    const [arg] = args;
    return (state, context, row, run) => {
      const value = arg(row, run);
      return value === null && !acceptsNull ? state : transition(state, context, value);
    };
  }
  const evaluateArgs = compileRow(args);
  return (state, context, row, run) => {
    const values = evaluateArgs(row, run);
    return !acceptsNull && values.includes(null) ? state : transition(state, context, ...values);
  };
}

export function slotReaders(from: number, count: number): Evaluator[] {
  return Array.from(
    { length: count },
    (_, i): Evaluator =>
      (row) =>
        row[from + i],
  );
}

/** Accumulators reserve from their context and never release, so states that are thrown away need one of their own. */
export function contextWith(memory: MemoryBudget, context: CallContext): CallContext {
  return Object.create(context, { memory: { value: memory } });
}
