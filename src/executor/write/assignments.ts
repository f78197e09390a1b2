// The SET list of an UPDATE or of ON CONFLICT.

import type { Task } from '../../base/task.ts';
import type { Assignment } from '../../sql/plan/plan.ts';
import type { Row } from '../../sql/types/type.ts';
import type { CompiledExpression, Layout } from '../expressions/evaluator.ts';
import { compileStepwise } from '../expressions/pausing.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import type { Frame } from '../frame.ts';

/** Gives a copy of the table's row with the assignments made, which are evaluated over `input`. */
export type Assigner = (row: Row, input: Row, frame: Frame) => Task<Row>;

interface CompiledAssignment {
  readonly position: number;
  readonly value: CompiledExpression;
}

export function compileAssignments(assignments: readonly Assignment[], layout: Layout, compiler: Compiler): Assigner {
  const compiled = assignments.map(({ position, value }) => ({
    position,
    value: compileStepwise(value, layout, compiler),
  }));
  return (row, input, frame) => assign(compiled, row, input, frame);
}

function* assign(compiled: readonly CompiledAssignment[], row: Row, input: Row, frame: Frame): Task<Row> {
  const changed = row.slice();
  for (const { position, value } of compiled) {
    changed[position] = value.pauses ? yield* value.evaluate(input, frame) : value.evaluate(input, frame);
  }
  return changed;
}

/** An absent condition holds. */
export function* holds(condition: CompiledExpression | undefined, input: Row, frame: Frame): Task<boolean> {
  if (!condition) return true;
  return (condition.pauses ? yield* condition.evaluate(input, frame) : condition.evaluate(input, frame)) === true;
}
