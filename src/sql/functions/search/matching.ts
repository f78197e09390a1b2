// Whether a query is true of a document, and where its phrases are.

import { Work } from '../../../base/task.ts';
import type { Connective, Operand, Query } from '../../types/search/query-tree.ts';
import {
  type Entry,
  entriesWith,
  hasEntryWith,
  type Place,
  positionOf,
  weightOf,
} from '../../types/search/tsvector.ts';

export interface Document {
  has(operand: Operand): boolean;
  /** In order. Undefined if it is there but its positions were stripped. */
  positions(operand: Operand): readonly number[] | undefined;
}

/** Where a part of a phrase ends, or if it is negated, everywhere else. It starts `width` earlier. */
export interface Matches {
  readonly ends: readonly number[];
  readonly isNegated: boolean;
  readonly width: number;
}

export function isSomewhere(matches: Matches | undefined): matches is Matches {
  return matches !== undefined && (matches.isNegated || matches.ends.length > 0);
}

/** Merges two ordered lists, each moved by its shift. `keeps` is told which of them has a position. */
export function merge(
  [some, others]: readonly (readonly number[])[],
  [shift, otherShift]: readonly number[],
  keeps: (isInSome: boolean, isInOthers: boolean) => boolean,
): number[] {
  const merged: number[] = [];
  for (let i = 0, j = 0; i < some.length || j < others.length; ) {
    const a = i < some.length ? some[i] + shift : Number.POSITIVE_INFINITY;
    const b = j < others.length ? others[j] + otherShift : Number.POSITIVE_INFINITY;
    if (keeps(a <= b, b <= a)) merged.push(Math.min(a, b));
    if (a <= b) i++;
    if (b <= a) j++;
  }
  return merged;
}

const NOWHERE: Matches = { ends: [], isNegated: false, width: 0 };

function combine({ kind, distance }: Connective, left: Matches, right: Matches): Matches {
  const width = kind === '<' ? left.width + distance + right.width : Math.max(left.width, right.width);
  const holds = (a: boolean, b: boolean): boolean =>
    kind === '|' ? a !== left.isNegated || b !== right.isNegated : a !== left.isNegated && b !== right.isNegated;
  const isNegated = holds(false, false);
  const shifts = [width - left.width, kind === '<' ? 0 : width - right.width];
  return { ends: merge([left.ends, right.ends], shifts, (a, b) => holds(a, b) !== isNegated), isNegated, width };
}

/** Undefined where that cannot be told, for want of positions. */
export function matchesOf(query: Query, document: Document, work: Work): Matches | undefined {
  work.add(10);
  if (query.kind === 'word') {
    const ends = document.positions(query);
    return ends && { ...NOWHERE, ends };
  }
  const right = matchesOf(query.right, document, work);
  if (query.kind === '!') return right && { ...right, isNegated: !right.isNegated };
  const left = matchesOf(query.left, document, work);
  if (query.kind !== '|' && [left, right].some((side) => side && !isSomewhere(side))) return NOWHERE;
  if (!left || !right) return undefined;
  work.add(3 * (left.ends.length + right.ends.length));
  return combine(query, isSomewhere(left) ? left : NOWHERE, isSomewhere(right) ? right : NOWHERE);
}

export function isTrueOf(query: Query, document: Document, work: Work): boolean {
  work.add(4);
  switch (query.kind) {
    case 'word':
      return document.has(query);
    case '!':
      return !isTrueOf(query.right, document, work);
    case '&':
      return isTrueOf(query.left, document, work) && isTrueOf(query.right, document, work);
    case '|':
      return isTrueOf(query.left, document, work) || isTrueOf(query.right, document, work);
    case '<':
      return isSomewhere(matchesOf(query, document, work));
  }
}

const soughtOf = ({ lexeme, isPrefix }: Operand): string => (isPrefix ? lexeme : `${lexeme}\0`);

export function entriesFor(vector: string, operand: Operand, work: Work): Entry[] {
  work.add(10 + (vector.length >> 3));
  return Array.from(entriesWith(vector, soughtOf(operand)), (entry) => {
    work.add(20 + 8 * entry.places.length);
    return entry;
  });
}

export function hasWeight({ weights }: Operand, place: Place): boolean {
  return weights === 0 || (weights & (1 << weightOf(place))) !== 0;
}

export function vectorMatches(vector: string, query: Query | undefined): boolean {
  const work = new Work();
  const positions = (operand: Operand): number[] | undefined => {
    const entries = entriesFor(vector, operand, work);
    if (entries.some(({ places }) => places.length === 0)) return undefined;
    const all = entries.flatMap(({ places }) => places.filter((place) => hasWeight(operand, place)).map(positionOf));
    return entries.length > 1 ? [...new Set(all)].sort((a, b) => a - b) : all;
  };
  const has = (operand: Operand): boolean => {
    if (operand.weights !== 0) return positions(operand)?.length !== 0;
    work.add(vector.length >> 3);
    return hasEntryWith(vector, soughtOf(operand));
  };
  return query !== undefined && isTrueOf(query, { has, positions }, work);
}

/** A document of which only the operands' positions are known. */
export function documentOf(found: ReadonlyMap<Operand, readonly number[]>): Document {
  return { has: (operand) => found.has(operand), positions: (operand) => found.get(operand) ?? [] };
}
