import { addExact } from '../../types/int8.ts';
import { Decimal } from '../../types/numeric/decimal.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Int8, Row, Type } from '../../types/type.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { type Body, type CallFrame, type Library, type SetRoutine, setOf } from '../routine.ts';

function checkStep(sign: Int8): void {
  if (sign === 0) throw invalidParameter('step size cannot equal zero');
}

function* integerSeries(_: CallFrame, start: Int8, stop: Int8, step: Int8 = 1): Iterable<Row> {
  checkStep(step);
  for (let value = start; step > 0 ? value <= stop : value >= stop; value = addExact(value, step)) yield [value];
}

function* numericSeries(_: CallFrame, start: Decimal, stop: Decimal, step = Decimal.ONE): Iterable<Row> {
  for (const [what, value] of Object.entries({ 'start value': start, 'stop value': stop, 'step size': step })) {
    if (!value.isFinite) throw invalidParameter(`${what} cannot be ${value.isNaN ? 'NaN' : 'infinity'}`);
  }
  checkStep(step.sign);
  for (let value = start; value.compare(stop) * step.sign <= 0; value = value.add(step)) yield [value];
}

function generateSeries(type: Type, body: Body<Iterable<Row>>): SetRoutine[] {
  return [setOf('generate_series', [type, type], type, body), setOf('generate_series', [type, type, type], type, body)];
}

export const series: Library = {
  functions: [
    ...generateSeries(Types.int4, integerSeries),
    ...generateSeries(Types.int8, integerSeries),
    ...generateSeries(Types.numeric, numericSeries),
  ],
};
