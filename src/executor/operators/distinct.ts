import type { Distinct } from '../../sql/plan/plan.ts';
import { KeySet } from '../collections/key-set.ts';
import { Reservation } from '../collections/reservation.ts';
import { compileAll, compileRow } from '../expressions/compile.ts';
import { layoutOf, unitsOf } from '../expressions/evaluator.ts';
import { compileRowKey } from '../expressions/key.ts';
import type { Operator } from '../run.ts';
import type { Compiler } from './compiler.ts';
import { transform } from './stream.ts';

export function compileDistinct(distinct: Distinct, compiler: Compiler): Operator {
  const { input, keys } = distinct;
  const source = compiler.plan(input, distinct);
  const evaluate = compileRow(compileAll(keys, layoutOf(input.columns)));
  const keyOf = compileRowKey(keys);
  const units = unitsOf(keys);
  return function* (run) {
    const memory = new Reservation(run.memory);
    try {
      const seen = new KeySet(keys.at(0)?.type.order, keyOf, memory);
      yield* transform(source(run), run, units, (row, _run, output) => {
        return seen.add(evaluate(row, run)) && output.add(row, 0);
      });
    } finally {
      memory.releaseAll();
    }
  };
}
