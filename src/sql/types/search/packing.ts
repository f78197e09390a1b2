// What the types share that hold a list or tree packed into one string.

import { ByteWriter, compareSpans } from '../../../base/bytes.ts';
import { SqlError, SqlState } from '../../../base/errors.ts';
import { decodeUtf8, textStorage } from '../string.ts';
import type { Order, Type } from '../type.ts';

export function packedType(oid: number, name: string): Omit<Type<string>, 'parse' | 'format' | 'receive' | 'send'> {
  return { oid, name, sqlName: name, category: 'U', preferred: false, length: -1, ...textStorage };
}

export function orderByKey(writeKey: Order<string>['writeKey']): Order<string> {
  const keyOf = (value: string): ByteWriter => {
    const out = new ByteWriter();
    writeKey(value, out);
    return out;
  };
  return { writeKey, compare: (a, b) => (a === b ? 0 : compareSpans(keyOf(a), keyOf(b))) };
}

/** For an argument that is usually the same in every row. */
export function keepingLast<Result>(unpack: (packed: string) => Result): (packed: string) => Result {
  let last: { readonly packed: string; readonly result: Result } | undefined;
  return (packed) => {
    if (last?.packed !== packed) last = { packed, result: unpack(packed) };
    return last.result;
  };
}

/** Reads a client's binary value, of which no length can be trusted. */
export class BinaryInput {
  private at = 0;

  constructor(private readonly bytes: Buffer) {}

  uint(sizeBytes: number): number {
    return this.take(sizeBytes).readUIntBE(0, sizeBytes);
  }

  int32(): number {
    return this.uint(4) | 0;
  }

  text(sizeBytes: number): string {
    return decodeUtf8(this.take(sizeBytes));
  }

  terminatedText(): string {
    const text = this.text(this.bytes.indexOf(0, this.at) - this.at);
    this.at++;
    return text;
  }

  finish<Result>(result: Result): Result {
    if (this.at === this.bytes.length) return result;
    throw new SqlError(SqlState.invalidBinaryRepresentation, 'incorrect binary data format');
  }

  private take(sizeBytes: number): Buffer {
    if (sizeBytes < 0 || sizeBytes > this.bytes.length - this.at)
      throw new SqlError(SqlState.protocolViolation, 'insufficient data left in message');
    this.at += sizeBytes;
    return this.bytes.subarray(this.at - sizeBytes, this.at);
  }
}

export function syntaxError(message: string, detail?: string): SqlError {
  return new SqlError(SqlState.syntaxError, message, { detail });
}

export function tooLarge(message: string, detail?: string): SqlError {
  return new SqlError(SqlState.programLimitExceeded, message, { detail });
}

export function isSpace(character: string | undefined): boolean {
  return character === ' ' || (character !== undefined && character >= '\t' && character <= '\r');
}
