// CREATE and ALTER EXTENSION, and finding one to drop or to comment on.

import type { AlterExtensionStmt, CreateExtensionStmt, DefElem } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { isTemporary } from '../../base/temporary.ts';
import { isSystemNamespace, resolveNamespace } from '../../sql/bind/command-names.ts';
import { optionFlag, optionsOf, optionText } from '../../sql/bind/command-syntax.ts';
import { EXTENSIONS, PLPGSQL, sourceOf } from '../../sql/functions/extensions/available.ts';
import type { ExtensionDefinition, ExtensionFunction } from '../../sql/functions/extensions/definition.ts';
import type { Formal } from '../../sql/functions/routine.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import { CATALOG_NAMESPACE, type Extension, type Oid, type SchemaObject } from '../../sql/schema/objects.ts';
import { Privilege, requireDatabasePrivilege } from '../../sql/schema/privileges.ts';
import { OWNER_ROLE } from '../../sql/schema/roles.ts';
import type { RoutineParameter, StoredRoutine } from '../../sql/schema/routines.ts';
import { isSearchObject } from '../../sql/schema/text-search.ts';
import { arrayOf, Types } from '../../sql/types/registry/builtin.ts';
import { invalidParameter } from '../../sql/types/value-errors.ts';
import type { SchemaEdit } from './edit.ts';
import { claimTypeName, placeOf } from './naming.ts';
import { moveRoutine, putRoutine } from './routines.ts';
import { placeSearchObject } from './text-search.ts';

export function* createExtension(
  edit: SchemaEdit,
  { extname: name = '', options, if_not_exists }: CreateExtensionStmt,
): Task {
  if (name === PLPGSQL.name || edit.schema.extension(name)) {
    const message = `extension "${name}" already exists`;
    if (!if_not_exists) throw new SqlError(SqlState.duplicateObject, message);
    return edit.notice(`${message}, skipping`, SqlState.duplicateObject);
  }
  const given = optionsOf(options);
  const definition = definitionOf(name);
  const version = versionOf(definition, given.get('new_version'));
  edit.requirePermanent();
  requireDatabasePrivilege(edit.names, edit.names.context.databaseName, Privilege.CREATE);
  const schema = given.get('schema');
  const namespace = schema ? namespaceFor(edit, optionText(schema) as string) : placeOf(edit, {}).namespace;
  if (isTemporary(namespace)) throw unsupported('an extension in a temporary schema');
  yield* install(edit, definition, version, namespace, optionFlag(given.get('cascade')));
}

function definitionOf(name: string): ExtensionDefinition {
  const definition = EXTENSIONS.get(name);
  if (definition) return definition;
  throw new SqlError(SqlState.featureNotSupported, `extension "${name}" is not available`, {
    hint: 'pg_available_extensions lists those that Stint has.',
  });
}

function versionOf({ name, versions }: ExtensionDefinition, option: DefElem | undefined): string {
  const version = (option ? optionText(option) : versions.at(-1)) as string;
  if (versions.includes(version)) return version;
  throw invalidParameter(`extension "${name}" has no installation script nor update path for version "${version}"`);
}

function namespaceFor({ names }: SchemaEdit, name: string): Oid {
  if (name === CATALOG_NAMESPACE.name) return CATALOG_NAMESPACE.oid;
  if (isSystemNamespace(name) || name.startsWith('pg_temp')) throw unsupported(`an extension in the schema ${name}`);
  return resolveNamespace(names, name).oid;
}

function* install(
  edit: SchemaEdit,
  definition: ExtensionDefinition,
  version: string,
  namespace: Oid,
  cascades: boolean,
): Task<Extension> {
  const { name, comment, types = [], functions = [] } = definition;
  const requires: Oid[] = [];
  for (const required of definition.requires ?? []) {
    const present = edit.schema.extension(required);
    if (!present && !cascades) {
      throw new SqlError(SqlState.undefinedObject, `required extension "${required}" is not installed`, {
        hint: 'Use CREATE EXTENSION ... CASCADE to install required extensions too.',
      });
    }
    if (!present) edit.notice(`installing required extension "${required}"`);
    const other = definitionOf(required);
    requires.push((present ?? (yield* install(edit, other, versionOf(other, undefined), namespace, true))).oid);
  }
  const oid = edit.newOid();
  const creator = edit.ownership.creator();
  const owner = creator === OWNER_ROLE ? undefined : creator;
  edit.ownership.waive({ oid });
  const extension = edit.put({ kind: 'extension', oid, namespace, name, version, requires, comment, owner });
  for (const type of types) {
    const place = { namespace, name: type.name };
    claimTypeName(edit, place);
    edit.put({ kind: 'type', form: 'base', oid: type.oid, arrayOid: arrayOf(type).oid, ...place, extension: oid });
  }
  if (definition.dictionary)
    placeSearchObject(edit, {
      kind: 'text search dictionary',
      oid: edit.newOid(),
      namespace,
      ...definition.dictionary,
      extension: oid,
      owner,
    });
  for (const routine of functions) {
    putRoutine(edit, objectOf(routine, sourceOf(definition, routine), extension), false);
    if (sliceOver(50)) yield;
  }
  return extension;
}

