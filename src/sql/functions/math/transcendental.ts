// Roots, powers and logarithms of numeric values, each with the scale that PostgreSQL gives it.
// The work is done in binary fixed point, where a bigint `x` stands for `x / 2 ** bits`.

import { LIMITS, overLimit } from '../../../base/limits.ts';
import { spend } from '../../../base/task.ts';
import { narrow } from '../../types/int8.ts';
import {
  Decimal,
  MAX_INEXACT_SCALE,
  MIN_SIGNIFICANT_DIGITS,
  numericOverflow,
  powerOfTen,
} from '../../types/numeric/decimal.ts';
import { divisionByZero } from '../../types/value-errors.ts';
import { checkLogarithm, checkPower, checkSquareRoot } from './domain.ts';
import { floatPower } from './float.ts';

const GUARD_DIGITS = 20;
/** A whole power with no more digits than this is computed exactly. */
const EXACT_POWER_DIGITS = 4000;
const NEAR_ONE = new Decimal(1, 1);

function resultScale(weight: number, ...inputs: Decimal[]): number {
  const scale = Math.max(MIN_SIGNIFICANT_DIGITS - Math.trunc(weight), ...inputs.map((input) => input.scale));
  return Math.min(scale, MAX_INEXACT_SCALE);
}

function bitsFor(digits: number): bigint {
  if (digits > LIMITS.numericWorkingDigits) {
    throw overLimit('the precision that this result needs, in digits,', Math.ceil(digits), LIMITS.numericWorkingDigits);
  }
  return BigInt(Math.ceil((digits + GUARD_DIGITS) * Math.log2(10)));
}

function bitLength(value: bigint): number {
  return value.toString(2).length;
}

function toFixed({ coefficient, scale }: Decimal, bits: bigint): bigint {
  return (BigInt(coefficient) << bits) / powerOfTen(scale);
}

function fromFixed(value: bigint, bits: bigint, scale: number): Decimal {
  return Decimal.of(narrow((((value * powerOfTen(scale)) >> (bits - 1n)) + 1n) >> 1n), scale);
}

/** Taylor's series on a small fraction of the argument, then squared back. */
function expFixed(x: bigint, bits: bigint): bigint {
  const halvings = BigInt(Math.ceil(Math.sqrt(Number(bits))) + bitLength(x >> bits));
  spend(Number(halvings * (4n + ((bits * bits) >> 18n))));
  const working = bits + 2n * halvings;
  const small = x << halvings;
  let sum = 1n << working;
  for (let term = sum, n = 1n; term > 1n || term < -1n; n++) {
    term = ((term * small) >> working) / n;
    sum += term;
  }
  for (let i = 0n; i < halvings; i++) sum = (sum * sum) >> working;
  return sum >> (2n * halvings);
}

/** The logarithm of a value near one, by Halley's method, each step of which triples the correct bits. */
function lnNearOne(x: bigint, bits: bigint): bigint {
  if (bits <= 48n) return BigInt(Math.round(Math.log(Number(x) / 2 ** Number(bits)) * 2 ** Number(bits)));
  const dropped = bits - (bits / 3n + 8n);
  const guess = lnNearOne(x >> dropped, bits - dropped) << dropped;
  const power = expFixed(guess, bits);
  return guess + ((x - power) << (bits + 1n)) / (x + power);
}

function lnFixed(value: Decimal, bits: bigint): bigint {
  const [top, bottom] = [BigInt(value.coefficient), powerOfTen(value.scale)];
  const twos = BigInt(bitLength(top) - bitLength(bottom));
  const mantissa = ((top << bits) << (twos < 0n ? -twos : 0n)) / (bottom << (twos > 0n ? twos : 0n));
  return lnNearOne(mantissa, bits) + (twos === 0n ? 0n : twos * lnNearOne(2n << bits, bits));
}

/** Roughly, for a value that is not zero and may be beyond a float's range. */
function log10Of(value: Decimal): number {
  const digits = value.digits();
  return Math.log10(Number(`${digits[0]}.${digits.slice(1, 17)}`)) + (digits.length - 1 - value.scale);
}

/** The power of ten of a value's natural logarithm, as PostgreSQL estimates it. */
function lnWeight(value: Decimal): number {
  const distance = value.subtract(Decimal.ONE).abs();
  if (distance.sign === 0) return 0;
  if (distance.compare(NEAR_ONE) <= 0) return distance.digits().length - 1 - distance.scale;
  return Math.trunc(Math.log10(Math.abs(log10Of(value) * Math.LN10)));
}

function integerRoot(value: bigint): bigint {
  if (value < 2n ** 52n) return BigInt(Math.floor(Math.sqrt(Number(value))));
  const quarter = BigInt(bitLength(value) >> 2);
  spend(Number(quarter >> 1n));
  let root = (integerRoot(value >> (2n * quarter)) + 1n) << quarter;
  while (root * root > value) root = (root + value / root) >> 1n;
  return root;
}

