// Finding the objects that a command names.

import type { ObjectType, RangeVar } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import type { NameEnvironment } from '../plan/statement.ts';
import { declaresType } from '../schema/declared-types.ts';
import type { Column, Namespace, Relation, Table, UserType } from '../schema/objects.ts';
import { type CompositeType, nounOf } from '../schema/objects.ts';
import { requireOwner } from '../schema/privileges.ts';
import { builtinTypeByName } from '../types/registry/builtin.ts';
import { wordsOf } from './command-syntax.ts';
import { findRelation, refuseSystemRelation } from './names.ts';

interface HasColumns {
  readonly columns: readonly Pick<Column, 'name' | 'hidden'>[];
}

export const RELATION_NOUNS = ['table', 'view', 'materialized view', 'index', 'sequence'];
const SYSTEM_NAMESPACES = ['sys', 'pg_catalog', 'information_schema'];

export function isSystemNamespace(name: string): boolean {
  return SYSTEM_NAMESPACES.includes(name);
}

export function withArticle(kind: string): string {
  return `${kind === 'index' ? 'an' : 'a'} ${kind}`;
}

export function missingNamespace(name: string): SqlError {
  return new SqlError(SqlState.invalidSchemaName, `schema "${name}" does not exist`);
}

export function findNamespace(names: NameEnvironment, name: string): Namespace | undefined {
  if (!isSystemNamespace(name)) return names.schema.namespace(name);
  throw new SqlError(SqlState.insufficientPrivilege, `permission denied for schema ${name}`, {
    detail: 'It belongs to the system and cannot be changed.',
  });
}

export function resolveNamespace(names: NameEnvironment, name: string): Namespace {
  const namespace = findNamespace(names, name);
  if (!namespace) throw missingNamespace(name);
  return namespace;
}

/** Undefined if it, or the schema that it is said to be in, does not exist. */
export function lookUpRelation(names: NameEnvironment, range: RangeVar): Relation | undefined {
  if (range.schemaname !== undefined && !findNamespace(names, range.schemaname)) return undefined;
  const relation = findRelation(range, names);
  if (!relation) refuseSystemRelation(range, names);
  return relation;
}

function missingRelation(names: NameEnvironment, { schemaname, relname }: RangeVar): SqlError {
  if (schemaname !== undefined && !names.schema.namespace(schemaname)) return missingNamespace(schemaname);
  const written = schemaname === undefined ? relname : `${schemaname}.${relname}`;
  return new SqlError(SqlState.undefinedTable, `relation "${written}" does not exist`);
}

export function requireRelation(names: NameEnvironment, range: RangeVar | undefined): Relation {
  const relation = lookUpRelation(names, range ?? {});
  if (!relation) throw missingRelation(names, range ?? {});
  return relation;
}

export function asKind<Kind extends Relation['kind']>(
  relation: Relation,
  kind: Kind,
): Extract<Relation, { kind: Kind }> {
  if (nounOf(relation) === kind) return relation as Extract<Relation, { kind: Kind }>;
  throw new SqlError(SqlState.wrongObjectType, `"${relation.name}" is not ${withArticle(kind)}`);
}

/** A table or a materialized view. */
export function asStored(relation: Relation): Table {
  return relation.kind === 'table' ? relation : asKind(relation, 'table');
}

export function requireNoun(relation: Relation, noun: string): Relation {
  return asKind(relation, noun as Relation['kind']);
}

export function requireTable(names: NameEnvironment, range: RangeVar | undefined): Table {
  return asKind(requireRelation(names, range), 'table');
}

/** The relation of an ALTER, or undefined if IF EXISTS lets it be missing. ALTER TABLE may name any kind. */
export function relationToAlter(
  edit: { readonly names: NameEnvironment; notice(message: string): void },
  range: RangeVar = {},
  type: ObjectType | undefined,
  ifExists = false,
): Relation | undefined {
  const kind = wordsOf(type).toLowerCase();
  if (!RELATION_NOUNS.includes(kind)) throw unsupported(`ALTER ${wordsOf(type)}`);
  if (ifExists && !lookUpRelation(edit.names, range)) {
    edit.notice(`relation "${range.relname}" does not exist, skipping`);
    return undefined;
  }
  if (lookUpComposite(edit.names, range)) {
    throw new SqlError(SqlState.wrongObjectType, `"${range.relname}" is a composite type`, {
      hint: 'Use ALTER TYPE instead.',
    });
  }
  const relation = requireRelation(edit.names, range);
  requireOwner(edit.names, relation);
  return kind === 'table' ? relation : requireNoun(relation, kind);
}

export function lookUpType(names: NameEnvironment, { schemaname, relname = '' }: RangeVar): UserType | undefined {
  if ((schemaname ?? 'pg_catalog') === 'pg_catalog' && builtinTypeByName(relname)) return undefined;
  const { schema, searchPath } = names;
  if (schemaname === undefined) return schema.search(searchPath, (namespace) => schema.typeNamed(namespace, relname));
  const namespace = schema.namespaceToRead(schemaname);
  return namespace && schema.typeNamed(namespace.oid, relname);
}

/** For a place that names a relation, among which PostgreSQL counts composite types. */
export function lookUpComposite(names: NameEnvironment, range: RangeVar): CompositeType | undefined {
  const type = findRelation(range, names) ? undefined : lookUpType(names, range);
  return type?.form === 'composite' ? type : undefined;
}

export function missingType({ schemaname, relname = '' }: RangeVar): SqlError {
  if (builtinTypeByName(relname)) return new SqlError(SqlState.wrongObjectType, `${relname} is a built-in type`);
  const written = schemaname === undefined ? relname : `${schemaname}.${relname}`;
  return new SqlError(SqlState.undefinedObject, `type "${written}" does not exist`);
}

export function requireType(names: NameEnvironment, range: RangeVar): UserType {
  const found = lookUpType(names, range);
  if (!found && declaresType(findRelation(range, names))) {
    throw new SqlError(SqlState.wrongObjectType, `${range.relname} is a table's row type`, {
      hint: 'Use ALTER TABLE instead.',
    });
  }
  if (!found) throw missingType(range);
  return found;
}

/** -1 if there is none. */
export function findColumn(table: HasColumns, name: string | undefined): number {
  return table.columns.findIndex((column) => !column.hidden && column.name === name);
}

export function missingColumn(relation: Relation, name: string | undefined): SqlError {
  return new SqlError(SqlState.undefinedColumn, `column "${name}" of relation "${relation.name}" does not exist`);
}

export function requireColumn(table: Table, name: string | undefined): number {
  const position = findColumn(table, name);
  if (position < 0) throw missingColumn(table, name);
  return position;
}

/** For a list of columns, where `phrase` says which list in the error. */
export function requireColumns(table: HasColumns, names: readonly string[], phrase = ''): number[] {
  return names.map((name) => {
    const position = findColumn(table, name);
    if (position < 0) throw new SqlError(SqlState.undefinedColumn, `column "${name}"${phrase} does not exist`);
    return position;
  });
}
