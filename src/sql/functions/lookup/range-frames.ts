// Distances between sort values, for window frames such as `RANGE '1 day' PRECEDING`.

import { type Interval, intervalInfinity, ZERO_INTERVAL } from '../../types/datetime/interval.ts';
import { type Timestamp, timestampInfinity } from '../../types/datetime/timestamp.ts';
import { type Timetz, utcTimeOf } from '../../types/datetime/timetz.ts';
import { addExact, subtractExact } from '../../types/int8.ts';
import { Decimal } from '../../types/numeric/decimal.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Datum, Int8, Order, Type } from '../../types/type.ts';
import type { CallFrame } from '../routine.ts';
import { findCast } from './casts.ts';
import { resolveOperator } from './resolve.ts';

const { int8, float8, numeric, date, time, timestamp, interval } = Types;

export interface Distances {
  isValid(offset: Datum): boolean;
  /**
   * Tells of any sort value whether it is below, at or above `base` moved by `offset`.
   * Undefined where an infinity is moved back by an infinite offset, which every value but NaN is within.
   */
  edgeAt(context: CallFrame, base: Datum, offset: Datum, downwards: boolean): ((value: Datum) => number) | undefined;
}

/** Undefined for a type whose values have no distances. */
export function offsetTypeOf(key: Type): Type | undefined {
  if (key.category === 'D' || key === interval) return interval;
  return [int8, float8, numeric].find((type) => type.order === key.order && key.category === 'N');
}

/** Whole numbers and times of day neither overflow nor wrap around, so a frame simply stops at their ends. */
function exactDistances(lengthOf: (offset: Datum) => Int8, placeOf = (value: Datum): Int8 => value as Int8): Distances {
  return {
    isValid: (offset) => lengthOf(offset) >= 0,
    edgeAt(_context, base, offset, downwards) {
      const edge = (downwards ? subtractExact : addExact)(placeOf(base), lengthOf(offset));
      return (value) => (placeOf(value) < edge ? -1 : Number(placeOf(value) > edge));
    },
  };
}

/** 1 for infinity, -1 for -infinity, and otherwise 0. */
function infinityOf(value: Datum, type: Type): number {
  if (type === interval) return intervalInfinity(value as Interval);
  if (type.category === 'D') return timestampInfinity(value as Timestamp);
  const number = value instanceof Decimal ? (value.isFinite ? 0 : value.toNumber()) : (value as number);
  return Math.abs(number) === Infinity ? Math.sign(number) : 0;
}

export function isNaNValue(value: Datum): boolean {
  return value instanceof Decimal ? value.isNaN : Number.isNaN(value);
}

function moverOf(type: Type, offsetType: Type, symbol: '+' | '-'): (context: CallFrame, ...args: Datum[]) => Datum {
  // The operators of floats would refuse to overflow.
  if (type === float8) return (_, a, b) => (a as number) + (symbol === '+' ? 1 : -1) * (b as number);
  const { routine, types } = resolveOperator(symbol, [type, offsetType]);
  return routine.bind(types) as (context: CallFrame, ...args: Datum[]) => Datum;
}

export function distancesOf(key: Type, offsetType: Type): Distances {
  if (offsetType === int8) return exactDistances((offset) => offset as Int8);
  if (key === time) return exactDistances((offset) => (offset as Interval).us);
  if (key === Types.timetz)
    return exactDistances(
      (offset) => (offset as Interval).us,
      (value) => utcTimeOf(value as Timetz),
    );
  const type = key === date ? timestamp : offsetType === float8 ? float8 : key;
  const convert = findCast(key, type, 'implicit')?.convert;
  const widen = (context: CallFrame, value: Datum): Datum =>
    (convert ? convert(context, value as never) : value) as Datum;
  const zero = offsetType === interval ? ZERO_INTERVAL : offsetType === numeric ? Decimal.fromInteger(0) : 0;
  const [up, down] = [moverOf(type, offsetType, '+'), moverOf(type, offsetType, '-')];
  return {
    isValid: (offset) => !isNaNValue(offset) && (offsetType.order as Order).compare(offset, zero) >= 0,
    edgeAt(context, narrow, offset, downwards) {
      const base = widen(context, narrow);
      if (infinityOf(offset, offsetType) > 0 && infinityOf(base, type) === (downwards ? 1 : -1)) return undefined;
      const edge = (downwards ? down : up)(context, base, offset);
      return (value) => (type.order as Order).compare(widen(context, value), edge);
    },
  };
}
