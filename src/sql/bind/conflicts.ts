// ON CONFLICT.

import type { InferClause, OnConflictClause } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { constant, reference } from '../plan/build.ts';
import { sameExpression } from '../plan/equality.ts';
import type { Expression } from '../plan/expression.ts';
import type { OnConflict } from '../plan/plan.ts';
import { positionsIn } from '../schema/edges.ts';
import type { Index, Table } from '../schema/objects.ts';
import { Privilege } from '../schema/privileges.ts';
import { ConstantFolder } from '../simplify/fold-constants.ts';
import { Prover } from '../simplify/implication.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Guard } from './access.ts';
import { whenImplied } from './arbiter-values.ts';
import type { Destination } from './destination.ts';
import { bindCondition, bindExpression } from './expressions.ts';
import { tableColumns } from './relations.ts';
import type { Scope } from './scope.ts';
import { nameNodes } from './stored-terms.ts';
import { bindKeySource, bindStored } from './table-expressions.ts';
import { bindAssignments } from './targets.ts';

export function bindOnConflict(node: OnConflictClause, destination: Destination, outer: Scope): OnConflict {
  const { table, alias, guard } = destination;
  const existing = tableColumns(table, outer);
  const row = existing.map(reference);
  const own = destination.rangeOver(existing, alias, outer);
  const inferring = outer.seeing([own]).within({ name: 'index expressions', noSubqueries: true });
  const found = node.infer ? findArbiters(node.infer, table, row, inferring) : {};
  const { arbiters } = found;
  for (const position of positionsIn(arbiters?.[0].parts ?? [])) guard.read(position);
  if (node.action !== 'ONCONFLICT_UPDATE') return found;
  if (arbiters?.[0].parts[0].operator)
    throw new SqlError(SqlState.wrongObjectType, 'ON CONFLICT DO UPDATE not supported with exclusion constraints');
  if (!arbiters) {
    throw new SqlError(
      SqlState.syntaxError,
      'ON CONFLICT DO UPDATE requires inference specification or constraint name',
      {
        hint: 'For example, ON CONFLICT (column_name).',
        location: node.location,
      },
    );
  }
  const excluded = tableColumns(table, outer);
  guard.watch(existing).watch(excluded);
  const current = (position: number): Expression => {
    guard.read(position);
    return row[position];
  };
  const scope = outer.seeing([own, destination.rangeOver(excluded, { aliasname: 'excluded' }, outer)]);
  const update = {
    existing: existing.map(({ id }) => id),
    excluded: excluded.map(({ id }) => id),
    assignments: bindAssignments(node.targetList, destination, current, scope),
    condition: node.whereClause && bindCondition(node.whereClause, scope.within({ name: 'WHERE' }), 'WHERE'),
  };
  destination.require(Privilege.UPDATE);
  return { ...found, update };
}

/** Once RETURNING has been bound, which may add to them. */
export function withChecks(clause: OnConflict | undefined, guard: Guard): OnConflict | undefined {
  if (!clause?.update) return clause;
  const checks = { existingCheck: guard.check('UPDATE', 'using'), check: guard.check('UPDATE') };
  return { ...clause, update: { ...clause.update, ...checks } };
}

function findArbiters(node: InferClause, table: Table, row: readonly Expression[], scope: Scope): OnConflict {
  const { env } = scope.binding;
  const unique = env.schema.indexesOf(table).filter((index) => index.unique || index.constraint);
  if (node.conname) {
    const named = unique.filter((index) => index.constraint && index.name === node.conname);
    if (named.length > 0) return { arbiters: named };
    throw new SqlError(
      SqlState.undefinedObject,
      `constraint "${node.conname}" for table "${table.name}" does not exist`,
    );
  }
  const { fold } = new ConstantFolder(env.context);
  const wanted = (node.indexElems ?? []).map((item) => {
    const { name, expr, ordering, nulls_ordering } = 'IndexElem' in item ? item.IndexElem : {};
    if (ordering !== 'SORTBY_DEFAULT' || nulls_ordering !== 'SORTBY_NULLS_DEFAULT') {
      throw new SqlError(SqlState.invalidColumnReference, 'ASC, DESC and NULLS are not allowed in ON CONFLICT clause');
    }
    return fold(bindExpression(name ? { ColumnRef: { fields: nameNodes([name]) } } : expr, scope));
  });
  const given = node.whereClause ? fold(bindCondition(node.whereClause, scope, 'WHERE')) : constant(true, Types.bool);
  const covers = (some: readonly Expression[], others: readonly Expression[]): boolean =>
    others.every((other) => some.some((one) => sameExpression(one, other)));
  const prover = new Prover();
  const conditions = new Map<Index, Expression>();
  const matching = unique.filter((index) => {
    const { parts: sources, predicate } = index;
    if (sources[0].operator) return false;
    const parts = sources.map((part) => fold(bindKeySource(part, table, row, env)));
    if (!covers(parts, wanted) || !covers(wanted, parts)) return false;
    const needed = predicate && fold(bindStored(predicate, table, row, env));
    if (!needed || prover.implies(given, needed)) return true;
    const condition = whenImplied(given, needed, prover, scope.binding);
    if (condition) conditions.set(index, condition);
    return !!condition;
  });
  if (matching.length === 0) throw noArbiter();
  const arbiterConditions = conditions.size > 0 ? matching.map((index) => conditions.get(index)) : undefined;
  return { arbiters: matching, arbiterConditions };
}

export function noArbiter(): SqlError {
  return new SqlError(
    SqlState.invalidColumnReference,
    'there is no unique or exclusion constraint matching the ON CONFLICT specification',
  );
}
