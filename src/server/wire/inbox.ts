// The bytes that a client has sent and its connection has not yet answered.
// 1. Bytes that were handed out stay where they are until `rewind`, so a task may pause while it reads them.
// 2. A message too long to be buffered for free reserves work memory. If refused, it is thrown away as it arrives.
import { copyBytes } from '../../base/bytes.ts';
import { SqlError } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import type { BufferReservation } from '../network/buffer-limits.ts';
import { int32At, MessageReader, violation } from './reader.ts';

/** The first byte of each message that a client sends after login. */
export const Request = {
  bind: 0x42,
  close: 0x43,
  describe: 0x44,
  execute: 0x45,
  functionCall: 0x46,
  flush: 0x48,
  parse: 0x50,
  query: 0x51,
  sync: 0x53,
  terminate: 0x58,
  copyDone: 0x63,
  copyData: 0x64,
  copyFail: 0x66,
} as const;

/** What `next` gives when no whole message is left. */
export const NO_MESSAGE = -1;
/** What `next` gives, from then on, once the bytes make no sense as messages. */
export const BROKEN = -2;

const IS_REQUEST = new Uint8Array(256);
for (const type of Object.values(Request)) IS_REQUEST[type] = 1;
const HEADER_BYTES = 5;
const IDLE_BYTES = 2048;
/** As in PostgreSQL, a longer length is taken for noise rather than for a message. */
const PLAUSIBLE_BYTES = 2 ** 30;

export class Inbox {
  /** Why the stream is broken, or why the current message was thrown away. */
  fault: SqlError | undefined = undefined;
  readonly reader = new MessageReader();
  private bytes = Buffer.allocUnsafe(IDLE_BYTES);
  private start = 0;
  private end = 0;
  /** How many bytes must be buffered before `next` can get any further. */
  private neededBytes = HEADER_BYTES;
  private discardBytes = 0;

  constructor(private readonly reservation: BufferReservation) {}

  get ready(): boolean {
    return this.end - this.start >= this.neededBytes;
  }

  get full(): boolean {
    return this.ready && this.end - this.start >= LIMITS.connectionBufferBytes;
  }

  /** Whether `unread` is all that another inbox would need to go on. */
  get isPortable(): boolean {
    return this.discardBytes === 0 && !this.fault;
  }

  unread(): Uint8Array {
    return new Uint8Array(this.bytes.subarray(this.start, this.end));
  }

  /** What follows the next header, as Latin-1. */
  peek(length: number): string {
    const start = this.start + HEADER_BYTES;
    return this.bytes.toString('latin1', start, Math.min(this.end, start + length));
  }

  append(chunk: Buffer, length: number): void {
    const discarded = Math.min(this.discardBytes, length);
    this.discardBytes -= discarded;
    const count = length - discarded;
    if (this.end + count > this.bytes.length) this.move(2 * (this.end - this.start + count) + IDLE_BYTES);
    copyBytes(chunk, discarded, length, this.bytes, this.end);
    this.end += count;
  }

  /** Moves to the next message and gives its type. */
  next(): number {
    if (!this.ready) return NO_MESSAGE;
    const type = this.bytes[this.start];
    const size = 1 + int32At(this.bytes, this.start + 1);
    this.fault = undefined;
    if (!IS_REQUEST[type]) this.fault = violation(`invalid frontend message type ${type}`);
    else if (size < HEADER_BYTES || size > PLAUSIBLE_BYTES) this.fault = violation('invalid message length');
    if (this.fault) return BROKEN;
    if (this.end - this.start < size) return this.expect(size) ? NO_MESSAGE : type;
    this.reader.open(this.bytes, this.start + HEADER_BYTES, this.start + size);
    this.start += size;
    this.neededBytes = HEADER_BYTES;
    return type;
  }

  /** The fields of the current message. */
  body(): MessageReader {
    if (this.fault) throw this.fault;
    return this.reader;
  }

  /** Called between tasks, when nothing reads the buffer. */
  rewind(): void {
    if (this.neededBytes > HEADER_BYTES) return;
    this.reservation.resize(0);
    if (this.start < this.end) return;
    this.start = 0;
    this.end = 0;
    if (this.bytes.length <= IDLE_BYTES) return;
    this.move(IDLE_BYTES);
    this.reader.open(this.bytes, 0, 0);
  }

  /** Prepares for the rest of a message, or refuses it and returns false. */
  private expect(size: number): boolean {
    try {
      if (size > LIMITS.requestBytes) throw overLimit('the size of the message in bytes', size, LIMITS.requestBytes);
      this.reservation.resize(size);
      if (size > LIMITS.connectionBufferBytes) this.move(size + LIMITS.connectionBufferBytes);
      this.neededBytes = size;
      return true;
    } catch (error) {
      this.fault = SqlError.from(error);
      this.discardBytes = size - (this.end - this.start);
      this.start = this.end;
      return false;
    }
  }

  private move(capacity: number): void {
    const bytes = Buffer.allocUnsafe(capacity);
    this.end = this.bytes.copy(bytes, 0, this.start, this.end);
    this.start = 0;
    this.bytes = bytes;
  }
}
