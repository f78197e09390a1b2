// Comparisons, with closures of their own for integers, which most filters and joins compare.

import type { Compare, Comparison } from '../../sql/plan/expression.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { spendOnText } from '../../sql/types/string.ts';
import type { Datum, Int8, Type, Value } from '../../sql/types/type.ts';
import { orderOf } from '../rows/key-codec.ts';
import { type Evaluator, type Layout, slotOf } from './evaluator.ts';
import { beforeCall } from './long-calls.ts';

export type Comparer = (a: Datum, b: Datum) => boolean;

const LESS = 1;
const EQUAL = 2;
const GREATER = 4;

/** The outcomes that make each comparison true. */
const ACCEPTED: Record<Comparison, number> = {
  '<': LESS,
  '<=': LESS | EQUAL,
  '=': EQUAL,
  '<>': LESS | GREATER,
  '>=': GREATER | EQUAL,
  '>': GREATER,
};

export function comparerFor(operator: Comparison, type: Type): Comparer {
  const order = orderOf(type);
  const accepted = ACCEPTED[operator];
  if (operator === '=' && order === Types.int8.order) return (a, b) => a === b;
  if (operator === '=' && order === Types.text.order) return equalTexts as Comparer;
  return (a, b) => {
    beforeCall(a, b);
    const difference = order.compare(a, b);
    return (accepted & (difference < 0 ? LESS : difference > 0 ? GREATER : EQUAL)) !== 0;
  };
}

function equalTexts(a: string, b: string): boolean {
  if (a.length !== b.length) return false;
  beforeCall(a);
  spendOnText(a.length);
  return a === b;
}

export function compileComparison(comparison: Compare, [left, right]: readonly Evaluator[], layout: Layout): Evaluator {
  const { operator, args } = comparison;
  const { type } = args[0];
  if (operator === 'same') return compileSame(left, right, comparerFor('=', type));
  if (type.order === Types.int8.order) {
    const accepted = ACCEPTED[operator];
    return (
      compileIntegerColumn(accepted, args, layout) ??
      ((row, frame) => compareIntegers(accepted, left(row, frame), right(row, frame)))
    );
  }
  const holds = comparerFor(operator, type);
  return (row, frame) => {
    const a = left(row, frame);
    const b = right(row, frame);
    return a === null || b === null ? null : holds(a, b);
  };
}

function compileSame(left: Evaluator, right: Evaluator, equal: Comparer): Evaluator {
  return (row, frame) => {
    const a = left(row, frame);
    const b = right(row, frame);
    return a === null || b === null ? a === b : equal(a, b);
  };
}

/** A column against a constant or a parameter needs no further calls. */
function compileIntegerColumn(accepted: number, [left, right]: Compare['args'], layout: Layout): Evaluator | undefined {
  const slot = slotOf(left, layout);
  const operand = right.kind === 'cast' && !right.cast.convert ? right.args[0] : right;
  if (slot >= 0 && operand.kind === 'constant') {
    const { value } = operand;
    return (row) => compareIntegers(accepted, row[slot], value);
  }
  if (slot >= 0 && operand.kind === 'parameter') {
    const { index } = operand;
    return (row, frame) => compareIntegers(accepted, row[slot], frame.parameters[index]);
  }
  return undefined;
}

function compareIntegers(accepted: number, a: Value, b: Value): boolean | null {
  if (a === null || b === null) return null;
  return (accepted & ((a as Int8) < (b as Int8) ? LESS : a === b ? EQUAL : GREATER)) !== 0;
}
