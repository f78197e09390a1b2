// What etcd records of a database's log, so that files can be told from older or foreign ones. Every function is pure.
// A term is one primary's time in office. Its number goes into each of its commits, as the epoch of their marks.

import { crc32 } from 'node:zlib';
import type { Mark } from '../../storage/contract.ts';
import type { Lineage, Placement } from '../contract.ts';

/** Where an empty log ends. */
export const ORIGIN: Mark = { epoch: 0, position: 0 };

const NUMBERS_PER_EPOCH = 2 ** 24;
/** A diverged copy that has missed more terms is set aside, whatever it holds. */
const TERMS_KEPT = 6;

export function isAfter(mark: Mark, other: Mark): boolean {
  return (mark.epoch - other.epoch || mark.position - other.position) > 0;
}

/** Partly random, since an etcd that has been restored hands out old epochs again, and no two terms may share a number. */
export function termNumber({ epoch, lineage }: Placement, tail: Mark, uniqueId: string): number {
  const least = Math.max(epoch * NUMBERS_PER_EPOCH, tail.epoch + 1, lastTermOf(lineage) + 1);
  return least + (crc32(uniqueId) % (NUMBERS_PER_EPOCH / 4));
}

export function lastTermOf(lineage: Lineage | undefined): number {
  return lineage?.terms.at(-1)?.epoch ?? 0;
}

/** For a history that ends at `tail`, and to which no term up to `lastTerm` can add. */
export function freshLineage(writer: string, tail = ORIGIN, lastTerm = 0): Lineage {
  const terms = [{ epoch: Math.max(lastTerm, tail.epoch), position: 0 }];
  return { floor: tail, writer, epoch: 0, reach: tail, isSync: true, terms };
}

/** Whether a log was written in a term that etcd never had, which means that etcd has gone back in time. */
export function isForeign(lineage: Lineage | undefined, { epoch }: Mark): boolean {
  return lineage !== undefined && epoch > lineage.terms[0].epoch && !lineage.terms.some((term) => term.epoch === epoch);
}

/** Whether each commit of a log that ends here is either on the copies in sync, or was never acknowledged. */
export function isSpent(lineage: Lineage | undefined, { epoch, position }: Mark): boolean {
  const ends = lineage ? [lineage.floor, ...lineage.terms] : [];
  return position === 0 || ends.some((end) => end.epoch === epoch && position <= end.position);
}

/** Whether the primary's files have been checked in this epoch, or there is nothing to check. */
export function isProven({ epoch, lineage }: Placement): boolean {
  return lineage !== undefined && (lineage.epoch === epoch || (lineage.reach.position === 0 && !lineage.witnesses));
}

/** Ends the last term, and adds one that starts after `tail`. `isLossless`: that log has every acknowledged commit. */
export function termsWith(lineage: Lineage | undefined, term: number, tail: Mark, isLossless: boolean): Mark[] {
  const begun = { epoch: term, position: 0 };
  if (!lineage || isForeign(lineage, tail)) return [begun];
  const epoch = lastTermOf(lineage);
  const kept = epoch === tail.epoch ? tail.position : 0;
  const ended = { epoch, position: isLossless ? Number.MAX_SAFE_INTEGER : kept };
  return [...lineage.terms.slice(0, -1), ended, begun].slice(-TERMS_KEPT);
}
