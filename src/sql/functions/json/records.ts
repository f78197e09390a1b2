// json_to_record and its kin, whose columns are those that the query lists.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { spend, UnpausedWork } from '../../../base/task.ts';
import { type ArrayValue, checkDimensionCount, shaped } from '../../types/array-shape.ts';
import { approximateBytes, checkCompositeBytes, checkElementCount, checkedArray } from '../../types/array-size.ts';
import { JsonScanner } from '../../types/json/scanner.ts';
import { recordOf } from '../../types/record.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Field, FormatContext, Row, Type, Value } from '../../types/type.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { type Resolved, type SetRoutine, setOf } from '../routine.ts';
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

function readValue(scanner: JsonScanner, type: Type, context: FormatContext): Value {
  const kind = scanner.kind();
  if (kind === 'array' && type.element) return readArray(scanner, type.element, context);
  const text = kind !== 'null' && (type === Types.json || type === Types.jsonb) ? scanner.raw() : asText(scanner);
  return text === null ? null : type.parse(text, context);
}

export function isRecordExpander(name: string): boolean {
  return NAME.test(name);
}

export function recordExpander(name: string, columns: readonly RecordColumn[]): Resolved<SetRoutine> {
  const [, typeName, isSet] = NAME.exec(name) as RegExpExecArray;
  const positions = new Map(columns.map((column, at) => [column.name, at]));
  const readRow = (scanner: JsonScanner, context: FormatContext): Row => {
    if (scanner.kind() !== 'object') throw invalidParameter(`${name} can make a row only from an object`);
    spend(columns.length >> 3);
    const row: Row = columns.map(() => null);
    const work = new UnpausedWork();
    let sizeBytes = 0;
    for (let more = scanner.enter(); more; more = scanner.more('object')) {
      const at = positions.get(scanner.key());
      if (at === undefined) {
        scanner.skip();
        continue;
      }
      work.add();
      const { type, typmod } = columns[at];
      const value = readValue(scanner, type, context);
      row[at] = value !== null && typmod >= 0 && type.modifier ? type.modifier.apply(value, typmod, false) : value;
      // Padding to char(n) can make a row far larger than its JSON.
      sizeBytes += approximateBytes(row[at]);
      checkCompositeBytes(sizeBytes);
    }
    return row;
  };
  const types = { args: [Types[typeName as 'json' | 'jsonb']], result: recordOf(columns) };
  const routine = setOf(
    name,
    types.args,
    types.result,
    (context, value: string) =>
      isSet ? members(value, 'array', name, (at) => readRow(at, context)) : [readRow(new JsonScanner(value), context)],
    { outputs: columns },
  );
  return { routine: { ...routine, volatility: 'stable' }, types };
}
