// Subqueries inside expressions.

import type { SubLink } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { NEGATED, test } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { Plan } from '../plan/plan.ts';
import { isStackable } from '../types/introspection.ts';
import { arrayOf, Types } from '../types/registry/builtin.ts';
import { coerce } from './coercion.ts';
import { comparedOperands } from './collations.ts';
import { asVarchar, comparedTypes, isComparison } from './comparisons.ts';
import { rowOf } from './composites.ts';
import { bindOperand } from './expressions.ts';
import { builtinName } from './names.ts';
import { quantify } from './operators.ts';
import { type Query, settleOutputs, toPlan } from './query.ts';
import type { Scope } from './scope.ts';
import { bindQuery } from './select.ts';
import { refuseSetCondition } from './sets.ts';

function bindInner({ subselect }: SubLink, scope: Scope): Query {
  const { binding, clause } = scope;
  if (clause.noSubqueries) throw new SqlError(SqlState.featureNotSupported, `cannot use subquery in ${clause.name}`);
  return settleOutputs(bindQuery(subselect, scope), binding);
}

/** The subquery's one row as a record, or NULL if it has none. */
export function bindRowSubquery(node: SubLink, scope: Scope): Expression {
  const { input, outputs } = bindInner(node, scope);
  const value = rowOf(outputs);
  const plan = toPlan({ input, outputs: [{ name: 'row', value }] }, scope.binding);
  return { kind: 'subquery', form: 'scalar', plan, args: [], type: value.type };
}

export function bindSubLink(node: SubLink, scope: Scope): Expression {
  const { binding } = scope;
  const query = bindInner(node, scope);
  if (node.subLinkType === 'ANY_SUBLINK' || node.subLinkType === 'ALL_SUBLINK')
    return bindQuantified(node, query, scope);
  if (node.subLinkType === 'EXISTS_SUBLINK') {
    const plan = toPlan({ input: query.input, outputs: [] }, binding);
    return { kind: 'subquery', form: 'exists', plan, args: [], type: Types.bool };
  }
  if (query.outputs.length !== 1) throw new SqlError(SqlState.syntaxError, 'subquery must return only one column');
  const plan = toPlan(query, binding);
  if (node.subLinkType !== 'EXPR_SUBLINK') return arrayOfRows(plan);
  return { kind: 'subquery', form: 'scalar', plan, args: [], type: plan.columns[0].type };
}

function arrayOfRows(plan: Plan): Expression {
  const { type } = plan.columns[0];
  return { kind: 'subquery', form: 'array', plan, args: [], type: isStackable(type) ? type : arrayOf(type) };
}

function bindQuantified({ subLinkType, testexpr, operName }: SubLink, query: Query, scope: Scope): Expression {
  const { binding } = scope;
  const written = operName ? builtinName(operName) : '=';
  const left = refuseSetCondition(bindOperand(testexpr, scope), 'a comparison with a subquery', scope);
  const values = left.kind === 'row' && testexpr && 'RowExpr' in testexpr ? left.args : [left];
  if (values.length !== query.outputs.length) {
    const excess = values.length < query.outputs.length ? 'many' : 'few';
    throw new SqlError(SqlState.syntaxError, `subquery has too ${excess} columns`);
  }
  const isAll = subLinkType === 'ALL_SUBLINK';
  if (!isComparison(written)) {
    if (values.length > 1) throw unsupported(`comparing rows with ${written}`);
    return quantify(isAll ? 'all' : 'any', written, values[0], arrayOfRows(toPlan(query, binding)), binding);
  }
  const operator = isAll ? NEGATED[written] : written;
  const types = values.map((value, i) => comparedTypes(value.type, query.outputs[i].value.type, written));
  const pairs = values.map((value, i) => {
    const left = asVarchar(coerce(value, types[i][0], 'implicit', binding));
    const right = coerce(query.outputs[i].value, types[i][1], 'implicit', binding);
    return comparedOperands(operator, [left, right], binding);
  });
  const args = pairs.map(([value]) => value);
  const outputs = query.outputs.map(({ name }, i) => ({ name, value: pairs[i][1] }));
  const plan = toPlan({ input: query.input, outputs }, binding);
  const any: Expression = { kind: 'anySubquery', operator, plan, args, type: Types.bool };
  return isAll ? test('not', any) : any;
}
