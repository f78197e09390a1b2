// Sorts a few rows in one step. Where it can, it sorts numbers that stand for the first key, which needs no calls
// to compare, and then compares whole rows only where those tie.

import { invariant } from '../../base/errors.ts';
import { ABBREVIATIONS, type Row } from '../../sql/types/type.ts';
import { compareKeyPart, type KeyPart } from '../rows/key-codec.ts';

/** By which of its slots a row is sorted. */
export interface RowOrder {
  readonly parts: readonly KeyPart[];
  readonly slots: readonly number[];
}

/** An abbreviation and a row's place together fit in the 53 bits of a number. */
const PLACES = 2 ** 53 / ABBREVIATIONS;
const FEW_ROWS = 8;

const tags = new Float64Array(PLACES);

export function compareRows({ parts, slots }: RowOrder, a: Row, b: Row): number {
  for (let i = 0; i < slots.length; i++) {
    const difference = compareKeyPart(parts[i], a[slots[i]], b[slots[i]]);
    if (difference !== 0) return difference;
  }
  return 0;
}

/** Stable. It takes `rows` over. */
export function sortRows(order: RowOrder, rows: Row[]): Row[] {
  const compare = (a: Row, b: Row): number => compareRows(order, a, b);
  if (rows.length <= FEW_ROWS || !sortTags(order, rows)) return rows.sort(compare);
  const sorted = rows.slice();
  for (let start = 0, end = 0; start < rows.length; start = end) {
    const base = Math.floor(tags[start] / PLACES) * PLACES;
    for (; end < rows.length && tags[end] - base < PLACES; end++) sorted[end] = rows[tags[end] - base];
    if (end - start === 1) continue;
    const tied = sorted.slice(start, end).sort(compare);
    for (let i = 0; i < tied.length; i++) sorted[start + i] = tied[i];
  }
  return sorted;
}

/** False if the first key has no abbreviation. */
function sortTags({ parts, slots }: RowOrder, rows: readonly Row[]): boolean {
  const abbreviate = parts.at(0)?.order.abbreviate;
  if (!abbreviate) return false;
  invariant(rows.length <= PLACES, 'only a few rows are sorted in one step');
  const { descending, nulls } = parts[0];
  const last = ABBREVIATIONS - 1;
  for (let place = 0; place < rows.length; place++) {
    const value = rows[place][slots[0]];
    if (value === null) tags[place] = (nulls === 'first' ? 0 : last) * PLACES + place;
    else tags[place] = (descending ? last - abbreviate(value) : abbreviate(value)) * PLACES + place;
  }
  tags.subarray(0, rows.length).sort();
  return true;
}
