// The groups of columns that many views of information_schema share.

import { sizesOf } from '../../sql/functions/type-sizes.ts';
import type { CollationReference, Oid } from '../../sql/schema/objects.ts';
import type { StoredRoutine } from '../../sql/schema/routines.ts';
import { truncateName } from '../../sql/types/text.ts';
import type { CatalogReader } from './reader.ts';
import { type Entry, PG_CATALOG } from './relation.ts';

export function yesOrNo(holds: unknown): string {
  return holds ? 'YES' : 'NO';
}

/** The three columns that name an object, such as `table_catalog`, `table_schema` and `table_name`. */
export function named(prefix: string, namespace: Oid, name: string, catalog: CatalogReader): Entry {
  return {
    [`${prefix}_catalog`]: catalog.frame.databaseName,
    [`${prefix}_schema`]: catalog.namespace(namespace).name,
    [`${prefix}_name`]: name,
  };
}

export function objectNamed(prefix: string, object: { namespace: Oid; name: string }, catalog: CatalogReader): Entry {
  return named(prefix, object.namespace, object.name, catalog);
}

/** What tells a routine from its overloads. A long name is cut so that the oid is kept. */
export function specificName({ name, oid }: StoredRoutine): string {
  const suffix = `_${oid}`;
  return truncateName(suffix + name).slice(suffix.length) + suffix;
}

export function specificNamed(routine: StoredRoutine, catalog: CatalogReader): Entry {
  return named('specific', routine.namespace, specificName(routine), catalog);
}

/** `data_type`, and the three columns with this prefix that name the type. */
export function typeNamed(prefix: string, oid: Oid, catalog: CatalogReader): Entry {
  const type = catalog.schema.type(oid);
  const declared = catalog.schema.declarationOf(oid);
  return {
    ...named(prefix, declared?.namespace ?? PG_CATALOG.oid, type.name, catalog),
    data_type: type.element ? 'ARRAY' : declared ? 'USER-DEFINED' : type.sqlName,
  };
}

export function collationNamed(collation: CollationReference | undefined, catalog: CatalogReader): Entry {
  if (collation === undefined || collation === 'default') return {};
  if (typeof collation === 'string') return named('collation', PG_CATALOG.oid, collation, catalog);
  const { namespace, name } = catalog.schema.get('collation', collation);
  return named('collation', namespace, name, catalog);
}

/** As `typeNamed`, with the type's sizes and its collation. */
export function typeDescribed(
  prefix: string,
  { type, typmod, collation }: { type: Oid; typmod: number; collation?: CollationReference },
  catalog: CatalogReader,
): Entry {
  return {
    ...typeNamed(prefix, type, catalog),
    ...sizesOf(catalog.schema.type(type), typmod),
    ...collationNamed(collation, catalog),
  };
}
