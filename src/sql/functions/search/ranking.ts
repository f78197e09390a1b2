// ts_rank, by how often and how near to each other the words occur, and ts_rank_cd, by the density of their covers.
// Applications compare ranks with thresholds, so sums are rounded to single precision where PostgreSQL's are.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { sliceOver, type Task, Work } from '../../../base/task.ts';
import { type ArrayValue, dimensionsOf, subscriptError } from '../../types/array-shape.ts';
import { type Operand, operandsOf, type Query } from '../../types/search/query-tree.ts';
import { entriesOf, LAST_POSITION, type Place, positionOf, weightOf } from '../../types/search/tsvector.ts';
import { compareText } from '../../types/string.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { documentOf, entriesFor, hasWeight, isTrueOf } from './matching.ts';

const { fround } = Math;

type Weights = readonly number[];

export const DEFAULT_WEIGHTS: Weights = [0.1, 0.2, 0.4, 1].map(fround);

export function weightsIn(given: ArrayValue): Weights {
  if (dimensionsOf(given).length !== 1) throw subscriptError('array of weight must be one-dimensional');
  if (given.length < DEFAULT_WEIGHTS.length) throw subscriptError('array of weight is too short');
  if (given.includes(null)) throw new SqlError(SqlState.nullValueNotAllowed, 'array of weight must not contain nulls');
  const weights = DEFAULT_WEIGHTS.map((usual, at) => ((given[at] as number) >= 0 ? (given[at] as number) : usual));
  if (weights.some((weight) => weight > 1)) throw invalidParameter('weight out of range');
  return weights;
}

/** For each distinct operand, the places of each lexeme that it finds. */
type Occurrences = readonly (readonly (readonly Place[])[])[];

/** The sum of 1/n², which is the most that the repeats of one word can add up to. */
const REPEATS_LIMIT = 1.64493406685;

function byFrequency(weights: Weights, occurrences: Occurrences): number {
  let rank = 0;
  for (const places of occurrences.flat()) {
    const each = (places.length > 0 ? places : [0]).map((place) => weights[weightOf(place)]);
    const sum = each.reduce((total, weight, at) => fround(total + fround(weight / (at + 1) ** 2)), 0);
    const best = Math.max(...each);
    rank = fround(rank + fround(fround(best + sum) - fround(best / (each.indexOf(best) + 1) ** 2)) / REPEATS_LIMIT);
  }
  return fround(rank / occurrences.length);
}

const NEARNESS = Array.from({ length: 101 }, (_, distance) =>
  fround(1 / (1.005 + 0.05 * Math.exp(distance / 1.5 - 2))),
);
const UNPLACED: readonly Place[] = [LAST_POSITION];

function* byNearness(weights: Weights, occurrences: Occurrences): Task<number> {
  let rank = -1;
  const earlier: (readonly Place[])[] = [];
  for (const found of occurrences) {
    const lists = found.map((places) => (places.length > 0 ? places : UNPLACED));
    for (const places of lists) {
      for (const others of earlier) {
        for (const place of places) {
          for (const other of others) {
            const distance = Math.abs(positionOf(place) - positionOf(other));
            if (distance === 0 && places !== UNPLACED && others !== UNPLACED) continue;
            const nearness = (distance > 0 && NEARNESS[distance]) || fround(1e-30);
            const pair = fround(
              Math.sqrt(fround(fround(weights[weightOf(place)] * weights[weightOf(other)]) * nearness)),
            );
            rank = rank < 0 ? pair : fround(1 - (1 - rank) * (1 - pair));
          }
        }
        if (sliceOver(1 + ((places.length * others.length) >> 2))) yield;
      }
    }
    earlier.push(...lists.slice(-1));
  }
  return rank < 0 ? fround(1e-20) : rank;
}

const Normalisation = { logLength: 1, length: 2, spread: 4, distinct: 8, logDistinct: 16, toUnit: 32 };

