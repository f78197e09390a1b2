// Rules: subqueries in WHERE become joins, which can use indexes and hashes and be reordered.

import { compare, conjunctsOf, filter, join, reference } from '../plan/build.ts';
import type { ColumnId, Expression } from '../plan/expression.ts';
import type { Filter, Plan, PlanColumn } from '../plan/plan.ts';
import { mapArguments, mapChildren } from '../plan/rewrite.ts';
import { canPause, freeColumns, hasEffects, idsOf, isVolatile, overlaps, usesAny } from '../plan/walk.ts';
import type { Type } from '../types/type.ts';

export interface ColumnMaker {
  newColumn(name: string, type: Type): PlanColumn;
}

/** What one condition of a filter becomes: a new input, and whatever is still to be checked. */
type Unnested = { readonly input: Plan; readonly conditions: readonly Expression[] } | undefined;

function unnest(node: Filter, rule: (condition: Expression, input: Plan) => Unnested): Plan {
  let { input } = node;
  const conditions: Expression[] = [];
  let joins = 0;
  for (const condition of conjunctsOf(node.condition)) {
    const unnested = joins < MOST_JOINS ? rule(condition, input) : undefined;
    if (unnested) joins++;
    input = unnested?.input ?? input;
    conditions.push(...(unnested?.conditions ?? [condition]));
  }
  return filter(input, conditions);
}

/** Ordering more joins than this would cost more than it saves. */
const MOST_JOINS = 16;

/** `x IN (query)` joins the query's distinct rows, and `x = (query)` its one value, if the query stands alone. */
export function joinSubqueryValues(plan: Plan, maker: ColumnMaker): Plan {
  const node = mapChildren(plan, (child) => joinSubqueryValues(child, maker));
  if (node.kind !== 'filter' || !canPause(node.condition)) return node;
  const local = idsOf(node.input);
  const isPlain = (value: Expression): boolean => usesAny(value, local) && !canPause(value) && !isVolatile(value);
  return unnest(node, (condition, input) => {
    if (condition.kind === 'anySubquery') {
      const { operator, args, plan: query } = condition;
      if (operator !== '=' || !args.every(isPlain) || overlaps(freeColumns(query), local)) return undefined;
      const keys = query.columns.map(reference);
      const rows: Plan = { kind: 'distinct', input: joinSubqueryValues(query, maker), keys, columns: query.columns };
      return { input: join('inner', input, rows), conditions: args.map((arg, i) => compare('=', arg, keys[i])) };
    }
    if (condition.kind !== 'compare' || condition.operator === '<>') return undefined;
    const [own, query] = isPlain(condition.args[0]) ? condition.args : condition.args.toReversed();
    if (!isPlain(own) || query.kind !== 'subquery' || usesAny(query, local)) return undefined;
    const column = maker.newColumn('(SubPlan)', query.type);
    const value: Plan = { kind: 'values', rows: [[query]], columns: [column] };
    const compared = mapArguments(condition, (side) => (side === query ? reference(column) : side));
    return { input: join('inner', input, value), conditions: [compared] };
  });
}

/** EXISTS and NOT EXISTS become semi and anti joins, if only their WHERE looks at the outer row. */
export function joinExists(plan: Plan, maker: ColumnMaker): Plan {
  const node = mapChildren(plan, (child) => joinExists(child, maker));
  if (node.kind !== 'filter' || !canPause(node.condition)) return node;
  const local = idsOf(node.input);
  return unnest(node, (condition, input) => {
    const tested = condition.kind === 'not' ? condition.args[0] : condition;
    if (tested.kind !== 'subquery' || tested.form !== 'exists' || hasEffects(tested.plan)) return undefined;
    const parts = separate(tested.plan, local);
    if (!parts) return undefined;
    const right = joinExists(joinSubqueryValues(parts.rows, maker), maker);
    return { input: join(tested === condition ? 'semi' : 'anti', input, right, parts.links), conditions: [] };
  });
}

function separate(query: Plan, outer: ReadonlySet<ColumnId>): { rows: Plan; links: Expression[] } | undefined {
  if (query.kind === 'project') return separate(query.input, outer);
  if (query.kind !== 'filter' || overlaps(freeColumns(query.input), outer)) return undefined;
  const conditions = conjunctsOf(query.condition);
  const links = conditions.filter((condition) => usesAny(condition, outer));
  if (links.length === 0 || links.some(canPause)) return undefined;
  return {
    rows: filter(
      query.input,
      conditions.filter((condition) => !links.includes(condition)),
    ),
    links,
  };
}
