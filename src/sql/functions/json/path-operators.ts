// A jsonpath's operators, on single items.

import { spend, type Task } from '../../../base/task.ts';
import type { PathArithmetic, PathComparison, PathPredicate } from '../../types/json/path-tree.ts';
import { Decimal } from '../../types/numeric/decimal.ts';
import { compareText, spendOnText } from '../../types/string.ts';
import { compileRegex } from '../patterns/regex.ts';
import { compareDatetimes, type ZoneUse } from './path-datetimes.ts';
import { Datetime, type Item, PathError } from './path-items.ts';
import { isDataError } from './standard.ts';

/** Null is unknown. */
export type Truth = boolean | null;

const ARITHMETIC = { '+': 'add', '-': 'subtract', '*': 'multiply', '/': 'divide', '%': 'remainder' } as const;

const COMPARISONS: Readonly<Record<PathComparison, (order: number) => boolean>> = {
  '==': (order) => order === 0,
  '!=': (order) => order !== 0,
  '<': (order) => order < 0,
  '<=': (order) => order <= 0,
  '>': (order) => order > 0,
  '>=': (order) => order >= 0,
};

export function calculate(symbol: PathArithmetic, a: Decimal, b: Decimal): Decimal {
  spend(2);
  try {
    return a[ARITHMETIC[symbol]](b);
  } catch (error) {
    throw isDataError(error) ? new PathError(error.code, error.message) : error;
  }
}

function compareItems(a: Item, b: Item, use: ZoneUse): number | undefined {
  if (typeof a === 'string' && typeof b === 'string') return compareText(a, b);
  if (a instanceof Decimal && b instanceof Decimal) return a.compare(b);
  if (typeof a === 'boolean' && typeof b === 'boolean') return Number(a) - Number(b);
  if (a instanceof Datetime && b instanceof Datetime) return compareDatetimes(a, b, use);
  return a === null && b === null ? 0 : undefined;
}

/** From XQuery's flags to those of PostgreSQL's regular expressions. */
function regexFlags(flags: string): string {
  const lines = flags.includes('s') ? (flags.includes('m') ? 'w' : 's') : flags.includes('m') ? 'n' : 'p';
  return (flags.includes('i') ? 'i' : '') + (flags.includes('q') ? 'q' : lines);
}

export function matchesRegex(text: string, pattern: string, flags: string, { context }: ZoneUse): Task<boolean> {
  return compileRegex(pattern, regexFlags(flags)).finds(text, context.memory);
}

/** Not for like_regex on a string, which may pause. */
export function testPair(node: PathPredicate, left: Item, right: Item, use: ZoneUse): Truth {
  if (node.kind === 'like_regex') return null;
  if (node.kind === 'starts with') {
    if (typeof left !== 'string' || typeof right !== 'string') return null;
    spendOnText(right.length);
    return left.slice(0, right.length) === right;
  }
  if ((left === null) !== (right === null)) return node.kind === '!=';
  const order = compareItems(left, right, use);
  return order === undefined ? null : COMPARISONS[node.kind as PathComparison](order);
}
