// Everything for dates and times, with the few functions that belong to no larger family.

import { spend } from '../../../base/task.ts';
import { bool } from '../../types/boolean.ts';
import {
  type Interval,
  intervalInfinity,
  intervalOrder,
  negateInterval,
  ZERO_INTERVAL,
} from '../../types/datetime/interval.ts';
import { dateInfinity, type Timestamp, timestampInfinity } from '../../types/datetime/timestamp.ts';
import { type Timetz, timetzType, utcTimeOf } from '../../types/datetime/timetz.ts';
import { dateType, intervalType, timestampType, timestamptzType, timeType } from '../../types/datetime/types.ts';
import { resolveCalendarZone, resolveZone, sessionZone, toUtc, UTC, type Zone } from '../../types/datetime/zones.ts';
import { text } from '../../types/text.ts';
import type { Int8, Row, Type } from '../../types/type.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { type CallFrame, type Library, type Routine, scalar } from '../routine.ts';
import {
  addInterval,
  addToTime,
  datetimeCasts,
  datetimeOperators,
  localTimestamp,
  STABLE,
  zoneOfInterval,
} from './arithmetic.ts';
import { constructFunctions } from './construct.ts';
import { extractFunctions } from './extract.ts';
import { fromCharFunctions } from './from-char.ts';
import { intervalFunctions } from './intervals.ts';
import { toCharFunctions } from './to-char.ts';
import { truncateFunctions } from './truncate.ts';

/** AT TIME ZONE, by a name or an interval, and AT LOCAL. */
function zoneConversions(from: Type, to: Type, convert: (value: Timestamp, zone: Zone) => Timestamp): Routine[] {
  return [
    scalar('timezone', [text, from], to, (context, name: string, value: Timestamp) =>
      convert(value, resolveZone(name, context)),
    ),
    scalar('timezone', [intervalType, from], to, (_, by: Interval, value: Timestamp) =>
      convert(value, zoneOfInterval(by)),
    ),
    scalar('timezone', [from], to, (context, value: Timestamp) => convert(value, sessionZone(context)), STABLE),
  ];
}

type Bound = Int8 | null;

/** A period with one known end starts there. */
function period(a: Bound, b: Bound): [start: Bound, end: Bound] {
  return a === null || (b !== null && b < a) ? [b, a] : [a, b];
}

function overlap([start1, end1]: [Bound, Bound], [start2, end2]: [Bound, Bound]): boolean | null {
  if (start1 === null || start2 === null) return null;
  const [laterStart, earlierEnd] = start1 > start2 ? [start1, end2] : [start2, end1];
  if (start1 !== start2 && earlierEnd !== null && laterStart < earlierEnd) return true;
  return end1 === null || end2 === null ? null : start1 === start2;
}

/** Each period ends at a value of the type, or after an interval. */
function overlaps(type: Type, add: (context: CallFrame, start: never, length: Interval) => Int8): Routine[] {
  const periodOf = (context: CallFrame, start: Bound, end: Bound | Interval): [Bound, Bound] => {
    if (end === null || typeof end !== 'object') return period(start, end);
    return period(start, start === null ? null : add(context, start as never, end));
  };
  const body = (context: CallFrame, start1: Bound, end1: Bound | Interval, start2: Bound, end2: Bound | Interval) =>
    overlap(periodOf(context, start1, end1), periodOf(context, start2, end2));
  const traits = { acceptsNull: true, ...(type === timestamptzType && STABLE) };
  const ends = [type, intervalType];
  return ends.flatMap((end1) => ends.map((end2) => scalar('overlaps', [type, end1, type, end2], bool, body, traits)));
}

function timetzOverlap(_: CallFrame, ...times: (Timetz | null)[]): boolean | null {
  const [start1, end1, start2, end2] = times.map((time) => time && utcTimeOf(time));
  return overlap(period(start1, end1), period(start2, end2));
}

function* series(start: Timestamp, stop: Timestamp, step: Interval, zone: Zone): Iterable<Row> {
  const direction = intervalOrder.compare(step, ZERO_INTERVAL);
  if (direction === 0) throw invalidParameter('step size cannot equal zero');
  if (intervalInfinity(step) !== 0) throw invalidParameter('step size cannot be infinite');
  for (let value = start; direction > 0 ? value <= stop : value >= stop; value = addInterval(value, step, zone)) {
    spend(1);
    yield [value];
  }
}

function generateSeries(type: Type, zoneArgs: Type[], zoneOf: (context: CallFrame, name: string) => Zone): Routine {
  return {
    kind: 'set',
    name: 'generate_series',
    args: [type, type, intervalType, ...zoneArgs],
    result: type,
    volatility: zoneOf === sessionZone ? 'stable' : 'immutable',
    bind: () => (context, start: Timestamp, stop: Timestamp, step: Interval, name: string) =>
      series(start, stop, step, zoneOf(context, name)),
  };
}

/** `+` and `-` by name, which may also be told the zone in which days are counted. */
function zonedShifts(name: string, signed: (span: Interval) => Interval): Routine[] {
  const body = (context: CallFrame, value: Timestamp, span: Interval, zone?: string): Timestamp =>
    addInterval(value, signed(span), zone === undefined ? sessionZone(context) : resolveCalendarZone(zone, context));
  return [
    scalar(name, [timestamptzType, intervalType], timestamptzType, body, STABLE),
    scalar(name, [timestamptzType, intervalType, text], timestamptzType, body),
  ];
}

export const datetimeLibrary: Library = {
  operators: datetimeOperators,
  casts: datetimeCasts,
  functions: [
    ...constructFunctions,
    ...extractFunctions,
    ...truncateFunctions,
    ...intervalFunctions,
    ...toCharFunctions,
    ...fromCharFunctions,
    ...zoneConversions(timestamptzType, timestampType, localTimestamp),
    ...zoneConversions(timestampType, timestamptzType, toUtc),
    ...overlaps(timeType, (_, start: number, length) => addToTime(start, length)),
    scalar('overlaps', Array(4).fill(timetzType), bool, timetzOverlap, { acceptsNull: true }),
    ...overlaps(timestampType, (_, start: Timestamp, length) => addInterval(start, length, UTC)),
    ...overlaps(timestamptzType, (context, start: Timestamp, length) =>
      addInterval(start, length, sessionZone(context)),
    ),
    ...zonedShifts('date_add', (span) => span),
    ...zonedShifts('date_subtract', negateInterval),
    generateSeries(timestampType, [], () => UTC),
    generateSeries(timestamptzType, [], sessionZone),
    generateSeries(timestamptzType, [text], (context, name) => resolveCalendarZone(name, context)),
    scalar('isfinite', [dateType], bool, (_, days: number) => dateInfinity(days) === 0),
    scalar('isfinite', [timestampType], bool, (_, value: Timestamp) => timestampInfinity(value) === 0),
    scalar('isfinite', [timestamptzType], bool, (_, value: Timestamp) => timestampInfinity(value) === 0),
    scalar('isfinite', [intervalType], bool, (_, value: Interval) => intervalInfinity(value) === 0),
  ],
};
