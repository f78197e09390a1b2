import type { Expression } from '../../sql/plan/expression.ts';
import type { Row } from '../../sql/types/type.ts';
import type { PureFrame } from '../frame.ts';
import { compareKeyPart, keyPart } from '../rows/key-codec.ts';
import { compileAll, compileRow } from './compile.ts';
import type { Layout } from './evaluator.ts';

/** Says of each row whether it differs from the one before it. The first does. */
export type ChangeDetector = (row: Row) => boolean;

/** For finding where the runs of equal values in sorted rows begin. NULLs are equal. */
export function compileChange(keys: readonly Expression[], layout: Layout): (frame: PureFrame) => ChangeDetector {
  const evaluate = compileRow(compileAll(keys, layout));
  const parts = keys.map(({ type }) => keyPart(type));
  return (frame) => {
    let previous: Row | undefined;
    return (row) => {
      const before = previous;
      const values = evaluate(row, frame);
      previous = values;
      return !before || parts.some((part, i) => compareKeyPart(part, before[i], values[i]) !== 0);
    };
  };
}
