// Charges a wire connection for its opening, and holds it back until that has been paid.
// 1. The cost is known once the client has proved who it is, or has failed to. It is the answer that waits.
// 2. A client that does not wait for that answer cannot be paced by it. Its successors wait earlier: before the TLS
//    handshake if they come from its address, and before SCRAM if they also name its user and database. If that is not
//    enough, `Arrivals` slows its address.
import { TLSSocket } from 'node:tls';
import { LRUCache } from 'lru-cache';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { isReserved } from '../../tenant/login.ts';
import { DatabasePayer } from '../pacing/database-payer.ts';
import { LIKELY_ELSEWHERE_US, LIKELY_US } from '../pacing/meter.ts';
import type { Payer, Payment } from '../pacing/payer.ts';
import type { Payers } from '../pacing/payers.ts';
import type { SessionRequest } from '../threads/router.ts';
import { clientLeft, type Handshake, type HandshakeGates } from './handshake.ts';

/** How long after a client has hung up its successors wait before SCRAM. */
const HANG_UP_MEMORY_MS = 30_000;
const RETRY_MS = 1000;

/** A connection that has been let in. */
export interface Entry {
  /** Who pays for the connection's traffic. */
  readonly payer: Payer;
  /** For this node's end of a connection that relays it. */
  chargeLink(isEncrypted: boolean): void;
  leave(): void;
}

function keyOf(address: string, userName: string, databaseName: string): string {
  return `${address}\0${userName}\0${databaseName}`;
}

function overdue(): SqlError {
  return new SqlError(SqlState.configurationLimitExceeded, 'logins have used up their allowance of CPU', {
    reason: 'cpu_debt',
    retryAfterMs: RETRY_MS,
    hint: 'Keep connections open in a pool, or ask an administrator to raise cpu_rate.',
  });
}

export class LoginPacing implements HandshakeGates {
  private readonly hungUp = new LRUCache<string, Payer>({ max: LIMITS.allowances, ttl: HANG_UP_MEMORY_MS });
  /** What each login under way has cost, once that is known, and who has paid it in advance. */
  private readonly costs = new WeakMap<Handshake, { cpuUs: number; paidBy?: Payer }>();

  constructor(readonly payers: Payers) {}

  beforeTls({ address, socket }: Handshake): Promise<unknown> | undefined {
    return this.payers.ofAddress(address, 'hang-ups').pay(0, socket, LIMITS.heldHandshakeMs);
  }

  async beforeScram(handshake: Handshake, userName: string, databaseName: string): Promise<void> {
    const payer = this.hungUp.get(keyOf(handshake.address, userName, databaseName));
    if (!payer) return;
    const cost = this.costOf(handshake, LIKELY_US.scram);
    const payment = payer.pay(cost.cpuUs, handshake.socket);
    handshake.hold = payment;
    const outcome = (await payment) ?? 'paid';
    if (outcome !== 'paid') throw outcome === 'overdue' ? overdue() : clientLeft();
    cost.paidBy = payer;
  }

  /** For a client that has proved who it is. Throws if it has left, or has waited for too long. */
  async enter(handshake: Handshake, sessionRequest: SessionRequest): Promise<Entry> {
    const payer = this.payerOf(sessionRequest);
    const { cpuUs, paidBy } = this.costOf(handshake, LIKELY_US.scram);
    if (paidBy) return entryOf(payer);
    if (payer instanceof DatabasePayer && payer.isGrowing) {
      payer.waive(cpuUs);
      return entryOf(payer, true);
    }
    const payment = await payer.pay(cpuUs, handshake.socket);
    if (payment === undefined || payment === 'paid') return entryOf(payer);
    if (payment === 'overdue') {
      if (payer instanceof DatabasePayer) payer.countRefusedLogin();
      throw overdue();
    }
    this.hungUp.set(keyOf(handshake.address, sessionRequest.user.name, sessionRequest.databaseName), payer);
    this.noteHangUp(handshake, payment);
    throw clientLeft();
  }

  /** For a client that another node has logged in, and holds back. */
  host(sessionRequest: SessionRequest, isEncrypted: boolean): Entry {
    const payer = this.payerOf(sessionRequest);
    const entry = entryOf(payer, payer instanceof DatabasePayer && payer.isGrowing);
    entry.chargeLink(isEncrypted);
    return entry;
  }

  /** Settles when a client that has not logged in may be answered. A CancelRequest with a good key has a database. */
  async dismiss(handshake: Handshake, databaseId?: string): Promise<void> {
    const { payers } = this;
    const { cpuUs, paidBy } = this.costOf(handshake, handshake.hasNamedUser ? LIKELY_US.scram : 0);
    paidBy?.owe(-cpuUs);
    const database = databaseId === undefined ? undefined : payers.ofDatabaseId(databaseId);
    const payment = await (database ?? payers.ofAddress(handshake.address, 'failures')).pay(cpuUs, handshake.socket);
    this.noteHangUp(handshake, payment);
  }

  private payerOf({ user, databaseName, parameters }: SessionRequest): Payer {
    const { payers } = this;
    if (isReserved({ isAdministrator: user.isAdministrator, parameters })) return payers.node;
    return payers.ofDatabaseNamed(user, databaseName) ?? payers.ofUser(user);
  }

  private costOf(handshake: Handshake, loginUs: number): { cpuUs: number; paidBy?: Payer } {
    const known = this.costs.get(handshake);
    if (known) return known;
    const likelyUs =
      LIKELY_US.connection + loginUs + (handshake.socket instanceof TLSSocket ? LIKELY_US.tlsHandshake : 0);
    const cost = { cpuUs: this.payers.meter.price(likelyUs, loginUs > 0 ? LIKELY_ELSEWHERE_US.wireSession : 0) };
    this.costs.set(handshake, cost);
    return cost;
  }

  private noteHangUp(handshake: Handshake, payment: Payment | undefined): void {
    if (payment !== 'hung up' && handshake.socket.readable) return;
    this.payers.noteHangUp(handshake.address, this.costOf(handshake, 0).cpuUs, handshake.socket instanceof TLSSocket);
  }
}

function entryOf(payer: Payer, isWaived = false): Entry {
  const isDatabase = payer instanceof DatabasePayer;
  const chargeLink = (isEncrypted: boolean): void => {
    const { connection, linkHandshake, tlsHandshake } = LIKELY_US;
    const cpuUs = payer.meter.price(connection + linkHandshake + (isEncrypted ? tlsHandshake : 0));
    if (isDatabase && isWaived) payer.waive(cpuUs);
    else payer.take(cpuUs);
  };
  return { payer, chargeLink, leave: isDatabase ? payer.connect() : () => {} };
}
