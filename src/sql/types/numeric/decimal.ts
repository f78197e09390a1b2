import { SqlError, SqlState } from '../../../base/errors.ts';
import { LIMITS } from '../../../base/limits.ts';
import { spend } from '../../../base/task.ts';
import { compareFloats, FLOAT8_DIGITS, parseNonFinite, toSignificant } from '../float.ts';
import { addExact, compareInt8, multiplyExact, narrow } from '../int8.ts';
import { parseInteger } from '../integer.ts';
import { trimSpace } from '../string.ts';
import type { Int8 } from '../type.ts';
import { divisionByZero, invalidInput } from '../value-errors.ts';

/** `nearest` takes a half away from zero, and `truncate` goes towards zero. */
type Rounding = 'nearest' | 'truncate' | 'floor' | 'ceiling';

/** Inexact results keep at least this many digits, to be no worse than float8, and at most this many decimals. */
export const MIN_SIGNIFICANT_DIGITS = 16;
export const MAX_INEXACT_SCALE = 1000;

const SAFE_POWERS = Array.from({ length: 16 }, (_, exponent) => Number(`1e${exponent}`));
const BIG_POWERS = Array.from({ length: 128 }, (_, exponent) => 10n ** BigInt(exponent));
const TOO_LARGE = 10n ** BigInt(LIMITS.numericWholeDigits);
const DECIMAL = /^([+-]?)(?=\.?\d)(\d(?:_?\d)*)?(?:\.(\d(?:_?\d)*)?)?(?:e([+-]?\d(?:_?\d)*))?$/i;
const SHORT_DECIMAL = /^-?\d{1,15}(?:\.\d{1,14})?$/;
const LONGEST_INPUT = 2 * (LIMITS.numericWholeDigits + LIMITS.numericScale);

export function powerOfTen(exponent: number): bigint {
  if (exponent < BIG_POWERS.length) return BIG_POWERS[exponent];
  spend(exponent >> 2);
  return 10n ** BigInt(exponent);
}

export function numericOverflow(): SqlError {
  return new SqlError(SqlState.numericValueOutOfRange, 'value overflows numeric format', {
    detail: `The limit is ${LIMITS.numericWholeDigits} digits before the decimal point and ${LIMITS.numericScale} after.`,
  });
}

function shiftLeft(value: Int8, digits: number): Int8 {
  if (digits === 0) return value;
  return multiplyExact(value, digits < SAFE_POWERS.length ? SAFE_POWERS[digits] : powerOfTen(digits));
}

function divideRounding(dividend: Int8, divisor: Int8, rounding: Rounding): Int8 {
  let quotient: Int8;
  let rest: Int8;
  if (typeof dividend === 'number' && typeof divisor === 'number') {
    rest = dividend % divisor;
    quotient = (dividend - rest) / divisor + 0;
  } else {
    rest = narrow(BigInt(dividend) % BigInt(divisor));
    quotient = narrow(BigInt(dividend) / BigInt(divisor));
  }
  if (rest === 0 || rounding === 'truncate') return quotient;
  const away = dividend < 0 !== divisor < 0 ? -1 : 1;
  if (rounding !== 'nearest') return (rounding === 'floor') === away < 0 ? addExact(quotient, away) : quotient;
  return multiplyExact(rest, rest < 0 ? -2 : 2) >= (divisor < 0 ? -divisor : divisor)
    ? addExact(quotient, away)
    : quotient;
}

/**
 * A value of type numeric: `coefficient / 10 ** scale`. The scale is never negative, and is the number of decimals
 * shown. The coefficient is a number while it is a safe integer, and NaN or an infinity for those values.
 */
export class Decimal {
  static readonly ZERO = new Decimal(0, 0);
  static readonly ONE = new Decimal(1, 0);
  static readonly NAN = new Decimal(Number.NaN, 0);

  /** Trusts its arguments. Results that may be too large go through `of`. */
  constructor(
    readonly coefficient: Int8,
    readonly scale: number,
  ) {}

