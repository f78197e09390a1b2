// sum and avg of numbers.

import { addExact } from '../../types/int8.ts';
import { checkInt8 } from '../../types/integer.ts';
import { Decimal } from '../../types/numeric/decimal.ts';
import { recordOf, Types } from '../../types/registry/builtin.ts';
import type { Int8, Type, Value } from '../../types/type.ts';
import { checkOverflow } from '../math/float.ts';
import { type Accumulator, aggregate, type Library } from '../routine.ts';
import { fold } from './general.ts';

const { int2, int4, int8, float4, float8, numeric, text } = Types;

/** The type of a state that is saved as several values. */
export function savedAs(...types: Type[]): Type {
  return recordOf(types.map((type) => ({ name: '', type })));
}

/** The total is `recent + carried`. Rows go to the first while it is safe, which keeps bigints off their path. */
interface IntegerTotal {
  rows: number;
  recent: number;
  carried: Int8;
}

function include(total: IntegerTotal, value: Int8, rows: number): IntegerTotal {
  total.rows += rows;
  if (typeof value === 'number' && Math.abs(total.recent + value) <= Number.MAX_SAFE_INTEGER) total.recent += value;
  else {
    total.carried = addExact(addExact(total.carried, total.recent), value);
    total.recent = 0;
  }
  return total;
}

function integerTotal(finish: (sum: Int8, rows: number) => Value): Accumulator<IntegerTotal> {
  return {
    start: () => ({ rows: 0, recent: 0, carried: 0 }),
    add: (total, _, value: Int8) => include(total, value, 1),
    remove: (total, _, value: Int8) => include(total, -value, -1),
    finish: ({ rows, recent, carried }) => (rows === 0 ? null : finish(addExact(carried, recent), rows)),
    partial: {
      // The partial sum is saved as text, because it may overflow int8.
      type: savedAs(int8, text),
      save: ({ rows, recent, carried }) => [rows, String(addExact(carried, recent))],
      merge(total, _, [rows, digits]: [number, string]) {
        const sum = Number(digits);
        return include(total, Number.isSafeInteger(sum) ? sum : BigInt(digits), rows);
      },
    },
  };
}

interface NumericTotal {
  rows: number;
  sum: Decimal;
  /** The rows that have the sum's scale. Without them it would be smaller. */
  widestRows: number;
}

function numericTotal(finish: (sum: Decimal, rows: number) => Value): Accumulator<NumericTotal> {
  return {
    start: () => ({ rows: 0, sum: Decimal.ZERO, widestRows: 0 }),
    add(total, _, value: Decimal) {
      if (value.scale > total.sum.scale) total.widestRows = 0;
      if (value.scale >= total.sum.scale) total.widestRows++;
      total.rows++;
      total.sum = total.sum.add(value);
      return total;
    },
    remove(total, _, value: Decimal) {
      if (!total.sum.isFinite || (value.scale === total.sum.scale && --total.widestRows === 0)) return undefined;
      total.rows--;
      total.sum = total.sum.subtract(value);
      return total;
    },
    finish: ({ rows, sum }) => (rows === 0 ? null : finish(sum, rows)),
    partial: {
      type: savedAs(int8, numeric),
      save: ({ rows, sum }) => [rows, sum],
      merge: (total, _, [rows, sum]: [number, Decimal]) => ({
        ...total,
        rows: total.rows + rows,
        sum: total.sum.add(sum),
      }),
    },
  };
}

function mean(sum: Decimal, rows: number): Decimal {
  return sum.divide(Decimal.fromInteger(rows));
}

const floatMean: Accumulator<{ rows: number; sum: number }> = {
  start: () => ({ rows: 0, sum: 0 }),
  add(total, _, value: number) {
    total.rows++;
    total.sum = checkOverflow(total.sum + value, total.sum, value);
    return total;
  },
  finish: ({ rows, sum }) => (rows === 0 ? null : sum / rows),
};

export const sumAggregates: Library = {
  functions: [
    ...[int2, int4].map((type) => aggregate('sum', [type], int8, integerTotal(checkInt8))),
    aggregate('sum', [int8], numeric, integerTotal(Decimal.fromInteger)),
    aggregate(
      'sum',
      [numeric],
      numeric,
      numericTotal((sum) => sum),
    ),
    aggregate(
      'sum',
      [float4],
      float4,
      fold<number>((a, b) => checkOverflow(Math.fround(a + b), a, b)),
    ),
    aggregate(
      'sum',
      [float8],
      float8,
      fold<number>((a, b) => checkOverflow(a + b, a, b)),
    ),
    ...[int2, int4, int8].map((type) =>
      aggregate(
        'avg',
        [type],
        numeric,
        integerTotal((sum, rows) => mean(Decimal.fromInteger(sum), rows)),
      ),
    ),
    aggregate('avg', [numeric], numeric, numericTotal(mean)),
    ...[float4, float8].map((type) => aggregate('avg', [type], float8, floatMean)),
  ],
};
