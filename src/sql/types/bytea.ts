import { type ByteWriter, copyOf, spanOf } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { chargeSteps, sliceOver, spend, type Task } from '../../base/task.ts';
import { spendOnText } from './string.ts';
import type { Datum, FormatContext, Type } from './type.ts';
import { checkValueSize, invalidParameter } from './value-errors.ts';

const BACKSLASH = 0x5c;

function hexDigit(text: string, at: number): number {
  if (at === text.length) throw invalidParameter('invalid hexadecimal data: odd number of digits');
  const code = text.charCodeAt(at);
  if (code >= 0x30 && code <= 0x39) return code - 0x30;
  if ((code | 0x20) >= 0x61 && (code | 0x20) <= 0x66) return (code | 0x20) - 0x57;
  throw invalidParameter(`invalid hexadecimal digit: "${String.fromCodePoint(text.codePointAt(at) as number)}"`);
}

/** Node widens all that it is given to two bytes a character. */
const HEX_PIECE = 64 * 1024;

export function decodeHex(text: string): Buffer {
  spend(text.length >> 5);
  const bytes = Buffer.allocUnsafe(text.length >> 1);
  // Node stops at the first pair that is not hex, and reads only the low byte of each character.
  let end = 0;
  for (let at = 0; at < text.length && at === end * 2; at += HEX_PIECE) {
    const piece = text.slice(at, at + HEX_PIECE);
    if (Buffer.byteLength(piece) === piece.length) end += bytes.write(piece, end, 'hex');
  }
  for (let at = end * 2; at < text.length; ) {
    const code = text.charCodeAt(at);
    if (code === 0x20 || code === 0x09 || code === 0x0a || code === 0x0d) at++;
    else bytes[end++] = hexDigit(text, at++) * 16 + hexDigit(text, at++);
  }
  return bytes.subarray(0, end);
}

/** The older notation, in which `\\` is a backslash and `\ooo` any byte. */
export function decodeEscapes(text: string): Buffer {
  spend(text.length >> 5);
  const bytes = Buffer.from(text);
  let end = bytes.indexOf(BACKSLASH);
  if (end < 0) return bytes;
  const isDigit = (at: number, max: number): boolean => bytes[at] >= 0x30 && bytes[at] <= 0x30 + max;
  for (let at = end; at < bytes.length; ) {
    if (bytes[at] !== BACKSLASH) bytes[end++] = bytes[at++];
    else if (bytes[at + 1] === BACKSLASH) {
      bytes[end++] = BACKSLASH;
      at += 2;
    } else if (isDigit(at + 1, 3) && isDigit(at + 2, 7) && isDigit(at + 3, 7)) {
      bytes[end++] = ((bytes[at + 1] & 7) << 6) | ((bytes[at + 2] & 7) << 3) | (bytes[at + 3] & 7);
      at += 4;
    } else throw new SqlError(SqlState.invalidTextRepresentation, 'invalid input syntax for type bytea');
  }
  return bytes.subarray(0, end);
}

const isPrintable = (byte: number): boolean => byte >= 0x20 && byte <= 0x7e;

function formatEscaped(value: Buffer): string {
  chargeSteps(4 * value.length);
  let length = 0;
  for (let at = 0; at < value.length; at++) length += value[at] === BACKSLASH ? 2 : isPrintable(value[at]) ? 1 : 4;
  checkValueSize(length);
  const text = Buffer.allocUnsafe(length);
  for (let at = 0, end = 0; at < value.length; at++) {
    const byte = value[at];
    if (byte === BACKSLASH || !isPrintable(byte)) text[end++] = BACKSLASH;
    if (isPrintable(byte)) text[end++] = byte;
    else for (let shift = 6; shift >= 0; shift -= 3) text[end++] = 0x30 + ((byte >> shift) & 7);
  }
  return text.toString('latin1');
}

const ESCAPED_PIECE = 16 * 1024;

/** Whether `formatLongBytea` must write the value, since one call could not. */
export function isLongBytea(type: Type, value: Datum, context: FormatContext): value is Buffer {
  return type === bytea && (value as Buffer).length > ESCAPED_PIECE && context.styles.bytea === 'escape';
}

export function* formatLongBytea(value: Buffer): Task<string> {
  let text = '';
  for (let at = 0; at < value.length; at += ESCAPED_PIECE) {
    text += formatEscaped(value.subarray(at, at + ESCAPED_PIECE));
    if (sliceOver(0)) yield;
  }
  return text;
}

/** A zero byte ends the key, so bytes 0 and 1 are written as 1 1 and 1 2. */
function writeKey(value: Buffer, out: ByteWriter): void {
  spend(value.length >> 5);
  out.ensure(value.length * 2 + 1);
  const { bytes } = out;
  let { end } = out;
  for (let at = 0; at < value.length; at++) {
    const byte = value[at];
    if (byte <= 1) bytes[end++] = 1;
    bytes[end++] = byte <= 1 ? byte + 1 : byte;
  }
  bytes[end] = 0;
  out.end = end + 1;
}

export const bytea: Type<Buffer> = {
  oid: 17,
  name: 'bytea',
  sqlName: 'bytea',
  category: 'U',
  preferred: false,
  length: -1,
  order: { compare: Buffer.compare, writeKey },
  parse: (text) => (text.startsWith('\\x') ? decodeHex(text.slice(2)) : decodeEscapes(text)),
  format(value, { styles }) {
    if (styles.bytea === 'escape') return formatEscaped(value);
    spendOnText(value.length * 2);
    return `\\x${value.toString('hex')}`;
  },
  receive: (bytes) => Buffer.from(bytes),
  send: (value, out) => out.span(spanOf(value)),
  write(value, out) {
    out.varint(value.length);
    out.span(spanOf(value));
  },
  read(reader) {
    const length = reader.varint();
    reader.at += length;
    return copyOf({ bytes: reader.bytes, start: reader.at - length, end: reader.at });
  },
  skip(reader) {
    const length = reader.varint();
    reader.at += length;
  },
};
