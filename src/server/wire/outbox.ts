// What a connection has to say and has not yet written.
// 1. Only whole messages are written.
// 2. Work that produces output waits in `flushAndWait` while the client is slow, so the buffer stays bounded.
import { LIMITS } from '../../base/limits.ts';
import { type Task, Wait } from '../../base/task.ts';
import type { BufferReservation } from '../network/buffer-limits.ts';
import type { ByteStream } from './stream.ts';
import { MessageWriter } from './writer.ts';

const IDLE_BYTES = 2048;
/** The thread's connections share a few buffers of this size, which therefore stay in the processor's cache. */
const SHARED_BYTES = 32 * 1024;
const MOST_SHARED = 32;
/** A buffer that holds more than this goes to the stream, since copying it could not pause. */
const GIVEN_BYTES = 1024 * 1024;

const shared: Buffer[] = [];

export class Outbox extends MessageWriter {
  private drain: Wait | undefined = undefined;
  private readonly idleBytes = this.bytes;

  constructor(
    private readonly stream: ByteStream,
    private readonly reservation: BufferReservation,
    private readonly meter: { sent(bytes: number): void },
  ) {
    super(IDLE_BYTES);
  }

  get full(): boolean {
    return this.end >= LIMITS.connectionBufferBytes;
  }

  /** Reserves work memory for what is buffered, and what is about to be. */
  reserve(comingBytes = 0): void {
    this.reservation.resize(this.end + comingBytes);
  }

  flush(): void {
    if (this.end === 0) return;
    const isGiven = this.end > GIVEN_BYTES;
    this.stream.write(this.bytes, this.end, isGiven);
    this.meter.sent(this.end);
    if (isGiven) this.bytes = this.idleBytes;
    this.end = 0;
    if (!this.stream.congested) this.reservation.resize(0);
  }

  /** Writes, and waits until the client has taken it all. */
  *flushAndWait(): Task {
    this.flush();
    if (!this.stream.congested) return;
    this.drain = new Wait('client');
    yield this.drain;
  }

  /** The stream has written all it held, or never will. */
  drained(): void {
    this.reservation.resize(0);
    this.drain?.wake();
  }

  /** Called between tasks, so that an idle connection holds little. */
  shrink(): void {
    if (this.end > 0) return;
    if (this.bytes.length === SHARED_BYTES && shared.length < MOST_SHARED) shared.push(this.bytes);
    this.bytes = this.idleBytes;
  }

  protected override allocate(capacity: number): Buffer {
    return capacity > SHARED_BYTES ? super.allocate(capacity) : (shared.pop() ?? super.allocate(SHARED_BYTES));
  }
}
