// Turns ranges of values into intervals of key bytes. One range with no list of values is covered exactly.
// Otherwise the intervals may cover more, and the filter above the scan has the last word.

import { ByteWriter, compareSpans, copyOf, type Span, spanOf } from '../../base/bytes.ts';
import { LIMITS } from '../../base/limits.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { ValueBound, ValueRange } from '../../sql/schema/partitions.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { consume } from '../collections/batch.ts';
import { Sorter, type SortOrder, type Workspace } from '../collections/sorter.ts';
import { type KeyPart, keyPart, NOT_NULL, prefixEnd, writeKeyPart } from '../rows/key-codec.ts';
import { RowCodec } from '../rows/row-codec.ts';

/** Keys with `low <= key < high`. */
export interface Interval {
  readonly low: Span;
  high: Span | undefined;
}

type Ends = [low: Buffer, high: Buffer | null];

const BY_LOW: SortOrder = {
  codec: new RowCodec([Types.bytea, Types.bytea]),
  parts: [keyPart(Types.bytea)],
  slots: [0],
};
/** Two Buffers and three small objects. */
const INTERVAL_BYTES = 400;
const UNITS_PER_INTERVAL = 8;

const scratch = new ByteWriter();

/** Ascending and disjoint. A long list is reserved from `memory`. */
export function* keyIntervals(
  parts: readonly KeyPart[],
  ranges: readonly ValueRange[],
  workspace: Workspace,
  memory: MemoryBudget,
): Task<Interval[]> {
  if (ranges.length === 1 && countPrefixes(ranges[0]) === 1) {
    const ends = endsOf(parts, ranges[0], 0);
    return ends ? [intervalOf(ends)] : [];
  }
  const sorter = new Sorter(BY_LOW, workspace);
  try {
    for (const whole of ranges) {
      const range = shorten(whole, LIMITS.keyIntervals / ranges.length);
      for (let choice = 0, count = countPrefixes(range); choice < count; choice++) {
        const ends = endsOf(parts, range, choice);
        if (ends && sorter.add(ends)) yield* sorter.flush();
        if (sliceOver(UNITS_PER_INTERVAL)) yield;
      }
    }
    return yield* unite(sorter, memory);
  } finally {
    sorter.close();
  }
}

function countPrefixes({ equal }: ValueRange): number {
  let count = 1;
  for (const values of equal) count *= values.length;
  return count;
}

/** Keeps as many leading parts as give at most `most` prefixes. */
function shorten(range: ValueRange, most: number): ValueRange {
  let shorter = range;
  while (countPrefixes(shorter) > Math.max(most, 1)) shorter = { equal: shorter.equal.slice(0, -1) };
  return shorter;
}

/** For one of the range's combinations of equal values, numbered from 0. Undefined if no key can match. */
function endsOf(parts: readonly KeyPart[], { equal, low, high }: ValueRange, choice: number): Ends | undefined {
  const key = scratch.reset();
  for (let i = 0, rest = choice; i < equal.length; rest = Math.floor(rest / equal[i++].length)) {
    const value = equal[i][rest % equal[i].length];
    if (value === null && parts[i].nulls === 'none') return undefined;
    writeKeyPart(parts[i], value, key);
  }
  if (!low && !high) return [copyOf(key), prefixEnd(key) ?? null];
  const part = parts[equal.length];
  const prefixBytes = key.end;
  const first = part.descending ? high : low;
  const last = part.descending ? low : high;
  writeBound(part, first, key);
  const from = !first || first.inclusive ? copyOf(key) : prefixEnd(key);
  key.end = prefixBytes;
  writeBound(part, last, key);
  const to = !last || last.inclusive ? (prefixEnd(key) ?? null) : copyOf(key);
  return from && (to === null || from.compare(to) < 0) ? [from, to] : undefined;
}

/** An absent bound stands for every value but NULL. */
function writeBound(part: KeyPart, bound: ValueBound | undefined, key: ByteWriter): void {
  if (bound) writeKeyPart(part, bound.value, key);
  else if (part.nulls !== 'none') key.uint8(NOT_NULL);
}

function intervalOf([low, high]: Ends): Interval {
  return { low: spanOf(low), high: high === null ? undefined : spanOf(high) };
}

function* unite(sorter: Sorter, memory: MemoryBudget): Task<Interval[]> {
  const intervals: Interval[] = [];
  yield* consume(sorter.sorted(), UNITS_PER_INTERVAL, (ends) => {
    const next = intervalOf(ends as Ends);
    const last = intervals.at(-1);
    if (!last || (last.high && compareSpans(last.high, next.low) < 0)) {
      memory.reserve(INTERVAL_BYTES + next.low.end + (next.high?.end ?? 0));
      intervals.push(next);
    } else if (last.high && (!next.high || compareSpans(last.high, next.high) < 0)) {
      last.high = next.high;
    }
  });
  return intervals;
}
