// The rows that have a term of an inverted index, and the intersections and unions of such lists, in the order of their keys.
// 1. A list only moves forwards, and passes over what lies between by seeking.
// 2. A `seek` that gave `again`, or threw a PageMiss, is called again with the same target and carries on.

import { ByteReader, ByteWriter, compareSpans, copyOf, type Span, spanOf } from '../../base/bytes.ts';
import { spend } from '../../base/task.ts';
import type { Cursor, Reader, Tree } from '../../storage/contract.ts';
import { PageMiss } from '../../storage/pages/miss.ts';
import { Form, finishKey, readDifference } from '../rows/term-codec.ts';

export type Step = ReturnType<Cursor['next']>;

export interface Postings {
  /** Valid after a `seek` that gave `entry`, until the next. */
  readonly key: Span;
  /** Moves to the first row whose key is not below the target. */
  seek(target: Span): Step;
}

/** What the lists of one search share. */
export interface Search {
  readonly reader: Reader;
  readonly tree: Tree;
  /** The entries that may yet be read before a pause has to be offered. */
  readsLeft: number;
}

export const NO_KEY: Span = spanOf(Buffer.alloc(0));

/** Reading a few entries in turn costs less than descending the tree again. */
const READS_BEFORE_DESCENT = 4;
const UNITS_PER_DESCENT = 10;

const bound = new ByteWriter();

/** The entries of one form that a term has. */
export class TermList implements Postings {
  readonly key = new ByteWriter(16);
  private state: 'unread' | 'entry' | 'end' = 'unread';
  private cursor: Cursor | undefined = undefined;
  private readsSinceDescent = 0;
  private readonly block = new ByteReader().open(NO_KEY);
  private readonly high: Span;

  /** `term` is as `writeTerm` gives it. */
  constructor(
    private readonly search: Search,
    private readonly term: Span,
    private readonly form: Form,
  ) {
    this.high = spanOf(Buffer.concat([copyOf(term), Buffer.of(0, form + 1)]));
  }

  seek(target: Span): Step {
    if (this.state === 'end') return 'end';
    if (this.state === 'entry' && compareSpans(this.key, target) >= 0) return 'entry';
    const { block, key } = this;
    for (;;) {
      while (block.at < block.end) {
        readDifference(block, key);
        if (compareSpans(key, target) >= 0) return this.found();
      }
      const step = this.readEntry(target);
      if (step !== 'entry') return step;
      if (this.form === Form.single) return this.found();
    }
  }

  private found(): Step {
    this.state = 'entry';
    return 'entry';
  }

  /** Takes in the first entry whose key ends in one that is not below the target. */
  private readEntry(target: Span): Step {
    const { search } = this;
    while (search.readsLeft-- > 0) {
      if (!this.cursor) {
        bound.reset().span(this.term);
        this.cursor = search.reader.scan(
          search.tree,
          spanOf(copyOf(finishKey(this.form, target, bound))),
          this.high,
          false,
        );
        this.readsSinceDescent = 0;
        spend(UNITS_PER_DESCENT);
      }
      const step = this.cursor.next();
      if (step === 'end') this.state = 'end';
      if (step !== 'entry') return step;
      const {
        key: { bytes, start, end },
        value,
      } = this.cursor;
      const rowKey = { bytes, start: start + this.high.end, end };
      if (compareSpans(rowKey, target) < 0) {
        if (++this.readsSinceDescent >= READS_BEFORE_DESCENT) this.cursor = undefined;
        continue;
      }
      this.readsSinceDescent = 0;
      if (this.form === Form.single) this.key.reset().span(rowKey);
      else this.block.open(spanOf(copyOf(value)));
      spend(1 + ((value.end - value.start) >> 3));
      return 'entry';
    }
    return 'again';
  }
}

/** Each list in turn is brought up to the highest key so far, until all agree. */
export class Intersection implements Postings {
  readonly key = new ByteWriter(16);
  private agreeing = 0;
  private turn = 0;

