// A store's log as replication sees it.

import { ByteReader, spanOf } from '../../base/bytes.ts';
import type { SqlError } from '../../base/errors.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import type { CopyLog, Mark, Snapshot } from '../contract.ts';
import { SPARE_BYTES } from '../disk.ts';
import type { StoreState } from './checkpoint.ts';
import type { Committer } from './committer.ts';
import { Follower } from './follower.ts';
import type { Log } from './log.ts';
import { decodePiece } from './record.ts';
import { readChunk } from './recovery.ts';
import { VersionSnapshot } from './snapshot.ts';
import type { Upkeep } from './upkeep.ts';

export class StoreLog implements CopyLog {
  private follower: Follower | undefined = undefined;

  constructor(
    private readonly store: StoreState,
    private readonly log: Log,
    private readonly committer: Committer,
    private readonly upkeep: Upkeep,
  ) {}

  get tail(): Mark {
    return this.store.history.tail;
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

  get hasRoom(): boolean {
    try {
      this.store.disk.requireRoom(SPARE_BYTES.growth);
      return true;
    } catch {
      return false;
    }
  }

  holds({ epoch, position }: Mark): boolean {
    return position === 0 || this.store.history.epochAt(position) === epoch;
  }

  abandon(failure: SqlError): void {
    this.log.abandon(failure);
  }

  release(position: number, failure?: SqlError): void {
    this.log.release(position, failure);
  }

  *locate({ epoch, position }: Mark): Task<number | undefined> {
    const { history, disk } = this.store;
    const oldest = this.upkeep.oldestKept;
    if (position < oldest.position || history.epochAt(position) !== epoch) return undefined;
    // The last chunk that starts with a commit which the copy has. Positions never fall along the log.
    let [low, high] = [oldest.nextChunk, this.log.nextChunk - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (middle < this.upkeep.oldestKept.nextChunk) return undefined;
      const chunk = readChunk(disk, middle);
      if (decodePiece(new ByteReader().open(spanOf(chunk))).position <= position) low = middle;
      else high = middle - 1;
      if (sliceOver(64 + (chunk.length >> 8))) yield;
    }
    return low;
  }

  read(sequence: number): Uint8Array | undefined {
    if (sequence < this.upkeep.oldestKept.nextChunk) return undefined;
    const chunk = readChunk(this.store.disk, sequence);
    spend(64 + (chunk.length >> 8));
    return chunk;
  }

  snapshot(): Snapshot {
    return new VersionSnapshot(this.store);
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
}
