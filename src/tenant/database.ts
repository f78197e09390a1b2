// One database, on the executor that owns it: its store, its limits and its sessions.
// 1. Once closing has begun nobody can connect, and the store closes only after the last session has.

import { setTimeout as sleep } from 'node:timers/promises';
import { without } from '../base/churn.ts';
import { Condition } from '../base/condition.ts';
import type { RefusalReason, SqlError } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import { awaited, type Task } from '../base/task.ts';
import { type Catalog, type DatabaseRecord, SYSTEM_DATABASE } from '../catalog/databases.ts';
import type { SchemaCache } from '../executor/schema/cache.ts';
import type { TempPool } from '../executor/temp/pool.ts';
import { TempSpace } from '../executor/temp/space.ts';
import type { AdmissionState } from '../governor/admission.ts';
import { Governor, type GovernorHandoff, type GovernorObserver } from '../governor/governor.ts';
import { IoAccount, type IoHandoff } from '../governor/io.ts';
import type { Job, JobEnd } from '../governor/job.ts';
import { type MemoryPool, type WorkBudget, WorkMemory } from '../governor/memory.ts';
import { type Options, resolveOptions, type StoredOptions } from '../governor/options.ts';
import { checkConnections, fits, overOpenTransactions, overQuota, suspended } from '../governor/quotas.ts';
import type { Scheduler } from '../governor/scheduler.ts';
import { type Event, EventLog, originOf } from '../monitor/events.ts';
import { Latency } from '../monitor/latency.ts';
import { StatementStatistics, type StatisticsHandoff, type StatisticsRoom } from '../monitor/statistics.ts';
import { parseRestrictions, type Restriction } from '../sql/strict/restrictions.ts';
import {
  type CommitGate,
  PAGE_BYTES,
  type PageUsage,
  type Residence,
  type Store,
  type StoreHost,
  type TemporaryStore,
} from '../storage/contract.ts';
import type { HistoryPolicy } from '../storage/past.ts';
import { type ArchiveOutlet, Archiving } from './archiving.ts';
import { Backend, type BackendServices, type MonitoredSession, terminated } from './backend.ts';
import type { Billing } from './billing.ts';
import { FolderSize } from './folder-size.ts';
import { historyPolicyOf } from './history.ts';
import { isReserved, type Login } from './login.ts';
import { MonthlyUsage } from './monthly-usage.ts';
import { databaseDirectory, type NodeShare } from './node.ts';
import { Notifications } from './notifications.ts';
import { Recoveries } from './recovery.ts';
import type { DatabaseCopy, Replication } from './replication.ts';
import { type MigrateSchema, SchemaMigration } from './schema-migration.ts';
import { StoreHandle, type StoreServices } from './store-handle.ts';
import { openTemporaryStore } from './temporary-store.ts';

/** Counters run from when the database was opened. */
export interface DatabaseMetrics extends PageUsage {
  readonly name: string;
  readonly state: AdmissionState;
  readonly cpuUs: number;
  readonly cpuDebtUs: number;
  readonly queued: number;
  readonly throttledMs: number;
  readonly transactions: number;
  readonly sessions: number;
  readonly workMemoryBytes: number;
  /** Of the slowest copy that follows. Absent unless this is the primary and has such a copy. */
  readonly lagMs?: number;
  readonly tempBytes: number;
  readonly diskBytes: number;
  readonly options: Pick<Options, 'memory_quota' | 'disk_quota'>;
  /** By reason. */
  readonly refusals: Readonly<Record<string, number>>;
  /** One count for each of `LATENCY_BOUNDS_MS`, and one for the rest. */
  readonly latency: Pick<Latency, 'counts' | 'sumMs'>;
}

/** What level's threads are likely to spend on a synced write, and on each byte with its compactions. */
const WRITE_US = 150;
const WRITTEN_BYTE_US = 0.012;

/** How long a write waits for history to be deleted. */
const MAKING_ROOM_MS = 3000;