  constructor(
    private readonly search: Search,
    private readonly lists: readonly Postings[],
  ) {}

  seek(target: Span): Step {
    const { lists, key } = this;
    if (compareSpans(key, target) < 0) this.propose(target, 0);
    while (this.agreeing < lists.length) {
      const list = lists[this.turn];
      const step = list.seek(key);
      if (step !== 'entry') return step;
      if (compareSpans(list.key, key) === 0) this.agreeing++;
      else this.propose(list.key, 1);
      this.turn = (this.turn + 1) % lists.length;
      this.search.readsLeft -= 1 / 16;
      if (this.search.readsLeft < 0 && this.agreeing < lists.length) return 'again';
    }
    return 'entry';
  }

  private propose(key: Span, agreeing: number): void {
    this.key.reset().span(key);
    this.agreeing = agreeing;
  }
}

/** Keeps its lists in a heap, by their keys. */
export class Union implements Postings {
  key = NO_KEY;
  private readonly heap: Postings[] = [];

  /** `behind` are the lists that have yet to reach the target. */
  constructor(
    private readonly search: Search,
    private readonly behind: Postings[],
  ) {}

  seek(target: Span): Step {
    const { heap, behind } = this;
    for (;;) {
      if (behind.length === 0) {
        if (heap.length === 0) return 'end';
        this.key = heap[0].key;
        if (compareSpans(this.key, target) >= 0) return 'entry';
        behind.push(this.takeLeast());
      }
      const list = behind[behind.length - 1];
      const step = list.seek(target);
      if (step === 'again') return step;
      behind.pop();
      if (step === 'entry') this.insert(list);
      this.search.readsLeft -= 1 / 16;
      if (this.search.readsLeft < 0 && heap.length > 1) return 'again';
    }
  }

  private insert(list: Postings): void {
    const { heap } = this;
    let at = heap.length;
    for (; at > 0 && compareSpans(heap[(at - 1) >> 1].key, list.key) > 0; at = (at - 1) >> 1)
      heap[at] = heap[(at - 1) >> 1];
    heap[at] = list;
  }

  private takeLeast(): Postings {
    const { heap } = this;
    const [least] = heap;
    const last = heap.pop() as Postings;
    if (last === least) return least;
    let at = 0;
    for (let child = 1; child < heap.length; at = child, child = 2 * child + 1) {
      if (child + 1 < heap.length && compareSpans(heap[child + 1].key, heap[child].key) < 0) child++;
      if (compareSpans(heap[child].key, last.key) >= 0) break;
      heap[at] = heap[child];
    }
    heap[at] = last;
    return least;
  }
}

const READS_PER_STEP = 32;

/** A list as a cursor, whose values are the keys of its rows. */
export class PostingCursor implements Cursor {
  readonly key = NO_KEY;
  value = NO_KEY;
  private readonly target = new ByteWriter();
  /** Keys that were found early, so that their rows could be read ahead. */
  private readonly ahead: Span[] = [];

  constructor(
    private readonly search: Search,
    private readonly list: Postings,
  ) {
    search.readsLeft = READS_PER_STEP;
  }

  next(): Step {
    if (this.ahead.length === 0) return this.find();
    this.value = this.ahead.shift() as Span;
    return 'entry';
  }

  upcoming(count: number): Span[] {
    try {
      while (this.ahead.length < count && this.find() === 'entry') this.ahead.push(spanOf(copyOf(this.value)));
    } catch (error) {
      // The list carries on from there when its turn comes.
      if (!(error instanceof PageMiss)) throw error;
    }
    return this.ahead.slice(0, count);
  }

  private find(): Step {
    const step = this.list.seek(this.target);
    // Not before the seek, or a step that keeps missing pages would never end, and would hold them all.
    this.search.readsLeft = READS_PER_STEP;
    if (step !== 'entry') return step;
    this.value = this.list.key;
    this.target.reset().span(this.value);
    this.target.uint8(0);
    return step;
  }
}
