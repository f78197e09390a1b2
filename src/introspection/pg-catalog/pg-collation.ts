// The collations, which all order text alike.

import type { KeySource, Oid, Table } from '../../sql/schema/objects.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Type } from '../../sql/types/type.ts';
import { catalogRelation, PG_CATALOG, systemOwner } from './relation.ts';
import { fixedRows } from './rows.ts';

const [DEFAULT_COLLATION, C_COLLATION] = [100, 950];
export const COLLATIONS: ReadonlyMap<string, Oid> = new Map(
  Object.entries({ default: DEFAULT_COLLATION, C: C_COLLATION, POSIX: 951, ucs_basic: 962 }),
);

export function collationOf(type: Type, name?: string): Oid {
  if (name !== undefined) return COLLATIONS.get(name) as Oid;
  if (type.domain ?? type.element) return collationOf(type.domain?.base ?? (type.element as Type));
  if (type === Types.name) return C_COLLATION;
  return type.category === 'S' ? DEFAULT_COLLATION : 0;
}

/** What a key has unless it names another. */
export function columnCollation(source: KeySource, table: Table): string | undefined {
  return 'column' in source ? table.columns[source.column].collation : undefined;
}

export const pgCollation = catalogRelation(
  3456,
  'pg_collation',
  `oid oid, collname name, collnamespace oid, collowner, collprovider char, collisdeterministic bool, collencoding int4,
     collcollate text, collctype, colllocale, collicurules, collversion`,
  fixedRows(() =>
    [...COLLATIONS].map(([collname, oid]) => ({
      ...{ oid, collname, collnamespace: PG_CATALOG.oid, collowner: systemOwner },
      ...{ collprovider: 'c', collisdeterministic: true, collencoding: -1, collcollate: collname, collctype: collname },
      ...(oid === DEFAULT_COLLATION && { collprovider: 'd', collcollate: null, collctype: null }),
      ...(collname === 'ucs_basic' && {
        collprovider: 'b',
        collencoding: 6,
        collcollate: null,
        collctype: null,
        colllocale: 'C',
        collversion: '1',
      }),
    })),
  ),
);
