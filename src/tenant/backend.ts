// A session as the governor and the monitor see it. The session calls, from inside its job:
//
//   beginStatement   on arrival, so that a queued statement can be seen and killed
//   admit            before any statement but COMMIT, ROLLBACK and KILL (`admitSystem` if it reads only `sys`)
//   admitWriter      at a BEGIN that is not read-only, and before any write
//   uninterruptible  around a commit
//   endTransaction   after a commit or rollback; from anywhere, and again
//   endStatement     however the statement ended
//
// 1. A transaction is admitted once. Its later statements are only paced, and may run in other jobs.
// 2. A cancellation reaches the statement that it was meant for, or none.

import { type Notice, SqlError, SqlState } from '../base/errors.ts';
import { awaited, FINISHED, pause, type Task, type Wait } from '../base/task.ts';
import type { SessionTemporaries } from '../executor/schema/session-temporaries.ts';
import type { Ticket, TransactionKind } from '../governor/admission.ts';
import type { Governor } from '../governor/governor.ts';
import type { Job, JobEnd, JobWatcher } from '../governor/job.ts';
import type { LagThrottler } from '../governor/lag-throttler.ts';
import { overStatementCpu } from '../governor/quotas.ts';
import type { Scheduler } from '../governor/scheduler.ts';
import { originOf } from '../monitor/events.ts';
import type { QueryNumbers } from '../monitor/numbers.ts';
import { type Outcome, Query } from '../monitor/query.ts';
import type { IoCounters } from '../storage/contract.ts';
import type { Database } from './database.ts';
import type { Login } from './login.ts';

/**
 * What finds and ends the cause of a block must not wait behind its retries. A request is paced before it is parsed, so
 * this is a guess. A wrong one changes only the order in which requests are paid for.
 */
const NEEDS_NO_ADMISSION = /\bsys"?\.|\bkill\s/i;
const PEEKED_LENGTH = 2048;

/** Read only when a view or a signal asks. */
export interface MonitoredSession {
  readonly temporaries?: Pick<SessionTemporaries, 'objects'>;
  readonly applicationName: string;
  readonly label: string;
  readonly status: 'idle' | 'active' | 'failed';
  readonly client: { notice(notice: Notice): void; readonly isOneRequest?: boolean; peek?(length: number): string };
  readonly advisoryLocks?: { keys(): string[] };
  /** Called after each change to the database's options. */
  optionsChanged(): void;
  /** Must lead to `Backend.close`. */
  terminate(error: SqlError): void;
}

/** What all the backends of an executor share. */
export interface BackendServices {
  readonly queryNumbers: QueryNumbers;
  /** Runs administrators' backups and checks, which together get the share of one database. */
  readonly inspections: Governor;
  /** No new transaction is admitted. */
  readonly isDraining: boolean;
}

/** Work that was done for a statement outside its own job. */
export interface Usage extends Pick<IoCounters, 'logicalReads' | 'physicalReads'> {
  cpuUs: number;
}

export class Backend implements JobWatcher {
  query: Query | undefined = undefined;
  /** The job in which `query` runs. */
  job: Job | undefined = undefined;
  /** By the monotonic clock. */
  transactionStartedAtMs: number | undefined = undefined;
  readonly connectedAtMs: number;
  /** The statement that ended last. */
  lastQuery: Query | undefined = undefined;
  /** Whether the running statement is charged to the node. */
  isInspecting = false;
  private readonly scheduler: Scheduler;
  private committingJob: Job | undefined = undefined;
  private ticket: Ticket | undefined = undefined;
  /** The lag throttler that has let this transaction write, and must be told when it ends. */
  private throttler: LagThrottler | undefined = undefined;
  private cancelTimeout: (() => void) | undefined = undefined;
  /** The reasons that the running statement has been warned of. */
  private warned: Set<string> | undefined = undefined;
  private wasRefused = false;
  private request: Job | undefined = undefined;
  /** For the first statement of a request that was still waiting to be read. */
  private earlyCancellation: SqlError | undefined = undefined;
  private startCpuUs = 0;
  private pausedAtMs = 0;
  // The store's totals when the statement last began to run.
  private logicalReads = 0;
  private physicalReads = 0;
  private pageWrites = 0;

