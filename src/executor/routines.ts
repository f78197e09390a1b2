// What writes and commands ask of stored routines.

import type { VariableSetStmt } from '@pgsql/types';
import type { Task } from '../base/task.ts';
import type { RoutineAccess, TransitionTable } from '../sql/functions/stored.ts';
import type { Table, View } from '../sql/schema/objects.ts';
import type { StoredRoutine, Trigger, TriggerEvent } from '../sql/schema/routines.ts';
import type { Row, Type, Value } from '../sql/types/type.ts';
import type { Frame } from './frame.ts';

/** One firing of a trigger. */
export interface TriggerData {
  readonly trigger: Trigger;
  readonly event: TriggerEvent;
  /** For a row of a partitioned table, the partition. */
  readonly relation: Table | View;
  /** A record of the relation's visible columns. It is the same object for as long as the schema is. */
  readonly rowType: Type;
  /** NULL where the event or the level has no such row. */
  readonly oldRow: Row | null;
  readonly newRow: Row | null;
  readonly transitionTables: readonly TransitionTable[];
}

export interface RoutineRunner extends RoutineAccess {
  /** How many routines are running, each within the last. */
  readonly depth: number;
  /** Gives the row that the trigger's function returned, which is of `rowType`. */
  fire(frame: Frame, routine: StoredRoutine, data: TriggerData): Task<Row | null>;
  /** Runs the PL/pgSQL of a DO. */
  runBlock(frame: Frame, source: string, mayCommit: boolean): Task;
  /** Whether a routine is running to give a key of an index or a partition, and so may not write. */
  readonly isComputingKey: boolean;
  /** With `resetsFormats`, as if the session had changed no setting that decides how values are read and written. */
  computeKey(frame: Frame, work: Task<Value>, resetsFormats: boolean): Task<Value>;
  /** The checked text of the value in a routine's SET clause. */
  readSetting(frame: Frame, clause: VariableSetStmt): string;
  /** Throws if the body is wrong in a way that shows without running it. The frame's schema holds the routine. */
  validate(frame: Frame, routine: StoredRoutine): Task;
}
