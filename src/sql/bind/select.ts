// SELECT, clause by clause in the order that they take effect.

import type { Node, SelectStmt } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { conjunctsOf, filter, loopJoin } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { Plan } from '../plan/plan.ts';
import { mapSortKeys } from '../plan/rewrite.ts';
import { usesAny } from '../plan/walk.ts';
import { settleUnknown } from './coercion.ts';
import { withCommonTables } from './common-tables.ts';
import { expandStar } from './composites.ts';
import { bindCondition, bindExpression, describeSyntax, located } from './expressions.ts';
import { bindFrom } from './from.ts';
import { functionScan } from './from-functions.ts';
import { bindGroupBy, Grouping } from './grouping.ts';
import { labelOf } from './labels.ts';
import { bindOrdering, finishQuery, type Ordering } from './ordering.ts';
import type { Query } from './query.ts';
import type { NamedValue, PendingSet, Scope } from './scope.ts';
import { bindSetOperation, bindValues } from './set-operations.ts';
import { declareWindows, planWindows, restateWindow } from './windows.ts';

/** Binds a query nested in the scope. */
export function bindQuery(node: Node | undefined, outer: Scope): Query {
  if (!node || !('SelectStmt' in node)) throw unsupported(node ? describeSyntax(node) : 'an empty query');
  return bindSelect(node.SelectStmt, outer.nested());
}

export function bindSelect(node: SelectStmt, outer: Scope): Query {
  if (node.intoClause) throw unsupported('SELECT INTO; use CREATE TABLE AS');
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
  const condition = bindCondition(node, scope.within({ name: 'WHERE' }), 'WHERE');
  return filter(input, conjunctsOf(scope.binding.parameters.liftCondition(condition)));
}

function bindSimpleSelect(node: SelectStmt, outer: Scope): Query {
  const from = bindFrom(node.fromClause ?? [], outer);
  const scope = outer.seeing(from.ranges).within({ name: 'SELECT', aggregates: true, windows: true, sets: true });
  const { binding, level } = scope;
  declareWindows(node.windowClause, scope);
  let outputs = bindOutputs(node.targetList, scope);
  if (node.distinctClause) {
    outputs = outputs.map(({ name, value }) => ({ name, value: settleUnknown(value, binding) }));
  }
  let plan = bindWhere(node.whereClause, from.plan, scope);
  const having =
    node.havingClause && bindCondition(node.havingClause, scope.within({ name: 'HAVING', aggregates: true }), 'HAVING');
  let ordering = bindOrdering(node, outputs, scope);
  const groups = bindGroupBy(node.groupClause ?? [], outputs, scope);

  const isGrouped = (set: PendingSet): boolean =>
    groups.some((group) => usesAny(group, new Set(set.columns.map(({ id }) => id))));
  let sets = level.sets.filter((set) => !isGrouped(set));
  plan = planSets(plan, level.sets.filter(isGrouped), scope);
  if (node.groupClause || having || level.aggregates.length > 0) {
    const grouping = new Grouping(plan, groups, scope);
    const { restate } = grouping;
    outputs = outputs.map(({ name, value }) => ({ name, value: restate(value) }));
    ordering = restateOrdering(ordering, restate);
    sets = sets.map((set) => ({ ...set, args: set.args.map(restate) }));
    const conditions = having ? conjunctsOf(restate(having)) : [];
    const windows = level.windows.map((pending) => restateWindow(pending, restate));
    plan = planWindows(filter(grouping.plan(), conditions), windows, binding);
  } else {
    plan = planWindows(plan, level.windows, binding);
  }
  return finishQuery(node, { input: planSets(plan, sets, scope), outputs }, ordering, scope);
}

function restateOrdering({ sort, distinct }: Ordering, restate: (value: Expression) => Expression): Ordering {
  return { sort: mapSortKeys(sort, restate), distinct: distinct === 'rows' ? distinct : distinct?.map(restate) };
}

/** The calls of a select list run side by side, after any whose results are their arguments. */
function planSets(input: Plan, sets: readonly PendingSet[], scope: Scope): Plan {
  if (sets.length === 0) return input;
  const pending = new Set(sets.flatMap((set) => set.columns.map(({ id }) => id)));
  const isReady = (set: PendingSet): boolean => !set.args.some((arg) => usesAny(arg, pending));
  const joined = loopJoin('inner', input, functionScan(sets.filter(isReady), undefined, scope.binding));
  const later = sets.filter((set) => !isReady(set));
  return planSets(joined, later, scope);
}
