// One executor thread: its scheduler, its page cache, and the databases that it owns.
// 1. A database is open on at most one executor of a node. The caller of `open` sees to that.
// 2. Opening costs nothing until a statement needs the store.

import { setTimeout as sleep } from 'node:timers/promises';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Catalog, DatabaseRecord } from '../../catalog/databases.ts';
import { TempPool } from '../../executor/temp/pool.ts';
import { systemClock } from '../../governor/clock.ts';
import { Governor } from '../../governor/governor.ts';
import { MemoryPool } from '../../governor/memory.ts';
import { Meter } from '../../governor/meter.ts';
import { resolveOptions, type StoredOptions } from '../../governor/options.ts';
import { Scheduler } from '../../governor/scheduler.ts';
import { answer } from '../../introspection/sys/answer.ts';
import { EventLog } from '../../monitor/events.ts';
import { QueryNumbers } from '../../monitor/numbers.ts';
import type { StatisticsRoom } from '../../monitor/statistics.ts';
import { PartHost } from '../../parts/host.ts';
import type { PartRoutes } from '../../parts/protocol.ts';
import type { SessionServices } from '../../session/state/state.ts';
import { PageCache } from '../../storage/store/open.ts';
import type { ArchiveOutlet } from '../../tenant/archiving.ts';
import { terminated } from '../../tenant/backend.ts';
import type { Billing } from '../../tenant/billing.ts';
import { Database, type DatabaseMetrics, type DatabaseServices, type Handoff } from '../../tenant/database.ts';
import type { NodeShare } from '../../tenant/node.ts';
import type { PeerReply, PeerRequest, Peers } from '../../tenant/peers.ts';
import type { Replication } from '../../tenant/replication.ts';
import { awaitsMigration, type MigrateSchema } from '../../tenant/schema-migration.ts';
import { poolLimits, StorePool } from '../../tenant/store-pool.ts';
import { UsageRecorder } from '../../tenant/usage.ts';

export interface ExecutorSetup {
  readonly node: NodeShare;
  /** From 0. */
  readonly index: number;
  /** What ALTER SYSTEM has set. */
  readonly settings: StoredOptions;
  readonly catalog: Catalog;
  readonly peers: Peers;
  readonly routes: PartRoutes;
  readonly billing: Billing;
  /** Absent on a lone node. */
  readonly replication?: Replication;
  readonly archive?: ArchiveOutlet;
  /** For bugs, and failures that no client is waiting to hear of. */
  logError(error: unknown, message: string): void;
}

/** A client that has just hung up may not have been noticed yet. PostgreSQL waits as long. */
const LEAVING_MS = 5000;
/** Metrics matter most while a disk has stalled, so past this they give the sizes of files as last measured. */
const MEASURING_MS = 2000;

export class Executor implements DatabaseServices, SessionServices {
  readonly node: NodeShare;
  readonly index: number;
  readonly catalog: Catalog;
  readonly peers: Peers;
  readonly billing: Billing;
  readonly replication: Replication | undefined;
  readonly archive: ArchiveOutlet | undefined;
  readonly logError: ExecutorSetup['logError'];
  readonly scheduler: Scheduler;
  readonly cache: PageCache;
  readonly memory: MemoryPool;
  readonly stores: StorePool;
  readonly temp: TempPool;
  readonly statisticsRoom: StatisticsRoom = { statements: 0 };
  readonly queryNumbers: QueryNumbers;
  readonly usage: UsageRecorder;
  readonly parts: PartHost;
  /** By id. */
  readonly databases = new Map<string, Database>();
  /** What administrators have done from this executor, to any database. */
  readonly events = new EventLog();
  /** Runs administrators' backups and checks, which together get the share of one database. */
  readonly inspections: Governor;
  settings: StoredOptions;
  /** No new transaction is admitted. */
  isDraining = false;
  /** Runs the executor's own work, which no database's limits may delay. */
  private readonly upkeep: Governor;
  private measuring: Promise<void> | undefined = undefined;

