// From names in the parser's tree to relations and types.

import type { Node, RangeVar, TypeName } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import type { SystemRelation } from '../plan/plan.ts';
import type { NameEnvironment } from '../plan/statement.ts';
import { typeOidOf } from '../schema/declared-types.ts';
import type { Named, Oid, Relation } from '../schema/objects.ts';
import { CATALOG_NAMESPACE } from '../schema/objects.ts';
import { Privilege, requirePrivilege } from '../schema/privileges.ts';
import type { Schema } from '../schema/schema.ts';
import { TEMPORARY_NAMESPACE, TEMPORARY_SCHEMA } from '../schema/schema.ts';
import { arrayOf, builtinTypeByName, Types } from '../types/registry/builtin.ts';
import type { Type } from '../types/type.ts';

/** PostgreSQL's types that Stint lacks, so that they are refused as such and not as misspellings. */
const MISSING_TYPES = new Set(
  `box circle line lseg path point polygon money xml
   pg_snapshot txid_snapshot`.split(/\s+/),
);

/** The columns of information_schema have the base types of its domains, so a cast to one is a cast to that. */
const STANDARD_DOMAINS = new Map([
  ['sql_identifier', Types.name],
  ['character_data', Types.varchar],
  ['yes_or_no', Types.varchar],
  ['cardinal_number', Types.int4],
  ['time_stamp', Types.timestamptz],
]);

export function nameParts(nodes: readonly Node[] | undefined): string[] {
  return (nodes ?? []).map((node) => ('String' in node ? (node.String.sval ?? '') : '*'));
}

/** Whether `namespace.relation` cannot mean this relation of that name. */
export function isInOtherSchema(schema: Schema, relation: Named | undefined, namespace: string | undefined): boolean {
  return !!relation && namespace !== undefined && schema.namespace(namespace)?.oid !== relation.namespace;
}

export function listItems(list: Node | undefined): Node[] {
  return list && 'List' in list ? (list.List.items ?? []) : [];
}

/** The last part of the name of a function or operator, all of which live in `pg_catalog`. */
export function builtinName(nodes: readonly Node[] | undefined): string {
  const parts = nameParts(nodes);
  return parts.length === 2 && parts[0] === 'pg_catalog' ? parts[1] : parts.join('.');
}

export function writtenName({ schemaname, relname = '' }: RangeVar): string {
  return schemaname ? `${schemaname}.${relname}` : relname;
}

function search<Found>(
  schemaName: string | undefined,
  env: NameEnvironment,
  find: (namespace: Oid) => Found | undefined,
): Found | undefined {
  if (!schemaName) return env.schema.search(env.searchPath, find);
  if (schemaName === CATALOG_NAMESPACE.name) return find(CATALOG_NAMESPACE.oid);
  const namespace = env.schema.namespace(schemaName);
  if (namespace) requirePrivilege(env, namespace, Privilege.USAGE);
  return namespace && find(namespace.oid);
}

export function findRelation(range: RangeVar, env: NameEnvironment): Relation | undefined {
  if (range.catalogname && range.catalogname !== env.context.databaseName) {
    throw unsupported(`cross-database references: "${range.catalogname}.${writtenName(range)}"`, range.location);
  }
  return search(range.schemaname, env, (namespace) => env.schema.relation(namespace, range.relname ?? ''));
}

/** `pg_catalog` is searched first unless the search path says where. */
export function findSystemRelation(range: RangeVar, env: NameEnvironment): SystemRelation | undefined {
  const { schemaname, relname = '' } = range;
  if (schemaname) return env.systemRelation(schemaname, relname);
  const { searchPath } = env;
  if (!searchPath.includes(TEMPORARY_SCHEMA) && env.schema.relation(TEMPORARY_NAMESPACE, relname)) return undefined;
  for (const name of searchPath.includes('pg_catalog') ? searchPath : ['pg_catalog', ...searchPath]) {
    const system = env.systemRelation(name, relname);
    if (system || findRelation({ schemaname: name, relname }, env)) return system;
  }
  return undefined;
}

/** For a statement that would change the relation or its rows. */
export function refuseSystemRelation(range: RangeVar, env: NameEnvironment): void {
  if (!findSystemRelation(range, env)) return;
  throw new SqlError(SqlState.insufficientPrivilege, `permission denied for table ${range.relname}`, {
    detail: 'It belongs to the system and can only be read.',
  });
}

export function resolveRelation(range: RangeVar, env: NameEnvironment): Relation {
  const relation = findRelation(range, env);
  if (relation) return relation;
  const { schemaname, relname = '', location } = range;
  refuseSystemRelation(range, env);
  if (schemaname ? ['pg_catalog', 'information_schema'].includes(schemaname) : relname.startsWith('pg_')) {
    throw unsupported(`the system catalog "${writtenName(range)}"`, location);
  }
  throw new SqlError(SqlState.undefinedTable, `relation "${writtenName(range)}" does not exist`, { location });
}

export function resolveTypeName(typeName: TypeName, env: NameEnvironment): { type: Type; typmod: number } {
  // The parser never gives an oid. A stored definition does.
  if (typeName.typeOid) return { type: env.schema.type(typeName.typeOid), typmod: typeName.typemod ?? -1 };
  if (typeName.setof || typeName.pct_type) throw unsupported('SETOF and %TYPE', typeName.location);
  const base = findType(typeName, env);
  const typmod = encodeTypmod(base, typeName);
  return { type: typeName.arrayBounds ? arrayOf(base) : base, typmod };
}

function findType({ names, location }: TypeName, env: NameEnvironment): Type {
  const parts = nameParts(names);
  const name = parts[parts.length - 1];
  const schemaName = parts.at(-2);
  const mayBeBuiltin = schemaName === undefined || schemaName === 'pg_catalog';
  const builtin = mayBeBuiltin ? builtinTypeByName(name) : undefined;
  if (builtin) return builtin;
  const standard = schemaName === 'information_schema' && STANDARD_DOMAINS.get(name);
  if (standard) return standard;
  const declared = search(schemaName, env, (namespace) => env.schema.declarationNamed(namespace, name));
  if (declared) return env.schema.type(typeOidOf(declared));
  const element =
    name.startsWith('_') && search(schemaName, env, (at) => env.schema.declarationNamed(at, name.slice(1)));
  if (element) return env.schema.type(element.arrayOid as Oid);
  if (mayBeBuiltin && MISSING_TYPES.has(name)) throw unsupported(`the type ${name}`, location);
  if (findSystemRelation({ schemaname: schemaName, relname: name }, env)) {
    throw unsupported(`the row type of relation "${name}"`, location);
  }
  throw new SqlError(SqlState.undefinedObject, `type "${parts.join('.')}" does not exist`, { location });
}

function encodeTypmod(type: Type, { typmods, location }: TypeName): number {
  if (!typmods) return -1;
  if (!type.modifier || type === Types.unknown) {
    throw new SqlError(SqlState.syntaxError, `type modifier is not allowed for type "${type.name}"`, { location });
  }
  const args = typmods.map((node) => {
    if ('A_Const' in node && node.A_Const.ival) return node.A_Const.ival.ival ?? 0;
    throw new SqlError(SqlState.syntaxError, 'type modifiers must be simple constants or identifiers', { location });
  });
  return type.modifier.encode(args);
}
