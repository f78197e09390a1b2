// The types date, time, timestamp, timestamptz and interval. A time is microseconds since midnight.

import type { ByteReader, ByteWriter } from '../../../base/bytes.ts';
import { addExact, compareInt8, int8Storage, readInt8, receiveInt8, sendInt8, skipInt8, writeInt8 } from '../int8.ts';
import type { FormatContext, Int8, Modifier, Order, Type } from '../type.ts';
import { checkBinaryLength, invalidParameter, quoted } from '../value-errors.ts';
import { US_PER_DAY, US_PER_SECOND } from './calendar.ts';
import { parseMoment, parseTimeOfDay } from './input.ts';
import { type Interval, intervalOrder } from './interval.ts';
import { parseInterval } from './interval-input.ts';
import { checkPrecision, intervalModifier } from './interval-modifier.ts';
import { formatOffset, formatTime, formatTimestamp } from './output.ts';
import { styledDate, styledInterval, styledTimestamp } from './styles.ts';
import {
  checkDate,
  checkTimestamp,
  dateInfinity,
  datetimeOverflow,
  infiniteDate,
  infiniteTimestamp,
  isDateInRange,
  isTimestampInRange,
  roundMicroseconds,
  type Timestamp,
  timestampInfinity,
  timestampOf,
} from './timestamp.ts';
import { offsetOfLocal, secondsOf, sessionZone, UTC } from './zones.ts';

/** Each type needs its own, or the binder would compare a date with a timestamp without a cast. */
function newOrder(): Order<Int8> {
  return { compare: compareInt8, writeKey: writeInt8 };
}

export function precisionModifier(name: string, zoneWords: string): Modifier<Int8> {
  return {
    encode(args: readonly number[]): number {
      if (args.length !== 1) throw invalidParameter('invalid type modifier');
      return checkPrecision(name.toUpperCase(), args[0]);
    },
    describe: (typmod) => `${name}(${typmod}) ${zoneWords}`,
    apply: (value, typmod) =>
      timestampInfinity(value) === 0 ? checkTimestamp(roundMicroseconds(value, typmod)) : value,
  };
}

export const dateType: Type<Int8> = {
  oid: 1082,
  name: 'date',
  sqlName: 'date',
  category: 'D',
  preferred: false,
  length: 4,
  order: newOrder(),
  parse(text: string, context: FormatContext): number {
    const { days } = parseMoment(text, 'date', context);
    if (!Number.isFinite(days)) return infiniteDate(days);
    if (!isDateInRange(days)) throw datetimeOverflow(`date out of range: ${quoted(text)}`);
    return days;
  },
  format: (days: number, { styles }) => styledDate(days, styles),
  receive(bytes: Buffer): number {
    checkBinaryLength(bytes, 4);
    const days = bytes.readInt32BE(0);
    return dateInfinity(days) === 0 ? checkDate(days) : days;
  },
  send: (days: number, out) => out.int32(days),
  ...int8Storage,
};

const microseconds = { category: 'D', preferred: false, length: 8, send: sendInt8, ...int8Storage } as const;

export const timeType: Type<Int8> = {
  ...microseconds,
  oid: 1083,
  name: 'time',
  sqlName: 'time without time zone',
  order: newOrder(),
  modifier: precisionModifier('time', 'without time zone'),
  parse: (text, context) => parseTimeOfDay(text, 'time', context).timeUs,
  format: formatTime,
  receive(bytes: Buffer): Int8 {
    checkBinaryLength(bytes, 8);
    const timeUs = receiveInt8(bytes);
    if (timeUs < 0 || timeUs > US_PER_DAY) throw datetimeOverflow('time out of range');
    return timeUs;
  },
};

function parseTimestamp(text: string, context: FormatContext, withZone: boolean): Timestamp {
  const { days, timeUs, zone } = parseMoment(text, withZone ? 'timestamp with time zone' : 'timestamp', context);
  if (!Number.isFinite(days)) return infiniteTimestamp(days);
  let value = timestampOf(days, timeUs);
  if (withZone && zone !== UTC)
    value = addExact(value, -offsetOfLocal(value, zone ?? sessionZone(context)) * US_PER_SECOND);
  if (!isTimestampInRange(value)) throw datetimeOverflow(`timestamp out of range: ${quoted(text)}`);
  return value;
}

function receiveTimestamp(bytes: Buffer): Timestamp {
  checkBinaryLength(bytes, 8);
  const value = receiveInt8(bytes);
  return timestampInfinity(value) === 0 ? checkTimestamp(value) : value;
}

/** JSON has ISO 8601's `T`, and always the minutes of the offset. */
export function formatTimestamptz(value: Timestamp, context: FormatContext, forJson = false): string {
  if (timestampInfinity(value) !== 0) return formatTimestamp(value);
  const zone = sessionZone(context);
  if (!forJson && context.styles.date !== 'ISO') {
    const local = addExact(value, zone.offsetAt(secondsOf(value)) * US_PER_SECOND);
    return styledTimestamp(local, context.styles, zone.abbreviationAt(secondsOf(value)));
  }
  if (zone === UTC && !forJson) return formatTimestamp(value, '+00');
  const offset = zone.offsetAt(secondsOf(value));
  return formatTimestamp(addExact(value, offset * US_PER_SECOND), formatOffset(offset, forJson), forJson ? 'T' : ' ');
}

export const timestampType: Type<Timestamp> = {
  ...microseconds,
  oid: 1114,
  name: 'timestamp',
  sqlName: 'timestamp without time zone',
  order: newOrder(),
  modifier: precisionModifier('timestamp', 'without time zone'),
  parse: (text, context) => parseTimestamp(text, context, false),
  format: (value, { styles }) => styledTimestamp(value, styles),
  receive: receiveTimestamp,
};

export const timestamptzType: Type<Timestamp> = {
  ...microseconds,
  oid: 1184,
  name: 'timestamptz',
  sqlName: 'timestamp with time zone',
  preferred: true,
  order: newOrder(),
  modifier: precisionModifier('timestamp', 'with time zone'),
  parse: (text, context) => parseTimestamp(text, context, true),
  format: (value, context) => formatTimestamptz(value, context),
  receive: receiveTimestamp,
};

export const intervalType: Type<Interval> = {
  oid: 1186,
  name: 'interval',
  sqlName: 'interval',
  category: 'T',
  preferred: true,
  length: 16,
  order: intervalOrder,
  modifier: intervalModifier,
  parse: parseInterval,
  format: (value, { styles }) => styledInterval(value, styles),
  receive(bytes: Buffer): Interval {
    checkBinaryLength(bytes, 16);
    return { months: bytes.readInt32BE(12), days: bytes.readInt32BE(8), us: receiveInt8(bytes) };
  },
  send({ months, days, us }: Interval, out: ByteWriter): void {
    sendInt8(us, out);
    out.int32(days);
    out.int32(months);
  },
  write({ months, days, us }: Interval, out: ByteWriter): void {
    writeInt8(months, out);
    writeInt8(days, out);
    writeInt8(us, out);
  },
  read: (reader) => ({ months: Number(readInt8(reader)), days: Number(readInt8(reader)), us: readInt8(reader) }),
  skip(reader: ByteReader): void {
    for (let part = 0; part < 3; part++) skipInt8(reader);
  },
};
