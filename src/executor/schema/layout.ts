// The trees and counters that every database's store has. These numbers are part of the stored format.

import { type Span, spanOf } from '../../base/bytes.ts';
import type { Oid } from '../../sql/schema/objects.ts';
import { SCHEMA_TREE_ID, type Tree } from '../../storage/contract.ts';

/** One JSON entry for each object, by oid, after a header at oid 0. */
export const SCHEMA_TREE: Tree = { id: SCHEMA_TREE_ID, residence: 'disk' };
/** A transaction's deferred checks, all gone before it commits. */
export const DEFERRED_TREE: Tree = { id: 1, residence: 'disk' };

/** Always empty. Deleting a row's old key here tells concurrent writers that the row moved rather than died. */
export function movedFrom({ id }: Tree): Tree {
  return { id: 2 ** 31 + id, residence: 'disk' };
}

export const HEADER_OID = 0;
export const PUBLIC_OID = 2200;
/** Objects and their trees are numbered together, from here. */
export const FIRST_USER_OID = 16_384;
/** Of temporary objects too, which have the upper half of the range. */
export const LAST_OID = 2 ** 30 - 1;

export const OID_COUNTER = 0;
export const ROWID_COUNTER = 1;
export const VERSION_COUNTER = 2;
export const FIRST_SEQUENCE_COUNTER = 16;

/** No entry has the empty key, so a lock on it stands for a whole table, or for the schema. */
export const WHOLE: Span = spanOf(Buffer.alloc(0));

export function keyOfOid(oid: Oid): Span {
  const key = Buffer.allocUnsafe(4);
  key.writeUInt32BE(oid);
  return spanOf(key);
}
