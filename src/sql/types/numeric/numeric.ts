// The type numeric: its modifier, and its binary, stored and key forms.

import type { ByteReader, ByteWriter } from '../../../base/bytes.ts';
import { SqlError, SqlState } from '../../../base/errors.ts';
import { LIMITS } from '../../../base/limits.ts';
import { fitsInt8, narrow, readInt8, skipInt8, writeInt8 } from '../int8.ts';
import { readText, skipText, writeText } from '../string.ts';
import type { Modifier, Type } from '../type.ts';
import { checkBinaryLength, invalidParameter } from '../value-errors.ts';
import { Decimal, numericOverflow } from './decimal.ts';

const MAX_PRECISION = 1000;
const TYPMOD_HEADER = 4;

function decodeTypmod(typmod: number): { precision: number; scale: number } {
  const bits = typmod - TYPMOD_HEADER;
  // The scale is eleven bits with a sign.
  return { precision: bits >> 16, scale: (bits << 21) >> 21 };
}

function fieldOverflow(precision: number, scale: number, rule: string): SqlError {
  return new SqlError(SqlState.numericValueOutOfRange, 'numeric field overflow', {
    detail: `A field with precision ${precision}, scale ${scale} ${rule}.`,
  });
}

export function fitPrecision(value: Decimal, precision: number, scale: number): Decimal {
  if (!value.isFinite) throw fieldOverflow(precision, scale, 'cannot hold an infinite value');
  const rounded = value.round(scale);
  if (rounded.hasAtMostDigits(precision - Math.min(scale, 0))) return rounded;
  const bound = precision === scale ? '1' : `10^${precision - scale}`;
  throw fieldOverflow(precision, scale, `must round to an absolute value less than ${bound}`);
}

const modifier: Modifier<Decimal> = {
  encode(args) {
    if (args.length < 1 || args.length > 2) throw invalidParameter('invalid NUMERIC type modifier');
    const [precision, scale = 0] = args;
    if (precision < 1 || precision > MAX_PRECISION) {
      throw invalidParameter(`NUMERIC precision ${precision} must be between 1 and ${MAX_PRECISION}`);
    }
    if (Math.abs(scale) > MAX_PRECISION) {
      throw invalidParameter(`NUMERIC scale ${scale} must be between -${MAX_PRECISION} and ${MAX_PRECISION}`);
    }
    return ((precision << 16) | (scale & 0x7ff)) + TYPMOD_HEADER;
  },
  describe(typmod) {
    const { precision, scale } = decodeTypmod(typmod);
    return `numeric(${precision},${scale})`;
  },
  apply(value, typmod) {
    if (typmod < TYPMOD_HEADER || value.isNaN) return value;
    const { precision, scale } = decodeTypmod(typmod);
    return fitPrecision(value, precision, scale);
  },
};

// Binary: the count of base-10000 digits, the power of the first, a sign word, the scale, then the digits.
const POSITIVE = 0;
const NEGATIVE = 0x4000;
const NAN = 0xc000;
const PLUS_INFINITY = 0xd000;
const MINUS_INFINITY = 0xf000;
const HEADER_BYTES = 8;

function signWord(value: Decimal): number {
  if (value.isFinite) return value.sign < 0 ? NEGATIVE : POSITIVE;
  if (value.isNaN) return NAN;
  return value.sign < 0 ? MINUS_INFINITY : PLUS_INFINITY;
}

function send(value: Decimal, out: ByteWriter): void {
  const groups: number[] = [];
  let weight = 0;
  if (value.isFinite && value.sign !== 0) {
    const digits = value.digits() + '0'.repeat(-value.scale & 3);
    for (let end = digits.length % 4 || 4; end <= digits.length; end += 4) {
      groups.push(Number(digits.slice(Math.max(end - 4, 0), end)));
    }
    weight = groups.length - Math.ceil(value.scale / 4) - 1;
    while (groups.at(-1) === 0) groups.pop();
  }
  for (const word of [groups.length, weight, signWord(value), value.scale, ...groups]) out.int16(word);
}

