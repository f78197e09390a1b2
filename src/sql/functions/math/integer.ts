// Arithmetic and bit operations on integers.

import { addExact, multiplyExact, narrow, subtractExact } from '../../types/int8.ts';
import { checkInt2, checkInt4, checkInt8 } from '../../types/integer.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Int8, Type } from '../../types/type.ts';
import { divisionByZero } from '../../types/value-errors.ts';
import { type Body, type Library, type ScalarRoutine, scalar } from '../routine.ts';

const { int2, int4, int8, text } = Types;

export interface IntegerWidth {
  readonly type: Type;
  check(value: Int8): Int8;
}

export const INTEGER_WIDTHS: readonly IntegerWidth[] = [
  { type: int2, check: checkInt2 },
  { type: int4, check: checkInt4 },
  { type: int8, check: checkInt8 },
];

function quotient(a: Int8, b: Int8): Int8 {
  if (b === 0) throw divisionByZero();
  if (typeof a === 'number' && typeof b === 'number') return Math.trunc(a / b) + 0;
  return narrow(BigInt(a) / BigInt(b));
}

function remainder(a: Int8, b: Int8): Int8 {
  if (b === 0) throw divisionByZero();
  if (typeof a === 'number' && typeof b === 'number') return (a % b) + 0;
  return narrow(BigInt(a) % BigInt(b));
}

function absolute(value: Int8): Int8 {
  return value < 0 ? -value : value;
}

function greatestCommonDivisor(a: Int8, b: Int8): Int8 {
  let [larger, smaller] = [a, b];
  while (smaller !== 0) [larger, smaller] = [smaller, remainder(larger, smaller)];
  return absolute(larger);
}

function leastCommonMultiple(a: Int8, b: Int8): Int8 {
  return a === 0 || b === 0 ? 0 : absolute(multiplyExact(quotient(a, greatestCommonDivisor(a, b)), b));
}

// Each width has bodies of its own, so that V8 compiles them for small integers alone.
const ARITHMETIC: Record<string, Record<string, Body<Int8>>> = {
  int2: {
    '+': (_, a: number, b: number) => checkInt2(a + b),
    '-': (_, a: number, b: number) => checkInt2(a - b),
    '*': (_, a: number, b: number) => checkInt2(a * b),
    '/': (_, a: number, b: number) => checkInt2(quotient(a, b)),
  },
  int4: {
    '+': (_, a: number, b: number) => checkInt4(a + b),
    '-': (_, a: number, b: number) => checkInt4(a - b),
    '*': (_, a: number, b: number) => checkInt4(a * b),
    '/': (_, a: number, b: number) => checkInt4(quotient(a, b)),
  },
  int8: {
    '+': (_, a: Int8, b: Int8) => checkInt8(addExact(a, b)),
    '-': (_, a: Int8, b: Int8) => checkInt8(subtractExact(a, b)),
    '*': (_, a: Int8, b: Int8) => checkInt8(multiplyExact(a, b)),
    '/': (_, a: Int8, b: Int8) => checkInt8(quotient(a, b)),
  },
};

/** Operands of different widths give the wider. */
function arithmetic(left: Type, right: Type): ScalarRoutine[] {
  const result = left.length > right.length ? left : right;
  return Object.entries(ARITHMETIC[result.name]).map(([symbol, body]) => scalar(symbol, [left, right], result, body));
}

function isInt4(value: Int8): value is number {
  return typeof value === 'number' && (value | 0) === value;
}

export const BITWISE = {
  and: (a: Int8, b: Int8): Int8 => (isInt4(a) && isInt4(b) ? a & b : narrow(BigInt(a) & BigInt(b))),
  or: (a: Int8, b: Int8): Int8 => (isInt4(a) && isInt4(b) ? a | b : narrow(BigInt(a) | BigInt(b))),
  xor: (a: Int8, b: Int8): Int8 => (isInt4(a) && isInt4(b) ? a ^ b : narrow(BigInt(a) ^ BigInt(b))),
};

function sameWidthOperators({ type, check }: IntegerWidth): ScalarRoutine[] {
  return [
    scalar('%', [type, type], type, (_, a: Int8, b: Int8) => remainder(a, b)),
    scalar('&', [type, type], type, (_, a: Int8, b: Int8) => BITWISE.and(a, b)),
    scalar('|', [type, type], type, (_, a: Int8, b: Int8) => BITWISE.or(a, b)),
    scalar('#', [type, type], type, (_, a: Int8, b: Int8) => BITWISE.xor(a, b)),
    scalar('~', [type], type, (_, a: Int8) => subtractExact(-1, a)),
    scalar('-', [type], type, (_, a: Int8) => check(subtractExact(0, a))),
    scalar('+', [type], type, (_, a: Int8) => a),
    scalar('@', [type], type, (_, a: Int8) => check(absolute(a))),
  ];
}

const shifts = [
  scalar('<<', [int2, int4], int2, (_, a: number, by: number) => ((a << by) << 16) >> 16),
  scalar('<<', [int4, int4], int4, (_, a: number, by: number) => a << by),
  scalar('<<', [int8, int4], int8, (_, a: Int8, by: number) => narrow(BigInt.asIntN(64, BigInt(a) << BigInt(by & 63)))),
  ...[int2, int4].map((type) => scalar('>>', [type, int4], type, (_, a: number, by: number) => a >> by)),
  scalar('>>', [int8, int4], int8, (_, a: Int8, by: number) => narrow(BigInt(a) >> BigInt(by & 63))),
];

function wideFunctions({ type, check }: IntegerWidth): ScalarRoutine[] {
  return [
    scalar('gcd', [type, type], type, (_, a: Int8, b: Int8) => check(greatestCommonDivisor(a, b))),
    scalar('lcm', [type, type], type, (_, a: Int8, b: Int8) => check(leastCommonMultiple(a, b))),
    ...Object.entries({ to_bin: 2, to_oct: 8, to_hex: 16 }).map(([name, radix]) =>
      scalar(name, [type], text, (_, a: Int8) => BigInt.asUintN(8 * type.length, BigInt(a)).toString(radix)),
    ),
  ];
}

export const integerMath: Library = {
  operators: [
    ...[int4, int8, int2].flatMap((left, _, all) => all.flatMap((right) => arithmetic(left, right))),
    ...INTEGER_WIDTHS.flatMap(sameWidthOperators),
    ...shifts,
  ],
  functions: [
    ...INTEGER_WIDTHS.flatMap(({ type, check }) => [
      scalar('abs', [type], type, (_, a: Int8) => check(absolute(a))),
      scalar('mod', [type, type], type, (_, a: Int8, b: Int8) => remainder(a, b)),
    ]),
    ...INTEGER_WIDTHS.filter(({ type }) => type !== int2).flatMap(wideFunctions),
  ],
};
