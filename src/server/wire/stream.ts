import { writeSync } from 'node:fs';
import { Socket, type SocketConstructorOpts } from 'node:net';

export interface StreamListener {
  /** The bytes are borrowed for the call. */
  received(bytes: Buffer, length: number): void;
  /** The stream is no longer congested. */
  drained(): void;
  /** Called once, whichever side ended the stream. */
  closed(): void;
}

/** What a wire connection needs of its transport. */
export interface ByteStream {
  /** True while the client has not taken all that was written. */
  readonly congested: boolean;
  /** The bytes are borrowed for the call, unless they are given for good. */
  write(bytes: Buffer, length: number, isGiven?: boolean): void;
  pause(): void;
  resume(): void;
  close(): void;
}

/** Every read on the thread lands here first, so that an idle connection holds no large buffer. */
const readBuffer = Buffer.allocUnsafe(64 * 1024);

/** A plain socket that this thread owns. It reads and writes beside Node's streams, which cost more than the syscalls. */
export class SocketStream implements ByteStream {
  private readonly socket: Socket;
  private queuedWrites = 0;

  constructor(
    private readonly descriptor: number,
    private readonly listener: StreamListener,
  ) {
    const callback = (length: number): void => listener.received(readBuffer, length);
    const onread = { buffer: readBuffer, callback };
    this.socket = new Socket({ fd: descriptor, readable: true, writable: true, onread } as SocketConstructorOpts);
    this.socket.on('end', () => this.close());
    this.socket.on('error', () => this.close());
    this.socket.on('close', () => listener.closed());
  }

  get congested(): boolean {
    return this.queuedWrites > 0;
  }

  write(bytes: Buffer, length: number, isGiven = false): void {
    // Once closed, the descriptor's number may belong to another tenant's socket or file.
    if (this.socket.destroyed) return;
    const written = this.congested ? 0 : this.writeNow(bytes, length);
    if (written === length) return;
    this.queuedWrites++;
    const rest = bytes.subarray(written, length);
    this.socket.write(isGiven ? rest : Buffer.from(rest), () => {
      if (--this.queuedWrites === 0) this.listener.drained();
    });
  }

  pause(): void {
    this.socket.pause();
  }

  resume(): void {
    this.socket.resume();
  }

  close(): void {
    this.socket.destroy();
  }

  private writeNow(bytes: Buffer, length: number): number {
    try {
      return writeSync(this.descriptor, bytes, 0, length);
    } catch {
      // The socket waits out a full buffer, and meets and reports any other error itself.
      return 0;
    }
  }
}
