import { sliceOver } from '../../base/task.ts';
import type { FunctionScan } from '../../sql/plan/plan.ts';
import { approximateBytes } from '../../sql/types/array-size.ts';
import type { Row } from '../../sql/types/type.ts';
import { Batch, type Rows, unitsOfBytes } from '../collections/batch.ts';
import { Reservation } from '../collections/reservation.ts';
import { RowBuffer } from '../collections/row-buffer.ts';
import { compileAll, compileRow } from '../expressions/compile.ts';
import { type Callee, NO_ROW } from '../expressions/evaluator.ts';
import type { Operator, PureFrame } from '../frame.ts';
import { nullRow, RowCodec } from '../rows/row-codec.ts';

export function compileFunctionScan({ calls, columns, ordinality }: FunctionScan): Operator {
  if (calls.some(({ callee }) => callee.routine.gather)) return compileGathering({ calls, columns, ordinality });
  const starters = calls.map(compileCall);
  const read = compileReading({ calls, columns, ordinality });
  return (frame) => read(() => starters.map((start) => start(frame)));
}

type Calls = Pick<FunctionScan, 'calls' | 'columns' | 'ordinality'>;
type Sources = (Iterator<Row | undefined> | undefined)[];

function compileReading({ calls, columns, ordinality }: Calls): (start: () => Sources) => Rows {
  const widths = calls.map(({ callee }) => callee.routine.outputs?.length ?? 1);
  const blank = nullRow(columns.length);
  function* read(sources: Sources): Rows {
    const batch = new Batch();
    for (let ordinal = 1; ; ordinal++) {
      const row = blank.slice();
      let hasAny = false;
      for (let i = 0, slot = 0; i < sources.length; slot += widths[i++]) {
        let next = sources[i]?.next();
        for (; next && !next.done && !next.value; next = sources[i]?.next()) yield* batch.pause();
        if (!next || next.done) {
          sources[i] = undefined;
          continue;
        }
        hasAny = true;
        for (let output = 0; output < widths[i]; output++) row[slot + output] = (next.value as Row)[output];
      }
      if (!hasAny) break;
      if (ordinality) row[row.length - 1] = ordinal;
      const bytes = approximateBytes(row);
      if (batch.add(row, bytes)) yield batch.take();
      if (sliceOver(unitsOfBytes(bytes))) yield;
    }
    if (batch.hasRows) yield batch.take();
  }
  return function* (start) {
    const sources = start();
    try {
      yield* read(sources);
    } finally {
      for (const source of sources) source?.return?.();
    }
  };
}

/** A stored routine runs to its end first, and its rows wait in a buffer. */
function compileGathering(scan: Calls): Operator {
  const read = compileReading(scan);
  const starters = scan.calls.map((call) => {
    const { routine, types } = call.callee;
    const { gather, outputs } = routine;
    if (!gather) return { start: compileCall(call) };
    const codec = new RowCodec(outputs?.map(({ type }) => type) ?? [types.result]);
    return { gather, codec, evaluateArgs: compileRow(compileAll(call.args, [])) };
  });
  return function* (frame) {
    const memory = new Reservation(frame.memory);
    try {
      const sources: Sources = [];
      for (const starter of starters) {
        if (starter.start) {
          sources.push(starter.start(frame));
          continue;
        }
        const buffer = new RowBuffer(starter.codec, memory);
        yield* starter.gather(frame, starter.evaluateArgs(NO_ROW, frame), (row) => buffer.add(row));
        sources.push(buffer.values());
      }
      yield* read(() => sources);
    } finally {
      memory.releaseAll();
    }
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
