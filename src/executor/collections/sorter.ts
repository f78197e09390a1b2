// A stable external sort. Rows gather in a chunk that is small enough to sort in one step. A small input never
// leaves it; otherwise each chunk becomes a sorted sequence of records, and the sequences are merged.
// 1. Every spilled row arrived before every resident one, and those before every row of the chunk.
// 2. It leaves as much of the work memory free as it holds, for the rest of its query and its database.
// 3. Once `cutoff` is set, `keep` earlier rows sort at or before it, so no later row from it onwards is wanted.

import { ByteWriter, copyOf } from '../../base/bytes.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import { approximateBytes } from '../../sql/types/array-size.ts';
import type { Row } from '../../sql/types/type.ts';
import { writeKey } from '../rows/key-codec.ts';
import type { RowCodec } from '../rows/row-codec.ts';
import type { TempFile } from '../temp/file.ts';
import type { TempSpace } from '../temp/space.ts';
import { Batch, type Rows, unitsOfBytes } from './batch.ts';
import { type Block, type Head, LENGTH_BYTES, Merge, type Sequence } from './merge.ts';
import { Reservation } from './reservation.ts';
import { compareRows, type RowOrder, sortRows } from './sort-rows.ts';

export interface SortOrder extends RowOrder {
  readonly codec: RowCodec;
}

const CHUNK_ROWS = 512;
const CHUNK_BYTES = 128 * 1024;
const BLOCK_BYTES = 32 * 1024;
/** A sequence's Buffer, list and Head. */
const SEQUENCE_BYTES = 256;
const UNITS_PER_SORTED_ROW = 3;

const scratch = new ByteWriter();

/** Where a sort keeps its rows. */
export interface Workspace {
  /** Whatever is still held of it is released when the statement ends. */
  readonly memory: MemoryBudget;
  /** The database's temporary files. */
  readonly temp: Pick<TempSpace, 'createFile'>;
}

/** Use: `if (sorter.add(row)) yield* sorter.flush()`, then read `sorted()`, and `close()` in a `finally`. */
export class Sorter {
  private chunk: Row[] = [];
  private chunkBytes = 0;
  private resident: Sequence[] = [];
  private residentRows = 0;
  private readonly spilled: Sequence[] = [];
  private file: TempFile | undefined = undefined;
  private cutoff: Row | undefined = undefined;
  private readonly memory: Reservation;
  private readonly fullChunkBytes: number;

  /** Only the first `keep` rows, at least one, are given back. */
  constructor(
    private readonly order: SortOrder,
    private readonly workspace: Workspace,
    private readonly keep = Number.POSITIVE_INFINITY,
  ) {
    this.memory = new Reservation(workspace.memory);
    // A collation takes far longer over each byte.
    this.fullChunkBytes = hasKeys(order) ? CHUNK_BYTES : CHUNK_BYTES / 8;
  }

  /** Takes the row over. True when it is time to `flush`. */
  add(row: Row): boolean {
    if (this.cutoff !== undefined && compareRows(this.order, row, this.cutoff) >= 0) return false;
    this.chunkBytes += approximateBytes(row);
    return this.chunk.push(row) >= CHUNK_ROWS || this.chunkBytes >= this.fullChunkBytes;
  }

  *flush(): Task {
    this.sortChunk();
    if (sliceOver()) yield;
    if (this.chunk.length > CHUNK_ROWS / 2 || this.chunkBytes > this.fullChunkBytes / 2) yield* this.storeChunk();
  }

  *sorted(): Rows {
    this.sortChunk();
    if (this.resident.length === 0 && this.spilled.length === 0) {
      if (this.chunk.length > 0) yield this.chunk;
      return;
    }
    if (this.chunk.length > 0) yield* this.storeChunk();
    if (this.spilled.length > 0) yield* this.prepareSpilled();
    const merge = new Merge(
      this.spilled.length > 0 ? this.spilled : this.resident,
      this.file,
      headComparer(this.order),
    );
    const batch = new Batch();
    yield* merge.start();
    for (let count = 0; count < this.keep && !merge.least.ended; count++) {
      const bytes = merge.least.end - merge.least.start;
      if (batch.add(this.order.codec.decode(merge.least), bytes)) yield batch.take();
      if (!merge.advance()) yield* merge.refill();
      if (sliceOver(UNITS_PER_SORTED_ROW * unitsOfBytes(bytes))) yield;
    }
    if (batch.hasRows) yield batch.take();
  }

  close(): void {
    this.memory.releaseAll();
    this.file?.close();
  }

