// Rule: order inner joins greedily. Start from the smallest input, or from one that gives the wanted order,
// and always add the linked input that is cheapest to add.

import { sliceOver, type Task } from '../../base/task.ts';
import { filter } from '../plan/build.ts';
import type { ColumnId, Expression } from '../plan/expression.ts';
import type { Join, Plan } from '../plan/plan.ts';
import { canPause, columnsUsed, freeColumns, idsOf, isVolatile, usesAny } from '../plan/walk.ts';
import { type Costed, costFor, type Wanted } from './estimates.ts';
import { chooseJoin } from './join-methods.ts';
import type { PhysicalPlanner } from './physical.ts';
import { flattenJoins, split } from './push-filters.ts';

/** How many of the smallest linked inputs are costed at each step, which keeps a wide join linear. */
const CANDIDATES = 6;
const UNITS_PER_STEP = 256;

interface Link {
  readonly condition: Expression;
  readonly inputs: readonly Plan[];
}

export function* orderJoins(plan: Join, wanted: Wanted, planner: PhysicalPlanner): Task<Costed> {
  const { inputs, conditions } = flattenJoins(plan);
  const owners = new Map(inputs.flatMap((input) => input.columns.map(({ id }) => [id, input] as const)));
  const ownersOf = (ids: ReadonlySet<ColumnId>): Plan[] => [...new Set([...ids].flatMap((id) => owners.get(id) ?? []))];
  const [last, linking] = split(conditions, (condition) => canPause(condition) || isVolatile(condition));
  let links: Link[] = linking.map((condition) => ({ condition, inputs: ownersOf(columnsUsed(condition)) }));
  const needs = new Map(inputs.map((input) => [input, ownersOf(freeColumns(input))]));
  const sized: { input: Plan; rows: number }[] = [];
  for (const input of inputs) sized.push({ input, rows: (yield* planner.plan(input)).rows });
  const waiting = new Set(sized.sort((a, b) => a.rows - b.rows).map(({ input }) => input));
  const ready = (): Plan[] => [...waiting].filter((input) => !needs.get(input)?.some((other) => waiting.has(other)));

  const first = (wanted.order && ready().find((input) => ownsOrder(input, wanted, owners))) ?? ready()[0];
  let joined = yield* planner.plan(first, ownsOrder(first, wanted, owners) ? wanted : undefined);
  waiting.delete(first);
  while (waiting.size > 0) {
    const completed = new Map<Plan, Expression[]>();
    for (const link of links) {
      const [missing, ...more] = link.inputs.filter((input) => waiting.has(input));
      if (more.length > 0) continue;
      if (!completed.get(missing)?.push(link.condition)) completed.set(missing, [link.condition]);
    }
    const linked = ready().filter((input) => completed.has(input) || needs.get(input)?.length);
    const left = joined;
    // Of two steps that cost the same the first is taken, and more conditions are likely to leave fewer rows.
    const conditionsOn = (input: Plan): number => completed.get(input)?.length ?? 0;
    const candidates = linked.slice(0, CANDIDATES).sort((a, b) => conditionsOn(b) - conditionsOn(a));
    const steps: { right: Plan; result: Costed }[] = [];
    for (const right of candidates.length > 0 ? candidates : ready().slice(0, 1)) {
      const step = { type: 'inner', left, right, conditions: completed.get(right) ?? [] } as const;
      steps.push({ right, result: yield* chooseJoin(step, wanted, planner) });
      if (sliceOver(UNITS_PER_STEP)) yield;
    }
    const best = steps.reduce((a, b) => (costFor(b.result, wanted) < costFor(a.result, wanted) ? b : a));
    joined = best.result;
    waiting.delete(best.right);
    links = links.filter((link) => link.inputs.some((input) => waiting.has(input)));
  }
  return { ...joined, plan: filter(joined.plan, last), rows: planner.estimator.rowsAfter(joined.rows, last) };
}

function ownsOrder(input: Plan, { order }: Wanted, owners: ReadonlyMap<ColumnId, Plan>): boolean {
  if (!order) return false;
  const own = idsOf(input);
  const others = new Set([...owners.keys()].filter((id) => !own.has(id)));
  return !order.some(({ value }) => usesAny(value, others));
}
