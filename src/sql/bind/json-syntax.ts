// From the parser's SQL/JSON nodes to a form and its operands, refusing the clauses that do not go together.

import type {
  FuncCall,
  JsonAggConstructor,
  JsonBehavior,
  JsonFuncExpr,
  JsonKeyValue,
  JsonOutput,
  JsonTable,
  JsonTablePathSpec,
  JsonValueExpr,
  Node,
  JsonFormat as WrittenFormat,
} from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import type { NameEnvironment } from '../plan/statement.ts';
import type {
  JsonBehaviour,
  JsonForm,
  JsonFormat,
  JsonQueryName,
  JsonReturning,
  JsonTableColumn,
  JsonTableForm,
  JsonTableRows,
} from '../schema/json-forms.ts';
import { Types } from '../types/registry/builtin.ts';
import { baseOf } from '../types/type.ts';
import { resolveTypeName } from './names.ts';

export interface JsonCall<Form = JsonForm> {
  readonly form: Form;
  readonly args: readonly Node[];
  readonly aggregate?: Pick<FuncCall, 'agg_order' | 'agg_filter' | 'over'>;
}

const BEHAVIOURS: Readonly<Record<JsonQueryName, readonly JsonBehaviour[]>> = {
  json_exists: ['error', 'true', 'false', 'unknown'],
  json_query: ['error', 'null', 'empty array', 'empty object', 'default'],
  json_value: ['error', 'null', 'default'],
};

function syntaxError(message: string, detail?: string): SqlError {
  return new SqlError(SqlState.syntaxError, message, { detail });
}

function notSupported(message: string): SqlError {
  return new SqlError(SqlState.featureNotSupported, message);
}

function formatOf({
  format_type = 'JS_FORMAT_DEFAULT',
  encoding = 'JS_ENC_DEFAULT',
}: WrittenFormat = {}): JsonFormat | null {
  if (format_type === 'JS_FORMAT_DEFAULT') return null;
  return encoding === 'JS_ENC_DEFAULT' ? 'json' : (encoding.slice('JS_ENC_'.length).toLowerCase() as JsonFormat);
}

function returningOf(
  output: JsonOutput | undefined,
  env: NameEnvironment,
  needsString = false,
): JsonReturning | undefined {
  if (!output?.typeName) return undefined;
  if (output.typeName.setof) throw notSupported('returning SETOF types is not supported in SQL/JSON functions');
  const { type, typmod } = resolveTypeName(output.typeName, env);
  if (type.category === 'P' || type.category === 'X' || type.element === Types.record)
    throw notSupported('returning pseudo-types is not supported in SQL/JSON functions');
  const format = formatOf(output.returning?.format);
  if (format && needsString && type.category !== 'S' && ![Types.bytea, Types.json, Types.jsonb].includes(type))
    throw notSupported('cannot use JSON format with non-string output types');
  if (format && format !== 'json' && type !== Types.bytea)
    throw notSupported('cannot set JSON encoding for non-bytea output types');
  if (format === 'utf16' || format === 'utf32') throw notSupported('unsupported JSON encoding');
  return { type: type.oid, typmod };
}

function inner<Inner>(node: Node): Inner {
  return Object.values(node)[0] as Inner;
}

function callOf<Form>(
  form: Form,
  operands: readonly (JsonValueExpr | undefined)[],
): JsonCall<Form & Pick<JsonForm, 'formats'>> {
  const formats = operands.map((operand) => formatOf(operand?.format));
  return { form: { ...form, formats }, args: operands.map((operand) => operand?.raw_expr as Node) };
}

function pairOf({ key, value }: JsonKeyValue = {}): (JsonValueExpr | undefined)[] {
  return [{ raw_expr: key }, value];
}

