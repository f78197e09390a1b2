// Finds the rows of a window frame.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { distancesOf, isNaNValue } from '../../../sql/functions/lookup/range-frames.ts';
import type { Expression } from '../../../sql/plan/expression.ts';
import type { Frame, FrameEdge, SortKey } from '../../../sql/plan/plan.ts';
import type { Datum, Value } from '../../../sql/types/type.ts';
import { compileExpression } from '../../expressions/compile.ts';
import { NO_ROW } from '../../expressions/evaluator.ts';
import type { PureFrame } from '../../frame.ts';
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

export function compileFrame(
  { mode, start, end, exclude: excluded }: Frame,
  order: readonly SortKey[],
  operands: Operands,
): (frame: PureFrame) => FrameFinder {
  const startFor = compileEdge(start, 'starting', mode, order, operands);
  const endFor = compileEdge(end, 'ending', mode, order, operands);
  return (frame) => {
    const startOf = startFor(frame);
    const endOf = endFor(frame);
    return (partition, place) => {
      const { length } = partition.rows;
      const from = Math.min(Math.max(startOf(partition, place), 0), length);
      const to = Math.min(Math.max(endOf(partition, place), from), length);
      return excluded === 'none' ? [{ from, to }] : exclude({ from, to }, excluded, partition, place);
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
): (frame: PureFrame) => EdgeFinder {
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
      const offsetOf = compileOffset(edge.offset, side);
      if (mode === 'range') return compileSearch(edge, offsetOf, past, order[0], operands);
      return (frame) => {
        const distance = Number(offsetOf(frame));
        if (distance < 0) throw invalidOffset(`frame ${side} offset must not be negative`);
        return moved(edge.kind === 'preceding' ? -distance : distance);
      };
    }
  }
}

function invalidOffset(message: string): SqlError {
  return new SqlError(SqlState.invalidPrecedingOrFollowingSize, message);
}

function compileOffset(offset: Expression, side: Side): (frame: PureFrame) => Datum {
  const evaluate = compileExpression(offset, []);
  return (frame) => {
    const value = evaluate(NO_ROW, frame);
    if (value === null) throw new SqlError(SqlState.nullValueNotAllowed, `frame ${side} offset must not be null`);
    return value;
  };
}

/** The first row that sorts at or, for an end, after the current row's value moved by the offset. */
function compileSearch(
  edge: Extract<FrameEdge, { offset: Expression }>,
  offsetOf: (frame: PureFrame) => Datum,
  past: number,
  { value: key, descending, nullsFirst }: SortKey,
  operands: Operands,
): (frame: PureFrame) => EdgeFinder {
  const distances = distancesOf(key.type, edge.offset.type);
  const downwards = (edge.kind === 'preceding') !== descending;
  const direction = descending ? -1 : 1;
  const slot = operands.add([key]);
  const readKey = operands.reader(slot, 1);
  return (frame) => {
    const offset = offsetOf(frame);
    return (partition, place) => {
      const base = place.row[slot];
      if (base === null) return partition.groupStart(place.group + past);
      if (!distances.isValid(offset)) throw invalidOffset('invalid preceding or following size in window function');
      const compare = distances.edgeAt(frame, base, offset, downwards);
      const sideOf = (value: Value): number => {
        if (value === null) return nullsFirst ? -1 : 1;
        return direction * (compare ? compare(value) : Number(isNaNValue(value)));
      };
      let low = 0;
      let high = partition.rows.length;
      while (low < high) {
        const middle = (low + high) >>> 1;
        const side = sideOf(readKey(partition, middle)[0]);
        if (side < 0 || (past === 1 && side === 0)) low = middle + 1;
        else high = middle;
      }
      return low;
    };
  };
}
