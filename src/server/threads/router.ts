// Leads sessions to the executors of their databases, and knows every session of the node.
// 1. A session is registered only if its user may use its database now, and is ended once that stops being so.
// 2. While a database is being dropped nobody is registered in it, so its executor cannot open it again.

import { LRUCache } from 'lru-cache';
import { without } from '../../base/churn.ts';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Authorize, CatalogEdit, ClusterCatalog, UserRecord } from '../../catalog/contract.ts';
import type { DropMode } from '../../catalog/databases.ts';
import { type DatabaseRecord, SYSTEM_DATABASE } from '../../catalog/databases.ts';
import { sessionDefaults } from '../../catalog/defaults.ts';
import { currentLogin } from '../../catalog/logins.ts';
import { asAdministrator, databaseFor, denied, mayUse } from '../../catalog/rights.ts';
import { systemClock } from '../../governor/clock.ts';
import type { StoredOptions } from '../../governor/options.ts';
import { optionsOf } from '../../tenant/database.ts';
import { type Login, startupSettings } from '../../tenant/login.ts';
import { loginFailure } from '../login/authenticator.ts';
import type { Executors } from './executors.ts';
import type { Target } from './protocol.ts';
import type { ExecutorThread } from './thread.ts';

/** A session's place on the node. Its first call to the executor must be made before the event loop turns. */
export interface Registration {
  readonly executor: ExecutorThread;
  readonly target: Target;
  /** Gives the executor once any move of the database is over. Calls after the first must go through this. */
  settled(): Promise<ExecutorThread>;
  leave(): void;
}

export interface SessionRequest {
  /** The record that the password was checked against. */
  readonly user: UserRecord;
  readonly databaseName: string;
  readonly clientAddress: string;
  readonly connection?: Login['connection'];
  readonly parameters: Record<string, string>;
}

/** The wire protocol holds a session's id to 32 bits, and each node of a cluster has its own range. */
const IDS_PER_SLOT = 2 ** 31 / LIMITS.clusterNodes;
/** A DROP DATABASE that has not asked again for this long was lost with its node. */
const EMPTYING_MS = 1000;

export function slotOfSession(sessionId: number): number {
  return Math.floor(sessionId / IDS_PER_SLOT);
}

/** Each HTTP request copies its database's record to an executor, which has no use for the tokens. */
function withoutTokens(database: DatabaseRecord): DatabaseRecord {
  return database.tokens ? { ...database, tokens: undefined } : database;
}

export class Router {
  /** Which range of session ids is this node's. */
  slot = 0;
  /** Hears of each session's end, by its database's id. */
  onLeave: (databaseId: string) => void = () => {};
  /** By session id, each with its user as they were when they logged in. */
  private sessions = new Map<number, { registration: Registration; user: UserRecord }>();
  private readonly dropping = new Set<string>();
  /** The databases whose sessions a DROP DATABASE is waiting for. */
  private readonly emptying = new LRUCache<string, true>({ ttl: EMPTYING_MS, ttlAutopurge: true });
  /** Sessions that are making a change of access. */
  private readonly changers = new Set<number>();
  private lastSessionNumber = 0;
  private connectionLimits = new WeakMap<DatabaseRecord, number>();

  constructor(
    private readonly catalog: ClusterCatalog,
    private readonly executors: Executors,
    private readonly settings: () => StoredOptions,
  ) {
    catalog.onChange(() => {
      this.connectionLimits = new WeakMap();
    });
  }

  find(user: UserRecord, databaseName: string): DatabaseRecord {
    return databaseFor(this.catalog, user, databaseName);
  }

  /** Whether one more session would fit within `max_connections`. */
  hasRoomIn(databaseId: string): boolean {
    const record = this.catalog.databaseById(databaseId);
    const open = record ? this.executors.sessionsOf(record) : 0;
    return !record || open === 0 || open < (this.connectionLimitOf(record) || Number.POSITIVE_INFINITY);
  }

