// Operators and casts among dates, times and intervals.

import { civilOf, daysInMonth, daysOf, modulo, US_PER_DAY, US_PER_SECOND } from '../../types/datetime/calendar.ts';
import {
  addIntervals,
  differenceOfInfinities,
  divideInterval,
  divideMicroseconds,
  type Interval,
  intervalInfinity,
  intervalOf,
  multiplyInterval,
  negateInterval,
  subtractIntervals,
} from '../../types/datetime/interval.ts';
import { formatInterval } from '../../types/datetime/output.ts';
import {
  checkDate,
  checkTimestamp,
  dateInfinity,
  dateOfTimestamp,
  datetimeOverflow,
  dayOf,
  infiniteTimestamp,
  type Timestamp,
  timeOf,
  timestampInfinity,
  timestampOf,
  timestampOfDate,
} from '../../types/datetime/timestamp.ts';
import { dateType, intervalType, timestampType, timestamptzType, timeType } from '../../types/datetime/types.ts';
import { fixedZone, sessionZone, toLocal, toUtc, UTC, type Zone } from '../../types/datetime/zones.ts';
import { float8 } from '../../types/float.ts';
import { addExact, subtractExact } from '../../types/int8.ts';
import { int4 } from '../../types/integer.ts';
import type { Type, Value } from '../../types/type.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { type CallFrame, type Cast, type ScalarRoutine, scalar } from '../routine.ts';

export const STABLE = { volatility: 'stable' } as const;

/** The 31st plus a month is the last day of a shorter month. */
function addMonths(days: number, months: number): number {
  const { year, month, day } = civilOf(days);
  return daysOf(year, month + months, Math.min(day, daysInMonth(year, month + months)));
}

/** Months and days move the zone's calendar, and so keep the time that its clocks show. */
export function addInterval(value: Timestamp, span: Interval, zone: Zone): Timestamp {
  const valueSign = timestampInfinity(value);
  const spanSign = intervalInfinity(span);
  if (valueSign * spanSign < 0) throw datetimeOverflow('timestamp out of range');
  if (valueSign !== 0 || spanSign !== 0) return infiniteTimestamp(valueSign + spanSign);
  let result = value;
  if (span.months !== 0) {
    const local = toLocal(result, zone);
    result = toUtc(checkTimestamp(timestampOf(addMonths(dayOf(local), span.months), timeOf(local))), zone);
  }
  if (span.days !== 0) result = toUtc(checkTimestamp(timestampOf(span.days, toLocal(result, zone))), zone);
  return checkTimestamp(addExact(result, span.us));
}

function subtractTimestamps(_: CallFrame, a: Timestamp, b: Timestamp): Interval {
  const infinite = differenceOfInfinities(timestampInfinity(a), timestampInfinity(b));
  if (infinite) return infinite;
  const { us } = intervalOf(0, 0, subtractExact(a, b));
  return intervalOf(0, ...divideMicroseconds(us, US_PER_DAY));
}

function addDays(days: number, count: number): number {
  return dateInfinity(days) === 0 ? checkDate(days + count) : days;
}

function subtractDates(_: CallFrame, a: number, b: number): number {
  if (dateInfinity(a) !== 0 || dateInfinity(b) !== 0) throw datetimeOverflow('cannot subtract infinite dates');
  return a - b;
}

function combine(days: number, timeUs: number): Timestamp {
  return addInterval(timestampOfDate(days), intervalOf(0, 0, timeUs), UTC);
}

export function addToTime(timeUs: number, span: Interval): number {
  if (intervalInfinity(span) !== 0) throw datetimeOverflow('cannot add infinite interval to time');
  return modulo(timeUs + timeOf(span.us), US_PER_DAY);
}

export function commutative<A, B>(
  symbol: string,
  [left, right, result]: readonly [Type, Type, Type],
  body: (context: CallFrame, a: A, b: B) => Value,
  traits = {},
): ScalarRoutine[] {
  return [
    scalar(symbol, [left, right], result, body, traits),
    scalar(symbol, [right, left], result, (context, b: B, a: A) => body(context, a, b), traits),
  ];
}

/** `+` either way round, and `-`. */
export function shifts<T>(
  type: Type,
  result: Type,
  add: (context: CallFrame, value: T, span: Interval) => Value,
  traits = {},
): ScalarRoutine[] {
  const subtract = (context: CallFrame, value: T, span: Interval): Value => add(context, value, negateInterval(span));
  return [
    ...commutative('+', [type, intervalType, result], add, traits),
    scalar('-', [type, intervalType], result, subtract, traits),
  ];
}

