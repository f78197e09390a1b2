// Which collation an expression has, and applying it where order or letter case matters.
// 1. COLLATE wins over a column's collation, which wins over the database's.
// 2. Two different ones from COLLATE are an error at once. Two from columns are one only where a collation is needed.
// 3. Under the C collation nothing is added to a plan.

import type { CollateClause } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { Resolved, Routine } from '../functions/routine.ts';
import type { Expression } from '../plan/expression.ts';
import type { ResultColumn } from '../plan/statement.ts';
import {
  collationOfType,
  fieldSortings,
  isCollatable,
  nameOfCollation,
  requireCollatable,
  rulesOf,
  sortingOfType,
} from '../schema/collations.ts';
import type { CollationReference } from '../schema/objects.ts';
import { collated } from '../types/collated.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Sorting, Type } from '../types/type.ts';
import type { Binding } from './binding.ts';
import { collationName, resolveCollation } from './collation-names.ts';
import { namesOf } from './command-syntax.ts';

/** An expression that has none has the database's collation. */
export interface Derivation {
  readonly collation: CollationReference;
  readonly isExplicit?: boolean;
  /** Another column's, which leaves the choice open. */
  readonly rival?: CollationReference;
}

const derivations = new WeakMap<Expression, Derivation | undefined>();

export function implicit(collation: CollationReference | undefined): Derivation | undefined {
  return collation === undefined || collation === 'default' ? undefined : { collation };
}

/** For a value whose collation is declared, as that of a record's field is. */
export function withDeclaredCollation(value: Expression, collation: CollationReference | undefined): Expression {
  if (collation !== undefined) derivations.set(value, implicit(collation));
  return value;
}

function relabel(value: Expression, type: Type, collation?: CollationReference): Expression {
  return { kind: 'cast', cast: { from: value.type, to: type, context: 'implicit' }, collation, args: [value], type };
}

/** A later cast may leave the value with a type that has no collation. */
export function withCollation(value: Expression, collation: CollationReference): Expression {
  return value.type === Types.unknown || isCollatable(value.type) ? relabel(value, value.type, collation) : value;
}

export function bindCollate({ collname }: CollateClause, value: Expression, { env }: Binding): Expression {
  requireCollatable(value.type);
  return withCollation(value, resolveCollation(env, namesOf(collname)));
}

export function derivationOf(value: Expression, binding: Binding): Derivation | undefined {
  if (value.kind === 'cast' && value.collation !== undefined) return { collation: value.collation, isExplicit: true };
  if (!isCollatable(value.type)) return undefined;
  if (derivations.has(value)) return derivations.get(value);
  const derivation = derive(value, binding);
  if ('args' in value) derivations.set(value, derivation);
  return derivation;
}

function derive(value: Expression, binding: Binding): Derivation | undefined {
  const ofType = implicit(collationOfType(binding.env.schema, value.type));
  switch (value.kind) {
    case 'column':
      return binding.collations.has(value.id) ? binding.collations.get(value.id) : ofType;
    case 'constant':
    case 'parameter':
      return ofType;
    case 'subquery':
      return binding.collations.get(value.plan.columns[0].id);
    case 'let':
      return derivationOf(value.args[1], binding);
    default:
      if (value.type.domain && ofType) return ofType;
      return value.args.some(({ type }) => isCollatable(type)) ? commonDerivation(value.args, binding) : ofType;
  }
}

function mismatch(kind: string, a: CollationReference, b: CollationReference, { env }: Binding): SqlError {
  const [one, other] = [a, b].map((collation) => nameOfCollation(env.schema, collation));
  return new SqlError(
    SqlState.collationMismatch,
    `collation mismatch between ${kind} collations "${one}" and "${other}"`,
    { hint: kind === 'implicit' ? 'Choose one with COLLATE.' : undefined },
  );
}

export function commonDerivation(values: readonly Expression[], binding: Binding): Derivation | undefined {
  let common: Derivation | undefined;
  for (const value of values) {
    const next = derivationOf(value, binding);
    if (!next) continue;
    if (common?.isExplicit) {
      if (next.isExplicit && next.collation !== common.collation)
        throw mismatch('explicit', common.collation, next.collation, binding);
    } else if (!common || next.isExplicit || next.rival !== undefined) common = next;
    else if (next.collation !== common.collation) common = { collation: common.collation, rival: next.collation };
  }
  return common;
}

