// The migration of one schema: convert its objects, and compute again whatever came from format 1's text.

import { sliceOver, type Task } from '../../../base/task.ts';
import { decodeEntry } from '../../../executor/schema/cache.ts';
import { FIRST_USER_OID, HEADER_OID, keyOfOid, OID_COUNTER, SCHEMA_TREE } from '../../../executor/schema/layout.ts';
import type { Index, Table } from '../../../sql/schema/objects.ts';
import type { Transaction } from '../../../storage/contract.ts';
import { nextCount } from '../edit.ts';
import type { Recomputation } from '../recompute.ts';
import { Conversion } from './convert.ts';
import type { OldObject } from './objects.ts';
import { TextReader } from './texts.ts';

export function* rewriteSchema(recomputation: Recomputation, databaseName: string): Task {
  const { schema, transaction } = recomputation;
  const reader = new TextReader(schema, databaseName, (message) => recomputation.warn(message));
  const conversion = new Conversion(schema, reader, () => nextCount(transaction, OID_COUNTER, FIRST_USER_OID));
  yield* conversion.run(yield* readObjects(transaction));
  // The keys of arrays had no room for dimensions. An index entry also holds the key of its row.
  const hasArray = ({ columns }: Table, positions: readonly number[]): boolean =>
    positions.some((position) => schema.findType(columns[position].type)?.element);
  for (const table of [...schema.objects.values()]) {
    if (table.kind === 'table' && !table.partitioning && hasArray(table, table.key)) yield* recomputation.rekey(table);
  }
  const isStale = (index: Index): boolean => {
    const table = schema.get('table', index.table);
    return hasArray(table, [...table.key, ...index.parts.flatMap((part) => ('column' in part ? [part.column] : []))]);
  };
  // Each writer read the text under its own settings, so any key that has an expression may have been computed otherwise.
  yield* recomputation.run(
    () => true,
    ({ oid }) => conversion.doubtfulChecks.has(oid),
    isStale,
  );
}

function* readObjects(transaction: Transaction): Task<OldObject[]> {
  const objects: OldObject[] = [];
  const cursor = transaction.latest.scan(SCHEMA_TREE, keyOfOid(HEADER_OID + 1), undefined, false);
  for (let step = cursor.next(); step !== 'end'; step = cursor.next()) {
    if (step === 'entry') objects.push(decodeEntry(cursor.value));
    if (sliceOver()) yield;
  }
  return objects;
}
