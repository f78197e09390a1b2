import { statfsSync } from 'node:fs';

/** No disk fills faster than this, so an old answer stays good for a time that can be worked out. */
const MOST_BYTES_PER_MS = 32 * 2 ** 20;

/** The room on a folder's file system. Asking costs as much as a statement, so it asks only when the answer is in doubt. */
export class FreeSpace {
  /** The free bytes, as of the last time that it asked the file system. */
  bytes = 0;
  private askedAtMs = 0;

  constructor(private readonly directory: string) {}

  has(bytes: number): boolean {
    const nowMs = performance.now();
    if (this.bytes - (nowMs - this.askedAtMs) * MOST_BYTES_PER_MS >= bytes) return true;
    const { bavail, bsize } = statfsSync(this.directory);
    this.bytes = bavail * bsize;
    this.askedAtMs = nowMs;
    return this.bytes >= bytes;
  }
}
