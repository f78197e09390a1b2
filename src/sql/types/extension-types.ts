// The types that extensions bring. Each is one object with one oid in every database, but only a database that has
// created its extension has a declaration by which to name it.

import { invariant } from '../../base/errors.ts';
import { arrayOf } from './array.ts';
import type { Datum, Type } from './type.ts';

/** Between the system's oids and the users'. Those that are in use are part of the stored format. */
const FIRST_OID = 15_000;
const LAST_OID = 16_382;

const byOid = new Map<number, Type>();

/** Its oid must be even, since its array takes the next. */
export function extensionType<T extends Datum>(type: Type<T>): Type<T> {
  const { oid } = type;
  invariant(
    oid >= FIRST_OID && oid <= LAST_OID && oid % 2 === 0 && !byOid.has(oid),
    `${type.name} has an oid of its own`,
  );
  byOid.set(oid, type);
  arrayOf(type, oid + 1);
  return type;
}

export function extensionTypeByOid(oid: number): Type {
  const type = byOid.get(oid);
  invariant(type, `some extension has the type ${oid}`);
  return type;
}
