// Rule: a node that locks rows learns the conditions that chose them, to test again on a row that has changed.
// It runs after IN has become a join, so that the test uses the value found before and does not search again.

import { conjunction, conjunctsOf, test } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { Plan } from '../plan/plan.ts';
import { rewriteUpwards } from '../plan/rewrite.ts';
import { usesAny } from '../plan/walk.ts';

export function deriveRechecks(plan: Plan): Plan {
  return rewriteUpwards(plan, (node) => {
    if (node.kind !== 'update' && node.kind !== 'delete' && node.kind !== 'lockRows') return node;
    const targets = node.kind === 'lockRows' ? node.targets : [node.target];
    const locked = new Set(targets.flatMap((target) => target.row));
    return { ...node, recheck: conjunction(conditionsBelow(node.input).filter((one) => usesAny(one, locked))) };
  });
}

/** The conditions that every row of the plan meets, as far down as all their columns are passed up. */
function conditionsBelow(plan: Plan): readonly Expression[] {
  switch (plan.kind) {
    case 'filter':
      // AND goes on past a NULL, and so would show a row that has become hidden to the conditions that follow.
      if (plan.isBarrier) return conditionsBelow(plan.input).map((condition) => test('isTrue', condition));
      return [...conditionsBelow(plan.input), ...conjunctsOf(plan.condition)];
    case 'sort':
      return conditionsBelow(plan.input);
    case 'project':
      return plan.input.columns.every(({ id }, i) => plan.columns[i]?.id === id) ? conditionsBelow(plan.input) : [];
    case 'join':
      if (plan.type !== 'inner') return plan.type === 'full' ? [] : conditionsBelow(plan.left);
      return [...conditionsBelow(plan.left), ...conditionsBelow(plan.right), ...plan.conditions];
    default:
      return [];
  }
}
