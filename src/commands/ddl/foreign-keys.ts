// Defining foreign keys.

import type { Constraint } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { isPause, spend, type Task } from '../../base/task.ts';
import { identifies, isKey } from '../../executor/schema/indexes.ts';
import { newestRows } from '../../executor/write/newest-rows.ts';
import { type Reference, referencesFrom } from '../../executor/write/reference.ts';
import { asParentValues, castToParent } from '../../executor/write/reference-casts.ts';
import { hasParent, missingParent } from '../../executor/write/reference-checks.ts';
import { needsParent } from '../../executor/write/reference-events.ts';
import { requireColumns, requireRelation } from '../../sql/bind/command-names.ts';
import { namesOf } from '../../sql/bind/command-syntax.ts';
import { findCast } from '../../sql/functions/lookup/casts.ts';
import type { ForeignKey, ReferentialAction, Table } from '../../sql/schema/objects.ts';
import { leavesOf } from '../../sql/schema/partitions.ts';
import { hasColumnPrivilege, Privilege, permissionDenied } from '../../sql/schema/privileges.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { SchemaEdit } from './edit.ts';
import { checkIndexWidth } from './indexes.ts';
import { chooseConstraintName } from './naming.ts';
import { checkReferencePersistence } from './temporary.ts';

const ACTIONS: Record<string, ReferentialAction> = {
  a: 'no action',
  r: 'restrict',
  c: 'cascade',
  n: 'set null',
  d: 'set default',
};

const IN_KEY = ' referenced in foreign key constraint';

export function timingOf({
  deferrable,
  initdeferred,
}: Pick<Constraint, 'deferrable' | 'initdeferred'>): ForeignKey['timing'] {
  if (initdeferred) return 'deferred';
  return deferrable ? 'deferrable' : 'immediate';
}

/** For a check or a foreign key. */
export function enforcementOf({
  is_enforced,
  skip_validation,
}: Constraint): Pick<ForeignKey, 'unchecked' | 'unenforced'> {
  return is_enforced ? { unchecked: skip_validation } : { unchecked: true, unenforced: true };
}

export function* addForeignKey(edit: SchemaEdit, table: Table, constraint: Constraint): Task {
  if (constraint.fk_with_period || constraint.pk_with_period)
    throw unsupported('PERIOD in foreign keys', constraint.location);
  const parent = requireRelation(edit.names, constraint.pktable);
  if (parent.kind !== 'table' || parent.materialized)
    throw new SqlError(SqlState.wrongObjectType, `referenced relation "${parent.name}" is not a table`);
  checkReferencePersistence(edit.table(table), parent);
  const names = namesOf(constraint.fk_attrs);
  checkIndexWidth(Math.max(names.length, constraint.pk_attrs?.length ?? 0, constraint.fk_del_set_cols?.length ?? 0));
  const key: ForeignKey = {
    oid: edit.newOid(),
    name: chooseConstraintName(edit.schema, table, constraint.conname, names, 'fkey'),
    columns: requireColumns(table, names, IN_KEY),
    parent: parent.oid,
    parentColumns: referencedColumns(edit.schema, parent, namesOf(constraint.pk_attrs)),
    matchFull: constraint.fk_matchtype === 'f',
    onUpdate: ACTIONS[constraint.fk_upd_action ?? 'a'],
    onDelete: ACTIONS[constraint.fk_del_action ?? 'a'],
    resetOnDelete: constraint.fk_del_set_cols && [
      ...new Set(requireColumns(table, namesOf(constraint.fk_del_set_cols), IN_KEY)),
    ],
    timing: timingOf(constraint),
    ...enforcementOf(constraint),
  };
  if (!key.parentColumns.every((position) => hasColumnPrivilege(edit.names, parent, position, Privilege.REFERENCES)))
    throw permissionDenied(parent);
  checkKeyCount(edit.schema, table, parent);
  checkColumns(table, key);
  checkKeyTypes(edit.schema, table, key);
  yield* edit.lock(parent);
  const child = edit.changeTable(table, ({ foreignKeys }) => ({ foreignKeys: [...foreignKeys, key] }));
  if (!key.unchecked) yield* validateForeignKey(edit, child, key);
}

/** Writing a row goes through all the keys of its table, and to it, without a pause. */
function checkKeyCount(schema: Schema, table: Table, parent: Table): void {
  const keys = schema.referencing(parent).flatMap(({ foreignKeys }) => foreignKeys);
  spend(keys.length >> 2);
  const count = 1 + Math.max(table.foreignKeys.length, keys.filter((key) => key.parent === parent.oid).length);
  if (count <= LIMITS.foreignKeysPerTable) return;
  throw overLimit('the number of foreign keys of one table, or to one', count, LIMITS.foreignKeysPerTable);
}

