// What the main thread and an executor ask of each other. Everything that crosses is plain data.

import type { MessagePort } from 'node:worker_threads';
import type { Part } from '../../archive/packer.ts';
import type { RefusalReason } from '../../base/errors.ts';
import type { Catalog, DatabaseRecord } from '../../catalog/databases.ts';
import type { Message, Situation } from '../../cluster/replication/contract.ts';
import type { Tenant } from '../../governor/balance.ts';
import type { DoorBill } from '../../governor/meter.ts';
import type { StoredOptions } from '../../governor/options.ts';
import type { PartCall, PartReply, PartRoutes } from '../../parts/protocol.ts';
import type { Mark } from '../../storage/contract.ts';
import type { Moment } from '../../storage/past.ts';
import type { LineKey, LogOrder, LogOutcome } from '../../tenant/archiving.ts';
import type { Billing } from '../../tenant/billing.ts';
import type { DatabaseMetrics, Handoff } from '../../tenant/database.ts';
import type { Login } from '../../tenant/login.ts';
import type { NodeShare } from '../../tenant/node.ts';
import type { PeerReply, PeerRequest, Peers } from '../../tenant/peers.ts';
import type { LogLevel } from '../reporting/log.ts';
import type { CopyAnswer, CopyOrder, ReplicationServices } from './copies.ts';

export interface ExecutorSettings {
  readonly node: NodeShare;
  readonly index: number;
  readonly settings: StoredOptions;
  readonly logLevel: LogLevel;
}

export interface ExecutorStart extends ExecutorSettings {
  readonly port: MessagePort;
}

/** Who a session is, and where. */
export interface Target {
  readonly database: DatabaseRecord;
  readonly login: Login;
}

export interface Handover {
  /** The main thread's descriptor of the socket, which stays open until `serveWire` has settled. */
  readonly descriptor: number;
  /** What a CancelRequest must quote. */
  readonly secret: number;
  /** What the client sent after its login, and the main thread has already read. */
  readonly unread: Uint8Array;
}

/** A session on its way to another executor. Only one of the wire protocol has a `handover`. */
export interface MovingSession {
  readonly login: Login;
  readonly packed: Uint8Array;
  readonly handover?: Handover;
}

export interface MovingDatabase extends Handoff {
  readonly sessions: readonly MovingSession[];
}

export type WireEnd = 'closed' | 'moved';

export type ResultFormat = 'json' | 'json of texts' | 'ndjson' | 'csv';

/** Anything but a string, an exact integer or null crosses as JSON text, whose meaning depends on the parameter's type. */
export type HttpParameter =
  string | number | null | { readonly json: string; readonly literal?: string; readonly nestedLiteral?: string };

/** The queries of a request by Neon's protocol, which run in place of its `sql`. */
export interface NeonRequest {
  readonly kind: 'neon';
  readonly queries: readonly (Pick<SqlRequest, 'sql' | 'params'> & { readonly hasArrayRows: boolean })[];
  /** The statement that opens a batch's transaction. Absent for a single query. */
  readonly begin: string | undefined;
}

export interface SqlRequest {
  readonly sql: string;
  readonly params: readonly HttpParameter[];
  readonly settings: Readonly<Record<string, string>>;
  readonly format: ResultFormat;
  /** With `copy`, the request's body is the input of its COPY. */
  readonly variant?: NeonRequest | { readonly kind: 'copy' };
}

/** A request and a login as they cross threads: an object costs several times as much to copy as its fields do. */
export type RequestFields = [
  sql: string,
  format: ResultFormat,
  params: SqlRequest['params'],
  settings: SqlRequest['settings'],
  variant: SqlRequest['variant'],
];
export type LoginFields = [
  sessionId: number,
  userId: string,
  userName: string,
  isAdministrator: boolean,
  clientAddress: string,
  parameters: Login['parameters'],
  defaults: Login['defaults'],
  token: Login['token'],
];

