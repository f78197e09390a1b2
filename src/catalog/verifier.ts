// What is stored in place of a password: a SCRAM-SHA-256 verifier (RFC 5802), in PostgreSQL's text form.
// Clients disagree on how to prepare a password that is not ASCII, so such a verifier has a further pair of keys,
// after another `$`, for each form in which the password may arrive.
import { createHash, createHmac, pbkdf2, randomBytes, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';
import saslprep from '@mongodb-js/saslprep';
import pLimit from 'p-limit';
import { unsupported } from '../base/errors.ts';

export const SCRAM_ITERATIONS = 4096;
export const SALT_BYTES = 16;

const VERIFIER = /^SCRAM-SHA-256\$\d+:[A-Za-z0-9+/]+={0,2}(\$[A-Za-z0-9+/]{43}=:[A-Za-z0-9+/]{43}=){1,5}$/;

export interface ScramKeys {
  readonly storedKey: Buffer;
  readonly serverKey: Buffer;
}

export interface Verifier {
  readonly iterations: number;
  readonly salt: Buffer;
  readonly keys: readonly ScramKeys[];
}

export function isVerifier(text: string): boolean {
  return VERIFIER.test(text);
}

export function hmac(key: Buffer, text: string): Buffer {
  return createHmac('sha256', key).update(text).digest();
}

function sha256(bytes: Buffer): Buffer {
  return createHash('sha256').update(bytes).digest();
}

/** Keys are derived one at a time, because they share libuv's threads with every database's commits. */
const derivations = pLimit(1);

async function deriveKeys(form: string, salt: Buffer, iterations: number): Promise<ScramKeys> {
  const salted = await derivations(() => promisify(pbkdf2)(form, salt, iterations, 32, 'sha256'));
  return { storedKey: sha256(hmac(salted, 'Client Key')), serverKey: hmac(salted, 'Server Key') };
}

/** Like libpq, it leaves a text that SASLprep forbids as it is. */
function prepared(text: string): string {
  try {
    return saslprep(text);
  } catch {
    return text;
  }
}

/** As libpq prepares it, as a client that only normalises does, and as postgres.js sends it. */
function commonForms(password: string): string[] {
  return [...new Set([prepared(password), password.normalize('NFKC'), password])];
}

/** `pg` applies SASLprep's mappings and forbids nothing. The `!` is there because an empty result is forbidden. */
function lenientForm(password: string): string {
  return Array.from(password, (character) => prepared(`!${character}`).slice(1))
    .join('')
    .normalize('NFKC');
}

export async function createVerifier(password: string, salt: Buffer = randomBytes(SALT_BYTES)): Promise<string> {
  // SASLprep's tables both drop the zero-width space and make it a space. JDBC drops it, and libpq does not.
  const forms = new Set([...commonForms(password), lenientForm(password), prepared(password.replaceAll('\u200b', ''))]);
  // A password of invisible characters must not come to the same as none.
  forms.delete('');
  const keys = await Promise.all([...forms].map((form) => deriveKeys(form, salt, SCRAM_ITERATIONS)));
  const pairs = keys.map(
    ({ storedKey, serverKey }) => `${storedKey.toString('base64')}:${serverKey.toString('base64')}`,
  );
  return [`SCRAM-SHA-256$${SCRAM_ITERATIONS}:${salt.toString('base64')}`, ...pairs].join('$');
}

/**
 * For the PASSWORD of a statement, which may be a verifier already, as psql's `\password` sends. `salt` should be that of
 * the verifier that it replaces, since only then can a proof made from the old password be told from a guess.
 */
export async function verifierFor(written: string, salt?: Buffer): Promise<string> {
  if (!VERIFIER.test(written)) return createVerifier(written, salt);
  // Checking an HTTP login takes time in proportion to the count, so a user must not choose it.
  if (parseVerifier(written).iterations === SCRAM_ITERATIONS) return written;
  throw unsupported(`SCRAM verifiers with other than ${SCRAM_ITERATIONS} iterations`);
}

export function parseVerifier(text: string): Verifier {
  const [, parameters, ...pairs] = text.split('$');
  const [iterations, salt] = parameters.split(':');
  const keys = pairs.map((pair) => {
    const [storedKey, serverKey] = pair.split(':').map((key) => Buffer.from(key, 'base64'));
    return { storedKey, serverKey };
  });
  return { iterations: Number(iterations), salt: Buffer.from(salt, 'base64'), keys };
}

export function matchesClientKey({ storedKey }: ScramKeys, clientKey: Buffer): boolean {
  return timingSafeEqual(sha256(clientKey), storedKey);
}

/** Which of the verifiers, all of one salt, it matches. Its time depends on the password alone, and says nothing of them. */
export async function findMatch(verifiers: readonly Verifier[], password: string): Promise<number> {
  const [{ salt, iterations }] = verifiers;
  const offered = await Promise.all(commonForms(password).map((form) => deriveKeys(form, salt, iterations)));
  return verifiers.findIndex(({ keys }) =>
    offered.some((offer) => keys.some(({ storedKey }) => timingSafeEqual(storedKey, offer.storedKey))),
  );
}
