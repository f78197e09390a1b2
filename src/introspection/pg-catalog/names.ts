// Between the oid of an object and its name, as the reg* types and format_type read and write it.

import { SqlError, SqlState } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import { isTemporary } from '../../base/temporary.ts';
import { collationName, resolveCollation } from '../../sql/bind/collation-names.ts';
import { lookUpComposite, lookUpType, missingNamespace } from '../../sql/bind/command-names.ts';
import { bodyOf, rangeOf } from '../../sql/bind/command-syntax.ts';
import { findRelation, findSystemRelation, resolveTypeName } from '../../sql/bind/names.ts';
import { isFoundByName, requireSearchObject, searchObjectName } from '../../sql/bind/search-names.ts';
import { parseExpression } from '../../sql/parse/parser.ts';
import { quoteName, splitName } from '../../sql/schema/identifiers.ts';
import { isRelation, type Oid, type Relation, type UserType } from '../../sql/schema/objects.ts';
import { missingRole } from '../../sql/schema/roles.ts';
import { TEMPORARY_SCHEMA } from '../../sql/schema/schema.ts';
import { builtinSearchObject, isSearchObject, type SearchObject } from '../../sql/schema/text-search.ts';
import { builtinTypeByName, Types } from '../../sql/types/registry/builtin.ts';
import type { ObjectKind, Type } from '../../sql/types/type.ts';
import { quoted } from '../../sql/types/value-errors.ts';
import { builtinCollations, collationOid } from './pg-collation.ts';
import type { CatalogReader } from './reader.ts';
import { systemOid } from './relation.ts';
import { isRoutineVisible, operatorNameOf, operatorOidOf, routineNameOf, routineOidOf } from './routine-names.ts';

const LONGEST_TYPE_NAME = 1000;
const UNITS_PER_LOOKUP = 20;

/** What it takes to read a name. */
export type Lookup = Pick<CatalogReader, 'names' | 'systemNamespaces'> & {
  readonly roles: Pick<CatalogReader['roles'], 'oidOf'>;
  readonly frame?: Pick<CatalogReader['frame'], 'namesUsers'>;
};

export function namespaceOid(catalog: Lookup, name: string): Oid | undefined {
  return (catalog.systemNamespaces.find((own) => own.name === name) ?? catalog.names.schema.namespace(name))?.oid;
}

/** The parts of a name, without the database's. */
export function localName({ names }: Lookup, parts: readonly string[]): readonly string[] {
  if (parts.length > 3)
    throw new SqlError(SqlState.syntaxError, `improper relation name (too many dotted names): ${parts.join('.')}`);
  if (parts.length < 3 || parts[0] === names.context.databaseName) return parts.slice(-2);
  throw new SqlError(
    SqlState.featureNotSupported,
    `cross-database references are not implemented: "${parts.join('.')}"`,
  );
}

function relationOid(catalog: Lookup, text: string): Oid {
  const parts = localName(catalog, splitName(text));
  const system = findSystemRelation(rangeOf(parts), catalog.names);
  const oid = system
    ? systemOid(system)
    : (findRelation(rangeOf(parts), catalog.names)?.oid ?? lookUpComposite(catalog.names, rangeOf(parts))?.classOid);
  if (oid !== undefined) return oid;
  if (parts.length > 1 && namespaceOid(catalog, parts[0]) === undefined) throw missingNamespace(parts[0]);
  throw new SqlError(SqlState.undefinedTable, `relation "${parts.join('.')}" does not exist`);
}

const SEARCH_KINDS = { regconfig: 'text search configuration', regdictionary: 'text search dictionary' } as const;

function searchObjectAt(
  { schema }: CatalogReader,
  kind: keyof typeof SEARCH_KINDS,
  oid: Oid,
): SearchObject | undefined {
  const object = builtinSearchObject(oid) ?? schema.find(oid);
  return isSearchObject(object) && object.kind === SEARCH_KINDS[kind] ? object : undefined;
}

export function oidOf(catalog: Lookup, kind: ObjectKind, text: string): Oid {
  spend(UNITS_PER_LOOKUP);
  if (kind === 'regtype') return typeOid(catalog, text);
  if (kind === 'regclass') return relationOid(catalog, text);
  if (kind === 'regproc' || kind === 'regprocedure') return routineOidOf(catalog, text, kind === 'regprocedure');
  if (kind === 'regoper' || kind === 'regoperator') return operatorOidOf(catalog, text, kind === 'regoperator');
  const parts = splitName(text);
  if (kind === 'regconfig' || kind === 'regdictionary')
    return requireSearchObject(catalog.names, SEARCH_KINDS[kind], localName(catalog, parts)).oid;
  const name = parts.join('.');
  if (kind === 'regcollation') return collationOid(resolveCollation(catalog.names, localName(catalog, parts)));
  if (parts.length > 1) throw new SqlError(SqlState.invalidName, 'invalid name syntax');
  if (kind === 'regnamespace') {
    const oid = namespaceOid(catalog, name);
    if (oid) return oid;
    throw missingNamespace(name);
  }
  const role = catalog.roles.oidOf(name, catalog.frame?.namesUsers);
  if (role === undefined) throw missingRole(name);
  return role;
}

