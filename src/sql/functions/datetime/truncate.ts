// `date_trunc` and `date_bin`.

import { SqlError, SqlState } from '../../../base/errors.ts';
import {
  civilOf,
  daysOf,
  modulo,
  mondayOf,
  US_PER_HOUR,
  US_PER_MINUTE,
  US_PER_SECOND,
} from '../../types/datetime/calendar.ts';
import { divideMicroseconds, type Interval, intervalInfinity, intervalOf } from '../../types/datetime/interval.ts';
import {
  checkTimestamp,
  datetimeOverflow,
  dayOf,
  type Timestamp,
  timeOf,
  timestampInfinity,
  timestampOf,
} from '../../types/datetime/timestamp.ts';
import { intervalType, timestampType, timestamptzType } from '../../types/datetime/types.ts';
import { resolveCalendarZone, sessionZone, toLocal, toUtc, UTC, type Zone } from '../../types/datetime/zones.ts';
import { narrow, subtractExact } from '../../types/int8.ts';
import { text } from '../../types/text.ts';
import type { Type } from '../../types/type.ts';
import { type CallFrame, type Routine, scalar } from '../routine.ts';
import { STABLE } from './arithmetic.ts';
import { forUnit } from './extract.ts';

/** A unit is a number of microseconds, or else a way to find its first day. */
type Truncation<T> = number | ((value: T) => T);

const CLOCK_UNITS = {
  microsecond: 1,
  millisecond: 1000,
  second: US_PER_SECOND,
  minute: US_PER_MINUTE,
  hour: US_PER_HOUR,
};

/** To a multiple of `months` since the start of `firstYear`. */
function toMonths(months: number, firstYear = 0): Truncation<number> {
  return (days) => {
    const { year, month } = civilOf(days);
    return daysOf(year, month - modulo((year - firstYear) * 12 + month - 1, months), 1);
  };
}

const TIMESTAMP_UNITS: Readonly<Record<string, Truncation<number>>> = {
  ...CLOCK_UNITS,
  day: (days) => days,
  week: mondayOf,
  month: toMonths(1),
  quarter: toMonths(3),
  year: toMonths(12),
  decade: toMonths(120),
  century: toMonths(1200, 1),
  millennium: toMonths(12_000, 1),
};

function truncate(unit: string, value: Timestamp, zone: Zone, type: Type): Timestamp {
  const truncation = forUnit(TIMESTAMP_UNITS, unit, type);
  if (timestampInfinity(value) !== 0) return value;
  const local = toLocal(value, zone);
  // Within a day the offset stays, so that each of two repeated hours keeps its own start.
  if (typeof truncation === 'number') return checkTimestamp(subtractExact(value, timeOf(local) % truncation));
  return toUtc(timestampOf(truncation(dayOf(local)), 0), zone);
}

function toWholeMonths(count: number): Truncation<Interval> {
  return ({ months }) => intervalOf(months - (months % count), 0, 0);
}

const INTERVAL_UNITS: Readonly<Record<string, Truncation<Interval>>> = {
  ...CLOCK_UNITS,
  day: ({ months, days }) => intervalOf(months, days, 0),
  month: toWholeMonths(1),
  quarter: toWholeMonths(3),
  year: toWholeMonths(12),
  decade: toWholeMonths(120),
  century: toWholeMonths(1200),
  millennium: toWholeMonths(12_000),
};

function truncateInterval(_: CallFrame, unit: string, value: Interval): Interval {
  const truncation = forUnit(INTERVAL_UNITS, unit, intervalType);
  if (intervalInfinity(value) !== 0) return value;
  if (typeof truncation !== 'number') return truncation(value);
  return intervalOf(value.months, value.days, subtractExact(value.us, divideMicroseconds(value.us, truncation)[1]));
}

function bin(_: CallFrame, stride: Interval, value: Timestamp, origin: Timestamp): Timestamp {
  if (timestampInfinity(value) !== 0) return value;
  if (timestampInfinity(origin) !== 0) throw datetimeOverflow('origin out of range');
  if (intervalInfinity(stride) !== 0) throw datetimeOverflow('timestamps cannot be binned into infinite intervals');
  if (stride.months !== 0) {
    const message = 'timestamps cannot be binned into intervals containing months or years';
    throw new SqlError(SqlState.featureNotSupported, message);
  }
  const strideUs = BigInt(timestampOf(stride.days, stride.us));
  if (strideUs <= 0) throw datetimeOverflow('stride must be greater than zero');
  const rest = BigInt(subtractExact(value, origin)) % strideUs;
  return checkTimestamp(subtractExact(value, narrow(rest < 0 ? rest + strideUs : rest)));
}

export const truncateFunctions: readonly Routine[] = [
  scalar('date_trunc', [text, timestampType], timestampType, (_, unit: string, value: Timestamp) =>
    truncate(unit, value, UTC, timestampType),
  ),
  scalar(
    'date_trunc',
    [text, timestamptzType],
    timestamptzType,
    (context, unit: string, value: Timestamp) => truncate(unit, value, sessionZone(context), timestamptzType),
    STABLE,
  ),
  scalar(
    'date_trunc',
    [text, timestamptzType, text],
    timestamptzType,
    (context, unit: string, value: Timestamp, zone: string) =>
      truncate(unit, value, resolveCalendarZone(zone, context), timestamptzType),
  ),
  scalar('date_trunc', [text, intervalType], intervalType, truncateInterval),
  ...[timestampType, timestamptzType].map((type) => scalar('date_bin', [intervalType, type, type], type, bin)),
];