function invalidKey(message: string): SqlError {
  return new SqlError(SqlState.invalidForeignKey, message);
}

function deferrableKey(kind: string, { name }: Table): SqlError {
  return new SqlError(
    SqlState.objectNotInPrerequisiteState,
    `cannot use a deferrable ${kind} for referenced table "${name}"`,
  );
}

function referencedColumns(schema: Schema, parent: Table, names: readonly string[]): number[] {
  const indexes = schema.indexesOf(parent);
  if (names.length === 0) {
    const primary = indexes.find((index) => index.constraint === 'primary');
    if (primary?.timing) throw deferrableKey('primary key', parent);
    if (primary?.method)
      throw invalidKey('foreign key must use PERIOD when referencing a primary key using WITHOUT OVERLAPS');
    if (primary) return primary.parts.flatMap((part) => ('column' in part ? part.column : []));
    throw new SqlError(SqlState.undefinedObject, `there is no primary key for referenced table "${parent.name}"`);
  }
  const columns = requireColumns(parent, names, IN_KEY);
  if (new Set(columns).size < columns.length)
    throw invalidKey('foreign key referenced-columns list must not contain duplicates');
  if (indexes.some((index) => identifies(index, columns))) return columns;
  if (indexes.some((index) => isKey(index) && index.timing && identifies({ ...index, unique: true }, columns)))
    throw deferrableKey('unique constraint', parent);
  throw invalidKey(`there is no unique constraint matching given keys for referenced table "${parent.name}"`);
}

function checkColumns(table: Table, { columns, parentColumns, resetOnDelete, onUpdate, onDelete }: ForeignKey): void {
  if (columns.length !== parentColumns.length) {
    throw invalidKey('number of referencing and referenced columns for foreign key disagree');
  }
  if (new Set(columns).size < columns.length) throw unsupported('a foreign key that names a column twice');
  const stray = resetOnDelete?.find((position) => !columns.includes(position));
  if (stray !== undefined) {
    const message = `column "${table.columns[stray].name}" referenced in ON DELETE SET action must be part of foreign key`;
    throw new SqlError(SqlState.invalidColumnReference, message);
  }
  const assigns =
    onUpdate === 'cascade' || onUpdate.startsWith('set') ? 'ON UPDATE' : onDelete.startsWith('set') && 'ON DELETE';
  if (assigns && columns.some((position) => table.columns[position].generated !== undefined)) {
    throw new SqlError(
      SqlState.syntaxError,
      `invalid ${assigns} action for foreign key constraint containing generated column`,
    );
  }
}

/** The two sides order their values alike, or the child's can be cast to the parent's. */
export function checkKeyTypes(schema: Schema, table: Table, key: ForeignKey): void {
  const parent = schema.get('table', key.parent);
  for (const [slot, position] of key.columns.entries()) {
    const sides = [table.columns[position], parent.columns[key.parentColumns[slot]]];
    const [from, to] = sides.map((column) => schema.type(column.type));
    if (from.order === to.order || castToParent(from, to)) continue;
    if (findCast(from, to, 'implicit') || (from.category === 'D' && findCast(to, from, 'implicit')))
      throw unsupported(`a foreign key from ${from.sqlName} to ${to.sqlName}`);
    throw new SqlError(SqlState.datatypeMismatch, `foreign key constraint "${key.name}" cannot be implemented`, {
      detail:
        `Key columns "${sides[0].name}" of the referencing table and "${sides[1].name}" of the referenced table ` +
        `are of incompatible types: ${from.sqlName} and ${to.sqlName}.`,
    });
  }
}

/** Checks the rows of `within`, which is the key's own table or one of its partitions. Both sides are locked. */
export function* validateForeignKey(edit: SchemaEdit, child: Table, { name }: ForeignKey, within = child): Task {
  const { frame, schema } = edit;
  const reference = referencesFrom(schema, edit.table(child)).find(({ key }) => key.name === name) as Reference;
  for (const leaf of leavesOf(schema, edit.table(within))) {
    for (const row of newestRows(edit, leaf, 30)) {
      if (isPause(row)) {
        yield row;
        continue;
      }
      const values = reference.key.columns.map((position) => row[position]);
      if (
        needsParent(frame, reference, leaf, values) &&
        !(yield* hasParent(frame, reference, asParentValues(frame, reference.casts, values)))
      ) {
        throw missingParent(frame, reference, leaf, values);
      }
    }
  }
}
