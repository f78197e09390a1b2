// A primary's dealings with one other copy: finding where its log ends, rebuilding it, and sending it the log.
// 1. Only synced chunks are sent, so within an epoch a replica's log is a prefix of the primary's.
// 2. `stored` counts only commits that the copy is known to share with this log.
// 3. A copy is rebuilt only while no placement, present or proposed, lists it as in sync.
// 4. Nothing is sent once the copy has applied everything, or has been given up on.

import { LIMITS } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import type { CopyLog, Mark } from '../../storage/contract.ts';
import { bytesOf, type ReplicaMessage, type Shipment } from './contract.ts';
import type { Primary } from './primary.ts';
import { TICK_MS } from './role.ts';

const UNKNOWN = -1;

interface Stream {
  readonly token: string;
  /** Where the copy's log ended when it answered. */
  readonly tail: Mark | undefined;
  /** Set once its log is known to be a prefix of ours. */
  nextChunk: number | undefined;
  sentBytes: number;
  storedBytes: number;
  steps: number;
}

export class Feed {
  stored = UNKNOWN;
  applied = UNKNOWN;
  /** The copy may want the commits after this one. */
  keptAfter = 0;
  /** Set when a copy that is not listed has been sent everything. Commits then wait for it, and at this position it is listed. */
  joinsAt: number | undefined = undefined;
  /** The version of the placement that the latest proposal to list it would replace. */
  proposedAt = UNKNOWN;
  /** Given up on, until it is mended. */
  isOut: boolean;
  /** Whether its log was found to end later than the primary's. */
  isAhead = false;
  private isRunning = false;
  private stream: Stream | undefined = undefined;
  private helloId = '';
  /** Since the copy last got further. */
  private silentMs = 0;
  private sentAtMs = 0;

  constructor(
    private readonly primary: Primary,
    readonly nodeId: string,
    readonly isRdonly: boolean,
  ) {
    this.isOut = !this.isListed;
  }

  get isListed(): boolean {
    return this.primary.situation.placement.inSync.includes(this.nodeId);
  }

  /** Whether it could be promoted, now or by a proposal that is under way. */
  get mayBeListed(): boolean {
    return this.isListed || this.proposedAt === this.primary.situation.placement.version;
  }

  get deservesListing(): boolean {
    return !this.isOut && (this.isListed || this.stored >= (this.joinsAt ?? Number.POSITIVE_INFINITY));
  }

  get isPresent(): boolean {
    return this.primary.situation.present.has(this.nodeId);
  }

  /** There may be something to send. */
  wake(): void {
    if (this.isRunning || this.isOut) return;
    this.isRunning = true;
    this.silentMs = 0;
    this.primary.spawn(this.run());
  }

  mend(): void {
    if (!this.isOut || this.isRunning || this.mayBeListed || !this.isPresent) return;
    this.isOut = false;
    this.stored = UNKNOWN;
    this.wake();
  }

  giveUp(cause?: string, error?: unknown): void {
    if (cause && !this.isOut)
      this.primary.host.report(`the copy on node ${this.nodeId} is out of sync: ${cause}`, error);
    this.isOut = true;
    this.joinsAt = this.stream = undefined;
    this.helloId = '';
  }

  receive(message: ReplicaMessage): void {
    const { stream } = this;
    if (message.kind === 'welcome') {
      if (message.id !== this.helloId) return;
      const { token, tail } = message;
      this.helloId = '';
      this.stream = { token, tail, nextChunk: undefined, sentBytes: 0, storedBytes: 0, steps: 0 };
    } else if (message.token !== stream?.token) return;
    else if (message.kind === 'lost' && message.failure) this.giveUp(message.failure);
    else if (message.kind === 'lost') this.stream = undefined;
    else if (message.steps >= stream.steps) {
      if (message.steps > stream.steps) this.silentMs = 0;
      stream.steps = message.steps;
      stream.storedBytes = message.offset;
      if (stream.nextChunk !== undefined) this.advance(message.stored, message.applied);
    }
  }

  private advance(stored: number, applied: number): void {
    this.stored = this.keptAfter = stored;
    this.applied = applied;
  }

  private *run(): Task {
    try {
      const log = yield* this.primary.openLog();
      while (!this.isOut && !this.isLevelWith(log)) yield* this.step(log);
    } catch (error) {
      this.giveUp('its log could not be sent', error);
    }
    this.isRunning = false;
    this.primary.review();
  }

  private isLevelWith({ nextChunk, tail }: CopyLog): boolean {
    const { stream } = this;
    if (stream?.nextChunk !== nextChunk || stream.storedBytes < stream.sentBytes) return false;
    return this.applied === tail.position && (this.isListed || this.joinsAt !== undefined);
  }