/** What a query's column has for those that read it: COLLATE does not reach out of a query. */
export function outwardly(derivation: Derivation | undefined): Derivation | undefined {
  return derivation?.isExplicit ? implicit(derivation.collation) : derivation;
}

/** For a value that is sorted, or that a set operation compares. */
export function requireSettled(derivation: Derivation | undefined, binding: Binding): CollationReference | undefined {
  if (derivation?.rival !== undefined) throw mismatch('implicit', derivation.collation, derivation.rival, binding);
  return derivation?.collation;
}

function requireFor(use: string, values: readonly Expression[], binding: Binding): CollationReference | undefined {
  const derivation = commonDerivation(values, binding);
  if (derivation?.rival === undefined) return derivation?.collation;
  throw new SqlError(SqlState.indeterminateCollation, `could not determine which collation to use for ${use}`, {
    hint: 'Use the COLLATE clause to set the collation explicitly.',
  });
}

/** The collation that a new table or view gives the column. */
export function declaredCollation(
  value: Expression,
  binding: Binding,
): Pick<ResultColumn, 'collation' | 'hasOpenCollation'> {
  if (!isCollatable(value.type)) return {};
  const { collation = 'default', rival } = derivationOf(value, binding) ?? {};
  if (rival !== undefined) return { hasOpenCollation: true };
  return collation === (collationOfType(binding.env.schema, value.type) ?? 'default') ? {} : { collation };
}

export function sortingOf(value: Expression, binding: Binding): Sorting | undefined {
  const { schema } = binding.env;
  if (isCollatable(value.type)) return rulesOf(schema, requireSettled(derivationOf(value, binding), binding)).order;
  if (value.kind !== 'row' || value.type.declaredBy) return sortingOfType(schema, value.type);
  return fieldSortings(value.args.map((field) => sortingOf(field, binding)));
}

function comparedSorting(values: readonly Expression[], binding: Binding): Sorting | undefined {
  if (!isCollatable(values[0].type)) return sortingOf(values[0], binding);
  return rulesOf(binding.env.schema, requireFor('string comparison', values, binding)).order;
}

export function inOrder(value: Expression, sorting: Sorting | undefined): Expression {
  return sorting ? relabel(value, collated(value.type, sorting)) : value;
}

/** The operands of `<`, GREATEST and their kin, as types that compare in their collation's order. */
export function inCollatedOrder<Values extends readonly Expression[]>(values: Values, binding: Binding): Values {
  const sorting = comparedSorting(values, binding);
  if (!sorting) return values;
  return values.map((value) => {
    const relabelled = inOrder(value, sorting);
    derivations.set(relabelled, derivationOf(value, binding));
    return relabelled;
  }) as readonly Expression[] as Values;
}

/** Equality is the same under every collation, so its operands stay as they are, and indexes serve it. */
export function comparedOperands<Values extends readonly Expression[]>(
  operator: string,
  values: Values,
  binding: Binding,
): Values {
  if (operator !== '<>' && /^[<>]/.test(operator)) return inCollatedOrder(values, binding);
  commonDerivation(values, binding);
  return values;
}

/** Tells a routine that depends on a collation which one its arguments have. */
export function collatedCall<R extends Routine>(
  callee: Resolved<R>,
  args: readonly Expression[],
  binding: Binding,
): Resolved<R> {
  const { routine, types } = callee;
  if (routine.collates === 'name') {
    requireCollatable(args[0].type);
    const { collation = 'default', rival } = derivationOf(args[0], binding) ?? {};
    const name = rival === undefined ? collationName(binding.env, collation) : undefined;
    return { routine, types: { ...types, collationName: name } };
  }
  if (routine.collates === 'order') {
    const sorting = comparedSorting(args, binding);
    return sorting ? { routine, types: { ...types, sorting } } : callee;
  }
  const casing = routine.collates && rulesOf(binding.env.schema, requireFor(routine.name, args, binding)).casing;
  return casing ? { routine, types: { ...types, casing } } : callee;
}

/** Whether another release of ICU could give it another value. */
export function dependsOnIcu(value: Expression): boolean {
  const callee = value.kind === 'call' ? value.callee : value.kind === 'quantified' && value.operator;
  if (value.type.collated || (typeof callee === 'object' && (callee.types.casing ?? callee.types.sorting))) return true;
  return 'args' in value && value.args.some(dependsOnIcu);
}
