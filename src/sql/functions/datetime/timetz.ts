// The operators, casts and zone conversions of time with time zone.

import { modulo, US_PER_DAY, US_PER_SECOND } from '../../types/datetime/calendar.ts';
import { type Interval, intervalOf } from '../../types/datetime/interval.ts';
import {
  type Timestamp,
  timeOf,
  timestampInfinity,
  timestampOf,
  timestampOfDate,
} from '../../types/datetime/timestamp.ts';
import { type Timetz, timetzOf, timetzType, today, utcTimeOf } from '../../types/datetime/timetz.ts';
import { dateType, intervalType, timestampType, timestamptzType, timeType } from '../../types/datetime/types.ts';
import {
  offsetOfLocal,
  resolveZone,
  secondsOf,
  sessionZone,
  toLocal,
  toUtc,
  UTC,
  type Zone,
} from '../../types/datetime/zones.ts';
import { text } from '../../types/text.ts';
import { type CallFrame, type Library, scalar } from '../routine.ts';
import { addInterval, addToTime, commutative, STABLE, shifts, zoneOfInterval } from './arithmetic.ts';

function ofTimestamp(context: CallFrame, value: Timestamp): Timetz | null {
  if (timestampInfinity(value) !== 0) return null;
  const zone = sessionZone(context);
  return timetzOf(timeOf(toLocal(value, zone)), zone.offsetAt(secondsOf(value)));
}

function ofTime(context: CallFrame, timeUs: number): Timetz {
  return timetzOf(timeUs, offsetOfLocal(timestampOf(today(context), timeUs), sessionZone(context)));
}

/** A time has no date, so a zone has the offset that it has now. */
function inZone(context: CallFrame, value: Timetz, zone: Zone): Timetz {
  const offset = zone.offsetAt(zone.isFixed ? 0 : secondsOf(context.transactionStartUs));
  return timetzOf(modulo(utcTimeOf(value) + offset * US_PER_SECOND, US_PER_DAY), offset);
}

function onDate(_: CallFrame, days: number, value: Timetz): Timestamp {
  return addInterval(timestampOfDate(days), intervalOf(0, 0, utcTimeOf(value)), UTC);
}

export const timetzLibrary: Library = {
  operators: [
    ...shifts(timetzType, timetzType, (_, { timeUs, offset }: Timetz, span) => ({
      timeUs: addToTime(timeUs, span),
      offset,
    })),
    ...commutative('+', [dateType, timetzType, timestamptzType], onDate),
  ],
  functions: [
    scalar('current_time', [], timetzType, (context) => ofTimestamp(context, context.transactionStartUs), STABLE),
    scalar(
      'timezone',
      [text, timetzType],
      timetzType,
      (context, name: string, value: Timetz) => inZone(context, value, resolveZone(name, context)),
      STABLE,
    ),
    scalar('timezone', [intervalType, timetzType], timetzType, (context, by: Interval, value: Timetz) =>
      inZone(context, value, zoneOfInterval(by)),
    ),
    scalar(
      'timezone',
      [timetzType],
      timetzType,
      (context, value: Timetz) => inZone(context, value, sessionZone(context)),
      STABLE,
    ),
    scalar('timestamp', [dateType, timeType], timestampType, (context, days: number, timeUs: number) =>
      onDate(context, days, { timeUs, offset: 0 }),
    ),
    scalar('timestamptz', [dateType, timetzType], timestamptzType, onDate),
    scalar(
      'timestamptz',
      [dateType, timeType],
      timestamptzType,
      (context, days: number, timeUs: number) =>
        toUtc(onDate(context, days, { timeUs, offset: 0 }), sessionZone(context)),
      STABLE,
    ),
  ],
  casts: [
    { from: timeType, to: timetzType, context: 'implicit', ...STABLE, convert: ofTime },
    { from: timetzType, to: timeType, context: 'assignment', convert: (_, { timeUs }: Timetz) => timeUs },
    { from: timestamptzType, to: timetzType, context: 'assignment', ...STABLE, convert: ofTimestamp },
  ],
};
