// Makes every answer of the HTTP door pass through a `RequestCost`, also those that Node or fastify would send alone.
import type { Server, Socket } from 'node:net';
import { Server as TlsServer } from 'node:tls';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { LIMITS } from '../../base/limits.ts';
import { addressOf } from '../network/connection-filter.ts';
import { LIKELY_US } from '../pacing/meter.ts';
import type { Payers } from '../pacing/payers.ts';
import { sendError } from './error-responses.ts';
import { type ConnectionCost, likelyOpeningUs, RequestCost, unreadBytesOf } from './request-cost.ts';

declare module 'fastify' {
  interface FastifyRequest {
    cost: RequestCost;
  }
}

export class HttpPacing {
  private readonly connections = new WeakMap<Socket, ConnectionCost>();
  /** Connections that have brought no request yet, and so have nobody but their address to pay for them. */
  private readonly unused = new Set<string>();

  constructor(private readonly payers: Payers) {}

  /** Call it before any other hook is added. */
  install(app: FastifyInstance): void {
    app.decorateRequest('cost');
    app.addHook('onRequest', (request, _reply, done) => {
      if (this.begin(request)) done();
    });
    app.addHook('onSend', (request, reply, payload, done) => {
      if (unreadBytesOf(request) === undefined) reply.header('connection', 'close');
      const payment = request.cost.beforeAnswer(
        reply.statusCode,
        (payload as string | Buffer | undefined)?.length ?? 0,
      );
      if (payment) void payment.then(() => done());
      else done();
    });
    // Node would answer these two itself, at once. Stint has no use for either header.
    app.server.on('checkExpectation', app.routing);
    Object.assign(app.server, { requireHostHeader: false });
    this.holdClientErrors(app);
    this.watchArrivals(app.server);
  }

  /** For a request that fastify could not route, and runs no hooks for. */
  async refuse(request: FastifyRequest, reply: FastifyReply, error: unknown): Promise<void> {
    if (!this.begin(request)) return;
    await request.cost.beforeAnswer(400, 0);
    sendError(reply, error);
  }

  /** False if the connection has been closed. Node goes on reading requests while their answers are held. */
  private begin(request: FastifyRequest): boolean {
    const connection = this.connectionOf(request.socket);
    request.cost = new RequestCost(this.payers, request, connection);
    if (connection.unanswered <= LIMITS.httpPipelinedRequests) return true;
    connection.socket.destroy();
    return false;
  }

  private connectionOf(socket: Socket): ConnectionCost {
    let connection = this.connections.get(socket);
    if (!connection) {
      if (this.unused.size > 0) this.unused.delete(peerOf(socket));
      // Each request that is held listens for the closing.
      socket.setMaxListeners(0);
      connection = {
        socket,
        isNew: true,
        chargedBytes: 0,
        unanswered: 0,
        isUploading: false,
        probedAtMs: Number.NEGATIVE_INFINITY,
      };
      this.connections.set(socket, connection);
    }
    return connection;
  }

  /** Bytes that are not HTTP, or not TLS. */
  private holdClientErrors({ server }: FastifyInstance): void {
    const [answer] = server.listeners('clientError');
    server.removeAllListeners('clientError').on('clientError', async (error, stream) => {
      const isOverdue = (error as NodeJS.ErrnoException).code === 'ERR_HTTP_REQUEST_TIMEOUT';
      if (isOverdue && this.connections.get(stream as Socket)?.isUploading) return;
      const socket = stream.pause() as Socket;
      if (socket.writable) {
        const peer = peerOf(socket);
        const cpuUs = this.payers.meter.price(likelyOpeningUs(socket) + LIKELY_US.failure);
        const payment = await this.payers.ofAddress(socket.remoteAddress, 'failures').pay(cpuUs, socket);
        if (payment !== 'hung up') this.unused.delete(peer);
      }
      answer(error, socket);
      socket.destroy();
    });
  }

  /** Charges the connections that bring no request, and holds TLS handshakes while their address has too many. */
  private watchArrivals(server: Server): void {
    const { payers, unused } = this;
    const [serve] = server.listeners('connection');
    const isTls = server instanceof TlsServer;
    server.removeAllListeners('connection').on('connection', async (socket: Socket) => {
      const address = addressOf(socket);
      // A connection that has already been reset has no port, and will bring no request.
      const peer = socket.remotePort === undefined ? undefined : peerOf(socket);
      let isServed = false;
      if (peer) unused.add(peer);
      socket.on('close', () => {
        if (peer && !unused.delete(peer)) return;
        const hadHandshake = isTls && isServed && socket.bytesRead > 0;
        const likelyUs = LIKELY_US.connection + (hadHandshake ? LIKELY_US.tlsHandshake : 0);
        payers.noteHangUp(address, payers.meter.price(likelyUs), hadHandshake);
      });
      const hangUps = isTls ? payers.ofAddress(address, 'hang-ups') : undefined;
      if (hangUps?.isHolding) await readAhead(socket, hangUps.pay(0, socket, LIMITS.heldHandshakeMs));
      if (!socket.readable) return void socket.destroy();
      isServed = true;
      serve.call(server, socket);
    });
  }
}

/** Names a connection, by its plain socket or by the TLS socket around that. */
function peerOf({ remoteAddress, remotePort }: Socket): string {
  return `${remoteAddress} ${remotePort}`;
}

/** A socket reports a hang-up only after what came before it has been read. So that is read, and then put back. */
async function readAhead(socket: Socket, wait: Promise<unknown> | undefined): Promise<void> {
  const chunks: Buffer[] = [];
  const keep = (chunk: Buffer): void => {
    chunks.push(chunk);
    if (socket.bytesRead > LIMITS.loginMessageBytes) socket.pause();
  };
  socket.on('data', keep).on('error', () => {});
  await wait;
  socket.pause().off('data', keep);
  if (socket.readable) socket.unshift(Buffer.concat(chunks));
}
