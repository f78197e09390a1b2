// Inserting, changing and deleting one row, with every rule of its table.

import { ByteWriter } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { FINISHED, type Task } from '../../base/task.ts';
import type { Index } from '../../sql/schema/objects.ts';
import type { Row } from '../../sql/types/type.ts';
import type { LockMode } from '../../storage/contract.ts';
import { PageMiss, withPages } from '../../storage/pages/miss.ts';
import type { Frame } from '../frame.ts';
import { movedFrom } from '../schema/layout.ts';
import { protectRemoved, storeExclusively } from './exclusion-checks.ts';
import { noteRemoved, noteStored } from './reference-events.ts';
import { noteChanged, requireUnchanged } from './rewritten-rows.ts';
import type { RowChecker } from './row-checks.ts';
import { type Blocked, type Conflict, type TableWriter, tryLock, waitFor } from './table-writer.ts';
import { belongsIn, finishRow, finishRowInSteps, leafFor, nextRowid, type WriteTarget } from './target.ts';
import { maintainTerms } from './term-maintenance.ts';
import { captureRow, queueRow } from './trigger-events.ts';
import type { Occasion } from './triggers.ts';
import { concurrentWrite, partitionViolation } from './violations.ts';

const key = new ByteWriter();

/** What a statement adds to the table's own rules for an update. */
export interface UpdateRules {
  /** The positions that it assigns. */
  readonly columns: readonly number[];
  readonly check?: RowChecker;
  /** Whether it may have run a routine since it locked the row. */
  readonly callsRoutines?: boolean;
}

/** Completes a new row in place, and gives the table that is to store it. Undefined if a trigger skipped the row. */
export function* prepareRow(
  frame: Frame,
  target: WriteTarget,
  row: Row,
  check?: RowChecker,
): Task<WriteTarget | undefined> {
  if (target.rowid >= 0) row[target.rowid] = nextRowid(frame.transaction, target.table);
  const leaf = target.routing ? yield* leafFor(frame, target, row) : target;
  if (leaf.triggers && !(yield* fireBeforeInsert(frame, target, leaf, row))) return undefined;
  if (check) yield* check(frame, leaf, row);
  if (leaf.callsRoutines) yield* finishRowInSteps(frame, leaf, row);
  else finishRow(frame, leaf, row);
  if (leaf === target && leaf.parent && !(yield* belongsIn(frame, leaf, row)))
    throw partitionViolation(frame, leaf.table, row);
  return leaf;
}

function* fireBeforeInsert(frame: Frame, target: WriteTarget, leaf: WriteTarget, newRow: Row): Task<boolean> {
  if (!leaf.triggers?.firesBefore) return true;
  if (!(yield* leaf.triggers.fireAhead(frame, 'BEFORE', { event: 'INSERT', newRow }))) return false;
  if (leaf === target || (yield* belongsIn(frame, leaf, newRow))) return true;
  const message = 'moving row to another partition during a BEFORE FOR EACH ROW trigger is not supported';
  throw new SqlError(SqlState.featureNotSupported, message);
}

/** Once a row of `leaf` has been written by a statement that names `target`. */
export function noteForTriggers(frame: Frame, target: WriteTarget, leaf: WriteTarget, occasion: Occasion): Task {
  captureRow(frame, target.triggers, occasion);
  return leaf.triggers ? queueRow(frame, leaf.triggers, target.triggers, occasion) : FINISHED;
}

/** False if a trigger says that it has done nothing with the row. */
export function* fireInstead(frame: Frame, { triggers }: WriteTarget, occasion: Occasion): Task<boolean> {
  return !triggers || (yield* triggers.fireAhead(frame, 'INSTEAD OF', occasion));
}

/** The whole of inserting one row, between `beginChange` and `endChange`. False if a trigger skipped it. */
export function* insertRow(frame: Frame, target: WriteTarget, row: Row, check?: RowChecker): Task<boolean> {
  if (target.isView) return yield* fireInstead(frame, target, { event: 'INSERT', newRow: row });
  const leaf = yield* prepareRow(frame, target, row, check);
  if (!leaf) return false;
  yield* storeRow(frame, leaf, row);
  if (leaf.triggers ?? target.triggers) yield* noteForTriggers(frame, target, leaf, { event: 'INSERT', newRow: row });
  return true;
}

/** As `prepareRow`, for a table that has no partitions, is not one, and runs no triggers or routines. */
export function prepareOwnRow(frame: Frame, target: WriteTarget, row: Row): void {
  if (target.rowid >= 0) row[target.rowid] = nextRowid(frame.transaction, target.table);
  finishRow(frame, target, row);
}

/** False if it would have to wait for a lock or a page, and then `storeRow` is to follow. */
export function tryStoreRow(frame: Frame, leaf: WriteTarget, row: Row): boolean {
  if (leaf.writer.inverted.length + leaf.exclusions.length > 0 || leaf.writer.callsRoutines) return false;
  try {
    if (leaf.writer.insert(frame, row)) return false;
  } catch (error) {
    if (error instanceof PageMiss) return false;
    throw error;
  }
  noteStored(frame, leaf, row);
  return true;
}

/** Gives a conflict, and stores nothing, only under an exclusion constraint that `isArbiter`. */
export function* storeRow(
  frame: Frame,
  leaf: WriteTarget,
  row: Row,
  isArbiter?: (index: Index) => boolean,
): Task<Conflict | undefined> {
  if (leaf.writer.callsRoutines) yield* leaf.writer.prepare(frame, undefined, row);
  if (leaf.exclusions.length > 0) {
    const conflict = yield* storeExclusively(frame, leaf, undefined, row, isArbiter);
    if (conflict) return conflict;
  } else {
    const insert = (): Blocked | undefined => leaf.writer.insert(frame, row);
    for (let blocked = yield* withPages(insert); blocked; blocked = yield* withPages(insert))
      yield* waitFor(frame, blocked);
  }
  if (leaf.writer.inverted.length > 0) yield* maintainTerms(frame, leaf.writer, undefined, row);
  noteStored(frame, leaf, row);
  return undefined;
}

