// DROP of the kinds of object that a database cannot create. Each is either built in or does not exist.

import type { Node, TypeName } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { ACCESS_METHODS, isOperatorClass } from '../../introspection/pg-catalog/pg-opclass.ts';
import { operatorOid, operators } from '../../introspection/pg-catalog/pg-operator.ts';
import { LANGUAGES } from '../../introspection/pg-catalog/pg-proc.ts';
import { isSystemNamespace, missingNamespace, withArticle } from '../../sql/bind/command-names.ts';
import { bodyOf, dottedName, namesOf, rangeOf } from '../../sql/bind/command-syntax.ts';
import { findRelation, listItems, resolveTypeName } from '../../sql/bind/names.ts';
import { declaredCasts } from '../../sql/functions/lookup/registry.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import { nounOf, queryOf } from '../../sql/schema/objects.ts';
import type { Type } from '../../sql/types/type.ts';

/** What messages call a kind, where that is not its name in SQL. */
const NOUNS: Readonly<Record<string, string | undefined>> = {
  'foreign data wrapper': 'foreign-data wrapper',
};

// biome-ignore format: a table
const PLAIN_KINDS = [
  'access method', 'conversion', 'event trigger', 'foreign data wrapper', 'foreign table', 'language',
  'publication', 'server', 'subscription', 'tablespace',
  'text search parser', 'text search template',
];

function missing(what: string, where = ''): SqlError {
  return new SqlError(SqlState.undefinedObject, `${what} does not exist${where}`);
}

function builtIn(what: string): SqlError {
  return new SqlError(SqlState.insufficientPrivilege, `must be owner of ${what}`, { detail: 'It is built in.' });
}

function isBuiltIn(kind: string, name: string): boolean {
  if (kind === 'access method') return Object.hasOwn(ACCESS_METHODS, name);
  if (kind === 'language') return Object.hasOwn(LANGUAGES, name);
  return kind === 'tablespace' && name === 'pg_default';
}

function checkQualifier(names: NameEnvironment, parts: readonly string[]): void {
  const qualifier = parts.at(-2);
  if (qualifier && !isSystemNamespace(qualifier) && !names.schema.namespace(qualifier))
    throw missingNamespace(qualifier);
}

function typeIn(node: Node | undefined, names: NameEnvironment): Type | undefined {
  const typeName: TypeName | undefined = bodyOf(node, 'TypeName');
  if (typeName) checkQualifier(names, namesOf(typeName.names));
  return typeName && resolveTypeName({ ...typeName, location: undefined }, names).type;
}

/** Throws for a built-in object. */
export function missingByName(names: NameEnvironment, kind: string, parts: readonly string[]): SqlError {
  checkQualifier(names, parts);
  const written = parts.join('.');
  if (isBuiltIn(kind, written.replace(/^pg_catalog\./, ''))) throw builtIn(`${kind} ${written}`);
  const relation = kind === 'foreign table' && findRelation(rangeOf(parts), names);
  if (!relation) return missing(`${NOUNS[kind] ?? kind} "${written}"`);
  throw new SqlError(SqlState.wrongObjectType, `"${relation.name}" is not a foreign table`, {
    hint: `Use DROP ${nounOf(relation).toUpperCase()} to remove ${withArticle(nounOf(relation))}.`,
  });
}

function missingRule(names: NameEnvironment, parts: readonly string[]): SqlError {
  const table = parts.slice(0, -1);
  checkQualifier(names, table);
  const relation = findRelation(rangeOf(table), names);
  if (!relation) return new SqlError(SqlState.undefinedTable, `relation "${table.join('.')}" does not exist`);
  if (parts.at(-1) !== '_RETURN' || !queryOf(relation))
    return missing(`rule "${parts.at(-1)}" for relation "${table.join('.')}"`);
  const view = `${nounOf(relation)} ${relation.name}`;
  throw new SqlError(
    SqlState.dependentObjectsStillExist,
    `cannot drop rule _RETURN on ${view} because ${view} requires it`,
    {
      hint: `You can drop ${view} instead.`,
    },
  );
}

function missingOperator(names: NameEnvironment, name: Node): SqlError {
  const { objname, objargs = [] } = bodyOf(name, 'ObjectWithArgs') ?? {};
  const parts = namesOf(objname);
  checkQualifier(names, parts);
  const [left, right] = objargs.map((node) => typeIn(node, names)?.oid ?? 0);
  if (operators().has(operatorOid(parts.at(-1) as string, left, right))) throw builtIn(`operator ${parts.join('.')}`);
  return new SqlError(SqlState.undefinedFunction, `operator ${parts.join('.')} does not exist`);
}

function describeMissing(names: NameEnvironment, kind: string, name: Node): SqlError | undefined {
  if (PLAIN_KINDS.includes(kind)) return missingByName(names, kind, dottedName(name));
  if (kind === 'rule') return missingRule(names, dottedName(name));
  if (kind === 'operator') return missingOperator(names, name);
  if (kind === 'operator class' || kind === 'operator family') {
    const [method, ...parts] = dottedName(name);
    checkQualifier(names, parts);
    if (isOperatorClass(method, parts.at(-1) as string)) throw builtIn(`${kind} ${parts.join('.')}`);
    return missing(`${kind} "${parts.join('.')}"`, ` for access method "${method}"`);
  }
  if (kind !== 'cast' && kind !== 'transform') return undefined;
  const [first, second] = listItems(name);
  const from = typeIn(first, names) as Type;
  if (kind === 'transform') return missing(`transform for type ${from.sqlName} language "${dottedName(second)}"`);
  const to = typeIn(second, names) as Type;
  const cast = `cast from type ${from.sqlName} to type ${to.sqlName}`;
  if (declaredCasts.some((declared) => declared.from === from && declared.to === to)) throw builtIn(cast);
  return missing(cast);
}

/** The error that IF EXISTS turns into a notice. Undefined for a kind that a database can have. */
export function absentObject(names: NameEnvironment, kind: string, name: Node): SqlError | undefined {
  try {
    return describeMissing(names, kind, name);
  } catch (error) {
    const codes: string[] = [SqlState.undefinedObject, SqlState.invalidSchemaName];
    if (error instanceof SqlError && codes.includes(error.code)) return error;
    throw error;
  }
}

/** For the kinds that have statements of their own. */
export function dropAbsent(
  edit: { readonly names: NameEnvironment; notice(message: string): void },
  kind: string,
  name = '',
  ifExists = false,
): void {
  const error = missingByName(edit.names, kind, [name]);
  if (!ifExists) throw error;
  edit.notice(`${error.message}, skipping`);
}
