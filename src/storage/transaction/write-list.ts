// A transaction's writes to one tree: a skip list of keys in its arena, each with its writes, newest first.
// 1. A reader sees the writes whose addresses are below its horizon.
// 2. Every node has a write; undoing a node's last write unlinks it.

import { compareBytes, type Span, spanOf } from '../../base/bytes.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import type { Tree } from '../contract.ts';
import type { Arena } from './arena.ts';

const MAX_HEIGHT = 12;

// A node's address is that of its fields. Its links to the next nodes lie just below, the lowest level first.
const NEWEST_WRITE = 0;
const PREVIOUS_NODE = 1;
const KEY = 2;

// A write.
const OLDER_WRITE = 0;
const NODE = 1;
const PREVIOUS_IN_TIME = 2;
const IS_DELETE = 3;
const VALUE = 4;

const NOTHING = spanOf(Buffer.alloc(0));

/** The node before the sought key on each level, as `seek` left it. */
const before = new Int32Array(MAX_HEIGHT);

export class WriteList {
  /** The address of the head node. Addresses only grow, so it also tells when the list was started. */
  readonly head: number;
  /** The address of the last node of each level, which spares ascending writes the search. */
  private readonly tails: number;
  private height = 1;
  private lastWrite = 0;

  constructor(
    private readonly arena: Arena,
    readonly tree: Tree,
    /** Whether the tree was cleared first, which hides what is committed and any earlier list. */
    readonly isCleared: boolean,
    readonly earlier: WriteList | undefined,
  ) {
    this.tails = arena.allocate(2 * MAX_HEIGHT + 1);
    this.head = this.tails + 2 * MAX_HEIGHT;
    for (let level = 0; level < MAX_HEIGHT; level++) {
      arena.set(this.tails + level, this.head);
      this.link(this.head, level, 0);
    }
  }

  /** The first node at or after the key, or 0. Without a key, the first of all. */
  ceiling(key: Span | undefined): number {
    return key ? this.seek(key) : this.next(this.head);
  }

  /** The last node before the key, or 0. Without a key, the last of all. */
  below(key: Span | undefined): number {
    if (key) this.seek(key);
    const node = key ? before[0] : this.arena.get(this.tails);
    return node === this.head ? 0 : node;
  }

  next(node: number, level = 0): number {
    return this.arena.get(node - 1 - level);
  }

  previous(node: number): number {
    const previous = this.arena.get(node + PREVIOUS_NODE);
    return previous === this.head ? 0 : previous;
  }

  keyOf(node: number): Span {
    return this.arena.string(node + KEY);
  }

  compare(node: number, { bytes, start, end }: Span): number {
    const { arena } = this;
    const keyStart = arena.startAt(node + KEY);
    return compareBytes(arena.bytesAt(node), keyStart, keyStart + arena.get(node + KEY), bytes, start, end);
  }

  /** The node's newest write below the horizon, or 0. */
  visibleWrite(node: number, horizon: number): number {
    let write = this.arena.get(node + NEWEST_WRITE);
    for (; write >= horizon; spend(1)) write = this.arena.get(write + OLDER_WRITE);
    return write;
  }

  /** The key's newest write below the horizon, or 0. */
  find(key: Span, horizon: number): number {
    if (this.isBeyondLast(key)) return 0;
    const node = this.search(key);
    return node !== 0 && this.compare(node, key) === 0 ? this.visibleWrite(node, horizon) : 0;
  }

  /** Undefined for a deletion. */
  valueAt(write: number): Span | undefined {
    return this.arena.get(write + IS_DELETE) ? undefined : this.arena.string(write + VALUE);
  }

  write(key: Span, value: Span | undefined): void {
    const { arena } = this;
    const node = this.nodeFor(key);
    const write = arena.allocateWith(VALUE, value ?? NOTHING);
    const words = arena.wordsAt(write);
    const at = arena.indexAt(write);
    words[at + OLDER_WRITE] = arena.get(node + NEWEST_WRITE);
    words[at + NODE] = node;
    words[at + PREVIOUS_IN_TIME] = this.lastWrite;
    words[at + IS_DELETE] = value ? 0 : 1;
    arena.set(node + NEWEST_WRITE, write);
    this.lastWrite = write;
  }

  /** Undoes the writes from this address up. */
  *undo(horizon: number): Task {
    const { arena } = this;
    while (this.lastWrite >= horizon) {
      const node = arena.get(this.lastWrite + NODE);
      const older = arena.get(this.lastWrite + OLDER_WRITE);
      arena.set(node + NEWEST_WRITE, older);
      if (older === 0) this.unlink(node);
      this.lastWrite = arena.get(this.lastWrite + PREVIOUS_IN_TIME);
      if (sliceOver()) yield;
    }
  }

  private seek(key: Span): number {
    if (!this.isBeyondLast(key)) return this.search(key);
    for (let level = 0; level < this.height; level++) before[level] = this.arena.get(this.tails + level);
    return 0;
  }

  private isBeyondLast(key: Span): boolean {
    const last = this.arena.get(this.tails);
    return last === this.head || this.compare(last, key) < 0;
  }

  private search(key: Span): number {
    spend(this.height);
    let node = this.head;
    let next = 0;
    for (let level = this.height - 1; level >= 0; level--) {
      const bound = next;
      for (
        next = this.next(node, level);
        next !== bound && this.compare(next, key) < 0;
        next = this.next(node, level)
      ) {
        node = next;
      }
      before[level] = node;
    }
    return next;
  }

  private link(node: number, level: number, next: number): void {
    this.arena.set(node - 1 - level, next);
    if (next === 0) this.arena.set(this.tails + level, node);
    else if (level === 0) this.arena.set(next + PREVIOUS_NODE, node);
  }

  /** Inserts one if the key has none. */
  private nodeFor(key: Span): number {
    const { arena } = this;
    const isLast = this.isBeyondLast(key);
    const found = isLast ? 0 : this.search(key);
    if (found !== 0 && this.compare(found, key) === 0) return found;
    // One node in four reaches each next level.
    const height = Math.min(MAX_HEIGHT, 1 + (Math.clz32(Math.random() * 2 ** 32) >> 1));
    const node = arena.allocateWith(height + KEY, key) + height;
    arena.set(node + NEWEST_WRITE, 0);
    while (this.height < height) before[this.height++] = this.head;
    for (let level = 0; level < height; level++) {
      const previous = isLast ? arena.get(this.tails + level) : before[level];
      this.link(node, level, this.next(previous, level));
      this.link(previous, level, node);
    }
    return node;
  }

  private unlink(node: number): void {
    this.seek(this.keyOf(node));
    for (let level = 0; level < this.height && this.next(before[level], level) === node; level++) {
      this.link(before[level], level, this.next(node, level));
    }
  }
}
