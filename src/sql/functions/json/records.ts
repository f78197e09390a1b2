// json_to_record and its kin, whose columns are those that the query lists, and json_populate_record, which is given a type.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { spend, UnpausedWork } from '../../../base/task.ts';
import { type ArrayValue, checkDimensionCount, shaped } from '../../types/array-shape.ts';
import { approximateBytes, checkCompositeBytes, checkElementCount, checkedArray } from '../../types/array-size.ts';
import { JsonScanner } from '../../types/json/scanner.ts';
import { recordOf } from '../../types/record.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Field, FormatContext, Row, Type, Value } from '../../types/type.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { type CallFrame, type Library, type Resolved, type Routine, type SetRoutine, setOf } from '../routine.ts';
import { asText, members } from './extract.ts';

const NAME = /^(jsonb?)_to_record(set)?$/;

export interface RecordColumn extends Field {
  readonly typmod: number;
}

/** The first element that is not a JSON array fixes the number of dimensions. */
function readArray(scanner: JsonScanner, element: Type, context: FormatContext): ArrayValue {
  const elements: Value[] = [];
  const lengths: number[] = [];
  let elementDepth: number | undefined;
  const readList = (depth: number): void => {
    checkDimensionCount(depth + 1);
    let length = 0;
    for (let more = scanner.enter(); more; more = scanner.more('array'), length++) {
      if (scanner.kind() !== 'array') elementDepth ??= depth;
      if (depth === elementDepth) checkElementCount(elements.push(readValue(scanner, element, context)));
      else if (scanner.kind() === 'array') readList(depth + 1);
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
  scanner: JsonScanner,
  fields: readonly Field[],
  base: Value,
  name: string,
  context: FormatContext,
): Row {
  if (scanner.kind() !== 'object') throw invalidParameter(`${name} can make a row only from an object`);
  const positions = positionsOf.get(fields) ?? new Map(fields.map((field, at) => [field.name, at]));
  positionsOf.set(fields, positions);
  spend(fields.length >> 3);
  const row: Row = base === null ? fields.map(() => null) : (base as Row).slice();
  const work = new UnpausedWork();
  let sizeBytes = 0;
  for (let more = scanner.enter(); more; more = scanner.more('object')) {
    const at = positions.get(scanner.key());
    if (at === undefined) {
      scanner.skip();
      continue;
    }
    work.add();
    row[at] = readValue(scanner, fields[at].type, context, fields[at].typmod, (base as Row | null)?.[at]);
    // Padding to char(n) can make a row far larger than its JSON.
    sizeBytes += approximateBytes(row[at]);
    checkCompositeBytes(sizeBytes);
  }
  return row;
}

function readValue(scanner: JsonScanner, type: Type, context: FormatContext, typmod = -1, base: Value = null): Value {
  if (type.domain) return readValue(scanner, type.domain.base, context, type.domain.typmod, base);
  const value = readPlain(scanner, type, context, base);
  return value !== null && typmod >= 0 && type.modifier ? type.modifier.apply(value, typmod, false) : value;
}

function readPlain(scanner: JsonScanner, type: Type, context: FormatContext, base: Value): Value {
  const kind = scanner.kind();
  if (type.fields && kind !== 'null' && kind !== 'string')
    return readFields(scanner, type.fields, base, 'a field of a composite type', context);
  if (kind === 'array' && type.element) return readArray(scanner, type.element, context);
  const text = kind !== 'null' && (type === Types.json || type === Types.jsonb) ? scanner.raw() : asText(scanner);
  return text === null ? null : type.parse(text, context);
}

export function isRecordExpander(name: string): boolean {
  return NAME.test(name);
}

export function recordExpander(name: string, columns: readonly RecordColumn[]): Resolved<SetRoutine> {
  const [, typeName, isSet] = NAME.exec(name) as RegExpExecArray;
  const readRow = (scanner: JsonScanner, context: FormatContext): Row =>
    readFields(scanner, columns, null, name, context);
  const types = { args: [Types[typeName as 'json' | 'jsonb']], result: recordOf(columns) };
  const routine = setOf(
    name,
    types.args,
    types.result,
    (context, value: string) =>
      isSet ? members(value, 'array', name, (at) => readRow(at, context)) : [readRow(new JsonScanner(value), context)],
    { outputs: columns },
  );
  return { routine: { ...routine, volatility: 'stable', parsesResult: true }, types };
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
  const fieldsOf = (record: Type, name: string): readonly Field[] => {
    if (record !== Types.record && record.fields) return record.fields;
    throw new SqlError(SqlState.featureNotSupported, `could not determine row type for result of ${name}`);
  };
  return [
    {
      ...{ kind: 'scalar', name: one, ...signature },
      bind:
        ({ result }) =>
        (context: CallFrame, base: Value, json: string | null) =>
          json === null ? base : readFields(new JsonScanner(json), fieldsOf(result, one), base, one, context),
    },
    {
      ...{ kind: 'set', name: several, ...signature },
      bind:
        ({ result }) =>
        (context: CallFrame, base: Value, json: string | null) =>
          json === null
            ? []
            : members(json, 'array', several, (at) => [
                readFields(at, fieldsOf(result, several), base, several, context),
              ]),
    },
  ];
}

export const jsonRecords: Library = { functions: [Types.json, Types.jsonb].flatMap(populators) };
