// The FROM items that are named: tables, views, WITH queries and system relations.

import type { Alias, RangeVar } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { sequenceRow } from '../functions/object-information.ts';
import { constant, reference } from '../plan/build.ts';
import type { Plan, PlanColumn, SystemRelation, Target } from '../plan/plan.ts';
import { expressionsIn, positionsIn } from '../schema/edges.ts';
import {
  attributeNumbers,
  type CompositeType,
  declaredPositions,
  type Relation,
  type Table,
  type View,
} from '../schema/objects.ts';
import { leavesOf } from '../schema/partitions.ts';
import { Privilege } from '../schema/privileges.ts';
import type { Schema } from '../schema/schema.ts';
import type { Oid } from '../schema/tree.ts';
import { sizeOfTree } from '../schema/tree-walk.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Field } from '../types/type.ts';
import { barrier, type Guard } from './access.ts';
import type { Binding } from './binding.ts';
import { ctidOf } from './ctid.ts';
import { bindLockedQuery, locksOn } from './locking.ts';
import { findSystemRelation, nameParts, resolveRelation } from './names.ts';
import { type Query, toPlan } from './query.ts';
import { type NamedValue, type Range, Scope } from './scope.ts';
import { bindQuery } from './select.ts';
import { StoredQueryNodes } from './stored-queries.ts';
import { oidWherePresent, tableOidOf } from './table-oid.ts';
import { bindTransitionTable } from './triggers.ts';

/** One or more FROM items: their rows, and the names that they offer. */
export interface Source {
  readonly plan: Plan;
  readonly ranges: readonly Range[];
}

/** Offers columns under an alias. A column whose name is null cannot be named. */
export function rangeOver(
  columns: readonly PlanColumn[],
  names: readonly (string | null)[],
  alias: Alias,
  { binding, level }: Scope,
): Range {
  binding.countRelation(columns.length);
  const renames = nameParts(alias.colnames);
  const values: NamedValue[] = [];
  columns.forEach((column, i) => {
    const own = names[i];
    if (own === null || own === undefined) return;
    const name = renames[values.length] ?? own;
    const known = binding.sources[column.id];
    const label = `${alias.aliasname ?? 'unnamed_subquery'}.${name}`;
    binding.sources[column.id] = { level, label, typmod: known?.typmod ?? -1, origin: known?.origin, key: known?.key };
    values.push({ name, value: reference(column) });
  });
  if (renames.length <= values.length) return { alias: alias.aliasname, values };
  throw new SqlError(
    SqlState.invalidColumnReference,
    `table "${alias.aliasname}" has ${values.length} columns available but ${renames.length} columns specified`,
  );
}

/** `names` are the relation's own, as for `rangeOver`. */
function keepingNames(range: Range, { rowType }: Table | View, names: readonly (string | null)[], alias: Alias): Range {
  return { ...range, rowType, fieldNames: alias.colnames && names.filter((name) => name !== null) };
}

/** Offers a table's columns, which are given by position, in the order in which they were declared. */
export function rangeOverTable(table: Table, columns: readonly PlanColumn[], alias: Alias, scope: Scope): Range {
  const names = visibleNames(table);
  const positions = table.declaredOrder && declaredPositions(table);
  const [declared, declaredNames] = positions
    ? [positions.map((at) => columns[at]), positions.map((at) => names[at])]
    : [columns, names];
  const range = keepingNames(rangeOver(declared, declaredNames, alias, scope), table, declaredNames, alias);
  const ctid = ctidOf(() => table.key.map((position) => reference(columns[position])), scope.binding);
  return { ...range, ctid, tableOid: tableOidOf(table, () => columns.map(reference), scope.binding) };
}

export function sourceOver(plan: Plan, alias: Alias, scope: Scope): Source {
  const names = plan.columns.map((column) => column.name);
  return { plan, ranges: [rangeOver(plan.columns, names, alias, scope)] };
}

export function derivedSource(query: Query, names: readonly (string | null)[], alias: Alias, scope: Scope): Source {
  const plan = toPlan(query, scope.binding);
  scope.binding.inherit(plan);
  return { plan, ranges: [rangeOver(plan.columns, names, alias, scope)] };
}

