// Finding text-search configurations and dictionaries by name, and naming them.

import { SqlError, unsupported } from '../../base/errors.ts';
import type { NameEnvironment } from '../plan/statement.ts';
import { quoteName } from '../schema/identifiers.ts';
import {
  BUILTIN_SEARCH_OBJECTS,
  builtinSearchObject,
  LACKING_LANGUAGES,
  missingSearchObject,
  type SearchObject,
} from '../schema/text-search.ts';
import { isSystemNamespace, missingNamespace } from './command-names.ts';

type Kind = SearchObject['kind'];

/** Gives the error for one that does not exist, which IF EXISTS turns into a notice. */
export function findSearchObject(
  { schema, searchPath }: NameEnvironment,
  kind: Kind,
  parts: readonly string[],
): SearchObject | SqlError {
  const [name = '', qualifier] = parts.toReversed();
  const isInCatalog = qualifier === undefined || qualifier === 'pg_catalog';
  if (qualifier !== undefined && !isSystemNamespace(qualifier) && !schema.namespace(qualifier))
    return missingNamespace(qualifier);
  const path = qualifier === undefined ? searchPath : [qualifier];
  const found =
    (isInCatalog && BUILTIN_SEARCH_OBJECTS.find((each) => each.name === name && each.kind === kind)) ||
    schema.search(path, (namespace) => schema.searchObject(kind, namespace, name));
  if (found) return found;
  if (isInCatalog && LACKING_LANGUAGES.includes(name.replace(/_stem$/, ''))) throw unsupported(`the ${kind} ${name}`);
  return missingSearchObject(kind, parts.join('.'));
}

export function requireSearchObject<K extends Kind>(
  names: NameEnvironment,
  kind: K,
  parts: readonly string[],
): Extract<SearchObject, { kind: K }> {
  const found = findSearchObject(names, kind, parts);
  if (found instanceof SqlError) throw found;
  return found as Extract<SearchObject, { kind: K }>;
}

export function isFoundByName(names: NameEnvironment, { kind, name, oid }: SearchObject): boolean {
  if (builtinSearchObject(oid)) return true;
  const found = LACKING_LANGUAGES.includes(name.replace(/_stem$/, ''))
    ? undefined
    : findSearchObject(names, kind, [name]);
  return !(found instanceof SqlError) && found?.oid === oid;
}

export function searchObjectName(names: NameEnvironment, object: SearchObject): string {
  const qualifier = isFoundByName(names, object)
    ? ''
    : `${quoteName(names.schema.get('namespace', object.namespace).name)}.`;
  return qualifier + quoteName(object.name);
}
