// One store's pages, wherever they are: in the cache, on disk, or both.
// 1. Ids only go up, so a page's id tells which versions are too old to reach it.
// 2. A page that is not in the cache is on disk. A dirty one stays in the cache until its write is synced.
// 3. A freed page that may be on disk waits in `garbage` for a checkpoint, since the durable root may reach it.

import { randomInt } from 'node:crypto';
import { ByteWriter } from '../../base/bytes.ts';
import { SqlError } from '../../base/errors.ts';
import { Semaphore } from '../../base/semaphore.ts';
import { awaited, sliceOver, spend, type Task } from '../../base/task.ts';
import { type IoCounters, PAGE_BYTES, type ReadAhead, type StoreHost } from '../contract.ts';
import { bytesIn, type Change, type Disk, SPARE_BYTES, type Unverified } from '../disk/disk.ts';
import { CHECKSUM_BYTES, pageKey, sealed, verified } from '../disk/entries.ts';
import { corrupted } from '../disk/faults.ts';
import type { PageCache } from './cache.ts';
import { type Frame, FrameList } from './frame.ts';
import { PageMiss } from './miss.ts';
import { packPage, unpackPage } from './page.ts';

export const PAGES_PER_WRITE = 32;
export const PAGES_PER_READ = 128;

/** Reading or writing a page, in the units of `sliceOver`. */
export const TRANSFER_UNITS = 128;
const MAX_SECOND_CHANCES = 64;
/** The most pages of long values that a store's steps may be gathering outside the cache. */
const MOST_GATHERED_PAGES = 1024;

/** By id, each page without its free middle, or why it could not be read. */
export type PackedPages = Map<number, Buffer | SqlError>;

export type PageDisk = Pick<Disk, 'requireRoom' | 'write' | 'readMany'>;

export class Pager {
  readonly io: IoCounters = { logicalReads: 0, physicalReads: 0, pageWrites: 0 };
  /** Keeps stores, whose ids all start at 1, out of each other's buckets. */
  readonly salt = randomInt(2 ** 24);
  readonly clean = new FrameList();
  readonly dirty = new FrameList();
  private readonly residentClean = new FrameList();
  private readonly residentDirty = new FrameList();
  garbage: number[] = [];
  /** The garbage that the latest checkpoint undertook to delete. */
  condemned: number[] = [];
  /** Called when the cache wants this store to write some of its dirty pages. */
  onPressure: () => void = () => undefined;
  readonly longValues = new Semaphore(MOST_GATHERED_PAGES, 'io');
  /** Being read ahead, and not yet in the cache. */
  aheadPages = 0;
  /** What was fetched for the step that is running. */
  private fetched: PackedPages | undefined = undefined;

  constructor(
    readonly cache: PageCache,
    private readonly disk: PageDisk,
    private readonly host: StoreHost,
    public nextPageId: number,
    private readonly siblings?: ReadonlySet<Pager>,
  ) {
    cache.pagers.add(this);
  }

  /** What each of its pages counts for in the cache, so that a database gains nothing by having many pagers. */
  get weight(): number {
    return this.siblings?.size ?? 1;
  }

  get shouldFlush(): boolean {
    return this.cache.isTooDirty(this, 0.5);
  }

  /** Whether commits must wait for dirty pages to be written. */
  get isCongested(): boolean {
    return this.cache.isTooDirty(this, 0.75);
  }

  /** May throw a PageMiss. */
  read(id: number, resident: boolean, ahead?: ReadAhead): Frame {
    const frame = this.cache.find(this, id);
    if (!frame) return this.load(id, resident, ahead);
    this.io.logicalReads++;
    frame.referenced = true;
    return frame;
  }

  /** Throws one PageMiss for all of a run of pages, unless they can all be read. */
  require(firstId: number, count: number, resident: boolean, ahead?: ReadAhead): void {
    for (let id = firstId; id < firstId + count; id++) {
      if (!this.cache.find(this, id) && !this.fetched?.has(id))
        throw new PageMiss(this, firstId, count, resident, ahead);
    }
  }

