import { sliceOver } from '../../base/task.ts';
import type { Append } from '../../sql/plan/plan.ts';
import { partitionsWithin } from '../../sql/schema/partitions.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import { compileRanges } from '../expressions/ranges.ts';
import { UNITS_PER_START } from '../expressions/subquery.ts';
import type { Operator } from '../frame.ts';

/** Compiles an input when it is first needed, since pruning may leave few of thousands. */
export function compileAppend({ inputs, pruning }: Append, compiler: Compiler): Operator {
  const sources: Operator[] = [];
  const rangesOf = compileRanges(pruning?.ranges ?? []);
  return function* (frame) {
    const wanted = pruning && partitionsWithin(compiler.schema, pruning.table, rangesOf(frame));
    for (let i = 0; i < inputs.length; i++) {
      if (wanted && !wanted.has(pruning.partitions[i])) continue;
      sources[i] ??= compiler.plan(inputs[i]);
      yield* sources[i](frame);
      if (sliceOver(UNITS_PER_START)) yield;
    }
  };
}
