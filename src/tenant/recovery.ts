// Copying a database and rewinding it, on its primary's executor and at its expense.
// 1. One such job runs at a time. It keeps the store open, and gives up when the database closes or loses its primary.
// 2. A rewind is one ordinary commit, so it is atomic, reaches the replicas, and is history that can be undone.

import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { SqlError, SqlState } from '../base/errors.ts';
import { awaited, type Task } from '../base/task.ts';
import type { Mark, Store, Transaction } from '../storage/contract.ts';
import { diskError } from '../storage/disk/faults.ts';
import { scratchPath } from '../storage/history/files.ts';
import { sideHost } from '../storage/history/restore.ts';
import type { PageCache } from '../storage/pages/cache.ts';
import { openStore } from '../storage/store/open.ts';
import type { Database } from './database.ts';
import { checkMoment, earliestOnDisk, historyFolder, historySince } from './history.ts';
import { databaseDirectory } from './node.ts';
import { carryCounters } from './rewound-counters.ts';
import { summaryOf, writeSummary } from './summary.ts';

const NO_SESSION = 0;

export class Recoveries {
  /** While it is set, nobody can connect. */
  refusal: SqlError | undefined = undefined;
  private stoppedWith: SqlError | undefined = undefined;
  /** The one in which the running job began. */
  private epoch: number | undefined = undefined;
  private readonly inTurn = pLimit(1);

  constructor(
    private readonly database: Database,
    private readonly cache: PageCache,
  ) {}

  get isRunning(): boolean {
    return this.inTurn.activeCount + this.inTurn.pendingCount > 0;
  }

  /** Makes the files of a new database on this node, and gives their last commit. */
  branch(newId: string, atMs: number | undefined): Promise<Mark> {
    const { database, check } = this;
    const directory = databaseDirectory(database.node.dataDirectory, newId);
    return this.run(atMs, function* (store) {
      const tail = yield* store.past.copyTo(join(directory, 'store'), atMs, check);
      // A primary that has ended shows commits which the next one may lack.
      check();
      if (tail.position === store.log.published)
        yield* writeSummary(directory, yield* summaryOf(store, database.schemas));
      return tail;
    });
  }

  /** Gives a time at which the database was as the rewind found it. */
  rewind(atMs: number): Promise<number> {
    return this.run(atMs, (store, transaction) => this.rewindStore(store, transaction, atMs));
  }

  /** Settles once no job is left. */
  stop(error: SqlError): Promise<void> {
    this.stoppedWith = error;
    return this.inTurn(() => {});
  }

  private readonly check = (): void => {
    if (this.stoppedWith) throw this.stoppedWith;
    const { copy, name } = this.database;
    if (!copy || (copy.isServing && copy.epoch === this.epoch)) return;
    const message = `this node has stopped being the primary of database "${name}"`;
    throw new SqlError(SqlState.cannotConnectNow, message, {
      reason: 'no_primary',
      hint: 'Nothing was done. Try again.',
    });
  };

  private run<Result>(
    atMs: number | undefined,
    work: (store: Store, transaction: Transaction) => Task<Result>,
  ): Promise<Result> {
    return this.inTurn(() => this.database.governor.perform(this.job(atMs, work)));
  }

  private *job<Result>(
    atMs: number | undefined,
    work: (store: Store, transaction: Transaction) => Task<Result>,
  ): Task<Result> {
    const { database } = this;
    let store = yield* database.openStore();
    // An idle store may have been closed during any pause.
    while (store !== database.store) store = yield* database.openStore();
    const transaction = store.begin('read committed', NO_SESSION);
    this.epoch = database.copy?.epoch;
    const unpin = store.past.pin();
    try {
      if (atMs !== undefined) {
        const onDiskMs = yield* earliestOnDisk(database.directory, store.past.state);
        checkMoment(database.name, atMs, historySince(database.record, database.options, onDiskMs));
      }
      return yield* work(store, transaction);
    } catch (error) {
      throw (error as NodeJS.ErrnoException).syscall ? diskError('copy', error) : error;
    } finally {
      unpin();
      transaction.rollback();
      database.handle.usedAtMs = database.scheduler.clock.nowMs();
    }
  }

  private *rewindStore(store: Store, present: Transaction, atMs: number): Task<number> {
    const { database, check } = this;
    const directory = scratchPath(historyFolder(database.directory));
    let past: Store | undefined;
    try {
      const { position } = yield* store.past.copyTo(directory, atMs, check);
      past = yield* awaited(openStore(directory, this.cache, sideHost(database)), 'io');
      yield* this.endSessions(store);
      const transaction = past.begin('read committed', NO_SESSION);
      try {
        yield* carryCounters(store, position, present, transaction);
        yield* transaction.commit();
      } finally {
        transaction.rollback();
      }
      return yield* store.imitate(past, position, check);
    } finally {
      // The schema may be of an older format, or have keys that were computed under other rules.
      if (this.refusal) database.handle.schemas = database.handle.newSchemas();
      this.refusal = undefined;
      const closing = past ? database.governor.perform(past.close()) : Promise.resolve();
      const removing = closing.finally(() => rm(directory, { recursive: true, force: true }));
      yield* awaited(
        removing.catch((error) => database.historyFailed(error)),
        'io',
      );
    }
  }

  private *endSessions(store: Store): Task {
    const { database } = this;
    const why = `database "${database.name}" is being rewound`;
    this.refusal = new SqlError(SqlState.cannotConnectNow, why, { hint: 'Connect again in a moment.' });
    const ending = new SqlError(SqlState.adminShutdown, `terminating connection because ${why}`);
    for (const backend of [...database.backends]) backend.session.terminate(ending);
    yield* awaited(database.emptiesWithin(), 'call');
    if (store.log.isQuiet) return;
    const message = `database "${database.name}" has commits that are waiting for its replicas`;
    throw new SqlError(SqlState.cannotConnectNow, message, { reason: 'min_copies', hint: 'Nothing was done.' });
  }
}
