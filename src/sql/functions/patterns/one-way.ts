// Recognises the patterns that can match a given text in only one way, because the next character decides every choice.
// RE2's groups are then PostgreSQL's too, and the match need not be divided again.

import { spend } from '../../../base/task.ts';
import { traitsOf } from './groups.ts';
import type { Pattern, Range } from './tree.ts';

/** Past this many ranges, comparing them could cost more than dividing a match. */
const MOST_RANGES = 64;

interface Start {
  /** The characters that a match can begin with. */
  readonly ranges: readonly Range[];
  readonly canBeEmpty: boolean;
}

const EMPTY: Start = { ranges: [], canBeEmpty: true };
const starts = new WeakMap<Pattern, Start>();

/** A list that is too long is cut short, since `areApart` refuses it anyway. */
function union(a: readonly Range[], b: readonly Range[]): readonly Range[] {
  return a.length > MOST_RANGES ? a : a.concat(b);
}

function areApart(a: readonly Range[], b: readonly Range[]): boolean {
  if (a.length > MOST_RANGES || b.length > MOST_RANGES) return false;
  spend(1 + ((a.length * b.length) >> 4));
  return a.every(([first, last]) => b.every((other) => other[0] > last || other[1] < first));
}

function startOf(pattern: Pattern): Start {
  const start = starts.get(pattern) ?? findStart(pattern);
  starts.set(pattern, start);
  return start;
}

function findStart(pattern: Pattern): Start {
  switch (pattern.kind) {
    case 'character':
      return { ranges: pattern.ranges, canBeEmpty: false };
    case 'anchor':
      return EMPTY;
    case 'group':
      return startOf(pattern.body);
    case 'repetition': {
      const { ranges, canBeEmpty } = startOf(pattern.body);
      return { ranges, canBeEmpty: canBeEmpty || pattern.min === 0 };
    }
    case 'choice':
      return pattern.parts
        .map(startOf)
        .reduce((a, b) => ({ ranges: union(a.ranges, b.ranges), canBeEmpty: a.canBeEmpty || b.canBeEmpty }));
    case 'sequence':
      return pattern.parts
        .map(startOf)
        .reduce((a, b) => (a.canBeEmpty ? { ranges: union(a.ranges, b.ranges), canBeEmpty: b.canBeEmpty } : a), EMPTY);
  }
}

/**
 * `next` has the characters that can follow it. Within a repetition, a group that a round may skip is refused, because
 * RE2 would keep what an earlier round captured.
 */
export function matchesOneWay(pattern: Pattern, next: readonly Range[] = [], isRepeated = false): boolean {
  switch (pattern.kind) {
    case 'character':
    case 'anchor':
      return true;
    case 'group':
      return matchesOneWay(pattern.body, next, isRepeated);
    case 'repetition': {
      const { body, min, max } = pattern;
      const { ranges, canBeEmpty } = startOf(body);
      if (canBeEmpty || (min < max && !areApart(ranges, next))) return false;
      if (isRepeated && min === 0 && traitsOf(body).captures) return false;
      return matchesOneWay(body, max > 1 ? union(next, ranges) : next, isRepeated || max > 1);
    }
    case 'choice': {
      if (isRepeated && traitsOf(pattern).captures) return false;
      let earlier: readonly Range[] = [];
      return pattern.parts.every((part) => {
        const { ranges, canBeEmpty } = startOf(part);
        const isApart = !canBeEmpty && areApart(ranges, earlier);
        earlier = union(earlier, ranges);
        return isApart && matchesOneWay(part, next, isRepeated);
      });
    }
    case 'sequence': {
      let following = next;
      return pattern.parts.toReversed().every((part) => {
        const isOneWay = matchesOneWay(part, following, isRepeated);
        const { ranges, canBeEmpty } = startOf(part);
        following = canBeEmpty ? union(following, ranges) : ranges;
        return isOneWay;
      });
    }
  }
}
