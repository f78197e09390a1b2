// Turns transactions' writes into versions and log records.
// 1. Commits build one at a time, in order of arrival, each on the newest built version.
// 2. A commit that fails before its last piece is logged leaves nothing behind.
// 3. When a write to the log fails, so does every unpublished commit, since each rests on the one before.

import { SqlError, SqlState } from '../../base/errors.ts';
import { type Task, Wait } from '../../base/task.ts';
import type { Directory } from '../tree/directory.ts';
import { Draft } from '../tree/draft.ts';
import type { Version } from '../tree/versions.ts';
import type { Chunk, Log } from './log.ts';
import { applyChanges, ChangeWriter } from './record.ts';
import type { StoreState } from './store-state.ts';
import type { Upkeep } from './upkeep.ts';

/** What replaying a piece costs beyond its changes. */
const PIECE_COST = 128;

/** What a transaction asks to have committed. Its checks throw to refuse the commit. */
export interface Proposal {
  /** The position that was published when the transaction began. */
  readonly begunAt: number;
  readonly sizeBytes: number;
  readonly reads: { validate(base: Version): Task } | undefined;
  /** `fill` adds changes until the writer is full, and returns whether they are all in. */
  readonly changes: { fill(writer: ChangeWriter): Task<boolean> };
  /** The last check: if it passes, `after` is what the next commit builds on. */
  readonly reservation: { settle(before: Directory, after: Directory): void } | undefined;
  /** Its time is no earlier than this, whatever the clock says. */
  readonly earliestMs?: number;
}

const NOTHING: Proposal = {
  begunAt: Number.POSITIVE_INFINITY,
  sizeBytes: 0,
  reads: undefined,
  changes: {
    *fill() {
      yield;
      return true;
    },
  },
  reservation: undefined,
};

/** A clock that is further behind than this is taken to have been set right, and is believed. */
export const LONGEST_SKEW_MS = 60_000;

/** Times do not fall along the log when a clock steps back a little, or a new primary's is behind. */
function timeAfter({ timeMs }: Version): number {
  const nowMs = Date.now();
  return nowMs < timeMs && timeMs - nowMs < LONGEST_SKEW_MS ? timeMs : nowMs;
}

interface BuiltPiece {
  readonly isLast: boolean;
  readonly epoch: number;
  readonly cost: number;
}

export class Committer {
  isBuilding = false;
  private readonly queue: Wait[] = [];
  /** What replaying the commit that is being built will cost, in bytes of log. */
  private replayBytes = 0;

  constructor(
    private readonly store: StoreState,
    private readonly log: Log,
    private readonly upkeep: Upkeep,
  ) {}

  /** Returns once the commit is durable and published. */
  *commit(proposal: Proposal): Task {
    let chunk: Chunk;
    if (this.upkeep.isOverdue(proposal.sizeBytes)) yield* this.upkeep.catchUp(proposal.sizeBytes);
    const turn = this.takeTurn();
    if (turn) yield turn;
    this.replayBytes = 0;
    try {
      if (this.log.failure) yield* this.repair();
      if (proposal.begunAt < this.log.abandonedAt) this.refuseOverlap();
      if (proposal.reads) yield* proposal.reads.validate(this.store.versions.built);
      chunk = yield* this.build(proposal);
      if (this.log.isBacklogged) yield chunk.settled();
    } catch (error) {
      // A retry would meet the same conflict until the commit that won is published.
      const winner = this.log.pending?.settled();
      const { replayBytes } = this;
      this.passTurn();
      if (winner) yield winner;
      if (replayBytes > 0 && proposal !== NOTHING) yield* this.passOver(replayBytes);
      throw error;
    }
    const { replayBytes } = this;
    this.passTurn();
    yield* chunk.untilSettled();
    if (chunk.failure && chunk.state !== 'published') throw yield* this.explain(chunk, chunk.failure);
    this.upkeep.noteLogged(replayBytes);
    if (chunk.failure) throw chunk.failure;
  }

  /** A checkpoint trims the log only up to a commit, so an empty one follows the pieces of one that was refused. */
  private *passOver(loggedBytes: number): Task {
    try {
      if (!this.log.failure) yield* this.commit(NOTHING);
    } catch {
      // The caller has the first error to report, and the next commit that succeeds does as well.
    }
    this.upkeep.noteLogged(loggedBytes);
  }

  /** The transaction may have locked a row of an abandoned commit, and read what that commit replaced. */
  private refuseOverlap(): never {
    this.log.admit();
    const message = 'could not serialize access due to a concurrent commit that had to wait for copies';
    throw new SqlError(SqlState.serializationFailure, message, { hint: 'The transaction might succeed if retried.' });
  }

  private *build(proposal: Proposal): Task<Chunk> {
    const draft = new Draft(this.store.pager, this.store.versions);
    const { position } = draft;
    const { log } = this;
    const changes = new ChangeWriter(1024);
    for (let isFirst = true; ; isFirst = false) {
      const { isLast, epoch, cost } = yield* this.buildPiece(proposal, draft, changes);
      this.replayBytes += cost;
      if (isLast) this.addCounters(changes);
      const timeMs = isLast ? Math.max(timeAfter(this.store.versions.built), proposal.earliestMs ?? 0) : 0;
      const piece = { isFirst, isLast, epoch, position, timeMs, changes };
      const chunk = log.append(piece, cost, isLast ? draft.seal(timeMs) : undefined);
      this.store.pager.cache.requestFlushes();
      if (isLast) return chunk;
      if (log.isBacklogged) yield chunk.settled();
    }
  }

  private *buildPiece(proposal: Proposal, draft: Draft, changes: ChangeWriter): Task<BuiltPiece> {
    try {
      const isLast = yield* proposal.changes.fill(changes.reset());
      const cost = PIECE_COST + (yield* applyChanges(changes, draft, this.store.counters, this.upkeep));
      const epoch = this.log.admit();
      if (isLast) proposal.reservation?.settle(this.store.versions.built.directory, draft.finishTree());
      return { isLast, epoch, cost };
    } catch (error) {
      draft.abandon();
      throw error;
    }
  }

  /** Counters change outside commits, so they are logged here without being applied. */
  private addCounters(changes: ChangeWriter): void {
    const { counters } = this.store;
    if (counters.unlogged.size === 0) return;
    for (const id of counters.unlogged) changes.counter(counters, id);
    counters.unlogged.clear();
  }

  private *repair(): Task {
    for (const id of this.store.counters.values.keys()) this.store.counters.unlogged.add(id);
    yield* this.log.repair();
  }

  /** A write that failed may have reached the disk all the same; only a repair settles that it has not. */
  private *explain(chunk: Chunk, failure: SqlError): Task<SqlError> {
    const turn = this.takeTurn();
    if (turn) yield turn;
    try {
      if (this.log.failure) yield* this.repair();
      return failure;
    } catch {
      if (chunk.state === 'open') return failure;
      return new SqlError(
        SqlState.transactionResolutionUnknown,
        `the commit's outcome is unknown: ${failure.message}`,
        {
          reason: 'commit_unknown',
          hint: 'Once the disk works again, check whether the transaction took effect before repeating it.',
        },
      );
    } finally {
      this.passTurn();
    }
  }

  private takeTurn(): Wait | undefined {
    if (!this.isBuilding) {
      this.isBuilding = true;
      return undefined;
    }
    const wait = new Wait('commit');
    this.queue.push(wait);
    return wait;
  }

  private passTurn(): void {
    const next = this.queue.shift();
    if (next) next.wake();
    else this.isBuilding = false;
  }
}
