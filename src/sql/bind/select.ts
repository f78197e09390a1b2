// SELECT, clause by clause in the order that they take effect.

import type { Node, SelectStmt } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { conjunctsOf, filter } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { Plan } from '../plan/plan.ts';
import { mapSortKeys } from '../plan/rewrite.ts';
import { settleUnknown } from './coercion.ts';
import { bodiesOf } from './command-syntax.ts';
import { withCommonTables } from './common-tables.ts';
import { expandStar } from './composites.ts';
import { bindCurrentOf } from './current-of.ts';
import { bindCondition, bindExpression, describeSyntax, located } from './expressions.ts';
import { bindFrom } from './from.ts';
import { bindGroupBy, Grouping } from './grouping.ts';
import { labelOf } from './labels.ts';
import { bindOrdering, finishQuery, type Ordering } from './ordering.ts';
import type { Query } from './query.ts';
import type { NamedValue, Scope } from './scope.ts';
import { bindSetOperation, bindValues } from './set-operations.ts';
import { planSets, returnsSet, setsBehind } from './sets.ts';
import { declareWindows, planWindows, restateWindow } from './windows.ts';

/** Binds a query nested in the scope. */
export function bindQuery(node: Node | undefined, outer: Scope): Query {
  if (!node || !('SelectStmt' in node)) throw unsupported(node ? describeSyntax(node) : 'an empty query');
  return bindSelect(node.SelectStmt, outer.nested());
}

export function bindSelect(node: SelectStmt, outer: Scope): Query {
  if (node.intoClause) throw new SqlError(SqlState.syntaxError, 'SELECT ... INTO is not allowed here');
  outer.binding.countNodes(2);
  return withCommonTables(node.withClause, outer, (scope) => {
    if (!node.larg && !node.valuesLists) return bindSimpleSelect(node, scope);
    const query = node.larg ? bindSetOperation(node, scope) : bindValues(node.valuesLists ?? [], scope);
    const results = scope.seeing([{ values: query.outputs }]).within({ name: 'ORDER BY' });
    return finishQuery(node, query, bindOrdering(node, query.outputs, results), results);
  });
}

export function bindOutputs(nodes: readonly Node[] | undefined, scope: Scope): NamedValue[] {
  const outputs = (nodes ?? []).flatMap((node) => {
    const { name, val } = 'ResTarget' in node ? node.ResTarget : {};
    return (
      located(val, () => expandStar(val, scope)) ?? { name: name ?? labelOf(val), value: bindExpression(val, scope) }
    );
  });
  if (outputs.length <= LIMITS.resultColumns) return outputs;
  throw new SqlError(SqlState.tooManyColumns, `target lists can have at most ${LIMITS.resultColumns} entries`);
}

export function bindWhere(node: Node | undefined, input: Plan, scope: Scope): Plan {
  if (!node) return input;
  if ('CurrentOfExpr' in node) return filter(input, bindCurrentOf(node.CurrentOfExpr, input.columns, scope));
  const condition = bindCondition(node, scope.within({ name: 'WHERE' }), 'WHERE');
  return filter(input, conjunctsOf(scope.binding.parameters.liftCondition(condition)));
}

function bindSimpleSelect(node: SelectStmt, outer: Scope): Query {
  outer.level.locks.push(...bodiesOf(node.lockingClause, 'LockingClause'));
  const from = bindFrom(node.fromClause ?? [], outer);
  outer.level.ranges = from.ranges;
  const scope = outer.seeing(from.ranges).within({ name: 'SELECT', aggregates: true, windows: true, sets: true });
  const { binding, level } = scope;
  declareWindows(node.windowClause, scope);
  let outputs = bindOutputs(node.targetList, scope);
  if (node.distinctClause || node.groupClause?.some((item) => 'GroupingSet' in item)) {
    outputs = outputs.map(({ name, value }) => ({ name, value: settleUnknown(value, binding) }));
  }
  let plan = bindWhere(node.whereClause, from.plan, scope);
  const having =
    node.havingClause && bindCondition(node.havingClause, scope.within({ name: 'HAVING', aggregates: true }), 'HAVING');
  let ordering = bindOrdering(node, outputs, scope);
  const groups = bindGroupBy(node, outputs, scope);

  if (level.depth === 0 && !node.distinctClause && level.windows.length === 0) binding.topRanges = from.ranges;

  const grouped = setsBehind(groups.values, level.sets);
  let sets = level.sets.filter((set) => !grouped.includes(set));
  let { windows } = level;
  plan = planSets(plan, grouped, binding);
  if (node.groupClause || having || level.aggregates.length > 0 || level.groupings.length > 0) {
    const grouping = new Grouping(plan, groups, scope);
    const { restate } = grouping;
    outputs = outputs.map(({ name, value }) => ({ name, value: restate(value) }));
    ordering = restateOrdering(ordering, restate);
    sets = sets.map((set) => ({ ...set, args: set.args.map(restate) }));
    const conditions = having ? conjunctsOf(restate(having)) : [];
    windows = windows.map((pending) => restateWindow(pending, restate));
    plan = filter(grouping.plan(), conditions);
  }
  const windowKeys = windows.flatMap(({ partition, order }) => [...partition, ...order.map((key) => key.value)]);
  const windowed = setsBehind(windowKeys, sets);
  plan = planWindows(planSets(plan, windowed, binding), windows, binding);
  sets = sets.filter((set) => !windowed.includes(set));
  if (sets.length < level.sets.length || !picksBeforeSets(node, ordering, scope))
    return finishQuery(node, { input: planSets(plan, sets, binding), outputs }, ordering, scope);
  return finishQuery(node, { input: plan, outputs }, ordering, scope, (picked) => planSets(picked, sets, binding));
}

/** As in PostgreSQL, DISTINCT ON with ORDER BY picks its rows before they are multiplied, unless a key needs that. */
function picksBeforeSets({ sortClause }: SelectStmt, { sort, distinct }: Ordering, scope: Scope): boolean {
  return !!sortClause && Array.isArray(distinct) && !sort.some((key) => returnsSet(key.value, scope));
}

function restateOrdering({ sort, distinct }: Ordering, restate: (value: Expression) => Expression): Ordering {
  return { sort: mapSortKeys(sort, restate), distinct: distinct === 'rows' ? distinct : distinct?.map(restate) };
}
