// Merges sorted sequences of records with a tree of losers, at one comparison for each level.
// 1. A record is a key, then a row, each after its 32-bit length. No record spans two blocks, and no block is empty.
// 2. Of equal keys, the one from the earlier sequence wins, which keeps a sort stable.

import { ByteReader, type ByteWriter, compareBytes, type Span } from '../../base/bytes.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Extent, TempFile } from '../temp/file.ts';

export type Block = Buffer | Extent;
export type Sequence = readonly Block[];

export const LENGTH_BYTES = 4;
const NO_BYTES = Buffer.alloc(0);
const reader = new ByteReader();

/** A place in a sequence. As a Span, it is the current record's row. */
export class Head implements Span {
  bytes: Buffer = NO_BYTES;
  keyStart = 0;
  keyEnd = 0;
  start = 0;
  end = 0;
  ended = false;
  /** The current record's row, once a merge that compares rows has read it. */
  row: Row | undefined = undefined;
  private nextBlock = 0;

  constructor(private readonly sequence: Sequence) {}

  /** False at the end of a block. */
  advance(): boolean {
    if (this.end === this.bytes.length) return false;
    this.row = undefined;
    reader.bytes = this.bytes;
    reader.at = this.end;
    this.keyStart = this.end + LENGTH_BYTES;
    this.keyEnd = this.keyStart + reader.int32();
    reader.at = this.keyEnd;
    this.start = this.keyEnd + LENGTH_BYTES;
    this.end = this.start + reader.int32();
    return true;
  }

  *load(file: TempFile | undefined): Task {
    const block = this.sequence.at(this.nextBlock++);
    this.ended = block === undefined;
    if (block === undefined) return;
    this.bytes = Buffer.isBuffer(block) ? block : yield* (file as TempFile).read(block);
    this.end = 0;
    this.advance();
  }

  copyRecord(out: ByteWriter): void {
    out.span({ bytes: this.bytes, start: this.keyStart - LENGTH_BYTES, end: this.end });
  }
}

/** After `start`, `least` is the next record until it has `ended`. */
export class Merge {
  private readonly heads: Head[];
  /** Node 0 holds the winner. The children of node n are 2n and 2n + 1, and head i is leaf `heads.length + i`. */
  private readonly losers: Int32Array;

  constructor(
    sequences: readonly Sequence[],
    private readonly file: TempFile | undefined,
    /** For records whose keys do not sort. */
    private readonly compare?: (a: Head, b: Head) => number,
  ) {
    this.heads = sequences.map((sequence) => new Head(sequence));
    this.losers = new Int32Array(sequences.length);
  }

  get least(): Head {
    return this.heads[this.losers[0]];
  }

  *start(): Task {
    const { heads, losers } = this;
    const winners = new Int32Array(heads.length * 2);
    for (let i = 0; i < heads.length; i++) {
      yield* heads[i].load(this.file);
      winners[heads.length + i] = i;
      if (sliceOver(2)) yield;
    }
    for (let node = heads.length - 1; node > 0; node--) {
      const left = winners[2 * node];
      const right = winners[2 * node + 1];
      winners[node] = this.beats(left, right) ? left : right;
      losers[node] = left + right - winners[node];
      if (sliceOver()) yield;
    }
    losers[0] = winners[1];
  }

  /** Passes the least record. False if that needs `refill` instead. */
  advance(): boolean {
    if (!this.least.advance()) return false;
    this.replay();
    return true;
  }

  *refill(): Task {
    yield* this.least.load(this.file);
    this.replay();
  }

  private replay(): void {
    const { losers } = this;
    let winner = losers[0];
    for (let node = (losers.length + winner) >> 1; node > 0; node >>= 1) {
      const rival = losers[node];
      if (!this.beats(rival, winner)) continue;
      losers[node] = winner;
      winner = rival;
    }
    losers[0] = winner;
  }

  private beats(first: number, second: number): boolean {
    const a = this.heads[first];
    const b = this.heads[second];
    if (a.ended || b.ended) return b.ended;
    if (this.compare) return (this.compare(a, b) || first - second) < 0;
    return (compareBytes(a.bytes, a.keyStart, a.keyEnd, b.bytes, b.keyStart, b.keyEnd) || first - second) < 0;
  }
}
