import { restartable, sliceOver, TooMuchAtOnce } from '../../base/task.ts';
import type { Values } from '../../sql/plan/plan.ts';
import { Batch, type Rows } from '../collections/batch.ts';
import { NO_ROW, unitsOf } from '../expressions/evaluator.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import type { Operator, PureFrame } from '../frame.ts';
import { compileProjection, type Projection } from './project.ts';

/** A longer list is most likely a load, whose closures would only take up the plan cache. */
const KEPT_ROWS = 256;
const UNITS_TO_COMPILE_A_VALUE = 4;

/** Compiles each row when it is first reached, since there may be too many for one slice. */
export function compileValues({ rows }: Values, compiler: Compiler): Operator {
  const projections: Projection[] = [];
  return (frame) => valueRows(frame, rows, projections, compiler);
}

function* valueRows(frame: PureFrame, rows: Values['rows'], projections: Projection[], compiler: Compiler): Rows {
  const batch = new Batch();
  for (let i = 0; i < rows.length; i++) {
    const projection = projections[i] ?? compileProjection(rows[i], [], compiler, rows);
    if (i < KEPT_ROWS || compiler.repeats) projections[i] = projection;
    const full = tryAtOnce(projection, frame, batch);
    if (full === undefined) batch.add(yield* projection.evaluate(NO_ROW, frame), 0);
    if (full !== false) yield batch.take();
    if (i + 1 < rows.length && sliceOver(unitsOf(rows[i]) + rows[i].length * UNITS_TO_COMPILE_A_VALUE)) yield;
  }
  if (batch.hasRows) yield batch.take();
}

/** Whether the batch is full, or undefined if the row needs pauses. */
function tryAtOnce({ step, restarts }: Projection, frame: PureFrame, batch: Batch): boolean | undefined {
  try {
    return step && restarts ? restartable(step, NO_ROW, frame, batch) : step?.(NO_ROW, frame, batch);
  } catch (error) {
    if (restarts && error instanceof TooMuchAtOnce) return undefined;
    throw error;
  }
}
