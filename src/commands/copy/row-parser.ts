// Turns the fields of one line of a COPY FROM into a row, and remembers which field an error is about.

import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { type Evaluator, NO_ROW } from '../../executor/expressions/evaluator.ts';
import type { Frame } from '../../executor/frame.ts';
import { nullRow } from '../../executor/rows/row-codec.ts';
import { insertRow } from '../../executor/write/changes.ts';
import { evaluateInSteps, type RowFunction, rowFunctionOf } from '../../executor/write/stored-expression.ts';
import type { WriteTarget } from '../../executor/write/target.ts';
import { defaultOf, domainCheckOf } from '../../sql/planner.ts';
import type { Table } from '../../sql/schema/objects.ts';
import type { Datum, FormatContext, Modifier, Row, Type } from '../../sql/types/type.ts';
import type { Fields } from './fields.ts';
import { badFormat } from './line-reader.ts';
import { type CopyOptions, chosenAmong } from './options.ts';
import { type PlainForm, plainFormOf } from './plain-values.ts';

export interface Load {
  readonly target: WriteTarget;
  /** The columns that each line gives, in its order. */
  readonly positions: readonly number[];
  /** By position, for the columns that may need theirs. */
  readonly defaults: ReadonlyMap<number, RowFunction>;
  /** By position. Each raises an error if a row's value breaks the constraints of a domain. */
  readonly domainChecks: ReadonlyMap<number, RowFunction>;
  readonly filter: RowFunction | undefined;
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

export function* compileDefaults(
  table: Table,
  positions: readonly number[],
  frame: Frame,
): Task<Map<number, RowFunction>> {
  const defaults = new Map<number, RowFunction>();
  for (const position of positions) {
    const { default: text, sequence, type, generated } = table.columns[position];
    if (text === undefined && sequence === undefined && (generated || !frame.names.schema.type(type).domain)) continue;
    defaults.set(position, rowFunctionOf(defaultOf(table, position, frame.names), table));
    if (sliceOver(100)) yield;
  }
  return defaults;
}

export function* compileDomainChecks(
  table: Table,
  positions: readonly number[],
  frame: Frame,
): Task<Map<number, RowFunction>> {
  const checks = new Map<number, RowFunction>();
  for (const position of positions) {
    const check = domainCheckOf(table, position, frame.names);
    if (check) checks.set(position, rowFunctionOf(check, table));
    if (sliceOver(check ? 100 : 1)) yield;
  }
  return checks;
}

/** The defaults of the columns that no line gives, other than those that `storeLine` computes. */
export function plainDefaults({ defaults, positions }: Load): [position: number, evaluate: Evaluator][] {
  return [...defaults].flatMap(([position, { evaluate, inSteps }]) =>
    inSteps || positions.includes(position) ? [] : [[position, evaluate]],
  );
}

export function runsStoredCode({ target, defaults, domainChecks, filter }: Load): boolean {
  const functions = [filter, ...defaults.values(), ...domainChecks.values()];
  return !!target.triggers || target.callsRoutines || functions.some((one) => one?.inSteps);
}

/** False if WHERE or a trigger left the row out. */
export function* storeLine({ target, defaults, positions, filter }: Load, row: Row, frame: Frame): Task<boolean> {
  for (const [position, { inSteps }] of defaults)
    if (inSteps && !positions.includes(position)) row[position] = yield* inSteps(NO_ROW, frame);
  if (filter && (yield* evaluateInSteps(filter, row, frame)) !== true) return false;
  // A view's row counts whatever its trigger returns.
  return (yield* insertRow(frame, target, row)) || frame.names.schema.find(target.table.oid)?.kind === 'view';
}

export class RowParser {
  readonly names: readonly string[];
  /** Whether a value of some column may need a pause to be parsed. */
  readonly pauses: boolean;
  private readonly inputs: readonly Input[];
  private readonly omitted: readonly (readonly [position: number, evaluate: Evaluator])[];
  private readonly blank: Row;
  /** The field being read, and its text unless that is just as written, for errors. */
  private field = -1;
  private fieldText: string | undefined = undefined;

