// A store's life as a replica: it stores the primary's chunks first, and applies them later as recovery would.
// 1. Only pieces that continue the log are stored, so recovery can replay whatever is there.
// 2. No commit runs while it exists.

import { ByteReader, spanOf } from '../../base/bytes.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Mark } from '../contract.ts';
import type { Log } from './log.ts';
import { decodePiece } from './record.ts';
import { Replay } from './recovery.ts';
import type { StoreState } from './store-state.ts';
import type { Upkeep } from './upkeep.ts';

/** How far a run of pieces has got. */
interface Reach {
  readonly ends: Mark[];
  position: number;
  isMidRecord: boolean;
}

export class Follower {
  unappliedBytes = 0;
  private readonly replay: Replay;
  /** The chunks from `nextChunk` and before `endChunk` are stored, and not yet applied. */
  private nextChunk: number;
  private endChunk: number;
  private isMidRecord = false;

  constructor(
    private readonly store: StoreState,
    private readonly log: Log,
    private readonly upkeep: Upkeep,
  ) {
    this.replay = new Replay(store, upkeep);
    this.nextChunk = this.endChunk = log.nextChunk;
  }

  *append(chunks: readonly Uint8Array[]): Task<boolean> {
    const { timeline } = this.store;
    const reach: Reach = { ends: [], position: timeline.position, isMidRecord: this.isMidRecord };
    const fresh: Buffer[] = [];
    for (const { buffer, byteOffset, length } of chunks) {
      const pieces = newPieces(Buffer.from(buffer, byteOffset, length), reach);
      if (!pieces) return false;
      if (pieces.length > 0) fresh.push(pieces);
      if (sliceOver(8 + (length >> 9))) yield;
    }
    if (fresh.length > 0) yield* this.log.store(fresh);
    for (const { epoch, position } of reach.ends) timeline.extend(epoch, position);
    for (const { length } of fresh) this.unappliedBytes += length;
    this.endChunk += fresh.length;
    this.isMidRecord = reach.isMidRecord;
    return true;
  }

  /** Small chunks share a version, which spares a replica that is behind from copying pages. */
  *applySome(): Task {
    if (this.upkeep.isOverdue()) yield* this.upkeep.catchUp();
    const chunks = yield* this.replay.applyFrom(this.nextChunk, this.endChunk);
    this.nextChunk += chunks.length;
    for (const { length } of chunks) this.unappliedBytes -= length;
    this.replay.publish(this.nextChunk);
    this.store.host.applied?.();
    this.store.pager.cache.requestFlushes();
  }

  /** Drops a record whose end has not come. */
  end(): void {
    this.replay.abandon();
  }
}

/** The chunk without its first pieces, if the log has those. Undefined if the rest does not continue the log. */
function newPieces(chunk: Buffer, reach: Reach): Buffer | undefined {
  const reader = new ByteReader().open(spanOf(chunk));
  let start = 0;
  while (reader.at < reader.end) {
    const isLeading = reader.at === start;
    const { isFirst, isLast, epoch, position } = decodePiece(reader);
    if (isLeading && position <= reach.position) start = reader.at;
    else if (position !== reach.position + 1 || !(isFirst || reach.isMidRecord)) return undefined;
    else {
      reach.isMidRecord = !isLast;
      if (isLast) reach.ends.push({ epoch, position: ++reach.position });
    }
  }
  return reader.at === reader.end ? chunk.subarray(start) : undefined;
}
