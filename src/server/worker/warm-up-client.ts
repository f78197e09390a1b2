// A wire client on the executor's own thread, at the other end of a real socket.

import { closeSync } from 'node:fs';
import { socketPair } from '../network/descriptor.ts';
import { Request } from '../wire/inbox.ts';
import { int32At } from '../wire/reader.ts';
import { SocketStream, type StreamListener } from '../wire/stream.ts';
import { MessageWriter, Reply } from '../wire/writer.ts';

const INT4_OID = 23;
const VARCHAR_OID = 1043;

export class WarmUpClient implements StreamListener {
  private readonly stream: SocketStream;
  private readonly out = new MessageWriter();
  private readonly prepared = new Set<string>();
  private unread = Buffer.alloc(0);
  private request: { resolve(): void; reject(error: Error): void } | undefined;

  /** `serve` gets the server's end, and must close it unless it throws. */
  constructor(serve: (descriptor: number) => void) {
    const [near, far] = socketPair();
    this.stream = new SocketStream(near, this);
    try {
      serve(far);
    } catch (error) {
      closeSync(far);
      this.close();
      throw error;
    }
  }

  query(sql: string): Promise<void> {
    this.write(Request.query, `${sql}\0`);
    return this.send();
  }

  /**
   * By the extended protocol. A statement with a name is parsed only once. A typed one declares its parameters'
   * types and asks for binary results, as many drivers do.
   */
  execute(name: string, sql: string, parameters: readonly (number | string)[], isTyped: boolean): Promise<void> {
    const { out } = this;
    if (!this.prepared.has(name)) this.writeParse(name, sql, isTyped ? parameters : []);
    if (name !== '') this.prepared.add(name);
    out.begin(Request.bind);
    out.utf8(`\0${name}\0\0\0\0${String.fromCharCode(parameters.length)}`);
    for (const parameter of parameters.map(String)) {
      out.int32(parameter.length);
      out.utf8(parameter);
    }
    out.utf8(isTyped ? '\0\x01\0\x01' : '\0\0');
    out.finish();
    this.write(Request.describe, 'P\0');
    this.write(Request.execute, '\0\0\0\0\0');
    out.signal(Request.sync);
    return this.send();
  }

  close(): void {
    this.stream.close();
  }

  received(bytes: Buffer, length: number): void {
    const unread = Buffer.concat([this.unread, bytes.subarray(0, length)]);
    let at = 0;
    while (at + 5 <= unread.length) {
      const end = at + 1 + int32At(unread, at + 1);
      if (end > unread.length) break;
      if (unread[at] === Reply.error) this.request?.reject(new Error(unread.toString('utf8', at + 5, end)));
      if (unread[at] === Reply.ready) this.request?.resolve();
      at = end;
    }
    this.unread = unread.subarray(at);
  }

  drained(): void {}

  closed(): void {
    this.request?.reject(new Error('the connection was closed'));
  }

  private writeParse(name: string, sql: string, declared: readonly (number | string)[]): void {
    const { out } = this;
    out.begin(Request.parse);
    out.utf8(`${name}\0${sql}\0\0${String.fromCharCode(declared.length)}`);
    for (const value of declared) out.int32(typeof value === 'number' ? INT4_OID : VARCHAR_OID);
    out.finish();
  }

  private write(type: number, body: string): void {
    this.out.begin(type);
    this.out.utf8(body);
    this.out.finish();
  }

  private send(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.request = { resolve, reject };
      this.stream.write(this.out.bytes, this.out.end);
      this.out.reset();
    });
  }
}
