// Reading pages that are not in the cache, without holding up the thread. A step is a function that reads the store
// and cannot pause. When it meets such a page it throws a PageMiss; its task then fetches the page and runs it again.
// 1. A step can be run again: until its last read it changes nothing that a second run would mind. It builds its keys
//    afresh, since scratch buffers do not outlast a pause.
// 2. The pages fetched for a step are kept for it until it ends, outside the cache. So it misses each page at most
//    once, however small the cache is.
// 3. Pages that are only read ahead go into the cache, and take their chance there.

import { SqlError } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Cursor, ReadAhead } from '../contract.ts';
import { PAGES_PER_READ, type PackedPages, type Pager, TRANSFER_UNITS } from './pager.ts';

/** A longer value counts against what a store's steps may hold together. */
const FEW_PAGES = 8;
/** For all of a store's readers together. They hold these outside the cache, for long if they are being paced. */
const MOST_AHEAD_PAGES = 512;

/** Not an Error, which would spend most of a miss on recording the stack. */
export class PageMiss {
  aheadIds: readonly number[] = [];
  aheadVersion: ReadAhead['version'] = undefined;

  /** The step needs `count` pages with consecutive ids. */
  constructor(
    readonly pager: Pager,
    readonly firstId: number,
    readonly count: number,
    readonly resident: boolean,
    ahead?: ReadAhead,
  ) {
    if (ahead) this.expect(ahead);
  }

  /** Names more pages of the same tree, to be read with the missing ones. */
  expect(ahead: ReadAhead): void {
    // Reading far ahead in a small cache would evict the pages before their turn.
    const most = Math.min(PAGES_PER_READ - 1, this.pager.cache.capacityPages >> 2);
    this.aheadIds = ahead
      .ids()
      .filter((id) => id !== this.firstId)
      .slice(0, most);
    this.aheadVersion = ahead.version;
  }

  toString(): string {
    return `page ${this.firstId} was needed where no pause is possible`;
  }
}

/** Counts what is read from disk for a step. */
interface Tally {
  pagesFetched: number;
}

/** Runs a step, pausing for the pages that it needs. A span that it returns is valid until the next pause. */
export function* withPages<Result>(step: () => Result): Task<Result> {
  try {
    return step();
  } catch (error) {
    return yield* afterMiss(error, step);
  }
}

/** `cursor.next()`, with the pauses that it needs. */
export function* advance(cursor: Cursor): Task<ReturnType<Cursor['next']>> {
  try {
    return cursor.next();
  } catch (error) {
    return yield* afterMiss(error, () => cursor.next());
  }
}

/** The rest of `withPages`, for a caller that has made the first attempt itself. Throws anything but a miss again. */
export function* afterMiss<Result>(error: unknown, step: () => Result, tally?: Tally): Task<Result> {
  if (!(error instanceof PageMiss)) throw error;
  const { pager } = error;
  const fetched: PackedPages = new Map();
  let sharePages = 0;
  try {
    for (let miss = error; ; ) {
      // Waiting for a second share while holding the first could deadlock.
      if (miss.count > FEW_PAGES && sharePages === 0) {
        yield* pager.longValues.acquire(miss.count);
        sharePages = miss.count;
      }
      yield* fetchMissing(miss, fetched, tally);
      try {
        return pager.runWith(fetched, step);
      } catch (next) {
        if (!(next instanceof PageMiss)) throw next;
        miss = next;
      }
    }
  } finally {
    if (sharePages > 0) pager.longValues.release(sharePages);
  }
}

function* fetchMissing(miss: PageMiss, fetched: PackedPages, tally: Tally | undefined): Task {
  const { pager, firstId, count, aheadIds } = miss;
  const likely = aheadIds.filter((id) => !pager.cache.find(pager, id)).slice(0, MOST_AHEAD_PAGES - pager.aheadPages);
  const endId = firstId + count;
  pager.aheadPages += likely.length;
  try {
    for (let id = firstId; id < endId; ) {
      const needed: number[] = [];
      for (; id < endId && needed.length < PAGES_PER_READ; id++) needed.push(id);
      for (const [pageId, packed] of yield* pager.fetch(needed, id === endId ? likely : [])) {
        if (tally) tally.pagesFetched++;
        if (pageId >= firstId && pageId < endId) fetched.set(pageId, packed);
        else if (!(packed instanceof SqlError) && (miss.aheadVersion?.state ?? 'live') === 'live') {
          pager.offer(pageId, packed, miss.resident);
          if (sliceOver(TRANSFER_UNITS / 2)) yield;
        }
      }
    }
  } finally {
    pager.aheadPages -= likely.length;
  }
}
