// Cuts a stream of text or CSV into lines and fields.
// 1. The stream may be cut anywhere, so everything that is known between two bytes is a field of the reader.
// 2. It holds one line at a time, exactly as it came, and that line's memory is reserved.

import { ByteWriter } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import type { CopyOptions } from './options.ts';

const LF = 0x0a;
const CR = 0x0d;
export const BACKSLASH = 0x5c;
const NONE = -1;
const NO_BYTES: Buffer = Buffer.alloc(0);

/** The line's buffer, its decoded text and the values made from that. */
const COPIES_OF_A_LINE = 3;

export function badFormat(message: string, hint?: string): SqlError {
  return new SqlError(SqlState.badCopyFileFormat, message, { hint });
}

export class LineReader {
  /** Part of the bytes last read if the line lay whole among them, and otherwise of `gathered`. */
  readonly line = { bytes: NO_BYTES, start: 0, end: 0 };
  /** Where each field ends, counted from the line's start. Past the limit on columns no more are noted. */
  readonly fieldEnds: number[] = [];
  /** How many of `fieldEnds` are this line's. */
  fieldCount = 0;
  /** Whether the line has only ASCII and no zero byte, and so is valid text. */
  isAscii = true;
  /** Whether the line has a quote, or a backslash in text. */
  hasEscapes = false;
  isComplete = false;
  /** Of the line's first byte, counting line breaks inside quotes, as an editor does. */
  lineNumber = 1;
  private readonly gathered = new ByteWriter(1024);
  private breaksInLine = 0;
  private isQuoted = false;
  private isEscaped = false;
  private isAfterReturn = false;
  private endsLinesWithReturn = false;
  private reservedBytes = 0;
  private readonly delimiter: number;
  private readonly quote: number;
  private readonly escape: number;
  private readonly isSpecial = new Uint8Array(256);

  constructor(
    private readonly options: CopyOptions,
    private readonly memory: MemoryBudget,
  ) {
    const { isCsv, delimiter, quote } = options;
    this.delimiter = delimiter.charCodeAt(0);
    this.quote = isCsv ? quote.charCodeAt(0) : NONE;
    // Where a quote is escaped by doubling it, leaving the quotes and entering them again does the same.
    this.escape = !isCsv ? BACKSLASH : options.escape === quote ? NONE : options.escape.charCodeAt(0);
    for (const byte of [LF, CR, this.delimiter, this.quote, this.escape]) if (byte !== NONE) this.isSpecial[byte] = 1;
  }

  get lineBytes(): number {
    return this.line.end - this.line.start;
  }

  /**
   * Reads until the line is complete or the bytes run out, and gives the place of the first byte not read.
   * The bytes must not change afterwards.
   */
  read(bytes: Buffer, start: number, end: number): number {
    if (this.isAfterReturn) return this.endAtReturn(bytes[start] === LF) ? start + 1 : start;
    const { isSpecial, fieldEnds } = this;
    const offset = this.lineBytes - start;
    for (let at = start; at < end; at++) {
      const from = at;
      let bits = 0;
      for (; at < end; at++) {
        const ordinary = bytes[at];
        if (isSpecial[ordinary] !== 0) break;
        bits |= ordinary | (ordinary - 1);
      }
      if (bits & 0x80) this.isAscii = false;
      if (at > from) this.isEscaped = false;
      if (at === end) break;
      const byte = bytes[at];
      if (this.isEscaped || this.isQuoted) {
        this.readProtected(byte);
      } else if (byte === this.delimiter) {
        if (this.fieldCount <= LIMITS.tableColumns) fieldEnds[this.fieldCount++] = offset + at;
      } else if (byte === LF || byte === CR) {
        this.append(bytes, start, at);
        if (byte === CR) this.isAfterReturn = true;
        else this.complete();
        return at + 1;
      } else {
        this.hasEscapes = true;
        this.isQuoted = byte === this.quote;
        this.isEscaped = !this.options.isCsv;
      }
    }
    this.append(bytes, start, end);
    return end;
  }

  /** At the end of the stream, completes a last line that has no line break. */
  finish(): void {
    if (this.isQuoted) throw badFormat('unterminated CSV quoted field');
    if (this.lineBytes > 0 || this.isAfterReturn) this.complete();
  }

  startLine(): void {
    this.lineNumber += 1 + this.breaksInLine;
    this.breaksInLine = 0;
    this.line.start = this.line.end = 0;
    this.fieldCount = 0;
    this.isAscii = true;
    this.hasEscapes = false;
    this.isComplete = false;
  }

  private readProtected(byte: number): void {
    if (byte === LF) this.breaksInLine++;
    if (this.isEscaped) this.isEscaped = false;
    else if (byte === this.escape) this.isEscaped = true;
    else if (byte === this.quote) this.isQuoted = false;
  }

  /** A lone carriage return ends lines only if it ended the first. */
  private endAtReturn(hasLineFeed: boolean): boolean {
    this.endsLinesWithReturn ||= !hasLineFeed && this.lineNumber === 1;
    if (!hasLineFeed && !this.endsLinesWithReturn) {
      throw this.options.isCsv
        ? badFormat('unquoted carriage return found in data', 'Use quoted CSV field to represent carriage return.')
        : badFormat('literal carriage return found in data', 'Use "\\r" to represent carriage return.');
    }
    this.complete();
    return hasLineFeed;
  }

  private complete(): void {
    this.fieldEnds[this.fieldCount++] = this.lineBytes;
    this.isAfterReturn = false;
    this.isComplete = true;
  }

  private append(bytes: Buffer, start: number, end: number): void {
    const sizeBytes = this.lineBytes + end - start;
    if (sizeBytes > LIMITS.copyLineBytes) {
      const hint = this.isQuoted ? 'A quote may have been left open.' : undefined;
      throw overLimit('the size of a line in bytes', sizeBytes, LIMITS.copyLineBytes, hint);
    }
    if (sizeBytes > this.reservedBytes) {
      this.memory.reserve(COPIES_OF_A_LINE * (sizeBytes - this.reservedBytes));
      this.reservedBytes = sizeBytes;
    }
    const { line, gathered } = this;
    if (line.start === line.end) {
      line.bytes = bytes;
      line.start = start;
      line.end = end;
      return;
    }
    if (line.bytes !== gathered.bytes) gathered.reset().span(line);
    gathered.span({ bytes, start, end });
    line.bytes = gathered.bytes;
    line.start = 0;
    line.end = gathered.end;
  }
}
