// A TLS socket cannot leave the main thread, so its executor is given one end of a socket pair instead.
// The kernel then carries the bytes and the back-pressure, and the executor sees a connection like any other.
import { Socket } from 'node:net';
import { socketPair } from './descriptor.ts';

/** How long a client that does not read is given to take the last of its output. */
const LINGER_MS = 10_000;

export function closeGently(client: Socket): void {
  client.destroySoon();
  const linger = setTimeout(() => client.destroy(), LINGER_MS).unref();
  client.on('close', () => clearTimeout(linger));
}

/** Gives the executor's end. Closing that ends the client's connection, and the other way round. */
export function relay(client: Socket): number {
  const [near, far] = socketPair();
  const inner = new Socket({ fd: near, readable: true, writable: true });
  inner.on('error', () => {});
  inner.on('close', () => closeGently(client));
  client.on('close', () => inner.destroy());
  client.pipe(inner).pipe(client);
  return far;
}
