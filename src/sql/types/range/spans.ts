// The values of range types, and their algebra. Each bound is a cut, which lies just before or just after a value, so
// `[1,5)` runs from before 1 to before 5. A range then holds what lies between its cuts, whatever its brackets.

import { spend, UnpausedWork } from '../../../base/task.ts';
import { checkElementCount } from '../array-size.ts';
import type { Datum, Order, Value } from '../type.ts';

export const BEFORE = -1;
export const AFTER = 1;

/** Without a value, a cut lies before or after everything. */
export type Cut = readonly [value: Value, side: typeof BEFORE | typeof AFTER];
/** The lower cut is below the upper one. */
export type Span = readonly [lower: Cut, upper: Cut];
/** A range has at most one span, and a multirange any number. They are in order, and no two touch. */
export type Spans = readonly Span[];

export const EMPTY: Spans = [];
export const LOWEST: Cut = [null, BEFORE];
export const HIGHEST: Cut = [null, AFTER];

/** The least span that holds them all. There must be one. */
export function hullOf(spans: Spans): Span {
  return [spans[0][0], spans[spans.length - 1][1]];
}

/** For the ranges over one type. */
export class SpanAlgebra {
  constructor(private readonly order: Order) {}

  compare([a, aSide]: Cut, [b, bSide]: Cut): number {
    spend(1);
    if (a === null || b === null) return (a === null ? aSide : 0) - (b === null ? bSide : 0);
    return this.order.compare(a, b) || aSide - bSide;
  }

  /** The empty range comes first. */
  compareSpans(a: Spans, b: Spans): number {
    const work = new UnpausedWork();
    for (let i = 0; i < a.length && i < b.length; i++) {
      work.add();
      const sign = this.compare(a[i][0], b[i][0]) || this.compare(a[i][1], b[i][1]);
      if (sign !== 0) return sign;
    }
    return a.length - b.length;
  }

  holds(spans: Spans, value: Datum): boolean {
    return this.covers(spans, [
      [value, BEFORE],
      [value, AFTER],
    ]);
  }

  contains(whole: Spans, part: Spans): boolean {
    const work = new UnpausedWork();
    return part.every((span) => {
      work.add();
      return this.covers(whole, span);
    });
  }

  hull([aLower, aUpper]: Span, [bLower, bUpper]: Span): Span {
    return [this.compare(aLower, bLower) < 0 ? aLower : bLower, this.compare(aUpper, bUpper) > 0 ? aUpper : bUpper];
  }

  /** Merges a span into a list that is being built. */
  add(spans: Span[], span: Span): void {
    const last = spans.at(-1);
    if (!last || this.compare(last[1], span[0]) < 0) {
      checkElementCount(spans.push(span));
      return;
    }
    const start = this.countWhile(spans, (other) => this.compare(other[1], span[0]) < 0);
    const end = this.countWhile(spans, (other) => this.compare(other[0], span[1]) <= 0);
    spend((spans.length - start) >> 7);
    spans.splice(start, end - start, start < end ? this.hull([spans[start][0], spans[end - 1][1]], span) : span);
    checkElementCount(spans.length);
  }

  /** From spans in any order, which may overlap. */
  merged(unordered: Iterable<Span>): Spans {
    const work = new UnpausedWork();
    const spans: Span[] = [];
    for (const span of unordered) {
      work.add();
      this.add(spans, span);
    }
    return spans;
  }

  union(a: Spans, b: Spans): Spans {
    const work = new UnpausedWork();
    const spans: Span[] = [];
    for (let i = 0, j = 0; i < a.length || j < b.length; ) {
      work.add();
      const isFromA = j === b.length || (i < a.length && this.compare(a[i][0], b[j][0]) <= 0);
      const span = isFromA ? a[i++] : b[j++];
      const last = spans.at(-1);
      if (!last || this.compare(last[1], span[0]) < 0) checkElementCount(spans.push(span));
      else if (this.compare(last[1], span[1]) < 0) spans[spans.length - 1] = [last[0], span[1]];
    }
    return spans;
  }

  intersection(a: Spans, b: Spans): Spans {
    const work = new UnpausedWork();
    const shared: Span[] = [];
    for (let i = 0, j = 0; i < a.length && j < b.length; ) {
      work.add();
      const lower = this.compare(a[i][0], b[j][0]) >= 0 ? a[i][0] : b[j][0];
      const upper = this.compare(a[i][1], b[j][1]) <= 0 ? a[i++][1] : b[j++][1];
      if (this.compare(lower, upper) < 0) checkElementCount(shared.push([lower, upper]));
    }
    return shared;
  }

  difference(a: Spans, b: Spans): Spans {
    return this.intersection(a, this.complement(b));
  }

  private complement(spans: Spans): Spans {
    spend(2 * spans.length);
    const gaps = spans.map((span, i): Span => [i === 0 ? LOWEST : spans[i - 1][1], span[0]]);
    gaps.push([spans.at(-1)?.[1] ?? LOWEST, HIGHEST]);
    return gaps.filter(([lower, upper]) => lower[0] !== null || upper[0] !== null || lower[1] < upper[1]);
  }

  private covers(spans: Spans, [lower, upper]: Span): boolean {
    const span = spans[this.countWhile(spans, (other) => this.compare(other[1], upper) < 0)];
    return span !== undefined && this.compare(span[0], lower) <= 0;
  }

  /** The test must hold for a leading part of the spans, and for no others. */
  private countWhile(spans: Spans, test: (span: Span) => boolean): number {
    let low = 0;
    for (let high = spans.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (test(spans[middle])) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