  constructor(
    readonly database: Database,
    readonly login: Login,
    readonly session: MonitoredSession,
    private readonly services: BackendServices,
  ) {
    this.scheduler = database.scheduler;
    this.connectedAtMs = this.scheduler.clock.nowMs();
    database.totals.sessions++;
  }

  /** Runs a request. It is paced before it is read, so by what is known of the session. */
  spawn(task: Task, onEnd: JobEnd): Job {
    const job = this.database.spawn(task, (error) => {
      this.wasRefused = job.standing === 'refused';
      this.request = this.earlyCancellation = undefined;
      onEnd(error);
      this.database.sessionProgress.notify();
    });
    this.request = job;
    job.ticket = this.ticket;
    const { client } = this.session;
    // A session for one request has no past, and may well be a retry.
    if (this.wasRefused || client.isOneRequest) {
      job.standing = 'refused';
      job.goesFirst = NEEDS_NO_ADMISSION.test(client.peek?.(PEEKED_LENGTH) ?? '');
    }
    return job;
  }

  /** `timeoutMs` is statement_timeout, with 0 for none. */
  beginStatement(sql: string, timeoutMs: number): Query {
    const { scheduler } = this;
    const nowMs = scheduler.clock.nowMs();
    const job = scheduler.current;
    this.query = new Query(this.services.queryNumbers.next(), sql, nowMs);
    this.job = job;
    this.database.handle.usedAtMs = nowMs;
    job.watcher = this;
    this.startCpuUs = scheduler.unbilledUs(nowMs) + job.cpuUs;
    this.markIo();
    const cancellation = this.earlyCancellation;
    this.earlyCancellation = undefined;
    if (cancellation) throw cancellation;
    if (timeoutMs > 0) this.cancelTimeout = scheduler.clock.after(timeoutMs, () => job.interrupt(timedOut()));
    return this.query;
  }

  /** Says which statement of a routine is running, and gives the one that was. */
  showNested(sql: string | undefined): string | undefined {
    const { query } = this;
    const before = query?.nestedSql;
    if (query) query.nestedSql = sql;
    return before;
  }

  /** Whether the running statement has been cancelled, which no routine's handler may catch. */
  get isInterrupted(): boolean {
    return this.scheduler.current.wasInterrupted;
  }

  /** May wait, or throw a refusal. `kind` counts only if this starts a transaction: `block` for BEGIN. */
  admit(kind: TransactionKind): Task {
    return this.hasMonthlyLimit ? this.admitWithinMonth(kind) : this.admitAtRate(kind);
  }

  private get hasMonthlyLimit(): boolean {
    return this.database.monthly.isLimited && !this.login.isAdministrator;
  }

  private *admitWithinMonth(kind: TransactionKind): Task {
    const asking = this.database.monthly.refresh();
    if (asking) yield* awaited(asking, 'call');
    const refusal = this.monthlyRefusal();
    if (!refusal) return yield* this.admitAtRate(kind);
    if (!this.ticket) this.scheduler.current.standing = 'refused';
    throw refusal;
  }

  private monthlyRefusal(): SqlError | undefined {
    const refusal = this.database.monthly.refusal();
    if (!refusal || !this.database.options.dry_run) return refusal;
    this.warn(refusal.fields.reason as string, () => refusal);
    return undefined;
  }

  private admitAtRate(kind: TransactionKind): Task {
    const { governor } = this.database;
    const job = this.scheduler.current;
    if (this.ticket) return governor.proceed(job, this.ticket) ? pause() : FINISHED;
    if (this.services.isDraining) throw shuttingDown();
    const ticket = governor.request(kind);
    const admission = governor.admit(job, ticket);
    if (admission !== FINISHED) return this.startAfter(admission, ticket);
    this.startTransaction(ticket);
    return FINISHED;
  }

