// JSON_EXISTS, JSON_QUERY, JSON_VALUE and JSON_TABLE.

import type { Alias } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { dependsOnZone } from '../functions/json/path-volatility.ts';
import { isPassedPlainly, type JsonQuery, jsonQueries, jsonTable, type TableRows } from '../functions/json/queries.ts';
import { constant, reference } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import { columnsUsed } from '../plan/walk.ts';
import type { JsonForm, JsonFormat, JsonQueryName, JsonTableForm, JsonTableRows } from '../schema/json-forms.ts';
import { parsePath } from '../types/json/path-parser.ts';
import { Types } from '../types/registry/builtin.ts';
import { baseOf, type Type } from '../types/type.ts';
import type { Binding } from './binding.ts';
import { callNamed } from './calls.ts';
import { coerce, settleUnknown, tryCoerce } from './coercion.ts';
import { share } from './comparisons.ts';
import { asBase, checkDomains, satisfiesDomains } from './domains.ts';
import { bindExpression } from './expressions.ts';
import { functionScan } from './from-functions.ts';
import { asDocument, callOfRoutine, mismatch } from './json-constructors.ts';
import type { JsonCall } from './json-syntax.ts';
import { toPlan } from './query.ts';
import { rangeOver, type Source } from './relations.ts';
import type { Scope } from './scope.ts';

const { bool, text, jsonb, jsonpath } = Types;
const DEFAULT_TYPES = { json_exists: bool, json_query: jsonb, json_value: text };

/** A use of a query function, apart from its document, path and variables. */
interface Result {
  readonly query: JsonQuery;
  readonly type: Type;
  /** For ON EMPTY and ON ERROR, as values of the type's base. */
  readonly defaults: readonly [Expression, Expression];
}

function bindPassed(operand: Expression, format: JsonFormat | null, binding: Binding): Expression {
  if (format) return asDocument(operand, format, binding);
  const value = asBase(settleUnknown(operand, binding));
  return isPassedPlainly(value.type) ? value : callNamed('to_jsonb', [value], binding);
}

function bindDefault(value: Expression, type: Type, typmod: number, binding: Binding): Expression {
  if (value.kind === 'subquery' || value.kind === 'anySubquery' || value.kind === 'parameter')
    throw mismatch('can only specify a constant, non-aggregate function, or operator expression for DEFAULT');
  if (columnsUsed(value).size > 0)
    throw mismatch('DEFAULT expression must not contain column references, aggregates or sets');
  const context = type.category === 'S' || type.category === 'V' ? 'assignment' : 'explicit';
  const coerced = tryCoerce(value, type, context, binding, typmod);
  if (coerced) return coerced;
  throw new SqlError(
    SqlState.cannotCoerce,
    `cannot cast behavior expression of type ${value.type.sqlName} to ${type.sqlName}`,
  );
}

/** `written` loses the defaults that the form uses. */
function resultOf(form: JsonForm, written: Expression[], binding: Binding, column?: string): Result {
  const { name, returning, wrapper, omitsQuotes, onEmpty, onError } = form;
  const type = returning ? binding.env.schema.type(returning.type) : DEFAULT_TYPES[name as JsonQueryName];
  const typmod = type.domain?.typmod ?? returning?.typmod ?? -1;
  const [ifEmpty, ifError] = [onEmpty, onError].map((behaviour) =>
    behaviour === 'default'
      ? bindDefault(written.shift() as Expression, baseOf(type), typmod, binding)
      : constant(null, baseOf(type)),
  );
  const spellsBooleans = !!type.domain && !!satisfiesDomains(ifError, type, binding);
  return {
    query: { name, wrapper, omitsQuotes, onEmpty, onError, typmod, spellsBooleans, column },
    type,
    defaults: [ifEmpty, ifError],
  };
}

/** A value that breaks a domain's constraint is an error like any other, which ON ERROR replaces. */
function finished(raw: Expression, { query, type, defaults }: Result, binding: Binding): Expression {
  const fallback = (): Expression => {
    if (query.name !== 'json_exists' || query.onError === 'unknown') return defaults[1];
    return coerce(constant(query.onError === 'true', bool), raw.type, 'explicit', binding, query.typmod);
  };
  const withFallback = (shared: Expression): Expression => {
    const condition = satisfiesDomains(shared, type, binding, true) as Expression;
    return { kind: 'case', args: [condition, shared, fallback()], type: raw.type };
  };
  const mayFail = query.onError !== 'error' && satisfiesDomains(raw, type, binding, true);
  const value = checkDomains(mayFail ? share(raw, binding, withFallback) : raw, binding);
  return coerce(value, type, 'explicit', binding, type.domain ? -1 : query.typmod);
}

