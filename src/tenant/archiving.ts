// Reads a database's log and bases for the archive, and compresses and encrypts them, at the database's expense.
// 1. A line is continued only by a primary whose own log has the line's last commit.
// 2. A job keeps the store open, and gives up when the database closes or this node stops being its primary.

import { deflateRawSync } from 'node:zlib';
import { encodeBatch } from '../archive/batches.ts';
import { DEFLATING, deflate, encrypt } from '../archive/encryption.ts';
import type { Line, Tail } from '../archive/lines.ts';
import type { Part } from '../archive/packer.ts';
import { ByteReader, spanOf } from '../base/bytes.ts';
import { Condition } from '../base/condition.ts';
import { SqlError, SqlState } from '../base/errors.ts';
import { awaited, sliceOver, type Task } from '../base/task.ts';
import type { Store } from '../storage/contract.ts';
import { HistoryGone } from '../storage/history/segments.ts';
import { decodePiece } from '../storage/log/record.ts';
import type { Moment } from '../storage/past.ts';
import type { Database } from './database.ts';

/** What an executor needs of its node's archive. */
export interface ArchiveOutlet {
  /** The ids of the databases that may have had commits since the main thread last asked. */
  readonly written: Set<string>;
  /** False if there was no room for a while. It rejects if the archive is away. */
  send(part: Part): Promise<boolean>;
}

export type LineKey = Pick<Line, 'id' | 'key'>;

export interface LogOrder {
  /** With the last commit that has been sent. Absent if there is no line to continue. */
  readonly line?: LineKey & { readonly tail: Tail };
  /** The archive has the commits up to here. */
  readonly safePosition: number;
  readonly newLineId: string;
}

export type LogOutcome =
  /** `isSettled`: there was nothing to send, and no commit is under way. */
  | { readonly kind: 'sent'; readonly isSettled: boolean; readonly epoch: number }
  /** The log is now held after this commit, for the new line. */
  | { readonly kind: 'new line'; readonly tail: Tail };

const SLOT = 'archive';
const NO_SESSION = 0;
/** More than this would outlast a slice, and so is deflated on another thread. */
const AT_ONCE_BYTES = 8 * 1024;
/** What other threads are likely to spend on a part, and on each of its bytes. */
const [PART_US, BYTE_US] = [60, 0.015];

export class Archiving {
  /** The line that the store is known to continue. */
  private verified: { readonly id: string; readonly epoch: number } | undefined = undefined;
  private positionAtClose: number | undefined = undefined;
  private stoppedWith: SqlError | undefined = undefined;
  private jobs = 0;
  private readonly jobEnded = new Condition();

  constructor(
    private readonly database: Database,
    private readonly outlet: ArchiveOutlet | undefined,
  ) {}

  noteWrite(): void {
    this.outlet?.written.add(this.database.record.id);
  }

  opened(store: Store): void {
    if (!this.outlet || this.database.isSystem) store.past.release(SLOT);
    else if (store.past.heldAfter(SLOT) === undefined) store.past.hold(SLOT, store.log.published);
    this.noteWrite();
  }

  closing({ log }: Store): void {
    this.positionAtClose = log.isQuiet ? log.published : undefined;
  }

  /** A replica holds no log for the archive. */
  applied(): void {
    this.database.store?.past.release(SLOT);
  }

  /** Settles once no job is left. */
  async stop(error: SqlError): Promise<void> {
    this.stoppedWith = error;
    await this.jobEnded.until(() => this.jobs === 0);
  }

  async sendLog({ line, safePosition, newLineId }: LogOrder): Promise<LogOutcome> {
    const { store, handle } = this.database;
    if (line && !store && !handle.isOpening && this.follows(line) && this.positionAtClose === line.tail.position)
      return { kind: 'sent', isSettled: true, epoch: this.epoch };
    return this.run((store) => this.continueLog(store, { line, safePosition, newLineId }));
  }

  /** Gives the base's last commit, with the earliest time that it stands for. */
  sendBase(line: LineKey, baseId: string): Promise<Moment> {
    return this.run((store) => this.readBase(store, line, baseId));
  }

  private get epoch(): number {
    return this.database.copy?.epoch ?? 0;
  }

  private follows({ id }: LineKey): boolean {
    return this.verified?.id === id && this.verified.epoch === this.epoch && (this.database.copy?.isServing ?? true);
  }