export function typeOid(catalog: Lookup, text: string): Oid {
  return typeWritten(catalog, text).type.oid;
}

export function typeWritten(catalog: Lookup, text: string): { type: Type; typmod: number } {
  const isShort = text.length <= LONGEST_TYPE_NAME && !text.includes(';');
  spend(10 * UNITS_PER_LOOKUP);
  try {
    const typeName = isShort ? bodyOf(parseExpression(`CAST(NULL AS ${text})`), 'TypeCast')?.typeName : undefined;
    if (typeName) return resolveTypeName(typeName, catalog.names);
    throw new SqlError(SqlState.syntaxError, `invalid type name ${quoted(text)}`);
  } catch (error) {
    // The place is in text that the client never wrote.
    if (error instanceof SqlError) error.fields.location = undefined;
    throw error;
  }
}

export function nameOf(catalog: CatalogReader, kind: ObjectKind, oid: Oid): string | undefined {
  spend(UNITS_PER_LOOKUP);
  if (kind === 'regconfig' || kind === 'regdictionary') {
    const object = searchObjectAt(catalog, kind, oid);
    return object && searchObjectName(catalog.names, object);
  }
  if (kind === 'regtype') return catalog.schema.findType(oid) && formatType(catalog, oid, null);
  if (kind === 'regproc' || kind === 'regprocedure') {
    const routine = catalog.find(oid);
    return routine?.kind === 'routine' ? routineNameOf(catalog, routine, kind === 'regprocedure') : undefined;
  }
  if (kind === 'regoper' || kind === 'regoperator') return operatorNameOf(catalog, oid, kind === 'regoperator');
  if (kind === 'regcollation') {
    const collation = catalog.schema.find(oid)?.kind === 'collation' ? oid : builtinCollations().get(oid);
    return collation ? collationName(catalog.names, collation).map(quoteName).join('.') : undefined;
  }
  if (kind === 'regclass') {
    const relation = relationAt(catalog, oid);
    return relation && shortestName(catalog, relation);
  }
  const namespace = catalog.systemNamespaces.find((own) => own.oid === oid) ?? catalog.schema.find(oid);
  const name =
    kind === 'regrole'
      ? catalog.roles.nameOf(oid, catalog.frame.namesUsers)
      : namespace?.kind === 'namespace' && namespace.name;
  return name ? quoteName(name) : undefined;
}

function relationAt(catalog: CatalogReader, oid: Oid): Relation | UserType | undefined {
  const object = catalog.find(oid);
  return isRelation(object) ? object : catalog.schema.compositeAt(oid);
}

function isFoundBare(catalog: CatalogReader, object: Relation | UserType): boolean {
  const { names } = catalog;
  const range = { relname: object.name };
  if (object.kind === 'type') return !builtinTypeByName(object.name) && lookUpType(names, range) === object;
  const system = findSystemRelation(range, names);
  return system ? systemOid(system) === object.oid : findRelation(range, names) === object;
}

export function isVisible(catalog: CatalogReader, kind: ObjectKind, oid: Oid): boolean | null {
  if (kind === 'regconfig' || kind === 'regdictionary') {
    const object = searchObjectAt(catalog, kind, oid);
    return object ? isFoundByName(catalog.names, object) : null;
  }
  const found = catalog.find(oid);
  if (kind === 'regcollation' && found?.kind === 'collation') return collationName(catalog.names, oid).length === 1;
  if (kind === 'regproc') return found?.kind === 'routine' ? isRoutineVisible(catalog, found) : null;
  const object =
    kind === 'regclass' ? relationAt(catalog, oid) : kind === 'regtype' && catalog.schema.declarationOf(oid);
  if (object) return isFoundBare(catalog, object);
  return nameOf(catalog, kind, oid) === undefined ? null : true;
}

export function fullName(catalog: CatalogReader, { namespace, name }: Relation | UserType): string {
  return `${isTemporary(namespace) ? TEMPORARY_SCHEMA : quoteName(catalog.namespace(namespace).name)}.${quoteName(name)}`;
}

export function shortestName(catalog: CatalogReader, object: Relation | UserType): string {
  return isFoundBare(catalog, object) ? quoteName(object.name) : fullName(catalog, object);
}

export function formatType(catalog: CatalogReader, oid: Oid, typmod: number | null): string {
  const type = catalog.schema.findType(oid);
  if (!type) return oid === 0 ? '-' : '???';
  const brackets = type.element ? '[]' : '';
  const declared = catalog.schema.declarationOf(oid);
  if (declared) return shortestName(catalog, declared) + brackets;
  if (typmod === null) return type.sqlName;
  if (typmod >= 0 && type.modifier) return type.modifier.describe(typmod);
  // Plain `character` would be read back as character(1), and plain `bit` as bit(1).
  if ((type.element ?? type) === Types.bit) return `"bit"${brackets}`;
  return (type.element ?? type) === Types.bpchar ? `bpchar${brackets}` : type.sqlName;
}
