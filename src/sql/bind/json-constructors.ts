// SQL/JSON's constructors, its aggregates and IS JSON.

import type { JsonArrayQueryConstructor, Node } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { isEncodedAlike } from '../functions/json/encode.ts';
import { jsonArray, jsonObject, jsonScalar, jsonTest, withUniqueKeys } from '../functions/json/standard.ts';
import type { ScalarRoutine } from '../functions/routine.ts';
import { constant } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import { isQueryName, type JsonForm, type JsonFormat } from '../schema/json-forms.ts';
import { Types } from '../types/registry/builtin.ts';
import { baseOf, type Type } from '../types/type.ts';
import type { Binding } from './binding.ts';
import { bindCall, callNamed } from './calls.ts';
import { coerce, settleUnknown, tryCoerce } from './coercion.ts';
import { bindExpression } from './expressions.ts';
import { bindJsonQuery } from './json-queries.ts';
import type { JsonCall } from './json-syntax.ts';
import type { Scope } from './scope.ts';
import { bindQuery } from './select.ts';
import { nameNodes, resolvedNode } from './stored-terms.ts';

const { bool, text, bytea, json, jsonb } = Types;

export function mismatch(message: string): SqlError {
  return new SqlError(SqlState.datatypeMismatch, message);
}

/** For a routine that no name leads to. */
export function callOfRoutine(routine: ScalarRoutine, args: readonly Expression[], result: Type): Expression {
  return {
    kind: 'call',
    callee: { routine, types: { args: args.map(({ type }) => type), result } },
    args,
    type: result,
  };
}

function decoded(bytes: Expression, format: JsonFormat | null, binding: Binding): Expression {
  const encoding = format === null || format === 'json' ? 'UTF8' : format.toUpperCase();
  return callNamed('convert_from', [bytes, constant(encoding, Types.name)], binding);
}

/** An operand that holds JSON. Without a `target` it must be json, jsonb, a string or bytes. */
export function asDocument(
  operand: Expression,
  format: JsonFormat | null,
  binding: Binding,
  target?: Type,
): Expression {
  const value = settleUnknown(operand, binding);
  const { type } = value;
  if (format && format !== 'json' && type !== bytea)
    throw mismatch('JSON ENCODING clause is only allowed for bytea input type');
  if (!target && (type === json || type === jsonb)) return value;
  if (!target && type !== bytea && type.category !== 'S')
    throw mismatch(`cannot use non-string types with ${format ? 'explicit' : 'implicit'} FORMAT JSON clause`);
  const isEncoded = type === bytea && (format !== null || target !== jsonb);
  return coerce(isEncoded ? decoded(value, format, binding) : value, target ?? json, 'explicit', binding);
}

function asText(value: Expression, format: JsonFormat | null, binding: Binding): Expression {
  if (value.type === bytea) return decoded(value, format, binding);
  return value.type === Types.unknown || value.type.category === 'S' ? coerce(value, text, 'implicit', binding) : value;
}

function returned(value: Expression, { returning }: JsonForm, binding: Binding): Expression {
  if (!returning) return value;
  const type = binding.env.schema.type(returning.type);
  if (type !== bytea) {
    const result = tryCoerce(value, type, 'assignment', binding, returning.typmod);
    if (result) return result;
    throw new SqlError(SqlState.cannotCoerce, `cannot cast type ${value.type.sqlName} to ${type.sqlName}`);
  }
  return callNamed('convert_to', [coerce(value, text, 'explicit', binding), constant('UTF8', Types.name)], binding);
}

export function bindJsonCall({ form, args, aggregate }: JsonCall, scope: Scope): Expression {
  const { binding } = scope;
  const { name, formats, absentOnNull = false, uniqueKeys = false } = form;
  const operands = args.map((arg) => bindExpression(arg, scope));
  if (isQueryName(name)) return bindJsonQuery(form, operands, scope);
  const [first] = operands;
  if (name === 'is json') {
    const value = asText(first, null, binding);
    if (![text, json, jsonb].includes(baseOf(value.type)))
      throw mismatch(`cannot use type ${value.type.sqlName} in IS JSON predicate`);
    return callOfRoutine(jsonTest, [value, constant(form.shape ?? 'any', text), constant(uniqueKeys, bool)], bool);
  }
  if (name === 'json') {
    if (!uniqueKeys) return asDocument(first, formats[0], binding, json);
    const value = asText(first, formats[0], binding);
    if (value.type !== text) throw mismatch('cannot use non-string types with WITH UNIQUE KEYS clause');
    return callOfRoutine(withUniqueKeys, [value], json);
  }
  if (name === 'json_serialize') {
    const type = binding.env.schema.type(form.returning?.type ?? text.oid);
    const value = asDocument(first, formats[0], binding);
    if (type !== bytea && type.category !== 'S')
      throw mismatch(`cannot use type ${type.sqlName} in RETURNING clause of JSON_SERIALIZE()`);
    return returned(coerce(value, text, 'explicit', binding), form, binding);
  }
  const values = operands.map((value, i) =>
    formats[i] ? asDocument(value, formats[i], binding) : settleUnknown(value, binding),
  );
  const volatility = values.every(({ type }) => isEncodedAlike(type)) ? 'immutable' : 'stable';
  if (name === 'json_scalar') return callOfRoutine(jsonScalar[volatility], values, json);
  const isBinary = form.returning ? form.returning.type === jsonb.oid : values.some(({ type }) => type === jsonb);
  const target = isBinary ? jsonb : json;
  if (!aggregate) {
    const flags = [constant(absentOnNull, bool), constant(uniqueKeys, bool)];
    const routine = (name === 'json_object' ? jsonObject : jsonArray)[volatility];
    return returned(callOfRoutine(routine, [...flags, ...values], target), form, binding);
  }
  const callee = `${target.name}_${name === 'json_objectagg' ? 'object_' : ''}agg${uniqueKeys ? '_unique' : ''}${absentOnNull ? '_strict' : ''}`;
  const bound = values.map((value) => resolvedNode({ bind: () => value }));
  return returned(
    bindCall({ funcname: nameNodes(['pg_catalog', callee]), args: bound, ...aggregate }, scope),
    form,
    binding,
  );
}

/** JSON_ARRAY of a query stands for JSON_ARRAYAGG over it, and is stored so. */
export function bindJsonArrayQuery(node: JsonArrayQueryConstructor, scope: Scope): Expression {
  const { query, output, format, absent_on_null } = node;
  if (bindQuery(query, scope).outputs.length !== 1)
    throw new SqlError(SqlState.syntaxError, 'subquery must return only one column');
  const arg = { raw_expr: { ColumnRef: { fields: nameNodes(['q', 'a']) } }, format };
  const select = {
    targetList: [{ ResTarget: { val: { JsonArrayAgg: { arg, absent_on_null, constructor: { output } } } } }],
    fromClause: [{ RangeSubselect: { subquery: query, alias: { aliasname: 'q', colnames: nameNodes(['a']) } } }],
    op: 'SETOP_NONE' as const,
  };
  const meaning: Node = { SubLink: { subLinkType: 'EXPR_SUBLINK', subselect: { SelectStmt: select } } };
  scope.binding.trace?.meanings.set(node, meaning);
  return bindExpression(meaning, scope);
}
