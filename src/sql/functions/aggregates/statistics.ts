// Variance, covariance and regression.

import { Decimal } from '../../types/numeric/decimal.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Int8, Value } from '../../types/type.ts';
import { checkOverflow } from '../math/float.ts';
import { squareRoot } from '../math/transcendental.ts';
import { type Accumulator, aggregate, type Library } from '../routine.ts';
import { savedAs } from './sums.ts';

const { int2, int4, int8, float4, float8, numeric } = Types;

interface Spread {
  /** One for a sample, whose mean is itself an estimate, and zero for a population. */
  readonly lostRows: number;
  readonly isRoot: boolean;
}

const SPREADS: Record<string, Spread> = {
  variance: { lostRows: 1, isRoot: false },
  var_samp: { lostRows: 1, isRoot: false },
  var_pop: { lostRows: 0, isRoot: false },
  stddev: { lostRows: 1, isRoot: true },
  stddev_samp: { lostRows: 1, isRoot: true },
  stddev_pop: { lostRows: 0, isRoot: true },
};

function exactSpread({ lostRows, isRoot }: Spread): Accumulator<{ rows: number; sum: Decimal; squares: Decimal }> {
  return {
    start: () => ({ rows: 0, sum: Decimal.ZERO, squares: Decimal.ZERO }),
    add({ rows, sum, squares }, _, input: Decimal | Int8) {
      const value = input instanceof Decimal ? input : Decimal.fromInteger(input);
      return { rows: rows + 1, sum: sum.add(value), squares: squares.add(value.multiply(value)) };
    },
    finish({ rows, sum, squares }) {
      if (rows <= lostRows) return null;
      const count = Decimal.fromInteger(rows);
      const numerator = count.multiply(squares).subtract(sum.multiply(sum));
      if (numerator.sign <= 0) return Decimal.ZERO;
      const variance = numerator.divide(count.multiply(Decimal.fromInteger(rows - lostRows)));
      return isRoot ? squareRoot(variance, variance.scale) : variance;
    },
    partial: {
      type: savedAs(int8, numeric, numeric),
      save: ({ rows, sum, squares }) => [rows, sum, squares],
      merge: (state, _, [rows, sum, squares]: [number, Decimal, Decimal]) => ({
        rows: state.rows + rows,
        sum: state.sum.add(sum),
        squares: state.squares.add(squares),
      }),
    },
  };
}

/** A sum, and the sum of squared distances from the mean, by the method of Youngs and Cramer. */
function floatSpread({ lostRows, isRoot }: Spread): Accumulator<{ rows: number; sum: number; squares: number }> {
  return {
    start: () => ({ rows: 0, sum: 0, squares: 0 }),
    add(state, _, value: number) {
      const rows = ++state.rows;
      state.sum = checkOverflow(state.sum + value, state.sum, value);
      const distance = value * rows - state.sum;
      state.squares = accumulate(
        state.squares,
        rows === 1 ? 0 : (distance * distance) / (rows * (rows - 1)),
        state.sum,
      );
      return state;
    },
    finish({ rows, squares }) {
      if (rows <= lostRows) return null;
      return isRoot ? Math.sqrt(squares / (rows - lostRows)) : squares / (rows - lostRows);
    },
  };
}

function accumulate(moment: number, term: number, sum: number): number {
  return Number.isFinite(sum) ? checkOverflow(moment + term, moment) : Number.NaN;
}

/** The sums of x and y, and of the products of their distances from their means. */
interface Moments {
  rows: number;
  x: number;
  y: number;
  xx: number;
  yy: number;
  xy: number;
}

function moments(finish: (state: Moments) => Value): Accumulator<Moments> {
  return {
    start: () => ({ rows: 0, x: 0, y: 0, xx: 0, yy: 0, xy: 0 }),
    add(state, _, y: number, x: number) {
      const rows = ++state.rows;
      state.x = checkOverflow(state.x + x, state.x, x);
      state.y = checkOverflow(state.y + y, state.y, y);
      const dx = x * rows - state.x;
      const dy = y * rows - state.y;
      const weight = rows === 1 ? 0 : 1 / (rows * (rows - 1));
      state.xx = accumulate(state.xx, dx * dx * weight, state.x);
      state.yy = accumulate(state.yy, dy * dy * weight, state.y);
      state.xy = accumulate(state.xy, dx * dy * weight, state.x + state.y);
      return state;
    },
    finish: (state) => (state.rows === 0 ? null : finish(state)),
  };
}

const PAIRED: Record<string, (state: Moments) => Value> = {
  covar_pop: ({ rows, xy }) => xy / rows,
  covar_samp: ({ rows, xy }) => (rows < 2 ? null : xy / (rows - 1)),
  corr: ({ xx, yy, xy }) => (xx === 0 || yy === 0 ? null : xy / Math.sqrt(xx * yy)),
  regr_avgx: ({ rows, x }) => x / rows,
  regr_avgy: ({ rows, y }) => y / rows,
  regr_sxx: ({ xx }) => xx,
  regr_syy: ({ yy }) => yy,
  regr_sxy: ({ xy }) => xy,
  regr_slope: ({ xx, xy }) => (xx === 0 ? null : xy / xx),
  regr_intercept: ({ rows, x, y, xx, xy }) => (xx === 0 ? null : (y - (x * xy) / xx) / rows),
  regr_r2({ xx, yy, xy }) {
    if (xx === 0) return null;
    return yy === 0 ? 1 : (xy * xy) / (xx * yy);
  },
};

export const statisticalAggregates: Library = {
  functions: [
    ...Object.entries(SPREADS).flatMap(([name, spread]) => [
      ...[int2, int4, int8, numeric].map((type) => aggregate(name, [type], numeric, exactSpread(spread))),
      ...[float4, float8].map((type) => aggregate(name, [type], float8, floatSpread(spread))),
    ]),
    ...Object.entries(PAIRED).map(([name, finish]) => aggregate(name, [float8, float8], float8, moments(finish))),
  ],
};
