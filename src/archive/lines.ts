// What one node has archived of one database. It is stored as JSON, so these names are part of the format.
// A line is an unbroken stretch of the database's log, with bases along it. Any base, plus the log after it, restores.

import { LIMITS } from '../base/limits.ts';
import type { Moment } from '../storage/past.ts';

/** The numbers of packs, as the first and last of each run. A run may take in packs that have nothing of use. */
export type PackRuns = [first: number, last: number][];

/** A commit, and the epoch of the primary that archived it. */
export interface Tail extends Moment {
  readonly epoch: number;
}

/** A snapshot. One of position 0 is empty, and has no parts. It restores no moment before its time. */
export interface Base extends Moment {
  readonly id: string;
  readonly takenAtMs: number;
  /** The log after it is in no earlier pack. */
  readonly logFromPack: number;
  /** The line's `logBytes` when it was taken. */
  readonly logBytes: number;
  readonly packs: PackRuns;
  parts: number;
  bytes: number;
}

export interface Line {
  readonly id: string;
  /** Only the manifest has it, so a line that is left out of that can never be read again. */
  readonly key: string;
  readonly startedAtMs: number;
  /** Oldest first. */
  bases: Base[];
  logPacks: PackRuns;
  logBytes: number;
  tail: Tail;
  /** The store had no commit after the tail at this time. */
  checkedAtMs: number;
  /** Since when this node has not been the primary. */
  demotedAtMs?: number;
  /** One of its packs has vanished, so it is not continued. */
  isBroken?: boolean;
}

/** A piece of a pack: a batch of a base, or a block of log with the last whole commit up to there. */
export type PartLabel = { readonly line: string; readonly nonce: string } & (
  | { readonly base: string; readonly tail?: undefined }
  | { readonly base?: undefined; readonly tail: Tail }
);

export type IndexEntry = PartLabel & { readonly length: number };

const MOST_RUNS = 64;
const [HOUR_MS, DAY_MS] = [3_600_000, 86_400_000];

export function addPack(runs: PackRuns, pack: number): void {
  const last = runs.at(-1);
  if (last && (last[1] >= pack - 1 || runs.length >= MOST_RUNS)) last[1] = pack;
  else runs.push([pack, pack]);
}

export function runsFrom(runs: PackRuns, pack: number): PackRuns {
  return runs.filter(([, last]) => last >= pack).map(([first, last]) => [Math.max(first, pack), last]);
}

export function hasPack(runs: PackRuns, pack: number): boolean {
  return runs.some(([first, last]) => first <= pack && pack <= last);
}

/** In order, and without overlaps. */
export function mergeRuns(runs: PackRuns): PackRuns {
  const merged: PackRuns = [];
  for (const [first, last] of runs.toSorted(([a], [b]) => a - b)) {
    const previous = merged.at(-1);
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else merged.push([first, last]);
  }
  return merged;
}

export function packsOf({ logPacks, bases }: Line): PackRuns {
  return [...logPacks, ...bases.flatMap(({ packs }) => packs)];
}

export function extendLine(line: Line, pack: number, tail: Tail, bytes: number): void {
  addPack(line.logPacks, pack);
  line.logBytes += bytes;
  line.tail = tail;
}

/** A new base bounds the log that a restore replays, and lets old packs go. */
export function needsBase({ bases, logBytes, tail }: Line, retentionMs: number, nowMs: number): boolean {
  const base = bases.at(-1);
  if (!base) return true;
  if (tail.position <= base.position) return false;
  const isOld = nowMs - base.takenAtMs > Math.min(DAY_MS, Math.max(HOUR_MS, retentionMs));
  return isOld || logBytes - base.logBytes > Math.max(LIMITS.archiveLeastLogBytes, base.bytes);
}

/** Gives the lines, oldest first, that a moment within the retention needs, and trims them. */
export function expire(lines: readonly Line[], retentionMs: number, nowMs: number): Line[] {
  const isOldEnough = ({ timeMs }: Base): boolean => timeMs <= nowMs - retentionMs;
  // By then the new primary has had time to send a base of its own.
  const demotedAtMs = lines.at(-1)?.demotedAtMs ?? nowMs;
  if (nowMs - demotedAtMs > retentionMs + DAY_MS) return [];
  const first = lines.findLastIndex(({ bases }) => bases.some(isOldEnough));
  const kept = lines.slice(Math.max(0, first)).filter((line) => line.bases.length > 0 || line === lines.at(-1));
  for (const line of kept) {
    line.bases = line.bases.slice(Math.max(0, line.bases.findLastIndex(isOldEnough)));
    const [oldest] = line.bases;
    if (oldest) line.logPacks = line.tail.position > oldest.position ? runsFrom(line.logPacks, oldest.logFromPack) : [];
  }
  return kept;
}
