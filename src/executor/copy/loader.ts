// Turns the lines of a COPY FROM into rows of its table. An error names the line, and the column if it has one.

import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { defaultOf } from '../../sql/planner.ts';
import type { Table } from '../../sql/schema/objects.ts';
import type { Row, Type, Value } from '../../sql/types/type.ts';
import type { CommandContext } from '../ddl/contract.ts';
import { type Evaluator, NO_ROW } from '../expressions/evaluator.ts';
import { nullRow } from '../rows/row-codec.ts';
import type { Run } from '../run.ts';
import { prepareRow, storeRow } from '../write/changes.ts';
import { rowFunctionOf } from '../write/stored-expression.ts';
import type { WriteTarget } from '../write/target.ts';
import { Fields } from './fields.ts';
import { type Doubt, doubtAboutEmptyFields, doubtAboutHeader, hintFor } from './hints.ts';
import { badFormat, LineReader } from './line-reader.ts';
import { type CopyOptions, chosenAmong } from './options.ts';

export interface Load {
  readonly target: WriteTarget;
  /** The columns that each line gives, in its order. */
  readonly positions: readonly number[];
  /** By position, for the columns that may need theirs. */
  readonly defaults: ReadonlyMap<number, Evaluator>;
  readonly filter: Evaluator | undefined;
  readonly options: CopyOptions;
}

interface Input {
  readonly position: number;
  readonly type: Type;
  readonly typmod: number;
  readonly forceNotNull: boolean;
  readonly forceNull: boolean;
}

const END_MARKER = '\\.';
const SHOWN_CHARACTERS = 100;
/** Scanned between looks at the clock. */
const STRIDE_BYTES = 4096;

export function* compileDefaults(table: Table, positions: readonly number[], run: Run): Task<Map<number, Evaluator>> {
  const defaults = new Map<number, Evaluator>();
  for (const position of positions) {
    const { default: text, sequence } = table.columns[position];
    if (text === undefined && sequence === undefined) continue;
    defaults.set(position, rowFunctionOf(defaultOf(table, position, run.names), table).evaluate);
    if (sliceOver(100)) yield;
  }
  return defaults;
}

export class Loader {
  rowCount = 0;
  private readonly reader: LineReader;
  private readonly fields: Fields;
  private readonly names: readonly string[];
  private readonly inputs: readonly Input[];
  private readonly omitted: readonly (readonly [position: number, evaluate: Evaluator])[];
  private readonly blank: Row;
  private hasEnded = false;
  private hasWarned = false;
  /** The field being read, and its text, for errors. */
  private field = -1;
  private fieldText = '';

  constructor(
    private readonly load: Load,
    private readonly run: Run,
    private readonly context: CommandContext,
  ) {
    const { target, positions, options } = load;
    const { columns } = target.table;
    this.reader = new LineReader(options, run.memory);
    this.fields = new Fields(this.reader, options);
    this.names = positions.map((position) => columns[position].name);
    const forceNotNull = chosenAmong(options.forceNotNull, this.names, 'FORCE_NOT_NULL');
    const forceNull = chosenAmong(options.forceNull, this.names, 'FORCE_NULL');
    this.inputs = positions.map((position, i) => ({
      position,
      type: target.writer.codec.types[position],
      typmod: columns[position].typmod,
      forceNotNull: forceNotNull[i],
      forceNull: forceNull[i],
    }));
    this.omitted = [...load.defaults].filter(([position]) => !positions.includes(position));
    this.blank = nullRow(columns.length);
  }

  /** Takes the next piece of the stream, or undefined at its end. */
  *take(chunk: Buffer | undefined): Task {
    const { reader } = this;
    try {
      for (let at = 0; chunk && at < chunk.length && !this.hasEnded; ) {
        // Only a CSV line that may be the end marker is still there, and with more to come it was data.
        if (reader.isComplete) yield* this.takeLine();
        const from = at;
        at = reader.read(chunk, at, Math.min(chunk.length, at + STRIDE_BYTES));
        if (reader.isComplete && this.admitLine()) yield* this.takeLine();
        if (sliceOver(1 + ((at - from) >> 5))) yield;
      }
      if (chunk || this.hasEnded || reader.isComplete) return;
      reader.finish();
      if (reader.isComplete && this.admitLine()) yield* this.takeLine();
    } catch (error) {
      throw error instanceof SqlError ? this.locate(error) : error;
    }
  }

