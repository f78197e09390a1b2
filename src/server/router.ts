// Leads sessions to the executors of their databases, and knows every session of the node.
// 1. A session is seated only if its user may use its database now, and is ended once that stops being so.
// 2. While a database is being dropped nobody is seated in it, so its executor cannot open it again.
import { SqlError, SqlState } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import { databaseFor, mayUse } from '../cluster/access.ts';
import type { ClusterCatalog, UserRecord } from '../cluster/catalog.ts';
import { type DatabaseRecord, SYSTEM_DATABASE } from '../executor/catalog.ts';
import { loginFailure } from './login/authenticator.ts';
import type { Executors } from './threads/executors.ts';
import type { Target } from './threads/protocol.ts';
import type { ExecutorThread } from './threads/thread.ts';

/** A session's place on the node. Its first call to the executor must be made before the event loop turns. */
export interface Seat {
  readonly executor: ExecutorThread;
  readonly target: Target;
  /** Gives the executor once any move of the database is over. Calls after the first must go through this. */
  settled(): Promise<ExecutorThread>;
  leave(): void;
}

export interface Applicant {
  /** The record that the password was checked against. */
  readonly user: UserRecord;
  readonly databaseName: string;
  readonly clientAddress: string;
  readonly parameters: Record<string, string>;
}

/** The wire protocol holds a session's id to 32 bits. */
const LARGEST_SESSION_ID = 2 ** 31 - 1;

export class Router {
  /** By session id, each with the verifier that its user logged in by. */
  private readonly sessions = new Map<number, { seat: Seat; verifier: string | null }>();
  private readonly dropping = new Set<string>();
  private lastSessionId = 0;

  constructor(
    private readonly catalog: ClusterCatalog,
    private readonly executors: Executors,
  ) {}

  find(user: UserRecord, databaseName: string): DatabaseRecord {
    return databaseFor(this.catalog, user, databaseName);
  }

  /** The name of a database that the user may enter. */
  homeOf(user: UserRecord): string | undefined {
    return user.isAdministrator
      ? SYSTEM_DATABASE
      : this.catalog.databases().find((record) => mayUse(user, record))?.name;
  }

  async seat(applicant: Applicant): Promise<Seat> {
    for (;;) {
      const user = this.stillValid(applicant.user);
      const database = this.find(user, applicant.databaseName);
      const move = this.executors.moveOf(database);
      if (!move) return this.admit({ ...applicant, user }, database);
      await move;
    }
  }

  /** Gives a changed record to the database's executor. */
  async publish({ id }: DatabaseRecord): Promise<void> {
    await this.executors.moveOf({ id });
    const database = this.catalog.databaseById(id);
    if (database) await this.executors.ownerOf(database)?.call('update', database);
  }

  /** Ends the sessions that the catalog no longer allows. The one that made the change outlives its own password. */
  async enforceAccess(changerId: number): Promise<void> {
    const changer = this.sessions.get(changerId);
    if (changer) changer.verifier = this.catalog.user(changer.seat.target.login.userName)?.verifier ?? null;
    const endings: Promise<void>[] = [];
    for (const [sessionId, { seat, verifier }] of this.sessions) {
      const why = this.objectionTo(seat.target, verifier);
      if (why) {
        const message = `terminating connection because ${why}`;
        endings.push(seat.settled().then((executor) => executor.call('terminate', sessionId, message)));
      }
    }
    await Promise.allSettled(endings);
  }

  /** Closes the database and removes it from the catalog. False if it is in use and `force` is not set. */
  async drop(database: DatabaseRecord, force: boolean): Promise<boolean> {
    if (this.dropping.has(database.id)) return false;
    this.dropping.add(database.id);
    try {
      if (!(await this.executors.close(database, force))) return false;
      await this.catalog.dropDatabase(database);
      return true;
    } finally {
      this.dropping.delete(database.id);
    }
  }

  /** A user may have been changed while their login was under way. */
  private stillValid({ name, verifier }: UserRecord): UserRecord {
    const user = this.catalog.user(name);
    if (!user || user.verifier !== verifier) throw loginFailure(name);
    if (user.canLogIn) return user;
    throw new SqlError(SqlState.invalidAuthorizationSpecification, `role "${name}" is not permitted to log in`);
  }

  private objectionTo({ login, database }: Target, verifier: string | null): string | undefined {
    const user = this.catalog.user(login.userName);
    if (!user?.canLogIn) return 'its user may no longer log in';
    if (user.verifier !== verifier) return 'the password of its user has changed';
    if (user.isAdministrator !== login.isAdministrator) return 'the rights of its user have changed';
    const record = this.catalog.databaseById(database.id);
    return record && !mayUse(user, record) ? 'its user may no longer use the database' : undefined;
  }

  private admit({ user, clientAddress, parameters }: Applicant, database: DatabaseRecord): Seat {
    if (this.dropping.has(database.id)) {
      throw new SqlError(SqlState.objectInUse, `database "${database.name}" is being dropped`);
    }
    if (this.sessions.size >= LIMITS.nodeSessions && !user.isAdministrator) {
      const message = `the node has its limit of ${LIMITS.nodeSessions} sessions`;
      throw new SqlError(SqlState.tooManyConnections, message, { reason: 'max_connections' });
    }
    const executor = this.executors.enter(database);
    const sessionId = this.nextSessionId();
    const login = { sessionId, userName: user.name, isAdministrator: user.isAdministrator, clientAddress, parameters };
    const leave = (): void => {
      if (this.sessions.delete(sessionId)) this.executors.leave(database);
    };
    const settled = async (): Promise<ExecutorThread> => {
      await this.executors.moveOf(database);
      seat.executor = this.executors.ownerOf(database) ?? seat.executor;
      return seat.executor;
    };
    const seat = { executor, target: { database, login }, settled, leave };
    this.sessions.set(sessionId, { seat, verifier: user.verifier });
    return seat;
  }

  private nextSessionId(): number {
    do this.lastSessionId = (this.lastSessionId % LARGEST_SESSION_ID) + 1;
    while (this.sessions.has(this.lastSessionId));
    return this.lastSessionId;
  }
}
