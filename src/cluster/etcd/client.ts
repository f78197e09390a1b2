// etcd's v3 API through its JSON gateway, which needs no gRPC stack. Keys and values are base64, and numbers strings.
import { once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import type { ConnectionOptions } from 'node:tls';

export interface EtcdSettings {
  readonly urls: readonly string[];
  /** For https: whom to trust, and the client's certificate. */
  readonly tls: Pick<ConnectionOptions, 'secureContext'>;
}

export interface KeyValue {
  readonly key: string;
  readonly value?: string;
  readonly create_revision?: string;
  readonly mod_revision: string;
  readonly lease?: string;
}

export interface Answer {
  readonly header: { readonly revision: string; readonly raft_term: string };
}

export interface RangeAnswer extends Answer {
  readonly kvs?: readonly KeyValue[];
  readonly more?: boolean;
}

export interface Route {
  /** An index into the URLs. By default the current member. */
  readonly member?: number;
  /** Takes connections that are kept apart, so that it never queues behind other requests. */
  readonly isUrgent?: boolean;
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

/** The gRPC statuses with which a healthy member refuses a request. */
export const Refusal = { invalid: 3, exhausted: 8, outOfRange: 11 } as const;

/** etcd did not answer, or refused. */
export class EtcdError extends Error {
  override readonly name = 'EtcdError';

  constructor(
    message: string,
    /** The gRPC status code, if etcd answered. */
    readonly status?: number,
    /** Whether etcd may have acted on the request. */
    readonly mayHaveActed = true,
  ) {
    super(message);
  }
}

const TIMEOUT_MS = 5000;
const CONNECTIONS = 32;

export function encode(text: string): string {
  return Buffer.from(text).toString('base64');
}

export function decode(base64: string): string {
  return Buffer.from(base64, 'base64').toString();
}

/** The gateway wraps each message of a stream, and words its errors differently from version to version. */
function unwrap<Reply>(line: string): Reply {
  const message = JSON.parse(line);
  if (!message.error && !message.code) return message.result ?? message;
  const status = message.code ?? message.error.grpc_code ?? message.error.code;
  throw new EtcdError(message.error?.message ?? message.message, status);
}

function explain(error: unknown, url: string, isLate: boolean): EtcdError {
  const { message, code, status } = error as NodeJS.ErrnoException & EtcdError;
  const why = error instanceof SyntaxError ? 'the answer is not that of etcd 3.4 or later' : message || code;
  const wasTurnedAway = code === 'ECONNREFUSED' || status === Refusal.invalid || message === 'etcdserver: no leader';
  return new EtcdError(`etcd at ${url}: ${isLate ? 'no answer in time' : why}`, status, !wasTurnedAway);
}

interface Endpoint {
  readonly url: string;
  readonly transport: Pick<typeof http, 'request'>;
  readonly agent: http.Agent;
  readonly urgentAgent: http.Agent;
}

/** It keeps to one of etcd's members until that fails, and then turns to the next. */
export class EtcdClient {
  current = 0;
  onTurn: () => void = () => {};
  private readonly endpoints: Endpoint[];

  constructor(readonly settings: EtcdSettings) {
    this.endpoints = settings.urls.map((url) => {
      const transport = url.startsWith('https:') ? https : http;
      // A resumed TLS session would go on presenting the certificate from before a reload.
      const options = { ...settings.tls, maxCachedSessions: 0, keepAlive: true, maxSockets: CONNECTIONS };
      return { url, transport, agent: new transport.Agent(options), urgentAgent: new transport.Agent(options) };
    });
  }

  turnTo(member: number): void {
    if (member === this.current) return;
    this.current = member;
    this.onTurn();
  }

  async call<Reply extends Answer>(path: string, body: object, route: Route = {}): Promise<Reply> {
    const replies: Reply[] = [];
    for await (const reply of this.stream<Reply>(path, body, { timeoutMs: TIMEOUT_MS, ...route })) replies.push(reply);
    if (!replies[0]?.header) throw new EtcdError(`etcd gave no answer to ${path}`);
    return replies[0];
  }

  /** For a request that may be repeated. */
  callAny<Reply extends Answer>(path: string, body: object): Promise<Reply> {
    const timeoutMs = Math.floor(TIMEOUT_MS / Math.min(this.endpoints.length, 3));
    return this.callInTurn(path, body, { timeoutMs }, (error) => !isRefusal(error));
  }

  /** For a request that must not be done twice. */
  callOnce<Reply extends Answer>(path: string, body: object): Promise<Reply> {
    return this.callInTurn(path, body, {}, (error) => !error.mayHaveActed && !isRefusal(error));
  }

  async *stream<Reply>(path: string, body: object, route: Route): AsyncGenerator<Reply> {
    const { member = this.current, timeoutMs } = route;
    const endpoint = this.endpoints[member];
    const agent = route.isUrgent ? endpoint.urgentAgent : endpoint.agent;
    // A member that is cut off from the others would otherwise keep a watch open, and send nothing.
    const options = { method: 'POST', agent, headers: { 'grpc-metadata-hasleader': 'true' }, signal: route.signal };
    const request = endpoint.transport.request(new URL(`/v3/${path}`, endpoint.url), options);
    const late = new AbortController();
    const timer = timeoutMs && setTimeout(() => late.abort(), timeoutMs);
    try {
      request.on('error', () => {}).end(JSON.stringify(body));
      late.signal.addEventListener('abort', () => request.destroy());
      const [response] = (await once(request, 'response', { signal: late.signal })) as [http.IncomingMessage];
      let rest = '';
      for await (const text of response.setEncoding('utf8')) {
        const lines = (text as string).split('\n');
        lines[0] = rest + lines[0];
        rest = lines.pop() as string;
        for (const line of lines) yield unwrap(line);
      }
      if (rest !== '') yield unwrap(rest);
    } catch (cause) {
      const error = explain(cause, endpoint.url, late.signal.aborted);
      const hasFailed = route.member === undefined && !route.signal?.aborted && !isRefusal(error);
      if (hasFailed && this.current === member) this.turnTo((member + 1) % this.endpoints.length);
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  close(): void {
    for (const { agent, urgentAgent } of this.endpoints) for (const each of [agent, urgentAgent]) each.destroy();
  }

  private async callInTurn<Reply extends Answer>(
    path: string,
    body: object,
    route: Route,
    mayRepeat: (error: EtcdError) => boolean,
  ): Promise<Reply> {
    for (let others = this.endpoints.length - 1; ; others--) {
      try {
        return await this.call(path, body, route);
      } catch (error) {
        if (others === 0 || !mayRepeat(error as EtcdError)) throw error;
      }
    }
  }
}

function isRefusal({ status }: EtcdError): boolean {
  return Object.values(Refusal).some((refusal) => refusal === status);
}
