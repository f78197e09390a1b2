// The state of one session, which is also all that functions, sequences and the monitor know of it.

import type { Notice, SqlError, SqlStateCode } from '../../base/errors.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import type { Task } from '../../base/task.ts';
import type { SchemaCache } from '../../executor/schema/cache.ts';
import type { TransactionSchema } from '../../executor/schema/transaction-schema.ts';
import { type SequenceHost, SessionSequences } from '../../executor/write/sequences.ts';
import type { WorkBudget } from '../../governor/memory.ts';
import { SessionCatalog } from '../../introspection/pg-catalog/reader.ts';
import { systemRelation } from '../../introspection/pg-catalog/registry.ts';
import { signalSession } from '../../introspection/sys/signals.ts';
import type { PartHost } from '../../parts/host.ts';
import { isSystemNamespace } from '../../sql/bind/command-names.ts';
import type { CallContext } from '../../sql/functions/routine.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { timestampOfUnixMs } from '../../sql/types/datetime/timestamp.ts';
import type { Store } from '../../storage/contract.ts';
import type { Backend, MonitoredSession } from '../../tenant/backend.ts';
import type { ClusterServices } from '../../tenant/caller.ts';
import type { Database } from '../../tenant/database.ts';
import type { Login } from '../../tenant/login.ts';
import type { Client, TransactionStatus } from '../protocol/contract.ts';
import { isTransactionMode, Settings } from '../settings/settings.ts';
import { ParserThread } from '../statements/parser-thread.ts';
import { PlanCache } from '../statements/plan-cache.ts';
import { Activity } from './activity.ts';
import { AdvisoryLocks } from './advisory-locks.ts';
import { Portals } from './portals.ts';
import { PreparedStatements } from './prepared.ts';
import { Transactions } from './transactions.ts';

export interface SessionServices extends ClusterServices {
  readonly parts: PartHost;
}

/** What the sessions of one database have in common. */
interface Shared {
  readonly plans: PlanCache;
  readonly parser: ParserThread;
}

/** A database replaces its SchemaCache when it closes its store, and so frees its plans too. */
const sharedBySchemas = new WeakMap<SchemaCache, Shared>();

function startSharing(database: Database): Shared {
  const shared = { plans: new PlanCache(), parser: new ParserThread((cpuUs) => database.chargeRelay(cpuUs)) };
  sharedBySchemas.set(database.schemas, shared);
  return shared;
}

export class SessionContext implements CallContext, SequenceHost, MonitoredSession {
  readonly settings: Settings;
  readonly transactions: Transactions;
  readonly prepared: PreparedStatements;
  readonly portals: Portals;
  readonly advisoryLocks: AdvisoryLocks;
  readonly sequences = new SessionSequences(this);
  readonly catalog = new SessionCatalog(this);
  readonly activity: Activity;
  /** For trees and the like, until the end of the request. */
  readonly requestMemory: WorkBudget;
  memory: MemoryBudget;
  statementStartUs = 0;
  /** For prepared statements, portals and advisory locks. */
  private readonly lastingMemory: WorkBudget;

  constructor(
    readonly cluster: SessionServices,
    readonly database: Database,
    readonly login: Login,
    readonly client: Client,
  ) {
    this.settings = new Settings(login);
    this.transactions = new Transactions(this);
    this.memory = this.requestMemory = database.memory.budget();
    this.lastingMemory = database.memory.budget();
    this.prepared = new PreparedStatements(this.lastingMemory);
    this.portals = new Portals(this.lastingMemory);
    this.advisoryLocks = new AdvisoryLocks(this, this.lastingMemory);
    // Last, since nothing may fail once the session has been registered.
    this.activity = new Activity(this);
  }

  get shared(): Shared {
    return sharedBySchemas.get(this.database.schemas) ?? startSharing(this.database);
  }

  get backend(): Backend {
    return this.activity.backend;
  }

  get sessionId(): number {
    return this.login.sessionId;
  }

  get userName(): string {
    return this.login.userName;
  }

  get databaseName(): string {
    return this.database.name;
  }

  /** Open from admission onwards. */
  get store(): Store {
    return this.database.store as Store;
  }

  get applicationName(): string {
    return this.settings.effective.applicationName;
  }

  get label(): string {
    return this.settings.effective.label;
  }

  get timeZone(): string {
    return this.settings.effective.timeZone;
  }

  get extraFloatDigits(): number {
    return this.settings.effective.extraFloatDigits;
  }

  get searchPath(): readonly string[] {
    return this.settings.effective.searchPath;
  }

  get status(): TransactionStatus {
    const state = this.transactions.current?.state;
    if (state === 'failed') return state;
    return state === 'explicit' ? 'active' : 'idle';
  }

  get transactionStartUs(): number {
    return this.transactions.current?.startUs ?? this.statementStartUs;
  }

  get readOnly(): boolean {
    return this.transactions.open().readOnly;
  }

  get schemaAccess(): TransactionSchema {
    return this.transactions.open().access;
  }

  /** When a message from the client is taken up. */
  startRequest(): void {
    this.activity.checkAlive();
    this.statementStartUs = timestampOfUnixMs(Date.now());
  }

  names(schema: Schema): NameEnvironment {
    return { schema, searchPath: this.searchPath, context: this, systemRelation };
  }

  currentSchemas(): readonly string[] {
    const schema = this.schemaAccess.current;
    return [...new Set(this.searchPath)].filter((name) => isSystemNamespace(name) || schema.namespace(name));
  }

  getSetting(name: string): string | undefined {
    const key = name.toLowerCase();
    return isTransactionMode(key) ? this.transactions.open().modes[key] : this.settings.get(key);
  }

  setSetting(name: string, text: string | null, isLocal: boolean): string {
    const key = name.toLowerCase();
    const value = this.settings.read(key, text);
    if (isTransactionMode(key)) this.transactions.open().setMode(key, value);
    else this.settings.set(key, value, isLocal);
    if (key === 'transaction_timeout' && this.transactions.current) this.activity.transactionStarted();
    return value;
  }

  signalSession(sessionId: number, signal: 'cancel' | 'terminate'): Task<boolean> {
    return signalSession(this, sessionId, signal);
  }

  readonly notice = (notice: Notice): void => {
    const least = this.settings.get('client_min_messages');
    if (least !== 'error' && (least !== 'warning' || notice.severity === 'WARNING')) this.client.notice(notice);
  };

  warn(code: SqlStateCode, message: string): void {
    this.notice({ severity: 'WARNING', code, message });
  }

  optionsChanged(): void {
    this.activity.watchIdleness();
  }

  terminate(error: SqlError): void {
    this.activity.terminate(error);
  }

  /** Gives up everything that the session holds. */
  release(): void {
    this.transactions.rollback();
    this.advisoryLocks.unlockAll();
    this.requestMemory.releaseAll();
    this.lastingMemory.releaseAll();
  }
}