/** The reasons that tell how a statement ended, and not that Stint turned it down. */
const ENDINGS = new Set<RefusalReason>(['killed', 'statement_timeout', 'commit_unknown']);

/** What a database takes with it to another executor. */
export interface Handoff extends Pick<DatabaseMetrics, 'refusals' | 'latency'> {
  readonly record: DatabaseRecord;
  readonly governor: GovernorHandoff;
  readonly io: IoHandoff;
  readonly statistics: StatisticsHandoff;
  readonly events: readonly Event[];
  readonly bytesOut: number;
}

/** What the databases of one executor share. */
export interface DatabaseServices extends BackendServices, StoreServices {
  readonly node: NodeShare;
  readonly scheduler: Scheduler;
  readonly memory: MemoryPool;
  readonly temp: TempPool;
  readonly catalog: Pick<Catalog, 'makeRoom'>;
  readonly statisticsRoom: StatisticsRoom;
  /** What ALTER SYSTEM has set. */
  readonly settings: StoredOptions;
  readonly replication: Replication | undefined;
  readonly usage: { watch(database: Database): void; enter(): unknown };
  readonly billing: Billing;
  readonly archive: ArchiveOutlet | undefined;
  readonly migrateSchema: MigrateSchema;
  /** For bugs, and failures that no client is waiting to hear of. */
  readonly logError: (error: unknown, message: string) => void;
}

export class Database implements StoreHost, GovernorObserver {
  readonly node: NodeShare;
  readonly scheduler: Scheduler;
  readonly logError: DatabaseServices['logError'];
  readonly isSystem: boolean;
  readonly directory: string;
  readonly governor: Governor;
  readonly io: IoAccount;
  readonly memory: WorkMemory;
  readonly temp: TempSpace;
  /** The uncommitted writes and locks of all its transactions. */
  readonly transactionMemory: WorkMemory;
  /** Absent on a lone node, and for the system database. */
  readonly copy: DatabaseCopy | undefined;
  readonly handle: StoreHandle;
  readonly migration: SchemaMigration;
  readonly recoveries: Recoveries;
  readonly monthly: MonthlyUsage;
  /** What it has sent to its clients. */
  bytesOut = 0;
  readonly archiving: Archiving;
  backends = new Set<Backend>();
  readonly statistics: StatementStatistics;
  readonly events = new EventLog();
  readonly notifications = new Notifications(this);
  readonly latency = new Latency();
  readonly refusals: Record<string, number> = {};
  /** For pg_stat_database. They start again on each executor. */
  readonly totals = { sinceUnixMs: Date.now(), commits: 0, rollbacks: 0, deadlocks: 0, sessions: 0 };
  /** Notified when a session finishes a request or leaves. */
  readonly sessionProgress = new Condition();
  /** Notified when a replica has applied commits. */
  readonly replicaProgress = new Condition();
  options: Options;
  restrictions: readonly Restriction[] = [];
  /** Whether it has used CPU that the usage history has yet to hear of. */
  isActive = false;
  private readonly folder: FolderSize;
  /** Dropped or moved. A door's last bill may still be being paid here. */
  private hasLeft = false;
  private closedWith: SqlError | undefined = undefined;

  constructor(
    private readonly services: DatabaseServices,
    public record: DatabaseRecord,
  ) {
    this.node = services.node;
    this.scheduler = services.scheduler;
    this.logError = services.logError;
    this.handle = new StoreHandle(this, services);
    this.migration = new SchemaMigration(this, services);
    this.recoveries = new Recoveries(this, services.cache);
    this.monthly = new MonthlyUsage(this, services);
    this.archiving = new Archiving(this, services.archive);
    this.memory = new WorkMemory(services.memory);
    this.transactionMemory = new WorkMemory(services.memory, (bytes) =>
      overOpenTransactions(bytes, this.options.max_transaction_size),
    );
    this.isSystem = record.name === SYSTEM_DATABASE;
    this.directory = databaseDirectory(services.node.dataDirectory, record.id);
    this.governor = new Governor(services.scheduler, this);
    this.io = new IoAccount(services.scheduler, this.governor, (refusal) => this.warn('io_rate', refusal));
    this.temp = new TempSpace(services.temp, this.io, (bytes) => this.checkQuota('temp_quota', bytes));
    this.folder = new FolderSize(this.directory);
    this.options = optionsOf(record, this.services.settings);
    this.statistics = new StatementStatistics(this.options, services.statisticsRoom);
    this.configure(record);
    this.copy = this.isSystem ? undefined : services.replication?.copyOf(this);
  }

