// Copies of expressions and plans with some parts replaced.

import type { ColumnId, Expression } from './expression.ts';
import type {
  Assignment,
  FrameEdge,
  JoinType,
  KeyRange,
  Plan,
  PlanColumn,
  RowCheck,
  SortKey,
  WindowCall,
} from './plan.ts';

export type Rewrite<Tree> = (tree: Tree) => Tree;

/** Returns the same list when nothing in it changed, so that untouched trees keep their identity. */
function mapShared<Item>(items: readonly Item[], rewrite: Rewrite<Item>): readonly Item[] {
  let copy: Item[] | undefined;
  for (let i = 0; i < items.length; i++) {
    const item = rewrite(items[i]);
    if (item !== items[i]) copy ??= items.slice();
    if (copy) copy[i] = item;
  }
  return copy ?? items;
}

export function mapArguments(expression: Expression, rewrite: Rewrite<Expression>): Expression {
  if (!('args' in expression)) return expression;
  const args = mapShared<Expression>(expression.args, rewrite);
  return args === expression.args ? expression : ({ ...expression, args } as Expression);
}

/** Does not reach into the plans of subqueries. */
export function substitute(expression: Expression, values: ReadonlyMap<ColumnId, Expression>): Expression {
  if (expression.kind === 'column') return values.get(expression.id) ?? expression;
  return mapArguments(expression, (arg) => substitute(arg, values));
}

/** Rewrites the plan of each subquery in the node's own expressions. */
export function mapSubqueries(plan: Plan, rewrite: Rewrite<Plan>): Plan {
  const visit = (expression: Expression): Expression => {
    const mapped = mapArguments(expression, visit);
    return 'plan' in mapped ? { ...mapped, plan: rewrite(mapped.plan) } : mapped;
  };
  return mapExpressions(plan, visit);
}

export function mapSortKeys(keys: readonly SortKey[], rewrite: Rewrite<Expression>): readonly SortKey[] {
  return keys.map((key) => ({ ...key, value: rewrite(key.value) }));
}

function mapRanges(ranges: readonly KeyRange[], rewrite: Rewrite<Expression>): KeyRange[] {
  return ranges.map(({ equal, low, high }) => ({
    equal: equal.map((match) => {
      if (match.kind === 'null') return match;
      return match.kind === 'any'
        ? { ...match, array: rewrite(match.array) }
        : { ...match, value: rewrite(match.value) };
    }),
    low: low && { ...low, value: rewrite(low.value) },
    high: high && { ...high, value: rewrite(high.value) },
  }));
}

function mapEdge(edge: FrameEdge, rewrite: Rewrite<Expression>): FrameEdge {
  return 'offset' in edge ? { ...edge, offset: rewrite(edge.offset) } : edge;
}

export function mapWindowCall({ callee, args, filter, frame }: WindowCall, rewrite: Rewrite<Expression>): WindowCall {
  const edges = { start: mapEdge(frame.start, rewrite), end: mapEdge(frame.end, rewrite) };
  return { callee, args: mapShared(args, rewrite), filter: filter && rewrite(filter), frame: { ...frame, ...edges } };
}

/** Rewrites the node's own expressions, not its children's. */
export function mapExpressions<Node extends Plan>(node: Node, rewrite: Rewrite<Expression>): Node {
  const changes = rewrittenFields(node, rewrite);
  return changes ? { ...node, ...changes } : node;
}

