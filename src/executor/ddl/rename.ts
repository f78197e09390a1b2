// RENAME and SET SCHEMA. Objects know each other by oid, so only stored text has to follow.

import type { AlterObjectSchemaStmt, RenameStmt } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { qualifiedName, quoteName } from '../../sql/schema/identifiers.ts';
import type { EnumType, Namespace, Relation, Table, View } from '../../sql/schema/objects.ts';
import { familyOf } from '../../sql/schema/partitions.ts';
import { changeConstraint, refuseOnly, requireConstraint } from './alter-table.ts';
import type { SchemaEdit } from './edit.ts';
import { asKind, findColumn, relationToAlter, requireColumns, requireEnum, resolveNamespace } from './lookup.ts';
import { claimNamespaceName } from './namespaces.ts';
import { claimConstraintName, claimRelationName, claimTypeName, type Place } from './naming.ts';
import { sequencesOwnedBy } from './sequences.ts';
import { dottedName, rangeOf } from './syntax.ts';
import { rewriteDefinitions } from './text-sites.ts';

export function* rename(edit: SchemaEdit, statement: RenameStmt): Task {
  const { renameType, subname = '', newname: name = '' } = statement;
  if (renameType === 'OBJECT_SCHEMA') return yield* renameNamespace(edit, resolveNamespace(edit.names, subname), name);
  const object =
    renameType === 'OBJECT_TYPE'
      ? requireEnum(edit.names, rangeOf(dottedName(statement.object)))
      : relationToAlter(edit, statement.relation, renamedKind(statement), statement.missing_ok);
  if (!object) return;
  if (object.kind === 'enum' || (renameType !== 'OBJECT_COLUMN' && renameType !== 'OBJECT_TABCONSTRAINT')) {
    yield* move(edit, object, { namespace: object.namespace, name });
  } else if (renameType === 'OBJECT_TABCONSTRAINT') {
    yield* renameConstraint(edit, asKind(object, 'table'), subname, name);
  } else if (object.kind === 'view') {
    const position = placeToRename(object, subname, name);
    edit.put({ ...object, columns: object.columns.with(position, { ...object.columns[position], name }) });
  } else {
    refuseOnly(edit, asKind(object, 'table'), !statement.relation?.inh);
    yield* renameColumn(edit, asKind(object, 'table'), subname, name);
  }
}

/** The kind of object that the statement starts with. */
export function renamedKind({ renameType, relationType }: RenameStmt): RenameStmt['renameType'] {
  if (renameType === 'OBJECT_TABCONSTRAINT') return 'OBJECT_TABLE';
  return renameType === 'OBJECT_COLUMN' ? relationType : renameType;
}

export function* setNamespace(edit: SchemaEdit, statement: AlterObjectSchemaStmt): Task {
  const { schema, names } = edit;
  const object =
    statement.objectType === 'OBJECT_TYPE'
      ? requireEnum(names, rangeOf(dottedName(statement.object)))
      : relationToAlter(edit, statement.relation, statement.objectType, statement.missing_ok);
  const namespace = resolveNamespace(names, statement.newschema ?? '').oid;
  if (!object || object.namespace === namespace) return;
  if (object.kind === 'index' || (object.kind === 'sequence' && object.ownedBy)) {
    throw unsupported(`moving ${object.kind} "${object.name}" to another schema without its table`);
  }
  const followers = object.kind === 'table' ? [...schema.indexesOf(object), ...sequencesOwnedBy(schema, object)] : [];
  for (const { oid, name } of [object, ...followers])
    yield* move(edit, schema.objects.get(oid) as Relation | EnumType, { namespace, name });
}

function* move(edit: SchemaEdit, object: Relation | EnumType, place: Place): Task {
  const { schema } = edit;
  if (object.kind !== 'enum') claimRelationName(edit, place);
  if (object.kind !== 'index' && object.kind !== 'sequence') claimTypeName(edit, place);
  if (object.kind === 'table') yield* edit.lock(object);
  const moved = edit.put({ ...object, ...place });
  const [from, to] = [object, moved].map(({ namespace }) => schema.get('namespace', namespace).name);
  if (object.kind === 'enum') {
    const type = (parts: string[]): string[] =>
      parts[0] === from && parts[1] === object.name ? [to, place.name] : parts;
    yield* rewriteDefinitions(edit, schema.objects.values(), object.name, { type });
  } else if (object.kind === 'sequence') {
    const sequence = (name: string): string =>
      name === qualifiedName(schema, object) ? qualifiedName(schema, moved) : name;
    yield* rewriteDefinitions(edit, schema.objects.values(), object.name, { sequence });
  }
}

function* renameNamespace(edit: SchemaEdit, namespace: Namespace, name: string): Task {
  claimNamespaceName(edit, name);
  edit.put({ ...namespace, name });
  const prefix = `${quoteName(namespace.name)}.`;
  yield* rewriteDefinitions(edit, edit.schema.objects.values(), namespace.name, {
    type: (parts) => (parts.length === 2 && parts[0] === namespace.name ? [name, parts[1]] : parts),
    sequence: (written) =>
      written.startsWith(prefix) ? `${quoteName(name)}.${written.slice(prefix.length)}` : written,
  });
}

function placeToRename(relation: Table | View, from: string, to: string): number {
  const [position] = requireColumns(relation, [from]);
  if (findColumn(relation, to) < 0) return position;
  throw new SqlError(SqlState.duplicateColumn, `column "${to}" of relation "${relation.name}" already exists`);
}

function* renameColumn(edit: SchemaEdit, table: Table, from: string, to: string): Task {
  const { schema } = edit;
  const position = placeToRename(table, from, to);
  if (table.partitionOf)
    throw new SqlError(SqlState.invalidTableDefinition, `cannot rename inherited column "${from}"`);
  yield* edit.lock(table);
  yield* edit.changeColumn(table, position, { name: to });
  const holders = familyOf(schema, edit.table(table)).flatMap((member) => [member, ...schema.indexesOf(member)]);
  yield* rewriteDefinitions(edit, holders, from, { column: (fields) => (fields[0] === from ? [to] : fields) });
}

function* renameConstraint(edit: SchemaEdit, table: Table, from: string, to: string): Task {
  const found = requireConstraint(edit.schema, table, from);
  yield* edit.lock(table);
  claimConstraintName(edit.schema, table, to);
  if (found.kind === 'key') yield* move(edit, found.index, { namespace: table.namespace, name: to });
  else if (found.kind === 'not null') yield* edit.changeColumn(table, found.position, { notNullName: to });
  else changeConstraint(edit, table, from, { name: to });
}
