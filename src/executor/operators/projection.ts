// Computes a new row from a list of expressions, for `project` and `values`.

import type { Task } from '../../base/task.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import { isVolatile } from '../../sql/plan/walk.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Evaluator, Layout } from '../expressions/evaluator.ts';
import { growRow, makesBytes } from '../expressions/footprint.ts';
import { compilePausingRow } from '../expressions/pausing.ts';
import { nullRow } from '../rows/row-codec.ts';
import type { Run } from '../run.ts';
import type { Compiler } from './compiler.ts';
import type { Step } from './stream.ts';

export type Projection =
  | { readonly pauses: false; readonly step: Step }
  | { readonly pauses: true; readonly evaluate: (row: Row, run: Run) => Task<Row> };

export function compileProjection(values: readonly Expression[], layout: Layout, compiler: Compiler): Projection {
  const compiled = values.map((value) => compiler.expression(value, layout));
  if (compiled.some(({ pauses }) => pauses)) return { pauses: true, evaluate: compilePausingRow(compiled) };
  const evaluators = compiled.map(({ evaluate }) => evaluate as Evaluator);
  // Only a computed value of varying size can make a batch larger than its input was.
  const measured = values.map(makesBytes);
  // A volatile call is not made for a further row until the consumer asks for one.
  const volatile = values.some(isVolatile);
  const blank = nullRow(values.length);
  const step: Step = (row, run, output) => {
    const result = blank.slice();
    let bytes = 0;
    for (let i = 0; i < evaluators.length; i++) {
      result[i] = evaluators[i](row, run);
      if (measured[i]) bytes = growRow(bytes, result[i]);
    }
    return output.add(result, bytes) || volatile;
  };
  return { pauses: false, step };
}
