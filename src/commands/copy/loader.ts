// Stores the lines of a COPY FROM in its table. An error names the line, and the column if it has one.

import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import { prepareOwnRow, storeRow, tryStoreRow } from '../../executor/write/changes.ts';
import { type Converter, STAND_IN } from '../../sql/types/encodings.ts';
import type { Row } from '../../sql/types/type.ts';
import type { CommandFrame } from '../frame.ts';
import { DateOrderFrame } from './date-order.ts';
import { Fields } from './fields.ts';
import { type Doubt, doubtAboutEmptyFields, doubtAboutHeader, hintFor } from './hints.ts';
import { badFormat, LineReader } from './line-reader.ts';
import { END_MARKER } from './options.ts';
import { type Load, RowParser, runsStoredCode, storeLine } from './row-parser.ts';

const SHOWN_CHARACTERS = 100;
/** Scanned between looks at the clock. */
const STRIDE_BYTES = 4096;
/** Bad values, and values that a domain's constraints refuse. Limits and cancellations are never skipped. */
const SKIPPED_CLASSES = /^2[23]/;
const UNITS_PER_ERROR = 100;
const MISFIT = 'due to data type incompatibility';

export class Loader {
  rowCount = 0;
  private readonly reader: LineReader;
  private readonly fields: Fields;
  private readonly parser: RowParser;
  /** Whether no value needs a pause to be parsed, and no row to be routed. */
  private readonly isSimple: boolean;
  private readonly dates: DateOrderFrame;
  private readonly decode: ((piece?: Buffer) => string) | undefined;
  private skippedCount = 0;
  private hasEnded = false;
  private hasWarned = false;
  constructor(
    private readonly load: Load,
    private readonly frame: CommandFrame,
  ) {
    const { target, options } = load;
    this.reader = new LineReader(options, frame.memory);
    this.fields = new Fields(this.reader, options);
    this.decode = options.converter?.decoder();
    this.dates = new DateOrderFrame(frame, () => this.reader.lineNumber);
    this.parser = new RowParser(load, this.fields, frame, this.dates);
    this.isSimple =
      !target.routing && !target.parent && !this.parser.pauses && options.rejectLimit === 0 && !runsStoredCode(load);
  }

  /** Takes the next piece of the stream, or undefined at its end. */
  *take(chunk: Buffer | undefined): Task {
    if (!this.decode) return yield* this.takeUtf8(chunk);
    for (let at = 0; chunk && at < chunk.length; at += STRIDE_BYTES) {
      yield* this.takeDecoded(this.decode(chunk.subarray(at, at + STRIDE_BYTES)));
    }
    if (chunk) return;
    yield* this.takeDecoded(this.decode());
    yield* this.takeUtf8(undefined);
  }

  /** Call it after the end of the stream. */
  finish(): void {
    const { skippedCount } = this;
    this.dates.refuseDoubt(this.load.target.table.name);
    if (skippedCount === 0 || this.load.options.verbosity === 'silent') return;
    const message = `${skippedCount} ${skippedCount === 1 ? 'row was' : 'rows were'} skipped ${MISFIT}`;
    this.frame.notice({ severity: 'NOTICE', code: SqlState.successfulCompletion, message });
  }

  /** The lines before a bad byte are read first, so that the error names the right one. */
  private *takeDecoded(text: string): Task {
    const bad = text.indexOf(STAND_IN);
    yield* this.takeUtf8(Buffer.from(bad < 0 ? text : text.slice(0, bad)));
    if (bad >= 0 && !this.hasEnded) throw this.locate((this.load.options.converter as Converter).invalidBytes());
    if (sliceOver()) yield;
  }

  private *takeUtf8(chunk: Buffer | undefined): Task {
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
    if (this.isLeftOut()) {
      this.endLine();
      return false;
    }
    if (!fields.isShorterThan(END_MARKER.length + 1) || fields.text !== END_MARKER) return true;
    this.hasEnded = !this.load.options.isCsv;
    return false;
  }

  private isLeftOut(): boolean {
    const { reader, fields } = this;
    const { titleLines = 0, skipsEmptyLines } = this.load.options;
    if (reader.lineNumber <= titleLines) return true;
    return (
      skipsEmptyLines === true && (fields.count === 1 ? fields.text.trim() === '' : fields.isShorterThan(fields.count))
    );
  }

  private get firstLineNumber(): number {
    return 1 + (this.load.options.titleLines ?? 0);
  }

  private isSimpleLine(): boolean {
    const { reader } = this;
    return (
      this.isSimple &&
      reader.lineNumber > this.firstLineNumber &&
      !reader.hasEscapes &&
      reader.lineBytes <= STRIDE_BYTES
    );
  }

