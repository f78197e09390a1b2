// Reads LevelDB's write-ahead files, since level passes over a file or a record that it cannot read.
// A file is a series of 32 kB blocks. A record is cut into fragments that stay within a block, and each has a header:
// a masked CRC-32C, a length and a kind. In a log, a record is one batch. The MANIFEST is framed in the same way.
// Each batch is synced before the next is written, so a crash can tear only the last one.

import { setImmediate as breathe } from 'node:timers/promises';
import crc32c from 'crc-32/crc32c.js';
import { ByteReader, spanOf } from '../../base/bytes.ts';

const BLOCK_BYTES = 32_768;
const SECTOR_BYTES = 512;
const HEADER_BYTES = 7;
const Kind = { whole: 1, first: 2, middle: 3, last: 4 } as const;
const CRC_MASK = 0xa282ead8;
/** A batch starts with its sequence number and its count of changes. */
const BATCH_HEADER_BYTES = 12;
const PUT = 1;
/** The tag of the field that a change to the MANIFEST starts with. */
const LOG_NUMBER = 2;
const DELETED_TABLE = 6;
const NEW_TABLE = 7;
/** By tag, the parts of each field of a change to the MANIFEST: `n` is a number, and `s` a string of bytes. */
const FIELD_PARTS = ['', 's', 'n', 'n', 'n', 'ns', 'nn', 'nnnss', '', 'n'];

export interface LogContents {
  readonly records: readonly Buffer[];
  /** The bytes that the whole records take. */
  readonly soundBytes: number;
  /** Whether the bytes after the whole records are damage, as opposed to a write that a crash tore. */
  readonly isDamaged: boolean;
}

export async function readRecords(file: Buffer): Promise<LogContents> {
  const records: Buffer[] = [];
  let fragments: Buffer[] = [];
  let soundBytes = 0;
  for (let at = 0; at < file.length; ) {
    const fragment = fragmentAt(file, at);
    if (!fragment || startsRecord(file, at) !== (fragments.length === 0)) {
      return { records, soundBytes, isDamaged: isWrittenInFull(file, at) || (await hasRecordAfter(file, at)) };
    }
    const kind = file[at + 6];
    fragments.push(fragment);
    at += HEADER_BYTES + fragment.length;
    if (kind === Kind.whole || kind === Kind.last) {
      records.push(kind === Kind.whole ? fragment : Buffer.concat(fragments));
      [fragments, soundBytes] = [[], at];
    }
    const left = (BLOCK_BYTES - (at % BLOCK_BYTES)) % BLOCK_BYTES;
    if (left >= HEADER_BYTES) continue;
    at += left;
    await breathe();
  }
  return { records, soundBytes, isDamaged: false };
}

/** The keys that a batch changes, in order. A deleted one has no value. */
export function* changesOf(batch: Buffer): Generator<[key: Buffer, value: Buffer | undefined]> {
  const reader = new ByteReader().open(spanOf(batch));
  const counted = (): Buffer => {
    const length = reader.varint();
    reader.at += length;
    return batch.subarray(reader.at - length, reader.at);
  };
  for (reader.at = BATCH_HEADER_BYTES; reader.at < reader.end; ) {
    const isPut = batch[reader.at++] === PUT;
    yield [counted(), isPut ? counted() : undefined];
  }
}

/** The logs with lower numbers are already in table files. */
export function firstLiveLog(manifest: readonly Buffer[]): number {
  const edit = manifest.findLast(([tag]) => tag === LOG_NUMBER);
  return edit ? new ByteReader().open(spanOf(edit.subarray(1))).varint() : 0;
}

/** The numbers of the table files that a MANIFEST lists. */
export function liveTables(manifest: readonly Buffer[]): Set<number> {
  const tables = new Set<number>();
  for (const edit of manifest) {
    // A change lists its deletions first, so a table that only moves to another level stays.
    for (const reader = new ByteReader().open(spanOf(edit)); reader.at < reader.end; ) {
      const tag = reader.varint();
      const [, number] = Array.from(FIELD_PARTS[tag], (part) => {
        const value = reader.varint();
        if (part === 's') reader.at += value;
        return value;
      });
      if (tag === DELETED_TABLE) tables.delete(number);
      if (tag === NEW_TABLE) tables.add(number);
    }
  }
  return tables;
}

function startsRecord(file: Buffer, at: number): boolean {
  return file[at + 6] === Kind.whole || file[at + 6] === Kind.first;
}

/** Undefined unless the header makes sense and the file has all that it announces. */
function fragmentEnd(file: Buffer, at: number): number | undefined {
  if (!(file[at + 6] >= Kind.whole && file[at + 6] <= Kind.last)) return undefined;
  const end = at + HEADER_BYTES + file.readUInt16LE(at + 4);
  return end <= Math.min(file.length, at - (at % BLOCK_BYTES) + BLOCK_BYTES) ? end : undefined;
}

function fragmentAt(file: Buffer, at: number): Buffer | undefined {
  const end = fragmentEnd(file, at);
  if (end === undefined) return undefined;
  const crc = crc32c.buf(file.subarray(at + 6, end));
  const masked = (((crc >>> 15) | (crc << 17)) + CRC_MASK) >>> 0;
  return masked === file.readUInt32LE(at) ? file.subarray(at + HEADER_BYTES, end) : undefined;
}

/** A write that a crash cut short either ends early, or has sectors that still read as zeros. */
function isWrittenInFull(file: Buffer, at: number): boolean {
  const end = fragmentEnd(file, at);
  if (end === undefined) return false;
  for (let sector = at - (at % SECTOR_BYTES); sector < end; sector += SECTOR_BYTES) {
    if (file.subarray(Math.max(at, sector), Math.min(end, sector + SECTOR_BYTES)).every((byte) => byte === 0))
      return false;
  }
  return true;
}

/** Tries every offset, since the damage may be in a length. */
async function hasRecordAfter(file: Buffer, damagedAt: number): Promise<boolean> {
  for (let at = damagedAt + 1; at < file.length; at++) {
    if (startsRecord(file, at) && fragmentAt(file, at)) return true;
    if (at % SECTOR_BYTES === 0) await breathe();
  }
  return false;
}