  get name(): string {
    return this.record.name;
  }

  /** Undefined until `openStore` has run. It stays open while a session has a statement or a transaction. */
  get store(): Store | undefined {
    return this.handle.current;
  }

  get gate(): CommitGate | undefined {
    return this.copy;
  }

  /** Whether a statement may run without `openStore`. */
  get isReady(): boolean {
    return this.store !== undefined && this.migration.isSettled && (this.copy?.isServing ?? true);
  }

  get schemas(): SchemaCache {
    return this.handle.schemas;
  }

  /** Takes effect at once, on running and queued work too. */
  configure(record: DatabaseRecord): void {
    this.record = record;
    const before = this.options;
    this.options = optionsOf(record, this.services.settings);
    const { history_retention, history_quota } = this.options;
    if (history_retention !== before.history_retention || history_quota !== before.history_quota)
      this.store?.past.review();
    this.restrictions = parseRestrictions(this.options.strict_mode);
    this.governor.configure(this.options);
    this.io.configure(this.options);
    this.memory.limitBytes = this.options.work_memory;
    this.transactionMemory.limitBytes = LIMITS.largestTransactions * this.options.max_transaction_size;
    this.statistics.configure(this.options);
    for (const { session, login } of [...this.backends]) {
      if (this.shutsOut(login)) session.terminate(suspended(this.name));
      else session.optionsChanged();
    }
    this.copy?.optionsChanged();
  }

  /** Runs a task at this database's expense. It starts after this returns. */
  spawn(task: Task<unknown>, onEnd: JobEnd): Job {
    return this.governor.spawn(task, onEnd);
  }

  /** For work that must go on while the database's own memory is full. */
  nodeBudget(): WorkBudget {
    return new WorkMemory(this.services.memory).budget();
  }

  /** Registers a session, or throws the `max_connections` refusal. */
  connect(login: Login, session: MonitoredSession): Backend {
    if (this.closedWith) throw this.closedWith;
    if (this.recoveries.refusal) throw this.recoveries.refusal;
    try {
      if (this.shutsOut(login)) throw suspended(this.name);
      if (!isReserved(login)) checkConnections(this.name, this.backends.size, this.options.max_connections);
    } catch (error) {
      this.noteRefusal(error as SqlError, login);
      throw error;
    }
    const backend = new Backend(this, login, session, this.services);
    this.backends.add(backend);
    return backend;
  }

  disconnect(backend: Backend): void {
    this.backends = without(this.backends, backend);
    this.sessionProgress.notify();
  }

  /** In a cluster it first waits to be the primary, or throws `no_primary`. */
  *openStore(isMidTransaction = false): Task<Store> {
    if (this.closedWith) throw this.closedWith;
    if (this.copy) yield* this.copy.serve(isMidTransaction);
    const store = this.store ?? (yield* awaited(this.handle.open(), 'io'));
    if (!this.migration.isSettled) yield* this.migration.settle(store);
    return store;
  }

  openTemporaryStore(lost: (error: SqlError) => void): TemporaryStore {
    return openTemporaryStore(this, this.services.cache, lost);
  }

  /** Notes that the main thread has spent about this long for the database, as on a login or an HTTP request. */
  chargeRelay(likelyUs: number): void {
    this.scheduler.meter.expect(this.governor, likelyUs);
  }

