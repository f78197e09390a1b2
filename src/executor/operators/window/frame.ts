// Finds the rows of a window frame.

import { SqlError, SqlState } from '../../../base/errors.ts';
import type { Expression } from '../../../sql/plan/expression.ts';
import type { Frame, FrameEdge, SortKey } from '../../../sql/plan/plan.ts';
import type { Datum } from '../../../sql/types/type.ts';
import { compileExpression } from '../../expressions/compile.ts';
import { NO_ROW } from '../../expressions/evaluator.ts';
import { compareKeyPart, keyPart, orderOf } from '../../rows/key-codec.ts';
import type { Run } from '../../run.ts';
import type { Operands, Partition, Place } from './partition.ts';

/** Rows at `from <= index < to`, which may be none. */
export interface Stretch {
  readonly from: number;
  readonly to: number;
}

/** In order. Without EXCLUDE there is exactly one, and neither of its ends ever moves back. */
export type FrameFinder = (partition: Partition, place: Place) => Stretch[];

/** The frame's first row or, for an end, the row after its last. It may lie outside the partition. */
type EdgeFinder = (partition: Partition, place: Place) => number;
type Side = 'starting' | 'ending';

export function compileFrame(frame: Frame, order: readonly SortKey[], operands: Operands): (run: Run) => FrameFinder {
  const startFor = compileEdge(frame.start, 'starting', frame.mode, order, operands);
  const endFor = compileEdge(frame.end, 'ending', frame.mode, order, operands);
  return (run) => {
    const startOf = startFor(run);
    const endOf = endFor(run);
    return (partition, place) => {
      const { length } = partition.rows;
      const from = Math.min(Math.max(startOf(partition, place), 0), length);
      const to = Math.min(Math.max(endOf(partition, place), from), length);
      return frame.exclude === 'none' ? [{ from, to }] : exclude({ from, to }, frame.exclude, partition, place);
    };
  };
}

function exclude(whole: Stretch, what: Frame['exclude'], partition: Partition, { index, group }: Place): Stretch[] {
  const within = (from: number, to: number): Stretch => {
    const first = Math.max(from, whole.from);
    return { from: first, to: Math.max(Math.min(to, whole.to), first) };
  };
  const before = within(0, what === 'current' ? index : partition.groupStart(group));
  const after = within(what === 'current' ? index + 1 : partition.groupStart(group + 1), whole.to);
  return what === 'ties' ? [before, within(index, index + 1), after] : [before, after];
}

function compileEdge(
  edge: FrameEdge,
  side: Side,
  mode: Frame['mode'],
  order: readonly SortKey[],
  operands: Operands,
): (run: Run) => EdgeFinder {
  const past = side === 'ending' ? 1 : 0;
  const moved = (distance: number): EdgeFinder =>
    mode === 'rows'
      ? (_partition, place) => place.index + distance + past
      : (partition, place) => partition.groupStart(place.group + distance + past);
  switch (edge.kind) {
    case 'unbounded':
      return () => (partition) => past * partition.rows.length;
    case 'current':
      return () => moved(0);
    case 'preceding':
    case 'following': {
      const offsetOf = compileOffset(edge.offset, side, `frame ${side} offset must not be negative`);
      return (run) => moved(Number(offsetOf(run)) * (edge.kind === 'preceding' ? -1 : 1));
    }
    case 'value': {
      const checkOffset = compileOffset(edge.offset, side, 'invalid preceding or following size in window function');
      const search = compileSearch(edge.value, past, order[0], operands);
      return (run) => {
        checkOffset(run);
        return search;
      };
    }
  }
}

function compileOffset(offset: Expression, side: Side, whenNegative: string): (run: Run) => Datum {
  const evaluate = compileExpression(offset, []);
  const { type } = offset;
  return (run) => {
    const value = evaluate(NO_ROW, run);
    if (value === null) throw new SqlError(SqlState.nullValueNotAllowed, `frame ${side} offset must not be null`);
    if (Number.isNaN(value) || orderOf(type).compare(value, type.parse('0', run.context)) < 0) {
      throw new SqlError(SqlState.invalidPrecedingOrFollowingSize, whenNegative);
    }
    return value;
  };
}

/** The first row that sorts at or, for an end, after the edge's value. A NULL finds the other NULLs. */
function compileSearch(value: Expression, past: number, key: SortKey, operands: Operands): EdgeFinder {
  const part = keyPart(key.value.type, key.descending, key.nullsFirst);
  const slot = operands.add([value, key.value]);
  const readKey = operands.reader(slot + 1, 1);
  return (partition, place) => {
    let low = 0;
    let high = partition.rows.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      const difference = compareKeyPart(part, readKey(partition, middle)[0], place.row[slot]);
      if (difference < 0 || (past === 1 && difference === 0)) low = middle + 1;
      else high = middle;
    }
    return low;
  };
}
