// Rule: join two inputs by a hash, by looking each left row up in an index, or by trying every pair.

import type { Task } from '../../base/task.ts';
import { conjunction, filter, loopJoin } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { HashJoin, JoinType, Plan } from '../plan/plan.ts';
import { joinColumns } from '../plan/rewrite.ts';
import { canPause, childrenOf, freeColumns, hasEffects, idsOf, isVolatile, overlaps, usesAny } from '../plan/walk.ts';
import { readsSystemInBulk } from './choose-lookup.ts';
import { COST, type Costed, cheapest, type Wanted } from './estimates.ts';
import type { PhysicalPlanner } from './physical.ts';
import { pushFilters, split } from './push-filters.ts';

export interface JoinStep {
  readonly type: JoinType;
  readonly left: Costed;
  /** Not yet planned, since an index join plans it with the conditions inside. */
  readonly right: Plan;
  readonly conditions: readonly Expression[];
}

/** Keeps the left's order if that is the wanted one. */
export function* chooseJoin(step: JoinStep, wanted: Wanted, planner: PhysicalPlanner): Task<Costed> {
  const { type, left, conditions } = step;
  const right = yield* planner.plan(step.right);
  const matches = planner.estimator.rowsAfter(left.rows * right.rows, conditions);
  const rows =
    type === 'inner'
      ? matches
      : type === 'semi' || type === 'anti'
        ? Math.max(1, left.rows / 2)
        : Math.max(left.rows, matches);
  const finish = (plan: Plan, startup: number, cost: number): Costed => ({
    plan,
    rows,
    startup: left.startup + startup,
    cost: left.cost + startup + cost + rows,
    ordered: left.ordered && type !== 'full',
  });
  const pauses = conditions.some(canPause);
  const isLateral = overlaps(freeColumns(step.right), idsOf(left.plan));
  const rightIds = idsOf(step.right);
  const isLinked = conditions.some((condition) => usesAny(condition, rightIds));
  const candidates: Costed[] = [];
  if (type !== 'full' && (pauses || isLateral || (isLinked && isSearchable(step.right)))) {
    const inner = isSearchable(step.right)
      ? yield* planner.plan(pushFilters(step.right, conditions))
      : { ...right, plan: filter(right.plan, conditions) };
    const probe =
      type === 'semi' || type === 'anti' ? inner.startup + (inner.cost - inner.startup) / inner.rows : inner.cost;
    if (pauses || isLateral || !readsSystemInBulk(inner.plan))
      candidates.push(finish(loopJoin(type, left.plan, inner.plan), 0, left.rows * (COST.start + probe)));
  }
  if (pauses || isLateral) return candidates[0];

  const hashed = hashJoin(type, left.plan, right.plan, conditions);
  if (hashed.leftKeys.length === 0 && type !== 'full') {
    candidates.push(
      finish(loopJoin(type, left.plan, right.plan, conjunction(conditions)), right.cost, left.rows * right.rows),
    );
    return cheapest(candidates, wanted);
  }
  candidates.push(finish(hashed, right.cost + right.rows * COST.hashBuild, left.rows * COST.hashProbe));
  if (!left.ordered && (type === 'inner' || type === 'left')) {
    const swapped = hashJoin(type === 'left' ? 'right' : type, right.plan, left.plan, conditions);
    const startup = left.cost + left.rows * COST.hashBuild;
    candidates.push({ plan: swapped, rows, startup, cost: startup + right.cost + right.rows * COST.hashProbe + rows });
  }
  return cheapest(candidates, wanted);
}

/** Whether it is quick to plan the input again with more conditions, and harmless to run it for each row. */
export function isSearchable(plan: Plan): boolean {
  const hasJoin = (node: Plan): boolean => 'left' in node || childrenOf(node).some(hasJoin);
  return !hasJoin(plan) && !hasEffects(plan);
}

function hashJoin(type: HashJoin['type'], left: Plan, right: Plan, conditions: readonly Expression[]): HashJoin {
  const [leftIds, rightIds] = [idsOf(left), idsOf(right)];
  const isPair = (a: Expression, b: Expression): boolean =>
    usesAny(a, leftIds) && !usesAny(a, rightIds) && usesAny(b, rightIds) && !usesAny(b, leftIds);
  const pairOf = (condition: Expression): readonly Expression[] | undefined => {
    if (condition.kind !== 'compare' || condition.operator !== '=' || isVolatile(condition)) return undefined;
    const [a, b] = condition.args;
    return isPair(a, b) ? [a, b] : isPair(b, a) ? [b, a] : undefined;
  };
  const [keyed, others] = split(conditions, (condition) => pairOf(condition) !== undefined);
  const keys = (side: number): Expression[] => keyed.flatMap((condition) => pairOf(condition)?.[side] ?? []);
  const columns = joinColumns(type, left, right);
  return {
    kind: 'hashJoin',
    type,
    left,
    right,
    leftKeys: keys(0),
    rightKeys: keys(1),
    condition: conjunction(others),
    columns,
  };
}
