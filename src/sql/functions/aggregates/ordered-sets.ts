// Aggregates that are called WITHIN GROUP. The sorted value is their last argument, and rows come in its order.

import { spend } from '../../../base/task.ts';
import type { Members } from '../../types/array-members.ts';
import { mapElements } from '../../types/array-shape.ts';
import { approximateBytes, checkedArray, ELEMENT_OVERHEAD_BYTES } from '../../types/array-size.ts';
import { addIntervals, type Interval, multiplyInterval, subtractIntervals } from '../../types/datetime/interval.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import type { Datum, Value } from '../../types/type.ts';
import { outOfRange } from '../../types/value-errors.ts';
import { type Accumulator, type AggregateRoutine, aggregate, type Formal, type Library } from '../routine.ts';
import { orderOf } from './general.ts';

const { float8, interval } = Types;
/** With the room that a growing list leaves spare. */
const NUMBER_BYTES = 16;

type Percentile<T> = (sorted: readonly T[], fraction: number) => T;

const discrete: Percentile<Datum> = (sorted, fraction) => sorted[Math.max(Math.ceil(fraction * sorted.length) - 1, 0)];

function continuous<T>(between: (low: T, high: T, share: number) => T): Percentile<T> {
  return (sorted, fraction) => {
    const place = fraction * (sorted.length - 1);
    const below = Math.floor(place);
    return place === below ? sorted[below] : between(sorted[below], sorted[below + 1], place - below);
  };
}

const ofNumbers = continuous<number>((low, high, share) => low + share * (high - low));
const ofIntervals = continuous<Interval>((low, high, share) =>
  addIntervals(multiplyInterval(subtractIntervals(high, low), share), low),
);

/** For one fraction, and for an array of them. */
function percentiles<T extends Datum>(
  name: string,
  one: Formal,
  many: Formal,
  pick: Percentile<T>,
): AggregateRoutine[] {
  const at = (sorted: readonly T[], fraction: Value): Value => {
    if (typeof fraction !== 'number') return null;
    if (fraction >= 0 && fraction <= 1) return pick(sorted, fraction);
    throw outOfRange(`percentile value ${fraction} is not between 0 and 1`);
  };
  const accumulator: Accumulator<{ sorted: T[]; fractions: number | Members | null }> = {
    start: () => ({ sorted: [], fractions: null }),
    add(state, { memory }, fractions: number | Members, value: T) {
      if (state.fractions === null) {
        memory.reserve(2 * approximateBytes(fractions));
        state.fractions = fractions;
      }
      memory.reserve(typeof value === 'number' ? NUMBER_BYTES : ELEMENT_OVERHEAD_BYTES + 2 * approximateBytes(value));
      state.sorted.push(value);
      return state;
    },
    finish({ sorted, fractions }) {
      if (fractions === null || typeof fractions === 'number') return at(sorted, fractions);
      spend(fractions.length >> 2);
      return checkedArray(mapElements(fractions, (fraction) => at(sorted, fraction)));
    },
  };
  return [aggregate(name, [float8, one], one, accumulator), aggregate(name, [arrayOf(float8), one], many, accumulator)];
}

/** Equal values that came one after another. */
interface Streak {
  readonly value: Datum;
  length: number;
}

const bindMode: AggregateRoutine['bind'] = ({ result }): Accumulator<{ longest?: Streak; last?: Streak }> => {
  const { compare } = orderOf(result);
  const sizeOf = (streak?: Streak): number => (streak ? 2 * approximateBytes(streak.value) : 0);
  return {
    start: () => ({}),
    add(state, { memory }, value: Datum) {
      const last = state.last && compare(state.last.value, value) === 0 ? state.last : { value, length: 0 };
      const longest = state.longest && state.longest.length > last.length ? state.longest : last;
      last.length++;
      memory.reserve(sizeOf(longest) + sizeOf(last));
      memory.release(sizeOf(state.longest) + sizeOf(state.last));
      return { longest, last };
    },
    finish: ({ longest }) => longest?.value ?? null,
  };
};

const routines: AggregateRoutine[] = [
  ...percentiles('percentile_cont', float8, arrayOf(float8), ofNumbers),
  ...percentiles('percentile_cont', interval, arrayOf(interval), ofIntervals),
  ...percentiles('percentile_disc', 'anyelement', 'anyarray', discrete),
  { kind: 'aggregate', name: 'mode', args: ['anyelement'], result: 'anyelement', bind: bindMode },
];

export const orderedSetAggregates: Library = { functions: routines };

export function isOrderedSet(name: string): boolean {
  return routines.some((routine) => routine.name === name);
}
