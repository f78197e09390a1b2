// A wire connection from its first byte to the end of its login, on the main thread.
import type { Socket } from 'node:net';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { UserRecord } from '../../cluster/catalog.ts';
import { type Authenticator, loginFailure } from '../login/authenticator.ts';
import { SCRAM_MECHANISM, ScramExchange } from '../login/scram.ts';
import { MessageReader, violation } from './reader.ts';
import { MessageWriter, Reply } from './writer.ts';

const PROTOCOL_MAJOR = 3;
const CANCEL_REQUEST = 80877102;
const SSL_REQUEST = 80877103;
const GSS_REQUEST = 80877104;
const PASSWORD_MESSAGE = 0x70;
const Authentication = { ok: 0, sasl: 10, saslContinue: 11, saslFinal: 12 } as const;

export type Opening =
  | { kind: 'cancel'; sessionId: number; secret: number }
  | { kind: 'login'; user: UserRecord; databaseName: string; parameters: Record<string, string> };

export class Handshake {
  private readonly out = new MessageWriter();
  private wakeReader: (() => void) | undefined;

  constructor(
    private readonly socket: Socket,
    private readonly authenticator: Authenticator,
  ) {
    // One listener for the whole login: adding one while part of a message is buffered would fire it at once.
    const wake = (): void => this.wakeReader?.();
    socket.on('readable', wake).on('close', wake);
  }

  /** When this settles, all that it wrote has left the process. */
  async run(): Promise<Opening> {
    const refusable = new Set([SSL_REQUEST, GSS_REQUEST]);
    for (;;) {
      const message = await this.readSized('startup packet');
      const code = message.int32();
      if (code === CANCEL_REQUEST) return { kind: 'cancel', sessionId: message.int32(), secret: message.int32() };
      if (!refusable.delete(code)) return this.logIn(code, message);
      this.out.utf8('N');
      await this.flush();
    }
  }

  private async logIn(version: number, message: MessageReader): Promise<Opening> {
    const { user: userName, database, ...parameters } = this.readStartup(version, message);
    if (!userName) {
      throw new SqlError(SqlState.invalidAuthorizationSpecification, 'no user name specified in startup packet');
    }
    const user = await this.authenticate(userName);
    return { kind: 'login', user, databaseName: database || userName, parameters };
  }

  private readStartup(version: number, message: MessageReader): Record<string, string> {
    const [major, minor] = [version >>> 16, version & 0xffff];
    if (major !== PROTOCOL_MAJOR) {
      const text = `unsupported frontend protocol ${major}.${minor}: server supports 3.0`;
      throw new SqlError(SqlState.featureNotSupported, text);
    }
    const parameters: [string, string][] = [];
    const extensions: string[] = [];
    for (let name = message.string(); name !== ''; name = message.string()) {
      const value = message.string();
      if (name.startsWith('_pq_.')) extensions.push(name);
      else parameters.push([name, value]);
    }
    message.finish();
    if (minor > 0 || extensions.length > 0) {
      this.out.begin(Reply.negotiateVersion);
      this.out.int32(PROTOCOL_MAJOR << 16);
      this.out.int32(extensions.length);
      for (const name of extensions) this.out.string(name);
      this.out.finish();
    }
    return Object.fromEntries(parameters);
  }

  private async authenticate(userName: string): Promise<UserRecord> {
    const { user, verifier } = this.authenticator.credentialsOf(userName);
    this.writeAuthentication(Authentication.sasl, `${SCRAM_MECHANISM}\0\0`);
    const first = await this.readAnswer();
    if (first.string() !== SCRAM_MECHANISM) throw violation('client selected an invalid SASL authentication mechanism');
    const exchange = new ScramExchange(verifier, first.text(first.int32()));
    this.writeAuthentication(Authentication.saslContinue, exchange.challenge);
    const final = await this.readAnswer();
    const signature = exchange.finish(final.text(final.end - final.at));
    if (!user || signature === undefined) throw loginFailure(userName);
    this.writeAuthentication(Authentication.saslFinal, signature);
    this.writeAuthentication(Authentication.ok, '');
    await this.flush();
    return user;
  }

  private writeAuthentication(step: number, text: string): void {
    this.out.begin(Reply.authentication);
    this.out.int32(step);
    this.out.utf8(text);
    this.out.finish();
  }

  private async flush(): Promise<void> {
    await new Promise((resolve) => this.socket.write(this.out.written(), resolve));
    this.out.reset();
  }

  private async readAnswer(): Promise<MessageReader> {
    await this.flush();
    const [type] = await this.read(1);
    if (type !== PASSWORD_MESSAGE) throw violation(`expected SASL response, got message type ${type}`);
    return this.readSized('SASL response');
  }

  private async readSized(what: string): Promise<MessageReader> {
    const size = (await this.read(4)).readInt32BE();
    if (size <= 4 || size > LIMITS.loginMessageBytes) throw violation(`invalid length of ${what}`);
    const body = await this.read(size - 4);
    return new MessageReader().open(body, 0, body.length);
  }

  private async read(count: number): Promise<Buffer> {
    const { socket } = this;
    for (;;) {
      const bytes: Buffer | null = socket.read(count);
      if (bytes?.length === count) return bytes;
      if (bytes || !socket.readable) throw new SqlError(SqlState.connectionFailure, 'the client left during login');
      await new Promise<void>((resolve) => {
        this.wakeReader = resolve;
      });
    }
  }
}
