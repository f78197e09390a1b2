// Bringing a store back to its last synced commit.
// 1. A record whose last piece is missing was never acknowledged, and is left out.
// 2. Replay only adds pages, so a crash during it changes nothing.

import { ByteReader, spanOf } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { awaited, type Task } from '../../base/task.ts';
import type { Disk } from '../disk/disk.ts';
import { CHECKPOINT_KEY, CHECKSUM_BYTES, FORMAT_KEY, sealed } from '../disk/entries.ts';
import { corrupted } from '../disk/faults.ts';
import { Draft } from '../tree/draft.ts';
import { readChunks } from './chunks.ts';
import { decodeManifest, emptyManifest, encodeManifest, type Manifest } from './manifest.ts';
import { migrateStore } from './migrate-store-1.ts';
import { applyChanges, decodePiece, type Piece } from './record.ts';
import type { StoreState } from './store-state.ts';
import type { Upkeep } from './upkeep.ts';

const FORMAT_VERSION = 2;

/** Reads the durable root and removes what was written after it, or starts a new store. */
export function* loadManifest(disk: Disk): Task<Manifest> {
  const format = (yield* awaited(disk.read(FORMAT_KEY, 'the format version'), 'io'))?.readUInt32BE(0);
  if (format === undefined) return yield* create(disk);
  if (format !== FORMAT_VERSION && !(yield* migrateStore(disk, format, encodeFormat()))) {
    throw new SqlError(
      SqlState.objectNotInPrerequisiteState,
      `the database is stored in format ${format}, but this version of Stint reads format ${FORMAT_VERSION}`,
      { hint: 'Run the version of Stint that wrote it, or a later one.' },
    );
  }
  const bytes = yield* awaited(disk.read(CHECKPOINT_KEY, 'the manifest'), 'io');
  if (!bytes) throw corrupted('the manifest is missing');
  const manifest = yield* decodeManifest(bytes);
  const firstChunk = Math.min(...[manifest.version, ...manifest.slots.values()].map(({ nextChunk }) => nextChunk));
  yield* awaited(disk.sweep(manifest.version.nextPageId, firstChunk), 'io');
  return manifest;
}

function* create(disk: Disk): Task<Manifest> {
  if (!(yield* awaited(disk.isEmpty(), 'io'))) throw corrupted('the format version is missing');
  const manifest = emptyManifest();
  const written = disk.write([
    { type: 'put', key: FORMAT_KEY, value: encodeFormat() },
    { type: 'put', key: CHECKPOINT_KEY, value: yield* encodeManifest(manifest) },
  ]);
  yield* awaited(written, 'io');
  return manifest;
}

export function encodeFormat(): Buffer {
  const value = Buffer.alloc(4 + CHECKSUM_BYTES);
  value.writeUInt32BE(FORMAT_VERSION);
  return sealed(FORMAT_KEY, value);
}

/** Replays the log after the manifest. Records share a draft, which spares them from copying pages. */
export class Replay {
  private draft: Draft | undefined = undefined;
  /** Whether the draft holds the start of a record whose end has not been seen, and nothing else. */
  private isMidRecord = false;
  private position: number;
  private timeMs = 0;
  private replayBytes = 0;

  constructor(
    private readonly store: StoreState,
    private readonly upkeep: Upkeep,
  ) {
    this.position = store.versions.published.position;
  }

  /** Returns the number of the next chunk to write. */
  *run(): Task<number> {
    const { disk, versions } = this.store;
    const newest = (yield* awaited(disk.newestChunk(), 'io')) ?? -1;
    let sequence = versions.published.nextChunk;
    while (sequence <= newest) sequence += (yield* this.applyFrom(sequence, newest + 1)).length;
    this.publish(sequence);
    this.abandon();
    return sequence;
  }

  /** Applies the chunks from `first` and before `end`, or the first few of them, and gives those. */
  *applyFrom(first: number, end: number): Task<Buffer[]> {
    const chunks = yield* readChunks(this.store, first, end);
    for (const [index, chunk] of chunks.entries()) yield* this.applyPieces(chunk, first + index);
    return chunks;
  }

  /** False if it has stopped at a commit that is later than `untilMs`. */
  *applyPieces(pieces: Buffer, sequence: number, untilMs = Number.POSITIVE_INFINITY): Task<boolean> {
    for (const reader = new ByteReader().open(spanOf(pieces)); reader.at < reader.end; ) {
      const piece = decodePiece(reader);
      if (piece.timeMs > untilMs) return false;
      yield* this.apply(piece, sequence);
    }
    return true;
  }

  /** Publishes the whole records applied so far. */
  publish(nextChunk: number): void {
    if (!this.isMidRecord) this.closeDraft(nextChunk);
    this.upkeep.noteLogged(this.replayBytes);
    this.replayBytes = 0;
  }

  /** Drops what has not been published. */
  abandon(): void {
    this.draft?.abandon();
    this.draft = undefined;
    this.isMidRecord = false;
  }

  private *apply({ isFirst, isLast, epoch, position, timeMs, changes }: Piece, sequence: number): Task {
    const { pager, versions, counters, timeline } = this.store;
    if (position <= this.position) return;
    if (position !== this.position + 1 || !(isFirst || this.isMidRecord)) {
      throw corrupted(`the log lacks the start of commit ${this.position + 1}`);
    }
    if (isFirst && (this.isMidRecord || !isLast)) this.closeDraft(sequence);
    this.draft ??= new Draft(pager, versions);
    this.draft.position = position;
    const replayBytes = yield* applyChanges(changes, this.draft, counters, this.upkeep);
    this.replayBytes += replayBytes;
    this.isMidRecord = !isLast;
    if (!isLast) return;
    this.draft.finishTree();
    this.position = position;
    this.timeMs = timeMs;
    if (timeMs === 0) timeline.startMs = Date.now();
    timeline.extend(epoch, position);
  }

  private closeDraft(nextChunk: number): void {
    if (this.isMidRecord) this.abandon();
    else if (this.draft) this.store.versions.publish(this.draft.seal(this.timeMs), nextChunk);
    this.draft = undefined;
  }
}
