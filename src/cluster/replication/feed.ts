// A primary's dealings with one other copy: finding where its log ends, rebuilding it, and sending it the log.
// 1. Only synced chunks are sent, so within an epoch a replica's log is a prefix of the primary's.
// 2. `stored` counts only commits that the copy is known to share with this log.
// 3. A copy is rebuilt only while no placement, present or proposed, lists it as in sync.
// 4. Nothing is sent once the copy has applied everything, or has been given up on and is not needed.

import { LIMITS } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import type { CopyLog, Mark } from '../../storage/contract.ts';
import { StoreFault } from '../../storage/disk/faults.ts';
import { bytesOf, type ReplicaMessage, type Shipment } from './contract.ts';
import { isForeign, isSpent } from './lineage.ts';
import type { Primary } from './primary.ts';
import { TICK_MS } from './role.ts';

const UNKNOWN = -1;
const REBUILDS_WITH_HISTORY = 3;
/** Before a copy that is needed is tried again. */
const RETRY_MS = 500;

interface Stream {
  readonly token: string;
  /** Where the copy's log ended when it answered. */
  readonly tail: Mark | undefined;
  /** The incarnation of its node when it was greeted. */
  readonly lease: number | undefined;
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
  /** Whether the primary has given up on this copy. It stays so until the coordinator mends it. */
  isOut: boolean;
  /** Whether the copy has been given up on, or has been tried again since and still lacks part of the log. */
  isLagging = false;
  /** Since it last had the whole log. */
  private rebuilds = 0;
  /** Whether it was given up on for not answering, and has not answered since. */
  isSilent = false;
  /** The incarnation of its node when its log was last found to be a prefix of this one. */
  lease: number | undefined = undefined;
  /** Whether its disk has room, if it has said so since it was asked. */
  hasRoom: boolean | undefined = undefined;
  private isRebuilt = false;
  private greetedLease: number | undefined = undefined;
  private retryAtMs = 0;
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
    return (
      !this.isOut && !this.isLagging && (this.isListed || this.stored >= (this.joinsAt ?? Number.POSITIVE_INFINITY))
    );
  }

  get isPresent(): boolean {
    return this.primary.situation.present.has(this.nodeId);
  }

  /** Whether it could be promoted. */
  get isStandby(): boolean {
    return !this.isRdonly && this.isListed;
  }

  /** Whether a commit can expect it to store one. */
  get isLive(): boolean {
    return !this.isOut && !this.isLagging && this.isStandby && this.isPresent;
  }

  private get currentLease(): number | undefined {
    return this.primary.situation.present.get(this.nodeId)?.incarnation;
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
    this.isOut = this.isLagging = false;
    this.stored = UNKNOWN;
    this.wake();
  }

  /** For a copy that has been given up on, and stays listed. */
  retry(): void {
    if (this.isRunning || !this.isPresent) return;
    this.isOut = false;
    this.wake();
  }

  askForRoom(): void {
    this.hasRoom = undefined;
    this.sentAtMs = Number.NEGATIVE_INFINITY;
    this.wake();
  }

  giveUp(cause?: string, error?: unknown): void {
    const { primary, nodeId } = this;
    if (cause && !this.isOut && !this.isLagging) {
      primary.host.report(`the copy on node ${nodeId} is out of sync: ${cause}`, error);
      if (this.isStandby) this.stored = Math.max(this.stored, primary.positionOwedBy(nodeId));
    }
    this.isOut = this.isLagging = true;
    this.retryAtMs = primary.host.clock.nowMs() + RETRY_MS;
    this.joinsAt = this.stream = undefined;
    this.helloId = '';
  }

  receive(message: ReplicaMessage): void {
    const { stream } = this;
    this.isSilent = false;
    if (message.kind === 'welcome') {
      if (message.id !== this.helloId) return;
      const { token, tail } = message;
      this.helloId = '';
      const lease = this.greetedLease;
      this.stream = { token, tail, lease, nextChunk: undefined, sentBytes: 0, storedBytes: 0, steps: 0 };
    } else if (message.token !== stream?.token) return;
    else if (message.kind === 'lost' && message.failure) this.giveUp(message.failure);
    else if (message.kind === 'lost') this.stream = undefined;
    else if (message.steps >= stream.steps) {
      if (message.steps > stream.steps) this.silentMs = 0;
      stream.steps = message.steps;
      stream.storedBytes = message.offset;
      this.hasRoom = message.hasRoom;
      if (stream.nextChunk !== undefined) this.advance(message.stored, message.applied);
    }
  }

  private advance(stored: number, applied: number): void {
    this.stored = this.keptAfter = stored;
    this.applied = applied;
    if (stored < this.primary.position) return;
    this.isLagging = false;
    this.rebuilds = 0;
  }

  private *run(): Task {
    try {
      const { host, signal } = this.primary;
      while (this.isLagging && !this.isOut && host.clock.nowMs() < this.retryAtMs) yield signal.wait();
      const log = yield* this.primary.reopenLog();
      while (!this.isOut && !this.isLevelWith(log)) yield* this.step(log);
    } catch (error) {
      if (error instanceof StoreFault) this.primary.handover.noteFault(error);
      this.giveUp('its log could not be sent', error);
    }
    this.isRunning = false;
    this.primary.review();
  }

  private isLevelWith({ nextChunk, tail }: CopyLog): boolean {
    const { stream } = this;
    if (stream?.nextChunk !== nextChunk || stream.storedBytes < stream.sentBytes) return false;
    if (this.hasRoom === undefined || stream.lease !== this.currentLease) return false;
    return this.applied === tail.position && (this.isListed || this.joinsAt !== undefined);
  }

  private *step(log: CopyLog): Task {
    const { stream } = this;
    if (!stream) yield* this.greet();
    else if (stream.nextChunk === undefined) yield* this.compare(log, stream);
    else if (this.isPresent && stream.lease !== this.currentLease) this.stream = undefined;
    else if (stream.nextChunk < log.nextChunk && hasRoom(stream)) yield* this.ship(log, stream, stream.nextChunk);
    else if (stream.nextChunk === log.nextChunk && !this.isListed && this.joinsAt === undefined) {
      this.joinsAt = log.tail.position;
      this.primary.review();
    } else yield* this.awaitProgress(stream);
  }

  private *greet(): Task {
    const { host } = this.primary;
    const isFirst = this.helloId === '';
    if (isFirst) [this.helloId, this.greetedLease] = [host.uniqueId(), this.currentLease];
    if (isFirst || this.isTimeToRepeat()) {
      const { epoch, version } = this.primary.situation.placement;
      this.sentAtMs = host.clock.nowMs();
      host.send(this.nodeId, { kind: 'hello', id: this.helloId, epoch, version });
    }
    yield* this.pause();
  }

  private *compare(log: CopyLog, stream: Stream): Task {
    const { primary, nodeId } = this;
    const { tail } = stream;
    const isDamaged = !this.isRebuilt && primary.situation.placement.lineage?.damaged?.includes(nodeId);
    const nextChunk = tail && !isDamaged ? yield* log.locate(tail) : undefined;
    if (stream !== this.stream) return;
    const { lineage } = primary.situation.placement;
    const owed = Math.max(this.stored, this.isStandby ? primary.positionOwedBy(nodeId) : 0);
    if (tail && nextChunk !== undefined && tail.position >= owed) {
      stream.nextChunk = nextChunk;
      this.lease = stream.lease;
      this.advance(tail.position, Math.min(this.applied, tail.position));
      this.send(stream, { kind: 'chunks', token: stream.token, offset: 0, chunks: [] });
      primary.review();
    } else if (tail && primary.proposer.isClaimed && isForeign(lineage, tail) && !log.holds(tail)) {
      this.giveUp();
      primary.meetRival(nodeId, tail);
    } else if (this.mayBeListed || this.joinsAt !== undefined) {
      this.giveUp('its log has diverged, is damaged or ends too early');
      this.keptAfter = Number.POSITIVE_INFINITY;
      this.stored = UNKNOWN;
    } else yield* this.rebuild(log, stream, tail !== undefined && (log.holds(tail) || isSpent(lineage, tail)));
  }

  private *rebuild(log: CopyLog, stream: Stream, isOldSpent: boolean): Task {
    // History makes a rebuild longer, and must not be what keeps a copy from ever catching up.
    const snapshot = log.snapshot(this.rebuilds++ < REBUILDS_WITH_HISTORY);
    this.primary.host.report(`rebuilding the copy on node ${this.nodeId} from a snapshot`);
    this.stored = this.applied = UNKNOWN;
    this.keptAfter = snapshot.mark.position;
    try {
      for (let isLast = false; stream === this.stream && !(isLast && stream.storedBytes === stream.sentBytes); ) {
        if (isLast || !hasRoom(stream)) yield* this.awaitProgress(stream);
        else {
          const batch = yield* snapshot.next();
          this.send(stream, { kind: 'snapshot', token: stream.token, offset: stream.sentBytes, batch, isOldSpent });
          isLast = batch.isLast;
        }
      }
    } finally {
      snapshot.release();
    }
    // Starting again at once would keep other databases from their turn at repair.
    if (stream !== this.stream) this.giveUp('its snapshot did not arrive whole');
    else this.isRebuilt = true;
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
    const { host, signal } = this.primary;
    if (!this.isPresent) return this.giveUp('its node has no lease');
    if (this.silentMs >= LIMITS.replicaSilenceMs) {
      this.isSilent = true;
      return this.giveUp('it has stopped making progress');
    }
    const startMs = host.clock.nowMs();
    yield signal.wait();
    // Count at most one tick: a longer gap means that this node stalled, not the replica.
    this.silentMs += Math.min(host.clock.nowMs() - startMs, TICK_MS);
  }
}

function hasRoom({ sentBytes, storedBytes }: Stream): boolean {
  return sentBytes - storedBytes < LIMITS.replicaWindowBytes;
}
