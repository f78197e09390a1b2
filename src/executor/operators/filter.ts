import type { Filter } from '../../sql/plan/plan.ts';
import { canPause, isVolatile } from '../../sql/plan/walk.ts';
import { layoutOf, unitsOf } from '../expressions/evaluator.ts';
import type { Operator } from '../run.ts';
import type { Compiler } from './compiler.ts';
import { compileScan } from './scan.ts';
import { type Step, transform, transformPausing } from './stream.ts';

export function compileFilter({ input, condition }: Filter, compiler: Compiler): Operator {
  const volatile = isVolatile(condition);
  if (input.kind === 'scan' && !volatile && !canPause(condition) && !compiler.measures) {
    return compileScan(input, compiler.schema, condition);
  }
  const source = compiler.plan(input);
  const units = unitsOf([condition]);
  const { pauses, evaluate } = compiler.expression(condition, layoutOf(input.columns));
  if (pauses) {
    return (run) =>
      transformPausing(source(run), units, function* (row) {
        return (yield* evaluate(row, run)) === true ? row : undefined;
      });
  }
  // A volatile condition is not tried on a further row until the consumer asks for one.
  const step: Step = (row, run, output) => evaluate(row, run) === true && (output.add(row, 0) || volatile);
  return (run) => transform(source(run), run, units, step);
}