  /** Counts and logs an error if it is one of Stint's own refusals. */
  noteRefusal({ message, fields: { reason } }: SqlError, login: Login, queryNumber?: number): void {
    if (!reason) return;
    this.countRefusals(reason, 1);
    this.events.add({ reason, message, ...originOf(login), queryNumber });
  }

  countRefusals(reason: RefusalReason, count: number): void {
    if (!ENDINGS.has(reason)) this.governor.rejected += count;
    this.refusals[reason] = (this.refusals[reason] ?? 0) + count;
  }

  /** Gives what a closed database takes to its next executor. */
  surrender(): Handoff {
    const { record, refusals, latency, governor, events } = this;
    this.hasLeft = true;
    const statistics = this.statistics.surrender(this.scheduler.clock.nowMs());
    return {
      record,
      refusals,
      latency,
      statistics,
      governor: governor.handoff(),
      io: this.io.handoff(),
      events: events.read(),
      bytesOut: this.bytesOut,
    };
  }

  /** Takes on the counters and accounts that the database had on its last executor, before anybody connects. */
  adopt({ refusals, latency, statistics, governor, io, events, bytesOut }: Handoff): void {
    this.bytesOut = bytesOut;
    Object.assign(this.refusals, refusals);
    Object.assign(this.latency, latency);
    this.statistics.adopt(statistics, this.scheduler.clock.nowMs());
    this.governor.adopt(governor);
    this.io.adopt(io);
    this.events.adopt(events);
    this.monthly.adopt();
    this.archiving.noteWrite();
  }

  metrics(): DatabaseMetrics {
    const { state, cpuUs, debtUs, queued, throttledMs, transactions } = this.governor;
    const { name, refusals, latency } = this;
    const options = { memory_quota: this.options.memory_quota, disk_quota: this.options.disk_quota };
    const followers = this.copy?.progress().filter(({ isFollowing }, index) => index > 0 && isFollowing) ?? [];
    const held = {
      options,
      lagMs: followers.length > 0 ? Math.max(...followers.map(({ lagMs }) => lagMs)) : undefined,
      sessions: this.backends.size,
      workMemoryBytes: this.memory.usedBytes,
      tempBytes: this.temp.usedBytes,
      diskBytes: this.folder.bytes + this.temp.usedBytes,
      ...this.handle.pages(),
    };
    return { name, state, cpuUs, cpuDebtUs: debtUs, queued, throttledMs, transactions, refusals, latency, ...held };
  }

  /** All its files on this node, the temporary ones included. */
  *diskBytes(): Task<number> {
    return (yield* this.folder.measure(this.io.totals.bytesWritten)) + this.temp.usedBytes;
  }

  /** Whether the last session leaves in time. Without `timeoutMs` it waits for as long as that takes. */
  emptiesWithin(timeoutMs?: number): Promise<boolean> {
    return this.sessionProgress.until(() => this.backends.size === 0, timeoutMs);
  }

  /** Ends each session once it has no statement or transaction, until none is at work or the time is up. */
  async drain(timeoutMs: number): Promise<void> {
    const endIdleSessions = (): boolean => {
      const backends = [...this.backends];
      for (const { isAtWork, session } of backends) if (!isAtWork) session.terminate(terminated());
      return !backends.some(({ isAtWork }) => isAtWork);
    };
    await this.sessionProgress.until(endIdleSessions, timeoutMs);
  }

  /** Ends every session with the error, and closes the store. */
  async close(error: SqlError): Promise<void> {
    this.closedWith = error;
    const jobs = Promise.all([this.recoveries.stop(error), this.archiving.stop(error)]);
    if (this.backends.size > 0) this.governor.configure({ ...this.options, cpu_rate: 0 });
    for (const backend of [...this.backends]) backend.session.terminate(error);
    if (this.copy) {
      // A commit may be waiting for a replica that has been dropped, and ends only with the copy.
      await this.emptiesWithin(LIMITS.closingCommitMs);
      await this.governor.perform(this.copy.close());
    }
    await this.emptiesWithin();
    await jobs;
    this.memory.leavePool();
    this.transactionMemory.leavePool();
    await this.handle.close();
  }

