// The collations: those that are built in, and a database's own.

import { collationOfType, isCollatable } from '../../sql/schema/collations.ts';
import { BUILTIN_COLLATIONS, type Locale } from '../../sql/schema/locales.ts';
import type { CollationReference, Oid } from '../../sql/schema/objects.ts';
import { ownerOf } from '../../sql/schema/privileges.ts';
import { Schema } from '../../sql/schema/schema.ts';
import type { Type } from '../../sql/types/type.ts';
import { catalogRelation, derivedOid, type Entry, PG_CATALOG, systemOwner } from './relation.ts';
import { fixedRows, NAME, NAMESPACE, OID, objectRows } from './rows.ts';

const FIXED_OIDS: Readonly<Record<string, Oid | undefined>> = {
  default: 100,
  C: 950,
  POSIX: 951,
  ucs_basic: 962,
  unicode: 963,
  pg_c_utf8: 811,
  pg_unicode_fast: 6411,
};
const UTF8 = 6;
const ANY_ENCODING = -1;
const NO_OBJECTS = new Schema();

let builtinNames: ReadonlyMap<Oid, string> | undefined;

export function builtinCollations(): ReadonlyMap<Oid, string> {
  builtinNames ??= new Map(['default', ...BUILTIN_COLLATIONS.keys()].map((name) => [collationOid(name), name]));
  return builtinNames;
}

export function collationOid(collation: CollationReference): Oid {
  return typeof collation === 'number' ? collation : (FIXED_OIDS[collation] ?? derivedOid(`collation ${collation}`));
}

export function collationOf(type: Type, declared?: CollationReference, schema = NO_OBJECTS): Oid {
  return isCollatable(type) ? collationOid(declared ?? collationOfType(schema, type) ?? 'default') : 0;
}

export function providerLetter({ provider }: Locale): string {
  return provider === 'libc' ? 'c' : provider[0];
}

function describeLocale(locale: Locale | undefined): Entry {
  if (!locale) return { collprovider: 'd', collisdeterministic: true, collencoding: ANY_ENCODING };
  const { provider, collate } = locale;
  return {
    ...{ collprovider: providerLetter(locale), collisdeterministic: true },
    collencoding: provider === 'icu' || collate === 'C' || collate === 'POSIX' ? ANY_ENCODING : UTF8,
    ...{ collcollate: collate, collctype: locale.ctype, colllocale: locale.locale },
    collversion: provider === 'builtin' ? '1' : null,
  };
}

export const pgCollation = catalogRelation(
  3456,
  'pg_collation',
  `oid oid, collname name, collnamespace oid, collowner, collprovider char, collisdeterministic bool, collencoding int4,
     collcollate text, collctype, colllocale, collicurules, collversion`,
  fixedRows(
    () =>
      Array.from(builtinCollations(), ([oid, collname]) => ({
        ...{ oid, collname, collnamespace: PG_CATALOG.oid, collowner: systemOwner },
        ...describeLocale(BUILTIN_COLLATIONS.get(collname)),
      })),
    ['oid', 'collname', 'collnamespace'],
  ),
  objectRows(
    ['collation'],
    (collation, { schema }) => [
      {
        ...{ oid: collation.oid, collname: collation.name, collnamespace: collation.namespace },
        collowner: ownerOf(schema, collation),
        ...describeLocale(collation.locale),
      },
    ],
    { oid: OID, collname: NAME, collnamespace: NAMESPACE },
  ),
);
