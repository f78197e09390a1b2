// Choosing the parts of a document that a headline shows.

import { sliceOver, spend, type Task, Work } from '../../../base/task.ts';
import type { Operand, Query } from '../../types/search/query-tree.ts';
import { documentOf, isSomewhere, isTrueOf, type Matches, matchesOf, merge } from './matching.ts';

/** A token that is one of the query's words. */
export interface Hit {
  readonly token: number;
  readonly position: number;
  readonly operand: Operand;
}

export const Trait = { word: 1, hit: 2, poorEnd: 4 };

export interface Outline {
  /** For each token. */
  readonly traits: readonly number[];
  readonly hits: readonly Hit[];
}

/** Tokens, with both ends included. */
export interface Excerpt {
  readonly first: number;
  readonly last: number;
}

export interface Lengths {
  readonly minwords: number;
  readonly maxwords: number;
  readonly maxfragments: number;
}

function positionsOf(hits: readonly Hit[]): Map<Operand, number[]> {
  const found = new Map<Operand, number[]>();
  spend(hits.length >> 2);
  for (const { position, operand } of hits) {
    const positions = found.get(operand) ?? [];
    if (positions.at(-1) !== position) positions.push(position);
    found.set(operand, positions);
  }
  return found;
}

/** Lists of places, from each of which a cover needs one. Undefined if the query is false. */
function needsOf(query: Query, found: Map<Operand, number[]>, work: Work): Matches[] | undefined {
  if (query.kind === 'word' || query.kind === '<') {
    const matches = matchesOf(query, documentOf(found), work);
    return isSomewhere(matches) ? [matches].filter(({ isNegated }) => !isNegated) : undefined;
  }
  const right = needsOf(query.right, found, work);
  if (query.kind === '!') return right ? undefined : [];
  const left = needsOf(query.left, found, work);
  work.add((left?.length ?? 0) + (right?.length ?? 0));
  if (query.kind === '&') return left && right && [...left, ...right];
  if (!left?.length || !right?.length) return left?.length ? left : (right ?? left);
  return left.flatMap((a) =>
    right.map((b) => {
      work.add(30 + 3 * (a.ends.length + b.ends.length));
      return { ends: merge([a.ends, b.ends], [0, 0], () => true), isNegated: false, width: Math.max(a.width, b.width) };
    }),
  );
}

