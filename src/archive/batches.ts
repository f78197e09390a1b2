// A batch of a snapshot, as the bytes of one part: each key and value, after its length as a varint.

import { ByteReader, ByteWriter, spanOf } from '../base/bytes.ts';
import type { SnapshotBatch } from '../storage/contract.ts';

type Entries = SnapshotBatch['entries'];

export function encodeBatch(entries: Entries): Buffer {
  const fields = entries.flat();
  const writer = new ByteWriter(fields.reduce((total, { length }) => total + length + 8, 0));
  for (const { buffer, byteOffset, length } of fields) {
    writer.varint(length);
    writer.span(spanOf(Buffer.from(buffer, byteOffset, length)));
  }
  return writer.bytes.subarray(0, writer.end);
}

export function decodeBatch(bytes: Buffer): Entries {
  const reader = new ByteReader().open(spanOf(bytes));
  const field = (): Buffer => {
    const length = reader.varint();
    reader.at += length;
    return bytes.subarray(reader.at - length, reader.at);
  };
  const entries: [Buffer, Buffer][] = [];
  while (reader.at < reader.end) entries.push([field(), field()]);
  return entries;
}
