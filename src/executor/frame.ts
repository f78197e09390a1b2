// A frame is what one statement runs in. A plan is compiled once into an Operator, which is called with each frame.
// 1. An operator yields batches of rows, never empty, and passes its input's pauses upwards.
// 2. A batch and its rows then belong to the consumer, which may keep or change them.
// 3. It reads its input with `for...of`, so that stopping early or failing closes the input too.
// 4. All state of a run lives in the generator or the frame, never in the compiled closure.
// 5. The common operators call a generator function that all plans share. V8 gives each such function a class of its
//    own, so with one for every plan of every database, a call of `next` would miss all its caches.

import type { Task } from '../base/task.ts';
import type { CatalogAccess } from '../sql/functions/object-information.ts';
import type { CallFrame, SessionCallFrame } from '../sql/functions/routine.ts';
import type { Plan, Scan, SystemRelation } from '../sql/plan/plan.ts';
import type { NameEnvironment, PlanEnvironment } from '../sql/plan/statement.ts';
import type { Oid, Table } from '../sql/schema/objects.ts';
import type { Schema } from '../sql/schema/schema.ts';
import type { Value } from '../sql/types/type.ts';
import type { Transaction, View } from '../storage/contract.ts';
import type { Rows } from './collections/batch.ts';
import type { Workspace } from './collections/sorter.ts';
import type { RoutineRunner } from './routines.ts';
import type { DeferredQueue } from './schema/deferred-queue.ts';

export type Operator = (frame: PureFrame) => Rows;

/** All that reading tables and computing values need, so all that a part of a read has. */
export interface PureFrame extends CallFrame, Workspace {
  readonly parameters: readonly Value[];
  /** Columns of enclosing queries and joins, by id. Starts empty. */
  readonly outer: Value[];
  /** What operators keep until the statement ends, such as an uncorrelated subquery's result, by a key of their own. */
  readonly kept: Map<object, unknown>;
  readonly view: View;
  /** The rows of the shape's plan, read in parts. Undefined if it is to run whole. */
  split(shape: Shape): Rows | undefined;
  inSession(): Frame;
}

/** What storing a table's rows needs as well, so all that a migration has. */
export interface WriteFrame extends PureFrame {
  /** Its schema is that of `view`, whatever later statements have changed. */
  readonly names: NameEnvironment;
  readonly transaction: Transaction;
  readonly lockTimeoutMs: number;
}

/** The rows that have one of some values in a column, or text that starts in a certain way. */
export type Sought = { readonly column: string } & (
  | { readonly values: readonly Value[] }
  | { readonly prefix: string }
);

/** What a scan needs of a system relation. It may be given other rows too. */
export interface SystemRead {
  readonly positions: readonly number[];
  readonly sought?: Sought;
  /** Whether a row with some value in this column can pass the filter above. Undefined if any can. */
  readonly testOf?: (column: string) => ((value: Value) => boolean) | undefined;
}

/** The frame of a statement in its own session. */
export interface Frame extends WriteFrame, SessionCallFrame {
  /** That of the statement which runs this one. It may have ended first, as that of a DECLARE does. */
  readonly parent: Frame | undefined;
  /** 0 for a statement that the client sent. */
  readonly depth: number;
  /** The tables that it writes, which the routines that it calls may not redefine. */
  writes: readonly Table[];
  /** Whether its own expressions call a routine that may write. */
  readonly callsVolatileRoutines: boolean;
  readonly names: PlanEnvironment;
  /** Within a function, trigger or the like, which has no rights outside its database whoever set it off. */
  readonly isStoredCode: boolean;
  /**
   * The frame from which to run stored code: every frame within it is stored code too, and has the role `definer` if that
   * is given. It shares this one's view, memory and depth, and is never closed.
   */
  asStoredCode(definer?: Oid): Frame;
  /** Work that must wait for the statement's last row, such as foreign-key checks. It is run in order. */
  readonly afterStatement: (() => Task)[];
  /** Checks that wait for the commit. */
  readonly deferred: DeferredQueue;
  readonly catalog: CatalogAccess;
  readonly routines: RoutineRunner;
  /** Only the rows that the session's user may see. */
  systemRows(relation: SystemRelation, read: SystemRead): Rows;
  /**
   * Runs another statement, in a frame within this one that has its own view and memory. `work` starts once the tables
   * that `prepare` named are locked, and `prepare` is called again if that took a wait. Too deep a frame throws 54001,
   * and a write in a read-only transaction 25006.
   */
  runNested<Prepared extends Writing, Outcome>(
    prepare: (frame: Frame) => Task<Prepared>,
    work: (prepared: Prepared, frame: Frame) => Task<Outcome>,
  ): Task<Outcome>;
  inSession(): Frame;
}

export interface Writing {
  /** The tables that a statement writes or locks rows of. */
  readonly writes: readonly Table[];
}

/** What EXPLAIN ANALYZE shows of a node, summed over every time that it ran. */
export interface Actual {
  rows: number;
  loops: number;
  /** Spent in the node and its inputs, without pauses. */
  timeMs: number;
}

/** A plan that could be read in parts. */
export interface Shape {
  readonly plan: Plan;
  /** The node that reads `plan`. */
  readonly parent: Plan | undefined;
  /** The scans to cut, in the order in which they run. */
  readonly drivers: readonly Scan[];
  readonly schema: Schema;
  readonly actuals: Map<Plan, Actual> | undefined;
  /** Runs `plan` in this thread. */
  readonly whole: Operator;
}
