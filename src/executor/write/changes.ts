// Inserting, changing and deleting one row, with every rule of its table.

import { ByteWriter } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { Row } from '../../sql/types/type.ts';
import type { LockMode } from '../../storage/contract.ts';
import { PageMiss, withPages } from '../../storage/pages/miss.ts';
import type { Frame } from '../frame.ts';
import { movedFrom } from '../schema/layout.ts';
import { noteRemoved, noteStored } from './reference-queue.ts';
import { type Blocked, type TableWriter, tryLock, waitFor } from './table-writer.ts';
import { finishRow, leafFor, nextRowid, type WriteTarget } from './target.ts';
import { concurrentWrite } from './violations.ts';

const key = new ByteWriter();

/** Completes a new row in place, and gives the table that is to store it. */
export function* prepareRow(frame: Frame, target: WriteTarget, row: Row): Task<WriteTarget> {
  if (target.rowid >= 0) row[target.rowid] = nextRowid(frame.transaction, target.table);
  const leaf = target.routing || target.parent ? yield* leafFor(frame, target, row) : target;
  finishRow(frame, leaf, row);
  return leaf;
}

/** The same for a table that has no partitions and is not one. */
export function prepareOwnRow(frame: Frame, target: WriteTarget, row: Row): void {
  if (target.rowid >= 0) row[target.rowid] = nextRowid(frame.transaction, target.table);
  finishRow(frame, target, row);
}

/** False if it would have to wait for a lock or a page, and then `storeRow` is to follow. */
export function tryStoreRow(frame: Frame, leaf: WriteTarget, row: Row): boolean {
  try {
    if (leaf.writer.insert(frame, row)) return false;
  } catch (error) {
    if (error instanceof PageMiss) return false;
    throw error;
  }
  noteStored(frame, leaf, row);
  return true;
}

export function* storeRow(frame: Frame, leaf: WriteTarget, row: Row): Task {
  const insert = (): Blocked | undefined => leaf.writer.insert(frame, row);
  for (let blocked = yield* withPages(insert); blocked; blocked = yield* withPages(insert))
    yield* waitFor(frame, blocked);
  noteStored(frame, leaf, row);
}

/** `before` is the newest version of a locked row of `leaf`, which is `target` or a partition of it. */
export function* updateRow(frame: Frame, target: WriteTarget, leaf: WriteTarget, before: Row, after: Row): Task {
  const { writer } = leaf;
  const newLeaf = leaf.parent ? yield* leafFor(frame, target, after) : leaf;
  finishRow(frame, newLeaf, after);
  if (newLeaf === leaf) {
    const update = (): Blocked | undefined => writer.update(frame, before, after);
    for (let blocked = yield* withPages(update); blocked; blocked = yield* withPages(update)) {
      yield* waitFor(frame, blocked);
    }
    noteRemoved(frame, leaf, before, leaf, after);
    noteStored(frame, leaf, after, before);
  } else {
    const blocked = tryLock(frame, writer.tree, writer.writeKey(before, key), 'update');
    if (blocked) yield* waitFor(frame, blocked);
    writer.delete(frame, before);
    noteRemoved(frame, leaf, before, newLeaf, after);
    yield* storeRow(frame, newLeaf, after);
  }
  if (newLeaf !== leaf || writer.changesKey(before, after)) {
    frame.transaction.delete(movedFrom(writer.tree), writer.writeKey(before, key));
  }
}

export function deleteRow(frame: Frame, leaf: WriteTarget, row: Row): void {
  leaf.writer.delete(frame, row);
  noteRemoved(frame, leaf, row);
}

/**
 * Locks a row that the statement's view holds. Gives that same row if nobody has changed it, its newest version
 * if somebody has, and undefined if it is gone, was skipped, or has been written by this very statement.
 */
export function* lockRow(
  frame: Frame,
  { writer }: WriteTarget,
  row: Row,
  mode: LockMode,
  whenLocked: 'wait' | 'error' | 'skip',
): Task<Row | undefined> {
  const { lockCount } = frame.transaction;
  const blocked = tryLock(frame, writer.tree, writer.writeKey(row, key), mode);
  if (blocked) {
    if (whenLocked === 'skip') return undefined;
    if (whenLocked === 'error') {
      throw new SqlError(SqlState.lockNotAvailable, `could not obtain lock on row in relation "${writer.table.name}"`);
    }
    yield* waitFor(frame, blocked);
  }
  return yield* withPages(() => newestLocked(frame, writer, row, mode, lockCount));
}

/** The rest of `lockRow`, once the lock is held. `lockCount` is from before that. */
function newestLocked(frame: Frame, writer: TableWriter, row: Row, mode: LockMode, lockCount: number): Row | undefined {
  const { transaction, view } = frame;
  const rowKey = writer.writeKey(row, key);
  if (transaction.wroteSince(view, writer.tree, rowKey)) return undefined;
  if (!transaction.changedSince(view, writer.tree, rowKey)) return row;
  const newest = writer.readLatest(frame, rowKey);
  const moved = transaction.changedSince(view, movedFrom(writer.tree), rowKey);
  if (mode === 'keyShare' && newest && !moved && writer.keepsUniqueKeys(frame, row, newest)) return row;
  if (moved || transaction.isolation !== 'read committed') throw concurrentWrite(newest || moved ? 'update' : 'delete');
  // The lock is the key's, and would hold up whoever inserts it next.
  if (!newest) transaction.unlockTo(lockCount);
  return newest;
}
