// The contract between operators. A plan is compiled once into an Operator, which is called for each run.
// 1. An operator yields batches of rows, never empty, and passes its input's pauses upwards.
// 2. A batch and its rows then belong to the consumer, which may keep or change them.
// 3. It reads its input with `for...of`, so that stopping early or failing closes the input too.
// 4. All state of a run lives in the generator or the Run, never in the compiled closure.
// 5. The common ones call a generator function that all plans share. V8 gives each such function a class of its own,
//    so with one for every plan of every database, a call of `next` would miss all its caches.

import type { MemoryBudget } from '../base/memory.ts';
import type { Task } from '../base/task.ts';
import type { CallContext } from '../sql/functions/routine.ts';
import type { Plan, Scan, SystemRelation } from '../sql/plan/plan.ts';
import type { NameEnvironment } from '../sql/plan/statement.ts';
import type { Schema } from '../sql/schema/schema.ts';
import type { Value } from '../sql/types/type.ts';
import type { Transaction, View } from '../storage/contract.ts';
import type { Rows } from './collections/batch.ts';
import type { DeferredQueue } from './schema/deferred-queue.ts';
import type { TempSpace } from './temp/space.ts';

export type Operator = (run: Run) => Rows;

/** One execution of one statement. */
export interface Run {
  readonly parameters: readonly Value[];
  /** Columns of enclosing queries and joins, by id. Starts empty. */
  readonly outer: Value[];
  /** What operators keep for the whole run, such as an uncorrelated subquery's result, by a key of their own. */
  readonly kept: Map<object, unknown>;
  readonly context: CallContext;
  readonly names: NameEnvironment;
  readonly transaction: Transaction;
  readonly view: View;
  /** Whatever the run still holds of it is released when the statement ends. */
  readonly memory: MemoryBudget;
  readonly lockTimeoutMs: number;
  /** Work that must wait for the statement's last row, such as foreign-key checks. The session runs it in order. */
  readonly afterStatement: (() => Task)[];
  /** Checks that wait for the commit. */
  readonly deferred: DeferredQueue;
  /** The database's temporary files. */
  readonly temp: Pick<TempSpace, 'createFile'>;
  /** The rows of the shape's plan, read in parts. Undefined if it is to run whole. */
  split?(shape: Shape): Rows | undefined;
  /** Only the rows that the session's user may see, and at least those of the nodes that are wanted. */
  systemRows(relation: SystemRelation, wantsNode?: (nodeId: string) => boolean): Rows;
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
