// What a session keeps between statements. It owns its parts, and hands each only those others that it uses.

import { type Notice, SqlError, SqlState, type SqlStateCode } from '../../base/errors.ts';
import { isTemporary } from '../../base/temporary.ts';
import type { RoutineRunner } from '../../executor/routines.ts';
import type { SchemaCache } from '../../executor/schema/cache.ts';
import { SessionTemporaries } from '../../executor/schema/session-temporaries.ts';
import { SessionSequences } from '../../executor/write/sequences.ts';
import type { WorkBudget } from '../../governor/memory.ts';
import type { PartHost } from '../../parts/host.ts';
import type { SessionCallFrame } from '../../sql/functions/routine.ts';
import type { Store, Tree, TreeSize } from '../../storage/contract.ts';
import type { Backend } from '../../tenant/backend.ts';
import type { ClusterServices } from '../../tenant/caller.ts';
import type { Database } from '../../tenant/database.ts';
import type { Login } from '../../tenant/login.ts';
import type { Confinement } from '../../tenant/peers.ts';
import type { Client, TransactionStatus } from '../protocol/contract.ts';
import { shown } from '../settings/definitions.ts';
import { type Identity, isTransactionMode, Settings } from '../settings/settings.ts';
import { ParserThread } from '../statements/parser-thread.ts';
import { PlanCache } from '../statements/plan-cache.ts';
import { Activity, type ActivityOwner } from './activity.ts';
import { AdvisoryLocks } from './advisory-locks.ts';
import { Channels } from './channels.ts';
import { ActorCache } from './identity.ts';
import { HELD, Portals } from './portals.ts';
import { PreparedStatements } from './prepared.ts';
import { Transactions } from './transactions.ts';

export interface SessionServices extends ClusterServices {
  readonly parts: PartHost;
}

const SEVERITIES = ['DEBUG', 'LOG', 'INFO', 'NOTICE', 'WARNING', 'ERROR'];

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

export class SessionState implements ActivityOwner {
  readonly settings: Settings;
  readonly transactions: Transactions;
  readonly prepared: PreparedStatements;
  readonly portals: Portals;
  readonly advisoryLocks: AdvisoryLocks;
  readonly sequences: SessionSequences;
  readonly temporaries: SessionTemporaries;
  readonly channels: Channels;
  readonly activity: Activity;
  readonly actors = new ActorCache();
  readonly random: SessionCallFrame['random'] = {};
  /** For trees and the like, until the end of the request. */
  readonly requestMemory: WorkBudget;
  /** For prepared statements, portals and advisory locks. */
  private readonly lastingMemory: WorkBudget;

  constructor(
    readonly cluster: SessionServices,
    readonly database: Database,
    readonly login: Login,
    readonly client: Client,
    readonly routines: RoutineRunner,
  ) {
    this.settings = new Settings(login);
    this.settings.ownsDatabase = () =>
      database.record.ownerId === login.userId || !!database.record.granteeIds?.includes(login.userId);
    this.requestMemory = database.memory.budget();
    this.lastingMemory = database.memory.budget();
    this.prepared = new PreparedStatements(this.lastingMemory);
    this.portals = new Portals(this.lastingMemory);
    this.advisoryLocks = new AdvisoryLocks(
      database.handle,
      login.sessionId,
      this.settings,
      this.lastingMemory,
      this.notice,
    );
    this.temporaries = new SessionTemporaries(`pg_temp_${login.sessionId}`, this.lastingMemory, () =>
      database.openTemporaryStore((error) => this.terminate(error)),
    );
    this.channels = new Channels(database, login.sessionId, client, (error) => this.terminate(error));
    // This registers the session with its database, so nothing after it may fail.
    this.activity = new Activity(database, login, this.settings, this);
    this.transactions = new Transactions(
      this.activity,
      this.settings,
      this.portals,
      this.advisoryLocks,
      this.temporaries,
      this.channels,
    );
    this.sequences = new SessionSequences(this.transactions);
  }

  get shared(): Shared {
    return sharedBySchemas.get(this.database.schemas) ?? startSharing(this.database);
  }

  get backend(): Backend {
    return this.activity.backend;
  }

  /** Open from admission onwards. */
  get store(): Store {
    return this.database.store as Store;
  }

  /** As of the last commit. */
  sizeOf(tree: Tree): TreeSize {
    return ((isTemporary(tree.id) && this.temporaries.store) || this.store).sizeOf(tree);
  }

  get applicationName(): string {
    return this.settings.effective.applicationName;
  }

  get label(): string {
    return this.settings.effective.label;
  }

  get status(): TransactionStatus {
    const state = this.transactions.current?.state;
    if (state === 'failed') return state;
    return state === 'explicit' ? 'active' : 'idle';
  }

  get transactionStartUs(): number {
    return this.transactions.current?.startUs ?? this.activity.statementStartUs;
  }

  get isMidTransaction(): boolean {
    return this.transactions.current?.stored !== undefined;
  }

  /** An administrator in a database where others can store code, which must leave nothing behind in the session. */
  get isGuest(): boolean {
    const { ownerId, granteeIds = [], entrantIds = [] } = this.database.record;
    return this.login.isAdministrator && (ownerId !== this.login.userId || granteeIds.length + entrantIds.length > 0);
  }

  /** Whether the login's rights outside the database go with this identity. */
  isLogin({ userId, isAdministrator = false }: Identity): boolean {
    return isAdministrator || (userId === this.login.userId && !this.login.isAdministrator);
  }

  get confinement(): Confinement | undefined {
    const { login, database, settings } = this;
    return this.isLogin(settings.effective.currentUser)
      ? undefined
      : { databaseId: database.record.id, sessionId: login.sessionId };
  }

  getSetting(name: string): string | undefined {
    const key = name.toLowerCase();
    if (key === 'max_connections') return String(this.database.options.max_connections);
    return isTransactionMode(key) ? this.transactions.open().modes[key] : this.settings.get(key);
  }

  setSetting(name: string, text: string | null, isLocal: boolean): string {
    const key = name.toLowerCase();
    if (text === null && isTransactionMode(key))
      throw new SqlError(SqlState.featureNotSupported, `parameter "${key}" cannot be reset`);
    const value = this.settings.read(key, text);
    if (isTransactionMode(key)) this.transactions.open().setMode(key, value);
    else this.settings.set(key, value, isLocal);
    if (key === 'transaction_timeout' && this.transactions.current) this.activity.transactionStarted();
    return shown(key, value);
  }

  readonly notice = (notice: Notice): void => {
    if (this.hears(notice.severity)) this.client.notice(notice);
  };

  /** By `client_min_messages`, which never hides INFO. */
  hears(severity: Notice['severity']): boolean {
    const least = (this.settings.get('client_min_messages') ?? 'notice').replace(/\d$/, '').toUpperCase();
    return severity === 'INFO' || SEVERITIES.indexOf(severity) >= SEVERITIES.indexOf(least);
  }

  warn(code: SqlStateCode, message: string): void {
    this.notice({ severity: 'WARNING', code, message });
  }

  optionsChanged(): void {
    this.activity.watchIdleness();
  }

  terminate(error: SqlError): void {
    this.activity.terminate(error);
  }

  release(): void {
    this.transactions.rollback();
    this.portals.closeFrom(HELD);
    this.channels.close();
    this.temporaries.close();
    this.advisoryLocks.unlockAll();
    this.requestMemory.releaseAll();
    this.lastingMemory.releaseAll();
  }
}
