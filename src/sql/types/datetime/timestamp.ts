// The values of date and timestamp, as PostgreSQL has them: days and microseconds since 2000-01-01,
// with the extremes of int4 and int8 for the infinities. A timestamptz is a timestamp in UTC.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { addExact, INT8_MAX, INT8_MIN, multiplyExact, narrow } from '../int8.ts';
import type { Int8 } from '../type.ts';
import { daysOf, JULIAN_EPOCH_DAY, UNIX_EPOCH_DAY, US_PER_DAY } from './calendar.ts';

/** A number from 1715 to 2285, and a bigint beyond. */
export type Timestamp = Int8;

const DATE_INFINITY = 0x7fffffff;
const DATE_MINUS_INFINITY = -0x80000000;
export const UNIX_EPOCH_US = UNIX_EPOCH_DAY * US_PER_DAY;

const DATE_END = daysOf(5_874_898, 1, 1);
const DAY = BigInt(US_PER_DAY);
const TIMESTAMP_START = BigInt(JULIAN_EPOCH_DAY) * DAY;
const TIMESTAMP_END = BigInt(daysOf(294_277, 1, 1)) * DAY;

export function datetimeOverflow(message: string): SqlError {
  return new SqlError(SqlState.datetimeFieldOverflow, message);
}

export function isDateInRange(days: number): boolean {
  return days >= JULIAN_EPOCH_DAY && days < DATE_END;
}

export function isTimestampInRange(value: Timestamp): boolean {
  return typeof value === 'number' || (value >= TIMESTAMP_START && value < TIMESTAMP_END);
}

export function checkDate(days: number): number {
  if (!isDateInRange(days)) throw datetimeOverflow('date out of range');
  return days;
}

export function checkTimestamp(value: Timestamp): Timestamp {
  if (!isTimestampInRange(value)) throw datetimeOverflow('timestamp out of range');
  return value;
}

/** 1 for infinity, -1 for -infinity, and 0 for a finite date. */
export function dateInfinity(days: number): number {
  if (days === DATE_INFINITY) return 1;
  return days === DATE_MINUS_INFINITY ? -1 : 0;
}

/** 1 for infinity, -1 for -infinity, and 0 for a finite timestamp. */
export function timestampInfinity(value: Timestamp): number {
  if (typeof value === 'number') return 0;
  if (value === INT8_MAX) return 1;
  return value === INT8_MIN ? -1 : 0;
}

export function infiniteDate(sign: number): number {
  return sign > 0 ? DATE_INFINITY : DATE_MINUS_INFINITY;
}

export function infiniteTimestamp(sign: number): Timestamp {
  return sign > 0 ? INT8_MAX : INT8_MIN;
}

/** Does not check the range. */
export function timestampOf(days: number, timeUs: Int8): Timestamp {
  return addExact(multiplyExact(days, US_PER_DAY), timeUs);
}

export function timeOf(value: Timestamp): number {
  const rest = typeof value === 'number' ? value % US_PER_DAY : Number(value % DAY);
  return rest < 0 ? rest + US_PER_DAY : rest + 0;
}

export function dayOf(value: Timestamp): number {
  if (typeof value === 'number') return Math.floor(value / US_PER_DAY);
  return Number(value / DAY) - (value % DAY < 0n ? 1 : 0);
}

export function dateOfTimestamp(value: Timestamp): number {
  const sign = timestampInfinity(value);
  return sign === 0 ? dayOf(value) : infiniteDate(sign);
}

export function timestampOfDate(days: number): Timestamp {
  const sign = dateInfinity(days);
  if (sign !== 0) return infiniteTimestamp(sign);
  const value = timestampOf(days, 0);
  if (!isTimestampInRange(value)) throw datetimeOverflow('date out of range for timestamp');
  return value;
}

/** The timestamptz of a reading of `Date.now()`, which may have a fraction. */
export function timestampOfUnixMs(unixMs: number): number {
  return Math.round(unixMs * 1000) + UNIX_EPOCH_US;
}

/** Keeps `precision` decimals of a second, rounding a half away from zero. */
export function roundMicroseconds(value: Int8, precision: number): Int8 {
  if (precision >= 6) return value;
  const unit = 10 ** (6 - precision);
  const shifted = addExact(value, value < 0 ? -unit / 2 : unit / 2);
  return typeof shifted === 'number' ? shifted - (shifted % unit) : narrow(shifted - (shifted % BigInt(unit)));
}
