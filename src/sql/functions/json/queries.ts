// The routines behind JSON_EXISTS, JSON_QUERY, JSON_VALUE and JSON_TABLE. They give values of a domain's base type.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { FINISHED, type Pause, sliceOver, type Task } from '../../../base/task.ts';
import type { JsonBehaviour, JsonForm } from '../../schema/json-forms.ts';
import { ListMemory } from '../../types/json/budget.ts';
import { toJsonb } from '../../types/json/canonical.ts';
import { JsonCursor, kindOf } from '../../types/json/cursor.ts';
import { parsePath } from '../../types/json/path-parser.ts';
import { Decimal } from '../../types/numeric/decimal.ts';
import { recordOf, Types } from '../../types/registry/builtin.ts';
import { baseOf, type Field, type Row, type Type, type Value } from '../../types/type.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { type Body, type CallFrame, type CallTypes, type SetRoutine, setOf } from '../routine.ts';
import { stepwiseOver } from '../stepwise.ts';
import { IDS_PER_DOCUMENT, PathEvaluator, type PathInput } from './path-evaluator.ts';
import { arrayOfItems, collect } from './path-functions.ts';
import { Container, Datetime, type Item, itemOf, jsonbOfItem, PathError } from './path-items.ts';
import { readJsonAs } from './records.ts';
import { byVolatility, isDataError } from './standard.ts';

const { bool, int4, text, json, jsonb, jsonpath } = Types;

/** One use of a query function. */
export interface JsonQuery extends Pick<JsonForm, 'name' | 'wrapper' | 'omitsQuotes' | 'onEmpty' | 'onError'> {
  readonly typmod: number;
  /** As in PostgreSQL, a domain with constraints reads `true` where another type reads `t`. */
  readonly spellsBooleans: boolean;
  /** Only in JSON_TABLE. */
  readonly column?: string;
}

/** The values of DEFAULT ... ON EMPTY and ON ERROR. */
type Defaults = readonly [onEmpty: Value, onError: Value];

const BEHAVIOUR_VALUES: Readonly<Partial<Record<JsonBehaviour, string>>> = {
  true: 'true',
  false: 'false',
  'empty array': '[]',
  'empty object': '{}',
};

/** Whether a value of the type is passed to a path as it is. Any other is passed as jsonb. */
export function isPassedPlainly(type: Type): boolean {
  const { int2, int8, float4, float8, numeric } = Types;
  return (
    type.category === 'S' ||
    type.category === 'D' ||
    [bool, int2, int4, int8, float4, float8, numeric, json, jsonb].includes(type)
  );
}

function* passedItem(value: Value, type: Type, context: CallFrame): Task<Item> {
  if (value === null) return null;
  if (type === json || type === jsonb)
    return yield* itemOf(
      type === json ? yield* toJsonb(value as string, context.memory) : (value as string),
      IDS_PER_DOCUMENT,
    );
  if (type.category === 'D') return new Datetime(type, value);
  if (type.category !== 'N') return value as Item;
  const text = type.format(value, context);
  const number = Decimal.parse(text);
  return number.isFinite ? number : text;
}

function* inputOf(
  context: CallFrame,
  names: readonly string[],
  values: readonly Value[],
  types: readonly Type[],
): Task<PathInput> {
  const items = new Map<string, Item>();
  for (const [i, name] of names.entries())
    if (!items.has(name)) items.set(name, yield* passedItem(values[i], baseOf(types[i]), context));
  function* variable(name: string): Task<Item | undefined> {
    yield* FINISHED;
    return items.get(name);
  }
  return { context, usesZone: true, memory: new ListMemory(context.memory), variable };
}

function* parsed(text: string, type: Type, typmod: number, context: CallFrame): Task<Value> {
  const value = type.sliced ? yield* type.sliced.parse(text, context) : type.parse(text, context, typmod);
  return typmod >= 0 && type.modifier && !type.element ? type.modifier.apply(value, typmod, false) : value;
}

