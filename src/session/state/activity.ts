// What a session is doing, as the governor and the monitor see it, and the ways in which that is cut short.
// 1. There is at most one job, and at most one registered statement, which begins and ends within that job.
// 2. An ended session runs and commits nothing more. It is cleaned up once its job is over, so never during a commit.

import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import type { TransactionKind } from '../../governor/admission.ts';
import type { Job } from '../../governor/job.ts';
import { clip, type Query } from '../../monitor/query.ts';
import type { Source } from '../../sql/parse/lexer.ts';
import type { NormalForm } from '../../sql/parse/normal-form.ts';
import { timestampOfUnixMs } from '../../sql/types/datetime/timestamp.ts';
import type { Backend, MonitoredSession } from '../../tenant/backend.ts';
import type { Database } from '../../tenant/database.ts';
import type { Login } from '../../tenant/login.ts';
import type { Client, Completion, StatementStatistics } from '../protocol/contract.ts';
import type { Result } from '../protocol/result.ts';
import type { Settings } from '../settings/settings.ts';
import { Deadline } from './deadline.ts';

export interface ActivityOwner extends MonitoredSession {
  readonly client: Client;
  /** Whether its transaction has begun in the store. */
  readonly isMidTransaction: boolean;
  /** Gives up everything that the session holds. */
  release(): void;
}

export class Activity {
  readonly backend: Backend;
  /** The statement in hand, to which the places in errors refer. */
  source: Source | undefined = undefined;
  /** When the client's latest message was taken up. */
  statementStartUs = 0;
  private isInTransaction = false;
  private form: string | undefined = undefined;
  private job: Job | undefined = undefined;
  private endedBy: SqlError | undefined = undefined;
  private owesTerminationNotice = false;
  private idleSinceMs: number;
  private readonly idleDeadline: Deadline;
  private readonly transactionDeadline: Deadline;

  constructor(
    private readonly database: Database,
    login: Login,
    private readonly settings: Settings,
    private readonly owner: ActivityOwner,
  ) {
    const { clock } = database.scheduler;
    this.backend = database.connect(login, owner);
    this.idleDeadline = new Deadline(clock, () =>
      this.terminate(idleTooLong(this.isInTransaction, settings, database)),
    );
    this.transactionDeadline = new Deadline(clock, () => this.terminate(transactionTooLong()));
    this.idleSinceMs = clock.nowMs();
    this.watchIdleness();
  }

  run(task: Task, done: () => void): void {
    const { database } = this;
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
    const { database, settings } = this;
    const { idleInTransactionTimeoutMs: ownMs, idleTimeoutMs } = settings.effective;
    const mostMs = database.options.max_idle_in_transaction;
    const inTransactionMs = ownMs > 0 && mostMs > 0 ? Math.min(ownMs, mostMs) : ownMs || mostMs;
    this.idleDeadline.set(this.isInTransaction ? inTransactionMs : idleTimeoutMs, this.idleSinceMs);
  }

  /** When a message from the client is taken up. */
  startRequest(): void {
    this.checkAlive();
    this.statementStartUs = timestampOfUnixMs(Date.now());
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
    else backend.beginStatement(sql, this.settings.effective.statementTimeoutMs);
  }

  complete({ command, rowCount }: Result): Completion {
    const query = this.backend.query as Query;
    this.end(this.form, rowCount ?? 0, undefined);
    const statistics = this.settings.effective.statistics ? this.statisticsOf(query) : undefined;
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
    this.isInTransaction = true;
    this.transactionDeadline.set(this.settings.effective.transactionTimeoutMs);
  }

  transactionEnded(): void {
    this.isInTransaction = false;
    this.transactionDeadline.clear();
    this.backend.endTransaction();
  }

  terminate(error: SqlError): void {
    if (this.endedBy) return;
    // A client whose commit is under way hears how that ended first.
    this.owesTerminationNotice = this.job?.isShielded ?? false;
    this.close(error);
    if (!this.owesTerminationNotice) this.owner.client.terminated(error);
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
    this.owner.release();
    this.backend.close();
    if (!this.owesTerminationNotice) return;
    this.owesTerminationNotice = false;
    this.owner.client.terminated(this.endedBy as SqlError);
  }

  private end(form: string | undefined, rowCount: number, error: SqlError | undefined): void {
    const { query } = this.backend;
    // pg_stat_activity goes on showing the statement, which must not keep a long request in memory.
    if (query && (this.source?.request.length ?? 0) > LIMITS.monitoredSqlChars) query.sql = clip(query.sql);
    this.source = undefined;
    this.backend.endStatement(form, rowCount, error);
  }

  private withStore(admission: Task): Task {
    return this.database.isReady ? admission : this.openingStore(admission);
  }

  private *openingStore(admission: Task): Task {
    yield* admission;
    yield* this.database.openStore(this.owner.isMidTransaction);
  }

  private statisticsOf(query: Query): StatementStatistics {
    const toMicrosecond = (ms: number): number => Math.round(ms * 1000) / 1000;
    const io = (count: number): number | null => (this.database.options.io_statistics ? count : null);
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

function idleTooLong(isInTransaction: boolean, settings: Settings, database: Database): SqlError {
  if (!isInTransaction) {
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
