// Rule: in a join on `b.id = (a subquery about a)`, the subquery becomes a column of `a`.
// It then runs once for each row and not for each pair, and the join can hash on it or look it up.

import { conjunctsOf, extend, join, reference } from '../plan/build.ts';
import type { Compare, Expression } from '../plan/expression.ts';
import type { Plan } from '../plan/plan.ts';
import { mapArguments, mapChildren } from '../plan/rewrite.ts';
import { canPause, idsOf, isVolatile, usesAny } from '../plan/walk.ts';
import { flattenJoins } from './push-filters.ts';
import type { ColumnMaker } from './unnest.ts';

function isEquality(condition: Expression): condition is Compare {
  return condition.kind === 'compare' && condition.operator === '=';
}

export function computeJoinKeys(plan: Plan, maker: ColumnMaker): Plan {
  const node = mapChildren(plan, (child) => computeJoinKeys(child, maker));
  if (node.kind !== 'join' || node.type === 'full' || !node.conditions.some(canPause)) return node;
  const { inputs, conditions } =
    node.type === 'inner'
      ? flattenJoins(node)
      : { inputs: [node.left, node.right], conditions: node.conditions.flatMap(conjunctsOf) };
  const ids = inputs.map(idsOf);
  const inputsUsedBy = (value: Expression): number[] => ids.flatMap((own, i) => (usesAny(value, own) ? i : []));
  const keys = conditions.filter((condition) => isEquality(condition) && !canPause(condition)).map(inputsUsedBy);
  const hasKey = (a: number, b: number): boolean => keys.some((linked) => linked.includes(a) && linked.includes(b));

  const restated = conditions.map((condition) => {
    if (!isEquality(condition) || isVolatile(condition)) return condition;
    const [plain, costly] = canPause(condition.args[0]) ? condition.args.toReversed() : condition.args;
    if (canPause(plain) || !canPause(costly)) return condition;
    const [owner, ...others] = inputsUsedBy(costly);
    if (owner === undefined || others.length > 0 || usesAny(plain, ids[owner])) return condition;
    // Another key may leave far fewer pairs than the input has rows, unless the join keeps all of those anyway.
    const isKept = node.type === 'left' && owner === 0;
    if (!isKept && inputsUsedBy(plain).some((other) => hasKey(owner, other))) return condition;
    const column = maker.newColumn('(SubPlan)', costly.type);
    inputs[owner] = extend(inputs[owner], [column], [costly]);
    return mapArguments(condition, (side) => (side === costly ? reference(column) : side));
  });
  return inputs.reduce((left, right, i) => join(node.type, left, right, i === inputs.length - 1 ? restated : []));
}