function rewrittenFields(plan: Plan, rewrite: Rewrite<Expression>): Partial<Plan> | undefined {
  const all = (list: readonly Expression[]): readonly Expression[] => mapShared(list, rewrite);
  const maybe = (expression: Expression | undefined): Expression | undefined => expression && rewrite(expression);
  const assigned = (list: readonly Assignment[]): Assignment[] =>
    list.map(({ position, value }) => ({ position, value: rewrite(value) }));
  const checked = (check: RowCheck | undefined): RowCheck | undefined =>
    check && { ...check, tests: check.tests.map((one) => ({ ...one, condition: rewrite(one.condition) })) };
  switch (plan.kind) {
    case 'scan':
      if (plan.search) return { search: { ...plan.search, args: all(plan.search.args) } };
      return plan.ranges && { ranges: mapRanges(plan.ranges, rewrite) };
    case 'systemScan':
      return plan.lookup && { lookup: { ...plan.lookup, args: all(plan.lookup.args) } };
    case 'values':
      return { rows: mapShared(plan.rows, all) };
    case 'functionScan':
      return { calls: plan.calls.map((call) => ({ ...call, args: all(call.args) })) };
    case 'filter':
      return { condition: rewrite(plan.condition) };
    case 'project':
      return { values: all(plan.values) };
    case 'join':
      return { conditions: all(plan.conditions) };
    case 'loopJoin':
      return { condition: maybe(plan.condition) };
    case 'hashJoin':
      return { leftKeys: all(plan.leftKeys), rightKeys: all(plan.rightKeys), condition: maybe(plan.condition) };
    case 'aggregate':
      return {
        groups: all(plan.groups),
        calls: plan.calls.map((call) => ({
          ...call,
          args: all(call.args),
          filter: maybe(call.filter),
          order: mapSortKeys(call.order, rewrite),
        })),
      };
    case 'distinct':
      return { keys: all(plan.keys) };
    case 'window':
      return {
        partition: all(plan.partition),
        order: mapSortKeys(plan.order, rewrite),
        calls: plan.calls.map((call) => mapWindowCall(call, rewrite)),
      };
    case 'sort':
      return { keys: mapSortKeys(plan.keys, rewrite), keep: plan.keep && all(plan.keep) };
    case 'limit':
      return { count: maybe(plan.count), offset: maybe(plan.offset), ties: plan.ties && all(plan.ties) };
    case 'append':
      return plan.pruning && { pruning: { ...plan.pruning, ranges: mapRanges(plan.pruning.ranges, rewrite) } };
    case 'lockRows':
    case 'delete':
      return { recheck: maybe(plan.recheck) };
    case 'update':
      return { recheck: maybe(plan.recheck), assignments: assigned(plan.assignments), check: checked(plan.check) };
    case 'merge':
      return {
        hasTarget: rewrite(plan.hasTarget),
        hasSource: rewrite(plan.hasSource),
        visible: rewrite(plan.visible),
        on: rewrite(plan.on),
        actions: plan.actions.map((action) => ({
          ...action,
          condition: maybe(action.condition),
          assignments: assigned(action.assignments),
          existingCheck: checked(action.existingCheck),
          check: checked(action.check),
        })),
      };
    case 'insert': {
      const update = plan.onConflict?.update;
      if (!update) return plan.check && { check: checked(plan.check) };
      const rewritten = { ...update, assignments: assigned(update.assignments), condition: maybe(update.condition) };
      const checks = { existingCheck: checked(update.existingCheck), check: checked(update.check) };
      return { onConflict: { ...plan.onConflict, update: { ...rewritten, ...checks } }, check: checked(plan.check) };
    }
    case 'setOperation':
    case 'with':
    case 'cteScan':
    case 'recursive':
      return undefined;
  }
}

export function joinColumns(type: JoinType | 'right', left: Plan, right: Plan): readonly PlanColumn[] {
  return type === 'semi' || type === 'anti' ? left.columns : left.columns.concat(right.columns);
}

/** Replaces a node's input. The columns that it passes on follow the new input's. */
export function withInput(plan: Extract<Plan, { input: Plan }>, input: Plan): Plan {
  switch (plan.kind) {
    case 'project':
    case 'aggregate':
    case 'insert':
      return { ...plan, input };
    case 'window':
    case 'merge':
    case 'update':
      return { ...plan, input, columns: [...input.columns, ...plan.columns.slice(plan.input.columns.length)] };
    default:
      return { ...plan, input, columns: input.columns };
  }
}

export function mapChildren(plan: Plan, rewrite: Rewrite<Plan>): Plan {
  if (plan.kind === 'with') {
    const definitions = plan.definitions.map((definition) => ({ ...definition, plan: rewrite(definition.plan) }));
    return withInput({ ...plan, definitions }, rewrite(plan.input));
  }
  if ('input' in plan) return withInput(plan, rewrite(plan.input));
  if (plan.kind === 'append') return { ...plan, inputs: plan.inputs.map(rewrite) };
  if (!('left' in plan)) return plan;
  const left = rewrite(plan.left);
  const right = rewrite(plan.right);
  return { ...plan, left, right, columns: 'type' in plan ? joinColumns(plan.type, left, right) : plan.columns };
}

/** Applies a rule to every node, children first. Does not reach into the plans of subqueries. */
export function rewriteUpwards(plan: Plan, rule: Rewrite<Plan>): Plan {
  return rule(mapChildren(plan, (child) => rewriteUpwards(child, rule)));
}
