import { SqlError } from '../../base/errors.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import type { Filter, SystemScan } from '../../sql/plan/plan.ts';
import { canPause, idsOf, isVolatile, someExpression, usesAny } from '../../sql/plan/walk.ts';
import { compileExpression } from '../expressions/compile.ts';
import { layoutOf, unitsOf } from '../expressions/evaluator.ts';
import { needsSteps } from '../expressions/long-calls.ts';
import { compileStepwise } from '../expressions/pausing.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import type { Operator, PureFrame } from '../frame.ts';
import { compileScan } from './scan.ts';
import { type PausingStep, type Step, transform, transformPausing } from './stream.ts';

export function compileFilter({ input, condition }: Filter, compiler: Compiler): Operator {
  const volatile = isVolatile(condition);
  if (input.kind === 'scan' && !volatile && !canPause(condition) && suitsScan(condition) && !compiler.measures) {
    return compileScan(input, compiler.schema, condition);
  }
  const source =
    input.kind === 'systemScan' && !compiler.measures ? compileSystemScan(input, condition) : compiler.plan(input);
  const units = unitsOf([condition]);
  const layout = layoutOf(input.columns);
  let stepwise =
    canPause(condition) || needsSteps([condition]) ? compileStepwise(condition, layout, compiler) : undefined;
  const inSteps: PausingStep = function* (row, frame) {
    stepwise ??= compileStepwise(condition, layout, compiler);
    const outcome = stepwise.pauses ? yield* stepwise.evaluate(row, frame) : stepwise.evaluate(row, frame);
    return outcome === true ? row : undefined;
  };
  if (stepwise) return (frame) => transformPausing(source(frame), frame, units, inSteps);
  const evaluate = compileExpression(condition, layout);
  // A volatile condition is not tried on a further row until the consumer asks for one.
  const step: Step = (row, frame, output) => evaluate(row, frame) === true && (output.add(row, 0) || volatile);
  return (frame) => transform(source(frame), frame, units, step, volatile ? undefined : inSteps);
}

/** A scan cannot pause inside a row, so it takes no condition with several calls on values that can be very long. */
function suitsScan(condition: Expression): boolean {
  let calls = 0;
  const isLong = ({ type }: Expression): boolean => type.length < 0 && type.category !== 'N';
  return !someExpression(condition, (part) => part.kind === 'call' && part.args.some(isLong) && ++calls > 1);
}

// A `sys` view under a filter, which asks only the nodes that the filter can accept.

/** The filter must still be applied to the rows. */
function compileSystemScan(scan: SystemScan, condition: Expression): Operator {
  const { relation, columns } = scan;
  const column = columns[relation.fields.findIndex(({ name }) => name === 'node_id')];
  const others = new Set([...idsOf(scan)].filter((id) => id !== column?.id));
  const tests = (condition.kind === 'and' ? condition.args : [condition])
    .filter((term) => column && !usesAny(term, others) && !isVolatile(term) && !canPause(term))
    .map((term) => compileExpression(term, layoutOf([column])));
  const wants = (nodeId: string, frame: PureFrame): boolean => {
    try {
      return tests.every((test) => test([nodeId], frame) === true);
    } catch (error) {
      // Ask the node anyway. The filter raises the same error if one of its rows reaches this condition.
      if (error instanceof SqlError) return true;
      throw error;
    }
  };
  return (frame) =>
    frame.inSession().systemRows(relation, tests.length > 0 ? (nodeId) => wants(nodeId, frame) : undefined);
}