/** Bytes, one to a character. A short string crosses threads for far less than an ArrayBuffer. */
export type Latin1 = string;

/** Sends on part of a response. Settles once the client has taken it, and rejects if the client has gone. */
export type Deliver = (chunk: Uint8Array) => Promise<void>;

/** The client of an HTTP request that is running. */
export interface HttpClient {
  readonly deliver: Deliver;
  /** Gives the next piece of a streamed body, or nothing at its end. */
  readBody(): Promise<Uint8Array | undefined>;
}

export interface ExecutorApi {
  /** Answered, like every call, once the thread has started. */
  ready(): void;
  /** Ends the sessions as their transactions end, and admits no more. */
  drain(drainMs: number): Promise<void>;
  /** Ends every session, closes every store, and lets the thread exit. */
  stop(drainMs: number): void;

  /** Settles when the connection has ended. It rejects if the session could not be opened. */
  serveWire(target: Target, handover: Handover): Promise<WireEnd>;
  /** As `serveWire`, for a connection that has moved to this executor. */
  followWire(sessionId: number): Promise<WireEnd> | WireEnd;
  cancel(sessionId: number): void;
  /** Ends a session of either door. */
  terminate(sessionId: number, message: string): void;

  /** These two give the last bytes of the response, after any that went through `MainApi.deliver`. */
  runOnce(database: DatabaseRecord, ...fields: [...LoginFields, ...RequestFields]): Promise<Latin1>;
  runInSession(sessionId: number, ...request: RequestFields): Promise<Latin1>;
  /** The client of the session's current HTTP request has hung up. */
  abandon(sessionId: number): void;
  openHttpSession(target: Target): void;
  closeHttpSession(sessionId: number): void;

  /** Settles once the database has paid the bill's overhead. */
  pay(databaseId: string, bill: DoorBill): Promise<void> | undefined;
  /** For refusals that a main thread has made. */
  countRefusals(databaseId: string, reason: RefusalReason, count: number): void;

  update(record: DatabaseRecord): void;
  configure(settings: StoredOptions): void;
  /** As in `Recoveries`. */
  branch(record: DatabaseRecord, newId: string, atMs: number | undefined): Promise<Mark>;
  rewind(record: DatabaseRecord, atMs: number): Promise<number>;
  /** As in `ArchiveOutlet` and `Archiving`. */
  takeWritten(): string[];
  archiveLog(record: DatabaseRecord, order: LogOrder): Promise<LogOutcome>;
  archiveBase(record: DatabaseRecord, line: LineKey, baseId: string): Promise<Moment>;
  closeDatabase(databaseId: string, force: boolean): Promise<boolean>;
  /** Settles once the ledger has all that the executor's databases have used. */
  enterUsage(): Promise<void>;
  /** The databases that could move, by their use of the CPU over the coming window. */
  watchTenants(windowMs: number): Promise<Tenant[]>;
  /** Undefined, with nothing changed, if it cannot move now. No session may be opened until it has been adopted. */
  release(databaseId: string): Promise<MovingDatabase | undefined>;
  adopt(database: MovingDatabase): Promise<void>;
  answer(request: PeerRequest): Promise<PeerReply>;
  answerPart(databaseId: string, call: PartCall): PartReply | Promise<PartReply>;
  metrics(): Promise<DatabaseMetrics[]>;
  orderCopy(record: DatabaseRecord, situation: Situation, order: CopyOrder): Promise<CopyAnswer>;
  deliverToCopy(databaseId: string, from: string, message: Message): void;
}

/** What the main thread does alike for every executor. */
export interface NodeServices extends Billing, Catalog, Peers, PartRoutes {}

export interface MainApi extends NodeServices, ReplicationServices {
  archivePart(part: Part): Promise<boolean>;
  deliver(sessionId: number, chunk: Uint8Array): Promise<void> | undefined;
  readBody(sessionId: number): Promise<Uint8Array | undefined>;
}
