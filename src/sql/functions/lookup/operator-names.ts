// The names by which PostgreSQL's operators are also functions, which CREATE AGGREGATE and CREATE TYPE must use.

import type { Routine } from '../routine.ts';

const SHORT_WORDS: Readonly<Record<string, string>> = { '+': 'pl', '-': 'mi', '*': 'mul', '/': 'div' };
const NUMERIC_WORDS: Readonly<Record<string, string>> = { '+': 'add', '-': 'sub', '*': 'mul', '/': 'div' };

function nameOf({ name: symbol, args: [left, right] }: Routine): string | undefined {
  if (typeof left === 'string' || left !== right) return undefined;
  if (left.name === 'text' && symbol === '||') return 'textcat';
  if (!(symbol in SHORT_WORDS)) return undefined;
  if (left.name === 'numeric') return `numeric_${NUMERIC_WORDS[symbol]}`;
  if (left.name === 'interval') return `interval_${SHORT_WORDS[symbol]}`;
  return /^(int|float)\d$/.test(left.name) ? left.name + SHORT_WORDS[symbol] : undefined;
}

export function functionsOfOperators(operators: readonly Routine[]): Routine[] {
  return operators.flatMap((operator) => {
    const name = nameOf(operator);
    return name ? [{ ...operator, name }] : [];
  });
}
