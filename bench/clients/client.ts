// One tenant's real clients, on sockets that can all be closed at once.

import { once } from 'node:events';
import { Agent, type ClientRequest, request } from 'node:http';
import { Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import pg from 'pg';

export interface Tenant {
  readonly pgPort: number;
  readonly httpPort: number;
  readonly usesTls: boolean;
  readonly user: string;
  readonly password: string;
  readonly database: string;
  /** On loopback. Each run has its own, so that it starts with full allowances. */
  readonly address: string;
}

export interface HttpCall {
  readonly method?: string;
  readonly path?: string;
  /** A buffer is sent as it is, and anything else as JSON. */
  readonly body?: object;
  /** Null sends no login. */
  readonly password?: string | null;
}

const HOST = '127.0.0.1';

function ignore(): void {}

export class Clients {
  isClosed = false;
  private readonly sockets = new Set<Socket>();

  constructor(readonly tenant: Tenant) {}

  /** Connected to the port, through TLS if that is asked for. */
  async open(port: number, isEncrypted = false): Promise<Socket> {
    const socket = this.dial(port, isEncrypted);
    await Promise.race([once(socket, isEncrypted ? 'secureConnect' : 'connect'), once(socket, 'close')]);
    return socket;
  }

  /** Not yet connected. */
  wire(config: pg.ClientConfig = {}): pg.Client {
    const { pgPort: port, user, password, database, usesTls } = this.tenant;
    const stream = (): Socket => {
      const socket = this.newSocket();
      const connect = socket.connect.bind(socket);
      return Object.assign(socket, { connect: () => connect({ host: HOST, port, localAddress: this.tenant.address }) });
    };
    const ssl = usesTls && { rejectUnauthorized: false };
    return new pg.Client({ host: HOST, port, user, password, database, ssl, stream, ...config }).on('error', ignore);
  }

  async logIn(config: pg.ClientConfig = {}): Promise<pg.Client> {
    const client = this.wire(config);
    try {
      await client.connect();
      return client;
    } catch (error) {
      client.connection.stream.destroy();
      throw error;
    }
  }

  /** A connection that has logged in, for bytes that no driver would send. */
  async logInRaw(): Promise<Socket> {
    return (await this.logIn()).connection.stream.removeAllListeners('data') as Socket;
  }

  agent(keepAlive: boolean): Agent {
    const createConnection = (): Socket => this.dial(this.tenant.httpPort, this.tenant.usesTls);
    return Object.assign(new Agent({ keepAlive, maxSockets: 1 }), { createConnection });
  }

  /** Starts a request, and leaves its end to the caller. */
  start(agent: Agent, { method, path = '/v1/sql', body, password = this.tenant.password }: HttpCall): ClientRequest {
    const auth = password === null ? undefined : `${this.tenant.user}:${password}`;
    const headers = body && { 'content-type': 'application/json' };
    return request({ host: HOST, path, method: method ?? (body ? 'POST' : 'GET'), agent, auth, headers }).on(
      'error',
      ignore,
    );
  }

  /** Rejects unless the status is one of success. */
  async http(agent: Agent, call: HttpCall): Promise<string> {
    const sent = this.start(agent, call).end(Buffer.isBuffer(call.body) ? call.body : JSON.stringify(call.body));
    const [response] = await once(sent, 'response');
    const answer = await text(response);
    if (response.statusCode >= 300) throw new Error(answer);
    return answer;
  }

  close(): void {
    this.isClosed = true;
    for (const socket of this.sockets) socket.destroy();
  }

  private dial(port: number, isEncrypted: boolean): Socket {
    const socket = this.newSocket().connect({ host: HOST, port, localAddress: this.tenant.address }).setNoDelay();
    return isEncrypted ? connectTls({ socket, rejectUnauthorized: false }).on('error', ignore) : socket;
  }

  private newSocket(): Socket {
    const socket = new Socket().on('error', ignore);
    this.sockets.add(socket.on('close', () => this.sockets.delete(socket)));
    if (this.isClosed) setImmediate(() => socket.destroy());
    return socket;
  }
}