  /** The name of a database that the user may enter. */
  homeOf(user: UserRecord): string | undefined {
    if (user.token) return user.token.databaseName;
    return user.isAdministrator
      ? SYSTEM_DATABASE
      : this.catalog.databases().find((record) => mayUse(user, record))?.name;
  }

  async register(sessionRequest: SessionRequest): Promise<Registration> {
    for (;;) {
      const user = this.stillValid(sessionRequest.user);
      const database = this.find(user, sessionRequest.databaseName);
      const move = this.executors.moveOf(database);
      if (!move) return this.admit(user, sessionRequest, database);
      await move;
    }
  }

  /** The session's user as the catalog has them now. Throws if it no longer allows the session, which is then ending. */
  userOf(sessionId: number): UserRecord {
    const session = this.sessions.get(sessionId);
    if (!session) throw denied(': the session has ended');
    const why = this.objectionTo(session.registration.target, session.user);
    if (why) throw denied(` to this session, because ${why}`);
    return currentLogin(this.catalog, session.user) as UserRecord;
  }

  administratorOf(sessionId: number): UserRecord {
    return asAdministrator(this.userOf(sessionId));
  }

  /** Gives a changed record to the database's executor. */
  async publish({ id }: DatabaseRecord): Promise<void> {
    await this.executors.moveOf({ id });
    const database = this.catalog.databaseById(id);
    if (database) await this.executors.ownerOf(database)?.call('update', database);
  }

  /** Ends the sessions that the catalog no longer allows. */
  async enforceAccess(sessionIds: Iterable<number> = this.sessions.keys()): Promise<void> {
    const endings: Promise<void>[] = [];
    for (const sessionId of sessionIds) {
      const session = this.sessions.get(sessionId);
      const why =
        session && !this.changers.has(sessionId) && this.objectionTo(session.registration.target, session.user);
      if (why) endings.push(this.end(session.registration, why));
    }
    await Promise.all(endings);
  }

  /** The session that makes a change outlives a password that it has set itself. */
  async changeAccess(sessionId: number, change: () => Promise<CatalogEdit>): Promise<CatalogEdit> {
    this.changers.add(sessionId);
    try {
      const edit = await change();
      const session = this.sessions.get(sessionId);
      const own = edit.users?.find(({ id }) => id === session?.user.id);
      if (session && own) session.user = own;
      return edit;
    } finally {
      this.changers.delete(sessionId);
      await this.enforceAccess([sessionId]);
    }
  }

  async end(registration: Registration, why: string): Promise<void> {
    const executor = await registration.settled();
    // It fails only if the executor has died, and the session with it.
    await executor
      .call('terminate', registration.target.login.sessionId, `terminating connection because ${why}`)
      .catch(() => {});
  }

  /** Removes the database from the catalog. False if it is left, as `mode` has it. */
  async drop(database: DatabaseRecord, mode: DropMode, authorize: Authorize): Promise<boolean> {
    // Check the right first: even a request that drops nothing keeps new sessions out of the database for a while.
    authorize();
    this.emptying.delete(database.id);
    if (mode === 'give up' || this.dropping.has(database.id)) return false;
    if (mode === 'if idle' && this.executors.isInUse(database)) {
      this.emptying.set(database.id, true);
      return false;
    }
    this.dropping.add(database.id);
    try {
      await this.catalog.dropDatabase(database, authorize, optionsOf(database, this.settings()).history_retention);
      return true;
    } finally {
      this.dropping.delete(database.id);
    }
  }

  /** A user may have been changed while their login was under way. */
  private stillValid(proved: UserRecord): UserRecord {
    const { name } = proved;
    const user = currentLogin(this.catalog, proved);
    if (!user) throw loginFailure(name);
    if (user.canLogIn) return user;
    throw new SqlError(SqlState.invalidAuthorizationSpecification, `role "${name}" is not permitted to log in`);
  }

