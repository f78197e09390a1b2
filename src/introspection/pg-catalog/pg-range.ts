// The range types, each with its subtype and its multirange type.

import type { CollationReference, UserType } from '../../sql/schema/objects.ts';
import { rangeTypesOf } from '../../sql/types/range/types.ts';
import { BUILTIN_TYPES } from '../../sql/types/registry/builtin.ts';
import { baseOf, type Type } from '../../sql/types/type.ts';
import { routineOid } from './builtin-routines.ts';
import { collationOf } from './pg-collation.ts';
import { operatorClassOf } from './pg-opclass.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, type Entry } from './relation.ts';
import { fixedRows, OID, objectRows } from './rows.ts';

function describeRange(type: Type, collation?: CollationReference): Entry {
  const { subtype, multirange } = rangeTypesOf(type);
  return {
    ...{ rngtypid: type.oid, rngsubtype: subtype.oid, rngmultitypid: multirange.oid },
    ...{ rngcollation: collationOf(baseOf(subtype), collation), rngsubopc: operatorClassOf(subtype) },
  };
}

function describeUserRange(type: UserType, { schema }: CatalogReader): Entry[] {
  if (type.form !== 'range') return [];
  const { difference = 0 } = type;
  const rngsubdiff = typeof difference === 'string' ? routineOid(difference) : difference;
  return [{ ...describeRange(schema.type(type.oid), type.collation), rngsubdiff }];
}

export const pgRange = catalogRelation(
  3541,
  'pg_range',
  'rngtypid oid, rngsubtype, rngmultitypid, rngcollation, rngsubopc, rngcanonical regproc, rngsubdiff',
  fixedRows(
    () => BUILTIN_TYPES.filter((type) => type.ranges?.range === type).map((type) => describeRange(type)),
    ['rngtypid'],
  ),
  objectRows(['type'], describeUserRange, { rngtypid: OID }),
);
