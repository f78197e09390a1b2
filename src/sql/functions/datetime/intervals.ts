// Functions that give intervals: `age`, the `justify` family, and the aggregates.

import { civilOf, daysInMonth, US_PER_DAY } from '../../types/datetime/calendar.ts';
import {
  addIntervals,
  DAYS_PER_MONTH,
  differenceOfInfinities,
  divideInterval,
  divideMicroseconds,
  type Interval,
  intervalInfinity,
  intervalOf,
  negateInterval,
  ZERO_INTERVAL,
} from '../../types/datetime/interval.ts';
import { dayOf, type Timestamp, timeOf, timestampInfinity, timestampOf } from '../../types/datetime/timestamp.ts';
import { intervalType, timestampType, timestamptzType } from '../../types/datetime/types.ts';
import { sessionZone, toLocal, toUtc, UTC, type Zone } from '../../types/datetime/zones.ts';
import { type Accumulator, type CallFrame, type Routine, scalar } from '../routine.ts';
import { STABLE } from './arithmetic.ts';

/** Subtracts field by field, and borrows days by the length of the earlier date's month. */
function age(a: Timestamp, b: Timestamp, zone: Zone): Interval {
  const infinite = differenceOfInfinities(timestampInfinity(a), timestampInfinity(b));
  if (infinite) return infinite;
  if (a < b) return negateInterval(age(b, a, zone));
  const [later, earlier] = [toLocal(a, zone), toLocal(b, zone)];
  const [to, from] = [civilOf(dayOf(later)), civilOf(dayOf(earlier))];
  const us = timeOf(later) - timeOf(earlier);
  const days = to.day - from.day - (us < 0 ? 1 : 0);
  return intervalOf(
    (to.year - from.year) * 12 + to.month - from.month - (days < 0 ? 1 : 0),
    days < 0 ? days + daysInMonth(from.year, from.month) : days,
    us < 0 ? us + US_PER_DAY : us,
  );
}

function localMidnight(context: CallFrame): Timestamp {
  return timestampOf(dayOf(toLocal(context.transactionStartUs, sessionZone(context))), 0);
}

/** Moves one large unit into the small ones if that gives both the same sign. */
function alignSigns(large: number, small: number, smallPerLarge: number): [large: number, small: number] {
  const borrowed = large * small < 0 ? Math.sign(large) : 0;
  return [large - borrowed, small + borrowed * smallPerLarge];
}

function carryHours({ days, us }: Interval): [days: number, us: number] {
  const [carried, rest] = divideMicroseconds(us, US_PER_DAY);
  return alignSigns(days + carried, rest, US_PER_DAY);
}

function carryDays(months: number, days: number): [months: number, days: number] {
  return alignSigns(months + Math.trunc(days / DAYS_PER_MONTH), days % DAYS_PER_MONTH, DAYS_PER_MONTH);
}

function justifyInterval({ months, days, us }: Interval): Interval {
  const [allDays, rest] = carryHours({ months: 0, days: months * DAYS_PER_MONTH + days, us });
  return intervalOf(...carryDays(0, allDays), rest);
}

function justifier(name: string, justify: (value: Interval) => Interval): Routine {
  return scalar(name, [intervalType], intervalType, (_, value: Interval) =>
    intervalInfinity(value) === 0 ? justify(value) : value,
  );
}

interface Total {
  sum: Interval;
  count: number;
}

function aggregate(name: string, result: (total: Total) => Interval): Routine {
  const accumulator: Accumulator<Total> = {
    start: () => ({ sum: ZERO_INTERVAL, count: 0 }),
    add: ({ sum, count }, _, value: Interval) => ({ sum: addIntervals(sum, value), count: count + 1 }),
    finish: (total) => (total.count === 0 ? null : result(total)),
  };
  return { kind: 'aggregate', name, args: [intervalType], result: intervalType, bind: () => accumulator };
}

export const intervalFunctions: readonly Routine[] = [
  scalar('age', [timestampType, timestampType], intervalType, (_, a: Timestamp, b: Timestamp) => age(a, b, UTC)),
  scalar(
    'age',
    [timestamptzType, timestamptzType],
    intervalType,
    (context, a: Timestamp, b: Timestamp) => age(a, b, sessionZone(context)),
    STABLE,
  ),
  scalar(
    'age',
    [timestampType],
    intervalType,
    (context, value: Timestamp) => age(localMidnight(context), value, UTC),
    STABLE,
  ),
  scalar(
    'age',
    [timestamptzType],
    intervalType,
    (context, value: Timestamp) =>
      age(toUtc(localMidnight(context), sessionZone(context)), value, sessionZone(context)),
    STABLE,
  ),
  justifier('justify_hours', (value) => intervalOf(value.months, ...carryHours(value))),
  justifier('justify_days', ({ months, days, us }) => intervalOf(...carryDays(months, days), us)),
  justifier('justify_interval', justifyInterval),
  aggregate('sum', ({ sum }) => sum),
  aggregate('avg', ({ sum, count }) => divideInterval(sum, count)),
];
