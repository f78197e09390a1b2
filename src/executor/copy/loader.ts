// Turns the lines of a COPY FROM into rows of its table. An error names the line, and the column if it has one.

import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import { defaultOf } from '../../sql/planner.ts';
import type { Table } from '../../sql/schema/objects.ts';
import type { Datum, Modifier, Row, Type, Value } from '../../sql/types/type.ts';
import type { CommandContext } from '../ddl/contract.ts';
import { type Evaluator, NO_ROW } from '../expressions/evaluator.ts';
import { nullRow } from '../rows/row-codec.ts';
import type { Run } from '../run.ts';
import { prepareOwnRow, prepareRow, storeRow, tryStoreRow } from '../write/changes.ts';
import { rowFunctionOf } from '../write/stored-expression.ts';
import type { WriteTarget } from '../write/target.ts';
import { Fields } from './fields.ts';
import { type Doubt, doubtAboutEmptyFields, doubtAboutHeader, hintFor } from './hints.ts';
import { badFormat, LineReader } from './line-reader.ts';
import { type CopyOptions, chosenAmong, END_MARKER } from './options.ts';
import { type PlainForm, plainFormOf } from './plain-values.ts';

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
  readonly modifier: Modifier | undefined;
  readonly form: PlainForm;
  readonly forceNotNull: boolean;
  readonly forceNull: boolean;
}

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
  /** Whether no value needs a pause to be parsed, and no row to be routed. */
  private readonly isSimple: boolean;
  private hasEnded = false;
  private hasWarned = false;
  /** The field being read, and its text unless that is just as written, for errors. */
  private field = -1;
  private fieldText: string | undefined = undefined;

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
    this.inputs = positions.map((position, i) => {
      const type = target.writer.codec.types[position];
      const { typmod } = columns[position];
      const modifier = typmod >= 0 ? type.modifier : undefined;
      const form = plainFormOf(type, options);
      return { position, type, typmod, modifier, form, forceNotNull: forceNotNull[i], forceNull: forceNull[i] };
    });
    this.omitted = [...load.defaults].filter(([position]) => !positions.includes(position));
    this.blank = nullRow(columns.length);
    this.isSimple = !target.routing && !target.parent && this.inputs.every(({ type }) => !type.sliced);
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
        if (reader.isComplete && this.admitLine()) {
          const rest = this.isSimpleLine() ? this.takeSimpleLine() : this.takeLine();
          if (rest) yield* rest;
        }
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
    const { fields } = this;
    fields.open();
    if (!fields.isShorterThan(END_MARKER.length + 1) || fields.text !== END_MARKER) return true;
    this.hasEnded = !this.load.options.isCsv;
    return false;
  }

  private isSimpleLine(): boolean {
    const { reader } = this;
    return this.isSimple && reader.lineNumber > 1 && !reader.hasEscapes && reader.lineBytes <= STRIDE_BYTES;
  }

  /** As `takeLine`, without the cost of its generators. If the row has to wait for a lock, gives the task that will. */
  private takeSimpleLine(): Task | undefined {
    const { run, inputs } = this;
    const { target, filter } = this.load;
    const row = this.startRow();
    for (let i = 0; i < inputs.length; i++) {
      const raw = this.readUnlessText(i, row);
      if (raw !== undefined) row[inputs[i].position] = this.parse(i, raw);
    }
    this.addOmitted(row);
    if (!filter || filter(row, run) === true) {
      prepareOwnRow(run, target, row);
      if (!tryStoreRow(run, target, row)) return this.storeAfterWait(row);
      this.countRow();
    }
    this.endLine();
    return undefined;
  }

  private *storeAfterWait(row: Row): Task {
    yield* storeRow(this.run, this.load.target, row);
    this.countRow();
    this.endLine();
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
        this.countRow();
      }
    }
    if (isFirst) this.warn(doubtAboutHeader(this.fields.text, this.names, options));
    this.endLine();
    if (sliceOver(0)) yield;
  }

  private countRow(): void {
    this.rowCount++;
    const isEmpty = this.load.options.isCsv && this.inputs.length > 1 && this.fields.isShorterThan(this.inputs.length);
    if (isEmpty) this.warn(doubtAboutEmptyFields(this.reader.lineNumber));
  }

  private endLine(): void {
    this.reader.startLine();
    spend(this.load.target.units + 3 * this.inputs.length);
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
    const { nullText } = this.load.options;
    const row = this.startRow();
    for (let i = 0; i < inputs.length; i++) {
      const raw = this.readUnlessText(i, row);
      if (raw === undefined) continue;
      const { type, position, forceNull } = inputs[i];
      const text = fields.isEscaped(raw) ? yield* fields.unescape(i) : raw;
      if (forceNull && raw !== nullText && text === nullText) continue;
      if (type.sliced) {
        this.blame(i, text);
        row[position] = this.fit(i, yield* type.sliced.parse(text, run.context));
      } else row[position] = this.parse(i, text);
      if (sliceOver(0)) yield;
    }
    this.addOmitted(row);
    return row;
  }

  private startRow(): Row {
    const { fields, inputs } = this;
    const count = inputs.length === 0 && fields.text === '' ? 0 : fields.count;
    if (count > inputs.length) throw badFormat('extra data after last expected column');
    if (count < inputs.length) throw badFormat(`missing data for column "${this.names[count]}"`);
    return this.blank.slice();
  }

  /** Puts a marker's value or a plain one in the row. Any other field it gives back, as it was written. */
  private readUnlessText(field: number, row: Row): string | undefined {
    const { form, position, forceNotNull } = this.inputs[field];
    const plain = this.fields.plain(field, form);
    if (plain !== undefined) {
      this.blame(field, undefined);
      row[position] = this.fit(field, plain);
      return undefined;
    }
    const { nullText, defaultText } = this.load.options;
    const raw = this.fields.raw(field);
    if (raw !== defaultText) return raw !== nullText || forceNotNull ? raw : undefined;
    row[position] = this.defaultFor(field);
    return undefined;
  }

  private parse(field: number, text: string): Datum {
    const { type, form } = this.inputs[field];
    this.blame(field, text);
    return this.fit(field, form === 'text' ? text : type.parse(text, this.run.context));
  }

  /** Errors name this field until `fit` has returned. */
  private blame(field: number, text: string | undefined): void {
    this.field = field;
    this.fieldText = text;
  }

  private fit(field: number, value: Datum): Datum {
    const { modifier, typmod } = this.inputs[field];
    const fitted = modifier ? modifier.apply(value, typmod, false) : value;
    this.field = -1;
    return fitted;
  }

  private addOmitted(row: Row): void {
    for (const [position, evaluate] of this.omitted) row[position] = evaluate(NO_ROW, this.run);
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
    const { bytes, start, end } = reader.line;
    const text = bytes.toString('utf8', start, Math.min(end, start + STRIDE_BYTES));
    let where = `COPY ${target.table.name}, line ${reader.lineNumber}`;
    if (field >= 0) where += `, column ${names[field]}: "${clip(this.fieldText ?? this.fields.raw(field))}"`;
    else if (code !== SqlState.characterNotInRepertoire) where += `: "${clip(text)}"`;
    const line = { text, number: reader.lineNumber, fieldCount: reader.isComplete ? this.fields.count : names.length };
    return new SqlError(code, message, { ...known, where, hint: known.hint ?? hintFor(code, line, names, options) });
  }
}

function clip(text: string): string {
  const shown = text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}...` : text;
  return shown.replaceAll('\0', '');
}
