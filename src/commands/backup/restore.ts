// RESTORE DATABASE, which takes some of a backup's records as the data of a COPY, and commits them like any writes.

import { ByteWriter, spanOf } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Frame } from '../../executor/frame.ts';
import { HEADER_OID, keyOfOid, SCHEMA_TREE, WHOLE } from '../../executor/schema/layout.ts';
import type { CopyClient } from '../copy/client.ts';
import { applyRecords } from './records.ts';

/** Gives the number of records. */
export function* restore({ transaction, memory, lockTimeoutMs }: Frame, client: CopyClient): Task<number> {
  yield* transaction.lock(SCHEMA_TREE, WHOLE, 'update', lockTimeoutMs);
  if (transaction.latest.get(SCHEMA_TREE, keyOfOid(HEADER_OID))) {
    const message = 'RESTORE DATABASE needs a database in which nothing was ever defined';
    throw new SqlError(SqlState.objectNotInPrerequisiteState, message, { hint: 'Use the command `stint restore`.' });
  }
  const block = new ByteWriter();
  client.startCopyIn(1);
  for (let chunk = yield* client.readCopyData(); chunk; chunk = yield* client.readCopyData()) {
    const bytes = block.end + chunk.length;
    if (bytes > LIMITS.backupBlockBytes)
      throw overLimit('the size of a block in bytes', bytes, LIMITS.backupBlockBytes);
    // Reserve twice the bytes, since the buffer grows by doubling.
    memory.reserve(2 * chunk.length);
    block.span(spanOf(chunk));
    if (sliceOver(1 + (chunk.length >> 8))) yield;
  }
  return yield* applyRecords(block, transaction);
}
