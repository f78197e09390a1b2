// A store's log as replication sees it.

import { ByteReader, spanOf } from '../../base/bytes.ts';
import type { SqlError } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import type { CopyLog, Mark, Snapshot } from '../contract.ts';
import { SPARE_BYTES } from '../disk/disk.ts';
import { readChunks } from './chunks.ts';
import type { Committer } from './committer.ts';
import { Follower } from './follower.ts';
import type { Log } from './log.ts';
import { decodePiece } from './record.ts';
import { VersionSnapshot } from './snapshot.ts';
import type { StoreState } from './store-state.ts';
import type { Upkeep } from './upkeep.ts';

export class StoreLog implements CopyLog {
  private follower: Follower | undefined = undefined;

  constructor(
    private readonly store: StoreState,
    private readonly log: Log,
    private readonly committer: Committer,
    private readonly upkeep: Upkeep,
    private readonly addHistory: (snapshot: Snapshot) => Snapshot,
  ) {}

  get tail(): Mark {
    return this.store.timeline.tail;
  }

  get published(): number {
    return this.store.versions.published.position;
  }

  get isQuiet(): boolean {
    return this.log.pending === undefined && !this.committer.isBuilding;
  }

  get nextChunk(): number {
    return this.log.nextChunk;
  }

  get unappliedBytes(): number {
    return this.follower?.unappliedBytes ?? 0;
  }

  get isBacklogged(): boolean {
    return this.unappliedBytes > Math.min(LIMITS.unappliedBytes, this.upkeep.allowedBytes);
  }

  get hasRoom(): boolean {
    try {
      this.store.disk.requireRoom(SPARE_BYTES.growth);
      return true;
    } catch {
      return false;
    }
  }

  holds({ epoch, position }: Mark): boolean {
    return position === 0 || this.store.timeline.epochAt(position) === epoch;
  }

  abandon(failure: SqlError): void {
    this.log.abandon(failure);
  }

  release(position: number, failure?: SqlError): void {
    this.log.release(position, failure);
  }

  *locate({ epoch, position }: Mark): Task<number | undefined> {
    return this.store.timeline.epochAt(position) === epoch ? yield* this.chunkAfter(position) : undefined;
  }

  /** The chunk from which the log has every commit after this position. Undefined if it has been trimmed. */
  *chunkAfter(position: number): Task<number | undefined> {
    const oldest = this.store.slots.startFor(position);
    if (!oldest || oldest.position === position) return oldest?.nextChunk;
    // The last chunk that starts with a commit up to that position. Positions never fall along the log.
    let [low, high] = [oldest.nextChunk, this.log.nextChunk - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      const [chunk] = (yield* this.readKept(middle, middle + 1)) ?? [];
      if (!chunk) return undefined;
      if (decodePiece(new ByteReader().open(spanOf(chunk))).position <= position) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  *read(sequence: number): Task<Uint8Array[] | undefined> {
    return this.log.recentFrom(sequence) ?? (yield* this.readKept(sequence, this.log.nextChunk));
  }

  snapshot(withHistory = false): Snapshot {
    const snapshot = new VersionSnapshot(this.store);
    return withHistory ? this.addHistory(snapshot) : snapshot;
  }

  *append(chunks: readonly Uint8Array[]): Task<boolean> {
    if (this.log.failure) yield* this.log.repair();
    this.follower ??= new Follower(this.store, this.log, this.upkeep);
    return yield* this.follower.append(chunks);
  }

  applySome(): Task {
    return (this.follower as Follower).applySome();
  }

  stopFollowing(): void {
    this.follower?.end();
    this.follower = undefined;
  }

  /** Undefined if the first has been trimmed, which a checkpoint can do during the read. */
  *readKept(first: number, end: number): Task<Buffer[] | undefined> {
    const isKept = (): boolean => first >= this.store.slots.oldest.nextChunk;
    try {
      return isKept() ? yield* readChunks(this.store, first, end) : undefined;
    } catch (error) {
      if (isKept()) throw error;
      return undefined;
    }
  }
}