export function bindJsonQuery(form: JsonForm, operands: readonly Expression[], { binding }: Scope): Expression {
  const { formats, passing = [] } = form;
  const target = asDocument(operands[0], formats[0], binding, jsonb);
  const path = tryCoerce(operands[1], jsonpath, 'explicit', binding);
  if (!path) throw mismatch(`JSON path expression must be of type jsonpath, not of type ${operands[1].type.sqlName}`);
  const passed = passing.map((_, i) => bindPassed(operands[i + 2], formats[i + 2], binding));
  const result = resultOf(form, operands.slice(2 + passing.length), binding);
  const variables = new Map(passing.map((name, i) => [name, passed[i].type]));
  const isImmutable =
    path.kind === 'constant' && (path.value === null || !dependsOnZone(parsePath(path.value as string), variables));
  const routine = jsonQueries[form.name as JsonQueryName][isImmutable ? 'immutable' : 'stable'];
  const options = constant(JSON.stringify({ ...result.query, passing }), text);
  return finished(
    callOfRoutine(routine, [target, path, options, ...result.defaults, ...passed], baseOf(result.type)),
    result,
    binding,
  );
}

export function bindJsonTable({ form, args }: JsonCall<JsonTableForm>, alias: Alias | undefined, outer: Scope): Source {
  const { binding } = outer;
  const { formats, passing } = form;
  const scope = outer.nested().within({ name: 'functions in FROM' });
  const operands = args.map((arg) => bindExpression(arg, scope));
  const target = asDocument(operands[0], formats[0], binding, jsonb);
  const passed = passing.map((_, i) => bindPassed(operands[i + 1], formats[i + 1], binding));
  const written = operands.slice(1 + passing.length);
  const columns: { name: string; result?: Result }[] = [];
  const checked = (path: string): string => {
    binding.countNodes(1);
    binding.checkSteps(path);
    return jsonpath.parse(path, binding.env.context) as string;
  };
  const rowsOf = (rows: JsonTableRows): TableRows => ({
    path: checked(rows.path),
    columns: rows.columns.map(({ name, form: own, path = '$' }) => {
      const result = own && resultOf(own, written, binding, name);
      return { position: columns.push({ name, result }) - 1, path: checked(path), query: result?.query };
    }),
    nested: rows.nested.map(rowsOf),
  });
  const top = rowsOf(form.rows);
  const outputs = columns.map(({ name, result }) => ({ name, type: baseOf(result?.type ?? Types.int4) }));
  const nothing = constant(null, text);
  const values = [target, ...passed, ...columns.flatMap(({ result }) => result?.defaults ?? [nothing, nothing])];
  const types = values.map(({ type }) => type);
  const routine = jsonTable(top, outputs, passing, types, form.failsOnError);
  const raw = outputs.map(({ name, type }) => binding.newColumn(name, type));
  const callee = { routine, types: { args: types, result: routine.result as Type } };
  const input = functionScan([{ columns: raw, callee, args: values }], undefined, binding);
  const named = columns.map(({ name, result }, i) => ({
    name,
    value: result ? finished(reference(raw[i]), result, binding) : reference(raw[i]),
  }));
  const plan = toPlan({ input, outputs: named }, binding);
  binding.inherit(plan);
  const names = columns.map(({ name }) => name);
  return { plan, ranges: [rangeOver(plan.columns, names, { aliasname: 'json_table', ...alias }, outer)] };
}

/** jsonb_populate_record_valid also holds the record to the constraints of its domains. */
export function withValidDomains(
  isReadable: Expression,
  [base, value]: readonly Expression[],
  binding: Binding,
): Expression {
  const record = callNamed('jsonb_populate_record', [base, value], binding);
  const condition = satisfiesDomains(record, base.type, binding, true);
  return condition ? { kind: 'case', args: [isReadable, condition, constant(false, bool)], type: bool } : isReadable;
}
