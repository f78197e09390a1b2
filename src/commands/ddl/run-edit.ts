// Runs a command's change to the schema, as a temporary one or under the schema lock. See temporary.ts.

import { unsupported } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { TEMPORARY_SCHEMA } from '../../sql/schema/schema.ts';
import type { CommandFrame } from '../frame.ts';
import { SchemaEdit } from './edit.ts';
import { mentionsTemporary, OtherPersistence } from './temporary.ts';
import { followTypeChanges } from './type-holders.ts';

type Change<Result> = (edit: SchemaEdit) => Task<Result> | undefined;

export function* runEdit<Result>(
  frame: CommandFrame,
  statement: unknown,
  change: Change<Result>,
): Task<Result | undefined> {
  const { schemaAccess: access, transaction } = frame;
  const isLikelyTemporary =
    access.temporaries !== undefined || frame.names.searchPath[0] === TEMPORARY_SCHEMA || mentionsTemporary(statement);
  const marks = [transaction.mark(), access.mark()] as const;
  try {
    return yield* attempt(frame, change, isLikelyTemporary);
  } catch (error) {
    if (!(error instanceof OtherPersistence)) throw error;
  }
  access.rollbackTo(marks[1]);
  yield* transaction.rollbackTo(marks[0]);
  return yield* attempt(frame, change, !isLikelyTemporary);
}

function* attempt<Result>(frame: CommandFrame, change: Change<Result>, isTemporary: boolean): Task<Result | undefined> {
  const { schemaAccess: access, view } = frame;
  const outer = access.editing;
  if (outer && frame.routines.depth > outer.routineDepth)
    throw unsupported('changing definitions in a routine that another such command has called');
  const version = yield* isTemporary
    ? access.beginTemporaryChange(view)
    : access.beginChange(view, frame.lockTimeoutMs);
  const schema = access.temporaries ? yield* access.temporaries.beginChange(version.schema) : version.schema;
  const edit = new SchemaEdit(frame, version, schema, isTemporary);
  access.editing = { routineDepth: frame.routines.depth, locks: new Set() };
  try {
    const work = change(edit);
    const result = work ? yield* work : undefined;
    yield* followTypeChanges(edit);
    yield* edit.save();
    return result;
  } catch (error) {
    if (error instanceof OtherPersistence) edit.heldNotices.length = 0;
    throw error;
  } finally {
    access.editing = outer;
    for (const notice of edit.heldNotices) frame.notice(notice);
  }
}
