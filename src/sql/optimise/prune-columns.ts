// Rule: nothing is read, computed or carried that no node above uses. Volatile values stay, for their effects.

import { select } from '../plan/build.ts';
import type { ColumnId, Expression } from '../plan/expression.ts';
import type { Aggregate, Append, HashJoin, LoopJoin, Plan, Project, Values } from '../plan/plan.ts';
import { joinColumns, mapChildren, substitute, withInput } from '../plan/rewrite.ts';
import { canPause, columnsUsed, expressionsOf, freeColumns, idsOf, isVolatile } from '../plan/walk.ts';

type Ids = ReadonlySet<ColumnId>;

/** Keeps all the plan's columns in their places, for a consumer that takes them by place and not by id. */
export function pruneColumns(plan: Plan): Plan {
  return byPlace(
    plan,
    plan.columns.map((_, place) => place),
  );
}

function byPlace(plan: Plan, places: readonly number[]): Plan {
  const columns = places.map((place) => plan.columns[place]);
  const projected = mergeProjects(select(prune(plan, new Set(columns.map(({ id }) => id))), columns));
  const { input, values } = projected;
  const onlyRenames =
    values.length === input.columns.length &&
    values.every((value, i) => value.kind === 'column' && value.id === input.columns[i].id);
  return onlyRenames ? input : projected;
}

/** The result has at least the needed columns. */
function prune(plan: Plan, needed: Ids): Plan {
  switch (plan.kind) {
    case 'scan':
    case 'systemScan': {
      const isNeeded = (_: unknown, i: number): boolean => needed.has(plan.columns[i].id);
      return { ...plan, columns: plan.columns.filter(isNeeded), positions: plan.positions.filter(isNeeded) };
    }
    case 'values':
      return pruneValues(plan, needed);
    case 'project':
      return pruneProject(plan, needed);
    case 'aggregate':
      return pruneAggregate(plan, needed);
    case 'append':
      return pruneAppend(plan, needed);
    case 'loopJoin':
    case 'hashJoin':
      return pruneJoin(plan, needed);
    case 'sort':
      return withInput(plan, narrow(plan.input, usedBy(plan, needed)));
    case 'with': {
      const definitions = plan.definitions.map((definition) => ({
        ...definition,
        plan: pruneColumns(definition.plan),
      }));
      return withInput({ ...plan, definitions }, prune(plan.input, needed));
    }
    case 'filter':
    case 'distinct':
    case 'window':
    case 'limit':
    case 'lockRows':
    case 'update':
    case 'delete':
    case 'merge':
      return withInput(plan, prune(plan.input, usedBy(plan, needed)));
    default:
      return mapChildren(plan, pruneColumns);
  }
}

function usedBy(plan: Plan, passed: Ids = new Set()): Set<ColumnId> {
  const used = new Set(passed);
  for (const expression of expressionsOf(plan)) columnsUsed(expression, used);
  const targets = plan.kind === 'lockRows' ? plan.targets : 'target' in plan ? [plan.target] : [];
  for (const target of targets) for (const id of target.row) used.add(id);
  return used;
}

/** For rows that will be held in memory, where a column that only a filter needed is worth dropping. */
function narrow(plan: Plan, needed: Ids): Plan {
  const pruned = prune(plan, needed);
  const columns = pruned.columns.filter(({ id }) => needed.has(id));
  return columns.length < pruned.columns.length ? select(pruned, columns) : pruned;
}

function pruneValues(plan: Values, needed: Ids): Plan {
  const kept = plan.columns.map(({ id }, i) => needed.has(id) || plan.rows.some((row) => isVolatile(row[i])));
  if (kept.every(Boolean)) return plan;
  const isKept = (_: unknown, i: number): boolean => kept[i];
  return { ...plan, columns: plan.columns.filter(isKept), rows: plan.rows.map((row) => row.filter(isKept)) };
}

function pruneProject(plan: Project, needed: Ids): Plan {
  const isKept = (_: unknown, i: number): boolean => needed.has(plan.columns[i].id) || isVolatile(plan.values[i]);
  const kept = { ...plan, columns: plan.columns.filter(isKept), values: plan.values.filter(isKept) };
  return mergeProjects({ ...kept, input: prune(plan.input, usedBy(kept)) });
}

/** Two projections become one where that neither repeats nor drops any work. */
function mergeProjects(upper: Project): Project {
  const lower = upper.input;
  if (lower.kind !== 'project' || upper.values.some(canPause)) return upper;
  const isTrivial = ({ kind }: Expression): boolean => kind === 'column' || kind === 'constant';
  const lowerIds = new Set(idsOf(lower));
  const eachOnce =
    upper.values.length === lowerIds.size &&
    upper.values.every((value) => value.kind === 'column' && lowerIds.delete(value.id));
  if (!eachOnce && !lower.values.every(isTrivial)) return upper;
  const values = new Map(lower.columns.map(({ id }, i) => [id, lower.values[i]]));
  return { ...upper, input: lower.input, values: upper.values.map((value) => substitute(value, values)) };
}

function pruneAggregate(plan: Aggregate, needed: Ids): Plan {
  const groupCount = plan.groups.length;
  const columns = plan.columns.filter(({ id }, i) => i < groupCount || needed.has(id));
  const kept = { ...plan, columns, calls: plan.calls.filter((_, i) => needed.has(plan.columns[groupCount + i].id)) };
  return { ...kept, input: prune(plan.input, usedBy(kept)) };
}

function pruneAppend(plan: Append, needed: Ids): Plan {
  const places = plan.columns.flatMap(({ id }, place) => (needed.has(id) ? [place] : []));
  return {
    ...plan,
    columns: places.map((place) => plan.columns[place]),
    inputs: plan.inputs.map((input) => byPlace(input, places)),
  };
}

function pruneJoin(plan: LoopJoin | HashJoin, needed: Ids): Plan {
  const used = usedBy(plan, needed);
  const right = plan.kind === 'hashJoin' ? narrow(plan.right, used) : prune(plan.right, used);
  for (const id of freeColumns(right)) used.add(id);
  const left = prune(plan.left, used);
  return { ...plan, left, right, columns: joinColumns(plan.type, left, right) };
}