  constructor({
    node,
    index,
    settings,
    catalog,
    peers,
    routes,
    billing,
    replication,
    archive,
    logError,
  }: ExecutorSetup) {
    this.node = node;
    this.index = index;
    this.settings = settings;
    this.catalog = catalog;
    this.peers = peers;
    this.billing = billing;
    this.replication = replication;
    this.archive = archive;
    this.logError = logError;
    this.scheduler = new Scheduler(systemClock, new Meter(systemClock, node.ledger, index));
    this.memory = new MemoryPool(node.memory.workMemoryBytes / node.executors);
    this.stores = new StorePool(systemClock, poolLimits(node));
    this.cache = new PageCache(Math.floor(node.memory.cacheBytes / node.executors), this.stores.limits.residentPages);
    this.temp = new TempPool(node.dataDirectory, node.tempBoard, index);
    this.queryNumbers = new QueryNumbers(node.queryCounter);
    this.usage = new UsageRecorder(this);
    this.parts = new PartHost(this, routes);
    this.upkeep = new Governor(this.scheduler);
    this.inspections = new Governor(this.scheduler);
    for (const governor of [this.upkeep, this.inspections]) governor.configure(resolveOptions({}, {}));
  }

  /** The database, made ready on first use. */
  open(record: DatabaseRecord): Database {
    const database = this.databases.get(record.id) ?? new Database(this, record);
    this.databases.set(record.id, database);
    return database;
  }

  /** After ALTER DATABASE. */
  update(record: DatabaseRecord): void {
    this.databases.get(record.id)?.configure(record);
  }

  /** After ALTER SYSTEM. */
  configure(settings: StoredOptions): void {
    this.settings = settings;
    for (const database of this.databases.values()) database.configure(database.record);
  }

  /** For DROP DATABASE. False, with nothing changed, if it is in use and `force` is not set. */
  async close(databaseId: string, force: boolean): Promise<boolean> {
    const database = this.databases.get(databaseId);
    if (!database) return true;
    if (!force && !(await database.emptiesWithin(LEAVING_MS))) return false;
    await database.close(terminated());
    // A drop and a purge may both have been waiting for it.
    if (this.databases.get(databaseId) !== database) return true;
    const settling = this.usage.settle(database);
    this.remove(database);
    await settling;
    return true;
  }

  /** For a move, once its sessions have left. */
  async release(database: Database): Promise<Handoff> {
    await database.close(terminated());
    await this.usage.settle(database);
    return this.remove(database);
  }

  /** Takes a database that another executor has released, before anybody connects to it here. */
  adopt(handoff: Handoff): Database {
    const database = this.open(handoff.record);
    database.adopt(handoff);
    database.events.add({ reason: 'moved', message: `the database has moved to executor ${this.index}` });
    this.usage.adopt(database);
    return database;
  }

  /** Ends each session once it has no statement or transaction, until none is left or the time is up. */
  async drain(timeoutMs: number): Promise<void> {
    this.isDraining = true;
    await Promise.all([...this.databases.values()].map((database) => database.drain(timeoutMs)));
  }

  /** Ends every session and closes every store. */
  async shutDown(): Promise<void> {
    await Promise.all([...this.databases.values()].map((database) => database.close(terminated())));
    await this.usage.flush();
  }

  answer(request: PeerRequest): Promise<PeerReply> {
    return this.perform(answer(this, request));
  }

  async metrics(): Promise<DatabaseMetrics[]> {
    this.measuring ??= this.perform(measureFiles([...this.databases.values()])).finally(() => {
      this.measuring = undefined;
    });
    await Promise.race([this.measuring, sleep(MEASURING_MS, undefined, { ref: false })]);
    return [...this.databases.values()].map((database) => database.metrics());
  }

  stopParts(databaseId: string): void {
    this.parts.stop(databaseId);
  }

  async migrateSchema(...args: Parameters<MigrateSchema>): Promise<Task> {
    const [database, store] = args;
    const { Recomputation } = await import('../../commands/ddl/recompute.ts');
    const { rewriteSchema } = await import('../../commands/ddl/migrate-schema-1/rewrite.ts');
    const recomputation = new Recomputation(...args);
    return awaitsMigration(store) ? rewriteSchema(recomputation, database.name) : recomputation.adoptRules();
  }

  /** Runs a task of the executor's own in slices. */
  perform<Result>(task: Task<Result>): Promise<Result> {
    return this.upkeep.perform(task);
  }

  private remove(database: Database): Handoff {
    this.databases.delete(database.record.id);
    return database.surrender();
  }
}

function* measureFiles(databases: readonly Database[]): Task {
  for (const database of databases) {
    yield* database.diskBytes();
    if (sliceOver()) yield;
  }
}
