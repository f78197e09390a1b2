// etcd's v3 API through its JSON gateway, which needs no gRPC stack. Keys and values are base64, and numbers strings.
import { once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import type { SecureContextOptions } from 'node:tls';

export interface EtcdSettings {
  readonly urls: readonly string[];
  /** For https: whom to trust, and the client's certificate. */
  readonly tls: Pick<SecureContextOptions, 'ca' | 'cert' | 'key'>;
}

export interface KeyValue {
  readonly key: string;
  readonly value?: string;
  readonly create_revision?: string;
  readonly mod_revision: string;
}

export interface Answer {
  readonly header: { readonly revision: string };
}

/** etcd did not answer, or refused. */
export class EtcdError extends Error {
  override readonly name = 'EtcdError';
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
  if (message.error || message.code) throw new Error(message.error?.message ?? message.message);
  return message.result ?? message;
}

/** It keeps to one of etcd's members until that fails, and then turns to the next. */
export class EtcdClient {
  private current = 0;
  private readonly endpoints: { url: string; transport: Pick<typeof http, 'request'>; agent: http.Agent }[];

  constructor(readonly settings: EtcdSettings) {
    this.endpoints = settings.urls.map((url) => {
      const transport = url.startsWith('https:') ? https : http;
      const agent = new transport.Agent({ ...settings.tls, keepAlive: true, maxSockets: CONNECTIONS });
      return { url, transport, agent };
    });
  }

  async call<Reply extends Answer>(path: string, body: object, timeoutMs = TIMEOUT_MS): Promise<Reply> {
    const replies: Reply[] = [];
    for await (const reply of this.stream<Reply>(path, body, AbortSignal.timeout(timeoutMs))) replies.push(reply);
    if (!replies[0]?.header) throw new EtcdError(`etcd gave no answer to ${path}`);
    return replies[0];
  }

  /** For a request that may be repeated. */
  async callAny<Reply extends Answer>(path: string, body: object): Promise<Reply> {
    for (let others = this.endpoints.length - 1; ; others--) {
      try {
        return await this.call(path, body, Math.floor(TIMEOUT_MS / Math.min(this.endpoints.length, 3)));
      } catch (error) {
        if (others === 0) throw error;
      }
    }
  }

  async *stream<Reply>(path: string, body: object, signal: AbortSignal): AsyncGenerator<Reply> {
    const index = this.current;
    const { url, transport, agent } = this.endpoints[index];
    try {
      // A member that is cut off from the others would otherwise keep a watch open, and send nothing.
      const headers = { 'grpc-metadata-hasleader': 'true' };
      const request = transport.request(new URL(`/v3/${path}`, url), { method: 'POST', agent, headers, signal });
      request.on('error', () => {}).end(JSON.stringify(body));
      const [response] = (await once(request, 'response', { signal })) as [http.IncomingMessage];
      let rest = '';
      for await (const text of response.setEncoding('utf8')) {
        const lines = (text as string).split('\n');
        lines[0] = rest + lines[0];
        rest = lines.pop() as string;
        for (const line of lines) yield unwrap(line);
      }
      if (rest !== '') yield unwrap(rest);
    } catch (error) {
      if (this.current === index) this.current = (index + 1) % this.endpoints.length;
      const { message, code } = error as NodeJS.ErrnoException;
      const why = error instanceof SyntaxError ? 'the answer is not that of etcd 3.4 or later' : message || code;
      throw new EtcdError(`etcd at ${url}: ${signal.aborted ? 'no answer in time' : why}`);
    }
  }

  close(): void {
    for (const { agent } of this.endpoints) agent.destroy();
  }
}
