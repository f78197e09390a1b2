// A wire client that sends exactly the bytes it is told to.
import { createHash, createHmac, pbkdf2Sync } from 'node:crypto';
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { ADMIN_PASSWORD } from './node.ts';

export interface Message {
  type: string;
  body: Buffer;
}

/** A string is followed by a zero byte, and a number takes four bytes. */
type Field = string | number | Buffer;

export function int16(value: number): Buffer {
  return Buffer.from([value >> 8, value]);
}

export function fields(...values: Field[]): Buffer {
  const encode = (value: Field): Buffer => {
    if (typeof value === 'number') return Buffer.from([value >> 24, value >> 16, value >> 8, value]);
    return typeof value === 'string' ? Buffer.from(`${value}\0`) : value;
  };
  return Buffer.concat(values.map(encode));
}

/** The messages before login have the empty type. */
export function message(type: string, ...values: Field[]): Buffer {
  const body = fields(...values);
  return fields(Buffer.from(type), body.length + 4, body);
}

export const SYNC = message('S');
export const query = (sql: string): Buffer => message('Q', sql);
export const parse = (name: string, sql: string): Buffer => message('P', name, sql, int16(0));
export const bind = (portal: string, name: string): Buffer => message('B', portal, name, int16(0), int16(0), int16(0));
export const execute = (portal: string, maxRows = 0): Buffer => message('E', portal, maxRows);

export function errorFields({ body }: Message): Record<string, string> {
  const parts = body.toString().split('\0').filter(Boolean);
  return Object.fromEntries(parts.map((part) => [part[0], part.slice(1)]));
}

/** A message in a few characters: its type, with an error's SQLSTATE, a tag, a status or a row's first value. */
export function brief(received: Message): string {
  const { type, body } = received;
  if (type === 'E') return `${errorFields(received).S} ${errorFields(received).C}`;
  if (type === 'C') return `C ${body.subarray(0, -1)}`;
  if (type === 'Z' || type === 'd') return `${type} ${body}`;
  return type === 'D' ? `D ${body.subarray(6, 6 + body.readInt32BE(2))}` : type;
}

export class RawClient {
  /** The body of BackendKeyData. */
  cancelKey: Buffer = Buffer.alloc(0);
  private buffered: Buffer = Buffer.alloc(0);
  private readonly chunks: AsyncIterator<Buffer>;

  private constructor(readonly socket: Socket) {
    this.chunks = socket[Symbol.asyncIterator]();
    socket.on('error', () => {});
  }

  static async open(port: number): Promise<RawClient> {
    const socket = connect({ port, host: '127.0.0.1', noDelay: true });
    await once(socket, 'connect');
    return new RawClient(socket);
  }

  static async logIn(port: number, database: string): Promise<RawClient> {
    const client = await RawClient.open(port);
    client.send(message('', 3 << 16, 'user', 'admin', 'database', database, ''));
    await client.prove();
    const greeting = await client.untilReady();
    client.cancelKey = (greeting.find(({ type }) => type === 'K') as Message).body;
    return client;
  }

  send(...messages: Buffer[]): void {
    this.socket.write(Buffer.concat(messages));
  }

  /** Answers the request for SCRAM as admin, sending `eager` in the same packet as the proof. */
  async prove(...eager: Buffer[]): Promise<void> {
    await this.next();
    const bare = 'n=,r=nonce';
    this.send(message('p', 'SCRAM-SHA-256', bare.length + 3, Buffer.from(`n,,${bare}`)));
    const challenge = ((await this.next()) as Message).body.subarray(4).toString();
    const [nonce, salt, iterations] = challenge.split(',').map((part) => part.slice(2));
    const salted = pbkdf2Sync(ADMIN_PASSWORD, Buffer.from(salt, 'base64'), Number(iterations), 32, 'sha256');
    const key = createHmac('sha256', salted).update('Client Key').digest();
    const unproved = `c=biws,r=${nonce}`;
    const stored = createHash('sha256').update(key).digest();
    const signature = createHmac('sha256', stored).update(`${bare},${challenge},${unproved}`).digest();
    const proof = Buffer.from(key.map((byte, i) => byte ^ signature[i])).toString('base64');
    this.send(message('p', Buffer.from(`${unproved},p=${proof}`)), ...eager);
  }

  /** Undefined once the server has hung up. */
  async bytes(count: number): Promise<Buffer | undefined> {
    while (this.buffered.length < count) {
      const { value } = await this.chunks.next().catch(() => ({ value: undefined }));
      if (!value) return undefined;
      this.buffered = Buffer.concat([this.buffered, value]);
    }
    const bytes = this.buffered.subarray(0, count);
    this.buffered = this.buffered.subarray(count);
    return bytes;
  }

  async next(): Promise<Message | undefined> {
    const header = await this.bytes(5);
    const body = header && (await this.bytes(header.readInt32BE(1) - 4));
    return header && body && { type: String.fromCharCode(header[0]), body };
  }

  /** Messages up to one of the given type, or to the end of the connection. */
  async untilReady(last = 'Z'): Promise<Message[]> {
    const messages: Message[] = [];
    for (let next = await this.next(); next; next = await this.next()) {
      if (messages.push(next) && next.type === last) break;
    }
    return messages;
  }

  /** Sends, and gives the answer up to ReadyForQuery in brief. */
  async ask(...messages: Buffer[]): Promise<string[]> {
    this.send(...messages);
    return (await this.untilReady()).map(brief);
  }
}
