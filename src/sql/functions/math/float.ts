// Arithmetic and mathematical functions on floats. Only an infinite argument may give an infinite result.

import { roundHalfEven } from '../../types/float.ts';
import { checkInt4 } from '../../types/integer.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Type } from '../../types/type.ts';
import { divisionByZero, outOfRange } from '../../types/value-errors.ts';
import { type Library, type ScalarRoutine, scalar } from '../routine.ts';
import { IN_DEGREES, toDegrees } from './degrees.ts';
import { checkBuckets, checkLogarithm, checkPower, checkSquareRoot } from './domain.ts';
import { erf, erfc, gamma, logGamma } from './special.ts';

const { float4, float8, int4 } = Types;
const RADIANS_PER_DEGREE = Math.PI / 180;

function isInfinite(value: number): boolean {
  return Math.abs(value) === Infinity;
}

export function checkOverflow(result: number, a: number, b = 0): number {
  if (isInfinite(result) && !isInfinite(a) && !isInfinite(b)) throw outOfRange('value out of range: overflow');
  return result;
}

export function checkUnderflow(result: number, a: number, b = 1): number {
  if (result === 0 && a !== 0 && b !== 0 && !isInfinite(a) && !isInfinite(b)) {
    throw outOfRange('value out of range: underflow');
  }
  return result;
}

function checkRange(result: number, a: number, b = 1): number {
  return checkUnderflow(checkOverflow(result, a, b), a, b);
}

function divide(a: number, b: number): number {
  if (b === 0 && !Number.isNaN(a)) throw divisionByZero();
  return a / b;
}

function doubleArithmetic(args: readonly Type[]): ScalarRoutine[] {
  return [
    scalar('+', args, float8, (_, a: number, b: number) => checkOverflow(a + b, a, b)),
    scalar('-', args, float8, (_, a: number, b: number) => checkOverflow(a - b, a, b)),
    scalar('*', args, float8, (_, a: number, b: number) => checkRange(a * b, a, b)),
    scalar('/', args, float8, (_, a: number, b: number) => checkRange(divide(a, b), a, b)),
  ];
}

const singleArithmetic = [
  scalar('+', [float4, float4], float4, (_, a: number, b: number) => checkOverflow(Math.fround(a + b), a, b)),
  scalar('-', [float4, float4], float4, (_, a: number, b: number) => checkOverflow(Math.fround(a - b), a, b)),
  scalar('*', [float4, float4], float4, (_, a: number, b: number) => checkRange(Math.fround(a * b), a, b)),
  scalar('/', [float4, float4], float4, (_, a: number, b: number) => checkRange(Math.fround(divide(a, b)), a, b)),
];

export function floatPower(base: number, exponent: number): number {
  if (base === 1 || exponent === 0) return 1;
  if (Number.isNaN(base) || Number.isNaN(exponent)) return Number.NaN;
  checkPower(Math.sign(base), Math.sign(exponent), Math.floor(exponent) === exponent);
  if (base === -1 && isInfinite(exponent)) return 1;
  // V8's power of ten can be off in the last place, and its parser never is.
  const isPowerOfTen = base === 10 && (exponent | 0) === exponent;
  return checkRange(isPowerOfTen ? Number(`1e${exponent}`) : base ** exponent, base, exponent);
}

function squareRoot(value: number): number {
  checkSquareRoot(value);
  return Math.sqrt(value);
}

type Unary = (value: number) => number;

function logarithm(compute: Unary): Unary {
  return (value) => {
    checkLogarithm(value);
    return compute(value);
  };
}

/** For functions that JavaScript answers with NaN outside their domain. */
function partial(compute: Unary): Unary {
  return (value) => {
    const result = compute(value);
    if (Number.isNaN(result) && !Number.isNaN(value)) throw outOfRange('input is out of range');
    return result;
  };
}

const UNARY: Record<string, Unary> = {
  ceil: Math.ceil,
  ceiling: Math.ceil,
  floor: Math.floor,
  round: roundHalfEven,
  trunc: Math.trunc,
  sign: (value) => Math.sign(value) || 0,
  sqrt: squareRoot,
  cbrt: Math.cbrt,
  exp: (value) => checkRange(value === 1 ? Math.E : Math.exp(value), value),
  ln: logarithm(Math.log),
  log: logarithm(Math.log10),
  log10: logarithm(Math.log10),
  degrees: (value) => checkRange(value / RADIANS_PER_DEGREE, value),
  radians: (value) => checkRange(value * RADIANS_PER_DEGREE, value),
  sin: partial(Math.sin),
  cos: partial(Math.cos),
  tan: partial(Math.tan),
  cot: partial((value) => 1 / Math.tan(value)),
  asin: partial(Math.asin),
  acos: partial(Math.acos),
  atan: Math.atan,
  ...Object.fromEntries(Object.entries(IN_DEGREES).map(([name, compute]) => [name, partial(compute)])),
  erf,
  erfc,
  gamma(value) {
    if (value === -Infinity) throw outOfRange('value out of range: overflow');
    return checkRange(gamma(value), value);
  },
  lgamma: (value) => checkOverflow(logGamma(value), value),
  sinh: Math.sinh,
  cosh: Math.cosh,
  tanh: Math.tanh,
  asinh: Math.asinh,
  acosh: partial(Math.acosh),
  atanh: partial(Math.atanh),
};

function widthBucket(value: number, low: number, high: number, count: number): number {
  const hasFiniteBounds = Number.isFinite(low) && Number.isFinite(high);
  checkBuckets(count, [value, low, high].some(Number.isNaN), hasFiniteBounds, high - low);
  if (low < high ? value < low : value > low) return 0;
  if (low < high ? value >= high : value <= high) return checkInt4(count + 1);
  // Halving keeps the width of the widest range finite.
  const share = isInfinite(high - low) ? (value / 2 - low / 2) / (high / 2 - low / 2) : (value - low) / (high - low);
  return Math.min(Math.floor(count * share), count - 1) + 1;
}

function unary(name: string, type: Type, compute: Unary): ScalarRoutine {
  return scalar(name, [type], type, (_, value: number) => compute(value));
}

function power(name: string): ScalarRoutine {
  return scalar(name, [float8, float8], float8, (_, base: number, exponent: number) => floatPower(base, exponent));
}

export const floatMath: Library = {
  operators: [
    ...doubleArithmetic([float8, float8]),
    ...doubleArithmetic([float4, float8]),
    ...doubleArithmetic([float8, float4]),
    ...singleArithmetic,
    ...[float4, float8].flatMap((type) => [
      unary('-', type, (value) => -value),
      unary('+', type, (value) => value),
      unary('@', type, Math.abs),
    ]),
    unary('|/', float8, squareRoot),
    unary('||/', float8, Math.cbrt),
    power('^'),
  ],
  functions: [
    ...Object.entries(UNARY).map(([name, compute]) => unary(name, float8, compute)),
    ...[float4, float8].map((type) => unary('abs', type, Math.abs)),
    ...['pow', 'power'].map(power),
    scalar('pi', [], float8, () => Math.PI),
    scalar('atan2', [float8, float8], float8, (_, y: number, x: number) => Math.atan2(y, x)),
    scalar('atan2d', [float8, float8], float8, (_, y: number, x: number) => toDegrees(Math.atan2(y, x))),
    scalar('width_bucket', [float8, float8, float8, int4], int4, (_, ...args: Parameters<typeof widthBucket>) =>
      widthBucket(...args),
    ),
  ],
};
