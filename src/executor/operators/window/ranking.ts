// The window functions that are not aggregates. Each takes constant time for a row.

import { invariant, SqlError, SqlState } from '../../../base/errors.ts';
import type { Value } from '../../../sql/types/type.ts';
import type { Partition, Place } from './partition.ts';
import type { FrameFinder, Stretch } from './window-frame.ts';

export interface Surroundings {
  readonly partition: Partition;
  readonly frameOf: FrameFinder;
  /** The call's arguments for the row at this index. */
  argsAt(index: number): Value[];
}

type WindowFunction = (place: Place, around: Surroundings) => Value;

const FUNCTIONS: Record<string, WindowFunction> = {
  row_number: ({ index }) => index + 1,
  rank: ({ group }, { partition }) => partition.groupStart(group) + 1,
  dense_rank: ({ group }) => group + 1,
  percent_rank: ({ group }, { partition }) => partition.groupStart(group) / Math.max(partition.rows.length - 1, 1),
  cume_dist: ({ group }, { partition }) => partition.groupStart(group + 1) / partition.rows.length,
  ntile,
  lag: (place, around) => neighbour(place, around, -1),
  lead: (place, around) => neighbour(place, around, 1),
  first_value: (place, around) => nthOfFrame(around.frameOf(around.partition, place), 0, around),
  last_value: lastValue,
  nth_value: nthValue,
};

export function windowFunction(name: string): WindowFunction {
  invariant(Object.hasOwn(FUNCTIONS, name), `${name} is a window function`);
  return FUNCTIONS[name];
}

/** The first buckets take one more row each until the remainder is used up. */
function ntile({ index }: Place, { partition, argsAt }: Surroundings): Value {
  const buckets = argsAt(0)[0] as number | null;
  if (buckets === null) return null;
  if (buckets <= 0) {
    throw new SqlError(SqlState.invalidArgumentForNtileFunction, 'argument of ntile must be greater than zero');
  }
  const size = Math.floor(partition.rows.length / buckets);
  const larger = partition.rows.length % buckets;
  return 1 + Math.floor(index < larger * (size + 1) ? index / (size + 1) : (index - larger) / size);
}

function neighbour({ index }: Place, { partition, argsAt }: Surroundings, direction: 1 | -1): Value {
  const [, distance = 1, otherwise = null] = argsAt(index);
  if (distance === null) return null;
  const other = index + direction * (distance as number);
  return other >= 0 && other < partition.rows.length ? argsAt(other)[0] : otherwise;
}

function lastValue(place: Place, { partition, frameOf, argsAt }: Surroundings): Value {
  const stretch = frameOf(partition, place).findLast(({ from, to }) => from < to);
  return stretch ? argsAt(stretch.to - 1)[0] : null;
}

function nthValue(place: Place, around: Surroundings): Value {
  const ordinal = around.argsAt(place.index)[1] as number | null;
  if (ordinal === null) return null;
  if (ordinal <= 0) {
    throw new SqlError(SqlState.invalidArgumentForNthValueFunction, 'argument of nth_value must be greater than zero');
  }
  return nthOfFrame(around.frameOf(around.partition, place), ordinal - 1, around);
}

function nthOfFrame(frame: readonly Stretch[], skipped: number, { argsAt }: Surroundings): Value {
  let rest = skipped;
  for (const { from, to } of frame) {
    if (from + rest < to) return argsAt(from + rest)[0];
    rest -= to - from;
  }
  return null;
}
