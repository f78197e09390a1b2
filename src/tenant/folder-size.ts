// What the files in a database's folder take on the disk.

import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { LIMITS } from '../base/limits.ts';
import { awaited, type Task } from '../base/task.ts';

const FILES_PER_STEP = 8;

/** However many sessions read the views, they hold only a few threads of libuv's pool. */
const asking = pLimit(LIMITS.transfersInFlight);

/** What cannot be read counts as empty: level deletes files meanwhile, and one bad folder must not fail a view of all. */
export function* folderBytes(directory: string, inodes = new Set<number>()): Task<number> {
  const listing = asking(() => readdir(directory, { withFileTypes: true })).catch(() => []);
  const entries = yield* awaited(listing, 'io');
  const files = entries.filter((entry) => entry.isFile());
  const sizeOf = async ({ name }: { name: string }): Promise<number> => {
    const file = await stat(join(directory, name)).catch(() => undefined);
    // The bases of a history share files with each other and with the store.
    if (!file || inodes.has(file.ino)) return 0;
    if (file.nlink > 1) inodes.add(file.ino);
    return file.size;
  };
  let bytes = 0;
  for (let at = 0; at < files.length; at += FILES_PER_STEP) {
    for (const size of yield* awaited(asking.map(files.slice(at, at + FILES_PER_STEP), sizeOf), 'io')) bytes += size;
  }
  for (const entry of entries)
    if (entry.isDirectory()) bytes += yield* folderBytes(join(directory, entry.name), inodes);
  return bytes;
}

/** Spares the folder of an idle database from being measured for each reader. */
export class FolderSize {
  bytes = 0;
  private written = -1;
  private changedAtMs = 0;
  private measuredAtMs = 0;

  constructor(private readonly directory: string) {}

  /** `written` differs after any write. Level compacts for a while after the last, so it looks ever less often. */
  *measure(written: number): Task<number> {
    const nowMs = performance.now();
    const isChanged = written !== this.written;
    if (!isChanged && nowMs - this.measuredAtMs < this.measuredAtMs - this.changedAtMs) return this.bytes;
    this.bytes = yield* folderBytes(this.directory);
    this.written = written;
    this.measuredAtMs = nowMs;
    if (isChanged) this.changedAtMs = nowMs;
    return this.bytes;
  }
}
