// `extract`, which gives numeric, and `date_part`, which gives the same as a float.

import { SqlError, SqlState } from '../../../base/errors.ts';
import {
  type ClockTime,
  civilOf,
  clockOf,
  dayOfYear,
  isoWeekOf,
  JULIAN_EPOCH_DAY,
  SECONDS_PER_DAY,
  UNIX_EPOCH_DAY,
  US_PER_DAY,
  US_PER_SECOND,
  weekdayOf,
} from '../../types/datetime/calendar.ts';
import { DAYS_PER_MONTH, type Interval, intervalClock, intervalInfinity } from '../../types/datetime/interval.ts';
import {
  dateInfinity,
  dayOf,
  type Timestamp,
  timeOf,
  timestampInfinity,
  timestampOf,
  timestampOfDate,
  UNIX_EPOCH_US,
} from '../../types/datetime/timestamp.ts';
import { type Timetz, timetzType, utcTimeOf } from '../../types/datetime/timetz.ts';
import { dateType, intervalType, timestampType, timestamptzType, timeType } from '../../types/datetime/types.ts';
import { UNITS } from '../../types/datetime/units.ts';
import { secondsOf, sessionZone, toLocal } from '../../types/datetime/zones.ts';
import { float8 } from '../../types/float.ts';
import { addExact, multiplyExact, subtractExact } from '../../types/int8.ts';
import { Decimal } from '../../types/numeric/decimal.ts';
import { numeric } from '../../types/numeric/numeric.ts';
import { text } from '../../types/text.ts';
import type { Type } from '../../types/type.ts';
import { invalidParameter, quoted } from '../../types/value-errors.ts';
import { type CallFrame, type Routine, scalar } from '../routine.ts';
import { STABLE } from './arithmetic.ts';

type Fields<T> = Readonly<Record<string, (value: T, context: CallFrame) => number | Decimal>>;

const OTHER_UNITS = new Set('dow isodow doy isoyear julian epoch timezone timezone_hour timezone_minute'.split(' '));
/**
 * Extracting one of these units from an infinite time gives infinity. A unit that repeats, such as the hour, gives
 * NULL.
 */
const GROWING_UNITS = new Set('year isoyear decade century millennium julian epoch'.split(' '));
const LONGEST_UNIT = 63;
/** PostgreSQL reads only this much of a unit's name. */
const SIGNIFICANT_LETTERS = 10;
const CUT_UNITS = new Map(
  ['microsecond', 'millisecond', 'millennium', 'timezone_hour', 'timezone_minute'].map((unit) => [
    unit.slice(0, SIGNIFICANT_LETTERS),
    unit,
  ]),
);

/** Finds what a function does for a unit, in any of the unit's spellings. */
export function forUnit<T>(table: Readonly<Record<string, T>>, spelling: string, type: Type): T {
  if (Object.hasOwn(table, spelling)) return table[spelling];
  const lowered = spelling.slice(0, LONGEST_UNIT).toLowerCase();
  const unit = unitOf(lowered);
  if (Object.hasOwn(table, unit)) return table[unit];
  if (!UNITS.has(unit) && !OTHER_UNITS.has(unit)) {
    throw invalidParameter(`unit ${quoted(lowered)} not recognized for type ${type.sqlName}`);
  }
  throw new SqlError(SqlState.featureNotSupported, `unit ${quoted(lowered)} not supported for type ${type.sqlName}`);
}

function unitOf(lowered: string): string {
  return UNITS.get(lowered) ?? CUT_UNITS.get(lowered.slice(0, SIGNIFICANT_LETTERS)) ?? lowered;
}

/** As it is written: there is no year 0, so -1 is 1 BC. */
function signedYear(year: number): number {
  return year > 0 ? year : year - 1;
}

/** The century or millennium, which starts with its year 1. */
export function periodOf(year: number, years: number): number {
  return signedYear(Math.ceil(year / years));
}

const DATE_FIELDS: Fields<number> = {
  day: (days) => civilOf(days).day,
  month: (days) => civilOf(days).month,
  quarter: (days) => Math.ceil(civilOf(days).month / 3),
  year: (days) => signedYear(civilOf(days).year),
  decade: (days) => Math.floor(civilOf(days).year / 10),
  century: (days) => periodOf(civilOf(days).year, 100),
  millennium: (days) => periodOf(civilOf(days).year, 1000),
  week: (days) => isoWeekOf(days).week,
  isoyear: (days) => signedYear(isoWeekOf(days).year),
  dow: weekdayOf,
  isodow: (days) => weekdayOf(days) || 7,
  doy: dayOfYear,
  julian: (days) => days - JULIAN_EPOCH_DAY,
  epoch: (days) => (days - UNIX_EPOCH_DAY) * SECONDS_PER_DAY,
};

function secondUsOf({ second, microsecond }: ClockTime): number {
  return second * US_PER_SECOND + microsecond;
}

const CLOCK_FIELDS: Fields<ClockTime> = {
  hour: ({ hour }) => hour,
  minute: ({ minute }) => minute,
  second: (clock) => new Decimal(secondUsOf(clock), 6),
  millisecond: (clock) => new Decimal(secondUsOf(clock), 3),
  microsecond: secondUsOf,
};

