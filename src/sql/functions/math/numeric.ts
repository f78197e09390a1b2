// Arithmetic and mathematical functions on numeric.

import { sliceOver, type Task } from '../../../base/task.ts';
import { multiplyExact } from '../../types/int8.ts';
import { checkInt4 } from '../../types/integer.ts';
import { Decimal } from '../../types/numeric/decimal.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Int8 } from '../../types/type.ts';
import { outOfRange } from '../../types/value-errors.ts';
import { type Library, pausing, type ScalarRoutine, scalar } from '../routine.ts';
import { checkBuckets } from './domain.ts';
import { exponential, logarithm, naturalLogarithm, power, squareRoot } from './transcendental.ts';

const { numeric, int4, int8 } = Types;
const TEN = Decimal.fromInteger(10);

function unary(name: string, compute: (value: Decimal) => Decimal): ScalarRoutine {
  return scalar(name, [numeric], numeric, (_, value: Decimal) => compute(value));
}

function binary(name: string, compute: (a: Decimal, b: Decimal) => Decimal): ScalarRoutine {
  return scalar(name, [numeric, numeric], numeric, (_, a: Decimal, b: Decimal) => compute(a, b));
}

function* greatestCommonDivisor(a: Decimal, b: Decimal): Task<Decimal> {
  if (!a.isFinite || !b.isFinite) return Decimal.NAN;
  let [larger, smaller] = [a, b];
  while (smaller.sign !== 0) {
    [larger, smaller] = [smaller, larger.remainder(smaller)];
    if (sliceOver(4)) yield;
  }
  return larger.abs().round(Math.max(a.scale, b.scale));
}

function* leastCommonMultiple(a: Decimal, b: Decimal): Task<Decimal> {
  const divisor = yield* greatestCommonDivisor(a, b);
  return divisor.sign === 0 ? divisor : a.divide(divisor, 0).multiply(b).abs().round(divisor.scale);
}

/** The limit on digits ends the loop long before a large argument would. */
function factorial(n: Int8): Decimal {
  if (n < 0) throw outOfRange('factorial of a negative number is undefined');
  let product = Decimal.ONE;
  for (let factor = 2; factor <= n; factor++) product = Decimal.of(multiplyExact(product.coefficient, factor), 0);
  return product;
}

function widthBucket(value: Decimal, low: Decimal, high: Decimal, count: number): number {
  const direction = Math.sign(high.compare(low));
  checkBuckets(count, value.isNaN || low.isNaN || high.isNaN, low.isFinite && high.isFinite, direction);
  if (value.compare(low) * direction < 0) return 0;
  if (value.compare(high) * direction >= 0) return checkInt4(count + 1);
  const before = value.subtract(low).multiply(Decimal.fromInteger(count)).divide(high.subtract(low), 0, 'truncate');
  return before.toNumber() + 1;
}

export const numericMath: Library = {
  operators: [
    scalar('+', [numeric, numeric], numeric, (_, a: Decimal, b: Decimal) => a.add(b)),
    scalar('-', [numeric, numeric], numeric, (_, a: Decimal, b: Decimal) => a.subtract(b)),
    scalar('*', [numeric, numeric], numeric, (_, a: Decimal, b: Decimal) => a.multiplyExactly(b)),
    binary('/', (a, b) => a.divide(b)),
    binary('%', (a, b) => a.remainder(b)),
    binary('^', power),
    unary('-', (value) => value.negate()),
    unary('+', (value) => value),
    unary('@', (value) => value.abs()),
  ],
  functions: [
    unary('abs', (value) => value.abs()),
    unary('sign', (value) => new Decimal(value.sign, 0)),
    ...['ceil', 'ceiling'].map((name) => unary(name, (value) => value.round(0, 'ceiling'))),
    unary('floor', (value) => value.round(0, 'floor')),
    unary('round', (value) => value.round(0)),
    unary('trunc', (value) => value.round(0, 'truncate')),
    scalar('round', [numeric, int4], numeric, (_, value: Decimal, scale: number) => value.round(scale)),
    scalar('trunc', [numeric, int4], numeric, (_, value: Decimal, scale: number) => value.round(scale, 'truncate')),
    unary('trim_scale', (value) => value.trimScale()),
    scalar('scale', [numeric], int4, (_, value: Decimal) => (value.isFinite ? value.scale : null)),
    scalar('min_scale', [numeric], int4, (_, value: Decimal) => (value.isFinite ? value.trimScale().scale : null)),
    binary('mod', (a, b) => a.remainder(b)),
    binary('div', (a, b) => a.divide(b, 0, 'truncate')),
    unary('sqrt', squareRoot),
    unary('exp', exponential),
    unary('ln', naturalLogarithm),
    ...['log', 'log10'].map((name) => unary(name, (value) => logarithm(TEN, value))),
    binary('log', logarithm),
    ...['pow', 'power'].map((name) => binary(name, power)),
    pausing('gcd', [numeric, numeric], numeric, (_, a: Decimal, b: Decimal) => greatestCommonDivisor(a, b)),
    pausing('lcm', [numeric, numeric], numeric, (_, a: Decimal, b: Decimal) => leastCommonMultiple(a, b)),
    scalar('factorial', [int8], numeric, (_, n: Int8) => factorial(n)),
    scalar('width_bucket', [numeric, numeric, numeric, int4], int4, (_, ...args: Parameters<typeof widthBucket>) =>
      widthBucket(...args),
    ),
  ],
};
