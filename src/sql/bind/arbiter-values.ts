// ON CONFLICT's WHERE may have parameters where a partial index has constants, as query builders write it. Whether it
// then names that index is known only when the statement runs.

import { conjunctsOf, connect } from '../plan/build.ts';
import { sameExpression } from '../plan/equality.ts';
import type { Expression } from '../plan/expression.ts';
import { mapArguments } from '../plan/rewrite.ts';
import { argumentsOf, someExpression } from '../plan/walk.ts';
import type { Prover } from '../simplify/implication.ts';
import type { Binding } from './binding.ts';
import { sameType } from './coercion.ts';
import { bindComparison } from './comparisons.ts';

const has = (expression: Expression, kind: Expression['kind']): boolean =>
  someExpression(expression, (part) => part.kind === kind);

function standsFor(value: Expression, constant: Expression): boolean {
  if (constant.kind !== 'constant' || !constant.type.order || has(value, 'column') || !has(value, 'parameter'))
    return false;
  const { category } = constant.type;
  return (
    sameType(value.type, constant.type) || (value.type.category === category && (category === 'N' || category === 'S'))
  );
}

/** What must hold of the parameters for the two to be one condition. */
function equalitiesBetween(given: Expression, wanted: Expression, binding: Binding): Expression[] | undefined {
  const pairs: [Expression, Expression][] = [];
  const filled = (part: Expression, model: Expression | undefined): Expression => {
    binding.countNodes(1 / 8);
    if (!model) return part;
    if (standsFor(part, model)) {
      pairs.push([part, model]);
      return model;
    }
    const models = argumentsOf(model).values();
    return mapArguments(part, (arg) => filled(arg, models.next().value));
  };
  if (!sameExpression(filled(given, wanted), wanted)) return undefined;
  return pairs.map(([value, constant]) => bindComparison('=', value, constant, binding));
}

/** A condition on the parameters alone under which `given` implies the predicate, if one can be found. */
export function whenImplied(
  given: Expression,
  predicate: Expression,
  prover: Prover,
  binding: Binding,
): Expression | undefined {
  if (!has(given, 'parameter')) return undefined;
  const conditions: Expression[] = [];
  for (const wanted of conjunctsOf(predicate)) {
    if (prover.implies(given, wanted)) continue;
    const ways = conjunctsOf(given).flatMap((one) => {
      const equalities = equalitiesBetween(one, wanted, binding);
      return equalities?.length ? connect('and', equalities) : [];
    });
    if (ways.length === 0) return undefined;
    conditions.push(connect('or', ways));
  }
  return conditions.length > 0 ? connect('and', conditions) : undefined;
}