/** The same fields, of a value that can be turned into what they need. */
function through<From, To>(fields: Fields<To>, convert: (value: From, context: CallFrame) => To): Fields<From> {
  const entries = Object.entries(fields).map(([unit, field]) => [
    unit,
    (value: From, context: CallFrame) => field(convert(value, context), context),
  ]);
  return Object.fromEntries(entries);
}

const TIME_FIELDS: Fields<number> = { ...through(CLOCK_FIELDS, clockOf), epoch: (timeUs) => new Decimal(timeUs, 6) };

const TIMESTAMP_FIELDS: Fields<Timestamp> = {
  ...through(DATE_FIELDS, dayOf),
  ...through(TIME_FIELDS, timeOf),
  epoch: (value) => new Decimal(subtractExact(value, UNIX_EPOCH_US), 6),
  julian: (value) =>
    Decimal.fromInteger(timeOf(value))
      .divide(Decimal.fromInteger(US_PER_DAY))
      .add(Decimal.fromInteger(dayOf(value) - JULIAN_EPOCH_DAY)),
};

const OFFSET_FIELDS: Fields<number> = {
  timezone: (offset) => offset,
  timezone_hour: (offset) => Math.trunc(offset / 3600),
  timezone_minute: (offset) => Math.trunc(offset / 60) % 60,
};

const TIMESTAMPTZ_FIELDS: Fields<Timestamp> = {
  ...through(TIMESTAMP_FIELDS, (value: Timestamp, context) => toLocal(value, sessionZone(context))),
  ...through(OFFSET_FIELDS, (value: Timestamp, context) => sessionZone(context).offsetAt(secondsOf(value))),
  epoch: TIMESTAMP_FIELDS.epoch,
};

const TIMETZ_FIELDS: Fields<Timetz> = {
  ...through(TIME_FIELDS, ({ timeUs }: Timetz) => timeUs),
  ...through(OFFSET_FIELDS, ({ offset }: Timetz) => offset),
  epoch: (value) => new Decimal(utcTimeOf(value), 6),
};

const SECONDS_PER_YEAR = 365.25 * SECONDS_PER_DAY;

const INTERVAL_FIELDS: Fields<Interval> = {
  ...through(CLOCK_FIELDS, intervalClock),
  day: ({ days }) => days,
  week: ({ days }) => Math.trunc(days / 7),
  month: ({ months }) => months % 12,
  quarter: ({ months }) => Math.trunc((months % 12) / 3) + (months < 0 ? -1 : 1),
  year: ({ months }) => Math.trunc(months / 12),
  decade: ({ months }) => Math.trunc(months / 120),
  century: ({ months }) => Math.trunc(months / 1200),
  millennium: ({ months }) => Math.trunc(months / 12_000),
  epoch({ months, days, us }: Interval): Decimal {
    const years = multiplyExact(Math.trunc(months / 12), SECONDS_PER_YEAR * US_PER_SECOND);
    return new Decimal(addExact(years, timestampOf((months % 12) * DAYS_PER_MONTH + days, us)), 6);
  },
};

type Extractor<T> = (context: CallFrame, unit: string, value: T) => Decimal | null;

function extractor<T>(type: Type, fields: Fields<T>, infinityOf: (value: T) => number): Extractor<T> {
  return (context, spelling, value) => {
    const field = forUnit(fields, spelling, type);
    const sign = infinityOf(value);
    if (sign === 0) {
      const result = field(value, context);
      return typeof result === 'number' ? Decimal.fromInteger(result + 0) : result;
    }
    const unit = unitOf(spelling.toLowerCase());
    const grows = GROWING_UNITS.has(unit) || (type === intervalType && (unit === 'day' || unit === 'hour'));
    return grows ? Decimal.fromNumber(sign * Infinity) : null;
  };
}

function declare<T>(type: Type, extract: Extractor<T>, part = extract): Routine[] {
  const traits = type === timestamptzType ? STABLE : {};
  const datePart = (context: CallFrame, unit: string, value: T): number | null =>
    part(context, unit, value)?.toNumber() ?? null;
  return [
    scalar('extract', [text, type], numeric, extract, traits),
    scalar('date_part', [text, type], float8, datePart, traits),
  ];
}

const fromTimestamp = extractor(timestampType, TIMESTAMP_FIELDS, timestampInfinity);

export const extractFunctions: readonly Routine[] = [
  ...declare(dateType, extractor(dateType, DATE_FIELDS, dateInfinity), (context, unit, days) =>
    fromTimestamp(context, unit, timestampOfDate(days)),
  ),
  ...declare(
    timeType,
    extractor(timeType, TIME_FIELDS, () => 0),
  ),
  ...declare(
    timetzType,
    extractor(timetzType, TIMETZ_FIELDS, () => 0),
  ),
  ...declare(timestampType, fromTimestamp),
  ...declare(timestamptzType, extractor(timestamptzType, TIMESTAMPTZ_FIELDS, timestampInfinity)),
  ...declare(intervalType, extractor(intervalType, INTERVAL_FIELDS, intervalInfinity)),
];