export function bindRelation(node: RangeVar, scope: Scope): Source {
  const { binding } = scope;
  const { relname = '', schemaname } = node;
  const alias = node.alias ?? { aliasname: relname };

  const common = schemaname ? undefined : scope.commonTables.get(relname);
  if (common) {
    const own = common.reference(scope);
    const columns = own.map((column) => binding.newColumn(column.name, column.type, [reference(column)]));
    for (const [i, { id }] of columns.entries()) binding.sources[id] = { typmod: binding.typmodOf(reference(own[i])) };
    const source = sourceOver({ kind: 'cteScan', id: common.id, name: relname, columns }, alias, scope);
    if (!common.traversal) return source;
    common.traversal.noteReader(columns, scope);
    const listed = columns.length - common.traversal.added.length;
    const values = source.ranges[0].values.map((value, i) => ({ ...value, isUnlisted: i >= listed }));
    return { ...source, ranges: [{ ...source.ranges[0], values }] };
  }
  const transition = schemaname ? undefined : bindTransitionTable(relname, alias, scope);
  if (transition) return transition;
  const system = findSystemRelation(node, binding.env);
  if (system) return bindSystemRelation(system, alias, scope);
  return bindOwnRelation(resolveRelation(node, binding.env), alias, node.inh ?? false, scope);
}

function fresh(fields: readonly Field[], binding: Binding): PlanColumn[] {
  return fields.map(({ name, type }) => binding.newColumn(name, type));
}

export function bindSystemRelation(relation: SystemRelation, alias: Alias, scope: Scope, isStored = false): Source {
  const { binding } = scope;
  binding.reachesOut = true;
  if (relation.schema === 'sys') binding.readsSystem = true;
  else binding.readsCatalog = true;
  const collation = relation.schema === 'sys' ? undefined : 'C';
  const columns = relation.fields.map(({ name, type }) => binding.newDeclared({ name, type, collation }));
  const source = sourceOver(
    { kind: 'systemScan', relation, isStored, positions: [...columns.keys()], columns },
    alias,
    scope,
  );
  const { tableOid } = relation;
  if (tableOid === undefined) return source;
  const presence = reference(columns[0]);
  return {
    ...source,
    ranges: [{ ...source.ranges[0], presence, tableOid: () => oidWherePresent(presence, tableOid) }],
  };
}

export function bindOwnRelation(relation: Relation, alias: Alias, withPartitions: boolean, scope: Scope): Source {
  const guard = scope.binding.access.guard(relation);
  if (relation.kind !== 'index') guard.require(Privilege.SELECT);
  if (relation.kind === 'table') {
    const source = bindTable(relation, alias, withPartitions, scope, guard);
    guard.restrict('SELECT');
    return source;
  }
  if (relation.kind === 'view') {
    if (locksOn(alias, scope).length > 0) guard.require(Privilege.UPDATE);
    const source = expandView(relation, alias, scope);
    const [range] = source.ranges;
    if (!range.inner) {
      guard.watch(source.plan.columns);
      return source;
    }
    // The columns of a merged view have no ids of their own to watch.
    const values = range.values.map((column, position) => ({
      name: column.name,
      get value() {
        guard.read(position);
        return column.value;
      },
    }));
    return { ...source, ranges: [{ ...range, values }] };
  }
  if (relation.kind === 'sequence') return sourceOver(sequenceScan(relation.oid, scope.binding), alias, scope);
  throw new SqlError(SqlState.wrongObjectType, `cannot open relation "${relation.name}"`, {
    detail: 'This operation is not supported for indexes.',
  });
}

function sequenceScan(oid: number, binding: Binding): Plan {
  const callee = { routine: sequenceRow, types: { args: [Types.regclass], result: Types.record } };
  const calls = [{ callee, args: [constant(oid, Types.regclass)] }];
  return { kind: 'functionScan', calls, ordinality: false, columns: fresh(sequenceRow.outputs ?? [], binding) };
}

