// A wire connection from its first byte to the end of its login, on the main thread.
import type { Socket } from 'node:net';
import { type SecureContext, TLSSocket } from 'node:tls';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { UserRecord } from '../../catalog/contract.ts';
import type { Authenticator } from '../login/authenticator.ts';
import { SCRAM_MECHANISM, ScramExchange } from '../login/scram.ts';
import { addressOf } from '../network/connection-filter.ts';
import { clientPortOf } from '../network/proxy-protocol.ts';
import type { SessionRequest } from '../threads/router.ts';
import { MessageReader, violation } from './reader.ts';
import { MessageWriter, Reply } from './writer.ts';

const PROTOCOL_MAJOR = 3;
const CANCEL_REQUEST = 80877102;
const SSL_REQUEST = 80877103;
const GSS_REQUEST = 80877104;
const LOOPBACK = /^(::1$|(::ffff:)?127\.)/;
const PASSWORD_MESSAGE = 0x70;
const Authentication = { ok: 0, sasl: 10, saslContinue: 11, saslFinal: 12 } as const;

/** A paused socket goes on reading until it holds this much, and a client can make each byte a read of its own. */
export const READ_AHEAD_BYTES = 64;

export type Opening = { kind: 'cancel'; sessionId: number; secret: number } | ({ kind: 'login' } & SessionRequest);

/** Where a handshake may be held, before each of its costly steps. */
export interface HandshakeGates {
  beforeTls(handshake: Handshake): Promise<unknown> | undefined;
  beforeScram(handshake: Handshake, userName: string, databaseName: string): Promise<void>;
}

export function clientLeft(): SqlError {
  return new SqlError(SqlState.connectionFailure, 'the client left during login');
}

export class Handshake {
  private readonly out = new MessageWriter();
  private wakeReader: (() => void) | undefined;

  private readonly wake = (): void => this.wakeReader?.();
  readonly address: string;
  private readonly port: number | undefined;
  hasNamedUser = false;
  /** Set by a gate whose wait must not count as the client's slowness. */
  hold: Promise<unknown> | undefined;

  constructor(
    /** Replaced if the client asks for TLS. */
    public socket: Socket,
    private readonly authenticator: Authenticator,
    private readonly tls: SecureContext | undefined,
    private readonly gates: HandshakeGates,
  ) {
    this.address = addressOf(socket);
    this.port = clientPortOf(socket);
    this.watch();
  }

  /** When this settles, all that it wrote has left the process. */
  async run(): Promise<Opening> {
    const unasked = new Set([SSL_REQUEST, GSS_REQUEST]);
    for (;;) {
      const message = await this.readSized('startup packet');
      const code = message.int32();
      if (code === CANCEL_REQUEST) return { kind: 'cancel', sessionId: message.int32(), secret: message.int32() };
      if (!unasked.delete(code)) return this.logIn(code, message);
      if (code === SSL_REQUEST && this.tls) {
        await this.encrypt(this.tls);
      } else {
        this.out.utf8('N');
        await this.flush();
      }
    }
  }

  private watch(): void {
    // One listener for the whole login: adding one while part of a message is buffered would fire it at once.
    this.socket.on('readable', this.wake).on('close', this.wake);
    // Errors need no handling here, because a socket that fails also closes.
    this.socket.on('error', () => {});
  }

  private async encrypt(secureContext: SecureContext): Promise<void> {
    await this.gates.beforeTls(this);
    if (this.socket.readableLength > 0) throw violation('received unencrypted data after SSL request');
    this.out.utf8('S');
    await this.flush();
    if (this.socket.destroyed) throw clientLeft();
    const options = { isServer: true, secureContext, highWaterMark: READ_AHEAD_BYTES };
    this.socket = new TLSSocket(this.socket.off('readable', this.wake), options);
    this.watch();
  }

  private async logIn(version: number, message: MessageReader): Promise<Opening> {
    const { user: userName, database, ...parameters } = this.readStartup(version, message);
    if (!userName) {
      throw new SqlError(SqlState.invalidAuthorizationSpecification, 'no user name specified in startup packet');
    }
    if (this.tls && !(this.socket instanceof TLSSocket) && !LOOPBACK.test(this.address)) {
      const hint = 'Connect with sslmode=verify-full.';
      throw new SqlError(SqlState.invalidAuthorizationSpecification, 'this node requires TLS', { hint });
    }
    const databaseName = database || userName;
    this.hasNamedUser = true;
    await this.gates.beforeScram(this, userName, databaseName);
    const user = await this.authenticate(userName, databaseName);
    this.socket.off('readable', this.wake);
    return {
      kind: 'login',
      user,
      databaseName,
      clientAddress: this.address,
      connection: this.connection(),
      parameters,
    };
  }

  private connection(): SessionRequest['connection'] {
    const { socket } = this;
    const cipher = socket instanceof TLSSocket ? socket.getCipher()?.name : undefined;
    const tls = cipher === undefined ? undefined : { version: (socket as TLSSocket).getProtocol(), cipher };
    return { clientPort: this.port, serverAddress: socket.localAddress, serverPort: socket.localPort, tls };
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

  private async authenticate(userName: string, databaseName: string): Promise<UserRecord> {
    const credentials = this.authenticator.credentialsOf(userName, databaseName);
    this.writeAuthentication(Authentication.sasl, `${SCRAM_MECHANISM}\0\0`);
    const first = await this.readAnswer();
    if (first.string() !== SCRAM_MECHANISM) throw violation('client selected an invalid SASL authentication mechanism');
    const exchange = new ScramExchange(credentials.offered, first.text(first.int32()));
    this.writeAuthentication(Authentication.saslContinue, exchange.challenge);
    const final = await this.readAnswer();
    const proof = final.text(final.end - final.at);
    const { user, proof: signature } = await this.authenticator.checkProof(this.address, credentials, (keys) =>
      exchange.finish(proof, keys),
    );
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
      if (bytes || !socket.readable) throw clientLeft();
      await new Promise<void>((resolve) => {
        this.wakeReader = resolve;
      });
    }
  }
}
