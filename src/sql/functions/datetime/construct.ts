// Functions that make a date or time from numbers, or from the clock.

import {
  daysOf,
  isValidDate,
  modulo,
  SECONDS_PER_DAY,
  timeOfClock,
  UNIX_EPOCH_DAY,
  US_PER_HOUR,
  US_PER_MINUTE,
  US_PER_SECOND,
} from '../../types/datetime/calendar.ts';
import { parseOffset } from '../../types/datetime/input.ts';
import { exactMicroseconds, type Interval, intervalOf } from '../../types/datetime/interval.ts';
import {
  checkDate,
  checkTimestamp,
  datetimeOverflow,
  dayOf,
  infiniteTimestamp,
  type Timestamp,
  timeOf,
  timestampOf,
  timestampOfUnixMs,
} from '../../types/datetime/timestamp.ts';
import { dateType, intervalType, timestampType, timestamptzType, timeType } from '../../types/datetime/types.ts';
import { resolveZone, sessionZone, toLocal, toUtc } from '../../types/datetime/zones.ts';
import { float8, roundHalfEven } from '../../types/float.ts';
import { addExact, multiplyExact } from '../../types/int8.ts';
import { int4 } from '../../types/integer.ts';
import { text } from '../../types/text.ts';
import { NEUTRAL_FORMAT } from '../../types/type.ts';
import { invalidParameter, quoted } from '../../types/value-errors.ts';
import { type CallFrame, type Routine, scalar } from '../routine.ts';
import { STABLE } from './arithmetic.ts';

type DateArguments = [year: number, month: number, day: number];
type TimeArguments = [hour: number, minute: number, seconds: number];
type TimestampArguments = [...DateArguments, ...TimeArguments, zone?: string];

const DATE_FORMALS = [int4, int4, int4];
const TIME_FORMALS = [int4, int4, float8];
const TIMESTAMP_FORMALS = [...DATE_FORMALS, ...TIME_FORMALS];
const INTERVAL_FORMALS = [int4, int4, int4, int4, ...TIME_FORMALS];

function two(value: number): string {
  return String(value).padStart(2, '0');
}

/** A negative year is BC. */
function makeDate(...[written, month, day]: DateArguments): number {
  const year = written < 0 ? written + 1 : written;
  if (written !== 0 && isValidDate(year, month, day)) return checkDate(daysOf(year, month, day));
  throw datetimeOverflow(`date field value out of range: ${written}-${two(month)}-${two(day)}`);
}

function makeTime(...[hour, minute, seconds]: TimeArguments): number {
  const secondUs = roundHalfEven(seconds * US_PER_SECOND);
  const timeUs = seconds <= 60 ? timeOfClock(hour, minute, secondUs) : undefined;
  if (timeUs !== undefined) return timeUs;
  throw datetimeOverflow(`time field value out of range: ${hour}:${two(minute)}:${two(seconds)}`);
}

function makeTimestamp(_: CallFrame, ...[year, month, day, hour, minute, seconds]: TimestampArguments): Timestamp {
  return checkTimestamp(timestampOf(makeDate(year, month, day), makeTime(hour, minute, seconds)));
}

function makeTimestamptz(context: CallFrame, ...args: TimestampArguments): Timestamp {
  const name = args[6];
  // POSIX's notation would read this as hours west, which is not what anyone means.
  if (name !== undefined && /^\d/.test(name))
    throw invalidParameter(`numeric time zone ${quoted(name)} must start with "-" or "+"`);
  const zone = name === undefined ? sessionZone(context) : (parseOffset(name, name) ?? resolveZone(name, context));
  return toUtc(makeTimestamp(context, ...args), zone);
}

function makeInterval(
  _: CallFrame,
  years = 0,
  months = 0,
  weeks = 0,
  days = 0,
  hours = 0,
  mins = 0,
  secs = 0,
): Interval {
  const us = addExact(multiplyExact(hours, US_PER_HOUR), multiplyExact(mins, US_PER_MINUTE));
  return intervalOf(
    years * 12 + months,
    weeks * 7 + days,
    addExact(us, exactMicroseconds(roundHalfEven(secs * US_PER_SECOND))),
  );
}

function fromUnixSeconds(_: CallFrame, seconds: number): Timestamp {
  if (Number.isNaN(seconds)) throw datetimeOverflow('timestamp cannot be NaN');
  if (!Number.isFinite(seconds)) return infiniteTimestamp(seconds);
  const us = roundHalfEven((seconds + UNIX_EPOCH_DAY * SECONDS_PER_DAY) * US_PER_SECOND);
  return checkTimestamp(exactMicroseconds(us));
}

function localNow(context: CallFrame): Timestamp {
  return toLocal(context.transactionStartUs, sessionZone(context));
}

function timeOfDay(context: CallFrame): string {
  const styles = { ...context.styles, date: 'Postgres', dateOrder: 'MDY' } as const;
  const now = timestampOfUnixMs(Date.now());
  const fraction = String(modulo(now, US_PER_SECOND)).padStart(6, '0');
  const whole = timestamptzType.format(now - modulo(now, US_PER_SECOND), {
    ...NEUTRAL_FORMAT,
    timeZone: context.timeZone,
    styles,
  });
  return whole.replace(/:\d\d:\d\d/, `$&.${fraction}`);
}

export const constructFunctions: readonly Routine[] = [
  ...['now', 'transaction_timestamp', 'current_timestamp'].map((name) =>
    scalar(name, [], timestamptzType, (context) => context.transactionStartUs, STABLE),
  ),
  scalar('statement_timestamp', [], timestamptzType, (context) => context.statementStartUs, STABLE),
  scalar('clock_timestamp', [], timestamptzType, () => timestampOfUnixMs(Date.now()), { volatility: 'volatile' }),
  scalar('timeofday', [], text, timeOfDay, { volatility: 'volatile' }),
  scalar('localtimestamp', [], timestampType, localNow, STABLE),
  scalar('current_date', [], dateType, (context) => dayOf(localNow(context)), STABLE),
  scalar('localtime', [], timeType, (context) => timeOf(localNow(context)), STABLE),
  scalar('make_date', DATE_FORMALS, dateType, (_, ...args: DateArguments) => makeDate(...args)),
  scalar('make_time', TIME_FORMALS, timeType, (_, ...args: TimeArguments) => makeTime(...args)),
  scalar('make_timestamp', TIMESTAMP_FORMALS, timestampType, makeTimestamp),
  scalar('make_timestamptz', TIMESTAMP_FORMALS, timestamptzType, makeTimestamptz, STABLE),
  scalar('make_timestamptz', [...TIMESTAMP_FORMALS, text], timestamptzType, makeTimestamptz),
  ...Array.from({ length: INTERVAL_FORMALS.length + 1 }, (_, count) =>
    scalar('make_interval', INTERVAL_FORMALS.slice(0, count), intervalType, makeInterval),
  ),
  scalar('to_timestamp', [float8], timestamptzType, fromUnixSeconds),
];
