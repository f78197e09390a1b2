// json_to_record and its kin, whose columns are those that the query lists.

import { spend, UnpausedWork } from '../../../base/task.ts';
import { multidimensional } from '../../types/array-literal.ts';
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

function readValue(scanner: JsonScanner, type: Type, context: FormatContext): Value {
  const kind = scanner.kind();
  if (kind === 'array' && type.element) {
    const elements: Value[] = [];
    for (let more = scanner.enter(); more; more = scanner.more(kind)) {
      if (scanner.kind() === 'array') throw multidimensional();
      checkElementCount(elements.push(readValue(scanner, type.element, context)));
    }
    return checkedArray(elements);
  }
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
