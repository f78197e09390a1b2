// What holds values of a type, and what must follow when the fields of a record type change.

import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { attributesOf, declaresType, memberOidsOf, typeOidOf, typeOidsOf } from '../../sql/schema/declared-types.ts';
import { expressionsIn, positionsIn } from '../../sql/schema/edges.ts';
import type { Index, Oid, SchemaObject, Table, TypeDeclaration } from '../../sql/schema/objects.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { someNodeIn } from '../../sql/schema/tree-walk.ts';
import { builtinTypeByOid } from '../../sql/types/registry/builtin.ts';
import { checkClasses } from './access-methods.ts';
import { describe, whole } from './dependencies.ts';
import type { SchemaEdit } from './edit.ts';
import { rewriteTables } from './table-rows.ts';

export interface Holders {
  /** The type itself, and every type that has it as a member at any depth. */
  readonly types: ReadonlySet<Oid>;
  readonly columns: readonly { readonly table: Table; readonly position: number }[];
  /** Every object that names one of the types. */
  readonly users: ReadonlySet<SchemaObject>;
}

export function* holdersOf(schema: Schema, declaration: TypeDeclaration): Task<Holders> {
  const types = new Set(typeOidsOf(declaration));
  const users = new Set<SchemaObject>();
  for (const oid of types) {
    for (const user of schema.dependentsOn(oid)) {
      users.add(user);
      const members = declaresType(user) ? memberOidsOf(user) : [];
      if (members.includes(oid)) for (const holder of typeOidsOf(user)) types.add(holder);
      if (sliceOver(5 + members.length)) yield;
    }
  }
  const columns: Holders['columns'][number][] = [];
  for (const table of users) {
    if (table.kind !== 'table') continue;
    for (const [position, { type }] of table.columns.entries()) if (types.has(type)) columns.push({ table, position });
    if (sliceOver(table.columns.length >> 2)) yield;
  }
  return { types, columns, users };
}

export function heldBy(declaration: TypeDeclaration, { table, position }: Holders['columns'][number]): SqlError {
  const column = `column "${table.name}.${table.columns[position].name}"`;
  return new SqlError(
    SqlState.featureNotSupported,
    declaration.kind === 'type'
      ? `cannot alter type "${declaration.name}" because ${column} uses it`
      : `cannot alter table "${declaration.name}" because ${column} uses its row type`,
  );
}

/** Runs at the end of every command, since a record type changes by many: ALTER TYPE, ALTER TABLE, a cascading DROP. */
export function* followTypeChanges(edit: SchemaEdit): Task {
  for (const [oid, before] of [...edit.originals]) {
    const after = edit.schema.find(oid);
    if (!declaresType(after)) continue;
    if (sliceOver(5)) yield;
    if (declaresType(before)) yield* followChange(edit, before, after);
    // Making a type refuses one that is too deep, or that is a member of itself.
    else if (!memberOidsOf(after).every(builtinTypeByOid)) edit.schema.type(typeOidOf(after));
  }
}

function* followChange(edit: SchemaEdit, before: TypeDeclaration, after: TypeDeclaration): Task {
  const { schema } = edit;
  if (!('columns' in before && 'columns' in after) || before.columns === after.columns) return;
  const [old = [], current = []] = [before, after].map(attributesOf);
  const remaining = new Set(current.map(({ position }) => position));
  const kept = old.filter(({ position }) => remaining.has(position));
  const keepsFields = kept.every(({ position, type, typmod }, i) => {
    const now = current[i];
    return now.position === position && now.type === type && now.typmod === typmod;
  });
  if (keepsFields && kept.length === old.length && kept.length === current.length) return;
  const holders = yield* holdersOf(schema, after);
  for (const oid of holders.types) {
    schema.type(oid);
    if (sliceOver()) yield;
  }
  const hasNewValue =
    after.kind === 'table' &&
    current.slice(kept.length).some(({ position }) => {
      const { default: initial, generated, sequence } = after.columns[position];
      return initial ?? generated ?? sequence;
    });
  if ((!keepsFields || hasNewValue) && holders.columns.length > 0) throw heldBy(after, holders.columns[0]);
  if (!keepsFields) yield* refuseConstants(edit, after, holders);
  const stale = new Set<Table>();
  const readsWholeRow = (index: Index): boolean => someNodeIn(index, ({ kind }) => kind === 'wholeRow');
  if (after.kind === 'table' && schema.indexesOf(after).some(readsWholeRow)) stale.add(after);
  for (const holder of holders.columns) {
    yield* edit.lock(holder.table);
    if (hasStaleKeys(schema, after, holder, kept.length < old.length)) stale.add(holder.table);
    if (sliceOver(20)) yield;
  }
  for (const table of stale) edit.ownership.waive(table);
  yield* rewriteTables(edit, [...stale], (row) => row);
}

/** A constant in a definition is kept in the stored form of the fields as they were. */
function* refuseConstants(edit: SchemaEdit, declaration: TypeDeclaration, { types, users }: Holders): Task {
  for (const user of users) {
    if (someNodeIn(user, (node) => node.kind === 'constant' && node.value !== null && types.has(node.type))) {
      const message = `cannot alter the fields of "${declaration.name}" because ${describe(whole(user), edit.names)} has a constant of that type`;
      throw new SqlError(SqlState.featureNotSupported, message);
    }
    if (sliceOver(20)) yield;
  }
}

/** A new field changes no key that is the value itself, but may change one that is computed from it. */
function hasStaleKeys(
  schema: Schema,
  declaration: TypeDeclaration,
  holder: Holders['columns'][number],
  hasLostField: boolean,
): boolean {
  const { table, position } = holder;
  if (positionsIn(table.partitioning?.key ?? []).includes(position)) throw heldBy(declaration, holder);
  const indexes = schema.indexesOf(table);
  for (const { parts, method } of indexes) checkClasses(schema, table, parts, method);
  return indexes.some(
    ({ parts, predicate }) =>
      (hasLostField && positionsIn(parts).includes(position)) ||
      [...expressionsIn(parts), predicate].some((expression) => expression?.columns.includes(position)),
  );
}
