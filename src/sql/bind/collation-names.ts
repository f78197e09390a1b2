// Finding a collation by its name, and the name that finds it.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { NameEnvironment } from '../plan/statement.ts';
import { BUILTIN_COLLATIONS } from '../schema/locales.ts';
import type { CollationReference } from '../schema/objects.ts';
import { resolveNamespace } from './command-names.ts';

export function findCollation(env: NameEnvironment, parts: readonly string[]): CollationReference | undefined {
  const { schema } = env;
  const [name, qualifier] = parts.toReversed();
  const builtin = name === 'default' || BUILTIN_COLLATIONS.has(name) ? name : undefined;
  if (qualifier === 'pg_catalog') return builtin;
  if (qualifier !== undefined) return schema.collationNamed(resolveNamespace(env, qualifier).oid, name)?.oid;
  return builtin ?? schema.search(env.searchPath, (namespace) => schema.collationNamed(namespace, name))?.oid;
}

export function resolveCollation(env: NameEnvironment, parts: readonly string[]): CollationReference {
  const found = findCollation(env, parts);
  if (found !== undefined) return found;
  throw new SqlError(SqlState.undefinedObject, `collation "${parts.join('.')}" for encoding "UTF8" does not exist`);
}

/** Qualified only where the search path would not find it. */
export function collationName(env: NameEnvironment, collation: CollationReference): string[] {
  if (typeof collation === 'string') return [collation];
  const { name, namespace } = env.schema.get('collation', collation);
  return findCollation(env, [name]) === collation ? [name] : [env.schema.get('namespace', namespace).name, name];
}
