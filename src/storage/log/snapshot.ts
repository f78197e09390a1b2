// A copy of one version, as the keys and values of a new store: its pages under their own ids, then its manifest.
// 1. The sender holds one batch and the ids along one path at a time, and commits go on meanwhile.
// 2. The new store has no format key, and so does not open, until it is whole.

import { ByteWriter } from '../../base/bytes.ts';
import { awaited, sliceOver, type Task } from '../../base/task.ts';
import { type Mark, PAGE_BYTES, type Seed, type Snapshot, type SnapshotBatch } from '../contract.ts';
import type { Counters } from '../counters.ts';
import { type Change, type Disk, SPARE_BYTES } from '../disk/disk.ts';
import { CHECKPOINT_KEY, CHECKSUM_BYTES, FORMAT_KEY, pageKey, sealed, verified } from '../disk/entries.ts';
import { withPages } from '../pages/miss.ts';
import { cellAt, cellCount, kindOf, PageKind, packPage } from '../pages/page.ts';
import { PAGES_PER_WRITE } from '../pages/pager.ts';
import { childAt, overflowOf, overflowPages } from '../tree/cell.ts';
import { Version } from '../tree/versions.ts';
import { emptyManifest, encodeManifest } from './manifest.ts';
import { encodeFormat } from './recovery.ts';
import type { StoreState } from './store-state.ts';

/** Pages with consecutive ids. */
interface Run {
  id: number;
  count: number;
  readonly resident: boolean;
}

export class VersionSnapshot implements Snapshot {
  readonly mark: Mark;
  private readonly version: Version;
  private readonly counters: Counters;
  private readonly runs: Run[];

  constructor(private readonly store: StoreState) {
    this.version = store.versions.pin();
    this.counters = store.counters.copy();
    const { position, directory } = this.version;
    this.mark = { epoch: store.timeline.epochAt(position) ?? 0, position };
    this.runs = directory.all().map(({ rootId, resident }) => ({ id: rootId, count: 1, resident }));
  }

  *next(): Task<SnapshotBatch> {
    const entries: [Buffer, Buffer][] = [];
    const writer = new ByteWriter(PAGES_PER_WRITE * (PAGE_BYTES + CHECKSUM_BYTES));
    while (this.runs.length > 0 && entries.length < PAGES_PER_WRITE) {
      entries.push(yield* withPages(() => this.nextPage(writer)));
      if (sliceOver(128)) yield;
    }
    if (this.runs.length > 0) return { entries, isLast: false };
    const { counters } = this;
    const { timeline } = this.store;
    const { position, directory, nextPageId, timeMs } = this.version;
    const version = new Version(position, directory, nextPageId);
    version.timeMs = timeMs;
    const manifest = yield* encodeManifest({ ...emptyManifest(), timeline, version, counters });
    return { entries: [...entries, [CHECKPOINT_KEY, manifest], [FORMAT_KEY, encodeFormat()]], isLast: true };
  }

  release(): void {
    this.store.versions.unpin(this.version);
  }

  private nextPage(writer: ByteWriter): [Buffer, Buffer] {
    const run = this.runs[this.runs.length - 1];
    this.version.checkReadable();
    const { page } = this.store.pager.read(run.id, run.resident, { version: this.version, ids: () => this.laterIds() });
    const key = pageKey(run.id++);
    if (--run.count === 0) this.runs.pop();
    if (kindOf(page) !== PageKind.overflow) this.queueBelow(page, run.resident);
    const start = writer.end;
    packPage(page, writer);
    writer.int32(0);
    return [key, sealed(key, writer.bytes.subarray(start, writer.end))];
  }

  /** The pages that follow the next one, as far as is known, and as long as they are kept in the same way. */
  private laterIds(): number[] {
    const ids: number[] = [];
    const runs = this.runs.slice(-PAGES_PER_WRITE).reverse();
    for (const { id, count, resident } of runs) {
      if (resident !== runs[0].resident) break;
      for (let n = 0; n < count && ids.length <= PAGES_PER_WRITE; n++) ids.push(id + n);
    }
    return ids.slice(1);
  }

  private queueBelow(page: Buffer, resident: boolean): void {
    for (let index = cellCount(page) - 1; index >= 0; index--) {
      if (kindOf(page) === PageKind.branch) this.runs.push({ id: childAt(page, index), count: 1, resident });
      else {
        const overflow = overflowOf(page, cellAt(page, index));
        if (overflow) this.runs.push({ id: overflow.firstId, count: overflowPages(overflow.length), resident });
      }
    }
  }
}

/** Fills a new level folder from a snapshot. */
export function seedOf(disk: Disk): Seed {
  return {
    *add({ entries }) {
      const changes: Change[] = [];
      for (const entry of entries) {
        const [key, value] = entry.map(({ buffer, byteOffset, length }) => Buffer.from(buffer, byteOffset, length));
        verified(key, value, 'a page of a snapshot');
        changes.push({ type: 'put', key, value });
        if (sliceOver(64)) yield;
      }
      disk.requireRoom(SPARE_BYTES.growth);
      yield* awaited(disk.write(changes), 'io');
    },
    close: () => awaited(disk.close(), 'io'),
  };
}
