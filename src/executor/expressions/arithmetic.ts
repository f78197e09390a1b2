// Sums, differences, products and remainders of integers, without the calls that any other operator takes.

import type { Call, Expression } from '../../sql/plan/expression.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Value } from '../../sql/types/type.ts';
import { type Callee, type Evaluator, type Layout, slotOf } from './evaluator.ts';

const OPERATORS = ['+', '-', '*', '%'];

function isInteger({ type }: Expression): boolean {
  return type === Types.int4 || type === Types.int8;
}

function uncast(value: Expression): Expression {
  return value.kind === 'cast' && !value.cast.convert ? value.args[0] : value;
}

/** Undefined for any other call. A result that may be out of range is left to the operator's own body. */
export function compileArithmetic(
  call: Call,
  [first, second]: readonly Evaluator[],
  layout: Layout,
): Evaluator | undefined {
  const { routine, types } = call.callee;
  const operator = OPERATORS.indexOf(routine.name);
  if (operator < 0 || routine.kind !== 'scalar' || call.args.length !== 2) return undefined;
  if (!isInteger(call) || !call.args.every(isInteger)) return undefined;
  const body = routine.bind(types) as Callee<Value>;
  const most = call.type === Types.int4 ? 2 ** 31 - 1 : Number.MAX_SAFE_INTEGER;
  const [left, right] = call.args.map(uncast);
  const [leftSlot, rightSlot] = [slotOf(left, layout), slotOf(right, layout)];
  const fixed = right.kind === 'constant' ? right.value : undefined;
  return (row, frame) => {
    const a = leftSlot >= 0 ? row[leftSlot] : first(row, frame);
    const b = fixed !== undefined ? fixed : rightSlot >= 0 ? row[rightSlot] : second(row, frame);
    if (typeof a === 'number' && typeof b === 'number') {
      const result = operator === 0 ? a + b : operator === 1 ? a - b : operator === 2 ? a * b : a % b;
      // Adding zero turns a negative zero into a plain one. A remainder by zero is NaN, which is in no range.
      if (result <= most && result >= -most) return result + 0;
    }
    return a === null || b === null ? null : body(frame, a, b);
  };
}
