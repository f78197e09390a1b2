// A pass over all the rows of a table that its transaction has locked.

import { type Pause, sliceOver } from '../../base/task.ts';
import type { Table } from '../../sql/schema/objects.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Transaction } from '../../storage/contract.ts';
import { advance } from '../../storage/pages/miss.ts';
import { tableCodec } from '../rows/row-codec.ts';

/** The newest rows of a table that is not partitioned, and the pauses that the caller is to pass on. */
export function* newestRows(
  { schema, transaction }: { readonly schema: Schema; readonly transaction: Transaction },
  table: Table,
  unitsPerRow: number,
): Generator<Row | Pause, void, undefined> {
  const codec = tableCodec(table, schema);
  const cursor = transaction.latest.scan(table.storage, undefined, undefined, false);
  for (let step = yield* advance(cursor); step !== 'end'; step = yield* advance(cursor)) {
    if (step === 'entry') yield codec.decode(cursor.value);
    if (sliceOver(unitsPerRow + table.columns.length)) yield;
  }
  if (sliceOver(20 + table.columns.length)) yield;
}
