// An executor as the main thread calls it. It owns the executor's side of both doors.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { without } from '../../base/churn.ts';
import { type RefusalReason, SqlError, SqlState } from '../../base/errors.ts';
import { Lease } from '../../base/lease.ts';
import type { DatabaseRecord } from '../../catalog/databases.ts';
import type { Message, Situation } from '../../cluster/replication/contract.ts';
import type { Tenant } from '../../governor/balance.ts';
import type { DoorBill } from '../../governor/meter.ts';
import type { StoredOptions } from '../../governor/options.ts';
import type { PartCall, PartReply } from '../../parts/protocol.ts';
import type { Mark } from '../../storage/contract.ts';
import type { Moment } from '../../storage/past.ts';
import type { LineKey, LogOrder, LogOutcome } from '../../tenant/archiving.ts';
import type { Database, DatabaseMetrics } from '../../tenant/database.ts';
import type { Login } from '../../tenant/login.ts';
import type { PeerReply, PeerRequest } from '../../tenant/peers.ts';
import { duplicate } from '../network/descriptor.ts';
import { log, logBug } from '../reporting/log.ts';
import { HttpSession } from '../results/session.ts';
import { type CopyOrder, carryOut, deliverTo, replicationOver } from '../threads/copies.ts';
import { Link } from '../threads/link.ts';
import type {
  ExecutorApi,
  ExecutorStart,
  Handover,
  Latin1,
  MainApi,
  MovingDatabase,
  MovingSession,
  NodeServices,
  RequestFields,
  Target,
  WireEnd,
} from '../threads/protocol.ts';
import { WireConnection } from '../wire/connection.ts';
import { SocketStream, type StreamListener } from '../wire/stream.ts';
import { Executor } from './executor.ts';
import { detachSessions, type MovableSession } from './moves.ts';

/** What an HTTP request is likely to cost this thread outside its job, in crossing to it and opening a session. */
const REQUEST_US = 30;

function remoteServices(link: Link<MainApi>): NodeServices {
  return {
    database: (name) => link.call('database', name),
    databases: (sessionId) => link.call('databases', sessionId),
    describe: (...args) => link.call('describe', ...args),
    changeAccess: (...args) => link.call('changeAccess', ...args),
    userNamed: (name) => link.call('userNamed', name),
    grants: (...args) => link.call('grants', ...args),
    tokens: (...args) => link.call('tokens', ...args),
    users: (sessionId) => link.call('users', sessionId),
    createDatabase: (...args) => link.call('createDatabase', ...args),
    alterDatabase: (...args) => link.call('alterDatabase', ...args),
    dropDatabase: (...args) => link.call('dropDatabase', ...args),
    recover: (...args) => link.call('recover', ...args),
    droppedDatabases: (sessionId) => link.call('droppedDatabases', sessionId),
    makeRoom: (bytes, mayPurge) => link.call('makeRoom', bytes, mayPurge),
    alterSystem: (...args) => link.call('alterSystem', ...args),
    changeTier: (...args) => link.call('changeTier', ...args),
    dropNode: (...args) => link.call('dropNode', ...args),
    newOvercommitment: () => link.call('newOvercommitment'),
    callPart: (...args) => link.call('callPart', ...args),
    recordUsage: (entries) => link.call('recordUsage', entries),
    usageOn: (...args) => link.call('usageOn', ...args),
    outlineLedger: (sessionId) => link.call('outlineLedger', sessionId),
    readLedger: (...args) => link.call('readLedger', ...args),
    ask: (inquiry) => link.call('ask', inquiry),
    nodes: () => link.call('nodes'),
  };
}

interface Wire {
  readonly connection: WireConnection;
  readonly handover: Handover;
  readonly ended: Promise<WireEnd>;
  hasMoved: boolean;
}

export class ExecutorService implements ExecutorApi {
  private readonly link: Link<MainApi>;
  private readonly executor: Executor;
  private readonly connections = new Map<number, Wire>();
  private httpSessions = new Map<number, HttpSession>();

