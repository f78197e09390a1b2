// The parameters of sequences.

import type { Sequence } from '../../sql/schema/objects.ts';
import { narrow } from '../../sql/types/int8.ts';
import { catalogRelation, type Entry } from './relation.ts';
import { OID, objectRows } from './rows.ts';

function describeSequence({ oid, type, start, increment, max, min, cycle, cache = '1' }: Sequence): Entry[] {
  const [seqstart, seqincrement, seqmax, seqmin, seqcache] = [start, increment, max, min, cache].map((n) =>
    narrow(BigInt(n)),
  );
  return [{ seqrelid: oid, seqtypid: type, seqstart, seqincrement, seqmax, seqmin, seqcache, seqcycle: cycle }];
}

export const pgSequence = catalogRelation(
  2224,
  'pg_sequence',
  'seqrelid oid, seqtypid, seqstart int8, seqincrement, seqmax, seqmin, seqcache, seqcycle bool',
  objectRows(['sequence'], describeSequence, { seqrelid: OID }),
);