/** What the rank is divided by for each flag that is set, in the order in which they apply. */
function divisorsOf(vector: string, flags: number, logarithm: (value: number) => number, spread: number): number[] {
  if ((flags & ~Normalisation.toUnit) === 0) return [];
  const entries = entriesOf(vector);
  const length = entries.reduce((sum, { places }) => sum + Math.max(places.length, 1), 0);
  const divisors = [logarithm(length + 1), length, spread, entries.length, Math.log2(entries.length + 1)];
  return divisors.filter((_, bit) => flags & (1 << bit));
}

export function* rank(weights: Weights, vector: string, query: Query, flags: number): Task<number> {
  const distinct = new Map(
    operandsOf(query)
      .reverse()
      .map((operand) => [operand.lexeme, operand]),
  );
  const work = new Work();
  const occurrences = [...distinct.values()]
    .sort((a, b) => compareText(a.lexeme, b.lexeme))
    .map((operand) => entriesFor(vector, operand, work).map(({ places }) => places));
  const needsAll = (query.kind === '&' || query.kind === '<') && distinct.size > 1;
  const raw = needsAll ? yield* byNearness(weights, occurrences) : byFrequency(weights, occurrences);
  const scaled = divisorsOf(vector, flags, Math.log2, 1).reduce((value, divisor) => fround(value / divisor), raw);
  return flags & Normalisation.toUnit ? fround(scaled / fround(scaled + 1)) : scaled;
}

interface Hit {
  readonly place: Place;
  readonly lexeme: string;
  readonly operands: Operand[];
}

function hitsOf(vector: string, query: Query): Hit[] {
  const work = new Work();
  const hits = new Map<string, Hit>();
  for (const operand of operandsOf(query)) {
    for (const { lexeme, places } of entriesFor(vector, operand, work)) {
      work.add(60 * places.length);
      for (const place of places.filter((each) => hasWeight(operand, each))) {
        const key = `${place} ${lexeme}`;
        const hit = hits.get(key) ?? { place, lexeme, operands: [] };
        hit.operands.push(operand);
        hits.set(key, hit);
      }
    }
  }
  return [...hits.values()].sort(
    (a, b) => positionOf(a.place) - positionOf(b.place) || a.place - b.place || compareText(a.lexeme, b.lexeme),
  );
}

/** Takes in hits from `from` towards `to` until the query is true of them, and gives the last one taken. */
function* extend(hits: readonly Hit[], query: Query, from: number, to: number): Task<number | undefined> {
  const step = to < from ? -1 : 1;
  const found = new Map<Operand, number[]>();
  const document = documentOf(found);
  for (let at = from; at !== to + step; at += step) {
    const position = positionOf(hits[at].place);
    for (const operand of hits[at].operands) {
      const positions = found.get(operand) ?? [];
      if (positions.at(step > 0 ? -1 : 0) !== position) positions[step > 0 ? 'push' : 'unshift'](position);
      found.set(operand, positions);
    }
    if (isTrueOf(query, document, new Work())) return at;
    if (sliceOver(3)) yield;
  }
  return undefined;
}

export function* rankByCovers(weights: Weights, vector: string, query: Query, flags: number): Task<number> {
  const hits = hitsOf(vector, query);
  let [total, covers, closeness, lastMiddle] = [0, 0, 0, 0];
  for (let from = 0; from < hits.length; from++) {
    const last = yield* extend(hits, query, from, hits.length - 1);
    if (last === undefined) break;
    const first = yield* extend(hits, query, last, from);
    if (first === undefined) continue;
    const cover = hits.slice(first, last + 1);
    const [start, end] = [first, last].map((at) => positionOf(hits[at].place));
    const noise = end - start - (last - first);
    const meanWeight = cover.length / cover.reduce((sum, { place }) => sum + 1 / weights[weightOf(place)], 0);
    total += meanWeight / (1 + (noise < 0 ? (last - first) >> 1 : noise));
    const middle = (start + end) / 2;
    if (covers++ > 0 && middle > lastMiddle) closeness += 1 / (middle - lastMiddle);
    lastMiddle = middle;
    from = first;
    if (sliceOver(10)) yield;
  }
  const divisors = divisorsOf(vector, flags, Math.log, closeness > 0 ? covers / closeness : 1);
  const scaled = divisors.reduce((value, divisor) => value / divisor, total);
  return fround(flags & Normalisation.toUnit ? scaled / (scaled + 1) : scaled);
}
