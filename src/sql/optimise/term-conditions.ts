// Which of a scan's conditions an inverted index can narrow down. They all stay, since the index may find too much.

import type { InvertedPart } from '../functions/lookup/operator-classes.ts';
import type { IndexedOperator } from '../functions/operator-class.ts';
import { isSame } from '../plan/equality.ts';
import type { ColumnId, Expression } from '../plan/expression.ts';
import type { TermCondition, TermSearch } from '../plan/plan.ts';
import { callsStored, isVolatile, someExpression, usesAny } from '../plan/walk.ts';
import { baseOf, type Type } from '../types/type.ts';

const MOST_CONDITIONS = 256;

// biome-ignore format: a table
const COMMUTATORS: Readonly<Record<string, string | undefined>> = {
  '=': '=', '&&': '&&', '@@': '@@', '@@@': '@@@', '%': '%', '@': '@', '@>': '<@', '<@': '@>',
  '<%': '%>', '%>': '<%', '<<%': '%>>', '%>>': '<<%',
};

interface Application {
  readonly symbol: string | undefined;
  readonly subject: Expression;
  readonly argument: Expression;
  readonly isAny?: boolean;
}

function applicationsOf(condition: Expression): Application[] {
  if (condition.kind === 'quantified') {
    const { operator, quantifier, args } = condition;
    if (quantifier !== 'any' || (typeof operator !== 'string' && operator.routine.stored)) return [];
    const symbol = typeof operator === 'string' ? operator : operator.routine.name;
    return [{ symbol, subject: args[0], argument: args[1], isAny: true }];
  }
  if (
    (condition.kind !== 'call' && condition.kind !== 'compare') ||
    condition.args.length !== 2 ||
    callsStored(condition)
  )
    return [];
  const symbol = condition.kind === 'call' ? condition.callee.routine.name : condition.operator;
  const [left, right] = condition.args;
  // `~` is its own commutator only between an ltree and its patterns, and never for a regular expression.
  const isPathPattern = ['~', '?'].includes(symbol) && right.type.name === 'ltree';
  return [
    { symbol, subject: left, argument: right },
    { symbol: isPathPattern ? symbol : COMMUTATORS[symbol], subject: right, argument: left },
  ];
}

/** Whether values of the one can stand for those of the other. */
function isAlike(a: Type, b: Type): boolean {
  if (a.element && b.element) return isAlike(a.element, b.element);
  return a.oid === b.oid || (a.order !== undefined && a.order === b.order);
}

function takes({ argument }: IndexedOperator, given: Type, indexed: Type): boolean {
  return typeof argument === 'function' ? argument(given, indexed) : isAlike(argument ?? indexed, given);
}

/** `subjects` are the values of the index's parts, and `local` holds the table's columns. */
export function searchOf(
  conditions: readonly Expression[],
  parts: readonly InvertedPart[],
  subjects: readonly Expression[],
  local: ReadonlySet<ColumnId>,
): TermSearch | undefined {
  const args: Expression[] = [];
  const isFixed = (value: Expression): boolean =>
    !usesAny(value, local) &&
    !isVolatile(value) &&
    !someExpression(value, (part) => 'plan' in part || callsStored(part));

  function match({ symbol, subject, argument, isAny }: Application): TermCondition | undefined {
    const given = isAny ? argument.type.element : argument.type;
    for (const [place, { inversion, type }] of parts.entries()) {
      const operator = (inversion?.operators ?? []).findIndex(
        (each) => each.symbol === symbol && given && takes(each, baseOf(given), type),
      );
      if (operator < 0 || !isSame(subject, subjects[place]) || !isFixed(argument)) continue;
      return { kind: 'match', place, operator, symbol: symbol as string, argument: args.push(argument) - 1, isAny };
    }
    return undefined;
  }

  function combine(kind: 'and' | 'or', operands: readonly Expression[]): TermCondition | undefined {
    if (kind === 'or' && operands.length > MOST_CONDITIONS) return undefined;
    const argumentCount = args.length;
    const found = operands.slice(0, MOST_CONDITIONS).flatMap((operand) => translate(operand) ?? []);
    if (kind === 'and' || found.length === operands.length) return found.length > 1 ? { kind, args: found } : found[0];
    args.length = argumentCount;
    return undefined;
  }

  function translate(condition: Expression): TermCondition | undefined {
    if (condition.kind === 'and' || condition.kind === 'or') return combine(condition.kind, condition.args);
    // Terms are in Unicode's lower case, which is not that of a language such as Turkish.
    const callee = condition.kind === 'call' ? condition.callee : condition.kind === 'quantified' && condition.operator;
    if (typeof callee === 'object' && callee.types.casing?.language) return undefined;
    const [direct, commuted] = applicationsOf(condition);
    return (direct && match(direct)) ?? (commuted && match(commuted));
  }

  const condition = combine('and', conditions);
  return condition && { condition, args };
}
