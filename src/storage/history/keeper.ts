// Keeps a store's history: it takes bases, moves the log into segments, and deletes what is too old or too much.
// 1. The store's last checkpoint is a base too, so nothing is done until the next is about to replace it.
// 2. Its slot holds the log until that is in a synced segment. A short log just stays in the store.
// 3. It does one thing at a time, and never fails the store: when it cannot go on, history is what gives way.

import { rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Condition } from '../../base/condition.ts';
import { LIMITS } from '../../base/limits.ts';
import { awaited, type Task } from '../../base/task.ts';
import { PAGE_BYTES } from '../contract.ts';
import { SPARE_BYTES } from '../disk/disk.ts';
import { syncFolders } from '../disk/folders.ts';
import { decodeManifest } from '../log/manifest.ts';
import type { StoreState } from '../log/store-state.ts';
import type { LogHolder, Upkeep } from '../log/upkeep.ts';
import type { HistoryState } from '../past.ts';
import {
  type Base,
  baseName,
  type FileSizes,
  HISTORY_FOLDER,
  keptFrom,
  type Listing,
  listHistory,
  namesIn,
  ORIGIN,
  removeAllBut,
  SCRATCH_PREFIX,
  SizeCache,
  scratchPath,
  totalOf,
  usablePart,
} from './files.ts';
import { type PastLog, writeSegment } from './segments.ts';

const SLOT = 'history';
const NOTHING: Listing = { bases: [], segments: [] };
/** A segment takes this share of the store's size, within these bounds, which bounds the number of files. */
const SEGMENT = { share: 1 / 64, leastBytes: 2 ** 20, mostBytes: 16 * 2 ** 20 };
/** A base is taken for each such share of the quota or the retention, which is the step by which history goes. */
const BASE_SHARE = 1 / 4;
/** Before a store of this size halves, a base is taken. It keeps the quota large enough to bring the rest back. */
const LEAST_SHRINKING_BYTES = 32 * 2 ** 20;

/** What is kept, with its figures in bytes. */
interface Survey extends Listing {
  readonly usedBytes: number;
  readonly quotaBytes: number;
  readonly storeBytes: number;
  readonly logSinceBaseBytes: number;
}

export class Keeper implements LogHolder {
  readonly folder: string;
  /** While there are any, nothing is deleted for its age or size. */
  pins = 0;
  private isBusy = false;
  private isStopped = false;
  private readonly done = new Condition();
  private readonly sizes = new SizeCache();
  /** `Slots.loggedBytes` when it last set out to write a segment, and when a commit last woke it. */
  private savedBytes: number;
  private wokenBytes: number;

  constructor(
    private readonly store: StoreState,
    private readonly upkeep: Upkeep,
    private readonly read: (after: number, until: number) => PastLog,
  ) {
    this.folder = join(store.disk.directory, HISTORY_FOLDER);
    this.savedBytes = this.wokenBytes = store.slots.heldBy(SLOT)?.loggedBytes ?? 0;
  }

  get state(): HistoryState {
    const { position, timeMs } = this.upkeep.newest;
    const { timeline, slots } = this.store;
    return { startMs: timeline.startMs, checkpoint: { position, timeMs }, logAfter: slots.oldest.position };
  }

  private get retentionMs(): number {
    return this.store.host.history?.retentionMs ?? 0;
  }

  private isSegmentDue(sinceBytes: number): boolean {
    const { slots, versions } = this.store;
    const shareBytes = SEGMENT.share * versions.published.directory.diskPages * PAGE_BYTES;
    return slots.loggedBytes - sinceBytes >= Math.min(SEGMENT.mostBytes, Math.max(SEGMENT.leastBytes, shareBytes));
  }

  /** Before the first commit. Files from beyond the log's end are of commits that the store has lost. */
  async open(): Promise<void> {
    const names = await namesIn(this.folder);
    if (names.length === 0) return;
    const { bases, segments } = await listHistory(this.folder);
    const { position } = this.store.timeline;
    const isForeign = bases.some((base) => base.position > position) || segments.some(({ last }) => last > position);
    for (const name of names) {
      if (isForeign || name.startsWith(SCRATCH_PREFIX))
        await rm(join(this.folder, name), { recursive: true, force: true });
    }
  }