/** The first index at which `isPast` holds, given that it holds from there on. */
function firstWhere<Item>(items: readonly Item[], isPast: (item: Item) => boolean): number {
  let low = 0;
  for (let high = items.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (isPast(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The shortest stretches of which the query is true. */
function* coversOf({ hits }: Outline, query: Query): Task<Excerpt[]> {
  const needs = needsOf(query, positionsOf(hits), new Work()) ?? [];
  const covers: Excerpt[] = [];
  for (let from = 0; needs.length > 0; ) {
    const end = Math.max(...needs.map(({ ends }) => ends[firstWhere(ends, (each) => each >= from)] ?? Number.NaN));
    if (Number.isNaN(end)) break;
    const starts = needs.map(({ ends, width }) => ends[firstWhere(ends, (each) => each - width > end) - 1] - width);
    const start = Math.max(from, Math.min(...starts));
    const within = hits.slice(
      firstWhere(hits, ({ position }) => position >= start),
      firstWhere(hits, ({ position }) => position > end),
    );
    if (within.length > 0 && isTrueOf(query, documentOf(positionsOf(within)), new Work()))
      covers.push({ first: within[0].token, last: within[within.length - 1].token });
    from = start + 1;
    if (sliceOver(10 + 2 * needs.length + within.length)) yield;
  }
  return covers;
}

/** An excerpt that grows and shrinks at its ends, and counts what it holds. It starts with no token. */
class Window {
  last: number;
  words = 0;
  hits = 0;

  constructor(
    private readonly traits: readonly number[],
    public first: number,
  ) {
    this.last = first - 1;
  }

  is(at: number, trait: number): boolean {
    return (this.traits[at] & trait) !== 0;
  }

  get canGrow(): boolean {
    return this.last + 1 < this.traits.length;
  }

  get endsPoorly(): boolean {
    return this.is(this.last, Trait.poorEnd);
  }

  get startsPoorly(): boolean {
    return this.is(this.first, Trait.poorEnd);
  }

  *moveEnd(step: 1 | -1, goesOn: () => boolean): Task {
    while (goesOn()) {
      this.count(step > 0 ? ++this.last : this.last--, step);
      if (sliceOver()) yield;
    }
  }

  *moveStart(step: 1 | -1, goesOn: () => boolean): Task {
    while (goesOn()) {
      this.count(step > 0 ? this.first++ : --this.first, -step);
      if (sliceOver()) yield;
    }
  }

  private count(at: number, sign: number): void {
    if (this.is(at, Trait.word)) this.words += sign;
    if (this.is(at, Trait.hit)) this.hits += sign;
  }
}

function* around(traits: readonly number[], cover: Excerpt, { minwords, maxwords }: Lengths): Task<Window> {
  const window = new Window(traits, cover.first);
  yield* window.moveEnd(1, () => window.last < cover.last && window.words < maxwords);
  if (window.words >= maxwords) {
    // The token after a cut cover decides whether its end is looked at.
    if (window.last < cover.last && !window.is(window.last + 1, Trait.poorEnd)) return window;
    yield* window.moveEnd(-1, () => window.words > minwords && window.endsPoorly);
    return window;
  }
  yield* window.moveEnd(
    1,
    () => window.canGrow && window.words < maxwords && (window.endsPoorly || window.words < minwords),
  );
  if (window.words < minwords)
    yield* window.moveStart(
      -1,
      () => window.first > 0 && window.words < maxwords && (window.startsPoorly || window.words < minwords),
    );
  return window;
}

/** Best is a whole cover, then the most hits, then a good last word. */
function* bestExcerpt(traits: readonly number[], covers: readonly Excerpt[], lengths: Lengths): Task<Excerpt[]> {
  let best: { readonly window: Window; readonly score: number } | undefined;
  for (const cover of covers) {
    const window = yield* around(traits, cover, lengths);
    const score =
      (window.last >= cover.last ? 2 * traits.length + 2 : 0) + 2 * window.hits + Number(!window.endsPoorly);
    if (!best || score > best.score) best = { window, score };
  }
  return best ? [best.window] : [];
}

function* bestFragments(
  traits: readonly number[],
  covers: readonly Excerpt[],
  { maxwords, maxfragments }: Lengths,
): Task<Excerpt[]> {
  const candidates = new Map<string, Window>();
  for (const { first, last } of covers) {
    for (let start = first; start <= last; ) {
      while (start < last && !(traits[start] & Trait.hit)) start++;
      const window = new Window(traits, start);
      yield* window.moveEnd(1, () => window.last < last && window.words < maxwords);
      if (window.last < last) yield* window.moveEnd(-1, () => !window.is(window.last, Trait.hit));
      candidates.set(`${window.first} ${window.last}`, window);
      start = window.last + 1;
    }
  }
  const chosen: Window[] = [];
  const isShown = new Uint8Array(traits.length);
  for (const window of [...candidates.values()].sort((a, b) => b.hits - a.hits || a.words - b.words)) {
    const { first, last, words } = window;
    if (sliceOver(2 + ((last - first) >> 6))) yield;
    if (chosen.length >= maxfragments) break;
    if (isShown.subarray(first, last + 1).includes(1)) continue;
    const lead = (maxwords - words) >> 1;
    yield* window.moveStart(-1, () => window.first > 0 && window.words < words + lead && !isShown[window.first - 1]);
    yield* window.moveStart(1, () => window.first < first && window.startsPoorly);
    yield* window.moveEnd(1, () => window.canGrow && window.words < maxwords && !isShown[window.last + 1]);
    yield* window.moveEnd(-1, () => window.last > last && window.endsPoorly);
    isShown.fill(1, window.first, window.last + 1);
    chosen.push(window);
  }
  return chosen.sort((a, b) => a.first - b.first);
}

/** In the document's order. With no match, it is the document's start. */
export function* excerptsOf(outline: Outline, query: Query | undefined, lengths: Lengths): Task<Excerpt[]> {
  const covers = query ? yield* coversOf(outline, query) : [];
  const excerpts = yield* (lengths.maxfragments > 0 ? bestFragments : bestExcerpt)(outline.traits, covers, lengths);
  if (excerpts.length > 0) return excerpts;
  const start = new Window(outline.traits, 0);
  yield* start.moveEnd(1, () => start.canGrow && start.words < lengths.minwords);
  return [start];
}
