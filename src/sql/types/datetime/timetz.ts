// time with time zone: a time of day, and the offset from UTC of the clock that showed it.

import type { ByteWriter } from '../../../base/bytes.ts';
import { SqlError, SqlState } from '../../../base/errors.ts';
import { readInt8, sendInt8, skipInt8, writeInt8 } from '../int8.ts';
import type { FormatContext, Type } from '../type.ts';
import { checkBinaryLength } from '../value-errors.ts';
import { US_PER_SECOND } from './calendar.ts';
import { parseTimeOfDay } from './input.ts';
import { formatOffset, formatTime } from './output.ts';
import { dayOf, roundMicroseconds, timestampOf } from './timestamp.ts';
import { precisionModifier, timeType } from './types.ts';
import { offsetOfLocal, sessionZone, toLocal } from './zones.ts';

export interface Timetz {
  readonly timeUs: number;
  /** In seconds east of UTC. */
  readonly offset: number;
}

const OFFSET_LIMIT_SECONDS = 16 * 3600;

/** It does not wrap around, so it may be negative or past a day. */
export function utcTimeOf({ timeUs, offset }: Timetz): number {
  return timeUs - offset * US_PER_SECOND;
}

export function today(context: FormatContext): number {
  return dayOf(toLocal(context.transactionStartUs, sessionZone(context)));
}

/** A zone's rule may give an offset that the type cannot read back. */
export function timetzOf(timeUs: number, offset: number): Timetz {
  if (Math.abs(offset) < OFFSET_LIMIT_SECONDS) return { timeUs, offset: offset + 0 };
  throw new SqlError(SqlState.invalidTimeZoneDisplacementValue, 'time zone displacement out of range');
}

function writeTimetz(value: Timetz, out: ByteWriter): void {
  writeInt8(utcTimeOf(value), out);
  writeInt8(0 - value.offset, out);
}

export const timetzType: Type<Timetz> = {
  oid: 1266,
  name: 'timetz',
  sqlName: 'time with time zone',
  category: 'D',
  preferred: false,
  length: 12,
  // The same instant in two zones is two values, of which the eastern comes first.
  order: { compare: (a, b) => utcTimeOf(a) - utcTimeOf(b) || b.offset - a.offset, writeKey: writeTimetz },
  modifier: {
    ...precisionModifier('time', 'with time zone'),
    apply: ({ timeUs, offset }, typmod) => ({ timeUs: roundMicroseconds(timeUs, typmod) as number, offset }),
  },
  parse(text, context) {
    const { days, timeUs, zone = sessionZone(context) } = parseTimeOfDay(text, 'time with time zone', context);
    const day = days ?? (zone.isFixed ? 0 : today(context));
    return timetzOf(timeUs, offsetOfLocal(timestampOf(day, timeUs), zone));
  },
  format: ({ timeUs, offset }) => formatTime(timeUs) + formatOffset(offset),
  receive(bytes) {
    checkBinaryLength(bytes, 12);
    return timetzOf(timeType.receive(bytes.subarray(0, 8)) as number, 0 - bytes.readInt32BE(8));
  },
  send({ timeUs, offset }, out) {
    sendInt8(timeUs, out);
    out.int32(-offset);
  },
  write: writeTimetz,
  read(reader) {
    const utcUs = readInt8(reader) as number;
    const offset = 0 - (readInt8(reader) as number);
    return { timeUs: utcUs + offset * US_PER_SECOND, offset };
  },
  skip(reader) {
    skipInt8(reader);
    skipInt8(reader);
  },
};
