// What a session is doing, as the governor and the monitor see it, and the ways in which that is cut short.
// 1. There is at most one job, and at most one registered statement, which begins and ends within that job.
// 2. An ended session runs and commits nothing more. It is cleaned up once its job is over, so never during a commit.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { TransactionKind } from '../../governor/admission.ts';
import type { Job } from '../../governor/job.ts';
import type { Query } from '../../monitor/query.ts';
import type { Source } from '../../sql/parse/lexer.ts';
import type { NormalForm } from '../../sql/parse/normal-form.ts';
import type { Backend } from '../../tenant/backend.ts';
import type { Completion, StatementStatistics } from '../protocol/contract.ts';
import type { Result } from '../protocol/result.ts';
import { Deadline } from './deadline.ts';
import type { SessionContext } from './state.ts';

export class Activity {
  readonly backend: Backend;
  /** The statement in hand, to which the places in errors refer. */
  source: Source | undefined = undefined;
  private form: string | undefined = undefined;
  private job: Job | undefined = undefined;
  private endedBy: SqlError | undefined = undefined;
  private owesFarewell = false;
  private idleSinceMs: number;
  private readonly idleDeadline: Deadline;
  private readonly transactionDeadline: Deadline;

  constructor(private readonly session: SessionContext) {
    const { database, login } = session;
    const { clock } = database.scheduler;
    this.backend = database.connect(login, session);
    this.idleDeadline = new Deadline(clock, () => this.terminate(idleTooLong(session)));
    this.transactionDeadline = new Deadline(clock, () => this.terminate(transactionTooLong()));
    this.idleSinceMs = clock.nowMs();
    this.watchIdleness();
  }

  run(task: Task, done: () => void): void {
    const { database } = this.session;
    this.idleDeadline.clear();
    this.job = this.backend.spawn(task, (error) => {
      this.job = undefined;
      if (error !== undefined && error !== this.endedBy) {
        database.logError(error, 'the task of a session failed');
        this.terminate(SqlError.from(error));
      }
      this.idleSinceMs = database.scheduler.clock.nowMs();
      if (this.endedBy) this.cleanUp();
      else this.watchIdleness();
      done();
    });
    if (this.endedBy) this.job.cancel(this.endedBy);
  }

  /** Sets the time at which the session, if it is idle, will have been so for too long. */
  watchIdleness(): void {
    if (this.job || this.endedBy) return;
    const { database, settings, transactions } = this.session;
    const { idleInTransactionTimeoutMs: ownMs, idleTimeoutMs } = settings.effective;
    const mostMs = database.options.max_idle_in_transaction;
    const inTransactionMs = ownMs > 0 && mostMs > 0 ? Math.min(ownMs, mostMs) : ownMs || mostMs;
    this.idleDeadline.set(transactions.current ? inTransactionMs : idleTimeoutMs, this.idleSinceMs);
  }

  checkAlive(): void {
    if (this.endedBy) throw this.endedBy;
  }

  /** Registers a statement, or says more exactly what the registered one is. */
  begin(form: NormalForm, source: Source | undefined): void {
    const { backend } = this;
    const sql = source && !form.mayHoldPassword ? source.text : form.text;
    this.checkAlive();
    this.source = source;
    this.form = form.text;
    if (backend.query) backend.query.sql = sql;
    else backend.beginStatement(sql, this.session.settings.effective.statementTimeoutMs);
  }

  complete({ command, rowCount }: Result): Completion {
    const query = this.backend.query as Query;
    this.end(this.form, rowCount ?? 0, undefined);
    const statistics = this.session.settings.effective.statistics ? this.statisticsOf(query) : undefined;
    return { command, rowCount, queryNumber: query.number, statistics };
  }

  /** For work that is only part of an execution, such as a Parse. */
  forget(): void {
    this.end(undefined, 0, undefined);
  }

  fail(error: SqlError): void {
    this.end(this.form, 0, error);
  }

  /** Waits for a transaction's turn, or paces one that has had it. The store is open afterwards. */
  admit(kind: TransactionKind): Task {
    return this.withStore(this.backend.admit(kind));
  }

  admitSystem(): Task {
    return this.withStore(this.backend.admitSystem());
  }

  admitInspection(): Task {
    return this.withStore(this.backend.admitInspection());
  }

  transactionStarted(): void {
    this.transactionDeadline.set(this.session.settings.effective.transactionTimeoutMs);
  }

  transactionEnded(): void {
    this.transactionDeadline.clear();
    this.backend.endTransaction();
  }

  terminate(error: SqlError): void {
    if (this.endedBy) return;
    // A client whose commit is under way hears how that ended first.
    this.owesFarewell = this.job?.isShielded ?? false;
    this.close(error);
    if (!this.owesFarewell) this.session.client.terminated(error);
  }

  close(error: SqlError): void {
    if (this.endedBy) return;
    this.endedBy = error;
    if (this.job) this.job.cancel(error);
    else this.cleanUp();
  }

  private cleanUp(): void {
    this.idleDeadline.close();
    this.transactionDeadline.close();
    this.session.release();
    this.backend.close();
    if (!this.owesFarewell) return;
    this.owesFarewell = false;
    this.session.client.terminated(this.endedBy as SqlError);
  }

  private end(form: string | undefined, rowCount: number, error: SqlError | undefined): void {
    this.source = undefined;
    this.backend.endStatement(form, rowCount, error);
  }

  private withStore(admission: Task): Task {
    return this.session.database.isReady ? admission : this.openingStore(admission);
  }

  private *openingStore(admission: Task): Task {
    yield* admission;
    const { database, transactions } = this.session;
    yield* database.openStore(transactions.current?.stored !== undefined);
  }

  private statisticsOf(query: Query): StatementStatistics {
    const toMicrosecond = (ms: number): number => Math.round(ms * 1000) / 1000;
    const io = (count: number): number | null => (this.session.database.options.io_statistics ? count : null);
    return {
      timeMs: toMicrosecond(query.timeMs),
      cpuUs: Math.round(query.cpuUs),
      waitCpuMs: toMicrosecond(query.waitCpuMs),
      waitLockMs: toMicrosecond(query.waitLockMs),
      waitLagMs: toMicrosecond(query.waitLagMs),
      logicalReads: io(query.logicalReads),
      physicalReads: io(query.physicalReads),
      pageWrites: io(query.pageWrites),
    };
  }
}

function idleTooLong({ transactions, settings, database }: SessionContext): SqlError {
  if (!transactions.current) {
    return new SqlError(SqlState.idleSessionTimeout, 'terminating connection due to idle-session timeout');
  }
  const mostMs = database.options.max_idle_in_transaction;
  const ownMs = settings.effective.idleInTransactionTimeoutMs;
  const hint = `The database's max_idle_in_transaction is ${mostMs} ms. Commit or roll back sooner.`;
  const fields = mostMs > 0 && (ownMs === 0 || mostMs < ownMs) ? { hint } : {};
  const message = 'terminating connection due to idle-in-transaction timeout';
  return new SqlError(SqlState.idleInTransactionSessionTimeout, message, fields);
}

function transactionTooLong(): SqlError {
  return new SqlError(SqlState.transactionTimeout, 'terminating connection due to transaction timeout');
}
