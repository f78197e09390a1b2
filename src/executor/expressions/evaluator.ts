// The forms of a compiled expression.

import type { Task } from '../../base/task.ts';
import type { CallFrame } from '../../sql/functions/routine.ts';
import type { ColumnId, Expression } from '../../sql/plan/expression.ts';
import type { PlanColumn } from '../../sql/plan/plan.ts';
import { countNodes } from '../../sql/plan/walk.ts';
import type { Row, Value } from '../../sql/types/type.ts';
import type { PureFrame } from '../frame.ts';

/** The column in each slot of a row. Any other column is read from `Frame.outer`. */
export type Layout = readonly ColumnId[];

export type Evaluator = (row: Row, frame: PureFrame) => Value;
export type PausingEvaluator = (row: Row, frame: PureFrame) => Task<Value>;

/** Use: `compiled.pauses ? yield* compiled.evaluate(row, run) : compiled.evaluate(row, run)`. */
export type CompiledExpression =
  | { readonly pauses: false; readonly evaluate: Evaluator }
  | { readonly pauses: true; readonly evaluate: PausingEvaluator };

/** A routine's body as the executor calls it. The binder has already matched the arguments to their types. */
export type Callee<Result> = (context: CallFrame, ...args: Value[]) => Result;

/** The row for an expression that uses no column of one. */
export const NO_ROW: Row = [];

export function layoutOf(columns: readonly PlanColumn[]): Layout {
  return columns.map((column) => column.id);
}

/** Where the row holds the expression's value as it is, or -1. */
export function slotOf(expression: Expression, layout: Layout): number {
  return expression.kind === 'column' ? layout.indexOf(expression.id) : -1;
}

const NODES_PER_UNIT = 8;

/** The units of `sliceOver` for one row through these expressions, apart from what their calls `spend`. */
export function unitsOf(expressions: readonly (Expression | undefined)[]): number {
  return 1 + Math.floor(countNodes(expressions) / NODES_PER_UNIT);
}
