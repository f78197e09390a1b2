// An executor as the main thread calls it. It owns the executor's side of both doors.
import { SqlError, SqlState } from '../../base/errors.ts';
import type { DatabaseRecord } from '../../executor/catalog.ts';
import type { Database, DatabaseMetrics } from '../../executor/database.ts';
import { Executor } from '../../executor/executor.ts';
import type { PeerReply, PeerRequest } from '../../executor/peers.ts';
import type { StoredOptions } from '../../governor/options.ts';
import { log, logBug } from '../log.ts';
import { HttpSession } from '../results/session.ts';
import { WireConnection } from '../wire/connection.ts';
import { duplicate } from '../wire/descriptor.ts';
import { SocketStream, type StreamListener } from '../wire/stream.ts';
import { Link } from './link.ts';
import type { ExecutorApi, ExecutorStart, Handover, MainApi, NodeServices, SqlRequest, Target } from './protocol.ts';

// What the main thread is likely to spend. These are weights, by which the meter shares out its real CPU.
const LOGIN_US = 500;
const REQUEST_US = 150;
const RELAYED_WRITE_US = 25;
const RELAYED_BYTE_US = 0.005;

function remoteServices(link: Link<MainApi>): NodeServices {
  return {
    database: (name) => link.call('database', name),
    databases: (userName) => link.call('databases', userName),
    changeAccess: (...args) => link.call('changeAccess', ...args),
    users: (readerName) => link.call('users', readerName),
    createDatabase: (...args) => link.call('createDatabase', ...args),
    alterDatabase: (...args) => link.call('alterDatabase', ...args),
    dropDatabase: (...args) => link.call('dropDatabase', ...args),
    alterSystem: (changes) => link.call('alterSystem', changes),
    ask: (request) => link.call('ask', request),
  };
}

export class ExecutorService implements ExecutorApi {
  private readonly link: Link<MainApi>;
  private readonly executor: Executor;
  private readonly connections = new Map<number, WireConnection>();
  private readonly httpSessions = new Map<number, HttpSession>();

  constructor(
    { port, node, index, settings }: ExecutorStart,
    private readonly onStopped: () => void,
  ) {
    this.link = new Link(port, this, logBug);
    const services = remoteServices(this.link);
    const logError = (error: unknown, message: string): void => log.error({ err: error, executor: index }, message);
    this.executor = new Executor({ node, index, settings, catalog: services, peers: services, logError });
  }

  ready(): void {}

  async stop(): Promise<void> {
    await this.executor.shutDown().finally(this.onStopped);
  }

  async serveWire(target: Target, { descriptor, secret, unread, isRelayed }: Handover): Promise<void> {
    const { login } = target;
    const database = this.enter(target, LOGIN_US);
    const onTraffic = (bytes: number): void => database.chargeRelay(RELAYED_WRITE_US + bytes * RELAYED_BYTE_US);
    await new Promise<void>((onClosed) => {
      const openStream = (listener: StreamListener): SocketStream =>
        new SocketStream(duplicate(descriptor), listener, isRelayed ? onTraffic : undefined);
      const connection = new WireConnection(database, login, openStream, onClosed);
      this.connections.set(login.sessionId, connection);
      connection.greet(secret);
      connection.received(Buffer.from(unread.buffer), unread.length);
    });
    this.connections.delete(login.sessionId);
  }

  cancel(sessionId: number): void {
    this.connections.get(sessionId)?.session.cancel();
  }

  terminate(sessionId: number, message: string): void {
    const door = this.connections.get(sessionId) ?? this.httpSessions.get(sessionId);
    door?.session.terminate(new SqlError(SqlState.adminShutdown, message));
  }

  async runOnce(target: Target, request: SqlRequest): Promise<Uint8Array> {
    this.addHttpSession(target, 'one request');
    try {
      return await this.runInSession(target, request);
    } finally {
      this.closeHttpSession(target.login.sessionId);
    }
  }

  runInSession({ login: { sessionId } }: Target, request: SqlRequest): Promise<Uint8Array> {
    const session = this.httpSessions.get(sessionId) as HttpSession;
    const { database } = session;
    database.chargeRelay(REQUEST_US + request.sql.length * RELAYED_BYTE_US);
    return session.answer(request, (chunk) => {
      database.chargeRelay(REQUEST_US + chunk.length * RELAYED_BYTE_US);
      return this.link.call('deliver', sessionId, chunk);
    });
  }

  abandon(sessionId: number): void {
    this.httpSessions.get(sessionId)?.abandon();
  }

  openHttpSession(target: Target): void {
    this.addHttpSession(target, 'many requests');
  }

  closeHttpSession(sessionId: number): void {
    this.httpSessions.get(sessionId)?.close();
    this.httpSessions.delete(sessionId);
  }

  update(record: DatabaseRecord): void {
    this.executor.update(record);
  }

  configure(settings: StoredOptions): void {
    this.executor.configure(settings);
  }

  closeDatabase(databaseId: string, force: boolean): Promise<boolean> {
    return this.executor.close(databaseId, force);
  }

  answer(request: PeerRequest): Promise<PeerReply> {
    return this.executor.answer(request);
  }

  metrics(): DatabaseMetrics[] {
    return this.executor.metrics();
  }

  private enter(target: Target, likelyUs: number): Database {
    const database = this.executor.open(target.database);
    database.chargeRelay(likelyUs);
    return database;
  }

  private addHttpSession(target: Target, span: HttpSession['span']): void {
    const database = this.enter(target, span === 'one request' ? 0 : REQUEST_US);
    this.httpSessions.set(target.login.sessionId, new HttpSession(database, target.login, span));
  }
}
