// This node's connections to the others.
// 1. A node is lost when its lease ends, or when it has not answered a heartbeat for `SILENT_MS`. Every connection with
//    it is then closed, so nothing waits for ever on a node that is frozen or cut off.
// 2. A node that has given up on this one says so when pinged, since the closing of its connections may not arrive.
// 3. A node that was lost can be called again at once, if it is a member.
import { once } from 'node:events';
import { connect, type Server, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { SqlError } from '../../base/errors.ts';
import { LinkError, type Links, type Member, type Membership, type Service } from '../contract.ts';
import { Channel } from './channel.ts';
import { encodeFrame, type Outcome, readFrame, settle, UNANSWERED } from './frames.ts';
import { proveAsCaller } from './handshake.ts';
import { type LinkSettings, Listener, type Opening, type StreamHandler } from './listener.ts';

/** Gives how often the caller has been given up on as silent. */
export const PING: Service<null, number> = { name: 'ping' };
const HEARTBEAT_MS = 1000;
/** A node that is silent for this long counts as lost. Until then, the sessions that it relays keep their locks. */
const SILENT_MS = 3000;
const CONNECT_MS = 3000;

/** Another node, from one loss to the next. */
class Peer {
  readonly channels = new Map<string, Channel>();
  readonly sockets = new Set<Socket>();
  readonly lossListeners = new Set<() => void>();
  isBeingPinged = false;
  /** How often the peer has found this node silent, by its last answer to a ping. */
  silences: number | undefined;

  constructor(public incarnation: number | undefined) {}

  keep(socket: Socket): void {
    this.sockets.add(socket.on('close', () => this.sockets.delete(socket)));
  }
}

export class NodeLinks implements Links {
  private readonly listener: Listener;
  private readonly peers = new Map<string, Peer>();
  private readonly unreachable = new Set<string>();
  private readonly silences = new Map<string, number>();
  private readonly heartbeat = setInterval(() => this.pingAll(), HEARTBEAT_MS).unref();
  private isClosed = false;

  constructor(
    private readonly settings: LinkSettings,
    private readonly membership: Pick<Membership, 'member' | 'members' | 'onChange'>,
  ) {
    this.listener = new Listener(settings, (from, socket) => this.peer(from).keep(socket));
    this.serve(PING, (_, from) => this.silences.get(from) ?? 0);
    membership.onChange((nodeId, member) => {
      const peer = this.peers.get(nodeId);
      if (!member) this.unreachable.delete(nodeId);
      if (!peer) return;
      // It may have called before this node heard that it had joined.
      peer.incarnation ??= member?.incarnation;
      if (!member || peer.incarnation !== member.incarnation) this.lose(nodeId, 'its lease has ended');
    });
  }

  get server(): Server {
    return this.listener.server;
  }

  serve<Request, Reply>(
    { name }: Service<Request, Reply>,
    handler: (request: Request, from: string) => Reply | Promise<Reply>,
  ): void {
    this.listener.handlers.set(name, handler);
  }

  serveStream<Request>({ name }: Service<Request>, handler: StreamHandler<Request>): void {
    this.listener.streamHandlers.set(name, handler);
  }

  /** With an infinite timeout it waits for as long as the node is not lost. */
  call<Request, Reply>(
    nodeId: string,
    { name }: Service<Request, Reply>,
    request: Request,
    timeoutMs: number,
  ): Promise<Reply> {
    return this.channel(nodeId, name).call(request, timeoutMs) as Promise<Reply>;
  }

  send<Request>(nodeId: string, { name }: Service<Request, unknown>, message: Request): Promise<boolean> {
    return this.channel(nodeId, name).send(message);
  }

  /** A connection of its own, which carries bytes once the service has accepted `request`. */
  async openStream<Request>(
    nodeId: string,
    { name }: Service<Request>,
    request: Request,
    timeoutMs: number,
  ): Promise<Socket> {
    try {
      return await this.connect(nodeId, name, request, timeoutMs);
    } catch (error) {
      throw error instanceof SqlError ? error : new LinkError(`node ${nodeId}: ${(error as Error).message}`, false);
    }
  }

  /** Opens a connection and closes it again, for the sake of what that throws. */
  async probe(nodeId: string): Promise<void> {
    (await this.connect(nodeId, PING.name, undefined, CONNECT_MS)).destroy();
  }

  /** The listener runs when the node is next lost. Gives what removes it. */
  onLoss(nodeId: string, listener: () => void): () => void {
    const { lossListeners } = this.peer(nodeId);
    lossListeners.add(listener);
    return () => lossListeners.delete(listener);
  }

  /** Whether the last heartbeat failed. */
  isUnreachable(nodeId: string): boolean {
    return this.unreachable.has(nodeId);
  }

  close(): void {
    this.isClosed = true;
    clearInterval(this.heartbeat);
    this.listener.close();
    for (const nodeId of this.peers.keys()) this.lose(nodeId, 'this node is stopping');
  }

  private peer(nodeId: string): Peer {
    const peer = this.peers.get(nodeId) ?? new Peer(this.membership.member(nodeId)?.incarnation);
    this.peers.set(nodeId, peer);
    return peer;
  }

  private channel(nodeId: string, service: string): Channel {
    const { channels } = this.peer(nodeId);
    const known = channels.get(service);
    if (known && !known.isBroken) return known;
    const channel = new Channel(nodeId, this.connect(nodeId, service, undefined, CONNECT_MS));
    channels.set(service, channel);
    return channel;
  }

  private async connect(to: string, service: string, request: unknown, timeoutMs: number): Promise<Socket> {
    const member = this.membership.member(to);
    if (!member || this.isClosed) throw new LinkError(member ? 'this node is stopping' : 'it is down', false);
    const { nodeId: from, secret, tls } = this.settings;
    const socket = this.dial(member).on('error', () => {});
    this.peer(to).keep(socket.setNoDelay());
    const timer = setTimeout(() => socket.destroy(new Error(`no answer within ${timeoutMs} ms`)), timeoutMs);
    try {
      await once(socket, tls ? 'secureConnect' : 'connect');
      await proveAsCaller(socket, secret);
      socket.write(encodeFrame([UNANSWERED, { from, to, service, request } satisfies Opening]));
      settle((await readFrame(socket))[1] as Outcome);
      return socket;
    } catch (error) {
      socket.destroy();
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  private dial({ host, port }: Member): Socket {
    // The proof of the secret is tied to the TLS session, so the certificate need not name the node.
    return this.settings.tls ? connectTls({ host, port, rejectUnauthorized: false }) : connect({ host, port });
  }

  private lose(nodeId: string, why: string): void {
    const peer = this.peers.get(nodeId);
    this.peers.delete(nodeId);
    for (const socket of peer?.sockets ?? []) socket.destroy(new Error(why));
    for (const listener of peer?.lossListeners ?? []) listener();
  }

  private pingAll(): void {
    for (const { id } of this.membership.members()) if (id !== this.settings.nodeId) void this.ping(id, this.peer(id));
  }

  private async ping(nodeId: string, peer: Peer): Promise<void> {
    if (peer.isBeingPinged) return;
    peer.isBeingPinged = true;
    const startedAtMs = performance.now();
    try {
      const silences = await this.call(nodeId, PING, null, SILENT_MS);
      if (silences > (peer.silences ?? silences)) this.lose(nodeId, 'it cannot reach this node');
      peer.silences = silences;
      if (this.unreachable.delete(nodeId)) this.settings.log.info({ nodeId }, 'a node can be reached again');
    } catch (error) {
      if (this.peers.get(nodeId) !== peer) return;
      if (!this.unreachable.has(nodeId)) this.settings.log.warn({ cause: String(error) }, 'a node cannot be reached');
      this.unreachable.add(nodeId);
      // A refusal comes at once, and says nothing of the connections that are open.
      if (performance.now() - startedAtMs < CONNECT_MS - 1) return;
      this.silences.set(nodeId, (this.silences.get(nodeId) ?? 0) + 1);
      this.lose(nodeId, 'it has gone silent');
    } finally {
      peer.isBeingPinged = false;
    }
  }
}
