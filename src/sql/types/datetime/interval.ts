// The value of an interval, its order, and arithmetic among intervals.

import type { ByteWriter } from '../../../base/bytes.ts';
import { roundHalfEven } from '../float.ts';
import { addExact, fitsInt8, INT8_MAX, INT8_MIN, subtractExact, writeInt8 } from '../int8.ts';
import type { Int8, Order } from '../type.ts';
import { divisionByZero } from '../value-errors.ts';
import { type ClockTime, SECONDS_PER_DAY, US_PER_HOUR, US_PER_MINUTE, US_PER_SECOND } from './calendar.ts';
import { datetimeOverflow, dayOf, timeOf } from './timestamp.ts';

/** The three parts are kept apart because months and days vary in length. An infinity has each at its extreme. */
export interface Interval {
  readonly months: number;
  readonly days: number;
  readonly us: Int8;
}

export const DAYS_PER_MONTH = 30;
export const ZERO_INTERVAL: Interval = { months: 0, days: 0, us: 0 };
const INFINITY: Interval = { months: 0x7fffffff, days: 0x7fffffff, us: INT8_MAX };
const MINUS_INFINITY: Interval = { months: -0x80000000, days: -0x80000000, us: INT8_MIN };

function intervalOverflow(): Error {
  return datetimeOverflow('interval out of range');
}

/** 1 for infinity, -1 for -infinity, and 0 for a finite interval. */
export function intervalInfinity({ months, days, us }: Interval): number {
  if (months !== days) return 0;
  if (months === INFINITY.months && us === INFINITY.us) return 1;
  return months === MINUS_INFINITY.months && us === MINUS_INFINITY.us ? -1 : 0;
}

export function infiniteInterval(sign: number): Interval {
  return sign > 0 ? INFINITY : MINUS_INFINITY;
}

/** A finite interval, refused if a part is out of range. */
export function intervalOf(months: number, days: number, us: Int8): Interval {
  const value = { months: months | 0, days: days | 0, us };
  if (value.months !== months || value.days !== days || !fitsInt8(us) || intervalInfinity(value) !== 0) {
    throw intervalOverflow();
  }
  return value;
}

/** A whole float as an Int8, of any size. */
export function exactMicroseconds(us: number): Int8 {
  if (!Number.isFinite(us)) throw intervalOverflow();
  return Number.isSafeInteger(us) ? us + 0 : BigInt(us);
}

/** Division towards zero, for a quotient that is a safe integer. */
export function divideMicroseconds(us: Int8, unitUs: number): [quotient: number, rest: number] {
  if (typeof us === 'bigint') return [Number(us / BigInt(unitUs)), Number(us % BigInt(unitUs))];
  const rest = us % unitUs;
  return [(us - rest) / unitUs, rest + 0];
}

/** Every field has the sign of the time, and the hours may pass 24. */
export function intervalClock({ us }: Interval): ClockTime {
  const [hour, inHour] = divideMicroseconds(us, US_PER_HOUR);
  const [minute, inMinute] = divideMicroseconds(inHour, US_PER_MINUTE);
  const [second, microsecond] = divideMicroseconds(inMinute, US_PER_SECOND);
  return { hour, minute, second, microsecond };
}

function wholeDays({ months, days, us }: Interval): number {
  return months * DAYS_PER_MONTH + days + dayOf(us);
}

/** By length, with a month as 30 days and a day as 24 hours. */
export const intervalOrder: Order<Interval> = {
  compare: (a, b) => Math.sign(wholeDays(a) - wholeDays(b) || timeOf(a.us) - timeOf(b.us)),
  writeKey(value: Interval, out: ByteWriter): void {
    writeInt8(wholeDays(value), out);
    writeInt8(timeOf(value.us), out);
  },
};

export function negateInterval(value: Interval): Interval {
  return subtractIntervals(ZERO_INTERVAL, value);
}

/** The sum of two values of which at least one is infinite, each given as the sign of its infinity. */
function sumOfInfinities(a: number, b: number): Interval {
  if (a === -b) throw intervalOverflow();
  return infiniteInterval(a + b);
}

/** Undefined if both are finite. */
export function differenceOfInfinities(a: number, b: number): Interval | undefined {
  return a === 0 && b === 0 ? undefined : sumOfInfinities(a, -b);
}

export function addIntervals(a: Interval, b: Interval): Interval {
  return (
    differenceOfInfinities(intervalInfinity(a), -intervalInfinity(b)) ??
    intervalOf(a.months + b.months, a.days + b.days, addExact(a.us, b.us))
  );
}

export function subtractIntervals(a: Interval, b: Interval): Interval {
  return (
    differenceOfInfinities(intervalInfinity(a), intervalInfinity(b)) ??
    intervalOf(a.months - b.months, a.days - b.days, subtractExact(a.us, b.us))
  );
}

export function multiplyInterval(value: Interval, factor: number): Interval {
  if (Number.isFinite(factor) && intervalInfinity(value) === 0) return scale(value, (part) => part * factor);
  const sign = intervalOrder.compare(value, ZERO_INTERVAL) * factor;
  if (!sign) throw intervalOverflow();
  return infiniteInterval(sign);
}

export function divideInterval(value: Interval, divisor: number): Interval {
  if (divisor === 0) throw divisionByZero();
  return intervalInfinity(value) === 0 ? scale(value, (part) => part / divisor) : multiplyInterval(value, 1 / divisor);
}

function toSixDecimals(value: number): number {
  return roundHalfEven(value * 1e6) / 1e6;
}

/** A fraction of a month becomes days and a fraction of a day becomes time, but nothing carries upwards. */
function scale(value: Interval, scaled: (part: number) => number): Interval {
  const months = scaled(value.months);
  const days = scaled(value.days);
  const spareDays = toSixDecimals((months % 1) * DAYS_PER_MONTH);
  const spareSeconds = toSixDecimals(((days % 1) + spareDays - Math.trunc(spareDays)) * SECONDS_PER_DAY);
  return intervalOf(
    Math.trunc(months),
    Math.trunc(days) + Math.trunc(spareDays) + Math.trunc(spareSeconds / SECONDS_PER_DAY),
    exactMicroseconds(roundHalfEven(scaled(Number(value.us)) + (spareSeconds % SECONDS_PER_DAY) * US_PER_SECOND)),
  );
}
