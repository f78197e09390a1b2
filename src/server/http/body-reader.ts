// Receives request bodies on the main thread, which all tenants share.
// 1. A long body counts against its user from its arrival to the end of its response.
// 2. It is parsed on another thread, where each user has one body at a time.
import type { Readable } from 'node:stream';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { Piscina } from 'piscina';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { parseBody } from './body.ts';
import { bodyTooLarge, clientGone } from './errors.ts';
import type { ParsedBody } from './long-body.ts';

const IDLE_MS = 30_000;

type Done = (error: Error | null, body?: unknown) => void;

interface Sender {
  bodies: number;
  heldBytes: number;
  lastParse: Promise<unknown>;
}

interface Holding {
  readonly sender: Sender;
  bytes: number;
  parsed?: Promise<unknown>;
  release(): void;
}

export class BodyReader {
  /** The users who hold long bodies. */
  private readonly senders = new Map<string, Sender>();
  private readonly holdings = new WeakMap<FastifyRequest, Holding>();
  private pool: Piscina<Buffer[], ParsedBody> | undefined;

  /** Calls `done` once. */
  read(request: FastifyRequest, payload: Readable, done: Done): void {
    if (Number(request.headers['content-length']) > LIMITS.requestBytes) throw bodyTooLarge();
    let chunks: Buffer[] | undefined = [];
    let bytes = 0;
    const fail = (error: unknown): void => {
      if (!chunks) return;
      chunks = undefined;
      done(error as Error);
    };
    payload.on('data', (chunk: Buffer) => {
      if (!chunks) return;
      chunks.push(chunk);
      bytes += chunk.length;
      try {
        if (bytes > LIMITS.requestBytes) throw bodyTooLarge();
        if (bytes > LIMITS.connectionBufferBytes) this.hold(request, bytes);
      } catch (error) {
        fail(error);
      }
    });
    payload.on('end', () => {
      const whole = chunks;
      chunks = undefined;
      if (whole) this.parse(request, whole, done);
    });
    payload.on('error', () => fail(clientGone()));
  }

  /** If the body turns out to be long, it is held until the response has been sent. */
  releaseAfter(request: FastifyRequest, reply: FastifyReply): void {
    if (Number(request.headers['content-length']) <= LIMITS.connectionBufferBytes) return;
    reply.raw.on('finish', () => this.holdings.get(request)?.release());
  }

  private parse(request: FastifyRequest, chunks: Buffer[], done: Done): void {
    const holding = this.holdings.get(request);
    if (holding) {
      const parsing = holding.sender.lastParse.then(() => this.parseElsewhere(request, chunks.splice(0)));
      holding.parsed = holding.sender.lastParse = parsing.then(nothing, nothing);
      parsing.then((body) => done(null, body), done);
      return;
    }
    let body: unknown;
    try {
      body = parseBody(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks));
    } catch (error) {
      done(error as Error);
      return;
    }
    done(null, body);
  }

  private hold(request: FastifyRequest, bytes: number): void {
    const holding = this.holdings.get(request) ?? this.startHolding(request);
    const { sender } = holding;
    if (sender.heldBytes + bytes - holding.bytes > LIMITS.httpBodyBytesPerUser) {
      const message = `the long requests of user "${request.user.name}" are over the limit of ${LIMITS.httpBodyBytesPerUser} bytes`;
      throw new SqlError(SqlState.tooManyConnections, message, { hint: 'Send fewer of them at once.' });
    }
    sender.heldBytes += bytes - holding.bytes;
    holding.bytes = bytes;
  }

  private startHolding(request: FastifyRequest): Holding {
    const { socket, user } = request;
    const sender = this.senders.get(user.name) ?? { bodies: 0, heldBytes: 0, lastParse: Promise.resolve() };
    this.senders.set(user.name, sender);
    sender.bodies++;
    const release = async (): Promise<void> => {
      socket.off('close', release);
      this.holdings.delete(request);
      // A client that hangs up cannot take its body out of the thread's queue.
      await holding.parsed;
      sender.heldBytes -= holding.bytes;
      if (--sender.bodies === 0) this.senders.delete(user.name);
    };
    const holding: Holding = { sender, bytes: 0, release };
    socket.on('close', release);
    this.holdings.set(request, holding);
    return holding;
  }

  private async parseElsewhere(request: FastifyRequest, chunks: Buffer[]): Promise<unknown> {
    if (!this.holdings.has(request)) throw clientGone();
    const filename = new URL('./long-body.js', import.meta.url).href;
    this.pool ??= new Piscina({ filename, minThreads: 0, maxThreads: 1, idleTimeout: IDLE_MS, recordTiming: false });
    const parsed = await this.pool.run(chunks);
    if ('error' in parsed) throw SqlError.fromData(parsed.error);
    return parsed.body;
  }
}

function nothing(): void {}