  charged(): void {
    if (!this.isActive && !this.hasLeft) this.services.usage.watch(this);
  }

  sent(bytes: number): void {
    this.bytesOut += bytes;
    this.charged();
  }

  entered(state: AdmissionState): void {
    const { debtUs, queued } = this.governor;
    const message = `${this.options.dry_run ? 'dry run: ' : ''}the database is now ${state}, with ${Math.ceil(debtUs)} microseconds of debt and ${queued} queued`;
    this.events.add({ reason: state, message });
  }

  spared(refusal: () => SqlError): void {
    this.warn('cpu_debt', refusal);
  }

  checkPages(residence: Residence, pages: number): void {
    // A migration only replaces what the database had, and no statement can run until it is done.
    if (!this.migration.running)
      this.checkQuota(residence === 'memory' ? 'memory_quota' : 'disk_quota', pages * PAGE_BYTES);
    if (residence === 'memory') this.services.stores.growResident(this.handle, pages);
  }

  get quotaBytes(): number {
    return this.options.dry_run ? 0 : this.options.disk_quota;
  }

  get history(): HistoryPolicy | undefined {
    return this.isSystem ? undefined : historyPolicyOf(this.options);
  }

  historyFailed(error: unknown): void {
    this.events.add({ reason: 'history', message: `some history could not be kept: ${(error as Error).message}` });
  }

  async makeRoom(bytes: number): Promise<void> {
    const { catalog, temp } = this.services;
    const askNode = (mayPurge: boolean): Promise<void> =>
      Promise.race([catalog.makeRoom(bytes, mayPurge), sleep(MAKING_ROOM_MS, undefined, { ref: false })]);
    // A purge waits for dropped databases to close, and this may be one of them.
    if (!this.closedWith) await askNode(false);
    await temp.makeRoom(bytes);
    if (!this.closedWith) await askNode(true);
  }

  applied(): void {
    this.services.stores.noteApplied(this.handle);
    this.archiving.applied();
    this.replicaProgress.notify();
  }

  checkTransactionBytes(bytes: number): void {
    const limitBytes = this.options.max_transaction_size;
    if (!fits(bytes, limitBytes) && !this.migration.running) throw overQuota('max_transaction_size', bytes, limitBytes);
  }

  runInBackground(task: Task): void {
    const onEnd: JobEnd = (error) => {
      if (error !== undefined) this.logError(error, `upkeep of database ${this.record.id} failed`);
    };
    this.spawn(task, onEnd).shield();
  }

  read<Result>(likelyBytes: number, start: () => Promise<Result>, bytesOf: (result: Result) => number): Task<Result> {
    return this.io.transfer('bytesRead', likelyBytes, start, bytesOf);
  }

  chargeWrite(bytes: number): void {
    this.io.chargeWrite(bytes);
    this.archiving.noteWrite();
    this.chargeRelay(WRITE_US + bytes * WRITTEN_BYTE_US);
  }

  private shutsOut({ isAdministrator }: Login): boolean {
    return this.options.access === 'suspended' && !isAdministrator;
  }

  private checkQuota(quota: 'memory_quota' | 'disk_quota' | 'temp_quota', bytes: number): void {
    if (fits(bytes, this.options[quota])) return;
    const refusal = (): SqlError => overQuota(quota, bytes, this.options[quota]);
    if (!this.options.dry_run) throw refusal();
    this.warn(quota, refusal);
  }

  private warn(reason: string, refusal: () => SqlError): void {
    const { watcher } = this.scheduler;
    if (watcher instanceof Backend) watcher.warn(reason, refusal);
  }
}

export function optionsOf(record: DatabaseRecord, settings: StoredOptions): Options {
  const options = resolveOptions(record.options, settings);
  if (record.name !== SYSTEM_DATABASE) return options;
  // No default for tenants may lock the administrator out.
  const { stats_window, stats_max_statements, io_statistics } = options;
  return resolveOptions({}, { stats_window, stats_max_statements, io_statistics });
}
