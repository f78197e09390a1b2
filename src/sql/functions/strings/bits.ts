// Functions and operators of bit strings, and those that reach the single bits of a bytea.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { chargeSteps, spend, Work } from '../../../base/task.ts';
import { bit, bitsOfNumber, checkBitCount, numberOfBits, varbit } from '../../types/bit.ts';
import { narrow } from '../../types/int8.ts';
import { checkInt4 } from '../../types/integer.ts';
import { Types } from '../../types/registry/builtin.ts';
import { spendOnText } from '../../types/string.ts';
import type { Int8, Type } from '../../types/type.ts';
import { invalidParameter, outOfRange } from '../../types/value-errors.ts';
import { type CallFrame, type Cast, type Library, scalar } from '../routine.ts';
import { find } from './search.ts';
import { substringRange } from './text.ts';

const { int4, int8, bytea } = Types;

function bitwise(verb: string, combine: (a: bigint, b: bigint) => bigint): (a: string, b: string) => string {
  return (a, b) => {
    if (a.length === b.length) return bitsOfNumber(combine(numberOfBits(a), numberOfBits(b)), a.length);
    throw new SqlError(SqlState.stringDataLengthMismatch, `cannot ${verb} bit strings of different sizes`);
  };
}

/** Each with its operator and its aggregate. */
export const BIT_COMBINATIONS = [
  ['&', 'bit_and', bitwise('AND', (a, b) => a & b)],
  ['|', 'bit_or', bitwise('OR', (a, b) => a | b)],
  ['#', 'bit_xor', bitwise('XOR', (a, b) => a ^ b)],
] as const;

function shiftLeft(bits: string, places: number): string {
  const { length } = bits;
  spendOnText(length);
  return places >= 0 ? bits.slice(places).padEnd(length, '0') : bits.slice(0, places).padStart(length, '0');
}

function concatenate(...parts: string[]): string {
  checkBitCount(parts.reduce((count, part) => count + part.length, 0));
  return parts.join('');
}

function substring(_: CallFrame, bits: string, start: number, length = Infinity): string {
  const [skipped, kept] = substringRange(start, length);
  return bits.slice(skipped, skipped + kept);
}

function overlay(_: CallFrame, bits: string, insert: string, start: number, length = insert.length): string {
  substringRange(1, start - 1);
  return concatenate(bits.slice(0, start - 1), insert, bits.slice(Math.max(checkInt4(start + length) - 1, 0)));
}

function checkIndex(index: Int8, count: number, noun: string): number {
  if (index >= 0 && index < count) return index as number;
  throw new SqlError(
    SqlState.arraySubscriptError,
    `${noun} ${index} out of valid range${noun === 'index' ? `, 0..${count - 1}` : ` (0..${count - 1})`}`,
  );
}

function checkBit(value: number): number {
  if (value !== 0 && value !== 1) throw invalidParameter('new bit must be 0 or 1');
  return value;
}

function setBit(_: CallFrame, bits: string, index: number, value: number): string {
  checkIndex(index, bits.length, 'bit index');
  return concatenate(bits.slice(0, index), String(checkBit(value)), bits.slice(index + 1));
}

/** The bits of a bytea are counted from the low end of each byte. */
function setByteaBit(_: CallFrame, bytes: Buffer, index: Int8, value: number): Buffer {
  const at = checkIndex(index, 8 * bytes.length, 'index');
  spendOnText(bytes.length);
  const changed = Buffer.from(bytes);
  changed[at >> 3] = (bytes[at >> 3] & ~(1 << (at & 7))) | (checkBit(value) << (at & 7));
  return changed;
}

const ONES = Uint8Array.from({ length: 256 }, (_, byte) => byte.toString(2).replaceAll('0', '').length);

function countByteaOnes(_: CallFrame, bytes: Buffer): number {
  chargeSteps(bytes.length >> 2);
  let ones = 0;
  for (let i = 0; i < bytes.length; i++) ones += ONES[bytes[i]];
  return ones;
}

function countOnes(_: CallFrame, bits: string): number {
  spend(bits.length >> 4);
  let ones = 0;
  for (let i = 0; i < bits.length; i++) ones += bits.charCodeAt(i) & 1;
  return ones;
}

function integerCasts(integer: Type): Cast[] {
  const width = 8 * integer.length;
  const toInteger = (_: CallFrame, bits: string): Int8 => {
    if (bits.length > width) throw outOfRange(`${integer.sqlName} out of range`);
    return narrow(BigInt.asIntN(width, numberOfBits(bits)));
  };
  return [
    {
      from: integer,
      to: bit,
      context: 'explicit',
      takesTypmod: true,
      convert: (_, value: Int8) => bitsOfNumber(BigInt(value), 1),
    },
    { from: bit, to: integer, context: 'explicit', convert: toInteger },
  ];
}

export const bitFunctions: Library = {
  operators: [
    ...BIT_COMBINATIONS.map(([symbol, , combine]) =>
      scalar(symbol, [bit, bit], bit, (_, a: string, b: string) => combine(a, b)),
    ),
    scalar('~', [bit], bit, (_, bits: string) => bitsOfNumber(~numberOfBits(bits), bits.length)),
    scalar('<<', [bit, int4], bit, (_, bits: string, places: number) => shiftLeft(bits, places)),
    scalar('>>', [bit, int4], bit, (_, bits: string, places: number) => shiftLeft(bits, -places)),
    scalar('||', [varbit, varbit], varbit, (_, a: string, b: string) => concatenate(a, b)),
  ],
  functions: [
    ...['length', 'bit_length'].map((name) => scalar(name, [bit], int4, (_, bits: string) => bits.length)),
    scalar('octet_length', [bit], int4, (_, bits: string) => Math.ceil(bits.length / 8)),
    scalar('substring', [bit, int4], bit, substring),
    scalar('substring', [bit, int4, int4], bit, substring),
    scalar('overlay', [bit, bit, int4], bit, overlay),
    scalar('overlay', [bit, bit, int4, int4], bit, overlay),
    scalar('position', [bit, bit], int4, (_, bits: string, part: string) =>
      bits ? find(bits, part, 0, new Work()) + 1 : 0,
    ),
    scalar('get_bit', [bit, int4], int4, (_, bits: string, index: number) =>
      Number(bits[checkIndex(index, bits.length, 'bit index')]),
    ),
    scalar('set_bit', [bit, int4, int4], bit, setBit),
    scalar('bit_count', [bit], int8, countOnes),
    scalar('get_bit', [bytea, int8], int4, (_, bytes: Buffer, index: Int8) => {
      const at = checkIndex(index, 8 * bytes.length, 'index');
      return (bytes[at >> 3] >> (at & 7)) & 1;
    }),
    scalar('set_bit', [bytea, int8, int4], bytea, setByteaBit),
    scalar('bit_count', [bytea], int8, countByteaOnes),
    ...[int4, int8].map((integer) =>
      scalar('bit', [integer, int4], bit, (_, value: Int8, count: number) =>
        bitsOfNumber(BigInt(value), Math.max(count, 1)),
      ),
    ),
  ],
  casts: [
    { from: bit, to: varbit, context: 'implicit' },
    { from: varbit, to: bit, context: 'implicit' },
    ...[int4, int8].flatMap(integerCasts),
  ],
};