  /** In CSV the end marker counts only as the last line, where psql before version 18 puts it. */
  private admitLine(): boolean {
    this.fields.decode();
    if (this.fields.text !== END_MARKER) return true;
    this.hasEnded = !this.load.options.isCsv;
    return false;
  }

  private *takeLine(): Task {
    const { run, reader } = this;
    const { target, filter, options } = this.load;
    const isFirst = reader.lineNumber === 1;
    if (isFirst && options.header) {
      if (options.header === 'match') this.matchHeader(yield* this.fields.values());
    } else {
      const row = yield* this.readRow();
      if (!filter || filter(row, run) === true) {
        yield* storeRow(run, yield* prepareRow(run, target, row), row);
        this.rowCount++;
        const isEmpty = options.isCsv && this.inputs.length > 1 && this.fields.text.length < this.inputs.length;
        if (isEmpty) this.warn(doubtAboutEmptyFields(reader.lineNumber));
      }
    }
    if (isFirst) this.warn(doubtAboutHeader(this.fields.text, this.names, options));
    reader.startLine();
    if (sliceOver(target.units + 3 * this.inputs.length)) yield;
  }

  private warn(doubt: Doubt | undefined): void {
    if (!doubt || this.hasWarned) return;
    this.hasWarned = true;
    this.context.notice({ severity: 'WARNING', code: SqlState.warning, ...doubt });
  }

  private matchHeader(given: readonly string[]): void {
    const { names } = this;
    if (given.length !== names.length) {
      throw badFormat(`wrong number of fields in header line: got ${given.length}, expected ${names.length}`);
    }
    const wrong = names.findIndex((name, i) => given[i] !== name);
    if (wrong < 0) return;
    throw badFormat(
      `column name mismatch in header line field ${wrong + 1}: got "${clip(given[wrong])}", expected "${names[wrong]}"`,
    );
  }

  private *readRow(): Task<Row> {
    const { fields, inputs, run } = this;
    const { nullText, defaultText } = this.load.options;
    const count = inputs.length === 0 && fields.text === '' ? 0 : fields.count;
    if (count > inputs.length) throw badFormat('extra data after last expected column');
    if (count < inputs.length) throw badFormat(`missing data for column "${this.names[count]}"`);
    const row = this.blank.slice();
    for (let i = 0; i < count; i++) {
      const input = inputs[i];
      const raw = fields.raw(i);
      if (raw === defaultText) {
        row[input.position] = this.defaultFor(i);
      } else if (raw !== nullText || input.forceNotNull) {
        const text = fields.isEscaped(raw) ? yield* fields.unescape(i) : raw;
        if (input.forceNull && raw !== nullText && text === nullText) continue;
        const { type, typmod } = input;
        this.field = i;
        this.fieldText = text;
        const parsed = type.sliced ? yield* type.sliced.parse(text, run.context) : type.parse(text, run.context);
        row[input.position] = typmod >= 0 && type.modifier ? type.modifier.apply(parsed, typmod, false) : parsed;
        this.field = -1;
        if (sliceOver(0)) yield;
      }
    }
    for (const [position, evaluate] of this.omitted) row[position] = evaluate(NO_ROW, run);
    return row;
  }

  private defaultFor(field: number): Value {
    const evaluate = this.load.defaults.get(this.inputs[field].position);
    if (evaluate) return evaluate(NO_ROW, this.run);
    throw new SqlError(SqlState.badCopyFileFormat, 'unexpected default marker in COPY data', {
      detail: `Column "${this.names[field]}" has no default value.`,
    });
  }

  private locate({ code, message, fields: known }: SqlError): SqlError {
    const { reader, names, field } = this;
    const { target, options } = this.load;
    const text = reader.line.bytes.toString('utf8', 0, Math.min(reader.line.end, STRIDE_BYTES));
    let where = `COPY ${target.table.name}, line ${reader.lineNumber}`;
    if (field >= 0) where += `, column ${names[field]}: "${clip(this.fieldText)}"`;
    else if (code !== SqlState.characterNotInRepertoire) where += `: "${clip(text)}"`;
    const line = { text, number: reader.lineNumber, fieldCount: reader.isComplete ? this.fields.count : names.length };
    return new SqlError(code, message, { ...known, where, hint: known.hint ?? hintFor(code, line, names, options) });
  }
}

function clip(text: string): string {
  const shown = text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}...` : text;
  return shown.replaceAll('\0', '');
}
