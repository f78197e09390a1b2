// Rule: where a condition compares a column with a call of a stored routine that depends on no row, the call becomes one
// more parameter, computed as the statement starts. It can then bound a scan, prune partitions and satisfy strict mode.

import type { CallFrame } from '../functions/routine.ts';
import type { Expression } from '../plan/expression.ts';
import type { Plan } from '../plan/plan.ts';
import { mapArguments, mapExpressions, mapSubqueries, rewriteUpwards } from '../plan/rewrite.ts';
import type { ComputedParameter } from '../plan/statement.ts';
import { callsStored, columnsUsed, expressionsOf, isVolatile, someExpression, somePlan } from '../plan/walk.ts';
import { ConstantFolder } from '../simplify/fold-constants.ts';

function isFixedCall(value: Expression): boolean {
  if (!someExpression(value, callsStored) || someExpression(value, (part) => 'plan' in part)) return false;
  return columnsUsed(value).size === 0 && !isVolatile(value);
}

/** `given` is how many parameters the client and the lifted literals take. A routine's variables may go further. */
export function computeAhead(
  written: Plan,
  given: number,
  context: CallFrame,
): { plan: Plan; computed: ComputedParameter[] } {
  // A call in a branch that cannot be reached must not be made.
  const bound = new ConstantFolder(context).foldPlan(written);
  let next = given;
  const count = (part: Expression): boolean => {
    if (part.kind === 'parameter') next = Math.max(next, part.index + 1);
    return false;
  };
  somePlan(bound, (node) => expressionsOf(node).some((root) => someExpression(root, count)));
  const computed: ComputedParameter[] = [];
  const take = (value: Expression, isAlternative: boolean): Expression => {
    // In `$1 IS NULL OR id = f($1)` the other side may be there to keep a value from the call.
    if (!isFixedCall(value) || (isAlternative && someExpression(value, ({ kind }) => kind === 'parameter')))
      return value;
    computed.push({ index: next, value });
    return { kind: 'parameter', index: next++, type: value.type };
  };
  const inCondition = (condition: Expression, isAlternative = false): Expression => {
    const { kind } = condition;
    if (kind === 'and' || kind === 'or' || kind === 'not')
      return mapArguments(condition, (arg) => inCondition(arg, isAlternative || kind !== 'and'));
    const isComparison = kind === 'compare' || kind === 'quantified';
    return isComparison && columnsUsed(condition).size > 0
      ? mapArguments(condition, (side) => take(side, isAlternative))
      : condition;
  };
  const rewrite = (plan: Plan): Plan =>
    rewriteUpwards(plan, (node) => {
      const own =
        node.kind === 'filter' || node.kind === 'join' ? mapExpressions(node, (root) => inCondition(root)) : node;
      return mapSubqueries(own, rewrite);
    });
  return { plan: rewrite(bound), computed };
}