  private sortChunk(): void {
    this.chunk = sortRows(this.order, this.chunk);
    const { chunk, keep } = this;
    spend(chunk.length * UNITS_PER_SORTED_ROW);
    if (chunk.length < keep) return;
    chunk.length = keep;
    this.cutoff = chunk[keep - 1];
    this.chunkBytes = chunk.reduce((bytes, row) => bytes + approximateBytes(row), 0);
  }

  private *storeChunk(): Task {
    const block = encodeRecords(this.order, this.chunk);
    this.resident.push([block]);
    this.residentRows += this.chunk.length;
    this.chunk = [];
    this.chunkBytes = 0;
    if (!this.reserveSparingly(block.length + SEQUENCE_BYTES)) yield* this.spillResident();
    else if (this.residentRows >= 2 * this.keep) yield* this.trimResident();
    if (sliceOver(unitsOfBytes(block.length))) yield;
  }

  private reserveSparingly(bytes: number): boolean {
    const spareBytes = this.memory.heldBytes + bytes;
    if (!this.memory.tryReserve(bytes + spareBytes)) return false;
    this.memory.release(spareBytes);
    return true;
  }

  /** Drops all but the first `keep` rows. The copy fits in what `reserveSparingly` has just found free. */
  private *trimResident(): Task {
    this.memory.reserve(this.memory.heldBytes);
    const sequence = yield* this.combine(this.resident, undefined);
    this.resident = [sequence];
    this.residentRows = this.keep;
    this.memory.releaseAll();
    this.memory.reserve(sequence.reduce((bytes, block) => bytes + block.length, 0));
  }

  private *spillResident(): Task {
    this.file ??= this.workspace.temp.createFile();
    this.spilled.push(yield* this.combine(this.resident, this.file));
    this.resident = [];
    this.residentRows = 0;
    this.memory.releaseAll();
  }

  /** Merges neighbouring sequences, pass after pass, until a block of each fits in memory at once. */
  private *prepareSpilled(): Task {
    if (this.resident.length > 0) yield* this.spillResident();
    const { spilled } = this;
    for (let from = 0; ; from = from + 2 < spilled.length ? from + 1 : 0) {
      const count = this.reserveBlocks(from);
      if (count === spilled.length) return;
      spilled.splice(from, count, yield* this.combine(spilled.slice(from, from + count), this.file));
      this.memory.releaseAll();
    }
  }

  /** How many spilled sequences from this one can be read together. With fewer than two there is no way on. */
  private reserveBlocks(from: number): number {
    let count = 0;
    for (; from + count < this.spilled.length; count++) {
      const bytes = this.spilled[from + count].reduce((largest, block) => Math.max(largest, block.length), 0);
      if (count < 2) this.memory.reserve(bytes);
      else if (!this.reserveSparingly(bytes)) break;
    }
    return count;
  }

  /** Merges into one sequence, which is written to `target` if there is one. */
  private *combine(sequences: readonly Sequence[], target: TempFile | undefined): Task<Sequence> {
    const merge = new Merge(sequences, this.file, headComparer(this.order));
    const blocks: Block[] = [];
    const out = new ByteWriter(BLOCK_BYTES);
    yield* merge.start();
    for (let count = 1, more = true; more; count++) {
      const bytes = merge.least.end - merge.least.start;
      merge.least.copyRecord(out);
      if (count === this.keep) this.cutoff = this.order.codec.decode(merge.least);
      if (!merge.advance()) yield* merge.refill();
      more = count < this.keep && !merge.least.ended;
      if (out.end >= BLOCK_BYTES || !more) {
        blocks.push(target ? yield* target.append(out) : copyOf(out));
        out.reset();
      }
      if (sliceOver(UNITS_PER_SORTED_ROW * unitsOfBytes(bytes))) yield;
    }
    return blocks;
  }
}

function hasKeys({ parts }: SortOrder): boolean {
  return !parts.some(({ order }) => order.hasUnsortedKeys);
}

function headComparer(order: SortOrder): ((a: Head, b: Head) => number) | undefined {
  if (hasKeys(order)) return undefined;
  return (a, b) => {
    a.row ??= order.codec.decode(a);
    b.row ??= order.codec.decode(b);
    return compareRows(order, a.row, b.row);
  };
}

function encodeRecords(order: SortOrder, rows: readonly Row[]): Buffer {
  const { codec, parts } = order;
  const slots = hasKeys(order) ? order.slots : [];
  const out = scratch.reset();
  for (const row of rows) {
    const keyAt = out.end;
    out.int32(0);
    writeKey(parts, slots, row, out);
    out.int32At(keyAt, out.end - keyAt - LENGTH_BYTES);
    const rowAt = out.end;
    out.int32(0);
    codec.encode(row, out);
    out.int32At(rowAt, out.end - rowAt - LENGTH_BYTES);
  }
  spend(rows.length);
  return copyOf(out);
}
