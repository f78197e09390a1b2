// Judges each run of a plan by the database's restrictions, so that a cached plan is no way around them.

import type { SqlError } from '../../base/errors.ts';
import { compileExpression } from '../../executor/expressions/compile.ts';
import { type Evaluator, NO_ROW } from '../../executor/expressions/evaluator.ts';
import type { PureFrame } from '../../executor/frame.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import type { PlannedStatement } from '../../sql/planner.ts';
import { findViolations } from '../../sql/strict/check.ts';
import type { SessionState } from '../state/state.ts';

const evaluators = new WeakMap<Expression, Evaluator>();

export function readsOnlySystem({ readsSystem, reads, writes }: PlannedStatement): boolean {
  return readsSystem && reads.length === 0 && writes.length === 0;
}

function violationsOf({ database }: SessionState, planned: PlannedStatement, frame: PureFrame): SqlError[] {
  if (readsOnlySystem(planned)) return [];
  return findViolations(planned.strict, database.restrictions, database.options.strict_sort_limit, (expression) => {
    const evaluate = evaluators.get(expression) ?? compileExpression(expression, []);
    evaluators.set(expression, evaluate);
    return evaluate(NO_ROW, frame);
  });
}

/** Throws the first violation, or in a dry run warns of each kind. */
export function enforceStrictMode(session: SessionState, planned: PlannedStatement, frame: PureFrame): void {
  if (session.database.restrictions.length === 0) return;
  for (const violation of violationsOf(session, planned, frame)) {
    if (!session.database.options.dry_run) throw violation;
    session.backend.warn(violation.fields.reason as string, () => violation);
  }
}

/** The lines with which EXPLAIN ends in a database that has restrictions. */
export function strictVerdict(session: SessionState, planned: PlannedStatement, frame: PureFrame): string[] {
  if (session.database.restrictions.length === 0) return [];
  const violations = violationsOf(session, planned, frame);
  return violations.length === 0 ? ['Strict mode: allowed'] : violations.map(({ message }) => message);
}
