// Where a new object goes and what it is called, with the names that PostgreSQL would make up.

import type { RangeVar } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import { isTemporary } from '../../base/temporary.ts';
import { resolveNamespace } from '../../sql/bind/command-names.ts';
import type { Oid, Table } from '../../sql/schema/objects.ts';
import { familyOf, lineageOf } from '../../sql/schema/partitions.ts';
import { type Schema, TEMPORARY_NAMESPACE, TEMPORARY_SCHEMA } from '../../sql/schema/schema.ts';
import type { SchemaEdit } from './edit.ts';

const NAME_BYTES = 63;

export interface Place {
  readonly namespace: Oid;
  readonly name: string;
}

export function placeOf(edit: SchemaEdit, range: RangeVar | undefined): Place {
  const { names } = edit;
  const { catalogname, schemaname, relname = '', relpersistence, location } = range ?? {};
  if (catalogname !== undefined && catalogname !== names.context.databaseName) {
    throw unsupported('cross-database references', location);
  }
  const path = relpersistence === 't' ? [TEMPORARY_SCHEMA] : names.searchPath;
  const name = schemaname ?? path.find((each) => each === TEMPORARY_SCHEMA || names.schema.namespace(each));
  if (name === undefined) throw new SqlError(SqlState.invalidSchemaName, 'no schema has been selected to create in');
  const namespace = name === TEMPORARY_SCHEMA ? TEMPORARY_NAMESPACE : resolveNamespace(names, name).oid;
  if (relpersistence === (isTemporary(namespace) ? 'u' : 't')) {
    const message = isTemporary(namespace)
      ? 'only temporary relations may be created in temporary schemas'
      : 'cannot create temporary relation in non-temporary schema';
    throw new SqlError(SqlState.invalidTableDefinition, message, { location });
  }
  edit.createIn(namespace);
  return { namespace, name: relname };
}

/** True if the name is free. If it is not, `ifNotExists` makes that a notice rather than an error. */
export function claimRelationName(edit: SchemaEdit, { namespace, name }: Place, ifNotExists = false): boolean {
  const { schema } = edit;
  if (!schema.relation(namespace, name) && schema.typeNamed(namespace, name)?.form !== 'composite') return true;
  if (!ifNotExists) throw new SqlError(SqlState.duplicateTable, `relation "${name}" already exists`);
  edit.notice(`relation "${name}" already exists, skipping`, SqlState.duplicateTable);
  return false;
}

/** In PostgreSQL a table or view is a type too, so it shares its names with the types. */
export function claimTypeName({ schema }: SchemaEdit, { namespace, name }: Place): void {
  if (schema.declarationNamed(namespace, name)) {
    throw new SqlError(SqlState.duplicateObject, `type "${name}" already exists`);
  }
}

/** `first_second_label`, where the longer of the two names gives way until it all fits. */
export function composeName(first: string, second: readonly string[], label: string): string {
  const whole = [first, ...second, label].join('_');
  if (Buffer.byteLength(whole) <= NAME_BYTES) return whole;
  const parts = (second.length > 0 ? [first, second.join('_')] : [first]).map((part) => Buffer.from(part));
  const lengths = parts.map((part) => Math.min(part.length, NAME_BYTES));
  const room = NAME_BYTES - label.length - parts.length;
  while (lengths[0] + (lengths[1] ?? 0) > room) lengths[lengths[0] > (lengths[1] ?? 0) ? 0 : 1]--;
  // Streaming holds back a character that was cut in two.
  const cut = parts.map((part, i) => new TextDecoder().decode(part.subarray(0, lengths[i]), { stream: true }));
  return [...cut, label].join('_');
}

export function firstFree(
  table: Pick<Table, 'name'>,
  columns: readonly string[],
  label: string,
  isTaken: (name: string) => boolean,
): string {
  let name = composeName(table.name, columns, label);
  for (let attempt = 1; isTaken(name); attempt++) {
    spend(5);
    name = composeName(table.name, columns, `${label}${attempt}`);
  }
  return name;
}

export function chooseRelationName(schema: Schema, table: Table, columns: readonly string[], label: string): string {
  const constraints = constraintNames(schema, table);
  const isTaken = (name: string): boolean =>
    schema.relation(table.namespace, name) !== undefined || constraints.has(name);
  return firstFree(table, columns, label, isTaken);
}

function constraintNames(schema: Schema, table: Table): Set<string> {
  const current = schema.get('table', table.oid);
  const related = [...lineageOf(schema, current), ...familyOf(schema, current)];
  const constraints = related.flatMap(({ checks, foreignKeys }) => [...checks, ...foreignKeys]);
  const keys = schema.indexesOf(table).filter((index) => index.constraint);
  spend(related.length + constraints.length);
  const names = new Set([...constraints, ...keys].map(({ name }) => name));
  for (const { notNull } of current.columns) if (notNull) names.add(notNull.name);
  spend(current.columns.length >> 1);
  return names;
}

export function claimConstraintName(schema: Schema, table: Table, name: string): string {
  if (!constraintNames(schema, table).has(name)) return name;
  throw new SqlError(SqlState.duplicateObject, `constraint "${name}" for relation "${table.name}" already exists`);
}

export function chooseConstraintName(
  schema: Schema,
  table: Table,
  given: string | undefined,
  columns: readonly string[],
  label: string,
): string {
  if (given !== undefined) return claimConstraintName(schema, table, given);
  const taken = constraintNames(schema, table);
  return firstFree(table, columns, label, (name) => taken.has(name) || schema.hasConstraint(table.namespace, name));
}
