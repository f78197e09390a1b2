// The optimiser: small rules in a fixed order. Each keeps a plan's answer and its root's columns.

import { sliceOver, type Task } from '../../base/task.ts';
import type { Plan } from '../plan/plan.ts';
import { mapSubqueries, type Rewrite, rewriteUpwards } from '../plan/rewrite.ts';
import type { PlanEnvironment } from '../plan/statement.ts';
import { ConstantFolder } from './fold-constants.ts';
import { inlineCommonTables } from './inline-common-tables.ts';
import { PhysicalPlanner } from './physical.ts';
import { pruneColumns } from './prune-columns.ts';
import { pushFilters } from './push-filters.ts';
import { deriveRechecks } from './rechecks.ts';
import { type ColumnMaker, joinExists, joinSubqueryValues } from './unnest.ts';

export function* optimise(bound: Plan, env: PlanEnvironment, columns: ColumnMaker): Task<Plan> {
  const folder = new ConstantFolder(env.context);
  const subqueries = new Map<Plan, Plan>();
  const planSubquery = (plan: Plan): Plan => {
    const planned = subqueries.get(plan) ?? eachQuery.reduce((current, rule) => rule(current), plan);
    subqueries.set(plan, planned);
    return planned;
  };
  // The first rules reach into subqueries themselves; these are applied to each in turn.
  const eachQuery: Rewrite<Plan>[] = [
    (plan) => joinSubqueryValues(plan, columns),
    deriveRechecks,
    (plan) => joinExists(plan, columns),
    (plan) => pushFilters(plan, []),
    (plan) => rewriteUpwards(plan, (node) => mapSubqueries(node, planSubquery)),
    (plan) => new PhysicalPlanner(env).plan(plan).plan,
    pruneColumns,
  ];
  let plan = bound;
  for (const rule of [folder.foldPlan, inlineCommonTables, ...eachQuery]) {
    plan = rule(plan);
    if (sliceOver(256)) yield;
  }
  return plan;
}
