// The modifier of `interval day to second(3)`: a mask of fields in the high half, and a precision in the low.

import { subtractExact } from '../int8.ts';
import type { Modifier } from '../type.ts';
import { invalidParameter } from '../value-errors.ts';
import { US_PER_HOUR, US_PER_MINUTE } from './calendar.ts';
import { divideMicroseconds, type Interval, intervalInfinity, intervalOf } from './interval.ts';
import { roundMicroseconds } from './timestamp.ts';

const FIELD_BITS = { year: 1 << 2, month: 1 << 1, day: 1 << 3, hour: 1 << 10, minute: 1 << 11, second: 1 << 12 };
const ALL_FIELDS = 0x7fff;
const ANY_PRECISION = 0xffff;
const MAX_PRECISION = 6;

type IntervalField = keyof typeof FIELD_BITS;

/** From largest to smallest. Empty if the modifier names none. */
export function fieldsOfTypmod(typmod: number): IntervalField[] {
  const mask = typmod >> 16;
  if (typmod < 0 || mask === ALL_FIELDS) return [];
  return (Object.keys(FIELD_BITS) as IntervalField[]).filter((field) => mask & FIELD_BITS[field]);
}

/** The `(3)` of any of the types that have seconds. More than six digits count as six. */
export function checkPrecision(typeName: string, precision: number): number {
  if (precision < 0) throw invalidParameter(`${typeName}(${precision}) precision must not be negative`);
  return Math.min(precision, MAX_PRECISION);
}

export const intervalModifier: Modifier<Interval> = {
  encode(args: readonly number[]): number {
    const [mask, precision] = args;
    const isMask = mask > 0 && mask <= ALL_FIELDS && (mask === ALL_FIELDS || fieldsOfTypmod(mask << 16).length > 0);
    if (!isMask || args.length > 2) throw invalidParameter('invalid INTERVAL type modifier');
    if (args.length === 2) return (mask << 16) | checkPrecision('INTERVAL', precision);
    return mask === ALL_FIELDS ? -1 : (mask << 16) | ANY_PRECISION;
  },

  describe(typmod: number): string {
    const [first, ...rest] = fieldsOfTypmod(typmod);
    const fields = (first ? ` ${first}` : '') + (rest.length > 0 ? ` to ${rest.at(-1)}` : '');
    const precision = typmod & ANY_PRECISION;
    return `interval${fields}${precision === ANY_PRECISION ? '' : `(${precision})`}`;
  },

  apply(value: Interval, typmod: number): Interval {
    if (intervalInfinity(value) !== 0) return value;
    const { months, days, us } = value;
    switch (fieldsOfTypmod(typmod).at(-1)) {
      case 'year':
        return intervalOf(months - (months % 12), 0, 0);
      case 'month':
        return intervalOf(months, 0, 0);
      case 'day':
        return intervalOf(months, days, 0);
      case 'hour':
        return intervalOf(months, days, subtractExact(us, divideMicroseconds(us, US_PER_HOUR)[1]));
      case 'minute':
        return intervalOf(months, days, subtractExact(us, divideMicroseconds(us, US_PER_MINUTE)[1]));
      default:
        return intervalOf(months, days, roundMicroseconds(us, typmod & ANY_PRECISION));
    }
  },
};
