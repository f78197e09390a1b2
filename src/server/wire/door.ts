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
import { shuttingDown } from '../../tenant/backend.ts';
import type { Authenticator } from '../login/authenticator.ts';
import { descriptorOf, duplicate } from '../network/descriptor.ts';
import type { Payer } from '../pacing/payer.ts';
import type { Payers } from '../pacing/payers.ts';
import { log, reportable } from '../reporting/log.ts';
import type { Handover } from '../threads/protocol.ts';
import type { Registration, Router, SessionRequest } from '../threads/router.ts';
import { Handshake, type Opening, READ_AHEAD_BYTES } from './handshake.ts';
import { type Entry, LoginPacing } from './pacing.ts';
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
  /** Takes over the socket and the entry, unless the session belongs on this node. */
  forward(sessionRequest: SessionRequest, socket: Socket, entry: Entry): Promise<boolean>;
  /** Gives the id of the session's database, if the key was right. */
  cancel(key: CancelKey): Promise<string | undefined>;
}

/** Calls `end` if the node that relays the client is lost. Gives what stops it watching. */
type Watch = (end: () => void) => () => void;

function detach(socket: Socket, payer: Payer): Transport {
  if (socket instanceof TLSSocket) return { descriptor: relay(socket, payer), unread: new Uint8Array(0) };
  const descriptor = duplicate(descriptorOf(socket));
  const unread = new Uint8Array(socket.read() ?? 0);
  socket.destroy();
  return { descriptor, unread };
}

export class WireDoor {
  readonly server: Server;
  relay: WireRelay | undefined;
  /** Oldest first. */
  private readonly loggingIn = new Set<Handshake>();
  /**
   * Clients that have logged in and wait for that to be paid for. Their payers limit their number, so they do not count
   * among the logins under way.
   */
  private readonly held = new Set<Handshake>();
  private readonly pacing: LoginPacing;
  private readonly connections = new Map<number, { registration: Registration; secret: number }>();

  constructor(
    private readonly authenticator: Authenticator,
    private readonly router: Router,
    payers: Payers,
    private readonly tls?: SecureContext,
  ) {
    this.pacing = new LoginPacing(payers);
    const options = {
      noDelay: true,
      keepAlive: true,
      keepAliveInitialDelay: KEEP_ALIVE_MS,
      highWaterMark: READ_AHEAD_BYTES,
    };
    this.server = createServer(options, (socket) => void this.accept(socket));
  }

  /** Stops taking connections. Those that have logged in are ended by their executors. */
  close(): void {
    this.server.close();
    for (const handshake of [...this.loggingIn, ...this.held]) this.refuse(handshake, shuttingDown());
  }

  /** Gives the id of the session's database, if the key was right. */
  async cancel({ sessionId, secret }: CancelKey): Promise<string | undefined> {
    const target = this.connections.get(sessionId);
    if (target?.secret !== secret) return undefined;
    await (await target.registration.settled()).call('cancel', sessionId);
    return target.registration.target.database.id;
  }

  /** Serves a client that another node has logged in. */
  async host(sessionRequest: SessionRequest, socket: Socket, watch: Watch): Promise<void> {
    let entry: Entry | undefined;
    try {
      entry = this.pacing.host(sessionRequest, socket instanceof TLSSocket);
      await this.admit(sessionRequest, socket, entry, watch);
    } catch (error) {
      entry?.leave();
      socket.end(fatalMessage(reportable(error)), () => socket.destroy());
    }
  }

  private async accept(socket: Socket): Promise<void> {
    const handshake = new Handshake(socket, this.authenticator, this.tls, this.pacing);
    this.makeRoom();
    this.loggingIn.add(handshake);
    try {
      const opening = await this.shakeHands(handshake);
      await (opening.kind === 'cancel' ? this.answerCancel(handshake, opening) : this.open(handshake, opening));
    } catch (error) {
      this.refuse(handshake, error);
    } finally {
      this.loggingIn.delete(handshake);
      this.held.delete(handshake);
    }
  }

  private async shakeHands(handshake: Handshake): Promise<Opening> {
    const timer = setTimeout(() => {
      const { hold } = handshake;
      handshake.hold = undefined;
      if (hold) void hold.then(() => timer.refresh());
      else this.refuse(handshake, new SqlError(SqlState.queryCanceled, `login took more than ${LIMITS.loginMs} ms`));
    }, LIMITS.loginMs);
    try {
      return await handshake.run().finally(() => clearTimeout(timer));
    } catch (error) {
      await this.pacing.dismiss(handshake);
      throw error;
    }
  }

  /** Ending the oldest, not the newest, means that silent sockets cannot keep real clients out. */
  private makeRoom(): void {
    if (this.loggingIn.size < LIMITS.pendingLogins) return;
    const [oldest] = this.loggingIn;
    this.refuse(oldest, new SqlError(SqlState.tooManyConnections, `over ${LIMITS.pendingLogins} logins are under way`));
  }

  /** Clients wait for this socket to close before they send more, so the cancel cannot hit their next statement. */
  private async answerCancel(handshake: Handshake, key: CancelKey): Promise<void> {
    const databaseId = (await this.cancel(key)) ?? (await this.relay?.cancel(key));
    await this.pacing.dismiss(handshake, databaseId);
    const { socket } = handshake;
    socket.end(() => socket.destroy());
  }

  private async open(handshake: Handshake, sessionRequest: SessionRequest): Promise<void> {
    const { socket } = handshake;
    this.loggingIn.delete(handshake);
    this.held.add(handshake);
    const entry = await this.pacing.enter(handshake, sessionRequest);
    try {
      if (!(await this.relay?.forward(sessionRequest, socket, entry))) await this.admit(sessionRequest, socket, entry);
    } catch (error) {
      entry.leave();
      throw error;
    }
  }

  /** From here on the session releases `entry`. If this throws, the caller must. */
  private async admit(sessionRequest: SessionRequest, socket: Socket, entry: Entry, watch?: Watch): Promise<void> {
    const registration = await this.router.register(sessionRequest);
    const leave = (): void => {
      registration.leave();
      entry.leave();
    };
    try {
      if (socket.destroyed) leave();
      else void this.serve(registration, detach(socket, entry.payer), watch).then(leave);
    } catch (error) {
      registration.leave();
      throw error;
    }
  }

  private async serve(registration: Registration, transport: Transport, watch?: Watch): Promise<void> {
    const { descriptor } = transport;
    const { sessionId } = registration.target.login;
    const secret = randomBytes(4).readInt32BE();
    this.connections.set(sessionId, { registration, secret });
    const stopWatching = watch?.(() => void this.router.end(registration, 'the node that relays it was lost'));
    try {
      let end = await registration.executor.call('serveWire', registration.target, { ...transport, secret });
      while (end === 'moved') end = await (await registration.settled()).call('followWire', sessionId);
    } catch (error) {
      await new Promise((resolve) => write(descriptor, fatalMessage(reportable(error)), resolve));
    }
    stopWatching?.();
    closeSync(descriptor);
    this.connections.delete(sessionId);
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
