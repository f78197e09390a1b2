import type { Project } from '../../sql/plan/plan.ts';
import { layoutOf, unitsOf } from '../expressions/evaluator.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import type { Operator } from '../frame.ts';
import { compileProjection } from './projection.ts';
import { transform, transformPausing } from './stream.ts';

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
