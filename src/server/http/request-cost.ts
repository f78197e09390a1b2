// What one HTTP request costs the main thread, and who pays for it.
// 1. A request that ran a statement, or was refused for debt, is paced by its executor, and its cost is only charged.
// 2. Any other is paced here: its answer waits until it has been paid for.
// 3. A long body costs too much to be paced afterwards, so it waits for its user's allowance before it is read.
import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import type { FastifyRequest } from 'fastify';
import { SqlError } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { DatabasePayer } from '../pacing/database-payer.ts';
import { LIKELY_ELSEWHERE_US, LIKELY_US } from '../pacing/meter.ts';
import type { Payer, Payment } from '../pacing/payer.ts';
import type { Payers } from '../pacing/payers.ts';
import { defaultDatabaseOf } from './login.ts';
import { databaseIdOfToken } from './sessions.ts';

/** The SQLSTATE classes of a statement that did its work and met bad data, a constraint or a conflict. */
const FAILED_WORK = /^(22|23|40)/;
/** What a long body pays in advance for each byte, if it has to wait. */
const LONG_BODY_BYTE_US = 0.008;
/** A long body leaves garbage on two threads, and collecting that takes about as long as the parsing. */
const COLLECTOR_US_PER_US = 1;

/** What the requests of one connection share. */
export interface ConnectionCost {
  readonly socket: Socket;
  /** Whether its opening has yet to be charged. */
  isNew: boolean;
  chargedBytes: number;
  unanswered: number;
  isUploading: boolean;
  /** When a route that needs no login last answered it. */
  probedAtMs: number;
}

/** The executor paces `work` and `refusal`, and the door `overhead`. */
export type FailureKind = 'work' | 'refusal' | 'overhead';

export function kindOfFailure(error: unknown): FailureKind {
  if (!(error instanceof SqlError)) return 'overhead';
  if (error.fields.reason === 'cpu_debt') return 'refusal';
  return FAILED_WORK.test(error.code) ? 'work' : 'overhead';
}

/** Nothing if what is left of the body has no acceptable bound, so that the connection must close instead. */
export function unreadBytesOf({ raw, headers }: FastifyRequest): number | undefined {
  if (raw.complete) return 0;
  const bytes = Number(headers['content-length'] ?? 0);
  return headers['transfer-encoding'] || bytes > LIMITS.requestBytes ? undefined : bytes;
}

export function likelyOpeningUs(socket: Socket): number {
  return LIKELY_US.connection + (socket instanceof TLSSocket ? LIKELY_US.tlsHandshake : 0);
}

export class RequestCost {
  /** Not yet priced. */
  likelyUs: number = LIKELY_US.request;
  failure: FailureKind = 'overhead';
  private pricedUs = 0;
  private prepaidUs = 0;
  private hasLongBody = false;
  private readonly isFirst: boolean;
  private database: Payer | undefined = undefined;

  constructor(
    private readonly payers: Payers,
    private readonly request: FastifyRequest,
    private readonly connection: ConnectionCost,
  ) {
    this.isFirst = connection.isNew;
    if (connection.isNew) this.likelyUs += likelyOpeningUs(connection.socket);
    connection.isNew = connection.isUploading = false;
    connection.unanswered++;
  }

  /** Some clients send each request without a login first. Once they have logged in, that was no stranger's work. */
  loggedIn(): void {
    this.payers.ofAddress(this.request.ip, 'public').owe(-2 * (this.likelyUs + LIKELY_US.failure));
  }

  beforeLongBody(bytes: number): Promise<Payment> | undefined {
    const user = this.payers.ofUser(this.request.user);
    this.hasLongBody = true;
    if (!user.isHolding) return undefined;
    this.prepaidUs = bytes * LONG_BODY_BYTE_US;
    return user.pay(this.prepaidUs, this.connection.socket);
  }

  /** For a body that arrives in tiny pieces, each of which costs a read. */
  afterSmallChunks(count: number): Promise<Payment> | undefined {
    const { payers, request, connection } = this;
    return payers.ofUser(request.user).pay(payers.meter.price(count * LIKELY_US.relayedChunk), connection.socket);
  }

  parsedElsewhere(cpuUs: number): void {
    this.pricedUs += this.payers.meter.measured(cpuUs * (1 + COLLECTOR_US_PER_US));
  }

  /** Clients that hang up are not slowed by a late answer, so while there are any, requests wait before they run. */
  beforeRunning(): Promise<Payment> | undefined {
    const database = this.findDatabase();
    // The request has a database to pay for it now, so give back what its long body prepaid. If it fails, it pays in
    // full.
    if (database) this.refund();
    return database?.hasHangUps ? database.pay(0, this.connection.socket) : undefined;
  }

  /** Before a piece of a failed upload is read and thrown away. */
  beforeDiscarding(longestMs: number): Promise<Payment> | undefined {
    return this.payer().pay(this.payers.meter.price(LIKELY_US.request), this.connection.socket, longestMs);
  }