  noteLogged(): void {
    const { slots } = this.store;
    if (this.isBusy || !slots.heldBy(SLOT) || !this.isSegmentDue(this.wokenBytes)) return;
    this.wokenBytes = slots.loggedBytes;
    this.review();
  }

  review(): void {
    if (!this.isStopped) this.store.host.runInBackground(this.inTurn(this.maintain(false)));
  }

  beforeCheckpoint(): Task {
    return this.inTurn(this.maintain(true));
  }

  /** Moves all the log into segments, so that the next checkpoint leaves none in the store. */
  flush(): Task {
    return this.inTurn(this.maintain(true, true));
  }

  *stop(): Task {
    this.isStopped = true;
    while (this.isBusy) yield this.done.next('io');
  }

  private *inTurn(work: Task): Task {
    while (this.isBusy) yield this.done.next('io');
    if (this.isStopped) return;
    this.isBusy = true;
    try {
      yield* work;
    } catch (error) {
      // The slot stays for the next attempt, since a gap in the log cuts off all before it. Checkpoints bound what it holds.
      this.store.host.historyFailed?.(error);
    } finally {
      this.isBusy = false;
      this.done.notify();
    }
  }

  private *maintain(isCheckpointNext: boolean, isFlush = false): Task {
    const { slots, versions, disk } = this.store;
    const { durable, newest } = this.upkeep;
    const listing = yield* awaited(listHistory(this.folder), 'io');
    if (this.retentionMs === 0) {
      slots.release(SLOT);
      yield* awaited(removeAllBut(this.folder, listing, NOTHING), 'io');
      return;
    }
    if (!disk.free.has(SPARE_BYTES.history)) {
      // The node chooses whose files go. The log is held for as long as it spares some of these.
      if (listing.bases.length + listing.segments.length === 0) slots.release(SLOT);
      return;
    }
    const kept = yield* this.prune(listing);
    const bases = [...kept.bases];
    // While a checkpoint is under way, the log that follows the one before it may already be given up.
    if (isCheckpointNext && newest.position === durable.position && this.isBaseDue(kept))
      bases.push(durable.position === 0 ? ORIGIN : yield* this.takeBase());
    if (bases.length === 0) return slots.release(SLOT);
    const after = Math.max(kept.segments.at(-1)?.last ?? 0, bases[0].position, slots.oldest.position);
    slots.hold(SLOT, after);
    if (after === versions.published.position) this.savedBytes = slots.loggedBytes;
    else if (isFlush || this.isSegmentDue(this.savedBytes)) yield* this.saveLog(after, kept.quotaBytes);
  }

  private *saveLog(after: number, quotaBytes: number): Task {
    const { slots, versions, disk, host } = this.store;
    const end = slots.startAfter(versions.published);
    this.savedBytes = this.wokenBytes = end.loggedBytes;
    yield* writeSegment(this.folder, this.read(after, end.position), (bytes, totalBytes) => {
      if (totalBytes > quotaBytes) {
        slots.release(SLOT);
        throw new Error('one stretch of the log is larger than history_quota');
      }
      disk.requireRoom(SPARE_BYTES.history);
      host.chargeWrite(bytes);
    });
    slots.hold(SLOT, end.position, end);
    if (this.upkeep.newest.position > 0) yield* this.prune(yield* awaited(listHistory(this.folder), 'io'));
  }