function* fromJsonb(value: string, type: Type, typmod: number, context: CallFrame): Task<Value> {
  if (type === json || type === jsonb) return value;
  const kind = kindOf(value);
  if (!type.element && !type.fields) return yield* parsed(value, type, typmod, context);
  if (type.element && kind !== 'array') throw new SqlError(SqlState.invalidTextRepresentation, 'expected JSON array');
  if (type.fields && kind !== 'object') throw invalidParameter('a row can be made only from a JSON object');
  return readJsonAs(new JsonCursor(value), type, context, typmod);
}

function* fromTruth(truth: string, type: Type, typmod: number, context: CallFrame): Task<Value> {
  return type === int4 ? Number(truth === 'true') : yield* fromJsonb(truth, type, typmod, context);
}

/** Undefined if the path finds nothing. */
function* find(
  query: JsonQuery,
  evaluator: PathEvaluator,
  type: Type,
  { context, memory }: PathInput,
): Task<Value | undefined> {
  const { name, wrapper, typmod, column } = query;
  if (name === 'json_exists') return yield* fromTruth(String(yield* evaluator.exists()), type, typmod, context);
  const items = yield* collect(evaluator, memory, false, wrapper ? undefined : 2);
  if (items.length === 0) return undefined;
  const [item] = items;
  if (wrapper === 'unconditional' || (wrapper && items.length > 1))
    return yield* fromJsonb(yield* arrayOfItems(items), type, typmod, context);
  if (items.length > 1 || (name === 'json_value' && item instanceof Container)) {
    const place = column === undefined ? `in ${name.toUpperCase()}` : `for column "${column}"`;
    const wanted = name === 'json_value' ? 'single scalar item' : 'single item when no wrapper is requested';
    const code = items.length > 1 ? SqlState.moreThanOneSqlJsonItem : SqlState.sqlJsonScalarRequired;
    throw new PathError(code, `JSON path expression ${place} must return ${wanted}`);
  }
  if (name === 'json_query') {
    const isUnquoted = query.omitsQuotes && (typeof item === 'string' || item instanceof Datetime);
    return yield* isUnquoted
      ? parsed(String(item), type, typmod, context)
      : fromJsonb(yield* jsonbOfItem(item), type, typmod, context);
  }
  if (item === null) return null;
  if (type === json || type === jsonb) return yield* jsonbOfItem(item);
  if (item instanceof Datetime) return yield* parsed(item.type.format(item.value, context), type, typmod, context);
  return yield* parsed(
    typeof item === 'boolean' && !query.spellsBooleans ? bool.format(item, context) : String(item),
    type,
    typmod,
    context,
  );
}

function* answer(
  query: JsonQuery,
  path: string,
  root: Item,
  type: Type,
  defaults: Defaults,
  input: PathInput,
): Task<Value> {
  const { name, column, typmod, onEmpty = 'null', onError = name === 'json_exists' ? 'false' : 'null' } = query;
  const before = input.memory.usedBytes;
  let isEmpty = false;
  try {
    const value = yield* find(query, new PathEvaluator(parsePath(path), root, input), type, input);
    if (value !== undefined) return value;
    isEmpty = true;
  } catch (error) {
    if (onError === 'error' || !isDataError(error)) throw error;
  } finally {
    input.memory.usedBytes = before;
  }
  const behaviour = isEmpty ? onEmpty : onError;
  if (behaviour === 'error')
    throw new SqlError(
      SqlState.noSqlJsonItem,
      `no SQL/JSON item found for specified path${column === undefined ? '' : ` of column "${column}"`}`,
    );
  if (behaviour === 'default') return defaults[isEmpty ? 0 : 1];
  const fallback = BEHAVIOUR_VALUES[behaviour];
  try {
    return fallback
      ? yield* (name === 'json_exists' ? fromTruth : fromJsonb)(fallback, type, typmod, input.context)
      : null;
  } catch (error) {
    if (!isDataError(error)) throw error;
    const message = `could not coerce ON ${isEmpty ? 'EMPTY' : 'ERROR'} expression (${behaviour.toUpperCase()}) to the RETURNING type`;
    throw new SqlError(SqlState.datatypeMismatch, message, { detail: error.message });
  }
}

