// RENAME and SET SCHEMA. Objects know each other by oid, so only the writes in BEGIN ATOMIC have to follow.

import type { AlterObjectSchemaStmt, RenameStmt } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import {
  asKind,
  asStored,
  findColumn,
  relationToAlter,
  requireColumns,
  requireType,
  resolveNamespace,
} from '../../sql/bind/command-names.ts';
import { dottedName, rangeOf } from '../../sql/bind/command-syntax.ts';
import { namedRoutine } from '../../sql/bind/routine-names.ts';
import type { Namespace, RangeType, Relation, SchemaObject, Table, UserType, View } from '../../sql/schema/objects.ts';
import { familyOf } from '../../sql/schema/partitions.ts';
import type { StoredRoutine } from '../../sql/schema/routines.ts';
import { TEMPORARY_NAMESPACE, TEMPORARY_SCHEMA } from '../../sql/schema/schema.ts';
import { changeConstraint, requireConstraint } from './alter-constraint.ts';
import { refuseOnly } from './alter-table.ts';
import { moveCollation } from './collations.ts';
import { refuseIfTyped, renameAttribute } from './composite-types.ts';
import { changeDomainConstraint, requireDomain } from './domains.ts';
import type { SchemaEdit } from './edit.ts';
import { extensionOf, moveExtension } from './extensions.ts';
import { claimNamespaceName } from './namespaces.ts';
import { claimConstraintName, claimRelationName, claimTypeName, type Place } from './naming.ts';
import { renamePolicy, requirePolicy } from './policies.ts';
import { moveRoutine } from './routines.ts';
import { sequencesOwnedBy } from './sequences.ts';
import { moveStatistics } from './statistics.ts';
import { checkMovable } from './temporary.ts';
import { moveSearchObject, searchKindOf } from './text-search.ts';
import { renameTrigger } from './triggers.ts';
import { followRename, refuseIfColumnIsWritten } from './written-bodies.ts';

export function* rename(edit: SchemaEdit, statement: RenameStmt): Task {
  const { renameType, subname = '', newname: name = '' } = statement;
  const routine = namedRoutine(renameType, statement.object, edit.names);
  if (routine) return yield* relocateRoutine(edit, routine, { namespace: routine.namespace, name });
  if (renameType === 'OBJECT_COLLATION') return moveCollation(edit, statement.object, { name });
  if (renameType === 'OBJECT_STATISTIC_EXT') return moveStatistics(edit, statement.object, { name });
  const searchKind = searchKindOf(renameType);
  if (searchKind) return moveSearchObject(edit, searchKind, statement.object, { name });
  if (renameType === 'OBJECT_TRIGGER') return yield* renameTrigger(edit, statement.relation, subname, name);
  if (renameType === 'OBJECT_SCHEMA') return yield* renameNamespace(edit, resolveNamespace(edit.names, subname), name);
  if (renameType === 'OBJECT_POLICY') return renamePolicy(edit, requirePolicy(edit, statement.relation, subname), name);
  if (renameType === 'OBJECT_ATTRIBUTE') return yield* renameAttribute(edit, statement);
  if (renameType === 'OBJECT_DOMCONSTRAINT')
    return changeDomainConstraint(edit, requireDomain(edit, rangeOf(dottedName(statement.object))), subname, { name });
  const object = objectToMove(edit, renamedKind(statement), statement);
  if (!object) return;
  if (object.kind === 'type' || (renameType !== 'OBJECT_COLUMN' && renameType !== 'OBJECT_TABCONSTRAINT')) {
    yield* move(edit, object, { namespace: object.namespace, name });
  } else if (renameType === 'OBJECT_TABCONSTRAINT') {
    yield* renameConstraint(edit, asKind(object, 'table'), subname, name);
  } else if (object.kind === 'view') {
    const position = placeToRename(object, subname, name);
    refuseIfColumnIsWritten(edit, object, subname);
    edit.put({ ...object, columns: object.columns.with(position, { ...object.columns[position], name }) });
  } else {
    refuseOnly(edit, asStored(object), !statement.relation?.inh);
    refuseIfTyped(asStored(object), 'rename');
    yield* renameColumn(edit, asStored(object), subname, name);
  }
}

function objectToMove(
  edit: SchemaEdit,
  kind: RenameStmt['renameType'],
  { object, relation, missing_ok }: RenameStmt | AlterObjectSchemaStmt,
): Relation | UserType | undefined {
  if (kind === 'OBJECT_DOMAIN') return requireDomain(edit, rangeOf(dottedName(object)));
  if (kind === 'OBJECT_TYPE') return requireType(edit.names, rangeOf(dottedName(object)));
  return relationToAlter(edit, relation, kind, missing_ok);
}