  /** Whether the option `access` forbids this session to write. */
  get isHeldToReading(): boolean {
    return this.database.options.access !== 'read_write' && !this.login.isAdministrator;
  }

  /** May throw the `replication_lag` refusal, but not for a transaction that has passed before. */
  admitWriter(): void {
    const { copy, options } = this.database;
    const throttler = copy?.throttler;
    if (!throttler || this.throttler) return;
    const refusal = throttler.refusal(this.scheduler.clock.nowMs());
    if (refusal && !options.dry_run) throw refusal;
    if (refusal) this.warn('replication_lag', () => refusal);
    throttler.reserve();
    this.throttler = throttler;
  }

  /** Never refuses. A transaction that goes on to other work must then be admitted as usual. */
  *admitSystem(): Task {
    if (this.database.governor.proceedOnSpare(this.scheduler.current)) yield;
  }

  /** A backup or a check of a throttled database must end, and must not leave it in debt. So the node pays. */
  *admitInspection(): Task {
    if (!this.login.isAdministrator) return yield* this.admit('statement');
    this.isInspecting = true;
    this.services.inspections.takeOver(this.scheduler.current);
  }

  /** Runs the task unpaced. A cancellation that comes meanwhile is dropped, and `Job.cancel` waits for the end. */
  uninterruptible<Result>(task: Task<Result>): Task<Result> {
    this.committingJob = this.scheduler.current;
    return this.committingJob.uninterruptible(task);
  }

  /** For a commit or rollback in the middle of a statement: a cancellation that comes meanwhile waits for its end. */
  *postponingCancellation(task: Task): Task {
    const job = this.scheduler.current;
    job.postponesInterruptions = true;
    try {
      yield* task;
    } finally {
      job.postponesInterruptions = false;
    }
    if (job.isDoomed) yield;
  }

  /** Whether the request in hand has begun a commit, of which the client may not have heard. */
  get mayHaveCommitted(): boolean {
    return this.committingJob !== undefined && this.committingJob.state !== 'done';
  }

  /** Whether ending the session now would cut something short. */
  get isAtWork(): boolean {
    return this.query !== undefined || this.ticket !== undefined || this.mayHaveCommitted;
  }

  endTransaction(): void {
    if (this.ticket) this.database.governor.finish(this.ticket);
    this.throttler?.settle();
    this.ticket = this.throttler = undefined;
    this.transactionStartedAtMs = undefined;
  }

  /** Completes the Query's figures. Without a normal form, as for a Parse that succeeded, nothing is recorded. */
  endStatement(form: string | undefined, rows: number, error?: SqlError): void {
    const { query, job, database } = this;
    // An error is counted even without a running statement, since the commit at a Sync can be refused too.
    if (error) database.noteRefusal(error, this.login, query?.number);
    if (error) database.copy?.noteFailure(error);
    if (error?.code === SqlState.deadlockDetected) database.totals.deadlocks++;
    if (!query || !job) return;
    const nowMs = this.scheduler.clock.nowMs();
    query.timeMs = nowMs - query.startedAtMs;
    query.cpuUs = Math.max(0, this.scheduler.unbilledUs(nowMs) + job.cpuUs - this.startCpuUs);
    this.countIo(query);
    this.release(job);
    this.lastQuery = query;
    if (form === undefined) return;
    database.statistics.record(form, query, outcomeOf(error), rows, nowMs, this.login.isAdministrator);
    database.latency.observe(query.timeMs);
  }

  /** Ends the running statement with 57014, unless it is committing. */
  cancel(hint?: string): void {
    const message = 'canceling statement due to user request';
    const error = new SqlError(SqlState.queryCanceled, message, { reason: 'killed', hint });
    if (this.job) this.job.interrupt(error);
    else if (this.request?.cpuUs === 0) this.earlyCancellation = error;
  }