/** By position, with null for a hidden column. */
export function visibleNames(relation: Relation): (string | null)[] {
  if (relation.kind === 'table') return relation.columns.map((column) => (column.hidden ? null : column.name));
  return (relation.kind === 'view' ? relation.columns : (sequenceRow.outputs ?? [])).map((column) => column.name);
}

export function columnNamesOf(schema: Schema, relation: Oid): (string | null)[] {
  const object = schema.find(relation) as Relation | CompositeType;
  return object.kind === 'type' ? object.columns.map(({ name }) => name) : visibleNames(object);
}

/** A column for each of the table's, hidden ones too. */
export function tableColumns(table: Table, { binding }: Scope): PlanColumn[] {
  const { schema } = binding.env;
  // The type of a dropped column may be gone.
  const columns = table.columns.map(({ name, type, collation }) =>
    binding.newDeclared({ name, type: schema.findType(type) ?? Types.unknown, collation }),
  );
  // A partition's own primary key need not be the key that orders it.
  const primary = schema.indexesOf(table).find(({ constraint, timing }) => constraint === 'primary' && !timing);
  const key = primary && positionsIn(primary.parts).map((position) => columns[position].id);
  const numbers = attributeNumbers(table);
  table.columns.forEach(({ typmod }, position) => {
    const origin = { table: table.oid, attributeNumber: numbers[position] };
    binding.sources[columns[position].id] = { typmod, origin, key };
  });
  return columns;
}

export function bindTable(
  table: Table,
  alias: Alias,
  withPartitions: boolean,
  scope: Scope,
  guard: Guard,
): Source & { readonly target: Target } {
  const { binding } = scope;
  if (table.materialized?.isPopulated === false && !binding.trace) {
    throw new SqlError(
      SqlState.objectNotInPrerequisiteState,
      `materialized view "${table.name}" has not been populated`,
      {
        hint: 'Use the REFRESH MATERIALIZED VIEW command.',
      },
    );
  }
  binding.reads.add(table);
  if (table.partitioning) binding.countPartitions(leavesOf(binding.env.schema, table).length);
  // The optimiser will bind the table's index expressions, so count their nodes against the statement now.
  for (const { predicate, parts } of binding.env.schema.indexesOf(table)) {
    for (const stored of [predicate, ...expressionsIn(parts)])
      if (stored) binding.countNodes(sizeOfTree(stored.tree) / 4);
  }
  // Whether a partial index applies depends on the values that the query compares with.
  if (binding.env.schema.indexesOf(table).some((index) => index.predicate)) binding.parameters.stopLifting();
  const columns = tableColumns(table, scope);
  const positions = columns.map((_, position) => position);
  const plan: Plan =
    table.partitioning && !withPartitions
      ? { kind: 'values', rows: [], columns }
      : { kind: 'scan', table, alias: alias.aliasname ?? table.name, positions, reverse: false, columns };
  const target = { table, row: columns.map(({ id }) => id) };
  const range = {
    ...rangeOverTable(table, columns, alias, scope),
    presence: reference(columns[table.key[0]]),
    target,
  };
  binding.access.guards.set(target, guard.watch(columns));
  return { plan: guard.protect(plan, range), ranges: [range], target };
}

export function expandView(view: View, alias: Alias, scope: Scope): Source {
  const { binding } = scope;
  if (binding.views.includes(view)) {
    throw new SqlError(
      SqlState.invalidObjectDefinition,
      `infinite recursion detected in rules for relation "${view.name}"`,
    );
  }
  binding.views.push(view);
  binding.usesDefinitions = true;
  const root = Scope.root(binding);
  const node = new StoredQueryNodes(root).query(view.query.tree);
  const names = visibleNames(view);
  const locks = locksOn(alias, scope);
  const { plan, ranges } = binding.access.within(view, () =>
    locks.length > 0
      ? bindLockedQuery(node, names, locks, alias, root, scope)
      : derivedSource(bindQuery(node, root), names, alias, scope),
  );
  binding.views.pop();
  return {
    plan: view.securityBarrier ? barrier(plan, binding) : plan,
    ranges: [keepingNames(ranges[0], view, names, alias)],
  };
}