  /** Runs a step, which finds these pages wherever the cache lacks them. */
  runWith<Result>(fetched: PackedPages, step: () => Result): Result {
    const { logicalReads } = this.io;
    this.fetched = fetched;
    try {
      return step();
    } catch (error) {
      this.io.logicalReads = logicalReads;
      // A draft changes its own pages in place, and they may be written out and evicted before the step runs again.
      for (const id of fetched.keys()) {
        const frame = this.cache.find(this, id);
        if (frame?.dirty) fetched.set(id, packedCopy(frame));
      }
      throw error;
    } finally {
      this.fetched = undefined;
    }
  }

  /** Gives every page that is `needed`, and those that are `likely` unless the cache has them. */
  fetch(needed: readonly number[], likely: readonly number[]): Task<PackedPages> {
    return this.gather(needed, likely, () => true);
  }

  /** Gives pages as the disk has them, unless the disk is not yet meant to. The cache is left as it is. */
  fetchStored(ids: readonly number[]): Task<PackedPages> {
    return this.gather(ids, [], (frame) => frame.dirty);
  }

  /** Puts a page of a live version in the cache, unless it is there. */
  offer(id: number, packed: Buffer, resident: boolean): void {
    if (!this.cache.find(this, id)) unpackPage(packed, this.admit(id, false, resident).page);
  }

  allocate(resident: boolean): Frame {
    this.io.pageWrites++;
    return this.admit(this.nextPageId++, true, resident);
  }

  /** Precedes every change in place, with no pause in between. */
  touch(frame: Frame): void {
    frame.flushing = false;
    if (!frame.dirty) this.move(frame, true, frame.resident);
  }

  /** Makes a page resident even past the cache's limit for those. */
  keep(frame: Frame): Frame {
    if (!frame.resident) this.move(frame, frame.dirty, true);
    return frame;
  }

  /** Lets a page be evicted now that only snapshots need it. */
  demote(id: number): void {
    const frame = this.cache.find(this, id);
    if (frame?.resident) this.move(frame, frame.dirty, false);
  }

  free(id: number): void {
    const frame = this.cache.find(this, id);
    if (!frame || frame.stored) this.garbage.push(id);
    if (frame) this.drop(frame);
  }

  condemnGarbage(): number[] {
    this.condemned = this.garbage;
    this.garbage = [];
    return this.condemned;
  }

  /** Gives up a clean page that has not been used of late. */
  surrender(): Frame | undefined {
    for (let chances = MAX_SECOND_CHANCES; chances > 0 && this.clean.first?.referenced; chances--) {
      const spared = this.clean.first;
      spared.referenced = false;
      this.clean.remove(spared);
      this.clean.push(spared);
    }
    const frame = this.clean.first;
    if (frame) this.unlist(frame);
    return frame;
  }

  dirtyIdsBelow(limit: number): number[] {
    const ids: number[] = [];
    for (const list of [this.dirty, this.residentDirty]) {
      for (let frame = list.first; frame; frame = frame.next) if (frame.id < limit) ids.push(frame.id);
    }
    return ids;
  }

  /** A commit replaces the pages it changes, so the oldest dirty pages are also the coldest. */
  *flushOldest(): Task {
    const ids: number[] = [];
    for (let frame = this.dirty.first; frame && ids.length < PAGES_PER_WRITE; frame = frame.next) ids.push(frame.id);
    yield* this.flush(ids);
  }

  /** Writes those of the pages that are still dirty. One flush runs at a time. */
  *flush(ids: number[]): Task {
    this.disk.requireRoom(SPARE_BYTES.pages);
    const writer = new ByteWriter(ids.length * (PAGE_BYTES + CHECKSUM_BYTES));
    const changes: Change[] = [];
    for (const id of ids) {
      const frame = this.cache.find(this, id);
      if (!frame?.dirty) continue;
      changes.push(this.changeFor(frame, writer));
      if (sliceOver(TRANSFER_UNITS)) yield;
    }
    if (changes.length === 0) return;
    yield* awaited(this.disk.write(changes), 'io');
    for (const id of ids) {
      const frame = this.cache.find(this, id);
      if (frame?.flushing) this.move(frame, false, frame.resident);
    }
  }

