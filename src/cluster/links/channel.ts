// The calling end of one connection to one service of another node.
// 1. Frames leave in the order given, those from before the connection was made too.
// 2. Every call settles. It never reconnects: a broken channel is replaced.
import type { Socket } from 'node:net';
import { LIMITS } from '../../base/limits.ts';
import { LinkError } from '../contract.ts';
import { encodeFrame, type Outcome, readFrames, settle, UNANSWERED } from './frames.ts';

interface Call {
  resolve(outcome: Outcome): void;
  reject(error: LinkError): void;
}

export class Channel {
  isBroken = false;
  private socket: Socket | undefined;
  /** Frames that wait for the connection. */
  private early: Buffer[] = [];
  private earlyBytes = 0;
  private readonly calls = new Map<number, Call>();
  private readonly senders: ((isOpen: boolean) => void)[] = [];
  private lastId = UNANSWERED;

  constructor(
    private readonly nodeId: string,
    connecting: Promise<Socket>,
  ) {
    connecting.then(
      (socket) => this.open(socket),
      (error: Error) => this.fail(error.message),
    );
  }

  async call(request: unknown, timeoutMs: number): Promise<unknown> {
    const id = ++this.lastId;
    if (!this.write(encodeFrame([id, request]))) throw this.error('too much is waiting to be sent to it', false);
    let timer: NodeJS.Timeout | undefined;
    try {
      const outcome = await new Promise<Outcome>((resolve, reject) => {
        this.calls.set(id, { resolve, reject });
        const giveUp = (): void => reject(this.error(`no answer within ${Math.round(timeoutMs)} ms`, true));
        if (Number.isFinite(timeoutMs)) timer = setTimeout(giveUp, timeoutMs);
      });
      return settle(outcome);
    } finally {
      clearTimeout(timer);
      this.calls.delete(id);
    }
  }

  async send(message: unknown): Promise<boolean> {
    // Later messages must not arrive without this one.
    if (!this.write(encodeFrame([UNANSWERED, message]))) this.socket?.destroy();
    if (this.socket && !this.socket.destroyed && !this.socket.writableNeedDrain) return true;
    return new Promise((resolve) => this.senders.push(resolve));
  }

  private write(frame: Buffer): boolean {
    const { socket } = this;
    if ((socket?.writableLength ?? this.earlyBytes) > LIMITS.linkBacklogBytes) return false;
    if (socket) {
      writeSoon(socket, frame);
    } else {
      this.early.push(frame);
      this.earlyBytes += frame.length;
    }
    return true;
  }

  private open(socket: Socket): void {
    this.socket = socket;
    socket.on('close', () => this.fail(socket.errored?.message ?? 'the connection was closed'));
    socket.on('drain', () => this.wakeSenders());
    readFrames(socket, ([id, outcome]) => this.calls.get(id)?.resolve(outcome as Outcome));
    for (const frame of this.early.splice(0)) writeSoon(socket, frame);
    if (socket.destroyed || this.earlyBytes > LIMITS.linkBacklogBytes) this.fail('the connection was closed');
    else if (!socket.writableNeedDrain) this.wakeSenders();
  }

  private fail(why: string): void {
    this.isBroken = true;
    this.early = [];
    this.socket?.destroy();
    for (const call of this.calls.values()) call.reject(this.error(why, this.socket !== undefined));
    this.wakeSenders();
  }

  private wakeSenders(): void {
    for (const resolve of this.senders.splice(0)) resolve(!this.isBroken);
  }

  private error(why: string, wasSent: boolean): LinkError {
    return new LinkError(`node ${this.nodeId}: ${why}`, wasSent);
  }
}

/** Frames of one tick leave in one system call. */
export function writeSoon(socket: Socket, frame: Buffer): void {
  if (socket.writableCorked === 0) {
    socket.cork();
    process.nextTick(() => socket.uncork());
  }
  socket.write(frame);
}
