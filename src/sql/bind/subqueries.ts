// Subqueries inside expressions.

import type { SubLink } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { NEGATED, test } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import { arrayOf, Types } from '../types/catalog.ts';
import { coerce } from './coercion.ts';
import { comparedTypes, isComparison } from './comparisons.ts';
import { bindOperand } from './expressions.ts';
import { builtinName } from './names.ts';
import { type Query, settleOutputs, toPlan } from './query.ts';
import type { Scope } from './scope.ts';
import { bindQuery } from './select.ts';

export function bindSubLink(node: SubLink, scope: Scope): Expression {
  const { binding, clause } = scope;
  if (clause.noSubqueries) throw new SqlError(SqlState.featureNotSupported, `cannot use subquery in ${clause.name}`);
  const query = settleOutputs(bindQuery(node.subselect, scope), binding);
  if (node.subLinkType === 'ANY_SUBLINK' || node.subLinkType === 'ALL_SUBLINK')
    return bindQuantified(node, query, scope);
  if (node.subLinkType === 'EXISTS_SUBLINK') {
    const plan = toPlan({ input: query.input, outputs: [] }, binding);
    return { kind: 'subquery', form: 'exists', plan, args: [], type: Types.bool };
  }
  if (query.outputs.length !== 1) throw new SqlError(SqlState.syntaxError, 'subquery must return only one column');
  const plan = toPlan(query, binding);
  const { type } = plan.columns[0];
  if (node.subLinkType === 'EXPR_SUBLINK') return { kind: 'subquery', form: 'scalar', plan, args: [], type };
  if (type.element) throw unsupported('arrays of more than one dimension');
  return { kind: 'subquery', form: 'array', plan, args: [], type: arrayOf(type) };
}

function bindQuantified({ subLinkType, testexpr, operName }: SubLink, query: Query, scope: Scope): Expression {
  const { binding } = scope;
  const written = operName ? builtinName(operName) : '=';
  if (!isComparison(written)) throw unsupported(`the operator ${written} with ANY or ALL of a subquery`);
  const left = bindOperand(testexpr, scope);
  const values = left.kind === 'row' ? left.args : [left];
  if (values.length !== query.outputs.length) {
    const excess = values.length < query.outputs.length ? 'many' : 'few';
    throw new SqlError(SqlState.syntaxError, `subquery has too ${excess} columns`);
  }
  const isAll = subLinkType === 'ALL_SUBLINK';
  const operator = isAll ? NEGATED[written] : written;
  if (values.length > 1 && operator !== '=') throw unsupported(`comparing a row with ${written} to a subquery's rows`);
  const types = values.map((value, i) => comparedTypes(value.type, query.outputs[i].value.type, written));
  const args = values.map((value, i) => coerce(value, types[i][0], 'implicit', binding));
  const outputs = query.outputs.map(({ name, value }, i) => ({
    name,
    value: coerce(value, types[i][1], 'implicit', binding),
  }));
  const plan = toPlan({ input: query.input, outputs }, binding);
  const any: Expression = { kind: 'anySubquery', operator, plan, args, type: Types.bool };
  return isAll ? test('not', any) : any;
}
