// Making a table a partition of another, and a table of its own again.

import type { PartitionCmd } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { referencesTo } from '../../executor/write/reference.ts';
import { belongsIn, targetOf } from '../../executor/write/target.ts';
import { fieldsOf } from '../../executor/write/violations.ts';
import { asKind, findColumn, requireRelation, requireTable } from '../../sql/bind/command-names.ts';
import {
  type Check,
  type Column,
  type Index,
  type NamedConstraint,
  type PartitionBound,
  type Table,
  visiblePositions,
} from '../../sql/schema/objects.ts';
import { familyOf, lineageOf } from '../../sql/schema/partitions.ts';
import type { StoredExpression, StoredQuery } from '../../sql/schema/tree.ts';
import { moveColumns, moveColumnsOf } from '../../sql/schema/tree-walk.ts';
import type { SchemaEdit } from './edit.ts';
import { validateForeignKey } from './foreign-keys.ts';
import { inheritIndex, isDefinedAs, moveIndex, moveSource, refuseInTransactionBlock } from './indexes.ts';
import { checkFamilySize, readBound } from './partition-bounds.ts';
import { sequencesOwnedBy } from './sequences.ts';
import { findLeafWith, rewriteTables } from './table-rows.ts';
import { checkPartitionPersistence } from './temporary.ts';
import { checkTriggersToAttach } from './triggers.ts';

/** For a table that already has the columns and the key of `parent`. */
export function* joinParent(edit: SchemaEdit, parent: Table, table: Table, bound: PartitionBound): Task {
  const { schema } = edit;
  const partition = edit.changeTable(table, () => ({ partitionOf: { parent: parent.oid, bound } }));
  checkFamilySize(schema, parent, partition);
  const fallback = schema.partitionsOf(parent).find((sibling) => sibling.partitionOf?.bound.kind === 'default');
  const crowded = fallback && fallback !== partition && (yield* findStrayRow(edit, fallback));
  if (!crowded) return;
  const message = `updated partition constraint for default partition "${crowded.name}" would be violated by some row`;
  throw new SqlError(SqlState.checkViolation, message, fieldsOf(edit.frame, crowded));
}

export function* inheritIndexes(edit: SchemaEdit, parent: Table, partition: Table): Task {
  for (const index of edit.schema.indexesOf(parent)) yield* inheritIndex(edit, partition, index);
}

function* findStrayRow(edit: SchemaEdit, partition: Table): Task<Table | undefined> {
  const target = yield* targetOf(edit.names, edit.table(partition));
  return yield* findLeafWith(edit, partition, 10, function* (row) {
    return !(yield* belongsIn(edit.frame, target, row));
  });
}

export function* attachPartition(edit: SchemaEdit, parent: Table, { name, bound: spec = {} }: PartitionCmd): Task {
  const { schema } = edit;
  requirePartitioned(parent);
  const table = requireTable(edit.names, name);
  edit.ownership.require(table);
  checkPartitionPersistence('attach', table.namespace, parent);
  if (table.partitionOf) throw new SqlError(SqlState.wrongObjectType, `"${table.name}" is already a partition`);
  const lineage = lineageOf(schema, parent);
  if (lineage.includes(table)) throw new SqlError(SqlState.duplicateTable, 'circular inheritance not allowed');
  yield* edit.lock(table);
  const bound = yield* readBound(edit, parent, table.name, spec);
  const sources = matchColumns(parent, table);
  yield* checkTriggersToAttach(schema, parent, table);
  const originals = familyOf(schema, table);
  const isLaidOut = hasLayoutOf(parent, table, sources);
  yield* adoptLayout(edit, parent, table, sources);
  dropInherited(edit, lineage, edit.table(table));
  if (!isLaidOut) yield* rewriteUnder(edit, parent, originals, sources);
  yield* joinParent(edit, parent, table, bound);
  const stray = yield* findStrayRow(edit, table);
  if (stray) {
    const message = `partition constraint of relation "${stray.name}" is violated by some row`;
    throw new SqlError(SqlState.checkViolation, message, fieldsOf(edit.frame, stray));
  }
  yield* inheritIndexes(edit, parent, table);
  for (const member of lineage) {
    for (const key of member.foreignKeys) {
      if (key.unenforced) continue;
      yield* edit.lock(schema.get('table', key.parent));
      yield* validateForeignKey(edit, member, key, table);
    }
  }
}

