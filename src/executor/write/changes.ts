// Inserting, changing and deleting one row, with every rule of its table.

import { ByteWriter } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { Row } from '../../sql/types/type.ts';
import type { LockMode } from '../../storage/contract.ts';
import { PageMiss, withPages } from '../../storage/pages/miss.ts';
import type { Run } from '../frame.ts';
import { movedFrom } from '../schema/layout.ts';
import { noteRemoved, noteStored } from './reference-queue.ts';
import { type Blocked, type TableWriter, tryLock, waitFor } from './table-writer.ts';
import { finishRow, leafFor, nextRowid, type WriteTarget } from './target.ts';
import { concurrentWrite } from './violations.ts';

const key = new ByteWriter();

/** Completes a new row in place, and gives the table that is to store it. */
export function* prepareRow(run: Run, target: WriteTarget, row: Row): Task<WriteTarget> {
  if (target.rowid >= 0) row[target.rowid] = nextRowid(run.transaction);
  const leaf = target.routing || target.parent ? yield* leafFor(run, target, row) : target;
  finishRow(run, leaf, row);
  return leaf;
}

/** The same for a table that has no partitions and is not one. */
export function prepareOwnRow(run: Run, target: WriteTarget, row: Row): void {
  if (target.rowid >= 0) row[target.rowid] = nextRowid(run.transaction);
  finishRow(run, target, row);
}

/** False if it would have to wait for a lock or a page, and then `storeRow` is to follow. */
export function tryStoreRow(run: Run, leaf: WriteTarget, row: Row): boolean {
  try {
    if (leaf.writer.insert(run, row)) return false;
  } catch (error) {
    if (error instanceof PageMiss) return false;
    throw error;
  }
  noteStored(run, leaf, row);
  return true;
}

export function* storeRow(run: Run, leaf: WriteTarget, row: Row): Task {
  const insert = (): Blocked | undefined => leaf.writer.insert(run, row);
  for (let blocked = yield* withPages(insert); blocked; blocked = yield* withPages(insert))
    yield* waitFor(run, blocked);
  noteStored(run, leaf, row);
}

/** `before` is the newest version of a locked row of `leaf`, which is `target` or a partition of it. */
export function* updateRow(run: Run, target: WriteTarget, leaf: WriteTarget, before: Row, after: Row): Task {
  const { writer } = leaf;
  const newLeaf = leaf.parent ? yield* leafFor(run, target, after) : leaf;
  finishRow(run, newLeaf, after);
  if (newLeaf === leaf) {
    const update = (): Blocked | undefined => writer.update(run, before, after);
    for (let blocked = yield* withPages(update); blocked; blocked = yield* withPages(update)) {
      yield* waitFor(run, blocked);
    }
    noteRemoved(run, leaf, before, leaf, after);
    noteStored(run, leaf, after, before);
  } else {
    const blocked = tryLock(run, writer.tree, writer.writeKey(before, key), 'update');
    if (blocked) yield* waitFor(run, blocked);
    writer.delete(run, before);
    noteRemoved(run, leaf, before, newLeaf, after);
    yield* storeRow(run, newLeaf, after);
  }
  if (newLeaf !== leaf || writer.changesKey(before, after)) {
    run.transaction.delete(movedFrom(writer.tree), writer.writeKey(before, key));
  }
}

export function deleteRow(run: Run, leaf: WriteTarget, row: Row): void {
  leaf.writer.delete(run, row);
  noteRemoved(run, leaf, row);
}

/**
 * Locks a row that the statement's view holds. Gives that same row if nobody has changed it, its newest version
 * if somebody has, and undefined if it is gone, was skipped, or has been written by this very statement.
 */
export function* lockRow(
  run: Run,
  { writer }: WriteTarget,
  row: Row,
  mode: LockMode,
  whenLocked: 'wait' | 'error' | 'skip',
): Task<Row | undefined> {
  const { lockCount } = run.transaction;
  const blocked = tryLock(run, writer.tree, writer.writeKey(row, key), mode);
  if (blocked) {
    if (whenLocked === 'skip') return undefined;
    if (whenLocked === 'error') {
      throw new SqlError(SqlState.lockNotAvailable, `could not obtain lock on row in relation "${writer.table.name}"`);
    }
    yield* waitFor(run, blocked);
  }
  return yield* withPages(() => newestLocked(run, writer, row, mode, lockCount));
}

/** The rest of `lockRow`, once the lock is held. `lockCount` is from before that. */
function newestLocked(run: Run, writer: TableWriter, row: Row, mode: LockMode, lockCount: number): Row | undefined {
  const { transaction, view } = run;
  const rowKey = writer.writeKey(row, key);
  if (transaction.wroteSince(view, writer.tree, rowKey)) return undefined;
  if (!transaction.changedSince(view, writer.tree, rowKey)) return row;
  const newest = writer.readLatest(run, rowKey);
  const moved = transaction.changedSince(view, movedFrom(writer.tree), rowKey);
  if (mode === 'keyShare' && newest && !moved && writer.keepsUniqueKeys(run, row, newest)) return row;
  if (moved || transaction.isolation !== 'read committed') throw concurrentWrite(newest || moved ? 'update' : 'delete');
  // The lock is the key's, and would hold up whoever inserts it next.
  if (!newest) transaction.unlockTo(lockCount);
  return newest;
}
