// A segment's file, and reading a log across segments and the store's own chunks.
//
//   block: length u32, CRC-32 of the pieces u32, pieces

import { type FileHandle, mkdir, open, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { ByteReader, spanOf } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { awaited, sliceOver, spend, type Task } from '../../base/task.ts';
import { ifMissing, syncFolders } from '../disk/folders.ts';
import type { StoreLog } from '../log/copy-log.ts';
import { decodePiece } from '../log/record.ts';
import type { StoreState } from '../log/store-state.ts';
import type { LogReader } from '../past.ts';
import { listHistory, type Segment, scratchPath, segmentName } from './files.ts';

const HEAD_BYTES = 8;
/** No block comes near this, so a greater length is damage. */
const LONGEST_BLOCK_BYTES = 64 * 2 ** 20;

export class HistoryGone extends SqlError {
  constructor() {
    super(SqlState.objectNotInPrerequisiteState, "that part of the database's history is no longer kept");
  }
}

/** It is no `StoreFault`, since the store itself is sound. */
export function damagedHistory(what: string): SqlError {
  const hint = 'A later moment may not need that file.';
  return new SqlError(SqlState.dataCorrupted, `the database's history is damaged: ${what}`, { hint });
}

export function framed(pieces: Buffer): Buffer {
  const block = Buffer.allocUnsafe(HEAD_BYTES + pieces.length);
  block.writeUInt32BE(pieces.length, 0);
  block.writeUInt32BE(crc32(pieces), 4);
  pieces.copy(block, HEAD_BYTES);
  spend(pieces.length >> 8);
  return block;
}

/** Fewer bytes at the file's end. Undefined if there is no such file. */
export async function readAt(path: string, offset: number, length: number): Promise<Buffer | undefined> {
  const file = await open(path, 'r').catch(ifMissing);
  if (!file) return undefined;
  const reading = file.read(Buffer.allocUnsafe(length), 0, length, offset);
  const { buffer, bytesRead } = await reading.finally(() => file.close());
  return buffer.subarray(0, bytesRead);
}

/** `admit` is told the size of each block and the total so far, and may throw to give up. */
export function* writeSegment(folder: string, log: PastLog, admit: (bytes: number, totalBytes: number) => void): Task {
  const [path, name] = [scratchPath(folder), segmentName(log.position, log.until)];
  const isNew = yield* awaited(mkdir(folder, { recursive: true }), 'io');
  const file: FileHandle = yield* awaited(open(path, 'wx'), 'io');
  try {
    let totalBytes = 0;
    for (let pieces = yield* log.next(); pieces; pieces = yield* log.next()) {
      totalBytes += pieces.length;
      admit(pieces.length, totalBytes);
      yield* awaited(file.appendFile(framed(pieces)), 'io');
    }
    yield* awaited(file.datasync(), 'io');
    yield* awaited(rename(path, join(folder, name)), 'io');
    yield* awaited(syncFolders(folder, isNew ? join(folder, '..') : folder), 'io');
  } finally {
    yield* awaited(Promise.all([file.close(), rm(path, { force: true })]), 'io');
  }
}

type Source =
  | { readonly kind: 'store'; chunk: number }
  | { readonly kind: 'segment'; readonly segment: Segment; offset: number; head: Buffer | undefined };

/** It may give the start of a commit twice, as the log itself does after a commit that was refused. */
export class PastLog implements LogReader {
  private source: Source | undefined = undefined;
  private segments: readonly Segment[] = [];

  /** `position` is that of the last whole commit that it has given. */
  constructor(
    private readonly store: StoreState,
    private readonly log: StoreLog,
    private readonly folder: string,
    public position: number,
    readonly until: number,
  ) {}

  *next(): Task<Buffer | undefined> {
    while (this.position < this.until) {
      this.source ??= yield* this.findSource();
      const wanted: Buffer[] = [];
      for (const pieces of yield* this.readSome(this.source)) {
        this.select(pieces, wanted);
        if (sliceOver(4 + (pieces.length >> 9))) yield;
      }
      if (wanted.length > 0) return Buffer.concat(wanted);
    }
    return undefined;
  }

  private *findSource(): Task<Source> {
    const { position } = this;
    const covers = ({ after, last }: Segment): boolean => after <= position && position < last;
    const chunk = yield* this.log.chunkAfter(position);
    if (chunk !== undefined) return { kind: 'store', chunk };
    if (!this.segments.some(covers)) this.segments = (yield* awaited(listHistory(this.folder), 'io')).segments;
    const segment = this.segments.findLast(covers);
    if (!segment) throw new HistoryGone();
    return { kind: 'segment', segment, offset: 0, head: undefined };
  }

  /** Gives nothing when another source must be found. */
  private *readSome(source: Source): Task<Buffer[]> {
    if (source.kind === 'segment') {
      if (this.position < source.segment.last) return [yield* this.readBlock(source)];
    } else {
      const chunks = yield* this.log.readKept(source.chunk, this.log.nextChunk);
      if (chunks?.length === 0) throw damagedHistory(`the log ends before commit ${this.until}`);
      source.chunk += chunks?.length ?? 0;
      if (chunks) return chunks;
    }
    this.source = undefined;
    return [];
  }

  /** Each read takes the head of the next block with it. */
  private *readBlock(source: Source & { kind: 'segment' }): Task<Buffer> {
    const { name } = source.segment;
    const head = source.head ?? (yield* this.readPart(name, 0, HEAD_BYTES));
    const length = head.length === HEAD_BYTES ? head.readUInt32BE(0) : 0;
    if (length === 0 || length > LONGEST_BLOCK_BYTES) throw damagedHistory(`${name} ends early`);
    const bytes = yield* this.readPart(name, source.offset + HEAD_BYTES, length + HEAD_BYTES);
    const pieces = bytes.subarray(0, length);
    spend(length >> 8);
    if (pieces.length < length || crc32(pieces) !== head.readUInt32BE(4))
      throw damagedHistory(`${name} has a wrong checksum`);
    source.offset += HEAD_BYTES + length;
    source.head = bytes.subarray(length);
    return pieces;
  }

  private *readPart(name: string, offset: number, length: number): Task<Buffer> {
    const start = (): Promise<Buffer | undefined> => readAt(join(this.folder, name), offset, length);
    const bytes = yield* this.store.host.read(length, start, (read) => read?.length ?? 0);
    if (!bytes) throw new HistoryGone();
    return bytes;
  }

  /** Positions never fall along a log, so the pieces that are wanted lie together. */
  private select(pieces: Buffer, wanted: Buffer[]): void {
    const reader = new ByteReader().open(spanOf(pieces));
    let start = 0;
    while (reader.at < reader.end && this.position < this.until) {
      const isLeading = reader.at === start;
      const { position, isLast } = decodePiece(reader);
      if (isLeading && position <= this.position) start = reader.at;
      else if (position !== this.position + 1) throw damagedHistory(`commit ${this.position + 1} is missing`);
      else if (isLast) this.position = position;
    }
    if (reader.at > start) wanted.push(pieces.subarray(start, reader.at));
  }
}
