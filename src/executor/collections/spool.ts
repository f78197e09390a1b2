// A list of rows that grows at its end and is read at any place. All but its last block are in a temporary file.

import { ByteWriter } from '../../base/bytes.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { spend, type Task } from '../../base/task.ts';
import type { Row } from '../../sql/types/type.ts';
import type { RowCodec } from '../rows/row-codec.ts';
import type { Extent, TempFile } from '../temp/file.ts';
import type { TempSpace } from '../temp/space.ts';
import { unitsOfBytes } from './batch.ts';

const BLOCK_BYTES = 128 * 1024;
const BLOCK_ROWS = 8192;
/** What remembering a row's place, or a block's, takes. */
const ROW_BYTES = 8;
const EXTENT_BYTES = 128;

/** Rows from `first` on, each after its length. */
interface Block {
  readonly first: number;
  readonly bytes: Buffer;
  readonly starts: readonly number[];
}

export class Spool {
  length = 0;
  private readonly stored: { readonly first: number; readonly extent: Extent }[] = [];
  private file: TempFile | undefined = undefined;
  private tail = new ByteWriter(256);
  private tailStarts: number[] = [];
  private loaded: Block | undefined = undefined;
  private reservedBytes = 0;

  constructor(
    private readonly codec: RowCodec,
    private readonly memory: MemoryBudget,
    private readonly temp: TempSpace,
  ) {}

  /** Gives the rest of the work if a block is full. */
  add(row: Row): Task | undefined {
    const { tail } = this;
    const start = tail.end;
    tail.int32(0);
    this.codec.encode(row, tail);
    tail.int32At(start, tail.end - start - 4);
    this.tailStarts.push(start);
    this.length++;
    spend(unitsOfBytes(tail.end - start));
    this.account();
    return tail.end >= BLOCK_BYTES || this.tailStarts.length >= BLOCK_ROWS ? this.storeTail() : undefined;
  }

  /** Some of the `count` rows from `index` on, at least one, going in the direction of `step`. */
  *read(index: number, count: number, step: 1 | -1): Task<Row[]> {
    const { first, bytes, starts } = yield* this.blockOf(index);
    const rows: Row[] = [];
    for (let at = index - first; rows.length < count && at >= 0 && at < starts.length; at += step) {
      const start = starts[at] + 4;
      const end = start + bytes.readInt32BE(starts[at]);
      rows.push(this.codec.decode({ bytes, start, end }));
      spend(unitsOfBytes(end - start));
    }
    return rows;
  }

  close(): void {
    this.file?.close();
    this.memory.release(this.reservedBytes);
    this.reservedBytes = 0;
  }

  private *storeTail(): Task {
    this.file ??= this.temp.createFile();
    const extent = yield* this.file.append(this.tail);
    this.stored.push({ first: this.length - this.tailStarts.length, extent });
    this.tail = new ByteWriter(256);
    this.tailStarts = [];
    this.account();
  }

  private *blockOf(index: number): Task<Block> {
    const { loaded, stored, tailStarts } = this;
    const tailFirst = this.length - tailStarts.length;
    if (index >= tailFirst) return { first: tailFirst, bytes: this.tail.bytes, starts: tailStarts };
    if (loaded && index >= loaded.first && index < loaded.first + loaded.starts.length) return loaded;
    const { first, extent } = stored.findLast((block) => block.first <= index) as (typeof stored)[number];
    spend(stored.length >> 4);
    this.loaded = undefined;
    this.account(extent.length);
    const bytes = yield* (this.file as TempFile).read(extent);
    const starts: number[] = [];
    for (let at = 0; at < bytes.length; at += 4 + bytes.readInt32BE(at)) starts.push(at);
    spend(starts.length >> 3);
    this.loaded = { first, bytes, starts };
    this.account();
    return this.loaded;
  }

  private account(comingBytes = 0): void {
    const { loaded, tail, tailStarts, stored } = this;
    const places = ROW_BYTES * (tailStarts.length + (loaded?.starts.length ?? 0)) + EXTENT_BYTES * stored.length;
    const bytes = tail.bytes.length + (loaded?.bytes.length ?? 0) + places + comingBytes;
    if (bytes > this.reservedBytes) this.memory.reserve(bytes - this.reservedBytes);
    else this.memory.release(this.reservedBytes - bytes);
    this.reservedBytes = bytes;
  }
}
