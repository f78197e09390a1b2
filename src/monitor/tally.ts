// What is kept of a set of executions. It is plain numbers in an array, so that it can be sent and merged.

import type { Outcome, Query } from './query.ts';

export type Tally = number[];

/** Places of the sums. */
export const Sum = {
  executions: 0,
  failures: 1,
  cancellations: 2,
  rows: 3,
  waitCpuMs: 4,
  waitLockMs: 5,
  waitLagMs: 6,
  /** Executions whose IO was counted. */
  ioExecutions: 7,
} as const;

/** Places of the measures, each of which takes three: its sum, its least and its most. */
export const Measure = { timeMs: 8, cpuUs: 11, logicalReads: 14, physicalReads: 17, pageWrites: 20 } as const;

const LEAST = 1;
const MOST = 2;
const FIRST_BIN = 23;
/** Times are counted in bins from 16 µs to 70 minutes, each 41% wider than the last. */
const BINS = 57;
const BINS_PER_DOUBLING = 2;
const SHORTEST_MS = 0.016;

const EMPTY: Tally = Array.from({ length: FIRST_BIN + BINS }, () => 0);
for (const at of Object.values(Measure)) EMPTY[at + LEAST] = Number.MAX_VALUE;

export function emptyTally(): Tally {
  return EMPTY.slice();
}

export function count(tally: Tally, query: Query, outcome: Outcome, rows: number, countsIo: boolean): void {
  tally[Sum.executions]++;
  if (outcome !== 'success') tally[outcome === 'failure' ? Sum.failures : Sum.cancellations]++;
  tally[Sum.rows] += rows;
  tally[Sum.waitCpuMs] += query.waitCpuMs;
  tally[Sum.waitLockMs] += query.waitLockMs;
  tally[Sum.waitLagMs] += query.waitLagMs;
  observe(tally, Measure.timeMs, query.timeMs);
  observe(tally, Measure.cpuUs, query.cpuUs);
  const bin = Math.ceil(Math.log2(query.timeMs / SHORTEST_MS) * BINS_PER_DOUBLING);
  tally[FIRST_BIN + Math.max(0, Math.min(BINS - 1, bin))]++;
  if (!countsIo) return;
  tally[Sum.ioExecutions]++;
  observe(tally, Measure.logicalReads, query.logicalReads);
  observe(tally, Measure.physicalReads, query.physicalReads);
  observe(tally, Measure.pageWrites, query.pageWrites);
}

function observe(tally: Tally, measure: number, value: number): void {
  tally[measure] += value;
  if (value < tally[measure + LEAST]) tally[measure + LEAST] = value;
  if (value > tally[measure + MOST]) tally[measure + MOST] = value;
}

export function merge(into: Tally, from: Tally): Tally {
  for (let at = 0; at < into.length; at++) {
    const part = at >= Measure.timeMs && at < FIRST_BIN ? (at - Measure.timeMs) % 3 : 0;
    if (part === LEAST) into[at] = Math.min(into[at], from[at]);
    else if (part === MOST) into[at] = Math.max(into[at], from[at]);
    else into[at] += from[at];
  }
  return into;
}

export function spread(tally: Tally, measure: number, executions: number): [least: number, most: number, mean: number] {
  return [tally[measure + LEAST], tally[measure + MOST], tally[measure] / executions];
}

/** The time that this fraction of the executions stayed within, placed inside its bin by its rank there. */
export function timeQuantileMs(tally: Tally, fraction: number): number {
  let rank = Math.ceil(tally[Sum.executions] * fraction);
  let bin = 0;
  for (; bin < BINS - 1 && rank > tally[FIRST_BIN + bin]; bin++) rank -= tally[FIRST_BIN + bin];
  const timeMs = SHORTEST_MS * 2 ** ((bin - 1 + rank / tally[FIRST_BIN + bin]) / BINS_PER_DOUBLING);
  return Math.max(tally[Measure.timeMs + LEAST], Math.min(tally[Measure.timeMs + MOST], timeMs));
}
