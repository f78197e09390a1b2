// How an inner plan depends on what surrounds it: the columns that it reads from `Run.outer`, and the CTEs it scans.
// 1. Whoever sets outer columns and then yields rows sets them again on resuming,
//    because its consumer may have set the same columns from another row.

import type { MemoryBudget } from '../../base/memory.ts';
import type { Task } from '../../base/task.ts';
import type { ColumnId } from '../../sql/plan/expression.ts';
import type { Plan } from '../../sql/plan/plan.ts';
import { freeColumns, hasEffects, somePlan } from '../../sql/plan/walk.ts';
import type { Row } from '../../sql/types/type.ts';
import { Reservation } from '../collections/reservation.ts';
import type { Compiler } from '../operators/compiler.ts';
import type { Run } from '../run.ts';
import type { Layout } from './evaluator.ts';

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

  bind(row: Row, run: Run): void {
    const { rowIds, rowSlots } = this;
    for (let i = 0; i < rowIds.length; i++) run.outer[rowIds[i]] = row[rowSlots[i]];
  }

  /** For a reusable plan: its kept result, or undefined if it must be computed with `keep`. */
  kept<Result>(run: Run): Result | undefined {
    const kept = run.kept.get(this) as KeptResult | undefined;
    if (kept === undefined) return undefined;
    const { outerIds, cteKeys } = this;
    let at = 0;
    for (const id of outerIds) if (!Object.is(kept.inputs[at++], run.outer[id])) return undefined;
    for (const key of cteKeys) if (kept.inputs[at++] !== run.kept.get(key)) return undefined;
    return kept.result as Result;
  }

  /** The result's memory is held until it is replaced or the statement ends. */
  *keep<Result>(run: Run, compute: (run: Run, memory: MemoryBudget) => Task<Result>): Task<Result> {
    (run.kept.get(this) as KeptResult | undefined)?.memory.releaseAll();
    run.kept.delete(this);
    const memory = new Reservation(run.memory);
    const inputs = [...this.outerIds.map((id) => run.outer[id]), ...this.cteKeys.map((key) => run.kept.get(key))];
    const result = yield* compute(run, memory);
    run.kept.set(this, { result, inputs, memory } satisfies KeptResult);
    return result;
  }
}

/** The CTEs that a plan scans but does not define. */
function freeCtes(plan: Plan): number[] {
  const scanned = new Set<number>();
  const defined = new Set<number>();
  somePlan(plan, (node) => {
    if (node.kind === 'cteScan') scanned.add(node.id);
    if (node.kind === 'recursive') defined.add(node.id);
    if (node.kind === 'with') for (const { id } of node.definitions) defined.add(id);
    return false;
  });
  return [...scanned].filter((id) => !defined.has(id));
}
