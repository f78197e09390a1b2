// What is stored in place of a password: a SCRAM-SHA-256 verifier (RFC 5802), in PostgreSQL's text form.
import { createHash, createHmac, pbkdf2, randomBytes, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';
import { unsupported } from '../base/errors.ts';

export const SCRAM_ITERATIONS = 4096;
export const SALT_BYTES = 16;

const VERIFIER = /^SCRAM-SHA-256\$\d+:[A-Za-z0-9+/]+={0,2}\$[A-Za-z0-9+/]{43}=:[A-Za-z0-9+/]{43}=$/;

export interface Verifier {
  iterations: number;
  salt: Buffer;
  storedKey: Buffer;
  serverKey: Buffer;
}

export function hmac(key: Buffer, text: string): Buffer {
  return createHmac('sha256', key).update(text).digest();
}

function sha256(bytes: Buffer): Buffer {
  return createHash('sha256').update(bytes).digest();
}

/** Keys are derived one at a time, because they share libuv's threads with every database's commits. */
let lastDerivation: Promise<unknown> = Promise.resolve();

function saltPassword(password: string, salt: Buffer, iterations: number): Promise<Buffer> {
  // Clients apply SASLprep, which differs from this normal form only for invisible and forbidden characters.
  const derive = (): Promise<Buffer> => promisify(pbkdf2)(password.normalize('NFKC'), salt, iterations, 32, 'sha256');
  const salted = lastDerivation.then(derive, derive);
  lastDerivation = salted;
  return salted;
}

export async function createVerifier(password: string): Promise<string> {
  const salt = randomBytes(SALT_BYTES);
  const salted = await saltPassword(password, salt, SCRAM_ITERATIONS);
  const keys = [sha256(hmac(salted, 'Client Key')), hmac(salted, 'Server Key')];
  const keysText = keys.map((key) => key.toString('base64')).join(':');
  return `SCRAM-SHA-256$${SCRAM_ITERATIONS}:${salt.toString('base64')}$${keysText}`;
}

/** For the PASSWORD of a statement, which may be a verifier already, as psql's `\password` sends. */
export async function verifierFor(written: string): Promise<string> {
  if (!VERIFIER.test(written)) return createVerifier(written);
  // Checking an HTTP login takes time in proportion to the count, so a user must not choose it.
  if (parseVerifier(written).iterations === SCRAM_ITERATIONS) return written;
  throw unsupported(`SCRAM verifiers with other than ${SCRAM_ITERATIONS} iterations`);
}

export function parseVerifier(text: string): Verifier {
  const [, iterations, ...encoded] = text.split(/[$:]/);
  const [salt, storedKey, serverKey] = encoded.map((part) => Buffer.from(part, 'base64'));
  return { iterations: Number(iterations), salt, storedKey, serverKey };
}

export function matchesClientKey(verifier: Verifier, clientKey: Buffer): boolean {
  return timingSafeEqual(sha256(clientKey), verifier.storedKey);
}

export async function matchesPassword(verifier: Verifier, password: string): Promise<boolean> {
  const salted = await saltPassword(password, verifier.salt, verifier.iterations);
  return matchesClientKey(verifier, hmac(salted, 'Client Key'));
}
