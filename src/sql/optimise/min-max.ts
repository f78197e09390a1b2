// Rule: min and max alone read one row from an end of an index.

import type { Task } from '../../base/task.ts';
import { constant, test } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { Aggregate, Plan } from '../plan/plan.ts';
import { childrenOf } from '../plan/walk.ts';
import { Types } from '../types/registry/builtin.ts';
import { type Costed, costFor } from './estimates.ts';
import { isSearchable } from './join-methods.ts';
import type { PhysicalPlanner } from './physical.ts';
import { pruneColumns } from './prune-columns.ts';
import { pushFilters } from './push-filters.ts';

const MOST_CALLS = 8;

export function* readExtremes(
  { input, groups, calls, columns }: Aggregate,
  planner: PhysicalPlanner,
): Task<Costed | undefined> {
  const areExtremes = calls.every(({ callee, filter }) => !filter && ['min', 'max'].includes(callee.routine.name));
  if (groups.length > 0 || calls.length === 0 || calls.length > MOST_CALLS || !areExtremes) return undefined;
  if (!isSearchable(input) || hasAggregate(input)) return undefined;
  const fraction = 1 / (yield* planner.plan(input)).rows;
  const row: Expression[] = [];
  let cost = 0;
  for (const [i, { callee, args }] of calls.entries()) {
    const [value] = args;
    const descending = callee.routine.name === 'max';
    const wanted = { order: [{ value, descending, nullsFirst: descending, sorting: callee.types.sorting }], fraction };
    const found = yield* planner.plan(pushFilters(input, [test('not', test('isNull', value))]), wanted);
    if (!found.ordered) return undefined;
    const first: Plan = {
      kind: 'limit',
      input: found.plan,
      count: constant(1, Types.int8),
      columns: found.plan.columns,
    };
    const plan = pruneColumns({ kind: 'project', input: first, values: [value], columns: [columns[i]] });
    row.push({ kind: 'subquery', form: 'scalar', plan, args: [], type: columns[i].type });
    cost += costFor(found, wanted);
  }
  return { plan: { kind: 'values', rows: [row], columns }, rows: 1, cost, startup: cost };
}

/** Planning the input again for each call would otherwise multiply with every level of nesting. */
function hasAggregate(plan: Plan): boolean {
  return plan.kind === 'aggregate' || childrenOf(plan).some(hasAggregate);
}
