// Starts and ends the transactions of one session.
// 1. Every statement runs in a transaction; outside BEGIN ... COMMIT it is an implicit one that ends with the request.
// 2. However one ends, its portals are closed first, and its locks, memory and ticket are given up.
// 3. A failure frees at once the locks taken since the last savepoint, without waiting for ROLLBACK.

import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { spend, type Task } from '../../base/task.ts';
import type { SessionTemporaries } from '../../executor/schema/session-temporaries.ts';
import type { TransactionSchema } from '../../executor/schema/transaction-schema.ts';
import type { SequenceHost } from '../../executor/write/sequences.ts';
import type { WorkBudget } from '../../governor/memory.ts';
import { charactersIn, type Settings } from '../settings/settings.ts';
import type { Activity } from './activity.ts';
import type { AdvisoryLocks } from './advisory-locks.ts';
import type { Channels } from './channels.ts';
import type { Portals } from './portals.ts';
import { type Savepoint, SessionTransaction } from './transaction.ts';

const SAVEPOINT_BYTES = 512;

export class Transactions implements SequenceHost {
  current: SessionTransaction | undefined = undefined;
  private readonly savepointMemory: WorkBudget;

  constructor(
    private readonly activity: Activity,
    private readonly settings: Settings,
    private readonly portals: Portals,
    private readonly advisoryLocks: AdvisoryLocks,
    private readonly temporaries: SessionTemporaries,
    private readonly channels: Channels,
  ) {
    this.savepointMemory = activity.backend.database.memory.budget();
  }

  get readOnly(): boolean {
    return this.open().readOnly;
  }

  get schemaAccess(): TransactionSchema {
    return this.open().access;
  }

  open(): SessionTransaction {
    if (this.current) return this.current;
    this.current = new SessionTransaction(
      this.activity.backend,
      this.activity.statementStartUs,
      this.settings.state,
      this.temporaries,
    );
    this.activity.transactionStarted();
    return this.current;
  }

  /** Once the store has committed, or had nothing to commit. */
  committed(): void {
    this.activity.backend.database.totals.commits++;
    this.settings.commit();
    this.portals.committed();
    this.channels.commit();
    this.end();
  }

  rollback(): void {
    const transaction = this.current;
    if (!transaction) return;
    this.activity.backend.database.totals.rollbacks++;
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
    const { state: settings } = this.settings;
    if (savepoints.length >= LIMITS.savepoints) {
      throw overLimit('the number of open savepoints', savepoints.length + 1, LIMITS.savepoints, 'RELEASE some.');
    }
    const keepsSettings = settings !== (savepoints.at(-1)?.settings ?? settingsBefore);
    const settingsBytes = keepsSettings ? 4 * charactersIn(settings.current) + 100 * settings.current.size : 0;
    const reservedBytes = SAVEPOINT_BYTES + settingsBytes;
    this.savepointMemory.reserve(reservedBytes);
    const advisoryMark = this.advisoryLocks.mark();
    const marks = {
      mark: access.transaction.mark(),
      schemaMark: access.mark(),
      advisoryMark,
      channelsMark: this.channels.mark(),
    };
    savepoints.push({ name, ...marks, settings, modes, firstPortal: this.portals.nextSerial, reservedBytes });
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
    const transaction = this.open();
    this.portals.closeFrom(savepoint.firstPortal);
    this.channels.rollbackTo(savepoint.channelsMark);
    this.settings.state = savepoint.settings;
    transaction.modes = savepoint.modes;
    transaction.access.rollbackTo(savepoint.schemaMark);
    yield* this.activity.backend.uninterruptible(transaction.access.transaction.rollbackTo(savepoint.mark));
    this.advisoryLocks.rollbackTo(savepoint.advisoryMark);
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
    this.portals.closeFrom(0);
    this.portals.mustHold = false;
    this.channels.rollback();
    transaction.stored?.transaction.rollback();
    transaction.stored = undefined;
    this.advisoryLocks.rollbackTo(0);
    this.settings.state = transaction.settingsBefore;
  }

  private end(): void {
    this.current = undefined;
    this.advisoryLocks.rollbackTo(0);
    this.temporaries.settle();
    this.savepointMemory.releaseAll();
    this.activity.transactionEnded();
  }
}
