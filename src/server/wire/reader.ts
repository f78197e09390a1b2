import { isUtf8 } from 'node:buffer';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { decodeUtf8 } from '../../sql/types/string.ts';

export function violation(message: string): SqlError {
  return new SqlError(SqlState.protocolViolation, message);
}

/** Reads the fields of one client message, checking every bound. */
export class MessageReader {
  bytes: Buffer = Buffer.alloc(0);
  at = 0;
  end = 0;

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
    if (length > LIMITS.connectionBufferBytes) return decodeUtf8(this.bytes.subarray(start, this.at));
    const text = this.bytes.toString('utf8', start, this.at);
    // Decoding turns bad bytes into U+FFFD, so text without one needs no second look.
    if (text.includes('\0') || (text.includes('\ufffd') && !isUtf8(this.bytes.subarray(start, this.at)))) {
      throw new SqlError(SqlState.characterNotInRepertoire, 'invalid byte sequence for encoding "UTF8"');
    }
    return text;
  }

  /** Text that ends at a zero byte. */
  string(): string {
    const zero = this.bytes[this.at] === 0 ? this.at : this.bytes.indexOf(0, this.at);
    if (zero < 0 || zero >= this.end) throw violation('invalid string in message');
    const text = zero === this.at ? '' : this.text(zero - this.at);
    this.at++;
    return text;
  }

  finish(): void {
    if (this.at !== this.end) throw violation('invalid message format');
  }
}

export function int32At(bytes: Buffer, at: number): number {
  return (bytes[at] << 24) | (bytes[at + 1] << 16) | (bytes[at + 2] << 8) | bytes[at + 3];
}
