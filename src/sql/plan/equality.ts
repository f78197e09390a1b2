import { isDeepStrictEqual } from 'node:util';
import type { CallTypes } from '../functions/routine.ts';
import type { Type, Value } from '../types/type.ts';
import { NEUTRAL_FORMAT } from '../types/type.ts';
import type { Expression } from './expression.ts';
import type { SortKey } from './plan.ts';
import { argumentsOf } from './walk.ts';

/** Whether two expressions are written alike, as GROUP BY and expression indexes need. */
export function sameExpression(a: Expression, b: Expression): boolean {
  if (a === b) return true;
  if (!identicalTypes(a.type, b.type) || !sameNode(a, b)) return false;
  return !('args' in a) || (fingerprintOf(a) === fingerprintOf(b) && sameExpressions(a.args, argumentsOf(b)));
}

/** Each row that is written has a type of its own, so those are compared by the names and types of their fields. */
function identicalTypes(a: Type, b: Type): boolean {
  if (a === b) return true;
  if (!isDeepStrictEqual(a.collated?.sorting, b.collated?.sorting)) return false;
  if (a.element && b.element) return a.oid === b.oid && identicalTypes(a.element, b.element);
  if (a.oid !== b.oid) return false;
  const [some, others] = [a.fields, b.fields];
  if (!some || some.length !== others?.length) return false;
  return some.every(({ name, type }, i) => name === others[i].name && identicalTypes(type, others[i].type));
}

const fingerprints = new WeakMap<Expression, number>();
const FINGERPRINTED_CHARACTERS = 256;

/** Equal for expressions that are alike, so that comparing each of a long list with all the others stays quick. */
function fingerprintOf(expression: Expression): number {
  let print = fingerprints.get(expression);
  if (print !== undefined) return print;
  const own = ownText(expression);
  print = own.length;
  for (let at = 0; at < Math.min(own.length, FINGERPRINTED_CHARACTERS); at++)
    print = (print * 31 + own.charCodeAt(at)) | 0;
  for (const arg of argumentsOf(expression)) print = (print * 1021 + fingerprintOf(arg)) | 0;
  fingerprints.set(expression, print);
  return print;
}

function ownText(expression: Expression): string {
  if (expression.kind === 'constant') return typeof expression.value === 'object' ? '' : String(expression.value);
  if (expression.kind === 'column') return String(expression.id);
  return expression.kind === 'call' ? expression.callee.routine.name : expression.kind;
}

export function sameExpressions(some: readonly Expression[], others: readonly Expression[]): boolean {
  if (some.length !== others.length) return false;
  for (let i = 0; i < some.length; i++) if (!sameExpression(some[i], others[i])) return false;
  return true;
}

export function sameSortKeys(some: readonly SortKey[], others: readonly SortKey[]): boolean {
  const same = (a: SortKey, b: SortKey): boolean =>
    a.descending === b.descending &&
    a.nullsFirst === b.nullsFirst &&
    isDeepStrictEqual(a.sorting, b.sorting) &&
    sameExpression(a.value, b.value);
  return some.length === others.length && some.every((key, i) => same(key, others[i]));
}

function sameCollation(a: CallTypes, b: CallTypes): boolean {
  return (
    (a.casing === b.casing && a.sorting === b.sorting) ||
    isDeepStrictEqual([a.casing, a.sorting], [b.casing, b.sorting])
  );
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
      return (
        b.kind === a.kind && a.callee.routine === b.callee.routine && sameCollation(a.callee.types, b.callee.types)
      );
    case 'cast':
      return b.kind === a.kind && a.collation === b.collation;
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

export function formatConstant(value: NonNullable<Value>, type: Type): string {
  return type.format(value, NEUTRAL_FORMAT);
}

/** Compares by text rather than by order, since 1.0 and 1.00 are equal but not the same. */
function sameValue(a: Value, b: Value, type: Type): boolean {
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return Object.is(a, b);
  return a === b || textOf(a, type) === textOf(b, type);
}

const texts = new WeakMap<object, string>();

function textOf(value: object, type: Type): string {
  const text = texts.get(value) ?? formatConstant(value, type);
  texts.set(value, text);
  return text;
}

/** Looks through casts that change neither the value nor its order, such as varchar to text. */
export function bare(value: Expression): Expression {
  return value.kind === 'cast' && !value.cast.convert && value.type.order === value.args[0].type.order
    ? bare(value.args[0])
    : value;
}

export function isSame(a: Expression, b: Expression): boolean {
  return sameExpression(bare(a), bare(b));
}
