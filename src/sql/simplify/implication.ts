// Proofs that one condition is true wherever another is, which decide whether a partial index applies.
// Both conditions have had their constants folded. "Not proven" is always a safe answer.

import { spend } from '../../base/task.ts';
import { compare, constant, MIRRORED } from '../plan/build.ts';
import { bare, isSame, sameExpression } from '../plan/equality.ts';
import type { Combination, Comparison, Expression } from '../plan/expression.ts';
import { isVolatile } from '../plan/walk.ts';
import type { Datum, Value } from '../types/type.ts';

/** A longer list is not taken apart. */
const MOST_ITEMS = 100;
/** Nested ANDs and ORs offer exponentially many proofs. */
const MOST_STEPS = 50_000;

/** How the left side may stand to the right, as the sign of their comparison. */
const SIGNS: Readonly<Record<Comparison, readonly number[]>> = {
  '<': [-1],
  '<=': [-1, 0],
  '=': [0],
  '<>': [-1, 1],
  '>=': [0, 1],
  '>': [1],
};

/** The proofs for one table's indexes share its allowance of steps. */
export class Prover {
  private stepsLeft = MOST_STEPS;

  implies(given: Expression, needed: Expression): boolean {
    if (this.stepsLeft-- <= 0) return false;
    spend(2);
    if (sameExpression(given, needed) || (needed.kind === 'constant' && needed.value === true)) return true;
    const [facts, goals] = [connectiveOf(given), connectiveOf(needed)];
    if (goals?.kind === 'and') return goals.args.every((goal) => this.implies(given, goal));
    if (facts?.kind === 'or') return facts.args.every((fact) => this.implies(fact, needed));
    if (goals?.args.some((goal) => this.implies(given, goal))) return true;
    if (facts) return facts.args.some((fact) => this.implies(fact, needed));
    return !goals && impliesDirectly(given, needed);
  }
}

/** `x IN (1, 2)` counts as `x = 1 OR x = 2`, and NOT IN as the like AND. */
function connectiveOf(condition: Expression): Pick<Combination, 'kind' | 'args'> | undefined {
  if (condition.kind === 'and' || condition.kind === 'or') return condition;
  if (condition.kind !== 'quantified' || typeof condition.operator !== 'string') return undefined;
  const { operator, quantifier } = condition;
  const [subject, list] = condition.args;
  const values = list.kind === 'constant' ? (list.value as readonly Value[] | null) : null;
  const items = list.kind === 'array' ? list.args : values;
  const { element } = list.type;
  if (!items || !element || items.length === 0 || items.length > MOST_ITEMS || isVolatile(subject)) return undefined;
  const others = list.kind === 'array' ? list.args : items.map((value) => constant(value as Value, element));
  spend(others.length);
  return { kind: quantifier === 'any' ? 'or' : 'and', args: others.map((other) => compare(operator, subject, other)) };
}

function impliesDirectly(given: Expression, needed: Expression): boolean {
  if (needed.kind === 'not' && needed.args[0].kind === 'isNull') return isNullWith(given, needed.args[0].args[0], true);
  if (given.kind !== 'compare' || needed.kind !== 'compare') return false;
  if (given.operator === 'same' || needed.operator === 'same') return false;
  for (const fact of readingsOf(given.operator, given.args)) {
    for (const goal of readingsOf(needed.operator, needed.args)) {
      if (isSame(fact.subject, goal.subject) && follows(fact, goal)) return true;
    }
  }
  return false;
}

interface Reading {
  readonly subject: Expression;
  readonly operator: Comparison;
  readonly other: Expression;
}

function readingsOf(operator: Comparison, [left, right]: readonly Expression[]): Reading[] {
  return [
    { subject: left, operator, other: right },
    { subject: right, operator: MIRRORED[operator], other: left },
  ];
}

/** Both are about the same subject. */
function follows(fact: Reading, goal: Reading): boolean {
  const [known, wanted] = [fact.other, goal.other];
  const { order } = known.type;
  if (!order || order !== wanted.type.order) return false;
  let gap = 0;
  if (!isSame(known, wanted)) {
    if (known.kind !== 'constant' || wanted.kind !== 'constant') return false;
    if (known.value === null || wanted.value === null) return known.value === null;
    gap = Math.sign(order.compare(known.value as Datum, wanted.value as Datum));
  }
  // A subject that lies from the known value towards the wanted one may be on either side of that, or on it.
  const possible = SIGNS[fact.operator].flatMap((sign) => {
    if (gap === 0) return sign;
    return sign === -gap ? [-1, 0, 1] : gap;
  });
  return possible.every((sign) => SIGNS[goal.operator].includes(sign));
}

/** Whether a NULL `subject` makes the value NULL or, if `orFalse`, at least not true. */
function isNullWith(value: Expression, subject: Expression, orFalse: boolean): boolean {
  if (isSame(value, subject)) return true;
  const inner = bare(value);
  if (inner.kind === 'quantified') {
    // ALL of an empty list is true, even of NULL.
    const [tested] = inner.args;
    const isStrict = typeof inner.operator === 'string' || !inner.operator.routine.acceptsNull;
    return orFalse && isStrict && inner.quantifier === 'any' && isNullWith(tested, subject, false);
  }
  const isStrict =
    inner.kind === 'cast' ||
    inner.kind === 'fit' ||
    (inner.kind === 'compare' && inner.operator !== 'same') ||
    inner.kind === 'not' ||
    (inner.kind === 'call' && !inner.callee.routine.acceptsNull);
  return isStrict && inner.args.some((arg) => isNullWith(arg, subject, false));
}
