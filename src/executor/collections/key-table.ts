// A hash table of byte strings, by extendible hashing: a full segment splits alone, so growth never rehashes much.
// 1. The low bits of a hash choose the segment, and its high bits the first slot to try there.
// 2. A segment of depth d holds the keys that agree in their low d bits, and every such directory entry names it.
// 3. A segment always has an empty slot, which ends every search.

import { randomInt } from 'node:crypto';
import { compareBytes, type Span } from '../../base/bytes.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { spend } from '../../base/task.ts';
import { type Address, Arena } from './arena.ts';

interface Segment {
  /** Pairs of a hash and its key's address plus one, so that zero is an empty slot. */
  readonly slots: Int32Array;
  readonly depth: number;
  room: number;
}

const FIRST_SLOTS = 8;
const GROWTH = 8;
const SLOT_BITS = 12;
const MAX_SLOTS = 1 << SLOT_BITS;
const MAX_LOAD = 0.75;
const SLOT_BYTES = 8;
const SLOTS_PER_UNIT = 16;

/** Secret, so that no tenant can choose keys that collide. */
const SEED = randomInt(2 ** 30);

export class KeyTable {
  size = 0;
  /** Holds the keys. A key's tag starts as the number of keys added before it, and is the owner's to change. */
  readonly arena: Arena;
  private directory: Segment[];

  constructor(private readonly memory: MemoryBudget) {
    this.arena = new Arena(memory);
    this.directory = [this.newSegment(FIRST_SLOTS, 0)];
  }

  /** The key's address, or NOWHERE. */
  find(key: Span): Address {
    const hash = hashOf(key);
    const { slots } = this.directory[hash & (this.directory.length - 1)];
    return slots[this.search(slots, hash, key) + 1] - 1;
  }

  /** The key's address, once it has been added if it was absent. */
  intern(key: Span): Address {
    const hash = hashOf(key);
    const segment = this.directory[hash & (this.directory.length - 1)];
    const { slots } = segment;
    const at = this.search(slots, hash, key);
    if (slots[at + 1] !== 0) return slots[at + 1] - 1;
    const address = this.arena.add(key, this.size);
    slots[at] = hash;
    slots[at + 1] = address + 1;
    this.size++;
    if (--segment.room <= 0) this.enlarge(segment, hash);
    return address;
  }

  /** True if the key was absent. */
  add(key: Span): boolean {
    const before = this.size;
    this.intern(key);
    return this.size > before;
  }

  /** The slot that holds the key, or the empty one where it belongs. */
  private search(slots: Int32Array, hash: number, key: Span): number {
    const mask = slots.length - 1;
    for (let at = firstSlot(hash) & mask; ; at = (at + 2) & mask) {
      if (slots[at + 1] === 0) return at;
      if (slots[at] !== hash) continue;
      const { bytes, start, end } = this.arena.open(slots[at + 1] - 1);
      if (compareBytes(bytes, start, end, key.bytes, key.start, key.end) === 0) return at;
    }
  }

  private enlarge({ slots, depth }: Segment, hash: number): void {
    const count = slots.length / 2;
    if (count < MAX_SLOTS) this.directory[0] = this.newSegment(count * GROWTH, 0);
    else this.split(depth, hash);
    for (let at = 0; at < slots.length; at += 2) if (slots[at + 1] !== 0) this.place(slots[at], slots[at + 1]);
    this.memory.release(count * SLOT_BYTES);
    spend(Math.ceil(count / SLOTS_PER_UNIT));
  }

  private split(depth: number, hash: number): void {
    const halves = [this.newSegment(MAX_SLOTS, depth + 1), this.newSegment(MAX_SLOTS, depth + 1)];
    const stride = 1 << depth;
    if (stride === this.directory.length) this.directory = this.directory.concat(this.directory);
    for (let entry = hash & (stride - 1); entry < this.directory.length; entry += stride) {
      this.directory[entry] = halves[(entry >>> depth) & 1];
    }
  }

  private place(hash: number, content: number): void {
    const segment = this.directory[hash & (this.directory.length - 1)];
    const { slots } = segment;
    const mask = slots.length - 1;
    let at = firstSlot(hash) & mask;
    while (slots[at + 1] !== 0) at = (at + 2) & mask;
    slots[at] = hash;
    slots[at + 1] = content;
    segment.room--;
  }

  private newSegment(count: number, depth: number): Segment {
    this.memory.reserve(count * SLOT_BYTES);
    return { slots: new Int32Array(count * 2), depth, room: Math.floor(count * MAX_LOAD) };
  }
}

function firstSlot(hash: number): number {
  return (hash >>> (32 - SLOT_BITS)) * 2;
}

/** Takes three bytes a round: a difference in the top bit of a word would pass the multiplication whatever the seed. */
function hashOf({ bytes, start, end }: Span): number {
  let hash = mix(SEED ^ (end - start));
  let at = start;
  for (; at + 3 <= end; at += 3) hash = mix(hash ^ (bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16)));
  for (; at < end; at++) hash = mix(hash ^ bytes[at]);
  return mix(hash);
}

function mix(word: number): number {
  const product = Math.imul(word, 0x9e3779b1);
  return product ^ (product >>> 15);
}
