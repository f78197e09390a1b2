// How two nodes prove the cluster's secret to each other, without sending it.
//   caller -> GREETING, nonce      listener -> nonce
//   caller -> proof                listener -> proof, or zeros if the caller's was wrong
// 1. The listener proves nothing to a caller that has not, so a stranger gets nothing to guess the secret against.
// 2. Under TLS a proof holds only for its own TLS session. That, not the certificate, rules out a man in the middle.
import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { LinkError } from '../contract.ts';

/** Its last byte is the version of all that nodes say to each other. */
const GREETING = Buffer.from('STINT\0\0\x02');
const BYTES = 32;

export class WrongSecret extends LinkError {
  constructor() {
    super('it has another STINT_CLUSTER_SECRET', false);
  }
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
  const nonces = [nonce, await readExactly(socket, BYTES)];
  socket.write(proof(socket, secret, 'caller', nonces));
  if (!timingSafeEqual(await readExactly(socket, BYTES), proof(socket, secret, 'listener', nonces))) {
    throw new WrongSecret();
  }
}

export async function proveAsListener(socket: Socket, secret: string): Promise<void> {
  if (!GREETING.equals(await readExactly(socket, GREETING.length))) {
    throw new LinkError('it is not a node of this version of Stint');
  }
  const nonces = [await readExactly(socket, BYTES), randomBytes(BYTES)];
  socket.write(nonces[1]);
  const isRight = timingSafeEqual(await readExactly(socket, BYTES), proof(socket, secret, 'caller', nonces));
  const answer = isRight ? proof(socket, secret, 'listener', nonces) : Buffer.alloc(BYTES);
  await new Promise((resolve) => socket.write(answer, resolve));
  if (!isRight) throw new WrongSecret();
}
