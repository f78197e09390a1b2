// Receives request bodies on the main thread, which all tenants share.
// 1. A long body counts against its user from its arrival to the end of its response.
// 2. It is parsed on another thread, where each user has one body at a time.

import type { Readable } from 'node:stream';
import type { FastifyReply, FastifyRequest } from 'fastify';
import pLimit, { type LimitFunction } from 'p-limit';
import { Piscina } from 'piscina';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { LIKELY_US } from '../pacing/meter.ts';
import type { Payment } from '../pacing/payer.ts';
import { parseBody } from './body.ts';
import { bodyTooLarge, clientGone } from './error-responses.ts';
import type { ParsedBody } from './long-body.ts';

const IDLE_MS = 30_000;
/** Each run of this many chunks is paid for at once if they are small, since their reads cost more than their bytes. */
const SMALL_CHUNKS = 64;
const SMALL_CHUNK_BYTES = 256;

type Done = (error: Error | null, body?: unknown) => void;

interface Sender {
  bodies: number;
  heldBytes: number;
  readonly parses: LimitFunction;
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
    const declaredBytes = Number(request.headers['content-length'] ?? 0);
    if (declaredBytes > LIMITS.requestBytes) throw bodyTooLarge();
    // It hung up during its login, so no event is still to come.
    if (payload.destroyed) throw clientGone();
    let chunks: Buffer[] | undefined = [];
    let bytes = 0;
    let smallChunks = 0;
    const fail = (error: unknown): void => {
      if (!chunks) return;
      chunks = undefined;
      // Stop reading the body: the refusal may be held back for a while, and it closes the connection anyway.
      payload.pause();
      done(error as Error);
    };
    const waitFor = (payment: Promise<Payment> | undefined): void => {
      if (!payment) return;
      payload.pause();
      void payment.then((outcome) => (outcome === 'paid' ? payload.resume() : fail(allowanceSpent(request))));
    };
    payload.on('data', (chunk: Buffer) => {
      if (!chunks) return;
      chunks.push(chunk);
      bytes += chunk.length;
      try {
        if (bytes > LIMITS.requestBytes) throw bodyTooLarge();
        if (chunk.length < SMALL_CHUNK_BYTES && ++smallChunks % SMALL_CHUNKS === 0) {
          waitFor(request.cost.afterSmallChunks(SMALL_CHUNKS));
        }
        if (bytes <= LIMITS.connectionBufferBytes) return;
        if (!this.holdings.has(request)) waitFor(request.cost.beforeLongBody(Math.max(bytes, declaredBytes)));
        this.hold(request, bytes);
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
      const parsing = holding.sender.parses(() => this.parseElsewhere(request, chunks.splice(0)));
      holding.parsed = parsing.then(nothing, nothing);
      parsing.then((body) => done(null, body), done);
      return;
    }
    let body: unknown;
    try {
      const bytes = chunks.length === 1 ? chunks[0] : Buffer.concat(chunks);
      request.cost.likelyUs += bytes.length * LIKELY_US.parsedByte;
      body = parseBody(bytes);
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
    const sender = this.senders.get(user.name) ?? { bodies: 0, heldBytes: 0, parses: pLimit(1) };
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
    request.cost.parsedElsewhere(parsed.cpuUs);
    if ('error' in parsed) throw SqlError.fromData(parsed.error);
    // Copying the values between threads takes about as long as making them did.
    request.cost.likelyUs += parsed.cpuUs;
    return parsed.body;
  }
}

function allowanceSpent({ user }: FastifyRequest): SqlError {
  const message = `failed requests have used up the allowance of CPU of user "${user.name}"`;
  return new SqlError(SqlState.configurationLimitExceeded, message, { reason: 'cpu_debt', retryAfterMs: 1000 });
}

function nothing(): void {}