  /** An upload runs at the pace of its statement, so the limit on a request's time does not apply to it. */
  set isUploading(isUploading: boolean) {
    this.connection.isUploading = isUploading;
  }

  /** For part of a response, or of a streamed body. */
  moved(bytes: number): void {
    this.likelyUs += LIKELY_US.request;
    this.payer().charge(this.price(bytes));
  }

  /** For the last bytes of a statement's response. */
  finished(bytes: number): void {
    this.connection.unanswered--;
    this.payer().charge(this.price(bytes));
  }

  /** For any other response. Gives nothing if it may be sent at once. */
  beforeAnswer(status: number, bytes: number): Promise<void> | undefined {
    const { request, connection, payers } = this;
    const hasFailed = status >= 400;
    if (hasFailed) this.likelyUs += LIKELY_US.failure;
    if (this.failure === 'work') return void this.finished(bytes);
    const isBadPassword = hasFailed && !request.user && request.headers.authorization !== undefined;
    const elsewhereUs = isBadPassword ? LIKELY_ELSEWHERE_US.keyDerivation : LIKELY_ELSEWHERE_US.session;
    // Node has yet to read what is left of the body, and throw it away.
    const cpuUs = this.price(bytes, elsewhereUs + (unreadBytesOf(request) ?? 0) * LIKELY_US.byte);
    const payer = hasFailed && this.hasLongBody ? this.payerOfFailedLongBody() : this.payer();
    if (this.failure === 'refusal' && payer instanceof DatabasePayer && !connection.socket.destroyed) {
      payer.chargeRefusal(cpuUs);
      return void this.answered();
    }
    const longestMs = this.mayBeProbe() ? LIMITS.heldProbeMs : LIMITS.heldMs;
    const payment = payer.pay(Math.max(0, cpuUs - this.prepaidUs), connection.socket, longestMs);
    if (!payment) this.answered();
    return payment?.then((outcome) => {
      this.answered();
      if (outcome === 'paid' || !this.isFirst) return;
      if (outcome === 'overdue') payers.arrivals.charge(request.ip, cpuUs);
      else payers.noteHangUp(request.ip, cpuUs, connection.socket instanceof TLSSocket);
    });
  }

  /** A load balancer's checks share its address with every stranger behind it, and must not time out because of them. */
  private mayBeProbe(): boolean {
    return this.isPublic && performance.now() - this.connection.probedAtMs > LIMITS.heldProbeMs;
  }

  private get isPublic(): boolean {
    return this.request.routeOptions.config?.isPublic === true;
  }

  private answered(): void {
    this.connection.unanswered--;
    if (this.isPublic) this.connection.probedAtMs = performance.now();
  }

  private refund(): void {
    if (this.prepaidUs > 0) this.payers.ofUser(this.request.user).owe(-this.prepaidUs);
    this.prepaidUs = 0;
  }

  private price(bytes: number, elsewhereUs = 0): number {
    const { connection } = this;
    const { bytesRead } = connection.socket;
    const likelyUs = this.likelyUs + (bytes + bytesRead - connection.chargedBytes) * LIKELY_US.byte;
    const cpuUs = this.pricedUs + this.payers.meter.price(likelyUs, elsewhereUs);
    connection.chargedBytes = bytesRead;
    this.likelyUs = this.pricedUs = 0;
    return cpuUs;
  }

  private payer(): Payer {
    const { payers, request } = this;
    if (request.user) return this.findDatabase() ?? payers.ofUser(request.user);
    const isPublic = request.headers.authorization === undefined || this.isPublic;
    return payers.ofAddress(request.ip, isPublic ? 'public' : 'failures');
  }

  /** Only its user's allowance can hold the next one back before it is read, but that is too small for a large database. */
  private payerOfFailedLongBody(): Payer {
    const database = this.findDatabase();
    const hasRoom =
      database instanceof DatabasePayer && database.earnsOver(LIMITS.allowanceRate) && !database.isHolding;
    return hasRoom && this.failure !== 'refusal' ? database : this.payers.ofUser(this.request.user);
  }

  /** The body may be one that has failed validation. */
  private findDatabase(): Payer | undefined {
    if (this.database) return this.database;
    const { user, body, params, databaseName } = this.request;
    if (databaseName !== undefined) {
      this.database = this.payers.ofDatabaseNamed(user, databaseName);
      return this.database;
    }
    const { session = (params as { id?: string } | null)?.id, database } = (body ?? {}) as Record<string, unknown>;
    if (typeof session === 'string') this.database = this.payers.ofDatabaseId(databaseIdOfToken(session), user);
    else if (body)
      this.database = this.payers.ofDatabaseNamed(
        user,
        typeof database === 'string' ? database : defaultDatabaseOf(user),
      );
    return this.database;
  }
}
