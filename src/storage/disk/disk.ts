// A store's level database: its reads, and its one queue of writes.
// 1. Every value ends with the CRC-32 of its key and contents, and no value is used unverified.
// 2. One write is in flight at a time, and each is synced: level syncs only its newest log file.
// 3. After a failed write nothing is written until level has been reopened. That needs room, and reads need level
//    open, so it waits until there is some.

import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { KeyIteratorOptions, Level } from 'level';
import { SqlError, SqlState } from '../../base/errors.ts';
import { chunkKey, LAST_NUMBER, pageKey, verified } from './entries.ts';
import { diskError, StoreFault } from './faults.ts';
import { FreeSpace } from './free-space.ts';
import { openLevel } from './open.ts';
import { Witness } from './witness.ts';

export type Change = { type: 'put'; key: Buffer; value: Buffer } | { type: 'del'; key: Buffer };

/** What the disk has under a key, or why it cannot tell. */
export type Unverified = Buffer | SqlError | undefined;

export function bytesIn(values: readonly Unverified[]): number {
  return values.reduce((bytes, value) => bytes + (Buffer.isBuffer(value) ? value.length : 0), 0);
}

/**
 * The room that each kind of write must leave on the file system. Level writes in order to open, so what is left
 * keeps every database on the disk readable, and lets their users delete.
 */
export const SPARE_BYTES = { growth: 32 * 2 ** 20, pages: 16 * 2 ** 20, deletion: 8 * 2 ** 20, reopening: 6 * 2 ** 20 };

const KEYS_PER_SWEEP = 512;
/** A read of this many keys is shared by two threads, which wins back the time that calling them takes. */
const SHARED_READ_KEYS = 32;

// Naming the encodings in each call saves level from copying the options.
const ENCODINGS = { keyEncoding: 'buffer', valueEncoding: 'buffer' };
const READ = { ...ENCODINGS, fillCache: false };
const WRITE = { ...ENCODINGS, sync: true };
const OPEN = { ...ENCODINGS, compression: false, writeBufferSize: 2 ** 21, cacheSize: 2 ** 16, maxOpenFiles: 74 };

/** What level has on Node, beyond the interface that it shares with browsers. */
interface Compactable {
  approximateSize(low: Buffer, high: Buffer, options: typeof ENCODINGS): Promise<number>;
  compactRange(low: Buffer, high: Buffer, options: typeof ENCODINGS): Promise<void>;
}

export class Disk {
  private queue: Promise<void> = Promise.resolve();
  private queued = 0;
  private mustReopen = false;
  readonly free: FreeSpace;

  private constructor(
    private level: Level<Buffer, Buffer>,
    private readonly witness: Witness,
    private readonly chargeWrite: (bytes: number) => void,
  ) {
    this.free = new FreeSpace(level.location);
  }

  static async open(directory: string, chargeWrite: (bytes: number) => void): Promise<Disk> {
    try {
      const witness = await Witness.read(directory);
      const level = await openLevel<Buffer, Buffer>(directory, witness, OPEN, (bytes) => {
        if (bytes > 0) chargeWrite(bytes);
      });
      return new Disk(level, witness, chargeWrite);
    } catch (error) {
      throw diskError('open', error);
    }
  }

  /** Throws 53100 unless the file system has this much free. */
  requireRoom(bytes: number): void {
    if (this.free.has(bytes)) return;
    throw new StoreFault(SqlState.diskFull, "could not write to the database's files: the node's disk is full", {
      detail: `It has ${this.free.bytes} bytes free, and this write needs ${bytes}.`,
      hint: 'Writes work again once there is room.',
    });
  }

  async read(key: Buffer, what: string): Promise<Buffer | undefined> {
    const [value] = await this.readMany([key]);
    if (value instanceof SqlError) throw value;
    return value && verified(key, value, what);
  }

  /** The caller verifies the values, in slices that it pays for. */
  async readMany(keys: Buffer[]): Promise<Unverified[]> {
    if (this.level.status !== 'open') await this.queue;
    try {
      if (keys.length < SHARED_READ_KEYS) return await this.level.getMany(keys, READ);
      const halves = [keys.slice(0, keys.length >> 1), keys.slice(keys.length >> 1)];
      const [first, second] = halves.map((half) => this.level.getMany(half, READ));
      // The read keeps its place among those in flight until both threads are free.
      await Promise.allSettled([first, second]);
      return [...(await first), ...(await second)];
    } catch (error) {
      // A database that is only read must also get over a reopening that failed.
      if (this.mustReopen && this.queued === 0) void this.enqueue(() => Promise.resolve());
      if (keys.length === 1) return [diskError('read', error)];
    }
    // One bad block must fail only the values that are in it.
    const values: Unverified[] = [];
    for (const key of keys) values.push(...(await this.readMany([key])));
    return values;
  }

