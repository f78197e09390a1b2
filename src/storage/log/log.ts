// One store's commit log: numbered chunks, each holding the pieces that arrived since the previous one's write began.
// 1. A version is published only after its last piece is synced, and in log order.
// 2. Behind a gate it also waits to be released. A synced chunk is never taken back, since a replica may have it.
// 3. After a failed write nothing is appended until `repair` has made sure that the chunk is gone.

import { ByteWriter } from '../../base/bytes.ts';
import { SqlError } from '../../base/errors.ts';
import { awaited, type Task, Wait } from '../../base/task.ts';
import type { StoreHost } from '../contract.ts';
import { type Change, SPARE_BYTES } from '../disk/disk.ts';
import { CHECKSUM_BYTES, chunkKey, sealed } from '../disk/entries.ts';
import type { Version } from '../tree/versions.ts';
import { encodePiece, PIECE_BYTES, type Piece } from './record.ts';
import type { StoreState } from './store-state.ts';
import { makeRoom } from './store-state.ts';
import type { Traffic } from './traffic.ts';

/** A replica that keeps up is sent its chunks from memory, which spares each commit a read. */
const RECENT_CHUNKS = 4;
const RECENT_CHUNK_BYTES = 16 * 1024;

/** Pieces that are written, and so succeed or fail, together. */
export class Chunk {
  readonly writer = new ByteWriter(2048);
  state: 'open' | 'submitted' | 'synced' | 'published' = 'open';
  sequence = 0;
  epoch = 0;
  /** What replaying the chunk costs, in bytes of log. */
  cost = 0;
  failure: SqlError | undefined = undefined;
  /** The newest version whose record ends here. */
  version: Version | undefined = undefined;
  endsMidRecord = false;
  pieces = 0;
  private readonly waits: Wait[] = [];
  private readonly syncWaits: Wait[] = [];

  /** Woken once the chunk is published or has failed. */
  settled(): Wait {
    const wait = new Wait(this.state === 'synced' ? 'replication' : 'commit');
    if (this.state === 'published' || this.failure) wait.wake();
    else this.waits.push(wait);
    return wait;
  }

  /** The same in two steps, so that the time at the gate is told apart from the disk's. */
  *untilSettled(): Task {
    if (this.state === 'open' || this.state === 'submitted') {
      const wait = this.settled();
      this.syncWaits.push(wait);
      yield wait;
    }
    if (this.state === 'synced') yield this.settled();
  }

  hold(): void {
    for (const wait of this.syncWaits) wait.wake();
  }

  settle(failure: SqlError | undefined): void {
    this.failure = failure;
    for (const wait of this.waits) wait.wake();
  }
}

export class Log {
  failure: SqlError | undefined = undefined;
  /** The position of the last commit whose locks were freed before it was published. */
  abandonedAt = 0;
  private open: Chunk | undefined = undefined;
  private submitted: Chunk | undefined = undefined;
  /** Synced, and waiting at the gate. */
  private readonly held: Chunk[] = [];
  /** The newest chunks that were synced here, by their numbers, if they are small. */
  private readonly recent = new Map<number, Buffer>();
  /** How many chunks the last write to disk had. */
  private chunksWritten = 1;
  /** Set while the open chunk could be written, but waits for more commits. */
  private stopWaiting: (() => void) | undefined = undefined;

  constructor(
    private readonly state: StoreState,
    private readonly host: StoreHost,
    private readonly traffic: Traffic,
    public nextChunk: number,
  ) {}

  /** The last chunk that has yet to be published. */
  get pending(): Chunk | undefined {
    return this.open ?? this.submitted ?? this.held.at(-1);
  }

  /** Whether writers must let the disk catch up. */
  get isBacklogged(): boolean {
    return this.open !== undefined && this.open.writer.end >= PIECE_BYTES;
  }

  /** This chunk and some after it, if it is still in memory. */
  recentFrom(sequence: number): Buffer[] | undefined {
    const chunks: Buffer[] = [];
    for (let chunk = this.recent.get(sequence); chunk; chunk = this.recent.get(sequence + chunks.length))
      chunks.push(chunk);
    return chunks.length > 0 ? chunks : undefined;
  }

  /** The epoch to write the next piece in. Throws if none may be written. */
  admit(): number {
    if (this.failure) throw this.failure;
    return this.host.gate?.admit() ?? 0;
  }

