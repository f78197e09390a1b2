// The durable root: what a checkpoint leaves for recovery to start from. Numbers are varints, lists start with
// their length, and the order of the fields is that of `encodeManifest`.

import { ByteReader, ByteWriter, spanOf } from '../../base/bytes.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { Counters } from '../counters.ts';
import { CHECKPOINT_KEY, sealed } from '../disk/entries.ts';
import { Directory } from '../tree/directory.ts';
import { type Orphans, Version } from '../tree/versions.ts';
import type { LogStart } from './slots.ts';
import { Timeline } from './timeline.ts';

export interface Manifest {
  readonly timeline: Timeline;
  readonly version: Version;
  readonly counters: Counters;
  readonly orphans: Orphans;
  /** Their `loggedBytes` count from this checkpoint, so none is above 0. */
  readonly slots: ReadonlyMap<string, LogStart>;
}

export function emptyManifest(): Manifest {
  const version = new Version(0, Directory.EMPTY, 1);
  return {
    timeline: new Timeline(0),
    version,
    counters: new Counters(),
    orphans: { pages: [], subtrees: [] },
    slots: new Map(),
  };
}

export function* encodeManifest({ timeline, version, counters, orphans, slots }: Manifest): Task<Buffer> {
  const writer = new ByteWriter(1024);
  const trees = version.directory.all();
  for (const number of [version.position, version.nextPageId, version.nextChunk]) writer.varint(number);
  timeline.encode(version.position, writer);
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
  for (const number of [version.timeMs, timeline.startMs, slots.size]) writer.varint(number);
  for (const [name, { position, nextChunk, loggedBytes }] of slots) {
    for (const number of [position, nextChunk, -loggedBytes, Buffer.byteLength(name)]) writer.varint(number);
    writer.utf8(name);
  }
  writer.int32(0);
  return sealed(CHECKPOINT_KEY, writer.bytes.subarray(0, writer.end));
}

export function* decodeManifest(bytes: Buffer): Task<Manifest> {
  const reader = new ByteReader().open(spanOf(bytes));
  const numbers = (count: number): number[] => Array.from({ length: count }, () => reader.varint());
  const [position, nextPageId, nextChunk] = numbers(3);
  const timeline = new Timeline(position).decode(reader);
  // When a tree was emptied is not stored, so its stamp is the latest that it can be.
  const emptied = { id: 0, resident: false, rootId: 0, firstPageId: 0, entries: 0, pages: 0, stamp: position };
  let directory = Directory.EMPTY.with(emptied);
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
  // One of format 1 ends here. Its commits have no times, so its history starts now.
  const [timeMs, startMs, slotCount] = reader.at < reader.end ? numbers(3) : [0, Date.now(), 0];
  version.timeMs = timeMs;
  timeline.startMs = startMs;
  const slots = new Map<string, LogStart>();
  for (let left = slotCount; left > 0; left--) {
    const [position, nextChunk, heldBytes, nameBytes] = numbers(4);
    slots.set(reader.utf8(nameBytes), { position, nextChunk, loggedBytes: -heldBytes });
  }
  return { timeline, version, counters, orphans: { pages, subtrees }, slots };
}
