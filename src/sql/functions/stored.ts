// How an expression calls a stored routine, whatever its language.

import type { Task } from '../../base/task.ts';
import type { StoredRoutine } from '../schema/routines.ts';
import type { Row, Type, Value } from '../types/type.ts';
import type { SessionCallFrame } from './routine.ts';

/** A routine with the concrete types of some call. What is compiled for it is kept for as long as this object is. */
export interface RoutineInstance {
  readonly routine: StoredRoutine;
  /** One for each of `routine.parameters`, none of them polymorphic. */
  readonly parameterTypes: readonly Type[];
  /**
   * The type of its value, or of each value of its set. Several outputs make a record, and so does a procedure's one.
   * A function that RETURNS record has the fields of the caller's column definition list, or else none.
   */
  readonly result: Type;
}

/** The rows that a statement changed, under the name that REFERENCING gave them. */
export interface TransitionTable {
  readonly name: string;
  readonly rowType: Type;
  read(): Iterable<Row>;
}

/** `args` has one value for each of `routine.parameters`, with NULL for those that are only outputs. */
export interface RoutineAccess {
  /** How many triggers are running, each within the last. */
  readonly triggerDepth: number;
  /** Only the function of the trigger that is running can see one, and not what that calls. */
  transitionTable(name: string): TransitionTable | undefined;
  /** A setting's name as SHOW spells it. */
  settingName(key: string): string;
  /** Runs one query that only reads, with the caller's rights. `check` sees its columns' types before any row is used. */
  query(frame: SessionCallFrame, text: string, use: (row: Row) => Task, check: (types: readonly Type[]) => void): Task;
  /** `mayCommit` is for a procedure that may end the transaction. */
  call(frame: SessionCallFrame, instance: RoutineInstance, args: readonly Value[], mayCommit?: boolean): Task<Value>;
  callSet(
    frame: SessionCallFrame,
    instance: RoutineInstance,
    args: readonly Value[],
    emit: (value: Value) => void,
  ): Task;
}