export function squareRoot(value: Decimal, scale?: number): Decimal {
  checkSquareRoot(value.sign);
  if (!value.isFinite) return value;
  const kept = scale ?? resultScale(2 * value.leadingGroup().weight + 1, value);
  const scaled = (BigInt(value.coefficient) * powerOfTen(2 * (kept + 1))) / powerOfTen(value.scale);
  return new Decimal(narrow(integerRoot(scaled)), kept + 1).round(kept);
}

export function exponential(value: Decimal): Decimal {
  if (!value.isFinite) return value.sign < 0 ? Decimal.ZERO : value;
  const weight = value.toNumber() * Math.LOG10E;
  if (weight > LIMITS.numericWholeDigits) throw numericOverflow();
  const scale = resultScale(weight, value);
  if (weight < -scale - 1) return new Decimal(0, scale);
  const bits = bitsFor(Math.max(weight, 0) + scale);
  return fromFixed(expFixed(toFixed(value, bits), bits), bits, scale);
}

export function naturalLogarithm(value: Decimal): Decimal {
  checkLogarithm(value.sign);
  if (!value.isFinite) return value;
  const scale = resultScale(lnWeight(value), value);
  const bits = bitsFor(scale);
  return fromFixed(lnFixed(value, bits), bits, scale);
}

export function logarithm(base: Decimal, value: Decimal): Decimal {
  if (base.isNaN || value.isNaN) return Decimal.NAN;
  checkLogarithm(base.sign);
  checkLogarithm(value.sign);
  if (!base.isFinite) return value.isFinite ? Decimal.ZERO : Decimal.NAN;
  if (!value.isFinite) return value;
  if (base.compare(Decimal.ONE) === 0) throw divisionByZero();
  const baseWeight = lnWeight(base);
  const scale = resultScale(lnWeight(value) - baseWeight, base, value);
  const bits = bitsFor(scale + 2 * Math.max(-baseWeight, 0));
  return fromFixed((lnFixed(value, bits) << bits) / lnFixed(base, bits), bits, scale);
}

function isWhole(value: Decimal): boolean {
  return value.round(0).compare(value) === 0;
}

function isOdd(whole: Decimal): boolean {
  return BigInt(whole.toInteger()) % 2n !== 0n;
}

/** A small float that does as the value does when the other argument of a power is NaN or infinite. */
function standInBase(base: Decimal): number {
  return base.isFinite ? base.sign * 2 ** Math.sign(base.abs().compare(Decimal.ONE)) : base.toNumber();
}

function standInExponent(exponent: Decimal): number {
  if (!exponent.isFinite) return exponent.toNumber();
  if (!isWhole(exponent)) return exponent.sign / 2;
  return exponent.sign * (isOdd(exponent) ? 1 : 2);
}

/** The power of ten of `base ** exponent`, for a positive base. */
function powerWeight(base: Decimal, exponent: Decimal): number {
  const distance = base.subtract(Decimal.ONE);
  if (distance.sign === 0 || exponent.sign === 0) return 0;
  if (log10Of(distance) < -8) return distance.multiply(exponent).toNumber() * Math.LOG10E;
  return log10Of(base) * exponent.toNumber();
}

function positivePower(base: Decimal, exponent: Decimal): Decimal {
  const weight = powerWeight(base, exponent);
  if (weight > LIMITS.numericWholeDigits) throw numericOverflow();
  const scale = resultScale(weight, base, exponent);
  if (weight < -scale - 1) return new Decimal(0, scale);
  const times = Math.abs(exponent.toNumber());
  if (isWhole(exponent) && times * Math.max(base.digits().length, base.scale) <= EXACT_POWER_DIGITS) {
    const exact = new Decimal(narrow(BigInt(base.coefficient) ** BigInt(times)), base.scale * times);
    return exponent.sign < 0 ? Decimal.ONE.divide(exact, scale) : exact.round(scale);
  }
  const bits = bitsFor(Math.max(weight, 0) + scale + Math.max(log10Of(exponent), 0));
  const product = (lnFixed(base, bits) * BigInt(exponent.coefficient)) / powerOfTen(exponent.scale);
  return fromFixed(expFixed(product, bits), bits, scale);
}

export function power(base: Decimal, exponent: Decimal): Decimal {
  if (!base.isFinite || !exponent.isFinite) {
    return Decimal.fromNumber(floatPower(standInBase(base), standInExponent(exponent)));
  }
  checkPower(base.sign, exponent.sign, isWhole(exponent));
  if (base.sign === 0) {
    const scale = isWhole(exponent) ? resultScale(0, base, exponent) : MIN_SIGNIFICANT_DIGITS;
    return (exponent.sign === 0 ? Decimal.ONE : Decimal.ZERO).round(scale);
  }
  const magnitude = positivePower(base.abs(), exponent);
  return base.sign < 0 && isOdd(exponent) ? magnitude.negate() : magnitude;
}