  async isEmpty(): Promise<boolean> {
    return (await this.keys({ limit: 1 })).length === 0;
  }

  /** The number of the newest log chunk on disk, or of the one that the witness names if that is newer. */
  async newestChunk(): Promise<number | undefined> {
    const [key] = await this.keys({ gte: chunkKey(LAST_NUMBER), limit: 1 });
    return key ? Math.max(LAST_NUMBER - key.readUIntBE(1, 6), this.witness.chunk ?? 0) : this.witness.chunk;
  }

  /** Call once a chunk is synced and will never be taken back. A store that lacks it will refuse to open. */
  noteDurable(chunk: number): void {
    this.witness.note(chunk);
  }

  async pageIds(fromId: number, belowId: number, limit: number): Promise<number[]> {
    const keys = await this.keys({ gte: pageKey(fromId), lt: pageKey(belowId), limit });
    return keys.map((key) => key.readUIntBE(1, 6));
  }

  private async keys(range: KeyIteratorOptions<Buffer>): Promise<Buffer[]> {
    if (this.level.status !== 'open') await this.queue;
    try {
      return await this.level.keys(range).all();
    } catch (error) {
      throw diskError('read', error);
    }
  }

  put(key: Buffer, value: Buffer): Promise<void> {
    this.chargeWrite(key.length + value.length);
    return this.enqueue(() => this.level.put(key, value, WRITE));
  }

  /** Stores all of the changes, or none. */
  write(changes: Change[]): Promise<void> {
    let bytes = 0;
    for (const change of changes) bytes += change.key.length + (change.type === 'put' ? change.value.length : 0);
    this.chargeWrite(bytes);
    return this.enqueue(() => this.level.batch(changes, WRITE));
  }

  /** Removes the pages from `firstPageId` up and the chunks before `firstChunk`. */
  async sweep(firstPageId: number, firstChunk: number): Promise<void> {
    await this.removeBetween(pageKey(firstPageId - 1), pageKey(LAST_NUMBER));
    await this.removeBetween(chunkKey(firstChunk), chunkKey(0));
  }

  /** Level's own `clear` does not sync, so a power failure could leave a hole in the middle of its log. */
  private async removeBetween(after: Buffer, last: Buffer): Promise<void> {
    for (let gt: Buffer | undefined = after; gt; ) {
      const keys = await this.keys({ gt, lte: last, limit: KEYS_PER_SWEEP });
      if (keys.length > 0) await this.write(keys.map((key) => ({ type: 'del', key })));
      gt = keys.at(KEYS_PER_SWEEP - 1);
    }
  }

  /** The bytes that this key range takes in level's table files, deleted values included. */
  sizeBetween(low: Buffer, high: Buffer): Promise<number> {
    return (this.level as unknown as Compactable).approximateSize(low, high, ENCODINGS);
  }

  /** Rewrites the files of a range without its deleted values. Writes go on meanwhile. */
  async compact(low: Buffer, high: Buffer): Promise<void> {
    this.chargeWrite(await this.sizeBetween(low, high));
    await (this.level as unknown as Compactable).compactRange(low, high, ENCODINGS);
  }

  /** Level adds to its LOG and MANIFEST files with every compaction, and starts them afresh only when it opens. */
  async limitRecords(bytes: number): Promise<void> {
    if ((await stat(join(this.level.location, 'LOG'))).size <= bytes || !this.free.has(SPARE_BYTES.growth)) return;
    this.mustReopen = true;
    await this.enqueue(() => Promise.resolve());
  }

  async close(): Promise<void> {
    await this.queue;
    this.mustReopen = false;
    await Promise.all([this.level.close(), this.witness.save()]);
  }

  private enqueue(write: () => Promise<void>): Promise<void> {
    const written = this.queued++ === 0 ? this.attempt(write) : this.queue.then(() => this.attempt(write));
    // The caller hears of a failure; the queue only needs to know that the write is over.
    this.queue = written.catch(() => undefined);
    return written;
  }

  private async attempt(write: () => Promise<void>): Promise<void> {
    try {
      if (this.mustReopen) {
        this.requireRoom(SPARE_BYTES.reopening);
        await this.level.close();
        this.level = await openLevel<Buffer, Buffer>(this.level.location, this.witness, OPEN);
        this.mustReopen = false;
      }
      await write();
    } catch (error) {
      this.mustReopen = true;
      throw diskError('write to', error);
    } finally {
      this.queued--;
    }
  }
}
