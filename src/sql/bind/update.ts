// UPDATE and DELETE.

import type { DeleteStmt, Node, UpdateStmt } from '@pgsql/types';
import { reference } from '../plan/build.ts';
import type { Plan, Target } from '../plan/plan.ts';
import { Privilege } from '../schema/privileges.ts';
import { withCommonTables } from './common-tables.ts';
import { followedByCursor } from './current-of.ts';
import { Destination } from './destination.ts';
import { bindFrom } from './from.ts';
import type { Query } from './query.ts';
import { tableColumns } from './relations.ts';
import { absentRow, bindReturning } from './returning.ts';
import type { Scope } from './scope.ts';
import { bindWhere } from './select.ts';
import { bindAssignments } from './targets.ts';

/** The rows to change. The target's range comes first in the scope. */
function bindRows(
  destination: Destination,
  from: readonly Node[] = [],
  where: Node | undefined,
  outer: Scope,
): { input: Plan; target: Target; scope: Scope } {
  const own = destination.scan(outer);
  const source = bindFrom(from, outer, own);
  const scope = outer.seeing(source.ranges);
  return { input: bindWhere(where, source.plan, scope), target: own.target, scope };
}

export function bindUpdate(node: UpdateStmt, outer: Scope): Query {
  return withCommonTables(node.withClause, outer, (inner) => {
    const destination = new Destination(node.relation ?? {}, 'UPDATE', inner.binding);
    const { input, target, scope } = bindRows(destination, node.fromClause, node.whereClause, inner);
    const { table, guard } = destination;
    const written = bindAssignments(
      node.targetList,
      destination,
      (position) => {
        guard.read(position);
        return reference(input.columns[position]);
      },
      scope,
    );
    const assignments = followedByCursor(node.whereClause, target, written, scope);
    const updated = tableColumns(table, scope);
    destination.require(Privilege.UPDATE);
    guard.watch(updated);
    const plan: Plan = { kind: 'update', input, target, assignments, columns: [...input.columns, ...updated] };
    const [before, ...others] = scope.ranges;
    const after = destination.rangeOver(updated, { aliasname: before.alias }, scope);
    const { outputs } = bindReturning(
      node.returningClause,
      plan,
      { old: before, new: after },
      scope.seeing([after, ...others]),
    );
    guard.restrict('UPDATE');
    return { input: destination.checked({ ...plan, check: guard.check('UPDATE') }, updated, scope), outputs };
  });
}

export function bindDelete(node: DeleteStmt, outer: Scope): Query {
  return withCommonTables(node.withClause, outer, (inner) => {
    const destination = new Destination(node.relation ?? {}, 'DELETE', inner.binding);
    const { input, target, scope } = bindRows(destination, node.usingClause, node.whereClause, inner);
    const plan: Plan = { kind: 'delete', input, target, columns: input.columns };
    const [before] = scope.ranges;
    const query = bindReturning(node.returningClause, plan, { old: before, new: absentRow(before) }, scope);
    destination.require(Privilege.DELETE);
    destination.guard.restrict('DELETE');
    return query;
  });
}