/** Every partition already has an index that serves the parent's, so this only settles which. */
export function attachIndex(edit: SchemaEdit, parent: Index, { name }: PartitionCmd): void {
  const { schema } = edit;
  const index = asKind(requireRelation(edit.names, name), 'index');
  const table = schema.get('table', index.table);
  const message = `cannot attach index "${index.name}" as a partition of index "${parent.name}"`;
  const refusal = (detail: string): SqlError =>
    new SqlError(SqlState.objectNotInPrerequisiteState, message, { detail });
  const serving = schema.indexesOf(table).find((sibling) => sibling.parent === parent.oid);
  if (!serving) throw refusal(`Index "${index.name}" is not an index on any partition of the other's table.`);
  if (serving !== index) {
    if (!serving.awaits) throw refusal(`Another index is already attached for partition "${table.name}".`);
    if (index.parent && !index.awaits) throw refusal(`Index "${index.name}" is already attached to another index.`);
    if (!isDefinedAs({ ...index, constraint: parent.constraint && index.constraint }, parent))
      throw new SqlError(SqlState.invalidObjectDefinition, message, { detail: 'The index definitions do not match.' });
    edit.put({ ...serving, parent: index.parent, awaits: index.parent ? serving.awaits : undefined });
  }
  edit.put({ ...index, parent: parent.oid, awaits: undefined });
}

function* rewriteUnder(edit: SchemaEdit, parent: Table, originals: readonly Table[], sources: readonly number[]): Task {
  // The primary key comes first, since it answers for rows with equal keys.
  const primary = edit.schema.indexesOf(parent).find((index) => index.constraint === 'primary');
  const isKeyed = parent.columns[parent.key[0]].hidden === undefined;
  if (primary && isKeyed) yield* inheritIndex(edit, originals[0], primary);
  yield* rewriteTables(edit, originals, (row) => sources.map((source) => row[source] ?? null));
}

function mismatch(message: string, detail?: string): SqlError {
  return new SqlError(SqlState.datatypeMismatch, message, { detail });
}

/** For each column of the parent, its position in the table, or -1 if it is hidden. */
function matchColumns(parent: Table, table: Table): number[] {
  const extra = table.columns.find((column) => !column.hidden && findColumn(parent, column.name) < 0);
  if (extra) {
    const message = `table "${table.name}" contains column "${extra.name}" not found in parent "${parent.name}"`;
    throw mismatch(message, 'The new partition may contain only the columns present in parent.');
  }
  return parent.columns.map(({ name, hidden, type, typmod, collation, notNull, generated }) => {
    if (hidden) return -1;
    const position = findColumn(table, name);
    const own = table.columns[position];
    if (!own) throw mismatch(`child table is missing column "${name}"`);
    if (own.identity) {
      const message = `table "${table.name}" being attached contains an identity column "${name}"`;
      throw new SqlError(SqlState.objectNotInPrerequisiteState, message);
    }
    if (own.type === type && own.collation !== collation) {
      const message = `child table "${table.name}" has different collation for column "${name}"`;
      throw new SqlError(SqlState.collationMismatch, message);
    }
    if (own.type !== type || own.typmod !== typmod)
      throw mismatch(`child table "${table.name}" has different type for column "${name}"`);
    if (notNull && !own.notNull)
      throw mismatch(`column "${name}" in child table "${table.name}" must be marked NOT NULL`);
    if (notNull && own.notNull && isWeaker(own.notNull, notNull)) throw conflicting(own.notNull, table);
    if ((generated === undefined) !== (own.generated === undefined)) {
      throw mismatch(
        `column "${name}" in child table must ${generated === undefined ? 'not ' : ''}be a generated column`,
      );
    }
    return position;
  });
}

