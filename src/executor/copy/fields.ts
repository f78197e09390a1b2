// The fields of the line that a LineReader has completed.

import { spend, type Task } from '../../base/task.ts';
import { checkValueSize } from '../../sql/types/errors.ts';
import { decodeUtf8 } from '../../sql/types/string.ts';
import { unescapeText, unquoteCsv } from './escapes.ts';
import type { LineReader } from './line-reader.ts';
import type { CopyOptions } from './options.ts';

const BYTE_ORDER_MARK = '\ufeff';
const BYTE_ORDER_MARK_BYTES = 3;

export class Fields {
  /** The whole line as it was written. */
  text = '';
  private start = 0;
  private isAscii = true;

  constructor(
    private readonly reader: LineReader,
    private readonly options: CopyOptions,
  ) {}

  get count(): number {
    return this.reader.fieldEnds.length;
  }

  decode(): void {
    const { line, lineNumber } = this.reader;
    const bytes = line.bytes.subarray(0, line.end);
    spend(5 + (line.end >> 6));
    this.text = decodeUtf8(bytes);
    this.isAscii = this.text.length === line.end;
    this.start = lineNumber === 1 && this.text.startsWith(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK_BYTES : 0;
    if (this.start > 0) this.text = this.text.slice(1);
  }

  /** A field as it was written. */
  raw(index: number): string {
    const { line, fieldEnds } = this.reader;
    const start = this.startOf(index);
    checkValueSize(fieldEnds[index] - start);
    return this.isAscii
      ? this.text.slice(start, fieldEnds[index])
      : line.bytes.toString('utf8', start, fieldEnds[index]);
  }

  /** Whether the field's value differs from how it was written. */
  isEscaped(raw: string): boolean {
    return this.reader.hasEscapes && raw.includes(this.options.isCsv ? this.options.quote : '\\');
  }

  unescape(index: number): Task<string> {
    const { line, fieldEnds } = this.reader;
    const span = { bytes: line.bytes, start: this.startOf(index), end: fieldEnds[index] };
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