  private run<Result>(work: (store: Store) => Task<Result>): Promise<Result> {
    const { database } = this;
    function* job(): Task<Result> {
      const wasClosed = !database.store;
      let store = yield* database.openStore();
      // An idle store may have been closed during any pause.
      while (store !== database.store) store = yield* database.openStore();
      const transaction = store.begin('read committed', NO_SESSION);
      try {
        return yield* work(store);
      } finally {
        transaction.rollback();
        if (wasClosed) database.handle.usedAtMs = database.scheduler.clock.nowMs();
      }
    }
    this.jobs++;
    return database.governor.perform(job()).finally(() => {
      this.jobs--;
      this.jobEnded.notify();
    });
  }

  private *continueLog(store: Store, { line, safePosition, newLineId }: LogOrder): Task<LogOutcome> {
    const { epoch } = this;
    const { past, log } = store;
    try {
      if (line && (this.follows(line) || (yield* hasCommit(store, line.tail)))) {
        this.verified = { id: line.id, epoch };
        if (!past.hold(SLOT, safePosition) && past.heldAfter(SLOT) === undefined) past.hold(SLOT, log.published);
        const isSettled = log.isQuiet && log.published === line.tail.position;
        yield* this.readLog(store, line, { ...line.tail, epoch });
        return { kind: 'sent', isSettled, epoch };
      }
    } catch (error) {
      if (!(error instanceof HistoryGone)) throw error;
    }
    this.verified = { id: newLineId, epoch };
    // A young database needs no base, and so can be restored to any moment of its life.
    const isWhole = !line && this.database.record.createdAtMs !== undefined && past.hold(SLOT, 0);
    if (!isWhole) past.hold(SLOT, log.published);
    return { kind: 'new line', tail: { ...(isWhole ? { position: 0, timeMs: 0 } : past.latest), epoch } };
  }

  private *readLog(store: Store, line: LineKey, after: Tail): Task {
    const reader = store.past.read(after.position, store.log.published);
    let tail = after;
    for (let pieces = yield* reader.next(); pieces; pieces = yield* reader.next()) {
      tail = { ...tail, ...(yield* lastCommitIn(pieces)) };
      yield* this.send(line, pieces, { tail });
    }
  }

  private *readBase(store: Store, line: LineKey, base: string): Task<Moment> {
    const { position, timeMs } = store.past.latest;
    const moment = { position, timeMs: Math.max(timeMs || Date.now(), store.past.state.startMs) };
    const snapshot = store.log.snapshot();
    try {
      for (let isLast = false; !isLast; ) {
        const batch = yield* snapshot.next();
        yield* this.send(line, encodeBatch(batch.entries), { base });
        ({ isLast } = batch);
      }
      return moment;
    } finally {
      snapshot.release();
    }
  }

  private *send(line: LineKey, plain: Buffer, place: { base: string } | { tail: Tail }): Task {
    const isShort = plain.length <= AT_ONCE_BYTES;
    this.database.chargeRelay(PART_US + (isShort ? 0 : plain.length * BYTE_US));
    if (sliceOver(256)) yield;
    const deflated = isShort
      ? deflateRawSync(plain, { ...DEFLATING, chunkSize: AT_ONCE_BYTES })
      : yield* awaited(deflate(plain, DEFLATING), 'io');
    const { nonce, bytes } = encrypt(Buffer.from(line.key, 'base64'), deflated, line.id);
    // A copy of its own, since a pooled buffer would cross to the main thread with all its pool.
    const part = { label: { line: line.id, nonce: nonce.toString('base64'), ...place }, bytes: new Uint8Array(bytes) };
    do {
      if (this.stoppedWith) throw this.stoppedWith;
      if (!this.follows(line)) throw new SqlError(SqlState.cannotConnectNow, "the database's log has been replaced");
    } while (!(yield* awaited((this.outlet as ArchiveOutlet).send(part), 'call')));
  }
}

function* lastCommitIn(pieces: Buffer): Task<Moment | undefined> {
  let last: Moment | undefined;
  for (const reader = new ByteReader().open(spanOf(pieces)); reader.at < reader.end; ) {
    const { isLast, position, timeMs } = decodePiece(reader);
    if (isLast) last = { position, timeMs };
    if (sliceOver(2)) yield;
  }
  return last;
}

/** A data folder that was put back from a copy, or another primary, may have another commit at the same position. */
function* hasCommit({ past }: Store, { position, timeMs }: Moment): Task<boolean> {
  if (position === 0) return true;
  if (position >= past.latest.position) return position === past.latest.position && timeMs === past.latest.timeMs;
  const reader = past.read(position - 1, position);
  let last: Moment | undefined;
  for (let pieces = yield* reader.next(); pieces; pieces = yield* reader.next()) last = yield* lastCommitIn(pieces);
  return last?.timeMs === timeMs;
}
