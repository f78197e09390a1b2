import type { Type, Value } from '../types/type.ts';
import type { Expression } from './expression.ts';
import type { SortKey } from './plan.ts';
import { argumentsOf } from './walk.ts';

/** Whether two expressions are written alike, as GROUP BY and expression indexes need. */
export function sameExpression(a: Expression, b: Expression): boolean {
  return a === b || (a.type === b.type && sameNode(a, b) && sameExpressions(argumentsOf(a), argumentsOf(b)));
}

export function sameExpressions(some: readonly Expression[], others: readonly Expression[]): boolean {
  return some.length === others.length && some.every((one, i) => sameExpression(one, others[i]));
}

export function sameSortKeys(some: readonly SortKey[], others: readonly SortKey[]): boolean {
  const same = (a: SortKey, b: SortKey): boolean =>
    a.descending === b.descending && a.nullsFirst === b.nullsFirst && sameExpression(a.value, b.value);
  return some.length === others.length && some.every((key, i) => same(key, others[i]));
}

function sameNode(a: Expression, b: Expression): boolean {
  switch (a.kind) {
    case 'constant':
      return b.kind === a.kind && sameValue(a.value, b.value, a.type);
    case 'parameter':
      return b.kind === a.kind && a.index === b.index;
    case 'column':
    case 'let':
      return b.kind === a.kind && a.id === b.id;
    case 'call':
      return b.kind === a.kind && a.callee.routine === b.callee.routine;
    case 'fit':
      return b.kind === a.kind && a.typmod === b.typmod && a.explicit === b.explicit;
    case 'compare':
      return b.kind === a.kind && a.operator === b.operator;
    case 'quantified':
      return b.kind === a.kind && a.quantifier === b.quantifier && a.operator === b.operator;
    case 'subquery':
    case 'anySubquery':
      return b.kind === a.kind && a.plan === b.plan;
    default:
      return b.kind === a.kind;
  }
}

const NEUTRAL_FORMAT = { timeZone: 'UTC', extraFloatDigits: 1, transactionStartUs: 0 };

export function formatConstant(value: NonNullable<Value>, type: Type): string {
  return type.format(value, NEUTRAL_FORMAT);
}

/** By text rather than by order, since 1.0 and 1.00 are equal but not the same. */
function sameValue(a: Value, b: Value, type: Type): boolean {
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return Object.is(a, b);
  return formatConstant(a, type) === formatConstant(b, type);
}
