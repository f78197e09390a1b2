// The memory of one transaction's writes, off the heap.
// 1. An address counts 32-bit words and is never 0. Addresses only go up, so they also order the writes in time.
// 2. No allocation straddles two slabs.

import { copyBytes, copyOf, type Span, spanOf } from '../../base/bytes.ts';

const SLAB_BITS = 13;
const SLAB_WORDS = 1 << SLAB_BITS;
/** Longer byte strings get a buffer of their own. */
const INLINE_BYTES = 8192;
/** Slabs that the thread keeps, so that a small transaction allocates none. */
const SPARE_SLABS = 256;

interface Slab {
  readonly words: Int32Array;
  readonly bytes: Buffer;
}

const spare: Slab[] = [];

function newSlab(): Slab {
  const words = new Int32Array(SLAB_WORDS);
  return { words, bytes: Buffer.from(words.buffer) };
}

export class Arena {
  /** Above every address handed out. */
  top = 1;
  private readonly slabs: Slab[] = [];
  private readonly large: { readonly address: number; readonly bytes: Buffer }[] = [];
  private largeBytes = 0;

  get sizeBytes(): number {
    return this.top * 4 + this.largeBytes;
  }

  get(address: number): number {
    return this.slabs[address >> SLAB_BITS].words[address & (SLAB_WORDS - 1)];
  }

  set(address: number, word: number): void {
    this.slabs[address >> SLAB_BITS].words[address & (SLAB_WORDS - 1)] = word;
  }

  /** The words hold whatever their last user left. */
  allocate(words: number): number {
    if (this.top + words > this.slabs.length * SLAB_WORDS) {
      this.top = Math.max(this.top, this.slabs.length * SLAB_WORDS);
      this.slabs.push(spare.pop() ?? newSlab());
    }
    this.top += words;
    return this.top - words;
  }

  /** Allocates `words`, followed by a copy of the bytes that `string` finds at the address after them. */
  allocateWith(words: number, span: Span): number {
    const length = span.end - span.start;
    const address = this.allocate(words + 1 + (length > INLINE_BYTES ? 1 : (length + 3) >> 2));
    const at = address + words;
    this.set(at, length);
    if (length > INLINE_BYTES) {
      this.set(at + 1, this.large.push({ address, bytes: copyOf(span) }) - 1);
      this.largeBytes += length;
    } else copyBytes(span.bytes, span.start, span.end, this.bytesAt(at), this.startAt(at));
    return address;
  }

  string(address: number): Span {
    const length = this.get(address);
    if (length > INLINE_BYTES) return spanOf(this.large[this.get(address + 1)].bytes);
    const start = this.startAt(address);
    return { bytes: this.bytesAt(address), start, end: start + length };
  }

  /** With `indexAt`, reaches several words of one allocation at the cost of one. */
  wordsAt(address: number): Int32Array {
    return this.slabs[address >> SLAB_BITS].words;
  }

  indexAt(address: number): number {
    return address & (SLAB_WORDS - 1);
  }

  /** With `startAt`, finds a short string without allocating a span. */
  bytesAt(address: number): Buffer {
    return this.slabs[address >> SLAB_BITS].bytes;
  }

  startAt(address: number): number {
    return ((address & (SLAB_WORDS - 1)) + 1) * 4;
  }

  /** Frees everything from this address up. */
  truncate(top: number): void {
    const { slabs, large } = this;
    this.top = top;
    while (large.length > 0 && large[large.length - 1].address >= top)
      this.largeBytes -= large.pop()?.bytes.length ?? 0;
    for (const kept = top === 1 ? 0 : Math.ceil(top / SLAB_WORDS); slabs.length > kept; ) {
      const slab = slabs.pop() as Slab;
      if (spare.length < SPARE_SLABS) spare.push(slab);
    }
  }
}
