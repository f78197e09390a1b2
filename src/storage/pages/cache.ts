// The frames that the stores of one executor share.
// 1. Only clean pages are evicted, and from the store that has the most, so a scan displaces its own pages first.
// 2. Resident pages are outside the capacity, and have a limit of their own. Tables that cannot be refused, such as a
//    replica's, can pass it: their further pages are then cached like any others.
// 3. Dirty pages can take it past its capacity only until their writers next pause.
// 4. An evicted frame keeps its bytes for a while, so a key on one page can be looked up through others.

import { PAGE_BYTES } from '../contract.ts';
import { Frame } from './frame.ts';
import type { Pager } from './pager.ts';

const FRAMES_PER_SLAB = 128;
const MIN_BUCKETS = 2 ** 16;
const EVICTIONS_PER_VICTIM = 32;
/** More than one descent of the deepest tree can cause. */
const COOLING_FRAMES = 64;

export class PageCache {
  readonly capacityPages: number;
  /** Pages that count against the capacity, and the dirty ones among them. The pagers keep the counts. */
  pages = 0;
  dirtyPages = 0;
  residentPages = 0;
  readonly pagers = new Set<Pager>();

  private readonly buckets: (Frame | undefined)[];
  private readonly free: Frame[] = [];
  private readonly cooling: Frame[] = [];
  private victim: Pager | undefined = undefined;
  private dirtiest: Pager | undefined = undefined;
  private evictions = 0;

  constructor(
    capacityBytes: number,
    readonly mostResidentPages = Number.POSITIVE_INFINITY,
  ) {
    this.capacityPages = Math.max(1, Math.floor(capacityBytes / PAGE_BYTES));
    const buckets = Math.max(MIN_BUCKETS, 2 ** Math.ceil(Math.log2(this.capacityPages)));
    this.buckets = new Array<Frame | undefined>(buckets).fill(undefined);
  }

  find(pager: Pager, id: number): Frame | undefined {
    let frame = this.buckets[this.bucketOf(pager, id)];
    while (frame && (frame.id !== id || frame.pager !== pager)) frame = frame.nextInBucket;
    return frame;
  }

  /** A frame for this page, with whatever bytes its last user left. */
  claim(pager: Pager, id: number): Frame {
    if (this.pages >= this.capacityPages) this.evict();
    // Evict twice for one claim, so that a cache which is over its capacity shrinks back to it.
    if (this.pages >= this.capacityPages) this.evict();
    const frame = this.free.pop() ?? this.grow();
    const bucket = this.bucketOf(pager, id);
    frame.pager = pager;
    frame.id = id;
    frame.nextInBucket = this.buckets[bucket];
    this.buckets[bucket] = frame;
    return frame;
  }

  release(pager: Pager, frame: Frame): void {
    this.forget(pager, frame);
    this.free.push(frame);
  }

  /** Whether dirty pages fill more than `fraction` of the cache, and this store is among those with the most. */
  isTooDirty(pager: Pager, fraction: number): boolean {
    return this.dirtyPages > this.capacityPages * fraction && held(pager, 'dirty') * 2 > held(this.dirtiest, 'dirty');
  }

  /** Idle stores hold dirty pages too, and have nothing else to wake them. */
  requestFlushes(): void {
    if (this.dirtyPages * 2 <= this.capacityPages) return;
    this.dirtiest = this.holderOfMost('dirty');
    for (const pager of this.pagers) if (pager.shouldFlush) pager.onPressure();
  }

  private bucketOf(pager: Pager, id: number): number {
    return (id + pager.salt) & (this.buckets.length - 1);
  }

  private forget(pager: Pager, frame: Frame): void {
    const bucket = this.bucketOf(pager, frame.id);
    let before = this.buckets[bucket];
    if (before === frame) this.buckets[bucket] = frame.nextInBucket;
    else {
      while (before && before.nextInBucket !== frame) before = before.nextInBucket;
      if (before) before.nextInBucket = frame.nextInBucket;
    }
    frame.pager = undefined;
    frame.generation++;
  }

  private evict(): void {
    if (this.evictions++ % EVICTIONS_PER_VICTIM === 0 || !this.victim?.clean.size)
      this.victim = this.holderOfMost('clean');
    const frame = this.victim?.surrender();
    if (!this.victim || !frame) return;
    this.forget(this.victim, frame);
    this.cooling.push(frame);
    if (this.cooling.length > COOLING_FRAMES) this.free.push(this.cooling.shift() as Frame);
  }

  private holderOfMost(list: 'clean' | 'dirty'): Pager | undefined {
    let largest: Pager | undefined;
    for (const pager of this.pagers) if (held(pager, list) > held(largest, list)) largest = pager;
    return largest;
  }

  private grow(): Frame {
    const slab = Buffer.allocUnsafeSlow(FRAMES_PER_SLAB * PAGE_BYTES);
    for (let at = PAGE_BYTES; at < slab.length; at += PAGE_BYTES) {
      this.free.push(new Frame(slab.subarray(at, at + PAGE_BYTES)));
    }
    return new Frame(slab.subarray(0, PAGE_BYTES));
  }
}

function held(pager: Pager | undefined, list: 'clean' | 'dirty'): number {
  return pager ? pager[list].size * pager.weight : 0;
}