  /** As `takeLine`, without the cost of its generators. If the row has to wait for a lock, gives the task that will. */
  private takeSimpleLine(): Task | undefined {
    const { frame } = this;
    const { target, filter } = this.load;
    const row = this.parser.readSimpleRow();
    if (!filter || filter.evaluate(row, frame) === true) {
      prepareOwnRow(frame, target, row);
      if (!tryStoreRow(frame, target, row)) return this.storeAfterWait(row);
      this.countRow();
    }
    this.endLine();
    return undefined;
  }

  private *storeAfterWait(row: Row): Task {
    yield* storeRow(this.frame, this.load.target, row);
    this.countRow();
    this.endLine();
  }

  private *takeLine(): Task {
    const { frame, reader } = this;
    const { options } = this.load;
    const isFirst = reader.lineNumber === this.firstLineNumber;
    if (isFirst && options.header) {
      if (options.header === 'match') this.matchHeader(yield* this.fields.values());
    } else {
      const row = yield* this.readOrSkip();
      if (row && (yield* storeLine(this.load, row, frame))) this.countRow();
    }
    if (isFirst) this.warn(doubtAboutHeader(this.fields.text, this.parser.names, options));
    this.endLine();
    if (sliceOver(0)) yield;
  }

  /** Undefined for a line that ON_ERROR skips. */
  private *readOrSkip(): Task<Row | undefined> {
    const { parser } = this;
    const { target, options } = this.load;
    try {
      return yield* parser.readRow();
    } catch (error) {
      const { culprit } = parser;
      if (options.rejectLimit === 0 || !culprit || !(error instanceof SqlError) || !SKIPPED_CLASSES.test(error.code))
        throw error;
      spend(UNITS_PER_ERROR);
      if (options.verbosity === 'verbose') {
        const place = `at line ${this.reader.lineNumber} for column "${culprit.name}": "${clip(culprit.text)}"`;
        const where = `COPY ${target.table.name}`;
        this.frame.notice({
          severity: 'NOTICE',
          code: SqlState.successfulCompletion,
          message: `skipping row ${MISFIT} ${place}`,
          where,
        });
      }
      if (++this.skippedCount > options.rejectLimit) {
        const message = `skipped more than REJECT_LIMIT (${options.rejectLimit}) rows ${MISFIT}`;
        throw new SqlError(SqlState.invalidTextRepresentation, message);
      }
      parser.acquit();
      return undefined;
    }
  }

  private countRow(): void {
    this.rowCount++;
    const { options, positions } = this.load;
    const isEmpty = options.isCsv && positions.length > 1 && this.fields.isShorterThan(positions.length);
    if (isEmpty) this.warn(doubtAboutEmptyFields(this.reader.lineNumber));
  }

  private endLine(): void {
    this.reader.startLine();
    spend(this.load.target.units + 3 * this.load.positions.length);
  }

  private warn(doubt: Doubt | undefined): void {
    if (!doubt || this.hasWarned) return;
    this.hasWarned = true;
    this.frame.notice({ severity: 'WARNING', code: SqlState.warning, ...doubt });
  }

  private matchHeader(given: readonly string[]): void {
    const { names } = this.parser;
    if (given.length !== names.length) {
      throw badFormat(`wrong number of fields in header line: got ${given.length}, expected ${names.length}`);
    }
    const wrong = names.findIndex((name, i) => given[i] !== name);
    if (wrong < 0) return;
    throw badFormat(
      `column name mismatch in header line field ${wrong + 1}: got "${clip(given[wrong])}", expected "${names[wrong]}"`,
    );
  }

  private locate({ code, message, fields: known }: SqlError): SqlError {
    const { reader } = this;
    const { names, culprit } = this.parser;
    const { target, options } = this.load;
    const { bytes, start, end } = reader.line;
    const text = bytes.toString('utf8', start, Math.min(end, start + STRIDE_BYTES));
    let where = `COPY ${target.table.name}, line ${reader.lineNumber}`;
    if (culprit) where += `, column ${culprit.name}: "${clip(culprit.text)}"`;
    else if (code !== SqlState.characterNotInRepertoire) where += `: "${clip(text)}"`;
    if (known.where) where = `${known.where}\n${where}`;
    const line = { text, number: reader.lineNumber, fieldCount: reader.isComplete ? this.fields.count : names.length };
    return new SqlError(code, message, { ...known, where, hint: known.hint ?? hintFor(code, line, names, options) });
  }
}

function clip(text: string): string {
  const shown = text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}...` : text;
  return shown.replaceAll('\0', '');
}