/** The kind of object that the statement starts with. */
export function renamedKind({ renameType, relationType }: RenameStmt): RenameStmt['renameType'] {
  if (renameType === 'OBJECT_TABCONSTRAINT') return 'OBJECT_TABLE';
  if (renameType === 'OBJECT_DOMCONSTRAINT') return 'OBJECT_DOMAIN';
  if (renameType === 'OBJECT_ATTRIBUTE') return 'OBJECT_TYPE';
  return renameType === 'OBJECT_COLUMN' ? relationType : renameType;
}

export function* setNamespace(edit: SchemaEdit, statement: AlterObjectSchemaStmt): Task {
  const { schema, names } = edit;
  if (statement.objectType === 'OBJECT_COLLATION')
    return moveCollation(edit, statement.object, { schema: statement.newschema });
  if (statement.objectType === 'OBJECT_STATISTIC_EXT')
    return moveStatistics(edit, statement.object, { schema: statement.newschema });
  const searchKind = searchKindOf(statement.objectType);
  if (searchKind) return moveSearchObject(edit, searchKind, statement.object, { schema: statement.newschema });
  if (statement.objectType === 'OBJECT_EXTENSION')
    return yield* moveExtension(edit, dottedName(statement.object)[0], statement.newschema ?? '');
  const routine = namedRoutine(statement.objectType, statement.object, names);
  const object = routine ?? objectToMove(edit, statement.objectType, statement);
  if (!object) return;
  const { newschema = '' } = statement;
  const namespace = newschema === TEMPORARY_SCHEMA ? TEMPORARY_NAMESPACE : resolveNamespace(names, newschema).oid;
  checkMovable(object.namespace, namespace);
  if (object.namespace === namespace) return;
  if (object.kind === 'routine') return yield* relocateRoutine(edit, object, { namespace, name: object.name });
  if (object.kind === 'index' || (object.kind === 'sequence' && object.ownedBy)) {
    throw unsupported(`moving ${object.kind} "${object.name}" to another schema without its table`);
  }
  const followers = object.kind === 'table' ? [...schema.indexesOf(object), ...sequencesOwnedBy(schema, object)] : [];
  for (const { oid, name } of [object, ...followers])
    yield* move(edit, schema.find(oid) as Relation | UserType, { namespace, name });
}

function* move(edit: SchemaEdit, object: Relation | UserType, place: Place): Task {
  if (extensionOf(object)) throw unsupported("renaming or moving an extension's type by itself");
  if (object.kind !== 'type' || object.form === 'composite') claimRelationName(edit, place);
  if (object.kind !== 'index' && object.kind !== 'sequence') claimTypeName(edit, place);
  if (object.kind === 'table') yield* edit.lock(object);
  yield* follow(edit, object, place);
  edit.put({ ...object, ...place });
  if (object.kind !== 'type' || object.form !== 'multirange') return;
  const range = edit.schema.get('type', object.partOf) as RangeType;
  edit.put({ ...range, multirange: { ...range.multirange, name: place.name } });
}

function follow(edit: SchemaEdit, object: SchemaObject, { namespace, name }: Place): Task {
  return followRename(edit, object, edit.schema.get('namespace', namespace).name, name);
}

function* relocateRoutine(edit: SchemaEdit, routine: StoredRoutine, place: Place): Task {
  edit.ownership.require(routine);
  yield* follow(edit, routine, place);
  moveRoutine(edit, routine, place);
}

function* renameNamespace(edit: SchemaEdit, namespace: Namespace, name: string): Task {
  claimNamespaceName(edit, name);
  yield* followRename(edit, namespace, name);
  edit.put({ ...namespace, name });
}

function placeToRename(relation: Table | View, from: string, to: string): number {
  const [position] = requireColumns(relation, [from]);
  if (findColumn(relation, to) < 0) return position;
  throw new SqlError(SqlState.duplicateColumn, `column "${to}" of relation "${relation.name}" already exists`);
}

function* renameColumn(edit: SchemaEdit, table: Table, from: string, to: string): Task {
  const position = placeToRename(table, from, to);
  if (table.partitionOf)
    throw new SqlError(SqlState.invalidTableDefinition, `cannot rename inherited column "${from}"`);
  for (const member of familyOf(edit.schema, table)) refuseIfColumnIsWritten(edit, member, from);
  yield* edit.lock(table);
  yield* edit.changeColumn(table, position, { name: to });
}

function* renameConstraint(edit: SchemaEdit, table: Table, from: string, to: string): Task {
  const found = requireConstraint(edit.schema, table, from);
  yield* edit.lock(table);
  claimConstraintName(edit.schema, table, to);
  if (found.kind === 'key') yield* move(edit, found.index, { namespace: table.namespace, name: to });
  else if (found.kind !== 'not null') changeConstraint(edit, table, from, { name: to });
  else {
    for (const member of familyOf(edit.schema, table)) {
      const { notNull } = member.columns[found.position];
      if (notNull?.name === from)
        yield* edit.changeColumn(member, found.position, { notNull: { ...notNull, name: to } }, true);
    }
  }
}
