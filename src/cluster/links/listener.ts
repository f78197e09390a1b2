// The cluster port: it admits nodes that prove the secret, and leads each connection to its service.
// 1. Until then a connection is bounded in time and size, and so is the number of such connections.
// 2. Nothing that a connection sends can do worse than close it.
import { createServer, type Server, type Socket } from 'node:net';
import { type SecureContext, TLSSocket } from 'node:tls';
import { SqlError } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Log } from '../contract.ts';
import { LinkError } from '../contract.ts';
import { writeSoon } from './channel.ts';
import { encodeFrame, type Outcome, readFrame, readFrames, UNANSWERED } from './frames.ts';
import { Mismatch, proveAsListener } from './handshake.ts';

export interface LinkSettings {
  readonly nodeId: string;
  readonly secret: string;
  readonly tls: SecureContext | undefined;
  readonly log: Log;
}

/** The first frame of a connection. The listener answers it with an `Outcome`. */
export interface Opening {
  readonly from: string;
  readonly to: string;
  readonly service: string;
  /** The request that opens a stream. Absent for any other connection. */
  readonly request?: unknown;
}

export type Handler = (request: never, from: string) => unknown;
/** It may refuse with a SqlError. What it gives is handed the socket, which may have closed, once the caller is told. */
export type StreamHandler<Request> = (request: Request, from: string) => Promise<(socket: Socket) => void>;

export class Listener {
  readonly server: Server;
  readonly handlers = new Map<string, Handler>();
  readonly streamHandlers = new Map<string, StreamHandler<never>>();
  /** Oldest first. */
  private readonly unproved = new Set<Socket>();

  constructor(
    private readonly settings: LinkSettings,
    private readonly onAdmitted: (from: string, socket: Socket) => void,
  ) {
    this.server = createServer({ noDelay: true }, (socket) => void this.accept(socket));
  }

  close(): void {
    this.server.close();
    for (const socket of this.unproved) socket.destroy();
  }

  private async accept(plain: Socket): Promise<void> {
    const { tls: secureContext, log } = this.settings;
    const { remoteAddress: address } = plain;
    const socket = secureContext ? new TLSSocket(plain, { isServer: true, secureContext }) : plain;
    for (const layer of new Set([plain, socket])) layer.on('error', () => {});
    try {
      await this.open(socket, await this.admit(socket));
    } catch (error) {
      socket.destroy();
      log[error instanceof Mismatch ? 'warn' : 'debug']({ address, cause: String(error) }, 'a link was refused');
    }
  }

  private async admit(socket: Socket): Promise<Opening> {
    if (this.unproved.size >= LIMITS.pendingLinks) {
      const [oldest] = this.unproved;
      this.unproved.delete(oldest.destroy());
    }
    this.unproved.add(socket);
    const timer = setTimeout(() => socket.destroy(), LIMITS.loginMs);
    try {
      await proveAsListener(socket, this.settings.secret);
      const opening = (await readFrame(socket))[1] as Opening;
      if (opening.to === this.settings.nodeId && typeof opening.from === 'string') return opening;
      throw new LinkError('it wants another node');
    } finally {
      clearTimeout(timer);
      this.unproved.delete(socket);
    }
  }

  private async open(socket: Socket, { from, service, request }: Opening): Promise<void> {
    const handler = this.handlers.get(service);
    const streamHandler = this.streamHandlers.get(service);
    if (!handler && !streamHandler) throw new LinkError('it wants a service that this node lacks');
    this.onAdmitted(from, socket);
    let take = (): void => this.answerCalls(socket, from, handler as Handler);
    const outcome = await this.attempt(async () => {
      const takeStream = await streamHandler?.(request as never, from);
      if (takeStream) take = () => takeStream(socket);
    });
    await new Promise((resolve) => socket.write(encodeFrame([UNANSWERED, outcome]), resolve));
    if ('error' in outcome) socket.destroy();
    else take();
  }

  private answerCalls(socket: Socket, from: string, handler: Handler): void {
    readFrames(socket, async ([id, request]) => {
      const outcome = await this.attempt(() => handler(request as never, from));
      if (id === UNANSWERED) return;
      if (socket.writableLength > LIMITS.linkBacklogBytes) socket.destroy();
      try {
        writeSoon(socket, encodeFrame([id, outcome]));
      } catch (error) {
        writeSoon(socket, encodeFrame([id, this.failure(error)]));
      }
    });
  }

  private async attempt(action: () => unknown): Promise<Outcome> {
    try {
      return { value: await action() };
    } catch (error) {
      return this.failure(error);
    }
  }

  private failure(error: unknown): Outcome {
    if (!(error instanceof SqlError)) this.settings.log.error({ err: error }, 'internal error');
    return { error: SqlError.from(error).toData() };
  }
}