export const datetimeOperators: readonly ScalarRoutine[] = [
  ...commutative('+', [dateType, int4, dateType], (_, days: number, count: number) => addDays(days, count)),
  scalar('-', [dateType, int4], dateType, (_, days: number, count: number) => addDays(days, -count)),
  scalar('-', [dateType, dateType], int4, subtractDates),
  ...commutative('+', [dateType, timeType, timestampType], (_, days: number, timeUs: number) => combine(days, timeUs)),
  ...shifts(dateType, timestampType, (_, days: number, span) => addInterval(timestampOfDate(days), span, UTC)),
  ...shifts(timeType, timeType, (_, timeUs: number, span) => addToTime(timeUs, span)),
  ...shifts(timestampType, timestampType, (_, value: Timestamp, span) => addInterval(value, span, UTC)),
  ...shifts(
    timestamptzType,
    timestamptzType,
    (context, value: Timestamp, span) => addInterval(value, span, sessionZone(context)),
    STABLE,
  ),
  scalar('-', [timeType, timeType], intervalType, (_, a: number, b: number) => intervalOf(0, 0, a - b)),
  scalar('-', [timestampType, timestampType], intervalType, subtractTimestamps),
  scalar('-', [timestamptzType, timestamptzType], intervalType, subtractTimestamps),
  scalar('+', [intervalType, intervalType], intervalType, (_, a: Interval, b: Interval) => addIntervals(a, b)),
  scalar('-', [intervalType, intervalType], intervalType, (_, a: Interval, b: Interval) => subtractIntervals(a, b)),
  scalar('-', [intervalType], intervalType, (_, span: Interval) => negateInterval(span)),
  ...commutative('*', [intervalType, float8, intervalType], (_, span: Interval, by: number) =>
    multiplyInterval(span, by),
  ),
  scalar('/', [intervalType, float8], intervalType, (_, span: Interval, by: number) => divideInterval(span, by)),
];

export function zoneOfInterval(offset: Interval): Zone {
  const subject = `interval time zone "${formatInterval(offset)}"`;
  if (intervalInfinity(offset) !== 0) throw invalidParameter(`${subject} must be finite`);
  if (offset.months !== 0 || offset.days !== 0) throw invalidParameter(`${subject} must not include months or days`);
  return fixedZone(Math.trunc(Number(offset.us) / US_PER_SECOND));
}

export function localTimestamp(value: Timestamp, zone: Zone): Timestamp {
  return timestampInfinity(value) === 0 ? checkTimestamp(toLocal(value, zone)) : value;
}

function timeOfTimestamp(value: Timestamp): number | null {
  return timestampInfinity(value) === 0 ? timeOf(value) : null;
}

function cast<T>(from: Type, to: Type, context: Cast['context'], convert: (value: T) => Value): Cast {
  return { from, to, context, convert: (_, value: T) => convert(value) };
}

function zonedCast<T>(from: Type, to: Type, context: Cast['context'], convert: (value: T, zone: Zone) => Value): Cast {
  return { from, to, context, ...STABLE, convert: (call, value: T) => convert(value, sessionZone(call)) };
}

export const datetimeCasts: readonly Cast[] = [
  cast(dateType, timestampType, 'implicit', timestampOfDate),
  cast(timestampType, dateType, 'assignment', dateOfTimestamp),
  cast(timestampType, timeType, 'assignment', timeOfTimestamp),
  cast(timeType, intervalType, 'implicit', (timeUs: number) => intervalOf(0, 0, timeUs)),
  cast(intervalType, timeType, 'assignment', (span: Interval) => addToTime(0, span)),
  zonedCast(dateType, timestamptzType, 'implicit', (days: number, zone) => toUtc(timestampOfDate(days), zone)),
  zonedCast(timestampType, timestamptzType, 'implicit', toUtc),
  zonedCast(timestamptzType, timestampType, 'assignment', localTimestamp),
  zonedCast(timestamptzType, dateType, 'assignment', (value: Timestamp, zone) => dateOfTimestamp(toLocal(value, zone))),
  zonedCast(timestamptzType, timeType, 'assignment', (value: Timestamp, zone) => timeOfTimestamp(toLocal(value, zone))),
];