  private isBaseDue({ bases, usedBytes, quotaBytes, storeBytes, logSinceBaseBytes }: Survey): boolean {
    const { durable } = this.upkeep;
    const newest = bases.at(-1);
    if (!newest) return true;
    if (newest.position >= durable.position) return false;
    if (durable.timeMs <= Date.now() - this.retentionMs) return true;
    const pages = durable.directory.diskPages;
    const isHalving = this.store.versions.published.directory.diskPages < pages / 2;
    if (isHalving && pages * PAGE_BYTES >= LEAST_SHRINKING_BYTES) return true;
    if (logSinceBaseBytes >= BASE_SHARE * Math.min(quotaBytes, Math.max(LIMITS.leastHistoryBytes, 2 * storeBytes)))
      return true;
    // A base comes to cost as much as the store, so one that only marks the time must not push an older one out.
    const isOld = durable.timeMs - newest.timeMs > BASE_SHARE * this.retentionMs;
    return isOld && logSinceBaseBytes > 0 && usedBytes + 2 * storeBytes <= quotaBytes;
  }

  private *takeBase(): Task<Base> {
    const { folder } = this;
    const path = scratchPath(folder);
    try {
      const { version } = yield* decodeManifest(yield* awaited(this.store.disk.linkTo(path), 'io'));
      const base = { name: baseName(version), position: version.position, timeMs: version.timeMs };
      yield* awaited(rename(path, join(folder, base.name)), 'io');
      yield* awaited(syncFolders(folder, dirname(folder)), 'io');
      return base;
    } finally {
      yield* awaited(rm(path, { recursive: true, force: true }), 'io');
    }
  }

  /** Deletes the oldest bases, with their log, while the retention needs none of them or the quota is passed. */
  private *prune(listing: Listing): Task<Survey> {
    const found = usablePart(listing, this.state);
    // Segments that were written ahead of the first checkpoint follow the empty store.
    const isAhead = this.upkeep.newest.position === 0 && found.segments.length > 0;
    const usable = isAhead ? { ...found, bases: [ORIGIN] } : found;
    const surveyOf = yield* awaited(this.measure(usable), 'io');
    const expiredMs = Date.now() - this.retentionMs;
    let kept = surveyOf(usable.bases.length > 0 ? usable : NOTHING);
    while (this.pins === 0 && kept.bases.length > 0) {
      const next = kept.bases.at(1);
      if ((next ?? this.store.versions.published).timeMs > expiredMs && kept.usedBytes <= kept.quotaBytes) break;
      kept = surveyOf(keptFrom(kept, next));
    }
    yield* awaited(removeAllBut(this.folder, listing, kept), 'io');
    return kept;
  }

  /** Gives a function that works out the figures for any part of these files. */
  private async measure({ bases, segments }: Listing): Promise<(part: Listing) => Survey> {
    const { sizes, folder } = this;
    const { disk, versions, host } = this.store;
    sizes.age();
    const tables = (await namesIn(disk.directory)).filter((name) => name.endsWith('.ldb'));
    const live = await sizes.sizesOf(disk.directory, tables);
    const files = new Map<string, FileSizes>();
    for (const { name } of segments) files.set(name, await sizes.sizesOf(folder, [name]));
    for (const { name } of bases.filter((base) => base !== ORIGIN))
      files.set(name, await sizes.sizesOf(join(folder, name), await namesIn(join(folder, name))));
    const filesOf = ({ name }: { name: string }): FileSizes => files.get(name) ?? new Map();
    const pages = Math.max(versions.published.directory.diskPages, this.upkeep.durable.directory.diskPages);
    const storeBytes = Math.max(totalOf(live), pages * PAGE_BYTES);
    return (part) => {
      const own = [...part.bases, ...part.segments].flatMap((file) => [...filesOf(file)]);
      const recent = keptFrom(part, part.bases.at(-1)).segments.flatMap((file) => [...filesOf(file)]);
      const sizeBytes = Math.max(storeBytes, ...part.bases.map((base) => totalOf(filesOf(base))));
      return {
        ...{ bases: part.bases, segments: part.segments, storeBytes },
        usedBytes: totalOf(new Map(own.filter(([inode]) => !live.has(inode)))),
        quotaBytes: host.history?.quotaBytes(sizeBytes) ?? 0,
        logSinceBaseBytes: totalOf(new Map(recent)),
      };
    };
  }
}
