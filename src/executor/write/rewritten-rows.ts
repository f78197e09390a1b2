// Rows that a statement was about to change when a trigger or function that it ran changed them first. Going on would
// lose one of the two changes, so as in PostgreSQL the statement fails.

import { ByteWriter, type Span } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { Row } from '../../sql/types/type.ts';
import { withPages } from '../../storage/pages/miss.ts';
import { KeyTable } from '../collections/key-table.ts';
import type { Frame } from '../frame.ts';
import type { WriteTarget } from './target.ts';
import { areIdentical } from './triggers.ts';

type Verb = 'updated' | 'deleted';

const key = new ByteWriter();

function alreadyModified(verb: Verb): SqlError {
  const message = `tuple to be ${verb} was already modified by an operation triggered by the current command`;
  return new SqlError(SqlState.triggeredDataChangeViolation, message, {
    hint: 'Consider using an AFTER trigger instead of a BEFORE trigger to propagate changes to other rows.',
  });
}

/** Throws unless the locked row is still stored as it was read. */
export function* requireUnchanged(frame: Frame, { writer }: WriteTarget, row: Row, verb: Verb): Task {
  if (!frame.transaction.wroteSince(frame.view, writer.tree, writer.writeKey(row, key))) return;
  const newest = yield* withPages(() => writer.readLatest(frame, writer.writeKey(row, key)));
  if (!newest || !areIdentical(writer.codec, newest, row)) throw alreadyModified(verb);
}

function identityOf({ writer }: WriteTarget, row: Row): Span {
  writer.writeKey(row, key).int32(writer.tree.id | 0);
  return key;
}

/** Whether a trigger or function could get to a row before the statement does. */
function mayBeOvertaken(frame: Frame, leaf: WriteTarget): boolean {
  return frame.callsVolatileRoutines || leaf.triggers?.firesBefore === true;
}

/** Remembers the rows that the statement itself has changed. */
export function noteChanged(frame: Frame, leaf: WriteTarget, row: Row): void {
  if (!mayBeOvertaken(frame, leaf)) return;
  if (!frame.kept.has(noteChanged)) frame.kept.set(noteChanged, new KeyTable(frame.memory));
  (frame.kept.get(noteChanged) as KeyTable).add(identityOf(leaf, row));
}

/** For a row that could not be locked. A join may bring one row twice, and the second time it is simply passed over. */
export function refuseIfRewritten(frame: Frame, leaf: WriteTarget, row: Row, verb: Verb): void {
  const { writer } = leaf;
  if (!mayBeOvertaken(frame, leaf)) return;
  if (!frame.transaction.wroteSince(frame.view, writer.tree, writer.writeKey(row, key))) return;
  const own = frame.kept.get(noteChanged) as KeyTable | undefined;
  if (!own || own.add(identityOf(leaf, row))) throw alreadyModified(verb);
}