function hasLayoutOf(parent: Table, table: Table, sources: readonly number[]): boolean {
  if (parent.columns.length !== table.columns.length || parent.key.join() !== table.key.join()) return false;
  return parent.columns.every(({ hidden, type }, position) => {
    const own = table.columns[position];
    return hidden ? own.hidden === hidden && own.type === type : sources[position] === position;
  });
}

function isInOrder(positions: readonly number[]): boolean {
  return positions.every((position, i) => i === 0 || positions[i - 1] < position);
}

/**
 * Stores the columns of the table and its partitions in the parent's places, and tells all that knows them by position.
 * Users go on seeing them in the order that they had.
 */
function* adoptLayout(edit: SchemaEdit, parent: Table, table: Table, sources: readonly number[]): Task {
  const { schema } = edit;
  const move = (position: number): number => sources.indexOf(position);
  const moved = (stored: StoredExpression | undefined): StoredExpression | undefined =>
    stored && moveColumns(stored, move);
  for (const member of familyOf(schema, table)) {
    const order = visiblePositions(member).map(move);
    edit.changeTable(member, ({ columns, columnAcls, checks, partitioning, foreignKeys }) => ({
      columnAcls: columnAcls && { ...sources.map((source) => columnAcls[source]) },
      columns: sources.map((source, position) => {
        const own = columns[source];
        return inheritedColumn(own && { ...own, generated: moved(own.generated) }, parent.columns[position]);
      }),
      checks: checks.map((check) => ({ ...check, expression: moveColumns(check.expression, move) })),
      declaredOrder: isInOrder(order) ? undefined : order,
      key: parent.key,
      partitioning: partitioning && {
        ...partitioning,
        key: partitioning.key.map((source) => moveSource(source, move)),
      },
      foreignKeys: foreignKeys.map((key) => ({
        ...key,
        columns: key.columns.map(move),
        resetOnDelete: key.resetOnDelete?.map(move),
      })),
    }));
    for (const index of schema.indexesOf(member)) edit.put(moveIndex(index, move));
    for (const sequence of sequencesOwnedBy(schema, member))
      edit.put({ ...sequence, ownedBy: sequence.ownedBy && moveSource(sequence.ownedBy, move) });
    for (const child of schema.referencing(member)) {
      edit.changeTable(child, ({ foreignKeys }) => ({
        foreignKeys: foreignKeys.map((key) =>
          key.parent === member.oid ? { ...key, parentColumns: key.parentColumns.map(move) } : key,
        ),
      }));
    }
    for (const view of schema.dependentsOn(member.oid)) {
      const follow = (query: StoredQuery): StoredQuery => moveColumnsOf(member.oid, query, move);
      edit.ownership.waive(view);
      if (view.kind === 'view') edit.put({ ...view, query: follow(view.query) });
      if (view.kind === 'table' && view.materialized)
        edit.put({ ...view, materialized: { ...view.materialized, query: follow(view.materialized.query) } });
      if (view.kind === 'trigger' && view.relation === member.oid)
        edit.put({ ...view, columns: view.columns?.map(move), when: moved(view.when) });
      if (view.kind === 'routine' && view.atomic) {
        const statements = view.atomic.statements.map((one) =>
          'query' in one ? { ...one, query: follow(one.query) } : one,
        );
        edit.put({ ...view, atomic: { ...view.atomic, statements } });
      }
      if (view.kind === 'statistics')
        edit.put({ ...view, sources: view.sources.map((source) => moveSource(source, move)) });
      if (view.kind === 'policy')
        edit.put({ ...view, using: view.using && follow(view.using), check: view.check && follow(view.check) });
      if (sliceOver()) yield;
    }
  }
}

