// Set-returning functions outside FROM. Each call stands as columns, which a join beneath its expression supplies.

import { SqlError, SqlState } from '../../base/errors.ts';
import { loopJoin } from '../plan/build.ts';
import type { ColumnId, Expression } from '../plan/expression.ts';
import type { Plan } from '../plan/plan.ts';
import { isVolatile, usesAny } from '../plan/walk.ts';
import type { Binding } from './binding.ts';
import { functionScan } from './from-functions.ts';
import { Precomputed } from './query.ts';
import type { PendingSet, Scope } from './scope.ts';

function idsOf(sets: readonly PendingSet[]): Set<ColumnId> {
  return new Set(sets.flatMap((set) => set.columns.map(({ id }) => id)));
}

export function returnsSet(value: Expression, { level, binding }: Scope): boolean {
  if (level.sets.length === 0) return false;
  binding.countNodes(level.sets.length / 16);
  return usesAny(value, idsOf(level.sets));
}

/** For a construct that may skip an argument, whose rows would be multiplied all the same. */
export function refuseSets(value: Expression, construct: string, scope: Scope): Expression {
  if (!returnsSet(value, scope)) return value;
  throw new SqlError(SqlState.featureNotSupported, `set-returning functions are not allowed in ${construct}`, {
    hint: 'Move the function into a LATERAL item of FROM.',
  });
}

export function refuseSetCondition(value: Expression, construct: string, scope: Scope): Expression {
  if (!returnsSet(value, scope)) return value;
  throw new SqlError(SqlState.datatypeMismatch, `argument of ${construct} must not return a set`);
}

/** The calls among `sets` that the values use, directly or through the arguments of another. */
export function setsBehind(values: readonly Expression[], sets: readonly PendingSet[]): PendingSet[] {
  const users = [...values];
  const found: PendingSet[] = [];
  // A call is listed after those in its arguments.
  for (const set of sets.toReversed()) {
    const ids = idsOf([set]);
    if (!users.some((value) => usesAny(value, ids))) continue;
    found.push(set);
    users.push(...set.args);
  }
  return found.reverse();
}

/** The calls of a select list run side by side, after any whose results are their arguments. */
export function planSets(input: Plan, sets: readonly PendingSet[], binding: Binding): Plan {
  if (sets.length === 0) return input;
  const pending = idsOf(sets);
  const isReady = (set: PendingSet): boolean => !set.args.some((arg) => usesAny(arg, pending));
  // A volatile argument is computed for each row, whereas the join would keep one result for all of them.
  const computed = new Precomputed(binding);
  const ready = sets
    .filter(isReady)
    .map((set) => ({ ...set, args: set.args.map((arg) => (isVolatile(arg) ? computed.take(arg) : arg)) }));
  const joined = loopJoin('inner', computed.over(input), functionScan(ready, undefined, binding));
  return planSets(
    joined,
    sets.filter((set) => !isReady(set)),
    binding,
  );
}
