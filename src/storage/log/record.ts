// A commit's log record: its changes, in pieces of bounded size. A commit, recovery and a replica all change
// trees by applying pieces, so they cannot disagree.
//
//   piece:  flags u8, epoch, position, the time if it is the last, length, changes
//   change: a code u8, then its operands
//
// Numbers are varints, and byte strings start with their length.

import { ByteReader, ByteWriter, copyOf, type Span } from '../../base/bytes.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Tree, TreeId } from '../contract.ts';
import { type Counters, type CounterValue, decodeCounter } from '../counters.ts';
import { corrupted } from '../disk/faults.ts';
import { afterMiss, PageMiss } from '../pages/miss.ts';
import { PAGE_CAPACITY } from '../pages/page.ts';
import type { CommitDigest } from '../past.ts';
import type { Draft } from '../tree/draft.ts';
import { absentPages } from '../tree/look-ahead.ts';
import type { Upkeep } from './upkeep.ts';

export const PIECE_BYTES = 128 * 1024;
/** How much of a long value one change carries: a whole number of overflow pages. */
export const PART_BYTES = 8 * PAGE_CAPACITY;

const Flag = { first: 1, last: 2, timed: 4 } as const;
const Code = { diskTree: 1, memoryTree: 2, clear: 3, put: 4, delete: 5, part: 6, counter: 7 } as const;

/** One change to a tree, in the units of `sliceOver`. */
const CHANGE_UNITS = 12;
/** What replaying a change costs beyond its bytes. */
const CHANGE_BYTES = 64;
/** A change that misses has the pages of this many fetched with its own. */
const CHANGES_AHEAD = 128;

export interface Piece {
  readonly isFirst: boolean;
  readonly isLast: boolean;
  /** Which primary wrote it. */
  readonly epoch: number;
  readonly position: number;
  /** When the commit was logged, in Unix ms. Only its last piece has a time, and none of format 1 does: they have 0. */
  readonly timeMs: number;
  readonly changes: Span;
}

export function encodePiece(piece: Piece, writer: ByteWriter): void {
  writer.uint8((piece.isFirst ? Flag.first : 0) | (piece.isLast ? Flag.last : 0) | (piece.timeMs ? Flag.timed : 0));
  writer.varint(piece.epoch);
  writer.varint(piece.position);
  if (piece.timeMs) writer.varint(piece.timeMs);
  writeBytes(writer, piece.changes);
}

export function decodePiece(reader: ByteReader): Piece {
  const flags = reader.uint8();
  return {
    isFirst: (flags & Flag.first) !== 0,
    isLast: (flags & Flag.last) !== 0,
    epoch: reader.varint(),
    position: reader.varint(),
    timeMs: flags & Flag.timed ? reader.varint() : 0,
    changes: readBytes(reader),
  };
}

function writeBytes(writer: ByteWriter, span: Span): void {
  writer.varint(span.end - span.start);
  writer.span(span);
}

function readBytes(reader: ByteReader): Span {
  const length = reader.varint();
  reader.at += length;
  return { bytes: reader.bytes, start: reader.at - length, end: reader.at };
}

/** Gathers the changes of one piece. */
export class ChangeWriter extends ByteWriter {
  get isFull(): boolean {
    return this.end >= PIECE_BYTES;
  }

  /** The changes that follow, in later pieces too, are to this tree. */
  select(tree: Tree): void {
    this.uint8(tree.residence === 'memory' ? Code.memoryTree : Code.diskTree);
    this.varint(tree.id);
  }

  clear(): void {
    this.uint8(Code.clear);
  }

  /** A value too long for a leaf goes ahead in parts, and is empty here. */
  put(key: Span, value: Span): void {
    this.uint8(Code.put);
    writeBytes(this, key);
    writeBytes(this, value);
  }

  part(bytes: Span): void {
    this.uint8(Code.part);
    writeBytes(this, bytes);
  }

  delete(key: Span): void {
    this.uint8(Code.delete);
    writeBytes(this, key);
  }

  counter(counters: Counters, id: number): void {
    this.uint8(Code.counter);
    counters.encode(id, this);
  }
}

/** Applies a piece's changes, waiting whenever too many pages are dirty. Returns the cost of replaying them. */
export function* applyChanges(
  changes: Span,
  draft: Draft,
  counters: Counters,
  upkeep: Pick<Upkeep, 'relieveCache'>,
): Task<number> {
  const reader = new ByteReader().open(changes);
  let count = 0;
  for (; reader.at < reader.end; count++) {
    if (draft.pager.isCongested) yield* upkeep.relieveCache();
    const start = reader.at;
    try {
      applyChange(reader, draft, counters);
    } catch (error) {
      if (error instanceof PageMiss) {
        error.expect({
          ids: () =>
            absentPages(
              draft.pager,
              draft.tree.pages.rootId,
              keysAhead({ bytes: changes.bytes, start, end: changes.end }),
            ),
        });
      }
      yield* afterMiss(error, () => {
        reader.at = start;
        applyChange(reader, draft, counters);
      });
    }
    if (sliceOver(CHANGE_UNITS + ((reader.at - start) >> 8))) yield;
  }
  return changes.end - changes.start + count * CHANGE_BYTES;
}

/** The keys of the first few of these changes, as far as they are to one tree. */
function* keysAhead(changes: Span): Generator<Span, void, undefined> {
  const reader = new ByteReader().open(changes);
  for (let count = 0; count < CHANGES_AHEAD && reader.at < reader.end; count++) {
    const code = reader.uint8();
    if (code !== Code.put && code !== Code.delete) return;
    yield readBytes(reader);
    if (code === Code.put) readBytes(reader);
  }
}

/** Gathers what one commit does to one tree and to the counters, without applying it. */
export class ChangeDigest implements CommitDigest {
  readonly entries: CommitDigest['entries'][number][] = [];
  readonly counters = new Map<number, CounterValue>();
  private isSelected = false;
  private parts: Buffer[] = [];

  constructor(private readonly tree: TreeId) {}

  add(changes: Span): void {
    for (const reader = new ByteReader().open(changes); reader.at < reader.end; ) {
      const code = reader.uint8();
      if (code === Code.counter) this.counters.set(...decodeCounter(reader));
      else if (code === Code.diskTree || code === Code.memoryTree) this.isSelected = reader.varint() === this.tree;
      else if (code !== Code.clear) this.addChange(code, readBytes(reader), code === Code.put && readBytes(reader));
    }
  }

  private addChange(code: number, first: Span, value: Span | false): void {
    if (!this.isSelected) return;
    if (code === Code.part) this.parts.push(copyOf(first));
    else
      this.entries.push([copyOf(first), value ? Buffer.concat([...this.parts.splice(0), copyOf(value)]) : undefined]);
  }
}

function applyChange(reader: ByteReader, draft: Draft, counters: Counters): void {
  const code = reader.uint8();
  if (code === Code.put) draft.tree.put(readBytes(reader), readBytes(reader));
  else if (code === Code.delete) draft.tree.delete(readBytes(reader));
  else if (code === Code.diskTree || code === Code.memoryTree) draft.select(reader.varint(), code === Code.memoryTree);
  else if (code === Code.part) draft.tree.addPart(readBytes(reader));
  else if (code === Code.clear) draft.tree.clear();
  else if (code === Code.counter) counters.decode(reader);
  else throw corrupted(`the log has a change of unknown kind ${code}`);
}
