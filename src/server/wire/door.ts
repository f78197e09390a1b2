// The wire protocol's listener, on the main thread. It logs clients in and hands their sockets to executors.
// 1. A login is bounded in time and size, and so is the number of logins under way.
// 2. The main thread keeps a descriptor of its own for each connection until the executor is done with it. So each
//    descriptor has one closer, and the client can be told if the executor dies.
import { randomBytes } from 'node:crypto';
import { closeSync, write } from 'node:fs';
import { createServer, type Server, type Socket } from 'node:net';
import { type SecureContext, TLSSocket } from 'node:tls';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { shuttingDown } from '../../executor/backend.ts';
import { log, reportable } from '../log.ts';
import type { Authenticator } from '../login/authenticator.ts';
import type { Applicant, Router, Seat } from '../router.ts';
import type { Handover } from '../threads/protocol.ts';
import { descriptorOf, duplicate } from './descriptor.ts';
import { Handshake } from './handshake.ts';
import { relay } from './relay.ts';
import { fatalMessage } from './writer.ts';

const KEEP_ALIVE_MS = 60_000;

type Transport = Omit<Handover, 'secret'>;

export interface CancelKey {
  readonly sessionId: number;
  readonly secret: number;
}

/** What the door needs of a cluster. */
export interface WireRelay {
  /** Takes over the socket, unless the session belongs on this node. */
  forward(applicant: Applicant, socket: Socket): Promise<boolean>;
  cancel(key: CancelKey): Promise<void>;
}

/** Calls `end` if the node that relays the client is lost. Gives what stops it watching. */
type Watch = (end: () => void) => () => void;

function detach(socket: Socket): Transport {
  if (socket instanceof TLSSocket) return { descriptor: relay(socket), unread: new Uint8Array(0), isRelayed: true };
  const descriptor = duplicate(descriptorOf(socket));
  const unread = new Uint8Array(socket.read() ?? 0);
  socket.destroy();
  return { descriptor, unread, isRelayed: false };
}

export class WireDoor {
  readonly server: Server;
  relay: WireRelay | undefined;
  /** Oldest first. */
  private readonly loggingIn = new Set<Handshake>();
  private readonly connections = new Map<number, { seat: Seat; secret: number }>();

  constructor(
    private readonly authenticator: Authenticator,
    private readonly router: Router,
    private readonly tls?: SecureContext,
  ) {
    const options = { noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS };
    this.server = createServer(options, (socket) => void this.accept(socket));
  }

  /** Stops taking connections. Those that have logged in are ended by their executors. */
  close(): void {
    this.server.close();
    for (const handshake of this.loggingIn) this.refuse(handshake, shuttingDown());
  }

  async cancel({ sessionId, secret }: CancelKey): Promise<void> {
    const target = this.connections.get(sessionId);
    if (target?.secret === secret) await (await target.seat.settled()).call('cancel', sessionId);
  }

  /** Serves a client that another node has logged in. */
  async host(applicant: Applicant, socket: Socket, watch: Watch): Promise<void> {
    try {
      await this.admit(applicant, socket, watch);
    } catch (error) {
      socket.end(fatalMessage(reportable(error)), () => socket.destroy());
    }
  }

  private async accept(socket: Socket): Promise<void> {
    const handshake = new Handshake(socket, this.authenticator, this.tls);
    this.makeRoom();
    this.loggingIn.add(handshake);
    const timer = setTimeout(() => {
      this.refuse(handshake, new SqlError(SqlState.queryCanceled, `login took more than ${LIMITS.loginMs} ms`));
    }, LIMITS.loginMs);
    try {
      await this.open(handshake);
    } catch (error) {
      this.refuse(handshake, error);
    } finally {
      clearTimeout(timer);
      this.loggingIn.delete(handshake);
    }
  }

  /** Ending the oldest, not the newest, means that silent sockets cannot keep real clients out. */
  private makeRoom(): void {
    if (this.loggingIn.size < LIMITS.pendingLogins) return;
    const [oldest] = this.loggingIn;
    this.refuse(oldest, new SqlError(SqlState.tooManyConnections, `over ${LIMITS.pendingLogins} logins are under way`));
  }

  private async open(handshake: Handshake): Promise<void> {
    const opening = await handshake.run();
    const { socket } = handshake;
    if (opening.kind === 'cancel') {
      // Clients wait for this socket to close before they send more, so the cancel cannot hit their next statement.
      await Promise.all([this.cancel(opening), this.relay?.cancel(opening)]);
      socket.end(() => socket.destroy());
    } else if (!(await this.relay?.forward(opening, socket))) {
      await this.admit(opening, socket);
    }
  }

  private async admit(applicant: Applicant, socket: Socket, watch?: Watch): Promise<void> {
    const seat = await this.router.seat(applicant);
    try {
      if (socket.destroyed) seat.leave();
      else void this.serve(seat, detach(socket), watch);
    } catch (error) {
      seat.leave();
      throw error;
    }
  }

  private async serve(seat: Seat, transport: Transport, watch?: Watch): Promise<void> {
    const { descriptor } = transport;
    const { sessionId } = seat.target.login;
    const secret = randomBytes(4).readInt32BE();
    this.connections.set(sessionId, { seat, secret });
    const stopWatching = watch?.(() => void this.router.end(seat, 'the node that relays it was lost'));
    try {
      let end = await seat.executor.call('serveWire', seat.target, { ...transport, secret });
      while (end === 'moved') end = await (await seat.settled()).call('followWire', sessionId);
    } catch (error) {
      await new Promise((resolve) => write(descriptor, fatalMessage(reportable(error)), resolve));
    }
    stopWatching?.();
    closeSync(descriptor);
    this.connections.delete(sessionId);
    seat.leave();
  }

  private refuse(handshake: Handshake, thrown: unknown): void {
    this.loggingIn.delete(handshake);
    const { socket } = handshake;
    const error = reportable(thrown);
    log.debug({ client: socket.remoteAddress, code: error.code }, error.message);
    if (socket.writable) socket.write(fatalMessage(error));
    socket.destroy();
  }
}
