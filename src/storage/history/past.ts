// An open store's past, as the rest of the node reads it.

import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { ByteReader, spanOf } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { awaited, sliceOver, type Task } from '../../base/task.ts';
import type { Mark, Snapshot, TreeId } from '../contract.ts';
import { SPARE_BYTES } from '../disk/disk.ts';
import { linkLevel, readImage } from '../disk/link.ts';
import type { StoreLog } from '../log/copy-log.ts';
import { decodeManifest } from '../log/manifest.ts';
import { ChangeDigest, decodePiece } from '../log/record.ts';
import { makeRoom, type StoreState } from '../log/store-state.ts';
import type { Upkeep } from '../log/upkeep.ts';
import type { CommitDigest, HistoryState, LogReader, Moment, StorePast } from '../past.ts';
import { listHistory, ORIGIN, usablePart } from './files.ts';
import { Keeper } from './keeper.ts';
import { restoreStore } from './restore.ts';
import { damagedHistory, HistoryGone, PastLog } from './segments.ts';
import { SpareCopy } from './spare-copy.ts';
import { withHistory } from './transfer.ts';

/** A larger store is not settled, which would wait for a long compaction, and has no spare, which would keep old files. */
const SMALL_STORE_PAGES = 8192;

export class Past implements StorePast {
  readonly keeper: Keeper;
  private readonly spare: SpareCopy;

  constructor(
    private readonly store: StoreState,
    private readonly log: StoreLog,
    private readonly upkeep: Upkeep,
  ) {
    this.keeper = new Keeper(store, upkeep, (after, until) => this.read(after, until));
    this.spare = new SpareCopy(this.keeper.folder);
  }

  get state(): HistoryState {
    return this.keeper.state;
  }

  get latest(): Moment {
    const { position, timeMs } = this.store.versions.published;
    return { position, timeMs };
  }

  private get isSmall(): boolean {
    return this.store.versions.published.directory.diskPages <= SMALL_STORE_PAGES;
  }

  hold(slot: string, position: number): boolean {
    return this.store.slots.hold(slot, position, this.store.slots.startAfter(this.store.versions.published));
  }

  release(slot: string): void {
    this.store.slots.release(slot);
  }

  heldAfter(slot: string): number | undefined {
    return this.store.slots.heldBy(slot)?.position;
  }

  read(after: number, until: number): PastLog {
    return new PastLog(this.store, this.log, this.keeper.folder, after, Math.min(until, this.log.published));
  }

  pin(): () => void {
    this.keeper.pins++;
    return () => void this.keeper.pins--;
  }

  review(): void {
    this.keeper.review();
    this.store.host.runInBackground(this.discardUnwantedSpare());
  }

  /** A spare has rows that the store may delete, so it is history too. */
  private *discardUnwantedSpare(): Task {
    const { host } = this.store;
    if (host.history?.retentionMs !== 0) return;
    yield* awaited(
      this.spare.discard().catch((error) => host.historyFailed?.(error)),
      'io',
    );
  }

  *close(): Task {
    yield* this.keeper.stop();
    yield* awaited(
      this.spare.discard().catch(() => {}),
      'io',
    );
  }

  /** For a replica: the snapshot, with the history that leads up to it. */
  addTo(snapshot: Snapshot): Snapshot {
    return this.store.host.history?.retentionMs ? withHistory(snapshot, this, this.store) : snapshot;
  }

  *digest(after: number, tree: TreeId, visit: (commit: CommitDigest) => void): Task {
    const log = this.read(after, this.log.published);
    let digest = new ChangeDigest(tree);
    for (let pieces = yield* log.next(); pieces; pieces = yield* log.next()) {
      for (const reader = new ByteReader().open(spanOf(pieces)); reader.at < reader.end; ) {
        const { isFirst, isLast, changes } = decodePiece(reader);
        if (isFirst) digest = new ChangeDigest(tree);
        digest.add(changes);
        if (isLast) visit(digest);
        if (sliceOver(8 + ((changes.end - changes.start) >> 7))) yield;
      }
    }
  }

