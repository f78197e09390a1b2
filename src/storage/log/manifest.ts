// The durable root: what a checkpoint leaves for recovery to start from. Numbers are varints, lists start with
// their length, and the order of the fields is that of `encodeManifest`.

import { ByteReader, ByteWriter, spanOf } from '../../base/bytes.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { Counters } from '../counters.ts';
import { CHECKPOINT_KEY, sealed } from '../disk.ts';
import { Directory } from '../tree/directory.ts';
import { type Orphans, Version } from '../tree/versions.ts';

export interface Manifest {
  readonly epoch: number;
  readonly version: Version;
  readonly counters: Counters;
  readonly orphans: Orphans;
}

export function emptyManifest(): Manifest {
  const version = new Version(0, Directory.EMPTY, 1);
  return { epoch: 0, version, counters: new Counters(), orphans: { pages: [], subtrees: [] } };
}

export function* encodeManifest({ epoch, version, counters, orphans }: Manifest): Task<Buffer> {
  const writer = new ByteWriter(1024);
  const trees = version.directory.all();
  for (const number of [epoch, version.position, version.nextPageId, version.nextChunk]) writer.varint(number);
  writer.varint(trees.length);
  for (const { id, resident, rootId, entries, pages, stamp } of trees) {
    for (const number of [id, Number(resident), rootId, entries, pages, stamp]) writer.varint(number);
    if (sliceOver(2)) yield;
  }
  writer.varint(counters.values.size);
  for (const id of counters.values.keys()) counters.encode(id, writer);
  for (const ids of [orphans.pages, orphans.subtrees]) {
    writer.varint(ids.length);
    for (const id of ids) {
      writer.varint(id);
      if (sliceOver()) yield;
    }
  }
  writer.int32(0);
  return sealed(CHECKPOINT_KEY, writer.bytes.subarray(0, writer.end));
}

export function* decodeManifest(bytes: Buffer): Task<Manifest> {
  const reader = new ByteReader().open(spanOf(bytes));
  const numbers = (count: number): number[] => Array.from({ length: count }, () => reader.varint());
  const [epoch, position, nextPageId, nextChunk] = numbers(4);
  let directory = Directory.EMPTY;
  for (let left = reader.varint(); left > 0; left--) {
    const [id, resident, rootId, entries, pages, stamp] = numbers(6);
    directory = directory.with({ id, resident: resident === 1, rootId, firstPageId: 0, entries, pages, stamp });
    if (sliceOver(16)) yield;
  }
  const counters = new Counters();
  for (let left = reader.varint(); left > 0; left--) counters.decode(reader);
  // Recovery hands out the ids from `nextPageId` afresh, and sweeps the old pages that had them.
  const pages = numbers(reader.varint()).filter((id) => id < nextPageId);
  const subtrees = numbers(reader.varint());
  const version = new Version(position, directory, nextPageId);
  version.nextChunk = nextChunk;
  return { epoch, version, counters, orphans: { pages, subtrees } };
}