  *close(): Task {
    for (const list of [this.dirty, this.residentDirty, this.clean, this.residentClean]) {
      while (list.first) {
        this.drop(list.first);
        if (sliceOver()) yield;
      }
    }
    this.cache.pagers.delete(this);
  }

  private changeFor(frame: Frame, writer: ByteWriter): Change {
    const key = pageKey(frame.id);
    const start = writer.end;
    packPage(frame.page, writer);
    writer.int32(0);
    frame.flushing = true;
    frame.stored = true;
    return { type: 'put', key, value: sealed(key, writer.bytes.subarray(start, writer.end)) };
  }

  private *gather(
    needed: readonly number[],
    likely: readonly number[],
    serves: (frame: Frame) => boolean,
  ): Task<PackedPages> {
    const pages: PackedPages = new Map();
    const absent: number[] = [];
    // The cache is asked only when the read's turn comes, since those ahead of it often bring the same pages.
    const start = async (): Promise<Unverified[]> => {
      for (const id of needed) {
        const frame = this.cache.find(this, id);
        if (frame && serves(frame)) pages.set(id, packedCopy(frame));
        else absent.push(id);
      }
      absent.push(...likely.filter((id) => !this.cache.find(this, id)));
      return absent.length > 0 ? this.disk.readMany(absent.map(pageKey)) : [];
    };
    const values = yield* this.host.read((needed.length + likely.length) * PAGE_BYTES, start, bytesIn);
    for (const [index, id] of absent.entries()) {
      this.io.physicalReads++;
      pages.set(id, verifiedPage(id, values[index]));
      if (sliceOver(TRANSFER_UNITS / 2)) yield;
    }
    return pages;
  }

  private load(id: number, resident: boolean, ahead: ReadAhead | undefined): Frame {
    const packed = this.fetched?.get(id);
    if (!packed) throw new PageMiss(this, id, 1, resident, ahead);
    if (packed instanceof SqlError) throw packed;
    this.io.logicalReads++;
    spend(TRANSFER_UNITS / 2);
    const frame = this.admit(id, false, resident);
    unpackPage(packed, frame.page);
    return frame;
  }

  private admit(id: number, dirty: boolean, resident: boolean): Frame {
    const frame = this.cache.claim(this, id);
    frame.stored = !dirty;
    frame.flushing = false;
    frame.referenced = false;
    this.list(frame, dirty, resident && this.cache.residentPages < this.cache.mostResidentPages);
    return frame;
  }

  private drop(frame: Frame): void {
    this.unlist(frame);
    this.cache.release(this, frame);
  }

  private move(frame: Frame, dirty: boolean, resident: boolean): void {
    this.unlist(frame);
    this.list(frame, dirty, resident);
  }

  private list(frame: Frame, dirty: boolean, resident: boolean): void {
    frame.dirty = dirty;
    frame.resident = resident;
    this.listOf(frame).push(frame);
    this.count(frame, 1);
  }

  private unlist(frame: Frame): void {
    this.listOf(frame).remove(frame);
    this.count(frame, -1);
  }

  private listOf({ dirty, resident }: Frame): FrameList {
    if (resident) return dirty ? this.residentDirty : this.residentClean;
    return dirty ? this.dirty : this.clean;
  }

  private count({ dirty, resident }: Frame, change: number): void {
    if (resident) this.cache.residentPages += change;
    else this.cache.pages += change;
    if (dirty && !resident) this.cache.dirtyPages += change;
  }
}

function packedCopy({ page }: Frame): Buffer {
  const writer = new ByteWriter(PAGE_BYTES);
  packPage(page, writer);
  return writer.bytes.subarray(0, writer.end);
}

function verifiedPage(id: number, value: Unverified): Buffer | SqlError {
  if (!Buffer.isBuffer(value)) return value ?? corrupted(`page ${id} is missing`);
  try {
    return verified(pageKey(id), value, `page ${id}`);
  } catch (error) {
    return error as SqlError;
  }
}

/** All that reading a tree needs. */
export type PageSource = Pick<Pager, 'read' | 'require'>;
