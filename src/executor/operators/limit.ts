import { SqlError, SqlState, type SqlStateCode } from '../../base/errors.ts';
import { sliceOver } from '../../base/task.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import type { Limit } from '../../sql/plan/plan.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Rows } from '../collections/batch.ts';
import { type ChangeDetector, compileChange } from '../expressions/change.ts';
import { compileExpression } from '../expressions/compile.ts';
import { layoutOf, NO_ROW } from '../expressions/evaluator.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import type { Operator, PureFrame } from '../frame.ts';

type Counter = (frame: PureFrame) => number | null;

interface CompiledLimit {
  readonly source: Operator;
  readonly offsetOf: Counter;
  readonly countOf: Counter;
  readonly watchTies: ((frame: PureFrame) => ChangeDetector) | undefined;
}

export function compileLimit({ input, count, offset, ties }: Limit, compiler: Compiler): Operator {
  const source = compiler.plan(input);
  const offsetOf = compileCount(offset, 'OFFSET', SqlState.invalidRowCountInResultOffsetClause);
  const countOf = compileCount(count, 'LIMIT', SqlState.invalidRowCountInLimitClause);
  const watchTies = ties && compileChange(ties, layoutOf(input.columns));
  const compiled = { source, offsetOf, countOf, watchTies };
  return (frame) => limitedRows(frame, compiled);
}

function* limitedRows(frame: PureFrame, { source, offsetOf, countOf, watchTies }: CompiledLimit): Rows {
  let toSkip = offsetOf(frame) ?? 0;
  let wanted = countOf(frame) ?? Number.POSITIVE_INFINITY;
  if (wanted === 0) return;
  const differs = watchTies?.(frame);
  for (const batch of source(frame)) {
    if (!Array.isArray(batch)) {
      yield batch;
      continue;
    }
    const from = Math.min(toSkip, batch.length);
    const counted = Math.min(from + wanted, batch.length);
    toSkip -= from;
    wanted -= counted - from;
    const to = differs && wanted === 0 ? endOfTies(batch, counted, differs) : counted;
    const ends = differs ? to < batch.length : wanted === 0;
    if (to > from) yield to - from === batch.length ? batch : batch.slice(from, to);
    if (ends) return;
    if (sliceOver()) yield;
  }
}

/** `counted` is 0 when the last row that counted was in an earlier batch. */
function endOfTies(batch: readonly Row[], counted: number, differs: ChangeDetector): number {
  if (counted > 0) differs(batch[counted - 1]);
  let end = counted;
  while (end < batch.length && !differs(batch[end])) end++;
  return end;
}

function compileCount(count: Expression | undefined, clause: string, code: SqlStateCode): Counter {
  const evaluate = count && compileExpression(count, []);
  return (frame) => {
    const value = evaluate ? evaluate(NO_ROW, frame) : null;
    if (value === null) return null;
    if (Number(value) < 0) throw new SqlError(code, `${clause} must not be negative`);
    return Number(value);
  };
}
