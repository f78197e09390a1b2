// Brings a table's inverted indexes up to date with a written row. Single entries take twenty times the room of blocks,
// so a statement that writes a large share of a table stops making them, and builds the index afresh as it ends.
// 1. It does so only while it holds the table's lock against all other writers.
// 2. Until then the index has the entry `SUSPENDED`, which makes the transaction's own searches scan the table.

import type { Task } from '../../base/task.ts';
import type { Row } from '../../sql/types/type.ts';
import { withPages } from '../../storage/pages/miss.ts';
import { NO_KEY } from '../collections/postings.ts';
import type { Frame } from '../frame.ts';
import { SUSPENDED } from '../rows/term-codec.ts';
import { WHOLE } from '../schema/layout.ts';
import { lockOf } from '../schema/table-locks.ts';
import { newestRows } from './newest-rows.ts';
import { withoutQuotas } from './quotas.ts';
import type { TableWriter } from './table-writer.ts';
import { buildTerms } from './term-builder.ts';
import type { TermWriter } from './term-writer.ts';

/** What one statement has written to one index. */
interface Tally {
  rows: number;
  entries: number;
  isSuspended: boolean;
}

const ENTRIES_BEFORE_REBUILD = 250_000;
/** A build takes about this many rows in the time of one row's single entries. */
const REBUILT_PER_WRITTEN_ROW = 50;

export function* maintainTerms(
  frame: Frame,
  writer: TableWriter,
  before: Row | undefined,
  after: Row | undefined,
): Task {
  const [old, current] = writer.withKeys(before, after);
  for (const index of writer.inverted) {
    const tally = (frame.kept.get(index) as Tally | undefined) ?? { rows: 0, entries: 0, isSuspended: false };
    if (tally.rows++ === 0) frame.kept.set(index, tally);
    if (tally.isSuspended) continue;
    tally.entries += yield* index.write(frame, old, current);
    if (tally.entries < ENTRIES_BEFORE_REBUILD || !isWorthRebuilding(frame, writer, tally)) continue;
    tally.isSuspended = yield* suspend(frame, writer, index);
  }
}

function isWorthRebuilding({ names }: Frame, { table }: TableWriter, { rows }: Tally): boolean {
  return rows * REBUILT_PER_WRITTEN_ROW >= names.rowCount(table);
}

function* suspend(frame: Frame, writer: TableWriter, index: TermWriter): Task<boolean> {
  const { transaction, view, names } = frame;
  // A statement that this one runs inside may have done so already, and will go on without entries.
  if (yield* withPages(() => transaction.latest.get(index.tree, SUSPENDED))) return false;
  // An index of the newest rows would not serve an older snapshot.
  if (transaction.isolation !== 'read committed' && view.stamp(writer.tree) !== transaction.latest.stamp(writer.tree))
    return false;
  if (!transaction.tryLock(lockOf(names.schema, writer.table), WHOLE, 'update')) return false;
  transaction.add(index.tree, SUSPENDED, NO_KEY);
  const { enforcesQuotas } = transaction;
  frame.afterStatement.push(() =>
    enforcesQuotas ? rebuild(frame, writer, index) : withoutQuotas(transaction, rebuild(frame, writer, index)),
  );
  return true;
}

function* rebuild(frame: Frame, { table }: TableWriter, index: TermWriter): Task {
  const { transaction } = frame;
  const { schema } = frame.names;
  transaction.clear(index.tree);
  const rows = newestRows({ schema, transaction }, table, 10);
  yield* buildTerms(frame, index, table, rows, (key, value) => void transaction.add(index.tree, key, value));
  frame.kept.delete(index);
}
