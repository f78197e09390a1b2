// The server's side of one SCRAM-SHA-256 exchange (RFC 5802), without channel binding.
import { randomBytes } from 'node:crypto';
import { SqlError, SqlState } from '../../base/errors.ts';
import { hmac, matchesClientKey, type ScramKeys, type Verifier } from '../../catalog/verifier.ts';

export const SCRAM_MECHANISM = 'SCRAM-SHA-256';

const CLIENT_FIRST = /^(?<header>[ny],,)(?<bare>n=[^,]*,r=(?<nonce>[^,]+)(?:,.*)?)$/s;
const CLIENT_FINAL = /^(?<unproved>c=(?<binding>[^,]*),r=(?<nonce>[^,]*)(?:,.*)?),p=(?<proof>[A-Za-z0-9+/]{43}=)$/s;

function malformed(): SqlError {
  return new SqlError(SqlState.protocolViolation, 'malformed SCRAM message');
}

export class ScramExchange {
  /** The server's first message. */
  readonly challenge: string;
  private readonly binding: string;
  private readonly nonce: string;
  private readonly transcript: string;

  constructor(verifier: Verifier, clientFirst: string) {
    const first = CLIENT_FIRST.exec(clientFirst)?.groups;
    if (!first) throw malformed();
    this.binding = Buffer.from(first.header).toString('base64');
    this.nonce = first.nonce + randomBytes(18).toString('base64');
    this.challenge = `r=${this.nonce},s=${verifier.salt.toString('base64')},i=${verifier.iterations}`;
    this.transcript = `${first.bare},${this.challenge}`;
  }

  /** The server's last message, or nothing if the client has not proved that it knows the password of one of `keys`. */
  finish(clientFinal: string, keys: readonly ScramKeys[]): string | undefined {
    const final = CLIENT_FINAL.exec(clientFinal)?.groups;
    if (!final || final.binding !== this.binding || final.nonce !== this.nonce) throw malformed();
    const transcript = `${this.transcript},${final.unproved}`;
    const proof = Buffer.from(final.proof, 'base64');
    const proved = keys.find((candidate) => {
      const signature = hmac(candidate.storedKey, transcript);
      return matchesClientKey(candidate, Buffer.from(proof.map((byte, i) => byte ^ signature[i])));
    });
    return proved && `v=${hmac(proved.serverKey, transcript).toString('base64')}`;
  }
}