/** Its arguments before those that are passed to the path. The query goes as JSON, so that equal calls are alike. */
const FIXED_ARGUMENTS = [jsonb, jsonpath, text, 'any', 'any'] as const;

function bindQuery({ args, result }: CallTypes): Body<Task<Value>> {
  const passedTypes = args.slice(FIXED_ARGUMENTS.length);
  let query: (JsonQuery & Pick<JsonForm, 'passing'>) | undefined;
  return function* (
    context,
    target: string | null,
    path: string | null,
    options: string,
    onEmpty: Value,
    onError: Value,
    ...passed: Value[]
  ) {
    if (target === null || path === null) return null;
    query ??= JSON.parse(options) as JsonQuery;
    const input = yield* inputOf(context, query.passing ?? [], passed, passedTypes);
    try {
      return yield* answer(query, path, yield* itemOf(target, 0), result, [onEmpty, onError], input);
    } finally {
      input.memory.release();
    }
  };
}

export const jsonQueries = {
  json_exists: queryRoutine('json_exists'),
  json_query: queryRoutine('json_query'),
  json_value: queryRoutine('json_value'),
};

function queryRoutine(name: string): ReturnType<typeof byVolatility> {
  return byVolatility(stepwiseOver(name, FIXED_ARGUMENTS, 'any', bindQuery, { variadic: true, acceptsNull: true }));
}

/** The rows that one path of JSON_TABLE gives. A column without a query is FOR ORDINALITY. */
export interface TableRows {
  readonly path: string;
  readonly columns: readonly { readonly position: number; readonly path: string; readonly query?: JsonQuery }[];
  readonly nested: readonly TableRows[];
}

/** Its arguments are the document, the values that are passed, and two defaults for each column. */
export function jsonTable(
  top: TableRows,
  outputs: readonly Field[],
  passing: readonly string[],
  types: readonly Type[],
  failsOnError: boolean,
): SetRoutine {
  /** Returns whether it gave a row. It fills in its own columns, and leaves them NULL again. */
  function* rowsOf(
    rows: TableRows,
    root: Item,
    row: Row,
    defaults: readonly Value[],
    input: PathInput,
  ): Generator<Row | Pause, boolean> {
    const before = input.memory.usedBytes;
    let items: Item[] = [];
    try {
      items = yield* collect(new PathEvaluator(parsePath(rows.path), root, input), input.memory, false);
    } catch (error) {
      if (failsOnError || !(error instanceof PathError)) throw error;
    }
    for (const [i, found] of items.entries()) {
      const item = found instanceof Datetime ? String(found) : found;
      for (const { position, path, query } of rows.columns) {
        const own = [defaults[2 * position], defaults[2 * position + 1]] as const;
        row[position] = query ? yield* answer(query, path, item, outputs[position].type, own, input) : i + 1;
      }
      let hasNested = false;
      for (const nested of rows.nested) hasNested = (yield* rowsOf(nested, item, row, defaults, input)) || hasNested;
      if (!hasNested) yield row.slice();
      if (sliceOver()) yield;
    }
    for (const { position } of rows.columns) row[position] = null;
    input.memory.usedBytes = before;
    return items.length > 0;
  }
  function* body(context: CallFrame, target: string | null, ...values: Value[]): Iterable<Row | Pause> {
    if (target === null) return;
    const input = yield* inputOf(context, passing, values, types.slice(1));
    try {
      const root = yield* itemOf(target, 0);
      yield* rowsOf(
        top,
        root,
        outputs.map(() => null),
        values.slice(passing.length),
        input,
      );
    } finally {
      input.memory.release();
    }
  }
  return {
    ...setOf('json_table', types, recordOf(outputs), body, { outputs, acceptsNull: true }),
    volatility: 'stable',
  };
}
