// From conditions to the ranges of a key that can meet them. The ranges may hold more, so most conditions stay.

import { conjunctsOf, constant, MIRRORED } from '../plan/build.ts';
import { isSame } from '../plan/equality.ts';
import type { ColumnId, Comparison, Expression } from '../plan/expression.ts';
import type { KeyBound, KeyMatch, KeyRange } from '../plan/plan.ts';
import { canPause, isVolatile, usesAny } from '../plan/walk.ts';
import { Types } from '../types/registry/builtin.ts';

const MOST_RANGES = 1000;

interface Constraint {
  readonly subject: Expression;
  readonly match?: KeyMatch;
  readonly low?: KeyBound;
  readonly high?: KeyBound;
  /** The condition that says just this and no more. */
  readonly equivalent?: Expression;
}

/** What a list of conditions says about single expressions: digested once, then asked about each key. */
export class Constraints {
  private readonly simple: Constraint[] = [];
  private readonly alternatives: Constraints[][] = [];

  /** `local` holds the columns of the table; any other is fixed while it is scanned. */
  constructor(conditions: readonly Expression[], local: ReadonlySet<ColumnId>) {
    for (const condition of conditions) {
      if (condition.kind === 'or' && condition.args.length <= MOST_RANGES) {
        this.alternatives.push(condition.args.map((branch) => new Constraints(conjunctsOf(branch), local)));
      }
      const constraint = constraintOf(condition, local);
      if (!constraint) continue;
      this.simple.push(condition.kind === 'compare' ? { ...constraint, equivalent: condition } : constraint);
    }
  }

  /** Whether the expression has one value in all rows that meet the conditions. */
  fixes(value: Expression): boolean {
    return this.simple.some(({ subject, match }) => match && match.kind !== 'any' && isSame(subject, value));
  }

  /** Undefined if the conditions do not limit the key's first part. */
  rangesOf(parts: readonly Expression[], inherited: readonly Constraint[] = []): KeyRange[] | undefined {
    const known = [...this.simple.slice(0, MOST_RANGES), ...inherited];
    const own = rangeOf(parts, known);
    let best = own && [own];
    if (own?.equal.length === parts.length) return best;
    for (const branches of this.alternatives) {
      const ranges = branches.map((branch) => branch.rangesOf(parts, known.slice(0, parts.length * 4)));
      if (!ranges.every((some) => some !== undefined)) continue;
      const union = ranges.flat();
      if (union.length <= MOST_RANGES && (!best || tightness(union) > tightness(best))) best = union;
    }
    return best;
  }

  /** The conditions that every row within the ranges meets. A scan may widen a list of keys or of ranges. */
  metBy(ranges: readonly KeyRange[] | undefined): Set<Expression> {
    if (ranges?.length !== 1 || ranges[0].equal.some(({ kind }) => kind === 'any')) return new Set();
    const [{ equal, low, high }] = ranges;
    const used = new Set([...equal, ...(low ? [low] : []), ...(high ? [high] : [])]);
    const met = this.simple.filter((one) => used.has((one.match ?? one.low ?? one.high) as KeyMatch | KeyBound));
    return new Set(met.flatMap(({ equivalent }) => equivalent ?? []));
  }
}

function tightness(ranges: readonly KeyRange[]): number {
  return Math.min(...ranges.map(({ equal, low, high }) => equal.length * 3 + (low ? 1 : 0) + (high ? 1 : 0)));
}

function rangeOf(parts: readonly Expression[], constraints: readonly Constraint[]): KeyRange | undefined {
  const equal: KeyMatch[] = [];
  for (const part of parts) {
    const about = constraints.filter(({ subject }) => isSame(subject, part));
    const matches = about.flatMap(({ match }) => match ?? []);
    const match = matches.find(({ kind }) => kind !== 'any') ?? matches[0];
    if (!match) {
      const low = about.find((one) => one.low)?.low;
      const high = about.find((one) => one.high)?.high;
      return low || high || equal.length > 0 ? { equal, low, high } : undefined;
    }
    equal.push(match);
  }
  return { equal };
}

function constraintOf(condition: Expression, local: ReadonlySet<ColumnId>): Constraint | undefined {
  const isFixed = (value: Expression): boolean => !usesAny(value, local) && !canPause(value) && !isVolatile(value);
  const is = (subject: Expression, value: boolean): Constraint => ({
    subject,
    match: { kind: 'value', value: constant(value, Types.bool) },
  });
  switch (condition.kind) {
    case 'column':
      return is(condition, true);
    case 'not':
      return is(condition.args[0], false);
    case 'isNull':
      return { subject: condition.args[0], match: { kind: 'null' } };
    case 'quantified': {
      const [subject, array] = condition.args;
      const isList = condition.quantifier === 'any' && condition.operator === '=' && isFixed(array);
      return isList ? { subject, match: { kind: 'any', array } } : undefined;
    }
    case 'compare': {
      const { operator, args } = condition;
      if (operator === 'same') return undefined;
      if (isFixed(args[1])) return compared(args[0], operator, args[1]);
      return isFixed(args[0]) ? compared(args[1], MIRRORED[operator], args[0]) : undefined;
    }
    case 'call':
      return condition.callee.routine.name === '~~'
        ? likePrefix(condition.args[0], condition.args[1])
        : is(condition, true);
    default:
      return undefined;
  }
}

function compared(subject: Expression, operator: Comparison, value: Expression): Constraint | undefined {
  if (operator === '<>') return undefined;
  if (operator === '=') return { subject, match: { kind: 'value', value } };
  const bound = { value, inclusive: operator.endsWith('=') };
  return operator.startsWith('>') ? { subject, low: bound } : { subject, high: bound };
}

function likePrefix(subject: Expression, pattern: Expression): Constraint | undefined {
  if (subject.type.order !== Types.text.order || pattern.kind !== 'constant' || typeof pattern.value !== 'string')
    return undefined;
  // Stopping short of the surrogates keeps "the next character" a simple increment.
  const prefix = /^[^%_\\\ud7ff-\uffff]{1,100}/.exec(pattern.value)?.[0];
  if (!prefix) return undefined;
  const next = prefix.slice(0, -1) + String.fromCharCode(prefix.charCodeAt(prefix.length - 1) + 1);
  return {
    subject,
    low: { value: constant(prefix, Types.text), inclusive: true },
    high: { value: constant(next, Types.text), inclusive: false },
  };
}
