// Passes a wire connection's bytes through the main thread: to another node, or under TLS to an executor.
// A TLS socket cannot leave the main thread, so its executor is given one end of a socket pair instead.
// The kernel then carries the bytes and the back-pressure, and the executor sees a connection like any other.
import { Socket } from 'node:net';
import { socketPair } from '../network/descriptor.ts';
import { LIKELY_US } from '../pacing/meter.ts';
import type { Payer } from '../pacing/payer.ts';

/** How long a client that does not read is given to take the last of its output. */
const LINGER_MS = 10_000;
/** A request may come in this many pieces. The executor paces requests, but not a client that only sends. */
const UNPACED_CHUNKS = 8;

export function closeGently(client: Socket): void {
  client.destroySoon();
  const linger = setTimeout(() => client.destroy(), LINGER_MS).unref();
  client.on('close', () => clearTimeout(linger));
}

/** The client's end ends the server's side. What follows the server's end is left to the caller. */
export function passBytes(client: Socket, server: Socket, payer: Payer): void {
  const price = ({ length }: Buffer): number => payer.meter.price(LIKELY_US.relayedChunk + length * LIKELY_US.byte);
  let unansweredChunks = 0;
  let isHeld = false;
  const resume = (): void => {
    if (!isHeld && !server.writableNeedDrain) client.resume();
  };
  client.on('data', (bytes: Buffer) => {
    if (server.writable && !server.write(bytes)) client.pause();
    if (++unansweredChunks <= UNPACED_CHUNKS) return payer.charge(price(bytes));
    const payment = payer.pay(price(bytes), client);
    if (!payment) return;
    isHeld = true;
    client.pause();
    void payment.then(() => {
      isHeld = false;
      resume();
    });
  });
  client.on('end', () => server.end()).resume();
  server.on('drain', resume).on('data', (bytes: Buffer) => {
    unansweredChunks = 0;
    payer.charge(price(bytes));
  });
  server.pipe(client, { end: false });
}

/** Gives the executor's end. Closing that ends the client's connection, and the other way round. */
export function relay(client: Socket, payer: Payer): number {
  const [near, far] = socketPair();
  const inner = new Socket({ fd: near, readable: true, writable: true });
  inner.on('error', () => {});
  inner.on('close', () => closeGently(client));
  client.on('close', () => inner.destroy());
  passBytes(client, inner, payer);
  return far;
}
