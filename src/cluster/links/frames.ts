// Messages between nodes: a length, then an encoded value.
import type { Socket } from 'node:net';
import { type ErrorData, SqlError } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { LinkError } from '../contract.ts';
import { decode, Encoded } from './encoding.ts';
import { readExactly } from './handshake.ts';

const LENGTH_BYTES = 4;

/** The id is that of a call, or `UNANSWERED`. */
export type Frame = readonly [id: number, value: unknown];
export const UNANSWERED = 0;

export type Outcome = { readonly value: unknown } | { readonly error: ErrorData };

export function settle(outcome: Outcome): unknown {
  if ('error' in outcome) throw SqlError.fromData(outcome.error);
  return outcome.value;
}

export function encodeFrame(frame: Frame): Buffer {
  const body = new Encoded(frame);
  if (body.length > LIMITS.linkFrameBytes) {
    throw overLimit('the size of a message between nodes', body.length, LIMITS.linkFrameBytes);
  }
  const bytes = Buffer.allocUnsafe(LENGTH_BYTES + body.length);
  body.writeTo(bytes, bytes.writeUInt32BE(body.length));
  return bytes;
}

function lengthOf(header: Buffer): number {
  const length = header.readUInt32BE();
  if (length === 0 || length > LIMITS.linkFrameBytes) throw new LinkError(`it sent a message of ${length} bytes`);
  return length;
}

function decodeFrame(body: Buffer): Frame {
  try {
    const frame = decode(body);
    if (Array.isArray(frame) && typeof frame[0] === 'number') return [frame[0], frame[1]];
  } catch {}
  throw new LinkError('it sent a malformed message');
}

/** Leaves what follows in the socket. */
export async function readFrame(socket: Socket): Promise<Frame> {
  return decodeFrame(await readExactly(socket, lengthOf(await readExactly(socket, LENGTH_BYTES))));
}

/** Until the socket closes. A malformed frame, or an error from `onFrame`, closes it. */
export function readFrames(socket: Socket, onFrame: (frame: Frame) => void): void {
  const header = Buffer.alloc(LENGTH_BYTES);
  let target = header;
  let filled = 0;
  socket.on('data', (chunk: Buffer) => {
    try {
      for (let at = 0; at < chunk.length && !socket.destroyed; ) {
        const copied = chunk.copy(target, filled, at);
        at += copied;
        filled += copied;
        if (filled < target.length) return;
        const full = target;
        // A body has memory of its own: its byte arrays are views of it, and sending one to a thread copies it whole.
        [target, filled] = [full === header ? Buffer.allocUnsafeSlow(lengthOf(header)) : header, 0];
        if (full !== header) onFrame(decodeFrame(full));
      }
    } catch (error) {
      socket.destroy(error as Error);
    }
  });
  socket.resume();
}
