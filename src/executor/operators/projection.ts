// Computes a new row from a list of expressions, for `project` and `values`.

import { LIMITS, overLimit } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import { isVolatile } from '../../sql/plan/walk.ts';
import { approximateBytes } from '../../sql/types/array-size.ts';
import type { Row, Value } from '../../sql/types/type.ts';
import type { CompiledExpression, Evaluator, Layout } from '../expressions/evaluator.ts';
import { nullRow } from '../rows/row-codec.ts';
import type { Run } from '../run.ts';
import type { Compiler } from './compiler.ts';
import type { Step } from './stream.ts';

export type Projection =
  | { readonly pauses: false; readonly step: Step }
  | { readonly pauses: true; readonly evaluate: (row: Row, run: Run) => Task<Row> };

export function compileProjection(values: readonly Expression[], layout: Layout, compiler: Compiler): Projection {
  const compiled = values.map((value) => compiler.expression(value, layout));
  // Only a computed value of varying size can make a batch larger than its input was.
  const measured = values.map((value) => 'args' in value && value.type.length < 0);
  if (compiled.some(({ pauses }) => pauses)) return { pauses: true, evaluate: pausingRow(compiled, measured) };
  const evaluators = compiled.map(({ evaluate }) => evaluate as Evaluator);
  // A volatile call is not made for a further row until the consumer asks for one.
  const volatile = values.some(isVolatile);
  const blank = nullRow(values.length);
  const step: Step = (row, run, output) => {
    const result = blank.slice();
    let bytes = 0;
    for (let i = 0; i < evaluators.length; i++) {
      result[i] = evaluators[i](row, run);
      if (measured[i]) bytes = grow(bytes, result[i]);
    }
    return output.add(result, bytes) || volatile;
  };
  return { pauses: false, step };
}

function pausingRow(values: readonly CompiledExpression[], measured: boolean[]): (row: Row, run: Run) => Task<Row> {
  const blank = nullRow(values.length);
  return function* (row, run) {
    const result = blank.slice();
    let bytes = 0;
    for (let i = 0; i < values.length; i++) {
      const value = values[i];
      result[i] = value.pauses ? yield* value.evaluate(row, run) : value.evaluate(row, run);
      if (measured[i]) bytes = grow(bytes, result[i]);
      if (sliceOver()) yield;
    }
    return result;
  };
}

function grow(rowBytes: number, value: Value): number {
  const bytes = rowBytes + approximateBytes(value);
  if (bytes > LIMITS.rowBytes) throw overLimit('the size in bytes of a row', bytes, LIMITS.rowBytes);
  return bytes;
}
