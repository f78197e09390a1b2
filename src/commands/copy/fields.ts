// The fields of the line that a LineReader has completed.

import { spend, type Task } from '../../base/task.ts';
import { decodeUtf8 } from '../../sql/types/string.ts';
import type { Datum } from '../../sql/types/type.ts';
import { checkValueSize } from '../../sql/types/value-errors.ts';
import { unescapeText, unquoteCsv } from './escapes.ts';
import type { LineReader } from './line-reader.ts';
import type { CopyOptions } from './options.ts';
import { type PlainForm, readPlain } from './plain-values.ts';

const BYTE_ORDER_MARK = '\ufeff';
const BYTE_ORDER_MARK_BYTES = 3;

export class Fields {
  private decoded: string | undefined = undefined;
  private start = 0;

  constructor(
    private readonly reader: LineReader,
    private readonly options: CopyOptions,
  ) {}

  get count(): number {
    return this.reader.fieldCount;
  }

  /** The whole line as it was written. */
  get text(): string {
    const { line } = this.reader;
    this.decoded ??= line.bytes.toString('latin1', line.start, line.end);
    return this.decoded;
  }

  /** Turns to the reader's new line, and refuses one that is not valid text. */
  open(): void {
    const { line, lineBytes, lineNumber, isAscii } = this.reader;
    spend(2 + (lineBytes >> 6));
    this.decoded = undefined;
    this.start = 0;
    if (isAscii) return;
    spend(3);
    this.decoded = decodeUtf8(line.bytes.subarray(line.start, line.end));
    if (lineNumber > 1 || !this.decoded.startsWith(BYTE_ORDER_MARK)) return;
    this.start = BYTE_ORDER_MARK_BYTES;
    this.decoded = this.decoded.slice(1);
  }

  /** Whether the line has fewer characters than this. */
  isShorterThan(characters: number): boolean {
    return (this.decoded?.length ?? this.reader.lineBytes) < characters;
  }

  /** The field's value, if it is a number or a time in its usual spelling. */
  plain(index: number, form: PlainForm): Datum | undefined {
    const { line, fieldEnds } = this.reader;
    return readPlain(form, line.bytes, line.start + this.startOf(index), line.start + fieldEnds[index]);
  }

  /** A field as it was written. */
  raw(index: number): string {
    const { line, fieldEnds } = this.reader;
    const start = this.startOf(index);
    checkValueSize(fieldEnds[index] - start);
    return this.reader.isAscii
      ? this.text.slice(start, fieldEnds[index])
      : line.bytes.toString('utf8', line.start + start, line.start + fieldEnds[index]);
  }

  /** Whether the field's value differs from how it was written. */
  isEscaped(raw: string): boolean {
    return this.reader.hasEscapes && raw.includes(this.options.isCsv ? this.options.quote : '\\');
  }

  unescape(index: number): Task<string> {
    const { line, fieldEnds } = this.reader;
    const span = { bytes: line.bytes, start: line.start + this.startOf(index), end: line.start + fieldEnds[index] };
    return this.options.isCsv ? unquoteCsv(span, this.options) : unescapeText(span);
  }

  *values(): Task<string[]> {
    const values: string[] = [];
    for (let index = 0; index < this.count; index++) values.push(yield* this.unescape(index));
    return values;
  }

  private startOf(index: number): number {
    return index === 0 ? this.start : this.reader.fieldEnds[index - 1] + 1;
  }
}
