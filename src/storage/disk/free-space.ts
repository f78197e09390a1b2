import { statfsSync } from 'node:fs';

/** No disk fills faster. */
const MOST_BYTES_PER_MS = 32 * 2 ** 20;

/** The room on a folder's file system. Asking costs as much as a statement, so it asks only when the answer is in doubt. */
export class FreeSpace {
  /** When it last asked. */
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