  /** In a dry run: tells the client and the event log of a refusal that was not made, once for each statement. */
  warn(reason: string, refusal: () => SqlError): void {
    if (!this.query || this.warned?.has(reason)) return;
    this.warned = (this.warned ?? new Set()).add(reason);
    const { message: cause, fields } = refusal();
    const message = `dry run: ${cause}`;
    this.database.events.add({ reason, message, ...originOf(this.login), queryNumber: this.query.number });
    this.session.client.notice({ ...fields, severity: 'WARNING', code: SqlState.warning, message });
  }

  /** Counts work that other jobs, threads or nodes have done for the running statement. */
  addUsage({ cpuUs, logicalReads, physicalReads }: Usage): void {
    const { query, job } = this;
    if (!query || !job) return;
    this.startCpuUs -= cpuUs;
    query.cpuUs += cpuUs;
    query.logicalReads += logicalReads;
    query.physicalReads += physicalReads;
    this.limitCpu(query.cpuUs, job);
  }

  /** Once the session's transaction has ended. May be called again. */
  close(): void {
    if (this.job) this.release(this.job);
    this.endTransaction();
    this.database.disconnect(this);
  }

  paused(nowMs: number): void {
    if (!this.query || !this.job) return;
    this.pausedAtMs = nowMs;
    this.query.cpuUs = Math.max(0, this.job.cpuUs - this.startCpuUs);
    this.countIo(this.query);
    this.limitCpu(this.query.cpuUs, this.job);
    const refusal = this.hasMonthlyLimit && this.job.standing === 'admitted' && this.monthlyRefusal();
    if (refusal) this.job.interrupt(refusal);
  }

  resumed(wait: Wait | undefined, readyAtMs: number, nowMs: number): void {
    if (wait) this.query?.addWait(wait.reason, readyAtMs - this.pausedAtMs);
    this.query?.addWait('cpu', nowMs - readyAtMs);
    this.markIo();
  }

  private *startAfter(admission: Task, ticket: Ticket): Task {
    yield* admission;
    this.startTransaction(ticket);
  }

  private startTransaction(ticket: Ticket): void {
    this.ticket = ticket;
    this.transactionStartedAtMs = this.query?.startedAtMs ?? this.scheduler.clock.nowMs();
  }

  private limitCpu(cpuUs: number, job: Job): void {
    const { max_statement_cpu: limitMs, dry_run } = this.database.options;
    if (limitMs === 0 || cpuUs <= limitMs * 1000 || job.standing === 'between' || job.standing === 'refused') return;
    const refusal = (): SqlError => overStatementCpu(cpuUs, limitMs);
    if (dry_run) this.warn('max_statement_cpu', refusal);
    else job.interrupt(refusal());
  }

  private release(job: Job): void {
    this.cancelTimeout?.();
    if (this.isInspecting) this.database.governor.takeOver(job);
    this.isInspecting = false;
    job.withdrawInterruption();
    job.watcher = undefined;
    if (job.standing !== 'refused') job.standing = 'between';
    this.query = this.job = this.cancelTimeout = this.warned = undefined;
  }

  private markIo(): void {
    const io = this.database.store?.io;
    if (!io) return;
    this.logicalReads = io.logicalReads;
    this.physicalReads = io.physicalReads;
    this.pageWrites = io.pageWrites;
  }

  private countIo(query: Query): void {
    const io = this.database.store?.io;
    if (!io) return;
    query.logicalReads += io.logicalReads - this.logicalReads;
    query.physicalReads += io.physicalReads - this.physicalReads;
    query.pageWrites += io.pageWrites - this.pageWrites;
  }
}

export function shuttingDown(): SqlError {
  return new SqlError(SqlState.cannotConnectNow, 'the node is shutting down');
}

export function terminated(): SqlError {
  return new SqlError(SqlState.adminShutdown, 'terminating connection due to administrator command');
}

function timedOut(): SqlError {
  const message = 'canceling statement due to statement timeout';
  return new SqlError(SqlState.queryCanceled, message, { reason: 'statement_timeout' });
}

function outcomeOf(error: SqlError | undefined): Outcome {
  if (!error) return 'success';
  return error.code === SqlState.queryCanceled || error.code === SqlState.adminShutdown ? 'cancellation' : 'failure';
}
