// Byte strings packed in slabs, off the heap, where the collector does not trace them.
// 1. A record never moves, and never spans two slabs.
// 2. A record is a 32-bit tag for its owner's use, its length, then its bytes.

import { copyBytes, type Span } from '../../base/bytes.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import type { MemoryBudget } from '../../base/memory.ts';

/** A slab's number and an offset into it, in 31 bits. */
export type Address = number;
export const NOWHERE: Address = -1;

const OFFSET_BITS = 16;
const SLAB_BYTES = 1 << OFFSET_BITS;
const FIRST_SLAB_BYTES = 1024;
const GROWTH = 16;
const TAG_BYTES = 4;
/** In place of a one-byte length: four bytes of length follow. */
const LONG = 0xff;
const NO_BYTES = Buffer.alloc(0);

/** As a Span, it is the record that was last opened. */
export class Arena implements Span {
  bytes: Buffer = NO_BYTES;
  start = 0;
  end = 0;
  private readonly slabs: Buffer[] = [];
  private last: Buffer = NO_BYTES;
  private used = 0;

  constructor(private readonly memory: MemoryBudget) {}

  add({ bytes, start, end }: Span, tag: number): Address {
    const length = end - start;
    const headerBytes = TAG_BYTES + (length < LONG ? 1 : 5);
    if (this.used + headerBytes + length > this.last.length) this.addSlab(headerBytes + length);
    const { last, used } = this;
    writeInt32(last, used, tag);
    last[used + TAG_BYTES] = Math.min(length, LONG);
    if (length >= LONG) writeInt32(last, used + TAG_BYTES + 1, length);
    copyBytes(bytes, start, end, last, used + headerBytes);
    this.used += headerBytes + length;
    return ((this.slabs.length - 1) << OFFSET_BITS) | used;
  }

  open(address: Address): this {
    const slab = this.slabs[address >>> OFFSET_BITS];
    const at = (address & (SLAB_BYTES - 1)) + TAG_BYTES;
    const length = slab[at];
    this.bytes = slab;
    this.start = length < LONG ? at + 1 : at + 5;
    this.end = this.start + (length < LONG ? length : readInt32(slab, at + 1));
    return this;
  }

  tag(address: Address): number {
    return readInt32(this.slabs[address >>> OFFSET_BITS], address & (SLAB_BYTES - 1));
  }

  setTag(address: Address, tag: number): void {
    writeInt32(this.slabs[address >>> OFFSET_BITS], address & (SLAB_BYTES - 1), tag);
  }

  /** A record longer than a slab gets one of exactly its size, so no offset passes SLAB_BYTES. */
  private addSlab(recordBytes: number): void {
    const addressedBytes = (this.slabs.length + 1) * SLAB_BYTES;
    if (addressedBytes > LIMITS.collectionBytes) {
      throw overLimit('the size in bytes of one hash table or row buffer', addressedBytes, LIMITS.collectionBytes);
    }
    const usualBytes = Math.min(Math.max(this.last.length * GROWTH, FIRST_SLAB_BYTES), SLAB_BYTES);
    const slabBytes = Math.max(usualBytes, recordBytes);
    this.memory.reserve(slabBytes);
    this.last = Buffer.allocUnsafe(slabBytes);
    this.slabs.push(this.last);
    this.used = 0;
  }
}

function readInt32(bytes: Buffer, at: number): number {
  return bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
}

function writeInt32(bytes: Buffer, at: number, value: number): void {
  bytes[at] = value;
  bytes[at + 1] = value >> 8;
  bytes[at + 2] = value >> 16;
  bytes[at + 3] = value >> 24;
}