/** Undefined for a node of another kind. */
export function jsonCallOf(node: Node, env: NameEnvironment): JsonCall | undefined {
  const [tag] = Object.keys(node);
  if (!tag.startsWith('Json')) return undefined;
  const written = inner<{ output?: JsonOutput; absent_on_null?: boolean; unique?: boolean; unique_keys?: boolean }>(
    node,
  );
  const call = (
    name: JsonForm['name'],
    operands: readonly (JsonValueExpr | undefined)[],
    { output } = written,
  ): JsonCall => {
    const uniqueKeys = written.unique ?? written.unique_keys;
    return callOf(
      { name, returning: returningOf(output, env), absentOnNull: written.absent_on_null, uniqueKeys },
      operands,
    );
  };
  const aggregate = (name: JsonForm['name'], operands: readonly (JsonValueExpr | undefined)[]): JsonCall => {
    const { output, agg_order, agg_filter, over } = written.constructor as JsonAggConstructor;
    return { ...call(name, operands, { output }), aggregate: { agg_order, agg_filter, over } };
  };
  if ('JsonObjectConstructor' in node)
    return call(
      'json_object',
      (node.JsonObjectConstructor.exprs ?? []).flatMap((pair) => pairOf(inner(pair))),
    );
  if ('JsonArrayConstructor' in node)
    return call('json_array', (node.JsonArrayConstructor.exprs ?? []).map(inner<JsonValueExpr>));
  if ('JsonObjectAgg' in node) return aggregate('json_objectagg', pairOf(node.JsonObjectAgg.arg));
  if ('JsonArrayAgg' in node) return aggregate('json_arrayagg', [node.JsonArrayAgg.arg]);
  if ('JsonParseExpr' in node) return call('json', [node.JsonParseExpr.expr]);
  if ('JsonScalarExpr' in node) return call('json_scalar', [{ raw_expr: node.JsonScalarExpr.expr }]);
  if ('JsonSerializeExpr' in node) return call('json_serialize', [node.JsonSerializeExpr.expr]);
  if ('JsonFuncExpr' in node) return queryCallOf(node.JsonFuncExpr, env);
  if (!('JsonIsPredicate' in node)) return undefined;
  const { expr, item_type = 'JS_TYPE_ANY', unique_keys } = node.JsonIsPredicate;
  const shape =
    item_type === 'JS_TYPE_ANY' ? undefined : (item_type.slice('JS_TYPE_'.length).toLowerCase() as JsonForm['shape']);
  return callOf({ name: 'is json' as const, shape, uniqueKeys: unique_keys }, [{ raw_expr: expr }]);
}

export function queryNameOf({ op = 'JSON_EXISTS_OP' }: JsonFuncExpr): JsonQueryName {
  return op.slice(0, -'_OP'.length).toLowerCase() as JsonQueryName;
}

function behaviourOf(
  written: JsonBehavior | undefined,
  allowed: readonly JsonBehaviour[],
  event: string,
): JsonBehaviour | undefined {
  if (!written) return undefined;
  const word = (written.btype ?? 'JSON_BEHAVIOR_NULL').slice('JSON_BEHAVIOR_'.length).replace('_', ' ').toLowerCase();
  const behaviour = (word === 'empty' ? 'empty array' : word) as JsonBehaviour;
  if (allowed.includes(behaviour)) return behaviour;
  throw syntaxError(`invalid ON ${event} behavior`, `Only ${allowed.join(', ').toUpperCase()} may stand here.`);
}

function passedBy(passing: readonly Node[] = []): { names: string[]; values: (JsonValueExpr | undefined)[] } {
  const written = passing.map(inner<{ name: string; val?: JsonValueExpr }>);
  return { names: written.map(({ name }) => name), values: written.map(({ val }) => val) };
}

function queryCallOf(node: JsonFuncExpr, env: NameEnvironment): JsonCall {
  const name = queryNameOf(node);
  if (name !== 'json_query' && formatOf(node.output?.returning?.format))
    throw syntaxError(`cannot specify FORMAT JSON in RETURNING clause of ${name.toUpperCase()}()`);
  const wrapper = ({ JSW_CONDITIONAL: 'conditional', JSW_UNCONDITIONAL: 'unconditional' } as const)[
    node.wrapper as 'JSW_CONDITIONAL'
  ];
  const omitsQuotes = node.quotes === 'JS_QUOTES_OMIT' || undefined;
  if (wrapper && omitsQuotes)
    throw syntaxError('SQL/JSON QUOTES behavior must not be specified when WITH WRAPPER is used');
  const onEmpty = behaviourOf(node.on_empty, BEHAVIOURS[name], 'EMPTY');
  const onError = behaviourOf(node.on_error, BEHAVIOURS[name], 'ERROR');
  const { names, values } = passedBy(node.passing);
  const defaults = [node.on_empty, node.on_error].flatMap((written) =>
    written?.expr ? { raw_expr: written.expr } : [],
  );
  const form = {
    name,
    returning: returningOf(node.output, env, true),
    passing: names,
    wrapper,
    omitsQuotes,
    onEmpty,
    onError,
  };
  return callOf(form, [node.context_item, { raw_expr: node.pathspec }, ...values, ...defaults]);
}