  constructor(
    { port, node, index, settings }: ExecutorStart,
    private readonly onStopped: () => void,
  ) {
    this.link = new Link(port, this, logBug);
    const services = remoteServices(this.link);
    const logError = (error: unknown, message: string): void => log.error({ err: error, executor: index }, message);
    this.executor = new Executor({
      node,
      index,
      settings,
      catalog: services,
      peers: services,
      routes: services,
      billing: services,
      replication: node.lease && replicationOver(this.link, new Lease(node.lease)),
      archive: node.hasArchive
        ? { written: new Set(), send: (part) => this.link.call('archivePart', part) }
        : undefined,
      logError,
    });
  }

  ready(): void {}

  drain(drainMs: number): Promise<void> {
    return this.executor.drain(drainMs);
  }

  async stop(drainMs: number): Promise<void> {
    await this.executor.drain(drainMs);
    await this.executor.shutDown().finally(this.onStopped);
  }

  serveWire(target: Target, handover: Handover): Promise<WireEnd> {
    const database = this.executor.open(target.database);
    return this.openWire(database, target.login, handover, (connection) => connection.greet(handover.secret));
  }

  followWire(sessionId: number): Promise<WireEnd> | WireEnd {
    return this.connections.get(sessionId)?.ended ?? 'closed';
  }

  cancel(sessionId: number): void {
    this.connections.get(sessionId)?.connection.session.cancel();
  }

  terminate(sessionId: number, message: string): void {
    const door = this.connections.get(sessionId)?.connection ?? this.httpSessions.get(sessionId);
    door?.session.terminate(new SqlError(SqlState.adminShutdown, message));
  }

  runOnce(
    record: DatabaseRecord,
    sessionId: number,
    userId: string,
    userName: string,
    isAdministrator: boolean,
    clientAddress: string,
    parameters: Login['parameters'],
    defaults: Login['defaults'],
    token: Login['token'],
    ...request: RequestFields
  ): Promise<Latin1> {
    const login = { sessionId, userId, userName, isAdministrator, clientAddress, parameters, defaults, token };
    this.httpSessions.set(sessionId, new HttpSession(this.executor, this.executor.open(record), login, 'one request'));
    const answer = this.runInSession(sessionId, ...request);
    const close = (): void => this.closeHttpSession(sessionId);
    answer.then(close, close);
    return answer;
  }

  runInSession(sessionId: number, ...[sql, format, params, settings, variant]: RequestFields): Promise<Latin1> {
    const session = this.httpSessions.get(sessionId);
    if (!session) throw new SqlError(SqlState.crashShutdown, 'the session has ended, and its executor has lost it');
    session.database.chargeRelay(REQUEST_US);
    return session.answer(
      { sql, format, params, settings, variant },
      {
        deliver: (chunk) => this.link.call('deliver', sessionId, chunk),
        readBody: () => this.link.call('readBody', sessionId),
      },
    );
  }

  abandon(sessionId: number): void {
    this.httpSessions.get(sessionId)?.abandon();
  }

  openHttpSession(target: Target): void {
    const database = this.executor.open(target.database);
    this.httpSessions.set(
      target.login.sessionId,
      new HttpSession(this.executor, database, target.login, 'many requests'),
    );
  }

  closeHttpSession(sessionId: number): void {
    this.httpSessions.get(sessionId)?.close();
    this.httpSessions = without(this.httpSessions, sessionId);
  }

  pay(databaseId: string, bill: DoorBill): Promise<void> | undefined {
    if (bill.refusedLogins) this.countRefusals(databaseId, 'cpu_debt', bill.refusedLogins);
    return this.executor.databases.get(databaseId)?.governor.pay(bill);
  }

  countRefusals(databaseId: string, reason: RefusalReason, count: number): void {
    this.executor.databases.get(databaseId)?.countRefusals(reason, count);
  }

  update(record: DatabaseRecord): void {
    this.executor.update(record);
  }

  configure(settings: StoredOptions): void {
    this.executor.configure(settings);
  }

  branch(record: DatabaseRecord, newId: string, atMs: number | undefined): Promise<Mark> {
    return this.executor.open(record).recoveries.branch(newId, atMs);
  }

  rewind(record: DatabaseRecord, atMs: number): Promise<number> {
    return this.executor.open(record).recoveries.rewind(atMs);
  }

  takeWritten(): string[] {
    const ids = [...(this.executor.archive?.written ?? [])];
    this.executor.archive?.written.clear();
    return ids;
  }

