import { sliceOver } from '../../base/task.ts';
import type { FunctionScan } from '../../sql/plan/plan.ts';
import { approximateBytes } from '../../sql/types/array-size.ts';
import type { Row } from '../../sql/types/type.ts';
import { Batch, unitsOfBytes } from '../collections/batch.ts';
import { compileAll, compileRow } from '../expressions/compile.ts';
import { type Callee, NO_ROW } from '../expressions/evaluator.ts';
import type { Operator, PureFrame } from '../frame.ts';
import { nullRow } from '../rows/row-codec.ts';

export function compileFunctionScan({ calls, columns, ordinality }: FunctionScan): Operator {
  const starters = calls.map(compileCall);
  const widths = calls.map(({ callee }) => callee.routine.outputs?.length ?? 1);
  const blank = nullRow(columns.length);
  return function* (frame) {
    const sources = starters.map((start) => start(frame));
    const batch = new Batch();
    for (let ordinal = 1; ; ordinal++) {
      const row = blank.slice();
      if (!fill(row, sources, widths)) break;
      if (ordinality) row[row.length - 1] = ordinal;
      const bytes = approximateBytes(row);
      if (batch.add(row, bytes)) yield batch.take();
      if (sliceOver(unitsOfBytes(bytes))) yield;
    }
    if (batch.hasRows) yield batch.take();
  };
}

function compileCall({ callee, args }: FunctionScan['calls'][number]): (frame: PureFrame) => Iterator<Row> | undefined {
  const body = callee.routine.bind(callee.types) as Callee<Iterable<Row>>;
  const evaluateArgs = compileRow(compileAll(args, []));
  return (frame) => {
    const values = evaluateArgs(NO_ROW, frame);
    if (!callee.routine.acceptsNull && values.includes(null)) return undefined;
    return body(frame, ...values)[Symbol.iterator]();
  };
}

/** Takes the next row of each source that has one, and forgets the others. False if none has. */
function fill(row: Row, sources: (Iterator<Row> | undefined)[], widths: readonly number[]): boolean {
  let any = false;
  for (let i = 0, slot = 0; i < sources.length; slot += widths[i++]) {
    const next = sources[i]?.next();
    if (!next || next.done) {
      sources[i] = undefined;
      continue;
    }
    any = true;
    for (let output = 0; output < widths[i]; output++) row[slot + output] = next.value[output];
  }
  return any;
}
