// Fills an empty inverted index with blocks, at two or three bytes for each term of each row.
// Rows come in the order of their keys, so each term's list grows at its end and nothing has to be sorted.

import { ByteWriter, type Span } from '../../base/bytes.ts';
import { isPause, type Pause, sliceOver, type Task } from '../../base/task.ts';
import type { Table } from '../../sql/schema/objects.ts';
import type { Row } from '../../sql/types/type.ts';
import { NO_KEY } from '../collections/postings.ts';
import { Reservation } from '../collections/reservation.ts';
import type { WriteFrame } from '../frame.ts';
import { tableKeyParts, writeKey } from '../rows/key-codec.ts';
import { Form, writeDifference } from '../rows/term-codec.ts';
import type { TermWriter } from './term-writer.ts';

/** Takes an entry in. It may give a task, which is run before the next. */
export type EntrySink = (key: Span, value: Span) => Task | undefined;

const ROWS_PER_BLOCK = 128;
const BLOCK_BYTES = 1024;
/** Growing a larger Map would take too long for one slice. */
const MOST_HELD_TERMS = 2 ** 17;
const MOST_HELD_BYTES = 48 * 1024 * 1024;
const RESERVED_AT_ONCE_BYTES = 64 * 1024;
const TERM_BYTES = 160;
const POSTING_BYTES = 12;

export function* buildTerms(
  frame: WriteFrame,
  writer: TermWriter,
  table: Table,
  rows: Iterable<Row | Pause>,
  sink: EntrySink,
): Task {
  const keyParts = tableKeyParts(table, frame.names.schema);
  const writeRowKey = (row: Row, out: ByteWriter): void => writeKey(keyParts, table.key, row, out);
  const memory = new Reservation(frame.memory);
  const lists = new HeldLists(writer, sink);
  try {
    for (const row of rows) {
      if (isPause(row)) {
        yield row;
        continue;
      }
      let number = -1;
      for (let place = 0; place < writer.parts.length; place++) {
        for (const term of yield* writer.termsOf(frame, row, place)) {
          if (lists.heldBytes >= memory.heldBytes) {
            const mayGrow = lists.heldBytes < MOST_HELD_BYTES && lists.termCount < MOST_HELD_TERMS;
            if (memory.heldBytes === 0) memory.reserve(RESERVED_AT_ONCE_BYTES);
            else if (!mayGrow || !memory.tryReserve(RESERVED_AT_ONCE_BYTES)) {
              yield* lists.storeAll();
              memory.releaseAll();
              number = -1;
            }
          }
          if (number < 0) number = lists.addRow(row, writeRowKey);
          const full = lists.add(place, term, number);
          if (full) yield* lists.store(place, term, full);
          if (sliceOver(2)) yield;
        }
      }
    }
    yield* lists.storeAll();
  } finally {
    memory.releaseAll();
  }
}

/** The ends of the terms' lists, which are in no block yet. They hold numbers, which stand for the keys of rows. */
class HeldLists {
  heldBytes = 0;
  termCount = 0;
  private readonly lists: Map<string, number[]>[];
  private keys = new ByteWriter();
  private keyEnds = [0];
  private readonly block = new ByteWriter();

  constructor(
    private readonly writer: TermWriter,
    private readonly sink: EntrySink,
  ) {
    this.lists = writer.parts.map(() => new Map());
  }

  addRow(row: Row, writeRowKey: (row: Row, out: ByteWriter) => void): number {
    const start = this.keys.end;
    writeRowKey(row, this.keys);
    this.heldBytes += POSTING_BYTES + 2 * (this.keys.end - start);
    return this.keyEnds.push(this.keys.end) - 1;
  }

  /** Gives the term's list if it is time to store it. */
  add(place: number, term: string, number: number): number[] | undefined {
    this.heldBytes += POSTING_BYTES;
    const list = this.lists[place].get(term);
    if (list) return list.push(number) >= ROWS_PER_BLOCK ? list : undefined;
    // A slice of a string would keep the whole of its document alive.
    this.lists[place].set(Buffer.from(term).toString(), [number]);
    this.heldBytes += TERM_BYTES + term.length;
    this.termCount++;
    return undefined;
  }

  *store(place: number, term: string, list: number[]): Task {
    const { block, keyEnds, keys } = this;
    let previous = NO_KEY;
    for (let i = 0; i < list.length; i++) {
      const key = { bytes: keys.bytes, start: keyEnds[list[i] - 1], end: keyEnds[list[i]] };
      writeDifference(previous, key, block);
      previous = key;
      if (block.end < BLOCK_BYTES && i < list.length - 1) continue;
      const rest = this.sink(this.writer.keyOf(place, term, key, Form.block), block);
      if (rest) yield* rest;
      if (sliceOver(10 + (block.end >> 2))) yield;
      block.reset();
      previous = NO_KEY;
    }
    this.heldBytes -= POSTING_BYTES * list.length;
    list.length = 0;
  }

  *storeAll(): Task {
    for (const [place, lists] of this.lists.entries()) {
      for (const [term, list] of lists) {
        yield* this.store(place, term, list);
        if (sliceOver()) yield;
      }
      lists.clear();
    }
    this.keys = new ByteWriter();
    this.keyEnds = [0];
    this.heldBytes = 0;
    this.termCount = 0;
  }
}