function invalidBinary(part: string): SqlError {
  return new SqlError(SqlState.invalidBinaryRepresentation, `invalid ${part} in external "numeric" value`);
}

function receive(bytes: Buffer): Decimal {
  const count = bytes.length < HEADER_BYTES ? 0 : bytes.readUInt16BE(0);
  checkBinaryLength(bytes, HEADER_BYTES + 2 * count);
  const sign = bytes.readUInt16BE(4);
  if (sign === NAN) return Decimal.NAN;
  if (sign === PLUS_INFINITY || sign === MINUS_INFINITY)
    return new Decimal(sign === PLUS_INFINITY ? Infinity : -Infinity, 0);
  if (sign !== POSITIVE && sign !== NEGATIVE) throw invalidBinary('sign');
  const scale = bytes.readUInt16BE(6);
  if (scale > 0x3fff) throw invalidBinary('scale');
  if (4 * (count - 2) > LIMITS.numericWholeDigits + LIMITS.numericScale) throw numericOverflow();
  let digits = sign === NEGATIVE ? '-0' : '0';
  for (let at = HEADER_BYTES; at < bytes.length; at += 2) {
    const group = bytes.readUInt16BE(at);
    if (group > 9999) throw invalidBinary('digit');
    digits += String(group).padStart(4, '0');
  }
  return Decimal.of(narrow(BigInt(digits)), 4 * (count - 1 - bytes.readInt16BE(2))).round(scale, 'truncate');
}

// Stored: a varint of twice the scale, then the coefficient as an int8. One more means that it follows as text.

function write(value: Decimal, out: ByteWriter): void {
  const isInt8 = value.isFinite && fitsInt8(value.coefficient);
  out.varint(value.scale * 2 + (isInt8 ? 0 : 1));
  if (isInt8) writeInt8(value.coefficient, out);
  else writeText(value.toString(), out);
}

function read(reader: ByteReader): Decimal {
  const header = reader.varint();
  return header & 1 ? Decimal.parse(readText(reader)) : new Decimal(readInt8(reader), header >> 1);
}

function skip(reader: ByteReader): void {
  if (reader.varint() & 1) skipText(reader);
  else skipInt8(reader);
}

const KeyClass = { minusInfinity: 1, negative: 2, zero: 3, positive: 4, plusInfinity: 5, nan: 6 } as const;

/** The class, then the exponent, then pairs of digits from 1 up, then 0. A negative value inverts all but its class. */
function writeKey(value: Decimal, out: ByteWriter): void {
  if (value.isNaN) out.uint8(KeyClass.nan);
  else if (!value.isFinite) out.uint8(value.sign < 0 ? KeyClass.minusInfinity : KeyClass.plusInfinity);
  else if (value.sign === 0) out.uint8(KeyClass.zero);
  else {
    out.uint8(value.sign < 0 ? KeyClass.negative : KeyClass.positive);
    const start = out.end;
    const digits = value.digits();
    writeInt8(digits.length - value.scale, out);
    let end = digits.length;
    while (digits[end - 1] === '0') end--;
    const digitAt = (at: number): number => (at < end ? digits.charCodeAt(at) - 0x30 : 0);
    for (let at = 0; at < end; at += 2) out.uint8(1 + 10 * digitAt(at) + digitAt(at + 1));
    out.uint8(0);
    if (value.sign < 0) for (let at = start; at < out.end; at++) out.bytes[at] ^= 0xff;
  }
}

export const numeric: Type<Decimal> = {
  oid: 1700,
  name: 'numeric',
  sqlName: 'numeric',
  category: 'N',
  preferred: false,
  length: -1,
  order: { compare: (a, b) => a.compare(b), writeKey },
  modifier,
  parse: Decimal.parse,
  format: (value) => value.toString(),
  receive,
  send,
  write,
  read,
  skip,
};
