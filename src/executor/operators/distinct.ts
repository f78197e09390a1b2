import type { Span } from '../../base/bytes.ts';
import type { Distinct } from '../../sql/plan/plan.ts';
import type { Row, Type } from '../../sql/types/type.ts';
import type { Rows } from '../collections/batch.ts';
import { KeySet } from '../collections/key-set.ts';
import { Reservation } from '../collections/reservation.ts';
import { compileAll, compileRow } from '../expressions/compile.ts';
import { layoutOf, unitsOf } from '../expressions/evaluator.ts';
import { compileRowKey } from '../expressions/key.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import type { Operator, PureFrame } from '../frame.ts';
import { transform } from './stream.ts';

interface CompiledDistinct {
  readonly source: Operator;
  readonly evaluate: (row: Row, frame: PureFrame) => Row;
  readonly keyOf: (values: Row) => Span;
  readonly units: number;
  readonly order: Type['order'] | undefined;
}

export function compileDistinct(distinct: Distinct, compiler: Compiler): Operator {
  const { input, keys } = distinct;
  const source = compiler.plan(input, distinct);
  const evaluate = compileRow(compileAll(keys, layoutOf(input.columns)));
  const keyOf = compileRowKey(keys);
  const units = unitsOf(keys);
  const compiled = { source, evaluate, keyOf, units, order: keys.at(0)?.type.order };
  return (frame) => distinctRows(frame, compiled);
}

function* distinctRows(frame: PureFrame, { source, evaluate, keyOf, units, order }: CompiledDistinct): Rows {
  const memory = new Reservation(frame.memory);
  try {
    const seen = new KeySet(order, keyOf, memory);
    yield* transform(source(frame), frame, units, (row, _run, output) => {
      return seen.add(evaluate(row, frame)) && output.add(row, 0);
    });
  } finally {
    memory.releaseAll();
  }
}
