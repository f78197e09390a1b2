// How an inner plan depends on what surrounds it: the columns that it reads from `Frame.outer`, and the CTEs it scans.
// 1. Whoever sets outer columns and then yields rows sets them again on resuming,
//    because its consumer may have set the same columns from another row.

import type { MemoryBudget } from '../../base/memory.ts';
import type { Task } from '../../base/task.ts';
import type { ColumnId } from '../../sql/plan/expression.ts';
import type { Plan } from '../../sql/plan/plan.ts';
import { childrenOf, freeColumns, hasEffects, subqueriesOf } from '../../sql/plan/walk.ts';
import type { Row } from '../../sql/types/type.ts';
import { Reservation } from '../collections/reservation.ts';
import type { PureFrame } from '../frame.ts';
import type { Layout } from './evaluator.ts';
import type { Compiler } from './plan-compiler.ts';

interface KeptResult {
  readonly result: unknown;
  readonly inputs: readonly unknown[];
  readonly memory: Reservation;
}

export class Correlation {
  /** Whether one result may serve until a column or CTE from further out changes. */
  readonly reusable: boolean;
  private readonly outerIds: ColumnId[];
  private readonly rowIds: ColumnId[];
  private readonly rowSlots: number[];
  private readonly cteKeys: object[];

  /** `layout` is that of the row for which `plan` is run. */
  constructor(plan: Plan, layout: Layout, compiler: Compiler) {
    this.outerIds = [...freeColumns(plan)];
    this.rowIds = this.outerIds.filter((id) => layout.includes(id));
    this.rowSlots = this.rowIds.map((id) => layout.indexOf(id));
    this.cteKeys = freeCtes(plan).map((id) => compiler.cteKey(id));
    // As in PostgreSQL, a plan that uses no outer column runs once even if it is volatile.
    this.reusable = this.outerIds.length === 0 || (this.rowIds.length === 0 && !hasEffects(plan));
  }

  bind(row: Row, frame: PureFrame): void {
    const { rowIds, rowSlots } = this;
    for (let i = 0; i < rowIds.length; i++) frame.outer[rowIds[i]] = row[rowSlots[i]];
  }

  /** For a reusable plan: its kept result, or undefined if it must be computed with `keep`. */
  kept<Result>(frame: PureFrame): Result | undefined {
    const kept = frame.kept.get(this) as KeptResult | undefined;
    if (kept === undefined) return undefined;
    const { outerIds, cteKeys } = this;
    let at = 0;
    for (const id of outerIds) if (!Object.is(kept.inputs[at++], frame.outer[id])) return undefined;
    for (const key of cteKeys) if (kept.inputs[at++] !== frame.kept.get(key)) return undefined;
    return kept.result as Result;
  }

  /** The result's memory is held until it is replaced or the statement ends. */
  *keep<Result>(frame: PureFrame, compute: (frame: PureFrame, memory: MemoryBudget) => Task<Result>): Task<Result> {
    (frame.kept.get(this) as KeptResult | undefined)?.memory.releaseAll();
    frame.kept.delete(this);
    const memory = new Reservation(frame.memory);
    const inputs = [...this.outerIds.map((id) => frame.outer[id]), ...this.cteKeys.map((key) => frame.kept.get(key))];
    const result = yield* compute(frame, memory);
    frame.kept.set(this, { result, inputs, memory } satisfies KeptResult);
    return result;
  }
}

const freeCtesByPlan = new WeakMap<Plan, readonly number[]>();

/** The CTEs that a plan scans but does not define. Remembered, since each level of nested subqueries asks. */
function freeCtes(plan: Plan): readonly number[] {
  const known = freeCtesByPlan.get(plan);
  if (known) return known;
  const scanned = new Set([...childrenOf(plan), ...subqueriesOf(plan)].flatMap(freeCtes));
  if (plan.kind === 'cteScan') scanned.add(plan.id);
  if (plan.kind === 'recursive') scanned.delete(plan.id);
  if (plan.kind === 'with') for (const { id } of plan.definitions) scanned.delete(id);
  const free = [...scanned];
  freeCtesByPlan.set(plan, free);
  return free;
}
