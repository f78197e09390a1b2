// HTTP requests for a database whose primary is another node.
// 1. The node that took the request has checked the password and read the body; the other runs it.
// 2. A response comes back one piece at a time, each after the client has taken the last.
// 3. A session's token names its node, so it can be used through any.
// 4. Each node charges the database for its own part. Only the one that has the client holds it back.
import { Condition } from '../../base/condition.ts';
import { LinkError, type Membership, type Service } from '../../cluster/contract.ts';
import type { NodeLinks } from '../../cluster/links/links.ts';
import { shuttingDown } from '../../tenant/backend.ts';
import { clientGone } from '../http/error-responses.ts';
import { type FailureKind, kindOfFailure } from '../http/request-cost.ts';
import type { Recipient, RequestRunner, SessionClaim } from '../http/runner.ts';
import { databaseIdOfToken, nodeOfToken, unknownSession } from '../http/sessions.ts';
import type { DatabasePayer } from '../pacing/database-payer.ts';
import { LIKELY_US } from '../pacing/meter.ts';
import type { Payers } from '../pacing/payers.ts';
import type { SqlRequest } from '../threads/protocol.ts';
import type { SessionRequest } from '../threads/router.ts';
import { type Dispatcher, explainLoss } from './dispatch.ts';
import { type WithIdentity, withIdentity } from './identity.ts';

type Place = { readonly sessionRequest: WithIdentity<SessionRequest> } | { readonly claim: WithIdentity<SessionClaim> };

/** The id is the sender's. A request and its abandoning share a service, so that they arrive in order. */
type Run = { readonly id: number } & ((Place & { readonly request: SqlRequest }) | { readonly isAbandoned: true });

const RUN: Service<Run, Uint8Array | undefined> = { name: 'http' };
const DELIVER: Service<{ id: number; piece: Uint8Array }> = { name: 'http piece' };
const READ_BODY: Service<{ id: number }, Uint8Array | undefined> = { name: 'http body' };
const OPEN: Service<WithIdentity<SessionRequest>, string | undefined> = { name: 'http open' };
const CLOSE: Service<WithIdentity<SessionClaim>> = { name: 'http close' };

const PIECE_BYTES = 256 * 1024;
const FOREVER = Number.POSITIVE_INFINITY;

/** A client of another node. */
class RemoteRecipient implements Recipient {
  hasHungUp = false;
  onHangUp: (() => void) | undefined;

  /** Known once the request's user has been believed. */
  payer: DatabasePayer | undefined;

  constructor(
    private readonly send: (piece: Uint8Array) => Promise<void>,
    private readonly receive: Recipient['readBody'],
  ) {}

  async readBody(): Promise<Uint8Array | undefined> {
    const piece = await this.receive().catch((error) =>
      Promise.reject(error instanceof LinkError ? clientGone() : error),
    );
    this.payer?.charge(priceCall(this.payer, piece?.length ?? 0));
    return piece && new Uint8Array(piece);
  }

  readonly deliver = async (chunk: Uint8Array): Promise<void> => {
    for (let at = 0; at < chunk.length; at += PIECE_BYTES) {
      const piece = chunk.subarray(at, at + PIECE_BYTES);
      this.payer?.charge(priceCall(this.payer, piece.length));
      await this.send(piece).catch(() => Promise.reject(clientGone()));
    }
  };

  readonly hangUp = (): void => {
    this.hasHungUp = true;
    this.onHangUp?.();
  };
}

export class RelayRunner implements RequestRunner {
  /** This node's clients, whose requests run elsewhere. */
  private readonly waiting = new Map<number, Recipient>();
  /** Other nodes' clients, by node and id. */
  private readonly remoteClients = new Map<string, RemoteRecipient>();
  /** An earlier process of this node may still have requests running. */
  private lastId = Date.now() * 1000;
  private readonly ended = new Condition();
  private isDraining = false;

  constructor(
    private readonly local: RequestRunner,
    private readonly dispatcher: Dispatcher,
    private readonly links: NodeLinks,
    private readonly membership: Membership,
    private readonly payers: Payers,
  ) {
    links.serve(RUN, (run, from) => this.host(run, from));
    links.serve(DELIVER, ({ id, piece }) => this.waiting.get(id)?.deliver(piece) ?? Promise.reject(clientGone()));
    links.serve(READ_BODY, ({ id }) => {
      const recipient = this.waiting.get(id);
      recipient?.relayed?.();
      return recipient?.readBody() ?? Promise.reject(clientGone());
    });
    links.serve(CLOSE, (identified) => {
      const claim = dispatcher.accept<SessionClaim>(identified);
      chargeCall(this.payerOf(claim), 'overhead');
      return local.close(claim);
    });
    links.serve(OPEN, async (identified) => {
      const sessionRequest = dispatcher.accept<SessionRequest>(identified);
      chargeCall(this.payerOf(sessionRequest), 'overhead');
      return (await dispatcher.belongsHere(sessionRequest)) ? local.open(sessionRequest) : undefined;
    });
  }

  async runOnce(sessionRequest: SessionRequest, request: SqlRequest, recipient: Recipient): Promise<Uint8Array> {
    const relay = (nodeId: string) =>
      this.runOn(nodeId, { sessionRequest: withIdentity(sessionRequest) }, request, recipient);
    return (
      (await this.dispatcher.relayed(sessionRequest, relay)) ?? this.local.runOnce(sessionRequest, request, recipient)
    );
  }