  /** `version` comes with a record's last piece. The caller has not paused since `admit`. */
  append(piece: Piece, cost: number, version: Version | undefined): Chunk {
    this.open ??= new Chunk();
    const chunk = this.open;
    encodePiece(piece, chunk.writer);
    chunk.cost += cost;
    chunk.epoch = piece.epoch;
    chunk.version = version ?? chunk.version;
    chunk.endsMidRecord = !piece.isLast;
    chunk.pieces++;
    if (!this.submitted) this.submitOrWait(chunk);
    return chunk;
  }

  /** No draft may be open, since it could rest on a version that is discarded here. */
  *repair(): Task {
    const lastHeld = this.held.at(-1);
    if (lastHeld) yield lastHeld.settled();
    // Those that remain were abandoned, and their versions are still to be published.
    if (this.held.length > 0) throw this.failure;
    this.state.versions.discardUnpublished();
    const keys = Array.from({ length: this.chunksWritten }, (_, index) => chunkKey(this.nextChunk + index));
    yield* awaited(this.state.disk.write(keys.map((key) => ({ type: 'del', key }))), 'io');
    this.failure = undefined;
  }

  release(position: number, failure: SqlError | undefined): void {
    const { held } = this;
    while (held.length > 0 && (held[0].version as Version).position <= position) {
      this.publish(held.shift() as Chunk, failure);
    }
  }

  abandon(failure: SqlError): void {
    for (const chunk of this.held) {
      this.abandonedAt = (chunk.version as Version).position;
      if (!chunk.failure) chunk.settle(failure);
    }
  }

  /** Writes chunks that a primary made. */
  *store(chunks: readonly Buffer[]): Task {
    const changes = chunks.map((pieces, index): Change => {
      const key = chunkKey(this.nextChunk + index);
      return { type: 'put', key, value: sealed(key, Buffer.concat([pieces], pieces.length + CHECKSUM_BYTES)) };
    });
    const neededBytes = chunks.reduce((bytes, { length }) => bytes + length, SPARE_BYTES.pages);
    yield* makeRoom(this.state, neededBytes);
    this.state.disk.requireRoom(neededBytes);
    this.chunksWritten = chunks.length;
    try {
      yield* awaited(this.state.disk.write(changes), 'io');
    } catch (error) {
      this.failure = SqlError.from(error);
      throw error;
    }
    this.nextChunk += chunks.length;
    if (chunks.length > 0) this.state.disk.noteDurable(this.nextChunk - 1);
  }

  private submitOrWait(chunk: Chunk): void {
    if (this.isBacklogged || !this.traffic.allowsMore(chunk.pieces)) this.submit(chunk);
    else this.stopWaiting ??= this.traffic.awaitLull(() => this.submit(chunk));
  }

  private submit(chunk: Chunk): void {
    this.stopWaiting?.();
    this.stopWaiting = undefined;
    const { writer } = chunk;
    const key = chunkKey(this.nextChunk);
    this.open = undefined;
    this.submitted = chunk;
    chunk.state = 'submitted';
    writer.int32(0);
    this.chunksWritten = 1;
    this.state.disk.put(key, sealed(key, writer.bytes.subarray(0, writer.end))).then(
      () => this.synced(chunk),
      (error: unknown) => this.fail(chunk, SqlError.from(error)),
    );
  }

  private synced(chunk: Chunk): void {
    const { gate } = this.host;
    chunk.state = 'synced';
    chunk.sequence = this.nextChunk++;
    this.state.disk.noteDurable(chunk.sequence);
    if (gate) this.remember(chunk);
    this.submitted = undefined;
    if (this.open) this.submitOrWait(this.open);
    if (chunk.version) this.state.timeline.extend(chunk.epoch, chunk.version.position);
    if (gate && chunk.version) this.held.push(chunk);
    else this.publish(chunk, undefined);
    gate?.logged(chunk.cost);
    if (this.held.at(-1) === chunk) chunk.hold();
  }

  private remember({ sequence, writer }: Chunk): void {
    for (const old of this.recent.keys()) if (old <= sequence - RECENT_CHUNKS) this.recent.delete(old);
    if (writer.end <= RECENT_CHUNK_BYTES)
      this.recent.set(sequence, writer.bytes.subarray(0, writer.end - CHECKSUM_BYTES));
  }

  private publish(chunk: Chunk, failure: SqlError | undefined): void {
    const { version, sequence, endsMidRecord } = chunk;
    if (version) this.state.versions.publish(version, endsMidRecord ? sequence : sequence + 1);
    chunk.state = 'published';
    chunk.settle(failure);
  }

  private fail(chunk: Chunk, failure: SqlError): void {
    const { open } = this;
    this.failure = failure;
    this.open = this.submitted = undefined;
    chunk.settle(failure);
    open?.settle(failure);
  }
}
