// What a language of stored routines implements.
// Before any of this is called, STRICT, the SET clauses and SECURITY DEFINER have been seen to, and the call has been
// moved off the caller's JavaScript stack, so a language may simply `yield*` its nested statements.

import type { Task } from '../../base/task.ts';
import type { TriggerData } from '../../executor/routines.ts';
import type { RoutineInstance } from '../../sql/functions/stored.ts';
import type { StoredRoutine } from '../../sql/schema/routines.ts';
import type { Row, Value } from '../../sql/types/type.ts';
import type { StatementFrame } from './statement-frame.ts';

export interface Language {
  /** For CREATE under `check_function_bodies`. The routine's types may be polymorphic. */
  validate(frame: StatementFrame, routine: StoredRoutine): Task;
  /**
   * The result is shared by the database's sessions until the schema changes, so it holds no state of a run.
   * A trigger's function is compiled for each trigger and relation, and its `result` is the relation's `rowType`.
   */
  compile(frame: StatementFrame, instance: RoutineInstance): Task<CompiledRoutine>;
}

/**
 * `frame` is the calling statement's. The statements of a volatile routine each take a new view. Those of a stable or
 * immutable one read the caller's, and may not write. `args` has one value for each of `routine.parameters`.
 */
export interface CompiledRoutine {
  /** Gives a value of `instance.result`: '' for void, and for a procedure the row of its outputs. */
  call(frame: StatementFrame, args: readonly Value[], mayCommit: boolean): Task<Value>;
  /** `emit` takes each value of the set, and reserves its memory. */
  callSet(frame: StatementFrame, args: readonly Value[], emit: (value: Value) => void): Task;
  fire(frame: StatementFrame, data: TriggerData): Task<Row | null>;
}
