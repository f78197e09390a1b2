// Functions on bytea, digests, and the encodings between bytes and text.

import { createHash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { SqlError, SqlState } from '../../../base/errors.ts';
import { chargeSteps, sliceOver, spend, type Task, Work } from '../../../base/task.ts';
import { decodeEscapes, decodeHex } from '../../types/bytea.ts';
import { checkInt4 } from '../../types/integer.ts';
import { Types } from '../../types/registry/builtin.ts';
import { spendOnText } from '../../types/string.ts';
import { checkValueSize, invalidParameter, quoted } from '../../types/value-errors.ts';
import { type CallFrame, type Library, scalar, shortOrPausing } from '../routine.ts';
import { lower } from './case.ts';
import { find, replaceAll } from './search.ts';
import { substringRange, TRIM_SIDES, trim } from './text.ts';

const { bytea, text, int4, int8 } = Types;
const BASE64_LINE_BYTES = 57;

function encodeBase64(bytes: Buffer): string {
  chargeSteps(2 * bytes.length);
  const lines: string[] = [];
  // A full last line is followed by an empty one, as in PostgreSQL.
  for (let at = 0; at <= bytes.length; at += BASE64_LINE_BYTES) {
    lines.push(bytes.toString('base64', at, at + BASE64_LINE_BYTES));
  }
  return lines.join('\n');
}

function decodeBase64(encoded: string): Buffer {
  chargeSteps(encoded.length);
  const symbols = ['\n', '\r', '\t', ' '].reduce((rest, space) => replaceAll(rest, space, ''), encoded);
  const stray = /[^A-Za-z0-9+/=]/u.exec(symbols);
  if (stray) throw invalidParameter(`invalid symbol "${stray[0]}" found while decoding base64 sequence`);
  const padding = symbols.indexOf('=');
  if (padding >= 0 && padding % 4 < 2) throw invalidParameter('unexpected "=" while decoding base64 sequence');
  if (symbols.length % 4 !== 0 || (padding >= 0 && !/^==?$/.test(symbols.slice(padding)))) {
    throw invalidParameter('invalid base64 end sequence');
  }
  return Buffer.from(symbols, 'base64');
}

function encodeEscapes(bytes: Buffer): string {
  chargeSteps(32 * bytes.length);
  return bytes
    .toString('latin1')
    .replace(/[\0\\\x80-\xff]/g, (byte) =>
      byte === '\\' ? '\\\\' : `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`,
    );
}

function encodeHex(bytes: Buffer): string {
  checkValueSize(2 * bytes.length);
  spendOnText(2 * bytes.length);
  return bytes.toString('hex');
}

interface Encoding {
  encode(bytes: Buffer): string;
  decode(encoded: string): Buffer;
}

const ENCODINGS = new Map<string, Encoding>([
  ['hex', { encode: encodeHex, decode: decodeHex }],
  ['base64', { encode: encodeBase64, decode: decodeBase64 }],
  ['escape', { encode: encodeEscapes, decode: decodeEscapes }],
]);

function encodingOf(format: string): Encoding {
  const encoding = ENCODINGS.get(lower(format));
  if (!encoding) throw invalidParameter(`unrecognized encoding: ${quoted(format)}`);
  return encoding;
}

function digest(algorithm: string, data: Buffer | string): Buffer {
  spend(10 + (data.length >> 4));
  return createHash(algorithm).update(data).digest();
}

function substring(_: CallFrame, bytes: Buffer, start: number, length = Infinity): Buffer {
  const [skipped, kept] = substringRange(start, length);
  return copy(bytes.subarray(skipped, skipped + kept));
}

function copy(bytes: Buffer): Buffer {
  spendOnText(bytes.length);
  return Buffer.from(bytes);
}

/** One character for each byte, so that the text functions serve for bytes too. */
function asText(bytes: Buffer): string {
  spendOnText(bytes.length);
  return bytes.toString('latin1');
}

function checkIndex(bytes: Buffer, index: number): number {
  if (index >= 0 && index < bytes.length) return index;
  throw new SqlError(SqlState.arraySubscriptError, `index ${index} out of valid range, 0..${bytes.length - 1}`);
}

function concatenate(_: CallFrame, a: Buffer, b: Buffer): Buffer {
  checkValueSize(a.length + b.length);
  spendOnText(a.length + b.length);
  return Buffer.concat([a, b]);
}

function overlay(context: CallFrame, bytes: Buffer, insert: Buffer, start: number, length = insert.length): Buffer {
  const head = concatenate(context, substring(context, bytes, 1, start - 1), insert);
  return concatenate(context, head, substring(context, bytes, checkInt4(start + length)));
}

const CASTAGNOLI = Int32Array.from({ length: 256 }, (_, byte) => {
  let remainder = byte;
  for (let bit = 0; bit < 8; bit++) remainder = (remainder >>> 1) ^ (remainder & 1 ? 0x82f63b78 : 0);
  return remainder;
});

function* crc32c(_: unknown, bytes: Buffer): Task<number> {
  let remainder = -1;
  for (let at = 0; at < bytes.length; at++) {
    remainder = CASTAGNOLI[(remainder ^ bytes[at]) & 0xff] ^ (remainder >>> 8);
    if (at % 1024 === 1023 && sliceOver(64)) yield;
  }
  return ~remainder >>> 0;
}

export const binaryFunctions: Library = {
  operators: [scalar('||', [bytea, bytea], bytea, concatenate)],
  functions: [
    ...['length', 'octet_length'].map((length) => scalar(length, [bytea], int4, (_, bytes: Buffer) => bytes.length)),
    scalar('bit_length', [bytea], int4, (_, bytes: Buffer) => 8 * bytes.length),
    ...['substring', 'substr'].flatMap((cut) => [
      scalar(cut, [bytea, int4], bytea, substring),
      scalar(cut, [bytea, int4, int4], bytea, substring),
    ]),
    ...TRIM_SIDES.map((side) =>
      scalar(side, [bytea, bytea], bytea, (_, bytes: Buffer, trimmed: Buffer) =>
        Buffer.from(trim(asText(bytes), asText(trimmed), side), 'latin1'),
      ),
    ),
    scalar(
      'position',
      [bytea, bytea],
      int4,
      (_, bytes: Buffer, needle: Buffer) => find(asText(bytes), asText(needle), 0, new Work()) + 1,
    ),
    scalar('overlay', [bytea, bytea, int4], bytea, overlay),
    scalar('overlay', [bytea, bytea, int4, int4], bytea, overlay),
    scalar('reverse', [bytea], bytea, (_, bytes: Buffer) => copy(bytes).reverse()),
    scalar('get_byte', [bytea, int4], int4, (_, bytes: Buffer, index: number) => bytes[checkIndex(bytes, index)]),
    scalar('set_byte', [bytea, int4, int4], bytea, (_, bytes: Buffer, index: number, byte: number) =>
      copy(bytes).fill(byte, checkIndex(bytes, index), index + 1),
    ),
    scalar('encode', [bytea, text], text, (_, bytes: Buffer, format: string) => encodingOf(format).encode(bytes)),
    scalar('decode', [text, text], bytea, (_, encoded: string, format: string) => encodingOf(format).decode(encoded)),
    ...[text, bytea].map((type) =>
      scalar('md5', [type], text, (_, data: Buffer | string) => digest('md5', data).toString('hex')),
    ),
    ...['sha224', 'sha256', 'sha384', 'sha512'].map((algorithm) =>
      scalar(algorithm, [bytea], bytea, (_, bytes: Buffer) => digest(algorithm, bytes)),
    ),
    shortOrPausing('crc32c', [bytea], int8, crc32c),
    scalar('crc32', [bytea], int8, (_, bytes: Buffer) => {
      spendOnText(bytes.length);
      return crc32(bytes);
    }),
  ],
};
