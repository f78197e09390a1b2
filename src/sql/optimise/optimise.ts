// The optimiser: small rules in a fixed order. Each keeps a plan's answer and its root's columns.

import { sliceOver, type Task } from '../../base/task.ts';
import type { Plan } from '../plan/plan.ts';
import { mapSubqueries, type Rewrite, rewriteUpwards } from '../plan/rewrite.ts';
import type { PlanEnvironment } from '../plan/statement.ts';
import { childrenOf, subqueriesOf } from '../plan/walk.ts';
import { ConstantFolder } from '../simplify/fold-constants.ts';
import { inlineCommonTables } from './inline-common-tables.ts';
import { computeJoinKeys } from './join-keys.ts';
import { PhysicalPlanner } from './physical.ts';
import { pruneColumns } from './prune-columns.ts';
import { PartitionAllowance } from './prune-partitions.ts';
import { pushFilters } from './push-filters.ts';
import { deriveRechecks } from './rechecks.ts';
import { type ColumnMaker, joinExists, joinSubqueryValues } from './unnest.ts';

export function* optimise(bound: Plan, env: PlanEnvironment, columns: ColumnMaker): Task<Plan> {
  const partitions = new PartitionAllowance();
  const subqueries = new Map<Plan, Plan>();

  function* planQuery(query: Plan): Task<Plan> {
    const logical = yield* applyRules(query, [
      (plan) => joinSubqueryValues(plan, columns),
      deriveRechecks,
      (plan) => joinExists(plan, columns),
      (plan) => pushFilters(plan, []),
      (plan) => computeJoinKeys(plan, columns),
    ]);
    const inner = subqueriesUnder(logical);
    for (const subquery of inner) {
      if (!subqueries.has(subquery)) subqueries.set(subquery, yield* planQuery(subquery));
    }
    const withPlanned: Rewrite<Plan> = (node) => mapSubqueries(node, (subquery) => subqueries.get(subquery) as Plan);
    const whole = inner.length > 0 ? rewriteUpwards(logical, withPlanned) : logical;
    const { plan } = yield* new PhysicalPlanner(env, partitions).plan(whole);
    return yield* applyRules(plan, [pruneColumns]);
  }

  // These rules reach into subqueries themselves; the others are applied to each in turn.
  return yield* planQuery(yield* applyRules(bound, [new ConstantFolder(env.context).foldPlan, inlineCommonTables]));
}

function* applyRules(start: Plan, rules: readonly Rewrite<Plan>[]): Task<Plan> {
  let plan = start;
  for (const rule of rules) {
    plan = rule(plan);
    if (sliceOver(256)) yield;
  }
  return plan;
}

function subqueriesUnder(plan: Plan): Plan[] {
  return [...childrenOf(plan).flatMap(subqueriesUnder), ...subqueriesOf(plan)];
}
