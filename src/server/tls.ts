import { constants } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createSecureContext, type SecureContext, type SecureContextOptions } from 'node:tls';

export interface Certificate {
  readonly options: SecureContextOptions;
  readonly context: SecureContext;
}

export async function loadCertificate(certFile: string, keyFile: string): Promise<Certificate> {
  try {
    const [cert, key] = await Promise.all([readFile(certFile), readFile(keyFile)]);
    // Renegotiating would let a client make the main thread redo a handshake's work without end.
    const options = { cert, key, secureOptions: constants.SSL_OP_NO_RENEGOTIATION };
    return { options, context: createSecureContext(options) };
  } catch (error) {
    const need = 'They must be PEM files, of a certificate chain and of its unencrypted key.';
    throw new Error(`cannot use --tls-cert and --tls-key: ${(error as Error).message}. ${need}`);
  }
}
