// A store's reads and writes of its level database.
// 1. Every value ends with the CRC-32 of its key and contents, and no value is used unverified.
// 2. Each write is synced: level syncs only its newest log file.
// 3. Reopening level after a failed write needs room, and reads need level open, so it waits until there is some.

import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { KeyIteratorOptions, Level } from 'level';
import { SqlError, SqlState } from '../../base/errors.ts';
import { CHECKPOINT_KEY, chunkKey, LAST_NUMBER, pageKey, verified } from './entries.ts';
import { corrupted, diskError, StoreFault } from './faults.ts';
import { ifMissing } from './folders.ts';
import { FreeSpace } from './free-space.ts';
import { LevelFolder } from './level-folder.ts';
import { type LevelImage, linkLevel, readImage } from './link.ts';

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
export const SPARE_BYTES = {
  history: 128 * 2 ** 20,
  growth: 32 * 2 ** 20,
  pages: 16 * 2 ** 20,
  deletion: 8 * 2 ** 20,
  reopening: 6 * 2 ** 20,
};

/** Less than this in level's own log is cheaper to copy than to move into a table. */
const COPIED_LOG_BYTES = 256 * 1024;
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
  readonly free: FreeSpace;

  private constructor(
    private readonly folder: LevelFolder<Buffer, Buffer>,
    private readonly chargeWrite: (bytes: number) => void,
  ) {
    this.free = new FreeSpace(folder.level.location);
    folder.beforeReopening = () => this.requireRoom(SPARE_BYTES.reopening);
  }

  private get level(): Level<Buffer, Buffer> {
    return this.folder.level;
  }

  get directory(): string {
    return this.level.location;
  }

  static async open(directory: string, chargeWrite: (bytes: number) => void): Promise<Disk> {
    try {
      const folder = await LevelFolder.open<Buffer, Buffer>(directory, OPEN, (bytes) => {
        if (bytes > 0) chargeWrite(bytes);
      });
      return new Disk(folder, chargeWrite);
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
    if (this.level.status !== 'open') await this.folder.settled();
    try {
      if (keys.length < SHARED_READ_KEYS) return await this.level.getMany(keys, READ);
      const halves = [keys.slice(0, keys.length >> 1), keys.slice(keys.length >> 1)];
      const [first, second] = halves.map((half) => this.level.getMany(half, READ));
      // The read keeps its place among those in flight until both threads are free.
      await Promise.allSettled([first, second]);
      return [...(await first), ...(await second)];
    } catch (error) {
      // A database that is only read must also get over a reopening that failed.
      if (this.folder.mustReopen && !this.folder.isWriting) this.folder.repair().catch(() => {});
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
    const { chunk } = this.folder.witness;
    return key ? Math.max(LAST_NUMBER - key.readUIntBE(1, 6), chunk ?? 0) : chunk;
  }

  /** Call once a chunk is synced and will never be taken back. A store that lacks it will refuse to open. */
  noteDurable(chunk: number): void {
    this.folder.witness.note(chunk);
  }

  async pageIds(fromId: number, belowId: number, limit: number): Promise<number[]> {
    const keys = await this.keys({ gte: pageKey(fromId), lt: pageKey(belowId), limit });
    return keys.map((key) => key.readUIntBE(1, 6));
  }

  private async keys(range: KeyIteratorOptions<Buffer>): Promise<Buffer[]> {
    if (this.level.status !== 'open') await this.folder.settled();
    try {
      return await this.level.keys(range).all();
    } catch (error) {
      throw diskError('read', error);
    }
  }

  put(key: Buffer, value: Buffer): Promise<void> {
    this.chargeWrite(key.length + value.length);
    return this.folder.write(() => this.level.put(key, value, WRITE)).catch(failedWrite);
  }

  /** Stores all of the changes, or none. */
  write(changes: Change[]): Promise<void> {
    let bytes = 0;
    for (const change of changes) bytes += change.key.length + (change.type === 'put' ? change.value.length : 0);
    this.chargeWrite(bytes);
    return this.folder.write(() => this.level.batch(changes, WRITE)).catch(failedWrite);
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

  /** Makes a level folder that shares this one's table files, and gives the manifest that it has. Writes pause briefly. */
  async linkTo(target: string): Promise<Buffer> {
    const read = async (): Promise<LevelImage & { manifest?: Buffer }> => ({
      manifest: await this.level.get(CHECKPOINT_KEY, READ),
      ...(await readImage(this.directory)),
    });
    const capture = (): ReturnType<typeof read> => this.folder.betweenWrites(read);
    const { manifest, files } = await linkLevel(this.directory, target, capture).catch((error: unknown) => {
      throw diskError('copy', error);
    });
    this.chargeWrite(bytesIn([...files.values()]));
    if (!manifest) throw corrupted('the manifest is missing');
    return verified(CHECKPOINT_KEY, manifest, 'the manifest');
  }

  /** Has level move its log into a table file, which `linkTo` can share. Compacting any range starts with that. */
  async settle(): Promise<void> {
    const logs = (await readdir(this.directory)).filter((name) => name.endsWith('.log'));
    const files = await Promise.all(logs.map((name) => stat(join(this.directory, name)).catch(ifMissing)));
    const nothing = Buffer.from([0]);
    if (files.some((file) => file && file.size > COPIED_LOG_BYTES)) await this.compact(nothing, nothing);
  }

  /** Level adds to its LOG and MANIFEST files with every compaction, and starts them afresh only when it opens. */
  async limitRecords(bytes: number): Promise<void> {
    if ((await stat(join(this.level.location, 'LOG'))).size <= bytes || !this.free.has(SPARE_BYTES.growth)) return;
    this.folder.mustReopen = true;
    await this.folder.repair().catch(failedWrite);
  }

  close(): Promise<void> {
    return this.folder.close();
  }
}

function failedWrite(error: unknown): never {
  throw diskError('write to', error);
}