/**
 * `before` is the newest version of a locked row of `leaf`, which is `target` or a partition of it. Triggers change
 * `after` in place. False if one skipped the row.
 */
export function* updateRow(
  frame: Frame,
  target: WriteTarget,
  leaf: WriteTarget,
  before: Row,
  after: Row,
  rules: UpdateRules,
): Task<boolean> {
  const { writer, triggers } = leaf;
  const occasion: Occasion | undefined = (triggers ?? target.triggers) && {
    event: 'UPDATE',
    columns: rules.columns,
    oldRow: before,
    newRow: after,
  };
  if (triggers?.firesBefore && !(yield* triggers.fireAhead(frame, 'BEFORE', occasion as Occasion))) return false;
  if (rules.check) yield* rules.check(frame, leaf, after);
  const newLeaf = leaf.parent ? yield* leafFor(frame, target, after) : leaf;
  if (newLeaf !== leaf) return yield* moveRow(frame, target, leaf, newLeaf, before, after, rules);
  if (leaf.callsRoutines) yield* finishRowInSteps(frame, leaf, after);
  else finishRow(frame, leaf, after);
  if (triggers?.firesBefore || leaf.callsRoutines || rules.callsRoutines)
    yield* requireUnchanged(frame, leaf, before, 'updated');
  if (writer.callsRoutines) yield* writer.prepare(frame, before, after);
  if (leaf.exclusions.length > 0) yield* storeExclusively(frame, leaf, before, after);
  else {
    const update = (): Blocked | undefined => writer.update(frame, before, after);
    for (let blocked = yield* withPages(update); blocked; blocked = yield* withPages(update)) {
      yield* waitFor(frame, blocked);
    }
  }
  if (writer.inverted.length > 0) yield* maintainTerms(frame, writer, before, after);
  noteRemoved(frame, leaf, before, leaf, after);
  noteStored(frame, leaf, after, before);
  if (writer.changesKey(before, after)) frame.transaction.delete(movedFrom(writer.tree), writer.writeKey(before, key));
  noteChanged(frame, leaf, before);
  if (occasion) yield* noteForTriggers(frame, target, leaf, occasion);
  return true;
}

/** To the row triggers of the two partitions this is a DELETE and an INSERT, and to the statement's an UPDATE. */
function* moveRow(
  frame: Frame,
  target: WriteTarget,
  leaf: WriteTarget,
  newLeaf: WriteTarget,
  before: Row,
  after: Row,
  { check }: UpdateRules,
): Task<boolean> {
  const { writer, triggers } = leaf;
  const deletion: Occasion = { event: 'DELETE', oldRow: before };
  const blocked = tryLock(frame, writer.tree, writer.writeKey(before, key), 'update');
  if (blocked) yield* waitFor(frame, blocked);
  if (triggers && !(yield* triggers.fireAhead(frame, 'BEFORE', deletion))) return false;
  const isKept = yield* fireBeforeInsert(frame, target, newLeaf, after);
  if (isKept && check && newLeaf.triggers?.firesBefore) yield* check(frame, newLeaf, after);
  if (isKept) yield* finishRowInSteps(frame, newLeaf, after);
  yield* requireUnchanged(frame, leaf, before, 'updated');
  if (writer.callsRoutines) yield* writer.prepare(frame, before, undefined);
  if (leaf.exclusions.length > 0) yield* protectRemoved(frame, leaf, before, leaf.exclusions);
  writer.delete(frame, before);
  yield* maintainTerms(frame, writer, before, undefined);
  noteChanged(frame, leaf, before);
  noteRemoved(frame, leaf, before, isKept ? newLeaf : undefined, after);
  frame.transaction.delete(movedFrom(writer.tree), writer.writeKey(before, key));
  if (triggers) yield* queueRow(frame, triggers, undefined, deletion);
  captureRow(frame, target.triggers, { event: 'UPDATE', oldRow: before, newRow: isKept ? after : undefined });
  if (!isKept) return false;
  yield* storeRow(frame, newLeaf, after);
  if (newLeaf.triggers) yield* queueRow(frame, newLeaf.triggers, undefined, { event: 'INSERT', newRow: after });
  return true;
}

/** `row` is the newest version of a locked row of `leaf`. False if a trigger skipped it. */
export function* deleteRow(
  frame: Frame,
  target: WriteTarget,
  leaf: WriteTarget,
  row: Row,
  callsRoutines = false,
): Task<boolean> {
  const { triggers } = leaf;
  const occasion: Occasion | undefined = (triggers ?? target.triggers) && { event: 'DELETE', oldRow: row };
  if (triggers?.firesBefore && !(yield* triggers.fireAhead(frame, 'BEFORE', occasion as Occasion))) return false;
  if (triggers?.firesBefore || callsRoutines) yield* requireUnchanged(frame, leaf, row, 'deleted');
  if (leaf.writer.callsRoutines) yield* leaf.writer.prepare(frame, row, undefined);
  if (leaf.exclusions.length > 0) yield* protectRemoved(frame, leaf, row, leaf.exclusions);
  leaf.writer.delete(frame, row);
  if (leaf.writer.inverted.length > 0) yield* maintainTerms(frame, leaf.writer, row, undefined);
  noteRemoved(frame, leaf, row);
  noteChanged(frame, leaf, row);
  if (occasion) yield* noteForTriggers(frame, target, leaf, occasion);
  return true;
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
