// What a node's compiler may ask of the compiler of the whole plan.

import type { Expression } from '../../sql/plan/expression.ts';
import type { Plan } from '../../sql/plan/plan.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { Operator } from '../frame.ts';
import type { CompiledExpression, Layout } from './evaluator.ts';

export interface Compiler {
  readonly schema: Schema;
  /** Whether what it compiles may run many times in one run, as the right side of a loop join does. */
  readonly repeats: boolean;
  /** True under EXPLAIN ANALYZE, where every node counts its own rows. */
  readonly measures: boolean;
  /** A node that names itself as `parent` may be applied to parts of the plan's rows before it is given them. */
  plan(plan: Plan, parent?: Plan): Operator;
  /** For any expression. One that cannot pause needs no compiler: see `compileExpression`. */
  expression(expression: Expression, layout: Layout): CompiledExpression;
  /** The compiler for an input that may run many times. */
  repeated(): Compiler;
  /** The key in `Frame.kept` of the rows that a `cteScan` with this id reads. */
  cteKey(id: number): object;
}
