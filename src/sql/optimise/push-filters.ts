// Rule: each condition sinks as near to its table as it can, and outer joins that it makes inner become inner.

import { conjunctsOf, filter, join, reference } from '../plan/build.ts';
import type { ColumnId, Expression } from '../plan/expression.ts';
import type { Filter, Join, Plan, PlanColumn } from '../plan/plan.ts';
import { mapChildren, substitute, withInput } from '../plan/rewrite.ts';
import { columnsUsed, idsOf, isCopyable, isVolatile, usesAny } from '../plan/walk.ts';
import { inferConditions, rejectsNulls } from './inference.ts';
import { isLeakproof } from './leakproof.ts';

/** Substituting into a condition copies expressions; this keeps a tower of views from doubling them. */
const PUSHED_NODES = 256;

/** Gives the rows of `plan` that meet the conditions. */
export function pushFilters(plan: Plan, conditions: readonly Expression[]): Plan {
  const isNever = conditions.some((condition) => condition.kind === 'constant' && condition.value !== true);
  if (isNever && plan.kind !== 'with') return { kind: 'values', rows: [], columns: plan.columns };
  switch (plan.kind) {
    case 'filter':
      if (plan.isBarrier) return pushPastBarrier(plan, conditions);
      return pushFilters(plan.input, [...conjunctsOf(plan.condition), ...conditions]);
    case 'join':
      return plan.type === 'inner' ? pushIntoInnerJoins(plan, conditions) : pushIntoOuterJoin(plan, conditions);
    case 'project':
      return pushThrough(
        plan,
        conditions,
        plan.values.some(isVolatile) ? undefined : valuesOf(plan.columns, plan.values),
      );
    case 'aggregate':
      return pushThrough(plan, conditions, plan.groups.length > 0 ? valuesOf(plan.columns, plan.groups) : undefined);
    case 'distinct':
      return pushThrough(plan, conditions, bareColumns(plan.keys));
    case 'window':
      return pushThrough(plan, conditions, bareColumns(plan.partition));
    case 'sort':
      return withInput(plan, pushFilters(plan.input, conditions));
    case 'append': {
      const [pushed, kept] = split(conditions, (condition) => isCopyable(condition, PUSHED_NODES));
      const inputs = plan.inputs.map((input) => {
        const values = valuesOf(plan.columns, input.columns.map(reference));
        return pushFilters(
          input,
          pushed.map((condition) => substitute(condition, values)),
        );
      });
      return filter({ ...plan, inputs }, kept);
    }
    default:
      return filter(
        mapChildren(plan, (child) => pushFilters(child, [])),
        conditions,
      );
  }
}

function pushPastBarrier(plan: Filter, conditions: readonly Expression[]): Plan {
  const [pushed, kept] = split(conditions, (condition) => isLeakproof(condition, idsOf(plan)));
  return filter(withInput(plan, pushFilters(plan.input, pushed)), kept);
}

export function split<Item>(items: readonly Item[], test: (item: Item) => boolean): [Item[], Item[]] {
  const parts: [Item[], Item[]] = [[], []];
  for (const item of items) parts[test(item) ? 0 : 1].push(item);
  return parts;
}

function valuesOf(columns: readonly PlanColumn[], values: readonly Expression[]): Map<ColumnId, Expression> {
  return new Map(values.map((value, i) => [columns[i].id, value]));
}

function bareColumns(values: readonly Expression[]): Map<ColumnId, Expression> {
  return new Map(values.flatMap((value) => (value.kind === 'column' ? [[value.id, value] as const] : [])));
}

/** `values` restates, over the input, those of the node's columns that a condition below it may use. */
function pushThrough(
  plan: Extract<Plan, { input: Plan }>,
  conditions: readonly Expression[],
  values: ReadonlyMap<ColumnId, Expression> | undefined,
): Plan {
  const pushed: Expression[] = [];
  const kept: Expression[] = [];
  const blocked =
    conditions.length > 0 && values
      ? new Set(plan.columns.map(({ id }) => id).filter((id) => !values.has(id)))
      : undefined;
  for (const condition of conditions) {
    const restated = values && blocked && !usesAny(condition, blocked) ? substitute(condition, values) : undefined;
    if (restated && isCopyable(restated, PUSHED_NODES)) pushed.push(restated);
    else kept.push(condition);
  }
  return filter(withInput(plan, pushFilters(plan.input, pushed)), kept);
}

/** The inputs and conditions of a tree of inner joins. An input may use the columns of those before it. */
export function flattenJoins(plan: Plan): { inputs: Plan[]; conditions: Expression[] } {
  const inputs: Plan[] = [];
  const conditions: Expression[] = [];
  const visit = (node: Plan): void => {
    if (node.kind !== 'join' || node.type !== 'inner') {
      inputs.push(node);
      return;
    }
    visit(node.left);
    visit(node.right);
    conditions.push(...node.conditions.flatMap(conjunctsOf));
  };
  visit(plan);
  return { inputs, conditions };
}

function pushIntoInnerJoins(plan: Join, above: readonly Expression[]): Plan {
  const { inputs, conditions: own } = flattenJoins(plan);
  const owners = new Map(inputs.flatMap((input, index) => input.columns.map(({ id }) => [id, index] as const)));
  const given = [...own, ...above];
  const shares: Expression[][] = inputs.map(() => []);
  const linking: Expression[] = [];
  for (const condition of [...given, ...inferConditions(given, new Set(owners.keys()))]) {
    const [owner = 0, ...others] = new Set([...columnsUsed(condition)].flatMap((id) => owners.get(id) ?? []));
    if (others.length > 0 || isVolatile(condition)) linking.push(condition);
    else shares[owner].push(condition);
  }
  const pushed = inputs.map((input, index) => pushFilters(input, shares[index]));
  return pushed.reduce((left, right, index) => join('inner', left, right, index === inputs.length - 1 ? linking : []));
}

function pushIntoOuterJoin(plan: Join, above: readonly Expression[]): Plan {
  const { type, left, right } = plan;
  const own = plan.conditions.flatMap(conjunctsOf);
  const [leftIds, rightIds] = [idsOf(left), idsOf(right)];
  const needs = (ids: ReadonlySet<ColumnId>): boolean => above.some((condition) => rejectsNulls(condition, ids));
  if (type === 'left' && needs(rightIds)) return pushFilters(join('inner', left, right, own), above);
  if (type === 'full') {
    if (needs(leftIds)) return pushFilters(join('left', left, right, own), above);
    if (needs(rightIds)) return pushFilters(join('left', right, left, own), above);
    return filter(join(type, pushFilters(left, []), pushFilters(right, []), own), above);
  }
  const [toLeft, kept] = split(above, (condition) => !usesAny(condition, rightIds) && !isVolatile(condition));
  const inferred = inferConditions([...own, ...toLeft], new Set([...leftIds, ...rightIds]));
  const forRight = (condition: Expression): boolean => !usesAny(condition, leftIds) && !isVolatile(condition);
  const [toRight, linking] = split(own, forRight);
  const sides = [pushFilters(left, toLeft), pushFilters(right, [...toRight, ...inferred.filter(forRight)])] as const;
  return filter(join(type, ...sides, linking), kept);
}