  constructor(
    private readonly load: Load,
    private readonly fields: Fields,
    private readonly frame: Frame,
    private readonly format: FormatContext,
  ) {
    const { target, positions, options } = load;
    const { columns } = target.table;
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
    this.omitted = plainDefaults(load);
    this.blank = nullRow(columns.length);
    this.pauses = this.inputs.some(({ type }) => type.sliced);
  }

  /** The field at which reading failed, if it did. */
  get culprit(): { readonly name: string; readonly text: string } | undefined {
    const { field } = this;
    return field < 0 ? undefined : { name: this.names[field], text: this.fieldText ?? this.fields.raw(field) };
  }

  /** For a short line with no escapes, if no value `pauses`. */
  readSimpleRow(): Row {
    const { inputs } = this;
    const row = this.startRow();
    for (let i = 0; i < inputs.length; i++) {
      const raw = this.readUnlessText(i, row);
      if (raw !== undefined) row[inputs[i].position] = this.parse(i, raw);
    }
    if (this.load.domainChecks.size > 0) {
      for (const check of this.checksInTurn()) check.evaluate(row, this.frame);
    }
    this.addOmitted(row);
    return row;
  }

  *readRow(): Task<Row> {
    const { fields, inputs } = this;
    const { nullText } = this.load.options;
    const row = this.startRow();
    for (let i = 0; i < inputs.length; i++) {
      if (i === fields.count) throw this.missing(i);
      if (this.takesDefault(i)) {
        row[inputs[i].position] = yield* evaluateInSteps(this.defaultFor(i), NO_ROW, this.frame);
        continue;
      }
      const raw = this.readUnlessText(i, row);
      if (raw === undefined) continue;
      const { type, position, forceNull } = inputs[i];
      const text = fields.isEscaped(raw) ? yield* fields.unescape(i) : raw;
      if (forceNull && raw !== nullText && text === nullText) continue;
      if (type.sliced) {
        this.blame(i, text);
        row[position] = this.fit(i, yield* type.sliced.parse(text, this.format));
      } else row[position] = this.parse(i, text);
      if (sliceOver(0)) yield;
    }
    if (this.load.domainChecks.size > 0) {
      for (const check of this.checksInTurn()) yield* evaluateInSteps(check, row, this.frame);
    }
    this.addOmitted(row);
    return row;
  }

  /** Forgets the error of a line that is skipped. */
  acquit(): void {
    this.field = -1;
  }

  private missing(field: number): SqlError {
    return badFormat(`missing data for column "${this.names[field]}"`);
  }

  private startRow(): Row {
    const { fields, inputs } = this;
    const count = inputs.length === 0 && fields.text === '' ? 0 : fields.count;
    if (count > inputs.length) throw badFormat('extra data after last expected column');
    // ON_ERROR skips a short line that has a bad value before its end, so there the fields are read first.
    if (count < inputs.length && this.load.options.rejectLimit === 0) throw this.missing(count);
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
    row[position] = this.defaultFor(field).evaluate(NO_ROW, this.frame);
    return undefined;
  }

  private parse(field: number, text: string): Datum {
    const { type, form } = this.inputs[field];
    this.blame(field, text);
    return this.fit(field, form === 'text' ? text : type.parse(text, this.format, this.inputs[field].typmod));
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
    for (const [position, evaluate] of this.omitted) row[position] = evaluate(NO_ROW, this.frame);
  }

  /** Errors name the field of the domain's check that was given last. */
  private *checksInTurn(): Iterable<RowFunction> {
    for (const [field, { position }] of this.inputs.entries()) {
      this.blame(field, undefined);
      const check = this.load.domainChecks.get(position);
      if (check) yield check;
    }
    this.field = -1;
  }

  private takesDefault(field: number): boolean {
    const { defaultText } = this.load.options;
    return defaultText !== undefined && this.fields.raw(field) === defaultText;
  }

  private defaultFor(field: number): RowFunction {
    const found = this.load.defaults.get(this.inputs[field].position);
    if (found) return found;
    throw new SqlError(SqlState.badCopyFileFormat, 'unexpected default marker in COPY data', {
      detail: `Column "${this.names[field]}" has no default value.`,
    });
  }
}
