// Feeds rows to an aggregate's accumulator, for groups and for window frames.

import type { CallFrame } from '../../sql/functions/routine.ts';
import type { Row, Value } from '../../sql/types/type.ts';
import type { PureFrame } from '../frame.ts';
import { compileRow } from './compile.ts';
import type { Evaluator } from './evaluator.ts';

/** An accumulator's `add` or `remove`. */
export type Transition = (state: unknown, context: CallFrame, ...args: Value[]) => unknown;
export type Fold = (state: unknown, context: CallFrame, row: Row, frame: PureFrame) => unknown;

/** Passes over a row that fails `filter` or, unless the aggregate accepts them, has a NULL argument. */
export function compileFold(
  transition: Transition,
  acceptsNull: boolean,
  args: readonly Evaluator[],
  filter?: Evaluator,
): Fold {
  if (filter) {
    const fold = compileFold(transition, acceptsNull, args);
    return (state, context, row, frame) => (filter(row, frame) === true ? fold(state, context, row, frame) : state);
  }
  if (args.length === 0) return (state, context) => transition(state, context);
  if (args.length === 1) {
    const [arg] = args;
    return (state, context, row, frame) => {
      const value = arg(row, frame);
      return value === null && !acceptsNull ? state : transition(state, context, value);
    };
  }
  const evaluateArgs = compileRow(args);
  return (state, context, row, frame) => {
    const values = evaluateArgs(row, frame);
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
