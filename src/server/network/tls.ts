import { constants } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createSecureContext, type SecureContext, type SecureContextOptions, type Server } from 'node:tls';

/** Paths of PEM files. */
export type CertificateFiles = Partial<Record<'ca' | 'cert' | 'key', string>>;

/** What a set of flags names, as it was when last read. */
export class Certificate {
  options: SecureContextOptions;
  /** The same object throughout, so that whoever holds it makes each new connection with the latest files. */
  readonly context: SecureContext;
  private server: Server | undefined = undefined;

  constructor(
    readonly flags: string,
    private readonly files: CertificateFiles,
  ) {
    [this.options, this.context] = this.read();
  }

  /** For a server that makes a context of its own from `options`. */
  keepCurrent(server: Server): void {
    this.server = server;
    server.setSecureContext(this.options);
  }

  /** Reads the files again. If that throws, the old certificate stays in use. */
  reload(): void {
    const [options, context] = this.read();
    this.options = options;
    Object.assign(this.context, context);
    this.server?.setSecureContext(options);
  }

  private read(): [SecureContextOptions, SecureContext] {
    try {
      const { files } = this;
      const [ca, cert, key] = [files.ca, files.cert, files.key].map((file) => file && readFileSync(file));
      if ([ca, cert, key].some((text) => text?.length === 0)) throw new Error('a file is empty');
      // Renegotiating would let a client make the main thread redo a handshake's work without end.
      const options = { ca, cert, key, secureOptions: constants.SSL_OP_NO_RENEGOTIATION };
      return [options, createSecureContext(options)];
    } catch (error) {
      const need = 'They must be PEM files, of a certificate chain and of its unencrypted key.';
      throw new Error(`cannot use ${this.flags}: ${(error as Error).message}. ${need}`);
    }
  }
}
