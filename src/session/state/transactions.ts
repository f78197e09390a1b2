// Starts and ends the transactions of one session.
// 1. Every statement runs in a transaction; outside BEGIN ... COMMIT it is an implicit one that ends with the request.
// 2. However one ends, its portals are closed first, and its locks, memory and ticket are given up.
// 3. A failure frees at once the locks taken since the last savepoint, without waiting for ROLLBACK.
// 4. Once the store has been told to commit, nothing interrupts it.

import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { FINISHED, spend, type Task } from '../../base/task.ts';
import { checkDeferred } from '../../executor/write/deferred.ts';
import type { WorkBudget } from '../../governor/memory.ts';
import { withRun } from '../running/execution.ts';
import { charactersIn } from '../settings/settings.ts';
import type { SessionContext } from './state.ts';
import { type Savepoint, SessionTransaction } from './transaction.ts';

const SAVEPOINT_BYTES = 512;

export class Transactions {
  current: SessionTransaction | undefined = undefined;
  private readonly savepointMemory: WorkBudget;

  constructor(private readonly session: SessionContext) {
    this.savepointMemory = session.database.memory.budget();
  }

  open(): SessionTransaction {
    if (this.current) return this.current;
    this.current = new SessionTransaction(this.session);
    this.session.activity.transactionStarted();
    return this.current;
  }

  /** Ends the transaction whatever happens. */
  commit(transaction: SessionTransaction): Task {
    const { session } = this;
    const { stored } = transaction;
    if (stored?.deferred.pending || stored?.transaction.hasChanges) return this.commitChanges(transaction);
    // If this throws, the session is ending, which rolls it back.
    session.activity.checkAlive();
    session.portals.closeFrom(0);
    stored?.transaction.rollback();
    session.settings.commit();
    this.end();
    return FINISHED;
  }

  private *commitChanges(transaction: SessionTransaction): Task {
    const { session } = this;
    const { stored } = transaction;
    const { io } = session.database;
    let paidBytes = 0;
    try {
      session.portals.closeFrom(0);
      if (stored?.deferred.pending) {
        yield* session.activity.admit('statement');
        yield* withRun(session, transaction.openView(), [], checkDeferred);
      }
      // The commit itself can be neither paced nor cancelled, so it waits for its share of the disk here.
      if (stored && io.isLimited) paidBytes = yield* io.prepay(stored.transaction.writtenBytes);
      session.activity.checkAlive();
      transaction.stored = undefined;
      if (stored) yield* session.activity.backend.uninterruptible(stored.transaction.commit());
    } catch (error) {
      this.rollback();
      throw error;
    } finally {
      io.refund(paidBytes);
    }
    session.settings.commit();
    this.end();
  }

  rollback(): void {
    const transaction = this.current;
    if (!transaction) return;
    this.undo(transaction);
    this.end();
  }

  /** After an error. Gives the savepoint that the transaction should now be taken back to, if it has one. */
  fail(): Savepoint | undefined {
    const transaction = this.current;
    if (!transaction || transaction.state === 'failed') return undefined;
    if (transaction.state === 'implicit') this.rollback();
    else if (transaction.savepoints.length === 0) this.undo(transaction);
    transaction.state = 'failed';
    return transaction.savepoints.at(-1);
  }

  save(name: string): void {
    const { savepoints, access, modes, settingsBefore } = this.open();
    const { state: settings } = this.session.settings;
    if (savepoints.length >= LIMITS.savepoints) {
      throw overLimit('the number of open savepoints', savepoints.length + 1, LIMITS.savepoints, 'RELEASE some.');
    }
    const keepsSettings = settings !== (savepoints.at(-1)?.settings ?? settingsBefore);
    const settingsBytes = keepsSettings ? 4 * charactersIn(settings.current) + 100 * settings.current.size : 0;
    const reservedBytes = SAVEPOINT_BYTES + settingsBytes;
    this.savepointMemory.reserve(reservedBytes);
    const advisoryMark = this.session.advisoryLocks.mark();
    const marks = { mark: access.transaction.mark(), schemaMark: access.mark(), advisoryMark };
    savepoints.push({ name, ...marks, settings, modes, firstPortal: this.session.portals.nextSerial, reservedBytes });
  }

  release(name: string): void {
    const transaction = this.open();
    const index = this.indexOf(name);
    transaction.modes = transaction.savepoints[index].modes;
    this.forgetSavepointsFrom(index);
  }

  *rollbackTo(name: string): Task {
    const transaction = this.open();
    const index = this.indexOf(name);
    this.forgetSavepointsFrom(index + 1);
    yield* this.goBackTo(transaction.savepoints[index]);
    transaction.state = 'explicit';
  }

  *goBackTo(savepoint: Savepoint): Task {
    const { session } = this;
    const transaction = this.open();
    session.portals.closeFrom(savepoint.firstPortal);
    session.settings.state = savepoint.settings;
    transaction.modes = savepoint.modes;
    transaction.access.rollbackTo(savepoint.schemaMark);
    yield* session.activity.backend.uninterruptible(transaction.access.transaction.rollbackTo(savepoint.mark));
    session.advisoryLocks.rollbackTo(savepoint.advisoryMark);
  }

  private indexOf(name: string): number {
    const { savepoints } = this.open();
    const index = savepoints.findLastIndex((savepoint) => savepoint.name === name);
    spend((savepoints.length - index) >> 3);
    if (index < 0) throw new SqlError(SqlState.invalidSavepointSpecification, `savepoint "${name}" does not exist`);
    return index;
  }

  private forgetSavepointsFrom(index: number): void {
    for (const { reservedBytes } of this.open().savepoints.splice(index)) this.savepointMemory.release(reservedBytes);
  }

  private undo(transaction: SessionTransaction): void {
    this.session.portals.closeFrom(0);
    transaction.stored?.transaction.rollback();
    transaction.stored = undefined;
    this.session.advisoryLocks.rollbackTo(0);
    this.session.settings.state = transaction.settingsBefore;
  }

  private end(): void {
    this.current = undefined;
    this.session.advisoryLocks.rollbackTo(0);
    this.savepointMemory.releaseAll();
    this.session.activity.transactionEnded();
  }
}
