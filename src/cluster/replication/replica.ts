// A copy as a replica in one epoch.
// 1. It takes a stream only from the primary of that epoch, and reports nothing once it has ended.
// 2. One task stores what arrives, in order, and another applies it, so a commit never waits for applying.
// 3. What it holds in memory is within the primary's window.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { CopyLog, Mark, Seed } from '../../storage/contract.ts';
import { bytesOf, type PrimaryMessage, type ReplicaMessage, type Shipment, type Situation } from './contract.ts';
import { Role } from './role.ts';

/** After this long without its next batch, a snapshot is let go. */
const SEED_PATIENCE_MS = 30_000;

type SnapshotShipment = Extract<Shipment, { kind: 'snapshot' }>;

interface Stream {
  readonly helloId: string;
  readonly token: string;
  isWelcomed: boolean;
  readonly inbox: Shipment[];
  receivedBytes: number;
  storedBytes: number;
}

export class Replica extends Role {
  readonly term = this.situation.placement;
  private stream: Stream | undefined = undefined;
  private isStoring = false;
  private isApplying = false;
  /** Set when applying has failed, until the store has been closed. */
  private isBroken = false;
  /** Set once the primary has found this log to be a prefix of its own. */
  private isConfirmed = false;
  private steps = 0;

  /** Whether what it has published is known to be part of the primary's history. */
  get isFollowing(): boolean {
    return !this.hasEnded && !this.isBroken && this.isConfirmed;
  }

  observe(situation: Situation): void {
    this.situation = situation;
    const { epoch, primary } = situation.placement;
    if (epoch !== this.term.epoch || primary !== this.term.primary) this.end();
  }

  end(): void {
    this.hasEnded = true;
    this.stream = undefined;
    this.signal.notify();
  }

  receive(message: PrimaryMessage): void {
    const { stream } = this;
    if (message.kind === 'hello') {
      // A repeated hello means that the welcome was lost or is late. Only the first to arrive is heeded.
      if (stream?.helloId === message.id) stream.isWelcomed = false;
      else {
        const token = this.host.uniqueId();
        this.stream = { helloId: message.id, token, isWelcomed: false, inbox: [], receivedBytes: 0, storedBytes: 0 };
      }
    } else if (message.token !== stream?.token || message.offset !== stream.receivedBytes) {
      this.send({ kind: 'lost', token: message.token });
      return;
    } else {
      stream.receivedBytes += bytesOf(message);
      stream.inbox.push(message);
    }
    if (this.isStoring) this.signal.notify();
    else this.startStoring();
  }

  private startStoring(): void {
    this.isStoring = true;
    this.spawn(this.store());
  }

  private *store(): Task {
    for (;;) {
      const { stream } = this;
      try {
        if (this.isBroken) yield* this.reset();
        else if (stream && !stream.isWelcomed) yield* this.welcome(stream);
        else if (stream?.inbox[0]?.kind === 'snapshot') yield* this.rebuild(stream);
        else if (stream?.inbox.length) yield* this.append(stream);
        else break;
      } catch (error) {
        this.host.report('the replica could not store what it was sent', error);
        if (stream) this.lose(stream, SqlError.from(error).message);
      }
    }
    this.isStoring = false;
  }

  private *welcome(stream: Stream): Task {
    let tail: Mark | undefined;
    try {
      tail = (yield* this.openLog()).tail;
    } catch (error) {
      if (!(error instanceof SqlError && error.code === SqlState.dataCorrupted)) throw error;
    }
    stream.isWelcomed = true;
    this.send({ kind: 'welcome', id: stream.helloId, token: stream.token, tail });
  }

  private *append(stream: Stream): Task {
    const log = yield* this.openLog();
    while (this.isApplying && log.isBacklogged) yield this.signal.wait();
    if (stream !== this.stream) return;
    const end = stream.inbox.findIndex(({ kind }) => kind !== 'chunks');
    const shipments = stream.inbox.splice(0, end < 0 ? stream.inbox.length : end);
    const chunks = shipments.flatMap((shipment) => (shipment.kind === 'chunks' ? shipment.chunks : []));
    if (chunks.length > 0) {
      if (!(yield* log.append(chunks))) return this.lose(stream);
      for (const { length } of chunks) stream.storedBytes += length;
      this.steps++;
    }
    this.isConfirmed = true;
    this.reportProgress(log);
    if (this.isApplying || log.unappliedBytes === 0) return;
    this.isApplying = true;
    this.spawn(this.apply(log));
  }

  private *apply(log: CopyLog): Task {
    try {
      while (!this.hasEnded && log.unappliedBytes > 0) {
        yield* log.applySome();
        this.steps++;
        this.reportProgress(log);
        this.signal.notify();
      }
    } catch (error) {
      this.host.report('the replica could not apply its log', error);
      this.isBroken = true;
      if (this.stream) this.lose(this.stream);
      if (!this.isStoring) this.startStoring();
    }
    this.isApplying = false;
    this.signal.notify();
  }

  /** Opening it again replays the log, and shows whether the copy is damaged. */
  private *reset(): Task {
    this.isBroken = false;
    yield* this.host.closeLog();
  }

  private *rebuild(stream: Stream): Task {
    if (stream.storedBytes > 0) {
      stream.inbox.length = 0;
      return this.acknowledge(stream, 0);
    }
    this.isConfirmed = false;
    const seed = yield* this.host.openSeed();
    let last: SnapshotShipment | undefined;
    try {
      last = yield* this.fill(seed, stream);
    } finally {
      yield* seed.close();
      // Remove an unfinished snapshot at once, since it may be what has filled the disk.
      if (!last) yield* this.host.discardSeed();
    }
    while (this.isApplying) yield this.signal.wait();
    if (!last || stream !== this.stream) return this.lose(stream);
    if (!last.isOldSpent) yield* this.host.displaceStore();
    yield* this.host.installSeed();
    this.acknowledge(stream, bytesOf(last));
  }

  /** Gives the last batch, which is acknowledged only once the seed is in place. */
  private *fill(seed: Seed, stream: Stream): Task<SnapshotShipment | undefined> {
    const { clock } = this.host;
    for (let heardAtMs = clock.nowMs(); stream === this.stream && clock.nowMs() - heardAtMs < SEED_PATIENCE_MS; ) {
      const shipment = stream.inbox.shift();
      if (!shipment) yield this.signal.wait();
      else if (shipment.kind === 'chunks' || !shipment.batch) this.acknowledge(stream, 0);
      else {
        yield* seed.add(shipment.batch);
        if (shipment.batch.isLast) return shipment;
        this.acknowledge(stream, bytesOf(shipment));
        heardAtMs = clock.nowMs();
      }
    }
    return undefined;
  }

  private acknowledge(stream: Stream, bytes: number): void {
    stream.storedBytes += bytes;
    if (bytes > 0) this.steps++;
    this.send({
      kind: 'progress',
      token: stream.token,
      offset: stream.storedBytes,
      stored: 0,
      applied: 0,
      steps: this.steps,
      hasRoom: true,
    });
  }

  private reportProgress({ tail, published, hasRoom }: CopyLog): void {
    const { stream, steps } = this;
    if (!stream?.isWelcomed) return;
    const { token, storedBytes: offset } = stream;
    this.send({ kind: 'progress', token, offset, stored: tail.position, applied: published, steps, hasRoom });
  }

  private lose(stream: Stream, failure?: string): void {
    if (stream === this.stream) this.stream = undefined;
    this.send({ kind: 'lost', token: stream.token, failure });
  }

  private send(message: ReplicaMessage): void {
    if (!this.hasEnded) this.host.send(this.term.primary, message);
  }
}