export function jsonTableOf(node: JsonTable, env: NameEnvironment): JsonCall<JsonTableForm> {
  const failsOnError = behaviourOf(node.on_error, ['error', 'empty array'], 'ERROR') === 'error';
  const taken = new Set<string>();
  const take = (name: string | undefined): void => {
    if (name === undefined) return;
    spend(20);
    if (taken.has(name))
      throw new SqlError(SqlState.duplicateAlias, `duplicate JSON_TABLE column or path name: ${name}`);
    taken.add(name);
  };
  const takeNames = (columns: readonly Node[] = []): void => {
    for (const { name, coltype, pathspec, columns: nested } of columns.map(inner<WrittenColumn>)) {
      take(coltype === 'JTC_NESTED' ? pathspec?.name : name);
      takeNames(nested);
    }
  };
  take(node.pathspec?.name);
  takeNames(node.columns);
  const defaults: Node[] = [];
  let unnamed = 0;
  const rowsOf = (spec: JsonTablePathSpec = {}, nodes: readonly Node[] = []): JsonTableRows => {
    const name = spec.name ?? `json_table_path_${unnamed++}`;
    const written = nodes.map(inner<WrittenColumn>);
    const columns = written
      .filter(({ coltype }) => coltype !== 'JTC_NESTED')
      .map((column) => columnOf(column, defaults, env));
    if (columns.filter(({ form }) => !form).length > 1) throw syntaxError('only one FOR ORDINALITY column is allowed');
    const nested = written
      .filter(({ coltype }) => coltype === 'JTC_NESTED')
      .map((column) => rowsOf(column.pathspec, column.columns));
    return { path: pathOf(spec), name, columns, nested };
  };
  const rows = rowsOf(node.pathspec, node.columns);
  const { names, values } = passedBy(node.passing);
  const operands = [node.context_item, ...values, ...defaults.map((raw_expr) => ({ raw_expr }))];
  return callOf({ passing: names, rows, failsOnError }, operands);
}

type WrittenColumn = Extract<Node, { JsonTableColumn: unknown }>['JsonTableColumn'];

function pathOf({ string }: JsonTablePathSpec): string {
  return string && 'A_Const' in string ? (string.A_Const.sval?.sval ?? '') : '';
}

function columnOf(column: WrittenColumn, defaults: Node[], env: NameEnvironment): JsonTableColumn {
  const {
    name = '',
    coltype = 'JTC_FOR_ORDINALITY',
    typeName = {},
    format,
    quotes = 'JS_QUOTES_UNSPEC',
    wrapper = 'JSW_UNSPEC',
  } = column;
  if (coltype === 'JTC_FOR_ORDINALITY') return { name };
  const type = baseOf(resolveTypeName(typeName, env).type);
  const holdsJson = type === Types.json || type === Types.jsonb || type.element || type.fields;
  const isQuery = coltype === 'JTC_FORMATTED' || holdsJson || quotes !== 'JS_QUOTES_UNSPEC' || wrapper !== 'JSW_UNSPEC';
  const op = coltype === 'JTC_EXISTS' ? 'JSON_EXISTS_OP' : isQuery ? 'JSON_QUERY_OP' : 'JSON_VALUE_OP';
  const { form, args } = queryCallOf(
    { ...column, op, pathspec: undefined, output: { typeName, returning: { format } } },
    env,
  );
  defaults.push(...args.slice(2));
  return { name, form, path: column.pathspec ? pathOf(column.pathspec) : `$.${JSON.stringify(name)}` };
}
