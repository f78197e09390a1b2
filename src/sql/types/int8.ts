// 64-bit integers: their canonical form, exact arithmetic, and their bytes.

import type { ByteReader, ByteWriter } from '../../base/bytes.ts';
import { ABBREVIATIONS, type Int8, type Order } from './type.ts';

const MAX_SAFE = BigInt(Number.MAX_SAFE_INTEGER);
const MIN_SAFE = -MAX_SAFE;
const WORD = 2 ** 32;
export const INT8_MAX = 2n ** 63n - 1n;
export const INT8_MIN = -(2n ** 63n);

/** The canonical form of an integer of any size. It does not check the range. */
export function narrow(value: bigint): Int8 {
  return value >= MIN_SAFE && value <= MAX_SAFE ? Number(value) : value;
}

export function fitsInt8(value: Int8): boolean {
  return typeof value === 'number' || (value >= INT8_MIN && value <= INT8_MAX);
}

// These three are exact at any size, and leave the range to their caller.

export function addExact(a: Int8, b: Int8): Int8 {
  if (typeof a === 'number' && typeof b === 'number' && Number.isSafeInteger(a + b)) return a + b;
  return narrow(BigInt(a) + BigInt(b));
}

export function subtractExact(a: Int8, b: Int8): Int8 {
  if (typeof a === 'number' && typeof b === 'number' && Number.isSafeInteger(a - b)) return a - b;
  return narrow(BigInt(a) - BigInt(b));
}

export function multiplyExact(a: Int8, b: Int8): Int8 {
  // Adding zero turns -0 into 0.
  if (typeof a === 'number' && typeof b === 'number' && Number.isSafeInteger(a * b)) return a * b + 0;
  return narrow(BigInt(a) * BigInt(b));
}

/** The wire protocol's eight bytes. */
export function sendInt8(value: Int8, out: ByteWriter): void {
  if (typeof value === 'number') {
    out.int32(Math.floor(value / WORD));
    out.int32(value);
    return;
  }
  out.ensure(8);
  out.end = out.bytes.writeBigInt64BE(value, out.end);
}

export function receiveInt8(bytes: Buffer, at = 0): Int8 {
  const value = bytes.readInt32BE(at) * WORD + bytes.readUInt32BE(at + 4);
  return Number.isSafeInteger(value) ? value : bytes.readBigInt64BE(at);
}

// One form serves for keys and rows. Its first byte says what follows:
//   0..7      8..1 bytes of a negative number, in two's complement
//   8..247    nothing: the byte itself stands for -16..223
//   248..255  1..8 bytes of a positive number
const FIRST_INLINE = 8;
const LAST_INLINE = 247;
const INLINE_ZERO = 24;

export function writeInt8(value: Int8, out: ByteWriter): void {
  if (typeof value === 'bigint') {
    writeBigint(value, out);
    return;
  }
  const inline = value + INLINE_ZERO;
  if (inline >= FIRST_INLINE && inline <= LAST_INLINE) {
    out.uint8(inline);
    return;
  }
  const magnitude = value < 0 ? -value - 1 : value;
  const high = Math.floor(magnitude / WORD);
  const length = high === 0 ? 4 - (Math.clz32(magnitude) >> 3) : 8 - (Math.clz32(high) >> 3);
  const flip = value < 0 ? -1 : 0;
  out.ensure(length + 1);
  const { bytes } = out;
  bytes[out.end++] = value < 0 ? FIRST_INLINE - length : LAST_INLINE + length;
  for (let i = length - 1; i >= 0; i--)
    bytes[out.end++] = (i < 4 ? magnitude >>> (8 * i) : high >>> (8 * i - 32)) ^ flip;
}

function writeBigint(value: bigint, out: ByteWriter): void {
  const length = BigInt.asIntN(57, value) === value ? 7 : 8;
  out.uint8(value < 0n ? FIRST_INLINE - length : LAST_INLINE + length);
  for (let i = length - 1; i >= 0; i--) out.uint8(Number((value >> BigInt(8 * i)) & 0xffn));
}

function lengthAfter(first: number): number {
  if (first > LAST_INLINE) return first - LAST_INLINE;
  return first < FIRST_INLINE ? FIRST_INLINE - first : 0;
}

export function readInt8(reader: ByteReader): Int8 {
  const { bytes } = reader;
  const first = bytes[reader.at++];
  if (first >= FIRST_INLINE && first <= LAST_INLINE) return first - INLINE_ZERO;
  const start = reader.at;
  const end = start + lengthAfter(first);
  reader.at = end;
  let value = first < FIRST_INLINE ? -1 : 0;
  for (let i = start; i < end; i++) value = value * 256 + bytes[i];
  if (end - start < 7 || Number.isSafeInteger(value)) return value;
  let exact = first < FIRST_INLINE ? -1n : 0n;
  for (let i = start; i < end; i++) exact = exact * 256n + BigInt(bytes[i]);
  return narrow(exact);
}

export function skipInt8(reader: ByteReader): void {
  reader.at += 1 + lengthAfter(reader.bytes[reader.at]);
}

export function compareInt8(a: Int8, b: Int8): number {
  if (a < b) return -1;
  return a > b ? 1 : 0;
}

function abbreviateInt8(value: Int8): number {
  return Math.max(0, Math.min(ABBREVIATIONS - 1, Number(value) + ABBREVIATIONS / 2));
}

/** Shared by the integers of every width. Any other type needs an Order of its own. */
export const integerOrder: Order<Int8> = { compare: compareInt8, writeKey: writeInt8, abbreviate: abbreviateInt8 };

/** The stored form, to spread into a Type. */
export const int8Storage = { write: writeInt8, read: readInt8, skip: skipInt8 };