  *copyTo(directory: string, atMs: number | undefined, check: () => void): Task<Mark> {
    const { store } = this;
    yield* makeRoom(store, SPARE_BYTES.growth);
    store.disk.requireRoom(SPARE_BYTES.growth);
    const isLatest = atMs === undefined || atMs >= this.latest.timeMs;
    const until = this.log.published;
    const linked = isLatest && (yield* awaited(this.spare.linkTo(directory, until), 'io'));
    yield* this.discardUnwantedSpare();
    if (linked) return linked;
    // A checkpoint is quicker than replaying what it saves, and its pages are then shared.
    if (isLatest && until > this.upkeep.newest.position) {
      yield* this.keeper.flush();
      yield* this.upkeep.awaitCheckpoints(1);
    }
    const unpin = this.pin();
    try {
      const base = yield* this.linkBase(directory, atMs ?? Number.POSITIVE_INFINITY);
      const last = atMs === undefined ? until : yield* this.lastCommitBy(atMs, base.position, until, check);
      const logAfter = (position: number): LogReader => {
        if (position !== base.position) throw damagedHistory(`the base of commit ${base.position} is not whole`);
        return checked(this.read(position, last), check);
      };
      const tail = yield* restoreStore(directory, store.pager.cache, store.host, { logAfter });
      if (isLatest && this.isSmall) yield* awaited(this.spare.offer(directory, tail), 'io');
      yield* this.discardUnwantedSpare();
      return tail;
    } finally {
      unpin();
    }
  }

  /** Times fall along the log where a clock was set back, so the first commit that is too late does not end the search. */
  private *lastCommitBy(atMs: number, after: number, until: number, check: () => void): Task<number> {
    const log = checked(this.read(after, until), check);
    let last = after;
    let isPassed = false;
    try {
      for (let pieces = yield* log.next(); pieces; pieces = yield* log.next()) {
        for (const reader = new ByteReader().open(spanOf(pieces)); reader.at < reader.end; ) {
          const { isLast, position, timeMs } = decodePiece(reader);
          if (isLast) isPassed = timeMs > atMs;
          if (isLast && !isPassed) last = position;
          if (sliceOver(2)) yield;
        }
      }
    } catch (error) {
      // Damage to later history must not put the moments before it out of reach.
      if (!(isPassed && error instanceof SqlError && error.code === SqlState.dataCorrupted)) throw error;
    }
    return last;
  }

  /** Puts the newest base that is old enough in the folder. */
  private *linkBase(directory: string, atMs: number): Task<Moment> {
    const { folder } = this.keeper;
    if (this.upkeep.newest.timeMs <= atMs) {
      yield* this.upkeep.awaitCheckpoints(0);
      // It only saves space, and fails while level is being reopened.
      if (this.isSmall)
        yield* awaited(
          this.store.disk.settle().catch(() => {}),
          'io',
        );
      const { version } = yield* decodeManifest(yield* awaited(this.store.disk.linkTo(directory), 'io'));
      if (version.timeMs <= atMs) return version;
      // Another checkpoint has come in between.
      yield* awaited(rm(directory, { recursive: true }), 'io');
    }
    const listing = yield* awaited(listHistory(folder), 'io');
    const { state } = this;
    const usable = usablePart(listing, state).bases.findLast(({ timeMs }) => timeMs <= atMs);
    const base = usable ?? (state.logAfter === 0 ? ORIGIN : undefined);
    if (!base) throw new HistoryGone();
    if (base === ORIGIN) return base;
    const source = join(folder, base.name);
    const linking = linkLevel(source, directory, () => readImage(source));
    yield* awaited(
      linking.catch((error: Error) => Promise.reject(damagedHistory(`${base.name}: ${error.message}`))),
      'io',
    );
    return base;
  }
}

function checked(log: LogReader, check: () => void): LogReader {
  return {
    next() {
      check();
      return log.next();
    },
  };
}
