import { isUtf8 } from 'node:buffer';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { atOnce, sliceOver, type Task } from '../../base/task.ts';
import { decodeUtf8 } from '../../sql/types/string.ts';
import type { FormatContext } from '../../sql/types/type.ts';

const PIECE_BYTES = LIMITS.connectionBufferBytes;
/** Up to this length, joining characters beats the call into Node's native code. */
const JOINED_BYTES = 8;
const KEPT_NAMES = 64;
const KEPT_NAME_BYTES = 64;

export function violation(message: string): SqlError {
  return new SqlError(SqlState.protocolViolation, message);
}

/** Reads the fields of one client message, checking every bound. */
export class MessageReader {
  bytes: Buffer = Buffer.alloc(0);
  at = 0;
  end = 0;
  /** Says how text is encoded. Until the login is over it is UTF-8. */
  client: FormatContext | undefined = undefined;
  /** By a hash of their bytes. Decoding a statement's name anew, and hashing that, took a tenth of a point read. */
  private names: string[] | undefined = undefined;

  open(bytes: Buffer, start: number, end: number): this {
    this.bytes = bytes;
    this.at = start;
    this.end = end;
    return this;
  }

  /** Passes over `count` bytes and returns where they start. */
  take(count: number): number {
    if (count < 0 || count > this.end - this.at) throw violation('insufficient data left in message');
    this.at += count;
    return this.at - count;
  }

  uint8(): number {
    return this.bytes[this.take(1)];
  }

  uint16(): number {
    const at = this.take(2);
    return (this.bytes[at] << 8) | this.bytes[at + 1];
  }

  int32(): number {
    return int32At(this.bytes, this.take(4));
  }

  text(length: number): string {
    const start = this.take(length);
    if (length > PIECE_BYTES) throw violation('a name in the message is too long');
    const short = length <= JOINED_BYTES ? this.plainText(start, this.at) : undefined;
    if (short !== undefined) return short;
    const converter = this.client?.converter;
    if (converter) return atOnce(converter.decode(this.bytes.subarray(start, this.at)));
    const text = this.bytes.toString('utf8', start, this.at);
    // Decoding turns bad bytes into U+FFFD, so text without one needs no second look.
    if (text.includes('\0') || (text.includes('\ufffd') && !isUtf8(this.bytes.subarray(start, this.at)))) {
      throw new SqlError(SqlState.characterNotInRepertoire, 'invalid byte sequence for encoding "UTF8"');
    }
    return text;
  }

  /** Whether what is left may hold a text that only `longText` or `longString` reads. */
  get isLong(): boolean {
    return this.end - this.at > PIECE_BYTES;
  }

  *longText(length: number): Task<string> {
    if (length <= PIECE_BYTES) return this.text(length);
    const { bytes } = this;
    const converter = this.client?.converter;
    if (converter) return yield* converter.decode(bytes.subarray(this.take(length), this.at));
    const pieces: string[] = [];
    for (let start = this.take(length), end = start; start < this.at; start = end) {
      end = Math.min(this.at, start + PIECE_BYTES);
      // A character has at most three bytes after its first.
      for (let extra = 0; extra < 3 && end < this.at && (bytes[end] & 0xc0) === 0x80; extra++) end++;
      pieces.push(decodeUtf8(bytes.subarray(start, end)));
      if (sliceOver(PIECE_BYTES >> 6)) yield;
    }
    const text = pieces.join('');
    if (sliceOver(length >> 7)) yield;
    return text;
  }

  /** Text that ends at a zero byte. */
  string(): string {
    const length = this.stringLength();
    const text = length === 0 ? '' : this.text(length);
    this.at++;
    return text;
  }

  /** A `string` that is likely to come again. */
  name(): string {
    const { bytes, at: start } = this;
    const limit = Math.min(this.end, start + KEPT_NAME_BYTES);
    let end = start;
    let hash = 0;
    for (; end < limit && bytes[end] !== 0; end++) hash = (hash * 31 + bytes[end]) | 0;
    if (end === start || end === limit) return this.string();
    this.names ??= new Array<string>(KEPT_NAMES).fill('');
    const slot = (hash ^ (hash >> 6)) & (KEPT_NAMES - 1);
    if (this.spells(this.names[slot], start, end)) this.at = end + 1;
    else this.names[slot] = this.string();
    return this.names[slot];
  }

  *longString(): Task<string> {
    const text = yield* this.longText(this.stringLength());
    this.at++;
    return text;
  }

  /** Undefined unless the bytes are ASCII, and not zero. */
  private plainText(start: number, end: number): string | undefined {
    let text = '';
    for (let at = start; at < end; at++) {
      const byte = this.bytes[at];
      if (byte === 0 || byte >= 0x80) return undefined;
      text += String.fromCharCode(byte);
    }
    return text;
  }

  private spells(text: string, start: number, end: number): boolean {
    if (text.length !== end - start) return false;
    for (let at = start; at < end; at++) {
      const byte = this.bytes[at];
      if (byte >= 0x80 || byte !== text.charCodeAt(at - start)) return false;
    }
    return true;
  }

  private stringLength(): number {
    const zero = this.bytes[this.at] === 0 ? this.at : this.bytes.indexOf(0, this.at);
    if (zero < 0 || zero >= this.end) throw violation('invalid string in message');
    return zero - this.at;
  }

  finish(): void {
    if (this.at !== this.end) throw violation('invalid message format');
  }
}

export function int32At(bytes: Buffer, at: number): number {
  return (bytes[at] << 24) | (bytes[at + 1] << 16) | (bytes[at + 2] << 8) | bytes[at + 3];
}
