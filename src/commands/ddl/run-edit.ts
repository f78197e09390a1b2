// Runs a command's change to the schema, as a temporary one or under the schema lock. See temporary.ts.

import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { Editing } from '../../executor/schema/transaction-schema.ts';
import { TEMPORARY_SCHEMA } from '../../sql/schema/schema.ts';
import type { CommandFrame } from '../frame.ts';
import { describe, whole } from './dependencies.ts';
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
  if (outer && outer.edit.filling === undefined && frame.routines.depth > outer.routineDepth)
    throw unsupported('changing definitions in a routine that another such command has called');
  const version = yield* isTemporary
    ? access.beginTemporaryChange(view)
    : access.beginChange(view, frame.lockTimeoutMs);
  const schema = access.temporaries ? yield* access.temporaries.beginChange(version.schema) : version.schema;
  const edit = new SchemaEdit(frame, version, schema, isTemporary);
  access.editing = { routineDepth: frame.routines.depth, locks: new Set(), edit, outer };
  try {
    const work = change(edit);
    const result = work ? yield* work : undefined;
    yield* followTypeChanges(edit);
    if (edit.filling === undefined) refuseIfBeingFilled(edit, frame, outer);
    if (!isTemporary && !edit.cascades) yield* refuseIfOthersNeed(edit, frame);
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

/** The rows that are still to come are written as the table was defined. */
function refuseIfBeingFilled({ schema }: SchemaEdit, { names }: CommandFrame, outer: Editing | undefined): void {
  for (let command = outer; command; command = command.outer) {
    const table = names.schema.find(command.edit.filling ?? 0);
    if (!table || (schema.find(table.oid) === table && schema.dependentsOn(table.oid).length === 0)) continue;
    throw new SqlError(SqlState.objectInUse, `cannot change "${table.name}" while CREATE TABLE AS is filling it`);
  }
}

function* refuseIfOthersNeed(edit: SchemaEdit, frame: CommandFrame): Task {
  const before = frame.names.schema;
  for (const objects of frame.othersTemporaries()) {
    const broken = yield* objects.brokenBy(before, edit.schema);
    const needed = broken && (before.find(broken.needed) ?? before.declarationOf(broken.needed));
    if (!broken || !needed) continue;
    const verb = edit.schema.find(needed.oid) ? 'change' : 'drop';
    const what = describe(whole(needed), frame.names);
    throw new SqlError(
      SqlState.dependentObjectsStillExist,
      `cannot ${verb} ${what} because other objects depend on it`,
      {
        detail: `A temporary ${broken.user.kind} of another session depends on ${what}.`,
        hint: verb === 'drop' ? 'Use DROP ... CASCADE to drop the dependent objects too.' : undefined,
      },
    );
  }
}
