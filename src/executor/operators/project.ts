// Computes a new row from a list of expressions. `values` does that too, with no input.

import type { Task } from '../../base/task.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import type { Project } from '../../sql/plan/plan.ts';
import { canPause, isVolatile } from '../../sql/plan/walk.ts';
import { approximateBytes } from '../../sql/types/array-size.ts';
import type { Row } from '../../sql/types/type.ts';
import { compileAll } from '../expressions/compile.ts';
import { type Layout, layoutOf, unitsOf } from '../expressions/evaluator.ts';
import { growRow, holdRow, makesBytes } from '../expressions/footprint.ts';
import { needsSteps } from '../expressions/long-calls.ts';
import { compilePausingRow, compileStepwise } from '../expressions/pausing.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import type { Operator, PureFrame } from '../frame.ts';
import { nullRow } from '../rows/row-codec.ts';
import { type Step, transform, transformPausing } from './stream.ts';

export function compileProject({ input, values }: Project, compiler: Compiler): Operator {
  const source = compiler.plan(input);
  const layout = layoutOf(input.columns);
  const unchanged = values.every((value, slot) => value.kind === 'column' && value.id === layout[slot]);
  if (unchanged && values.length === layout.length) return source;
  const { step, restarts, evaluate } = compileProjection(values, layout, compiler);
  const units = unitsOf(values);
  return step
    ? (frame) => transform(source(frame), frame, units, step, restarts ? evaluate : undefined)
    : (frame) => transformPausing(source(frame), frame, units, evaluate);
}

export interface Projection {
  /** Absent if the expressions need pauses. */
  readonly step: Step | undefined;
  /** Whether a row that was too much for `step` may be computed again. */
  readonly restarts: boolean;
  /** For every row if there is no `step`, and otherwise for those that are computed again. */
  evaluate(row: Row, frame: PureFrame): Task<Row>;
}

/** Projections that never hold rows at the same time may share a `maker`. */
export function compileProjection(
  values: readonly Expression[],
  layout: Layout,
  compiler: Compiler,
  maker: object = values,
): Projection {
  const compileInSteps = (): Projection['evaluate'] =>
    compilePausingRow(values.map((value) => compileStepwise(value, layout, compiler)));
  let pausing = values.some(canPause) || needsSteps(values) ? compileInSteps() : undefined;
  return {
    step: pausing ? undefined : compileStep(values, layout, maker),
    restarts: !values.some(isVolatile),
    *evaluate(row, frame) {
      pausing ??= compileInSteps();
      const result = yield* pausing(row, frame);
      holdRow(frame, maker, approximateBytes(result));
      return result;
    },
  };
}

function compileStep(values: readonly Expression[], layout: Layout, maker: object): Step {
  const evaluators = compileAll(values, layout);
  const measured = values.map(({ type }) => type.length < 0);
  // Only a computed value of varying size can make a batch larger than its input was.
  const makes = values.some(makesBytes);
  // A volatile call is not made for a further row until the consumer asks for one.
  const volatile = values.some(isVolatile);
  const blank = nullRow(values.length);
  return (row, frame, output) => {
    const result = blank.slice();
    let bytes = 0;
    for (let i = 0; i < evaluators.length; i++) {
      result[i] = evaluators[i](row, frame);
      if (measured[i]) bytes = growRow(bytes, result[i]);
    }
    if (makes) holdRow(frame, maker, bytes);
    return output.add(result, makes ? bytes : 0) || volatile;
  };
}