  /** Takes a negative scale too, and refuses what is past the limits. */
  static of(coefficient: Int8, scale: number): Decimal {
    if (scale < 0) {
      if (coefficient === 0) return Decimal.ZERO;
      if (-scale > LIMITS.numericWholeDigits) throw numericOverflow();
      return Decimal.of(shiftLeft(coefficient, -scale), 0);
    }
    if (scale > LIMITS.numericScale) throw numericOverflow();
    if (typeof coefficient === 'bigint') {
      const magnitude = coefficient < 0n ? -coefficient : coefficient;
      spend(magnitude < BIG_POWERS[BIG_POWERS.length - 1] ? 2 : 256);
      if (magnitude >= TOO_LARGE && magnitude >= TOO_LARGE * powerOfTen(scale)) throw numericOverflow();
    }
    return new Decimal(coefficient, scale);
  }

  static fromInteger(value: Int8): Decimal {
    return new Decimal(value, 0);
  }

  /** Keeps as many significant digits as a cast from a float does. */
  static fromNumber(value: number, digits = FLOAT8_DIGITS): Decimal {
    if (!Number.isFinite(value)) return new Decimal(value, 0);
    return Decimal.parse(toSignificant(value, digits)).trimScale();
  }

  static parse(text: string): Decimal {
    if (text.length <= 16 && SHORT_DECIMAL.test(text)) {
      const point = text.indexOf('.');
      const coefficient = Number(point < 0 ? text : text.slice(0, point) + text.slice(point + 1));
      return new Decimal(coefficient + 0, point < 0 ? 0 : text.length - point - 1);
    }
    const word = trimSpace(text);
    if (word.length > LONGEST_INPUT) throw numericOverflow();
    spend(word.length);
    const parts = DECIMAL.exec(word);
    if (!parts) {
      const other = parseNonFinite(word) ?? parseInteger(word);
      if (other === undefined) throw invalidInput('numeric', text);
      return Decimal.of(other, 0);
    }
    const [sign, whole, fraction, exponent] = parts.slice(1).map((part = '') => part.replaceAll('_', ''));
    return Decimal.of(narrow(BigInt(sign + whole + fraction)), fraction.length - Number(exponent));
  }

  get isFinite(): boolean {
    return typeof this.coefficient === 'bigint' || Number.isFinite(this.coefficient);
  }

  get isNaN(): boolean {
    return Number.isNaN(this.coefficient);
  }

  /** -1, 0, 1 or NaN. */
  get sign(): number {
    if (typeof this.coefficient === 'number') return Math.sign(this.coefficient);
    return this.coefficient < 0n ? -1 : 1;
  }

  /** The digits of a finite value's coefficient. */
  digits(): string {
    const digits = String(this.coefficient < 0 ? -this.coefficient : this.coefficient);
    spend(digits.length >> 1);
    return digits;
  }

  /** For a finite value, and a count from 1 up. */
  hasAtMostDigits(count: number): boolean {
    const { coefficient } = this;
    if (typeof coefficient !== 'number') return this.digits().length <= count;
    return count >= SAFE_POWERS.length || Math.abs(coefficient) < SAFE_POWERS[count];
  }

  toString(): string {
    if (!this.isFinite) return String(this.coefficient);
    const sign = this.coefficient < 0 ? '-' : '';
    if (this.scale === 0) return sign + this.digits();
    const digits = this.digits().padStart(this.scale + 1, '0');
    return `${sign}${digits.slice(0, -this.scale)}.${digits.slice(-this.scale)}`;
  }

  /** The nearest float, which may be zero or infinite. */
  toNumber(): number {
    const { coefficient, scale } = this;
    if (typeof coefficient === 'number' && scale < SAFE_POWERS.length) return coefficient / SAFE_POWERS[scale];
    return Number(this.toString());
  }

  /** A finite value's nearest integer, of any size. */
  toInteger(): Int8 {
    return this.round(0).coefficient;
  }

  /** NaN equals itself and follows everything else. */
  compare(other: Decimal): number {
    if (!this.isFinite || !other.isFinite) return compareFloats(this.standIn(), other.standIn());
    const scale = Math.max(this.scale, other.scale);
    return compareInt8(this.coefficientAt(scale), other.coefficientAt(scale));
  }

  negate(): Decimal {
    return this.coefficient === 0 ? this : new Decimal(-this.coefficient, this.scale);
  }

  abs(): Decimal {
    return this.coefficient < 0 ? this.negate() : this;
  }