  private objectionTo({ login, database }: Target, proved: UserRecord): string | undefined {
    if (!this.catalog.userById(proved.id)?.canLogIn) return 'its user may no longer log in';
    const user = currentLogin(this.catalog, proved);
    if (!user)
      return proved.token ? 'its token has been dropped or has expired' : 'the password of its user has changed';
    if (user.isAdministrator !== login.isAdministrator) return 'the rights of its user have changed';
    const record = this.catalog.databaseById(database.id);
    return record && !mayUse(user, record) ? 'its user may no longer use the database' : undefined;
  }

  private admit(
    user: UserRecord,
    { clientAddress, connection, parameters }: SessionRequest,
    database: DatabaseRecord,
  ): Registration {
    // Any other role is judged by the first statement, since only the database knows it.
    const role = startupSettings(parameters).findLast(([name]) => name.toLowerCase() === 'role')?.[1];
    if (role !== undefined && this.catalog.user(role)?.isAdministrator)
      throw unsupported("an administrator's name as the role of a login");
    if (this.dropping.has(database.id) || this.emptying.has(database.id)) {
      throw new SqlError(SqlState.objectInUse, `database "${database.name}" is being dropped`);
    }
    if (this.sessions.size >= LIMITS.nodeSessions && !user.isAdministrator) {
      this.executors.ownerOf(database)?.tell('countRefusals', database.id, 'max_connections', 1);
      const message = `the node has its limit of ${LIMITS.nodeSessions} sessions`;
      throw new SqlError(SqlState.tooManyConnections, message, { reason: 'max_connections' });
    }
    const executor = this.executors.enter(database);
    const sessionId = this.nextSessionId();
    const { id: userId, name: userName, isAdministrator } = user;
    const defaults = sessionDefaults(user, database);
    const login = {
      sessionId,
      userId,
      userName,
      isAdministrator,
      clientAddress,
      connection,
      parameters,
      defaults,
      token: user.token,
    };
    const stopExpiry = this.watchExpiry(sessionId, user);
    const leave = (): void => {
      if (!this.sessions.has(sessionId)) return;
      stopExpiry?.();
      this.sessions = without(this.sessions, sessionId);
      this.executors.leave(database);
      this.onLeave(database.id);
    };
    const settled = async (): Promise<ExecutorThread> => {
      await this.executors.moveOf(database);
      registration.executor = this.executors.ownerOf(database) ?? registration.executor;
      return registration.executor;
    };
    const registration = { executor, target: { database: withoutTokens(database), login }, settled, leave };
    this.sessions.set(sessionId, { registration, user });
    return registration;
  }

  /** Gives what stops it. */
  private watchExpiry(sessionId: number, { token }: UserRecord): (() => void) | undefined {
    const atUnixMs = token?.expiresAtUnixMs;
    if (atUnixMs === undefined) return undefined;
    // A timer can be early, by a little or because its delay was too long for it.
    const look = (): void => {
      if (Date.now() < atUnixMs) stop = systemClock.after(atUnixMs - Date.now(), look);
      else void this.enforceAccess([sessionId]);
    };
    let stop = systemClock.after(atUnixMs - Date.now(), look);
    return () => stop();
  }

  /** Each HTTP request asks, and resolving options costs as much as a statement. */
  private connectionLimitOf(record: DatabaseRecord): number {
    let limit = this.connectionLimits.get(record);
    if (limit === undefined) {
      limit = optionsOf(record, this.settings()).max_connections;
      this.connectionLimits.set(record, limit);
    }
    return limit;
  }

  private nextSessionId(): number {
    const first = this.slot * IDS_PER_SLOT;
    do this.lastSessionNumber = (this.lastSessionNumber % (IDS_PER_SLOT - 1)) + 1;
    while (this.sessions.has(first + this.lastSessionNumber));
    return first + this.lastSessionNumber;
  }
}
