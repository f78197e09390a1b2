// Makes level give back the space of deleted pages and log chunks. Left alone it never would: it compacts where bytes
// pile up, which is among the newest keys, while the deletions of old ones weigh nothing.
// 1. A pass starts once as much has been deleted as is live, so it rewrites no more than it frees.
// 2. It goes a range at a time, and closing the store waits for only one range of pages.

import pLimit from 'p-limit';
import { PAGE_BYTES } from '../contract.ts';
import { type Disk, SPARE_BYTES } from '../disk/disk.ts';
import { chunkKey, pageKey } from '../disk/entries.ts';
import type { Version } from '../tree/versions.ts';

const LEAST_WASTE_BYTES = 8 * 2 ** 20;
/** Of the text in which level records its compactions. */
const LEAST_RECORD_BYTES = 256 * 2 ** 10;
const RECORD_FRACTION = 1 / 32;
const RANGE_BYTES = 32 * 2 ** 20;

/** A compaction holds one of the threads that every store's commits need, so an executor runs one at a time. */
const compactions = pLimit(1);

export class Reclaimer {
  wasteBytes = 0;
  /** The part of the waste that the running pass has yet to free. */
  private passBytes = 0;
  private isStopped = false;
  private running: Promise<void> | undefined;

  /** Whatever the files hold beyond the durable version is what earlier openings left. */
  constructor(
    private readonly disk: Disk,
    private durable: Version,
    private readonly allowedBytes: () => number,
    private readonly onProgress: () => void,
    private readonly isOn: boolean,
  ) {
    if (!isOn) return;
    this.start(async () => {
      const storedBytes = await disk.sizeBetween(pageKey(0), chunkKey(0));
      this.wasteBytes += Math.max(0, storedBytes - this.liveBytes);
    });
  }

  /** After the checkpoint of a version has made its deletions. */
  noteDeleted(bytes: number, durable: Version): void {
    if (this.isOn) this.wasteBytes += bytes;
    this.durable = durable;
    if (!this.running && this.isDue) this.start();
  }

  get isRunning(): boolean {
    return this.running !== undefined;
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    await this.running;
  }

  private get liveBytes(): number {
    return this.durable.directory.diskPages * PAGE_BYTES;
  }

  private get isDue(): boolean {
    return this.wasteBytes >= Math.max(Math.min(LEAST_WASTE_BYTES, this.allowedBytes() / 2), this.liveBytes);
  }

  private start(prepare?: () => Promise<void>): void {
    const work = async (): Promise<void> => {
      await prepare?.();
      while (this.isDue && (await this.pass())) {
        await this.disk.limitRecords(Math.max(LEAST_RECORD_BYTES, this.liveBytes * RECORD_FRACTION));
      }
    };
    // A failing disk is reported to the commits that it stops, and the waste stays on the books for the next try.
    this.running = work()
      .catch(() => undefined)
      .then(() => {
        this.running = undefined;
        this.onProgress();
      });
  }

  /** False if it was cut short. */
  private async pass(): Promise<boolean> {
    const { disk } = this;
    const { nextChunk, nextPageId } = this.durable;
    this.passBytes = this.wasteBytes;
    await this.compact(chunkKey(nextChunk), chunkKey(0));
    for (let from = 0; from < nextPageId; ) {
      if (from > 0 && this.isStopped) return false;
      let count = nextPageId - from;
      while (count > 1 && (await disk.sizeBetween(pageKey(from), pageKey(from + count))) > RANGE_BYTES) {
        count = Math.ceil(count / 2);
      }
      await this.compact(pageKey(from), pageKey(from + count));
      from += count;
    }
    this.wasteBytes -= this.passBytes;
    return true;
  }

  private compact(low: Buffer, high: Buffer): Promise<void> {
    return compactions(async () => {
      const { disk } = this;
      disk.requireRoom(SPARE_BYTES.pages);
      const before = await disk.sizeBetween(low, high);
      await disk.compact(low, high);
      const freedBytes = Math.min(this.passBytes, Math.max(0, before - (await disk.sizeBetween(low, high))));
      this.passBytes -= freedBytes;
      this.wasteBytes -= freedBytes;
      this.onProgress();
    });
  }
}
