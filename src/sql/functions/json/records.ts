// json_to_record and its kin, whose columns are those that the query lists, and json_populate_record, which is given a type.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { isPause, type Pause, spend, UnpausedWork } from '../../../base/task.ts';
import { type ArrayValue, checkDimensionCount, shaped } from '../../types/array-shape.ts';
import { approximateBytes, checkCompositeBytes, checkElementCount, checkedArray } from '../../types/array-size.ts';
import { JsonCursor } from '../../types/json/cursor.ts';
import { recordOf } from '../../types/record.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Field, FormatContext, Row, Type, Value } from '../../types/type.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { type CallFrame, type Library, type Resolved, type Routine, type SetRoutine, setOf } from '../routine.ts';
import { asText, members } from './extract.ts';
import { isDataError } from './standard.ts';

const NAME = /^(jsonb?)_(to|populate)_record(set)?$/;

export interface RecordColumn extends Field {
  readonly typmod: number;
}

/** The first element that is not a JSON array fixes the number of dimensions. */
function readArray(cursor: JsonCursor, element: Type, context: FormatContext): ArrayValue {
  const elements: Value[] = [];
  const lengths: number[] = [];
  let elementDepth: number | undefined;
  const work = new UnpausedWork();
  const readList = (depth: number): void => {
    checkDimensionCount(depth + 1);
    let length = 0;
    for (let more = cursor.enter(); more; more = cursor.more(), length++) {
      work.add(1);
      if (cursor.kind() !== 'array') elementDepth ??= depth;
      if (depth === elementDepth) checkElementCount(elements.push(readJsonAs(cursor, element, context)));
      else if (cursor.kind() === 'array') readList(depth + 1);
      else throw new SqlError(SqlState.invalidTextRepresentation, 'expected JSON array');
    }
    elementDepth ??= depth;
    lengths[depth] ??= length;
    if (lengths[depth] === length) return;
    const detail = 'Multidimensional arrays must have sub-arrays with matching dimensions.';
    throw new SqlError(SqlState.invalidTextRepresentation, 'malformed JSON array', { detail });
  };
  readList(0);
  return checkedArray(
    shaped(
      elements,
      lengths.map((length) => ({ lower: 1, length })),
    ),
  );
}

const positionsOf = new WeakMap<readonly Field[], ReadonlyMap<string, number>>();

/** A field that the object lacks keeps its value in `base`. */
function readFields(
  cursor: JsonCursor,
  fields: readonly Field[],
  base: Value,
  name: string,
  context: FormatContext,
): Row {
  if (cursor.kind() !== 'object') throw invalidParameter(`${name} can make a row only from an object`);
  const positions = positionsOf.get(fields) ?? new Map(fields.map((field, at) => [field.name, at]));
  positionsOf.set(fields, positions);
  spend(fields.length >> 3);
  const row: Row = base === null ? fields.map(() => null) : (base as Row).slice();
  const work = new UnpausedWork();
  let sizeBytes = 0;
  for (let more = cursor.enter(); more; more = cursor.more()) {
    work.add(1);
    const at = positions.get(cursor.key());
    if (at === undefined) {
      cursor.raw();
      continue;
    }
    row[at] = readJsonAs(cursor, fields[at].type, context, fields[at].typmod, (base as Row | null)?.[at]);
    // Padding to char(n) can make a row far larger than its JSON.
    sizeBytes += approximateBytes(row[at]);
    checkCompositeBytes(sizeBytes);
  }
  return row;
}

export function readJsonAs(
  cursor: JsonCursor,
  type: Type,
  context: FormatContext,
  typmod = -1,
  base: Value = null,
): Value {
  if (type.domain) return readJsonAs(cursor, type.domain.base, context, type.domain.typmod, base);
  const value = readPlain(cursor, type, context, base);
  return value !== null && typmod >= 0 && type.modifier ? type.modifier.apply(value, typmod, false) : value;
}

function readPlain(cursor: JsonCursor, type: Type, context: FormatContext, base: Value): Value {
  const kind = cursor.kind();
  if (type.fields && kind !== 'null' && kind !== 'string')
    return readFields(cursor, type.fields, base, 'a field of a composite type', context);
  if (kind === 'array' && type.element) return readArray(cursor, type.element, context);
  const text = kind !== 'null' && (type === Types.json || type === Types.jsonb) ? cursor.raw() : asText(cursor.raw());
  return text === null ? null : type.parse(text, context);
}

function* rowsOf(array: string, name: string, read: (cursor: JsonCursor) => Row): Iterable<Row | Pause> {
  for (const row of members(array, 'array', name, Types.json))
    yield isPause(row) ? row : read(new JsonCursor(row[0] as string));
}

export function isRecordExpander(name: string): boolean {
  return NAME.exec(name)?.[2] === 'to';
}

/** Given a NULL of the type `record`, such a function takes its columns from the query too. */
export function isRecordPopulator(name: string): boolean {
  return NAME.exec(name)?.[2] === 'populate';
}

export function recordExpander(name: string, columns: readonly RecordColumn[]): Resolved<SetRoutine> {
  const [, typeName, , isSet] = NAME.exec(name) as RegExpExecArray;
  const readRow = (cursor: JsonCursor, context: FormatContext): Row => readFields(cursor, columns, null, name, context);
  const types = { args: [Types[typeName as 'json' | 'jsonb']], result: recordOf(columns) };
  const routine = setOf(
    name,
    types.args,
    types.result,
    (context, value: string | null) =>
      isSet
        ? rowsOf(value as string, name, (at) => readRow(at, context))
        : [readRow(new JsonCursor(value ?? '{}'), context)],
    { outputs: columns, acceptsNull: !isSet },
  );
  return { routine: { ...routine, volatility: 'stable', parsesResult: true }, types };
}

function fieldsOf(record: Type, name: string): readonly Field[] {
  if (record !== Types.record && record.fields) return record.fields;
  throw new SqlError(SqlState.featureNotSupported, `could not determine row type for result of ${name}`);
}

function populators(type: Type): Routine[] {
  const [one, several] = [`${type.name}_populate_record`, `${type.name}_populate_recordset`];
  const signature = {
    args: ['anyrecord', type],
    result: 'anyrecord',
    volatility: 'stable',
    acceptsNull: true,
    parsesResult: true,
  } as const;
  return [
    {
      ...{ kind: 'scalar', name: one, ...signature },
      bind:
        ({ result }) =>
        (context: CallFrame, base: Value, json: string | null) =>
          json === null ? base : readFields(new JsonCursor(json), fieldsOf(result, one), base, one, context),
    },
    {
      ...{ kind: 'set', name: several, ...signature },
      bind:
        ({ result }) =>
        (context: CallFrame, base: Value, json: string | null) =>
          json === null
            ? []
            : rowsOf(json, several, (at) => [readFields(at, fieldsOf(result, several), base, several, context)]),
    },
  ];
}

const isValid: Routine = {
  ...{ kind: 'scalar', name: 'jsonb_populate_record_valid', args: ['anyrecord', Types.jsonb], result: Types.bool },
  ...{ volatility: 'stable', acceptsNull: true },
  bind:
    ({ args: [record] }) =>
    (context: CallFrame, base: Value, json: string | null) => {
      const name = 'jsonb_populate_record_valid';
      try {
        return json === null || !!readFields(new JsonCursor(json), fieldsOf(record, name), base, name, context);
      } catch (error) {
        if (isDataError(error)) return false;
        throw error;
      }
    },
};

export const jsonRecords: Library = { functions: [...[Types.json, Types.jsonb].flatMap(populators), isValid] };
