import { INT8_MAX, INT8_MIN, int8Storage, integerOrder, narrow, receiveInt8, sendInt8 } from './int8.ts';
import { trimSpace } from './string.ts';
import type { Int8, Type } from './type.ts';
import { checkBinaryLength, invalidInput, outOfRange, quoted } from './value-errors.ts';

const SHORT_DECIMAL = /^-?\d{1,15}$/;
const INTEGER = /^[+-]?(?:\d(?:_?\d)*|0x(?:_?[\da-f])+|0o(?:_?[0-7])+|0b(?:_?[01])+)$/i;
/** Longer than any number that is in range, and short enough to convert at once. */
const LONGEST_INPUT = 4096;

/** An integer of any size in any of PostgreSQL's notations, or undefined if the text is not one. */
export function parseInteger(text: string): Int8 | undefined {
  if (SHORT_DECIMAL.test(text)) return Number(text) + 0;
  const trimmed = trimSpace(text);
  if (trimmed.length > LONGEST_INPUT || !INTEGER.test(trimmed)) return undefined;
  const magnitude = BigInt(trimmed.replace(/[_+-]/g, ''));
  return narrow(trimmed[0] === '-' ? -magnitude : magnitude);
}

function parseWithin(text: string, sqlName: string, min: Int8, max: Int8): Int8 {
  const value = parseInteger(text);
  if (value === undefined) throw invalidInput(sqlName, text);
  if (value < min || value > max) throw outOfRange(`value ${quoted(text)} is out of range for type ${sqlName}`);
  return value;
}

const integer = { category: 'N', preferred: false, order: integerOrder, format: String, ...int8Storage } as const;

export const int2: Type<Int8> = {
  ...integer,
  oid: 21,
  name: 'int2',
  sqlName: 'smallint',
  length: 2,
  parse: (text) => parseWithin(text, 'smallint', -0x8000, 0x7fff),
  receive(bytes) {
    checkBinaryLength(bytes, 2);
    return bytes.readInt16BE(0);
  },
  send: (value, out) => out.int16(value as number),
};

export const int4: Type<Int8> = {
  ...integer,
  oid: 23,
  name: 'int4',
  sqlName: 'integer',
  length: 4,
  parse: (text) => parseWithin(text, 'integer', -0x80000000, 0x7fffffff),
  receive(bytes) {
    checkBinaryLength(bytes, 4);
    return bytes.readInt32BE(0);
  },
  send: (value, out) => out.int32(value as number),
};

export const int8: Type<Int8> = {
  ...integer,
  oid: 20,
  name: 'int8',
  sqlName: 'bigint',
  length: 8,
  parse: (text) => parseWithin(text, 'bigint', INT8_MIN, INT8_MAX),
  receive(bytes) {
    checkBinaryLength(bytes, 8);
    return receiveInt8(bytes);
  },
  send: sendInt8,
};

export const oid: Type<Int8> = {
  ...int4,
  oid: 26,
  name: 'oid',
  sqlName: 'oid',
  preferred: true,
  parse: (text) => Number(parseWithin(text, 'oid', -0x80000000, 0xffffffff)) >>> 0,
  receive: (bytes) => Number(int4.receive(bytes)) >>> 0,
};

// Each gives its argument back if that is in range.

export function checkInt2(value: Int8): number {
  if (typeof value === 'number' && (value << 16) >> 16 === value) return value | 0;
  throw outOfRange('smallint out of range');
}

export function checkInt4(value: Int8): number {
  if (typeof value === 'number' && (value | 0) === value) return value | 0;
  throw outOfRange('integer out of range');
}

export function checkInt8(value: Int8): Int8 {
  if (typeof value === 'number' || (value >= INT8_MIN && value <= INT8_MAX)) return value;
  throw outOfRange('bigint out of range');
}