  async open(sessionRequest: SessionRequest): Promise<string> {
    const relay = (nodeId: string) =>
      this.links.call(nodeId, OPEN, withIdentity(sessionRequest), FOREVER).catch(asUnsent);
    return (await this.dispatcher.relayed(sessionRequest, relay)) ?? this.local.open(sessionRequest);
  }

  async run(claim: SessionClaim, request: SqlRequest, recipient: Recipient): Promise<Uint8Array> {
    const nodeId = this.otherNodeOf(claim);
    if (!nodeId) return this.local.run(claim, request, recipient);
    const running = this.runOn(nodeId, { claim: withIdentity(claim) }, request, recipient) as Promise<Uint8Array>;
    return running.catch((error) => Promise.reject(explainLoss(error)));
  }

  async close(claim: SessionClaim): Promise<void> {
    const nodeId = this.otherNodeOf(claim);
    if (!nodeId) return this.local.close(claim);
    const closing = this.links.call(nodeId, CLOSE, withIdentity(claim), FOREVER).catch(asUnsent);
    return closing.catch((error) => Promise.reject(explainLoss(error)));
  }

  /** From now on, no request is relayed. Waits for those under way. */
  async drain(timeoutMs: number): Promise<void> {
    this.isDraining = true;
    await this.ended.until(() => this.waiting.size === 0, timeoutMs);
  }

  private otherNodeOf({ token }: SessionClaim): string | undefined {
    const nodeId = nodeOfToken(token);
    if (nodeId === this.membership.self.id) return undefined;
    if (this.membership.member(nodeId)) return nodeId;
    throw unknownSession();
  }

  private async runOn(nodeId: string, place: Place, request: SqlRequest, recipient: Recipient) {
    if (recipient.hasHungUp) throw clientGone();
    if (this.isDraining) throw shuttingDown();
    const id = ++this.lastId;
    this.waiting.set(id, recipient);
    recipient.relayed?.();
    recipient.onHangUp = () => void this.links.send(nodeId, RUN, { id, isAbandoned: true });
    try {
      return await this.links.call(nodeId, RUN, { id, ...place, request }, FOREVER);
    } finally {
      recipient.onHangUp = undefined;
      this.waiting.delete(id);
      this.ended.notify();
    }
  }

  private async host(run: Run, from: string): Promise<Uint8Array | undefined> {
    const key = `${from} ${run.id}`;
    if ('isAbandoned' in run) return void this.remoteClients.get(key)?.hangUp();
    const remoteClient = new RemoteRecipient(
      (piece) => this.links.call(from, DELIVER, { id: run.id, piece }, FOREVER),
      () => this.links.call(from, READ_BODY, { id: run.id }, FOREVER),
    );
    this.remoteClients.set(key, remoteClient);
    const stopWatching = this.links.onLoss(from, remoteClient.hangUp);
    try {
      const last = await this.runHere(run, run.request, remoteClient);
      remoteClient.payer?.charge(
        priceCall(remoteClient.payer, run.request.sql.length + Math.min(last?.length ?? 0, PIECE_BYTES)),
      );
      if (!last || last.length <= PIECE_BYTES) return last;
      await remoteClient.deliver(last);
      return new Uint8Array(0);
    } catch (error) {
      chargeCall(remoteClient.payer, kindOfFailure(error));
      throw error;
    } finally {
      stopWatching();
      this.remoteClients.delete(key);
    }
  }

  private async runHere(
    place: Place,
    request: SqlRequest,
    remoteClient: RemoteRecipient,
  ): Promise<Uint8Array | undefined> {
    const { dispatcher, local } = this;
    if ('claim' in place) {
      const claim = dispatcher.accept<SessionClaim>(place.claim);
      remoteClient.payer = this.payerOf(claim);
      return local.run(claim, request, remoteClient);
    }
    const sessionRequest = dispatcher.accept<SessionRequest>(place.sessionRequest);
    remoteClient.payer = this.payerOf(sessionRequest);
    return (await dispatcher.belongsHere(sessionRequest))
      ? local.runOnce(sessionRequest, request, remoteClient)
      : undefined;
  }

  private payerOf(place: SessionRequest | SessionClaim): DatabasePayer | undefined {
    return 'token' in place
      ? this.payers.ofDatabaseId(databaseIdOfToken(place.token), place.user)
      : this.payers.ofDatabaseNamed(place.user, place.databaseName);
  }
}

function priceCall({ meter }: DatabasePayer, bytes: number): number {
  return meter.price(LIKELY_US.linkCall + bytes * LIKELY_US.byte);
}

/** For a call that gives no result of a statement. */
function chargeCall(payer: DatabasePayer | undefined, kind: FailureKind): void {
  if (!payer) return;
  const cpuUs = payer.meter.price(LIKELY_US.linkCall + LIKELY_US.failure);
  if (kind === 'work') payer.charge(cpuUs);
  else if (kind === 'refusal') payer.chargeRefusal(cpuUs);
  else payer.take(cpuUs);
}

/** For a request that commits nothing. */
function asUnsent(error: unknown): never {
  throw error instanceof LinkError ? new LinkError(error.message, false) : error;
}