function requirePartitioned({ partitioning, name }: Table): void {
  if (!partitioning) throw new SqlError(SqlState.wrongObjectType, `table "${name}" is not partitioned`);
}

function inheritedColumn(own: Column | undefined, parent: Column): Column {
  if (!own) return parent;
  return parent.identity ? { ...own, default: undefined, identity: parent.identity, sequence: parent.sequence } : own;
}

/** Whether a table's own constraint promises less than the one that it would inherit. */
function isWeaker(own: Omit<Check, 'expression'>, inherited: Omit<Check, 'expression'>): boolean {
  return !!(own.noInherit || (own.unchecked && !inherited.unchecked) || (own.unenforced && !inherited.unenforced));
}

function conflicting({ name }: NamedConstraint, table: Table): SqlError {
  const message = `constraint "${name}" of child table "${table.name}" is NO INHERIT, NOT VALID or NOT ENFORCED`;
  return new SqlError(SqlState.invalidObjectDefinition, message);
}

/** The table must have the checks of its new parents. From now on theirs stand for its own, and for like foreign keys. */
function dropInherited(edit: SchemaEdit, lineage: readonly Table[], table: Table): void {
  const checks = lineage.flatMap((member) => member.checks);
  for (const inherited of checks) {
    const { name, expression } = inherited;
    const own = table.checks.find((check) => check.name === name);
    if (!own) throw mismatch(`child table is missing constraint "${name}"`);
    if (JSON.stringify(own.expression.tree) !== JSON.stringify(expression.tree)) {
      throw mismatch(`child table "${table.name}" has different definition for check constraint "${name}"`);
    }
    if (isWeaker(own, inherited)) throw conflicting(own, table);
  }
  const unnamed = (key: object): string =>
    JSON.stringify({ ...key, oid: 0, name: '', unchecked: undefined, comment: undefined });
  const keys = lineage.flatMap((member) => member.foreignKeys.map(unnamed));
  edit.changeTable(table, (current) => ({
    checks: current.checks.filter((own) => !checks.some(({ name }) => name === own.name)),
    foreignKeys: current.foreignKeys.filter((own) => !keys.includes(unnamed(own))),
  }));
}

export function* detachPartition(edit: SchemaEdit, parent: Table, { name, concurrent }: PartitionCmd): Task {
  const { schema } = edit;
  requirePartitioned(parent);
  if (concurrent) refuseInTransactionBlock(edit, 'ALTER TABLE ... DETACH CONCURRENTLY');
  const table = requireTable(edit.names, name);
  if (table.partitionOf?.parent !== parent.oid) {
    throw new SqlError(
      SqlState.undefinedTable,
      `relation "${table.name}" is not a partition of relation "${parent.name}"`,
    );
  }
  const lineage = lineageOf(schema, parent);
  const own = <Constraint extends NamedConstraint>(inherited: Constraint): Constraint => ({
    ...inherited,
    oid: edit.newOid(),
  });
  const detached = edit.put({
    ...table,
    partitionOf: undefined,
    columns: table.columns.map((column, position) =>
      column.notNull && parent.columns[position].notNull ? { ...column, notNull: own(column.notNull) } : column,
    ),
    checks: [...lineage.flatMap(({ checks }) => checks.map(own)), ...table.checks],
    foreignKeys: [...lineage.flatMap(({ foreignKeys }) => foreignKeys.map(own)), ...table.foreignKeys],
  });
  yield* edit.lock(detached);
  for (const index of schema.indexesOf(table)) edit.put({ ...index, parent: undefined, awaits: undefined });
  for (const [position, { identity }] of table.columns.entries()) {
    if (identity) yield* edit.changeColumn(detached, position, { identity: undefined, sequence: undefined });
  }
  for (const { child, key } of lineage.flatMap((member) => referencesTo(schema, member))) {
    if (key.unenforced) continue;
    yield* edit.lock(child);
    yield* validateForeignKey(edit, child, key);
  }
}