function typeOid(formal: Formal): Oid {
  if (typeof formal !== 'string') return formal.oid;
  return (formal === 'anyrecord' || formal === 'any' ? Types.anyelement : Types[formal]).oid;
}

function objectOf(routine: ExtensionFunction, source: string, { oid: extension, namespace }: Extension): StoredRoutine {
  const { name, args, argumentNames, kind } = routine;
  const outputs = (kind === 'set' && routine.outputs) || [];
  const parameters: RoutineParameter[] = [
    ...args.map((arg, at) => ({ name: argumentNames?.[at], mode: 'in' as const, type: typeOid(arg) })),
    ...outputs.map((output) => ({ name: output.name, mode: 'out' as const, type: output.type.oid })),
  ];
  return {
    ...{ kind: 'routine', oid: 0, namespace, name, extension, parameters, language: 'c', source },
    ...{
      form: kind === 'aggregate' ? 'aggregate' : 'function',
      result: typeOid(routine.result),
      returnsSet: kind === 'set',
    },
    volatility: ('volatility' in routine && routine.volatility) || 'immutable',
    strict: !('acceptsNull' in routine && routine.acceptsNull),
    ...{
      securityDefiner: false,
      settings: [],
      leakproof: false,
      parallel: 'safe',
      cost: 1,
      rows: kind === 'set' ? 1000 : 0,
    },
  };
}

/** Gives the error for one that does not exist, which IF EXISTS turns into a notice. */
export function findExtension({ schema }: NameEnvironment, name: string): Extension | SqlError {
  if (name === PLPGSQL.name)
    throw new SqlError(SqlState.insufficientPrivilege, `must be owner of extension ${name}`, {
      detail: 'It is built in.',
    });
  return schema.extension(name) ?? new SqlError(SqlState.undefinedObject, `extension "${name}" does not exist`);
}

function requireExtension({ names }: SchemaEdit, name = ''): Extension {
  const found = findExtension(names, name);
  if (found instanceof SqlError) throw found;
  return found;
}

/** The dumps of PostgreSQL 10 and earlier give plpgsql the comment that it has. */
export function commentOnExtension(edit: SchemaEdit, name: string, comment: string | undefined): void {
  if (name !== PLPGSQL.name || comment !== PLPGSQL.comment) edit.put({ ...requireExtension(edit, name), comment });
}

export function updateExtension(edit: SchemaEdit, { extname, options }: AlterExtensionStmt): void {
  const extension = requireExtension(edit, extname);
  const { name, version: present } = extension;
  const definition = definitionOf(name);
  const version = versionOf(definition, optionsOf(options).get('new_version'));
  if (definition.versions.indexOf(version) < definition.versions.indexOf(present)) {
    throw invalidParameter(`extension "${name}" has no update path from version "${present}" to version "${version}"`);
  }
  edit.put({ ...extension, version });
  if (version === present) edit.notice(`version "${version}" of extension "${name}" is already installed`);
}

export function* moveExtension(edit: SchemaEdit, name: string, schemaName: string): Task {
  const extension = requireExtension(edit, name);
  const namespace = namespaceFor(edit, resolveNamespace(edit.names, schemaName).name);
  edit.put({ ...extension, namespace });
  for (const member of edit.schema.dependentsOn(extension.oid)) {
    if (extensionOf(member) !== extension.oid || !('namespace' in member) || member.namespace === namespace) continue;
    const place = { namespace, name: member.name };
    edit.ownership.waive(member);
    if (member.kind === 'routine') moveRoutine(edit, member, place);
    else if (isSearchObject(member)) placeSearchObject(edit, { ...member, namespace });
    else {
      claimTypeName(edit, place);
      edit.put({ ...member, namespace });
    }
    if (sliceOver(50)) yield;
  }
}

export function extensionOf(object: SchemaObject): Oid | undefined {
  return 'extension' in object ? object.extension : undefined;
}