  archiveLog(record: DatabaseRecord, order: LogOrder): Promise<LogOutcome> {
    return this.executor.open(record).archiving.sendLog(order);
  }

  archiveBase(record: DatabaseRecord, line: LineKey, baseId: string): Promise<Moment> {
    return this.executor.open(record).archiving.sendBase(line, baseId);
  }

  closeDatabase(databaseId: string, force: boolean): Promise<boolean> {
    return this.executor.close(databaseId, force);
  }

  enterUsage(): Promise<void> {
    return this.executor.usage.enter();
  }

  watchTenants(windowMs: number): Promise<Tenant[]> {
    return this.executor.usage.watchTenants(windowMs);
  }

  async release(databaseId: string): Promise<MovingDatabase | undefined> {
    const database = this.executor.databases.get(databaseId);
    if (database?.recoveries.isRunning) return undefined;
    const sessions = database && (await detachSessions(database, (login) => this.movableOf(login)));
    return sessions && { ...(await this.executor.release(database)), sessions };
  }

  async adopt({ sessions, ...handoff }: MovingDatabase): Promise<void> {
    const database = this.executor.adopt(handoff);
    database.notifications.awaitListeners(true);
    for (const session of sessions) {
      try {
        this.resume(database, session);
      } catch (error) {
        // Resuming can be refused, for example if max_connections has been lowered since the session logged in.
        log.warn({ err: error, database: database.name }, 'a session was lost in a move');
        this.terminate(session.login.sessionId, 'terminating connection because it could not change executor');
      }
      await nextTurn();
    }
    database.notifications.awaitListeners(false);
  }

  answer(request: PeerRequest): Promise<PeerReply> {
    return this.executor.answer(request);
  }

  answerPart(databaseId: string, call: PartCall): PartReply | Promise<PartReply> {
    return this.executor.parts.answer(databaseId, call);
  }

  metrics(): Promise<DatabaseMetrics[]> {
    return this.executor.metrics();
  }

  orderCopy(record: DatabaseRecord, situation: Situation, order: CopyOrder): ReturnType<typeof carryOut> {
    return carryOut(this.executor.open(record), situation, order);
  }

  deliverToCopy(databaseId: string, from: string, message: Message): void {
    deliverTo(this.executor.databases.get(databaseId), from, message);
  }

  private openWire(
    database: Database,
    login: Login,
    handover: Handover,
    begin: (connection: WireConnection) => void,
  ): Promise<WireEnd> {
    const { descriptor, unread } = handover;
    const openStream = (listener: StreamListener): SocketStream => new SocketStream(duplicate(descriptor), listener);
    let settle: (end: WireEnd) => void;
    const ended = new Promise<WireEnd>((resolve) => {
      settle = resolve;
    });
    const connection = new WireConnection(this.executor, database, login, openStream, () => {
      this.connections.delete(login.sessionId);
      settle(wire.hasMoved ? 'moved' : 'closed');
    });
    const wire: Wire = { connection, handover, ended, hasMoved: false };
    this.connections.set(login.sessionId, wire);
    begin(connection);
    connection.received(Buffer.from(unread.buffer), unread.length);
    return ended;
  }

  private movableOf(login: Login): MovableSession<MovingSession> | undefined {
    const wire = this.connections.get(login.sessionId);
    const door = wire?.connection ?? this.httpSessions.get(login.sessionId);
    const detach = (): MovingSession => {
      const packed = (door as WireConnection | HttpSession).session.pack();
      if (!wire) {
        this.closeHttpSession(login.sessionId);
        return { login, packed };
      }
      wire.hasMoved = true;
      return { login, packed, handover: { ...wire.handover, unread: wire.connection.detach() } };
    };
    // Only a wire connection needs holding here, since the main thread holds back HTTP requests during a move.
    return door && { isResting: door.isResting, hold: (isHeld) => wire?.connection.hold(isHeld), detach };
  }

  private resume(database: Database, { login, packed, handover }: MovingSession): void {
    if (handover) {
      void this.openWire(database, login, handover, ({ session }) => session.unpack(packed));
      return;
    }
    const door = new HttpSession(this.executor, database, login, 'many requests');
    this.httpSessions.set(login.sessionId, door);
    door.session.unpack(packed);
  }
}