  private *step(log: CopyLog): Task {
    const { stream } = this;
    if (!stream) yield* this.greet();
    else if (stream.nextChunk === undefined) yield* this.compare(log, stream);
    else if (stream.nextChunk < log.nextChunk && hasRoom(stream)) yield* this.ship(log, stream, stream.nextChunk);
    else if (stream.nextChunk === log.nextChunk && !this.isListed && this.joinsAt === undefined) {
      this.joinsAt = log.tail.position;
      this.primary.review();
    } else yield* this.awaitProgress(stream);
  }

  private *greet(): Task {
    const { host } = this.primary;
    const isFirst = this.helloId === '';
    this.helloId ||= host.uniqueId();
    if (isFirst || this.isTimeToRepeat()) {
      const { epoch, version } = this.primary.situation.placement;
      this.sentAtMs = host.clock.nowMs();
      host.send(this.nodeId, { kind: 'hello', id: this.helloId, epoch, version });
    }
    yield* this.pause();
  }

  private *compare(log: CopyLog, stream: Stream): Task {
    const { tail } = stream;
    const nextChunk = tail && (yield* log.locate(tail));
    if (stream !== this.stream) return;
    if (tail && nextChunk !== undefined && tail.position >= this.stored) {
      stream.nextChunk = nextChunk;
      this.advance(tail.position, Math.min(this.applied, tail.position));
      this.send(stream, { kind: 'chunks', token: stream.token, offset: 0, chunks: [] });
      this.primary.review();
    } else if (this.mayBeListed || this.joinsAt !== undefined) {
      this.keptAfter = Number.POSITIVE_INFINITY;
      this.isAhead = tail !== undefined && (tail.epoch - log.tail.epoch || tail.position - log.tail.position) > 0;
      if (!this.isAhead) return this.giveUp('its log has diverged, is damaged or ends too early');
      this.primary.host.report(`the copy on node ${this.nodeId} has commits that the primary lacks`);
      this.giveUp();
    } else yield* this.rebuild(log, stream);
  }

  private *rebuild(log: CopyLog, stream: Stream): Task {
    const snapshot = log.snapshot();
    this.primary.host.report(`rebuilding the copy on node ${this.nodeId} from a snapshot`);
    this.stored = this.applied = UNKNOWN;
    this.keptAfter = snapshot.mark.position;
    try {
      for (let isLast = false; stream === this.stream && !(isLast && stream.storedBytes === stream.sentBytes); ) {
        if (isLast || !hasRoom(stream)) yield* this.awaitProgress(stream);
        else {
          const batch = yield* snapshot.next();
          this.send(stream, { kind: 'snapshot', token: stream.token, offset: stream.sentBytes, batch });
          isLast = batch.isLast;
        }
      }
    } finally {
      snapshot.release();
    }
    // Starting again at once would keep other databases from their turn at repair.
    if (stream !== this.stream) this.giveUp('its snapshot did not arrive whole');
    this.stream = undefined;
  }

  private *ship(log: CopyLog, stream: Stream, from: number): Task {
    const chunks = yield* log.read(from);
    if (stream !== this.stream) return;
    if (!chunks) return this.giveUp('the log that it needs has been trimmed');
    stream.nextChunk = from + chunks.length;
    this.send(stream, { kind: 'chunks', token: stream.token, offset: stream.sentBytes, chunks });
  }

  /** An empty shipment draws an answer, which shows whether a message was lost either way. */
  private *awaitProgress(stream: Stream): Task {
    const { token, sentBytes: offset } = stream;
    const isRebuilding = stream.nextChunk === undefined;
    const probe: Shipment = isRebuilding
      ? { kind: 'snapshot', token, offset }
      : { kind: 'chunks', token, offset, chunks: [] };
    if (this.isTimeToRepeat()) this.send(stream, probe);
    yield* this.pause();
  }

  private isTimeToRepeat(): boolean {
    return this.primary.host.clock.nowMs() - this.sentAtMs >= TICK_MS;
  }

  private send(stream: Stream, shipment: Shipment): void {
    const { host } = this.primary;
    if (stream !== this.stream) return;
    stream.sentBytes += bytesOf(shipment);
    this.sentAtMs = host.clock.nowMs();
    host.send(this.nodeId, shipment);
  }

  private *pause(): Task {
    const { host, bell } = this.primary;
    if (!this.isPresent) return this.giveUp('its node has no lease');
    if (this.silentMs >= LIMITS.replicaSilenceMs) return this.giveUp('it has stopped making progress');
    const startMs = host.clock.nowMs();
    yield bell.wait();
    // Any more was this node's own delay.
    this.silentMs += Math.min(host.clock.nowMs() - startMs, TICK_MS);
  }
}

function hasRoom({ sentBytes, storedBytes }: Stream): boolean {
  return sentBytes - storedBytes < LIMITS.replicaWindowBytes;
}
