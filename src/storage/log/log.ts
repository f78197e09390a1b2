// One store's commit log: numbered chunks, each holding the pieces that arrived during the previous one's write.
// 1. A version is published only after its last piece is synced, and in log order.
// 2. After a failed write nothing is appended until `repair` has made sure that the chunk is gone.

import { ByteWriter } from '../../base/bytes.ts';
import { SqlError } from '../../base/errors.ts';
import { awaited, type Task, Wait } from '../../base/task.ts';
import { chunkKey, type Disk, sealed } from '../disk.ts';
import type { Version, Versions } from '../tree/versions.ts';
import { encodePiece, PIECE_BYTES, type Piece } from './record.ts';

/** Pieces that are written, and so succeed or fail, together. */
export class Chunk {
  readonly writer = new ByteWriter(2048);
  state: 'open' | 'submitted' | 'synced' = 'open';
  failure: SqlError | undefined = undefined;
  /** The newest version whose record ends here. */
  version: Version | undefined = undefined;
  endsMidRecord = false;
  private readonly waits: Wait[] = [];

  /** Woken once the chunk is synced or has failed. */
  settled(): Wait {
    const wait = new Wait('commit');
    if (this.state === 'synced' || this.failure) wait.wake();
    else this.waits.push(wait);
    return wait;
  }

  settle(failure: SqlError | undefined): void {
    if (failure) this.failure = failure;
    else this.state = 'synced';
    for (const wait of this.waits) wait.wake();
  }
}

export class Log {
  failure: SqlError | undefined = undefined;
  private open: Chunk | undefined = undefined;
  private submitted: Chunk | undefined = undefined;

  constructor(
    private readonly disk: Disk,
    private readonly versions: Versions,
    private nextChunk: number,
  ) {}

  /** The last chunk that has yet to be synced. */
  get pending(): Chunk | undefined {
    return this.open ?? this.submitted;
  }

  /** Whether writers must let the disk catch up. */
  get isBacklogged(): boolean {
    return this.open !== undefined && this.open.writer.end >= PIECE_BYTES;
  }

  /** `version` comes with a record's last piece. The caller has checked `failure`. */
  append(piece: Piece, version: Version | undefined): Chunk {
    this.open ??= new Chunk();
    const chunk = this.open;
    encodePiece(piece, chunk.writer);
    chunk.version = version ?? chunk.version;
    chunk.endsMidRecord = !piece.isLast;
    if (!this.submitted) this.submit(chunk);
    return chunk;
  }

  /** No draft may be open, since it could rest on a version that is discarded here. */
  *repair(): Task {
    this.versions.discardUnpublished();
    yield* awaited(this.disk.write([{ type: 'del', key: chunkKey(this.nextChunk) }]), 'io');
    this.failure = undefined;
  }

  private submit(chunk: Chunk): void {
    const { writer } = chunk;
    const key = chunkKey(this.nextChunk);
    this.open = undefined;
    this.submitted = chunk;
    chunk.state = 'submitted';
    writer.int32(0);
    this.disk.put(key, sealed(key, writer.bytes.subarray(0, writer.end))).then(
      () => this.publish(chunk),
      (error: unknown) => this.fail(chunk, SqlError.from(error)),
    );
  }

  /** Synchronous replication's gate belongs before the versions are published here. */
  private publish(chunk: Chunk): void {
    const sequence = this.nextChunk++;
    this.submitted = undefined;
    if (this.open) this.submit(this.open);
    if (chunk.version) this.versions.publish(chunk.version, chunk.endsMidRecord ? sequence : sequence + 1);
    chunk.settle(undefined);
  }

  private fail(chunk: Chunk, failure: SqlError): void {
    const { open } = this;
    this.failure = failure;
    this.open = this.submitted = undefined;
    chunk.settle(failure);
    open?.settle(failure);
  }
}
