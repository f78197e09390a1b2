// Wire connections for a database whose primary is another node.
// 1. The node that took the connection logs the client in, and from then on only passes bytes. The other hands its end
//    to an executor like any client's socket.
// 2. If the primary is lost, the client is told whether it had a request under way, and so perhaps a commit.

import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { Condition } from '../../base/condition.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Service } from '../../cluster/contract.ts';
import type { EtcdMembership } from '../../cluster/etcd/membership.ts';
import type { NodeLinks } from '../../cluster/links/links.ts';
import { noPrimary, primaryLost } from '../../cluster/replication/refusals.ts';
import type { Payer } from '../pacing/payer.ts';
import { type SessionRequest, slotOfSession } from '../threads/router.ts';
import type { CancelKey, WireDoor, WireRelay } from '../wire/door.ts';
import type { Entry } from '../wire/pacing.ts';
import { closeGently, passBytes } from '../wire/relay.ts';
import { fatalMessage } from '../wire/writer.ts';
import { Conversation } from './conversation.ts';
import type { Dispatcher } from './dispatch.ts';
import { type WithIdentity, withIdentity } from './identity.ts';

const SESSION: Service<WithIdentity<SessionRequest>> = { name: 'wire' };
const CANCEL: Service<CancelKey, string | undefined> = { name: 'cancel' };

export class ClusterWireRelay implements WireRelay {
  /** The connections to primaries. */
  private readonly upstreams = new Map<Socket, Conversation>();
  private readonly ended = new Condition();
  private isDraining = false;

  constructor(
    door: WireDoor,
    private readonly dispatcher: Dispatcher,
    private readonly links: NodeLinks,
    private readonly membership: EtcdMembership,
  ) {
    links.serve(CANCEL, (key) => door.cancel(key));
    links.serveStream(SESSION, async (identified, from) => {
      const sessionRequest = dispatcher.accept<SessionRequest>(identified);
      if (!(await dispatcher.belongsHere(sessionRequest))) throw noPrimary('it is moving');
      return (socket) => void door.host(sessionRequest, socket, (end) => links.onLoss(from, end));
    });
  }

  async forward(sessionRequest: SessionRequest, client: Socket, entry: Entry): Promise<boolean> {
    if (this.upstreams.size >= LIMITS.nodeSessions && !sessionRequest.user.isAdministrator) {
      const message = `the node relays its limit of ${LIMITS.nodeSessions} sessions`;
      throw new SqlError(SqlState.tooManyConnections, message, { reason: 'max_connections' });
    }
    const upstream = await this.dispatcher.relayed(sessionRequest, (nodeId) =>
      this.links.openStream(nodeId, SESSION, withIdentity(sessionRequest), LIMITS.primaryWaitMs).catch((error) => {
        return error instanceof SqlError && error.fields.reason === 'no_primary' ? undefined : Promise.reject(error);
      }),
    );
    if (!upstream) return false;
    entry.chargeLink(upstream instanceof TLSSocket);
    if (client.destroyed || upstream.destroyed) entry.leave();
    else upstream.on('close', entry.leave);
    if (client.destroyed) upstream.destroy();
    else this.join(client, upstream, entry.payer);
    return true;
  }

  async cancel(key: CancelKey): Promise<string | undefined> {
    const nodeId = this.membership.nodeInSlot(slotOfSession(key.sessionId));
    if (nodeId === undefined || nodeId === this.membership.self.id) return undefined;
    // The protocol has no way to say that a cancel failed.
    return this.links.call(nodeId, CANCEL, key, LIMITS.silentNodeMs).catch(() => undefined);
  }

  /** From now on, each connection ends as soon as it is between transactions. Waits until none is left. */
  async drain(timeoutMs: number): Promise<void> {
    this.isDraining = true;
    for (const [upstream, conversation] of this.upstreams) this.endIfDrained(upstream, conversation);
    await this.ended.until(() => this.upstreams.size === 0, timeoutMs);
  }

  private endIfDrained(upstream: Socket, conversation: Conversation): void {
    if (this.isDraining && conversation.isBetweenTransactions) upstream.destroy(new Error('this node is stopping'));
  }

  private join(client: Socket, upstream: Socket, payer: Payer): void {
    const conversation = new Conversation();
    this.upstreams.set(upstream, conversation);
    client.on('data', (bytes) => upstream.destroyed || conversation.clientSent(bytes));
    upstream.on('data', (bytes) => conversation.serverSent(bytes));
    passBytes(client, upstream, payer);
    upstream.on('data', () => this.endIfDrained(upstream, conversation));
    client.on('close', () => upstream.destroy());
    upstream.on('close', () => {
      this.upstreams.delete(upstream);
      this.ended.notify();
      const why = upstream.errored?.message ?? 'it closed the connection';
      const { ending } = conversation;
      if (ending !== 'nothing to add' && client.writable) {
        client.write(fatalMessage((ending === 'idle' ? noPrimary(why) : primaryLost(why)).toData()));
      }
      closeGently(client.resume());
    });
  }
}
