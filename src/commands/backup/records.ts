// A database's contents as a run of records: the entries of its trees, and its counters.
// A record is its kind (1 byte), an id (4), the lengths of its key (2) and value (4), its key and its value.

import { type ByteWriter, type Span, spanOf } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { narrow } from '../../sql/types/int8.ts';
import type { Transaction, Tree } from '../../storage/contract.ts';
import { withPages } from '../../storage/pages/miss.ts';

const Kind = { disk: 0, memory: 1, counter: 2 } as const;
const HEAD_BYTES = 11;
const NO_KEY = spanOf(Buffer.alloc(0));
const COUNTER_TEXT = /^-?\d{1,19}$/;

function writeRecord(out: ByteWriter, kind: number, id: number, key: Span, value: Span): void {
  out.uint8(kind);
  out.int32(id);
  out.int16(key.end - key.start);
  out.int32(value.end - value.start);
  out.span(key);
  out.span(value);
}

export function writeEntry(out: ByteWriter, { id, residence }: Tree, key: Span, value: Span): void {
  writeRecord(out, Kind[residence], id, key, value);
}

export function writeCounter(out: ByteWriter, id: number, value: number | bigint): void {
  writeRecord(out, Kind.counter, id, NO_KEY, spanOf(Buffer.from(String(value))));
}

/** Gives their number. The bytes are a client's. */
export function* applyRecords({ bytes, start, end }: Span, transaction: Transaction): Task<number> {
  let count = 0;
  for (let at = start; at < end; count++) {
    const keyAt = at + HEAD_BYTES;
    if (keyAt > end) throw malformed(at);
    const kind = bytes[at];
    const id = bytes.readUInt32BE(at + 1);
    const valueAt = keyAt + bytes.readUInt16BE(at + 5);
    const next = valueAt + bytes.readUInt32BE(at + 7);
    if (next > end || kind > Kind.counter) throw malformed(at);
    if (kind === Kind.counter) {
      const text = bytes.toString('latin1', valueAt, Math.min(next, valueAt + 21));
      if (!COUNTER_TEXT.test(text)) throw malformed(at);
      transaction.writeCounter(id, narrow(BigInt(text)));
    } else {
      const tree: Tree = { id, residence: kind === Kind.memory ? 'memory' : 'disk' };
      const key = { bytes, start: keyAt, end: valueAt };
      yield* withPages(() => transaction.put(tree, key, { bytes, start: valueAt, end: next }));
    }
    at = next;
    if (sliceOver(4)) yield;
  }
  return count;
}

function malformed(at: number): SqlError {
  return new SqlError(SqlState.badCopyFileFormat, `the record at byte ${at} of the data to restore is malformed`);
}

/** BACKUP DATABASE sends pieces. Each starts with the length of its body (4 bytes) and the percentage done (1). */
export const PIECE_HEAD_BYTES = 5;
