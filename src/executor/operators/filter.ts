import type { Expression } from '../../sql/plan/expression.ts';
import type { Filter } from '../../sql/plan/plan.ts';
import { canPause, isVolatile, mayBeLong, someExpression } from '../../sql/plan/walk.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Rows } from '../collections/batch.ts';
import { compileExpression } from '../expressions/compile.ts';
import { layoutOf, unitsOf } from '../expressions/evaluator.ts';
import { needsSteps } from '../expressions/long-calls.ts';
import { compileStepwise } from '../expressions/pausing.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import type { Operator, PureFrame } from '../frame.ts';
import { compileScan } from './scan.ts';
import { type PausingStep, type Step, transform, transformPausing } from './stream.ts';
import { compileSystemScan } from './system-scan.ts';

export function compileFilter({ input, condition }: Filter, compiler: Compiler): Operator {
  const volatile = isVolatile(condition);
  const isInScan =
    input.kind === 'scan' && !volatile && !canPause(condition) && suitsScan(condition) && !compiler.measures;
  if (isInScan && !mayBeLong(condition)) return compileScan(input, compiler.schema, condition);
  const units = unitsOf([condition]);
  const layout = layoutOf(input.columns);
  let stepwise =
    canPause(condition) || needsSteps([condition]) ? compileStepwise(condition, layout, compiler) : undefined;
  const inSteps: PausingStep = function* (row, frame) {
    stepwise ??= compileStepwise(condition, layout, compiler);
    const outcome = stepwise.pauses ? yield* stepwise.evaluate(row, frame) : stepwise.evaluate(row, frame);
    return outcome === true ? row : undefined;
  };
  if (isInScan) {
    const undecided = new WeakSet<Row>();
    const scan = compileScan(input, compiler.schema, condition, undecided);
    return (frame) => decide(scan(frame), frame, undecided, inSteps);
  }
  const source =
    input.kind === 'systemScan' && !compiler.measures ? compileSystemScan(input, condition) : compiler.plan(input);
  if (stepwise) return (frame) => transformPausing(source(frame), frame, units, inSteps);
  const evaluate = compileExpression(condition, layout);
  // A volatile condition is not tried on a further row until the consumer asks for one.
  const step: Step = (row, frame, output) => evaluate(row, frame) === true && (output.add(row, 0) || volatile);
  return (frame) => transform(source(frame), frame, units, step, volatile ? undefined : inSteps);
}

function* decide(input: Rows, frame: PureFrame, undecided: WeakSet<Row>, inSteps: PausingStep): Rows {
  for (const batch of input) {
    if (!Array.isArray(batch) || !batch.some((row) => undecided.has(row))) yield batch;
    else for (const row of batch) if (!undecided.has(row) || (yield* inSteps(row, frame))) yield [row];
  }
}

/** A scan cannot pause inside a row, so it takes no condition with several calls on values that can be very long. */
function suitsScan(condition: Expression): boolean {
  let calls = 0;
  const isLong = ({ type }: Expression): boolean => type.length < 0 && type.category !== 'N';
  return !someExpression(condition, (part) => part.kind === 'call' && part.args.some(isLong) && ++calls > 1);
}
