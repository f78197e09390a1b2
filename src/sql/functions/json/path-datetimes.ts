// Dates and times in a jsonpath: reading them from strings, converting and comparing them.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { spend } from '../../../base/task.ts';
import { checkDate, type Timestamp, timestampOf, timestampOfDate } from '../../types/datetime/timestamp.ts';
import { timetzOf } from '../../types/datetime/timetz.ts';
import { offsetOfLocal, sessionZone, toUtc } from '../../types/datetime/zones.ts';
import type { PathMethod } from '../../types/json/path-tree.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Datum, Order, Type } from '../../types/type.ts';
import { quoted } from '../../types/value-errors.ts';
import { datetimeCasts } from '../datetime/arithmetic.ts';
import { readExactly } from '../datetime/from-char.ts';
import { type PatternItem, parsePattern } from '../datetime/pattern.ts';
import { timetzLibrary } from '../datetime/timetz.ts';
import type { CallFrame } from '../routine.ts';
import { Datetime, PathError } from './path-items.ts';
import { isDataError } from './standard.ts';

const { date, time, timetz, timestamp, timestamptz } = Types;
const CASTS = [...datetimeCasts, ...(timetzLibrary.casts ?? [])];
const MOST_PRECISION = 6;

export const DATETIME_METHODS: Readonly<Partial<Record<PathMethod['name'], Type>>> = {
  date,
  time,
  time_tz: timetz,
  timestamp,
  timestamp_tz: timestamptz,
};

/** A string's shape chooses the one ISO 8601 template that could read it. */
const ISO_SHAPE = /^\s*(?:([+-]?\d+-\d+-\d+)([ T](?=\s*\d))?)?(\s*\d+:\d+:\d+(\.\d+)?(\s*[-+\w].*)?)?\s*$/s;
const TIME_KEYWORD = /^(?:HH|MI|SS|MS|US|FF|[AP]\.?M)/;
const ZONE_KEYWORD = /^(?:TZ|OF)/;

export interface ZoneUse {
  readonly context: CallFrame;
  /** Whether the session's time zone may decide a result. */
  readonly usesZone: boolean;
}

export function isZoned(type: Type): boolean {
  return type === timetz || type === timestamptz;
}

function partsOf(items: readonly PatternItem[]): { hasDate: boolean; hasTime: boolean; hasZone: boolean } {
  const keywords = items.flatMap((item) => (typeof item === 'string' || item.keyword === 'FX' ? [] : item.keyword));
  const has = (pattern: RegExp): boolean => keywords.some((keyword) => pattern.test(keyword));
  const hasDate = keywords.some((keyword) => !TIME_KEYWORD.test(keyword) && !ZONE_KEYWORD.test(keyword));
  return { hasDate, hasTime: has(TIME_KEYWORD), hasZone: has(ZONE_KEYWORD) };
}

export function templateHasZone(template: string): boolean {
  return partsOf(parsePattern(template)).hasZone;
}

function readByTemplate(text: string, template: string, context: CallFrame): Datetime {
  const items = parsePattern(template);
  const { hasDate, hasTime, hasZone } = partsOf(items);
  spend(40);
  const { days, timeUs, zone } = readExactly(text, items, context);
  if (!hasTime && (hasZone || !hasDate)) {
    const fault = hasDate ? 'zoned but not timed' : 'not dated and not timed';
    throw new SqlError(SqlState.invalidDatetimeFormat, `datetime format is ${fault}`);
  }
  if (!hasTime) return new Datetime(date, checkDate(days));
  if (!hasDate && !zone) return new Datetime(time, timeUs);
  const local = timestampOf(days, timeUs);
  if (!zone) return new Datetime(timestamp, local);
  const offset = offsetOfLocal(local, zone);
  return hasDate
    ? new Datetime(timestamptz, toUtc(local, zone), offset)
    : new Datetime(timetz, timetzOf(timeUs, offset));
}

function isoTemplateOf(text: string): string | undefined {
  const [, day, between, clock, fraction, zone] = (text.length < 256 && ISO_SHAPE.exec(text)) || [];
  if (!day && !clock) return undefined;
  const timed = clock ? `HH24:MI:SS${fraction ? '.US' : ''}${zone ? 'TZ' : ''}` : '';
  return day ? `YYYY-MM-DD${between === 'T' ? '"T"' : (between ?? '')}${timed}` : timed;
}

function convert(item: Datetime, to: Type, { context, usesZone }: ZoneUse): Datetime | undefined {
  const from = item.type;
  if (from === to) return item;
  const cast = CASTS.find((one) => one.from === from && one.to === to);
  if (!cast?.convert) return undefined;
  if (isZoned(from) !== isZoned(to) && !usesZone) {
    const message = `cannot convert value from ${from.name} to ${to.name} without time zone usage`;
    throw new SqlError(SqlState.featureNotSupported, message, { hint: 'Use *_tz() function for time zone support.' });
  }
  spend(10);
  const value = cast.convert(context, item.value as never) as Datum;
  if (to !== timestamptz) return new Datetime(to, value);
  const local = from === date ? timestampOfDate(item.value as number) : (item.value as Timestamp);
  return new Datetime(to, value, offsetOfLocal(local, sessionZone(context)));
}

export function readDatetime(text: string, { name, template, args }: PathMethod, use: ZoneUse): Datetime {
  const code = SqlState.invalidArgumentForSqlJsonDatetimeFunction;
  const unrecognised = (): PathError => new PathError(code, `${name} format is not recognized: ${quoted(text)}`);
  const precision = args[0]?.toNumber();
  if (precision >= 2 ** 31)
    throw new PathError(code, `time precision of jsonpath item method .${name}() is out of range for type integer`);
  const separator = template?.replace(/"[^"]*"?/g, '').match(/[^-./,':; \w]|_/)?.[0];
  if (separator)
    throw new SqlError(SqlState.invalidDatetimeFormat, `invalid datetime format separator: "${separator}"`);
  const chosen = template ?? isoTemplateOf(text);
  if (chosen === undefined) throw unrecognised();
  let read: Datetime;
  try {
    read = readByTemplate(text, chosen, use.context);
  } catch (error) {
    if (!isDataError(error)) throw error;
    throw template === undefined ? unrecognised() : new PathError(error.code, error.message);
  }
  const result = convert(read, DATETIME_METHODS[name] ?? read.type, use);
  if (!result) throw unrecognised();
  const { type, value, offset } = result;
  if (precision === undefined || !type.modifier) return result;
  return new Datetime(type, type.modifier.apply(value, Math.min(precision, MOST_PRECISION), true), offset);
}

/** Undefined if one is a time of day and the other is not. */
export function compareDatetimes(a: Datetime, b: Datetime, use: ZoneUse): number | undefined {
  const [isTime, isOtherTime] = [a, b].map(({ type }) => type === time || type === timetz);
  if (isTime !== isOtherTime) return undefined;
  const hasZone = isZoned(a.type) || isZoned(b.type);
  const common = a.type === b.type ? a.type : isTime ? timetz : hasZone ? timestamptz : timestamp;
  const [left, right] = [a, b].map((item) => {
    try {
      return convert(item, common, use)?.value;
    } catch (error) {
      if (isDataError(error)) return undefined;
      throw error;
    }
  });
  // Only a date can be past the last timestamp.
  if (left === undefined || right === undefined) return left === undefined ? 1 : -1;
  return (common.order as Order).compare(left, right);
}
