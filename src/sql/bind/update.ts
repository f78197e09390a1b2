// UPDATE and DELETE.

import type { DeleteStmt, Node, RangeVar, UpdateStmt } from '@pgsql/types';
import { reference } from '../plan/build.ts';
import type { Plan, Target } from '../plan/plan.ts';
import { Privilege } from '../schema/privileges.ts';
import type { Guard } from './access.ts';
import { withCommonTables } from './common-tables.ts';
import { bindFrom } from './from.ts';
import type { Query } from './query.ts';
import { bindTable, rangeOverTable, tableColumns } from './relations.ts';
import { absentRow, bindReturning } from './returning.ts';
import type { Scope } from './scope.ts';
import { bindWhere } from './select.ts';
import { bindAssignments, resolveTarget } from './targets.ts';

/** The rows to change. The target's range comes first in the scope. */
function bindRows(
  relation: RangeVar = {},
  from: readonly Node[] = [],
  where: Node | undefined,
  outer: Scope,
): { input: Plan; target: Target; scope: Scope; guard: Guard } {
  const table = resolveTarget(relation, outer.binding);
  const guard = outer.binding.access.guard(table);
  const own = bindTable(table, relation.alias ?? { aliasname: table.name }, relation.inh ?? false, outer, guard);
  const source = bindFrom(from, outer, own);
  const scope = outer.seeing(source.ranges);
  return { input: bindWhere(where, source.plan, scope), target: own.target, scope, guard };
}

export function bindUpdate(node: UpdateStmt, outer: Scope): Query {
  return withCommonTables(node.withClause, outer, (inner) => {
    const { input, target, scope, guard } = bindRows(node.relation, node.fromClause, node.whereClause, inner);
    const { table } = target;
    const assignments = bindAssignments(
      node.targetList,
      table,
      (position) => {
        guard.read(position);
        return reference(input.columns[position]);
      },
      scope,
    );
    const updated = tableColumns(table, scope);
    guard
      .require(
        Privilege.UPDATE,
        assignments.map(({ position }) => position),
      )
      .watch(updated);
    const plan: Plan = { kind: 'update', input, target, assignments, columns: [...input.columns, ...updated] };
    const [before, ...others] = scope.ranges;
    const after = rangeOverTable(table, updated, { aliasname: before.alias }, scope);
    const { outputs } = bindReturning(
      node.returningClause,
      plan,
      { old: before, new: after },
      scope.seeing([after, ...others]),
    );
    guard.restrict('UPDATE');
    return { input: { ...plan, check: guard.check('UPDATE') }, outputs };
  });
}

export function bindDelete(node: DeleteStmt, outer: Scope): Query {
  return withCommonTables(node.withClause, outer, (inner) => {
    const { input, target, scope, guard } = bindRows(node.relation, node.usingClause, node.whereClause, inner);
    const plan: Plan = { kind: 'delete', input, target, columns: input.columns };
    const [before] = scope.ranges;
    const query = bindReturning(node.returningClause, plan, { old: before, new: absentRow(before) }, scope);
    guard.require(Privilege.DELETE).restrict('DELETE');
    return query;
  });
}