  add(other: Decimal): Decimal {
    if (!this.isFinite || !other.isFinite) return new Decimal(this.standIn() + other.standIn(), 0);
    const scale = Math.max(this.scale, other.scale);
    return Decimal.of(addExact(this.coefficientAt(scale), other.coefficientAt(scale)), scale);
  }

  subtract(other: Decimal): Decimal {
    return this.add(other.negate());
  }

  /** Refuses a product that has more decimals than a value may, unless those are zeros. */
  multiplyExactly(other: Decimal): Decimal {
    const excess = this.scale + other.scale - LIMITS.numericScale;
    if (excess > 0 && BigInt(multiplyExact(this.coefficient, other.coefficient)) % powerOfTen(excess) !== 0n)
      throw numericOverflow();
    return this.multiply(other);
  }

  /** Rounds to the most decimals that a value may have. */
  multiply(other: Decimal): Decimal {
    if (!this.isFinite || !other.isFinite) return new Decimal(this.standIn() * other.standIn(), 0);
    const product = multiplyExact(this.coefficient, other.coefficient);
    const scale = this.scale + other.scale;
    return scale > LIMITS.numericScale
      ? new Decimal(product, scale).round(LIMITS.numericScale)
      : Decimal.of(product, scale);
  }

  /** Without a scale, the quotient has the one that PostgreSQL would choose. */
  divide(divisor: Decimal, scale?: number, rounding: Rounding = 'nearest'): Decimal {
    if (divisor.coefficient === 0 && !this.isNaN) throw divisionByZero();
    if (!this.isFinite || !divisor.isFinite) return new Decimal(this.standIn() / divisor.standIn() + 0, 0);
    const resultScale = scale ?? this.quotientScale(divisor);
    const shift = resultScale + divisor.scale - this.scale;
    const dividend = shiftLeft(this.coefficient, Math.max(shift, 0));
    return Decimal.of(
      divideRounding(dividend, shiftLeft(divisor.coefficient, Math.max(-shift, 0)), rounding),
      resultScale,
    );
  }

  remainder(divisor: Decimal): Decimal {
    const quotient = this.divide(divisor, 0, 'truncate');
    if (!quotient.isFinite) return Decimal.NAN;
    return divisor.isFinite ? this.subtract(quotient.multiply(divisor)) : this;
  }

  /** To exactly this many decimals. A negative scale rounds to tens, hundreds and so on. */
  round(scale: number, rounding: Rounding = 'nearest'): Decimal {
    if (scale === this.scale || !this.isFinite) return this;
    if (scale > LIMITS.numericScale) throw numericOverflow();
    if (scale > this.scale) return new Decimal(this.coefficientAt(scale), scale);
    const kept = Math.max(scale, -LIMITS.numericWholeDigits - 1);
    return Decimal.of(divideRounding(this.coefficient, shiftLeft(1, this.scale - kept), rounding), kept);
  }

  /** The same value without trailing zeros after the point. */
  trimScale(): Decimal {
    if (this.coefficient === 0) return Decimal.ZERO;
    if (this.scale === 0) return this;
    const digits = this.digits();
    let zeros = 0;
    while (zeros < this.scale && digits[digits.length - 1 - zeros] === '0') zeros++;
    return this.round(this.scale - zeros);
  }

  /** PostgreSQL's scale rules speak of its base-10000 digits: the first that is not zero, and its power. */
  leadingGroup(): { weight: number; group: number } {
    if (this.coefficient === 0) return { weight: 0, group: 0 };
    const digits = this.digits();
    const exponent = digits.length - this.scale - 1;
    const width = (exponent & 3) + 1;
    return { weight: exponent >> 2, group: Number(digits.slice(0, width).padEnd(width, '0')) };
  }

  private quotientScale(divisor: Decimal): number {
    const top = this.leadingGroup();
    const bottom = divisor.leadingGroup();
    const weight = top.weight - bottom.weight - (top.group <= bottom.group ? 1 : 0);
    return Math.min(Math.max(MIN_SIGNIFICANT_DIGITS - 4 * weight, this.scale, divisor.scale), MAX_INEXACT_SCALE);
  }

  private coefficientAt(scale: number): Int8 {
    return shiftLeft(this.coefficient, scale - this.scale);
  }

  /** A float that behaves as this value does beside NaN or an infinity. */
  private standIn(): number {
    return this.isFinite ? this.sign : (this.coefficient as number);
  }
}
