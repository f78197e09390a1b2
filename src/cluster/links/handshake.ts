// How two nodes prove the cluster's secret to each other, without sending it.
//   caller -> GREETING, nonce      listener -> GREETING, nonce
//   caller -> proof                listener -> proof, or zeros if the caller's was wrong
// 1. The listener proves nothing to a caller that has not, so a stranger gets nothing to guess the secret against.
// 2. Under TLS a proof holds only for its own TLS session. That, not the certificate, rules out a man in the middle.
// 3. The greetings keep their form in every version, so that two nodes that differ can both say so.
import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { LinkError } from '../contract.ts';

/** Raise it with any change to the frames, or to what a service takes or gives. */
export const MESSAGE_VERSION = 2;

const NAME = Buffer.from('STINT\0\0');
const GREETING = Buffer.concat([NAME, Buffer.of(MESSAGE_VERSION)]);
const BYTES = 32;

/** The other end is a node of Stint, but the two cannot be in one cluster. */
export class Mismatch extends LinkError {
  constructor(readonly difference: string) {
    super(`it ${difference}`, false);
  }
}

function wrongSecret(): Mismatch {
  return new Mismatch('has another STINT_CLUSTER_SECRET');
}

function wrongVersion(version: number): Mismatch {
  const versions = `version ${version}, and this node's have version ${MESSAGE_VERSION}`;
  return new Mismatch(`sends messages of ${versions}; run the same release of Stint on every node`);
}

async function readVersion(socket: Socket): Promise<number> {
  const greeting = await readExactly(socket, GREETING.length);
  if (!NAME.equals(greeting.subarray(0, NAME.length))) throw new LinkError('it is not a node of Stint', false);
  return greeting[NAME.length];
}

/** Leaves what follows in the socket. */
export async function readExactly(socket: Socket, count: number): Promise<Buffer> {
  let wake = (): void => {};
  const onEvent = (): void => wake();
  socket.on('readable', onEvent).on('close', onEvent);
  try {
    for (;;) {
      const bytes: Buffer | null = socket.read(count);
      if (bytes?.length === count) return bytes;
      if (bytes || !socket.readable) throw new LinkError(socket.errored?.message ?? 'the connection was closed', false);
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
    }
  } finally {
    socket.off('readable', onEvent).off('close', onEvent);
  }
}

function proof(socket: Socket, secret: string, side: 'caller' | 'listener', nonces: readonly Buffer[]): Buffer {
  const session = socket instanceof TLSSocket && socket.exportKeyingMaterial(BYTES, 'EXPERIMENTAL stint', GREETING);
  return createHmac('sha256', secret)
    .update(Buffer.concat([Buffer.from(side), ...nonces]))
    .update(session || '')
    .digest();
}

export async function proveAsCaller(socket: Socket, secret: string): Promise<void> {
  const nonce = randomBytes(BYTES);
  socket.write(Buffer.concat([GREETING, nonce]));
  const version = await readVersion(socket);
  if (version !== MESSAGE_VERSION) throw wrongVersion(version);
  const nonces = [nonce, await readExactly(socket, BYTES)];
  socket.write(proof(socket, secret, 'caller', nonces));
  if (!timingSafeEqual(await readExactly(socket, BYTES), proof(socket, secret, 'listener', nonces))) {
    throw wrongSecret();
  }
}

export async function proveAsListener(socket: Socket, secret: string): Promise<void> {
  const version = await readVersion(socket);
  if (version !== MESSAGE_VERSION) {
    await new Promise((resolve) => socket.write(GREETING, resolve));
    throw wrongVersion(version);
  }
  const nonces = [await readExactly(socket, BYTES), randomBytes(BYTES)];
  socket.write(Buffer.concat([GREETING, nonces[1]]));
  const isRight = timingSafeEqual(await readExactly(socket, BYTES), proof(socket, secret, 'caller', nonces));
  const answer = isRight ? proof(socket, secret, 'listener', nonces) : Buffer.alloc(BYTES);
  await new Promise((resolve) => socket.write(answer, resolve));
  if (!isRight) throw wrongSecret();
}
