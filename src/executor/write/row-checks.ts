// The policies that a row must pass as it is written.

import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { RowCheck } from '../../sql/plan/plan.ts';
import type { Row } from '../../sql/types/type.ts';
import { unitsOf } from '../expressions/evaluator.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import type { Frame } from '../frame.ts';
import { holds } from './assignments.ts';
import { evaluateInSteps } from './stored-expression.ts';
import type { WriteTarget } from './target.ts';

/** It comes after BEFORE triggers, which may change the row, and before constraints, which may tell of hidden rows. */
export type RowChecker = (frame: Frame, target: WriteTarget, row: Row) => Task;

export function compileRowCheck(check: RowCheck | undefined, compiler: Compiler): RowChecker | undefined {
  if (!check) return undefined;
  const tests = check.tests.map(({ condition, message }) => ({
    condition: compiler.expression(condition, check.row),
    units: unitsOf([condition]),
    message,
  }));
  return function* checkRow(frame, { generated }, given) {
    const row = generated.length > 0 ? given.slice() : given;
    for (const column of generated) row[column.position] = yield* evaluateInSteps(column, row, frame);
    for (const { condition, units, message } of tests) {
      if (!(yield* holds(condition, row, frame))) throw new SqlError(SqlState.insufficientPrivilege, message);
      if (sliceOver(units)) yield;
    }
  };
}
