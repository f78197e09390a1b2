// The files of a store's history, in a folder inside the store's own. Their names say all that is known of them.
// 1. A file gets its name only once it is whole and synced, and never changes.
// 2. So anyone may delete any of them at any time: what can be restored is worked out from those that are left.

import { randomUUID } from 'node:crypto';
import { readdir, rename, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { ifMissing } from '../disk/folders.ts';
import type { HistoryState, Moment } from '../past.ts';

export const HISTORY_FOLDER = 'history';
export const SCRATCH_PREFIX = 'scratch-';

/** A kept checkpoint: a level folder. */
export interface Base extends Moment {
  readonly name: string;
}

/** The commits after one position, up to and including another. */
export interface Segment {
  readonly name: string;
  readonly after: number;
  readonly last: number;
}

/** Oldest first. */
export interface Listing {
  readonly bases: readonly Base[];
  readonly segments: readonly Segment[];
}

/** The empty store, which needs no file. */
export const ORIGIN: Base = { name: '', position: 0, timeMs: 0 };

export function baseName({ position, timeMs }: Moment): string {
  return `base-${position}-${timeMs}`;
}

export function segmentName(after: number, last: number): string {
  return `log-${after}-${last}`;
}

export function scratchPath(folder: string): string {
  return join(folder, SCRATCH_PREFIX + randomUUID());
}

export async function namesIn(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(ifMissing)) ?? [];
}

export async function listHistory(folder: string): Promise<Listing> {
  const bases: Base[] = [];
  const segments: Segment[] = [];
  for (const name of await namesIn(folder)) {
    const [, kind, first, second] = /^(base|log)-(\d+)-(\d+)$/.exec(name) ?? [];
    if (kind === 'base') bases.push({ name, position: Number(first), timeMs: Number(second) });
    if (kind === 'log') segments.push({ name, after: Number(first), last: Number(second) });
  }
  return {
    bases: bases.sort((a, b) => a.position - b.position),
    segments: segments.sort((a, b) => a.after - b.after),
  };
}

/** The bases from which an unbroken log leads to the store's own, and that log's segments. */
export function usablePart({ bases, segments }: Listing, { logAfter, checkpoint }: HistoryState): Listing {
  let reach = logAfter;
  for (const { after, last } of segments.toReversed()) if (after < reach && last >= reach) reach = after;
  const usable = [...(checkpoint.position > 0 ? [ORIGIN] : []), ...bases].filter(({ position }) => position >= reach);
  const chain: Segment[] = [];
  let end = usable[0]?.position ?? checkpoint.position;
  for (const segment of segments) {
    if (segment.last <= end || segment.after > Math.max(end, logAfter)) continue;
    chain.push(segment);
    end = segment.last;
  }
  return { bases: usable, segments: chain };
}

/** The earliest moment that the files can restore, whatever the retention. */
export function earliestIn(listing: Listing, state: HistoryState): number {
  return Math.max(state.startMs, (usablePart(listing, state).bases[0] ?? state.checkpoint).timeMs);
}

/** What is left once the bases before this one are gone. Without a base, that is nothing. */
export function keptFrom({ bases, segments }: Listing, first: Base | undefined): Listing {
  const { position = Number.POSITIVE_INFINITY } = first ?? {};
  return {
    bases: bases.filter((base) => base.position >= position),
    segments: segments.filter(({ last }) => last > position),
  };
}

/** Deletes what is listed and not kept. Gives whether there was any such thing. */
export async function removeAllBut(folder: string, all: Listing, kept: Listing): Promise<boolean> {
  const spared = new Set([...kept.bases, ...kept.segments].map(({ name }) => name));
  const [bases, segments] = [all.bases, all.segments].map((files) => files.filter(({ name }) => !spared.has(name)));
  for (const { name } of bases) {
    // A base is many files, so it loses its name first.
    const path = scratchPath(folder);
    await rename(join(folder, name), path).catch(ifMissing);
    await rm(path, { recursive: true, force: true });
  }
  for (const { name } of segments) await rm(join(folder, name), { force: true });
  return bases.length + segments.length > 0;
}

/** By inode, since bases share files with each other and with the store. */
export type FileSizes = Map<number, number>;

export function totalOf(sizes: FileSizes): number {
  return [...sizes.values()].reduce((sum, bytes) => sum + bytes, 0);
}

/** Asks the file system about each file only once, since none of them changes. */
export class SizeCache {
  private known = new Map<string, readonly [inode: number, bytes: number]>();
  private earlier = this.known;

  /** Forgets the files that have not been asked about since the last call. */
  age(): void {
    this.earlier = this.known;
    this.known = new Map();
  }

  async sizesOf(folder: string, names: readonly string[]): Promise<FileSizes> {
    const sizes: FileSizes = new Map();
    for (const name of names) {
      const path = `${folder}/${name}`;
      const file =
        this.earlier.get(path) ?? (await stat(path).then(({ ino, size }) => [ino, size] as const, ifMissing));
      if (!file) continue;
      this.known.set(path, file);
      sizes.set(...file);
    }
    return sizes;
  }
}
