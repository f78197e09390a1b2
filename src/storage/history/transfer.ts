// Sends a store's history with a snapshot, so that a copy which is rebuilt can restore all that its primary can.
// 1. It sends the oldest base and the log from there up to the snapshot, and no later commit.
// 2. A history that cannot be read is left out whole, and does not keep the copy from being made.

import { appendFile, mkdir, open, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { awaited, isPause, type Pause, type Task } from '../../base/task.ts';
import type { Seed, Snapshot, SnapshotBatch } from '../contract.ts';
import { Disk, SPARE_BYTES } from '../disk/disk.ts';
import { CHECKSUM_BYTES, sealed, verified } from '../disk/entries.ts';
import { corrupted } from '../disk/faults.ts';
import { syncFolders } from '../disk/folders.ts';
import { seedOf } from '../log/snapshot.ts';
import type { StoreState } from '../log/store-state.ts';
import { HISTORY_FOLDER, listHistory, namesIn, ORIGIN, segmentName, usablePart } from './files.ts';
import type { Past } from './past.ts';
import { framed, HistoryGone, readAt } from './segments.ts';

type Entry = SnapshotBatch['entries'][number];

/** Starts the key of an entry whose value is added to a file. The rest of the key is the file's path. */
const FILE_PREFIX = 'h';
/** As a path: all that has been sent is to be deleted. */
const WITHDRAWAL = '';
const PATH = /^(log-\d+-\d+|base-\d+-\d+\/(CURRENT|MANIFEST-\d+|\d+\.(log|ldb)))$/;
const PART_BYTES = 256 * 1024;
/** A longer sync could be taken for a replica that has gone silent. */
const SYNC_BYTES = 8 * 2 ** 20;

function entryOf(path: string, bytes: Buffer): Entry {
  const key = Buffer.from(FILE_PREFIX + path);
  // The first byte is there because a value must not be empty.
  return [key, sealed(key, Buffer.concat([Buffer.alloc(1), bytes], 1 + bytes.length + CHECKSUM_BYTES))];
}

export function withHistory(snapshot: Snapshot, past: Past, store: StoreState): Snapshot {
  const unpin = past.pin();
  const entries = historyEntries(past, store, snapshot.mark.position);
  let last: SnapshotBatch | undefined;
  let isReleased = false;
  const release = (): void => {
    if (!isReleased) snapshot.release();
    isReleased = true;
  };
  return {
    mark: snapshot.mark,
    *next() {
      last ??= yield* snapshot.next();
      if (!last.isLast) {
        const batch = last;
        last = undefined;
        return batch;
      }
      release();
      for (let step = entries.next(); !step.done; step = entries.next()) {
        if (isPause(step.value)) yield step.value;
        else return { entries: [step.value], isLast: false };
      }
      return last;
    },
    release() {
      release();
      unpin();
    },
  };
}

function* historyEntries(past: Past, store: StoreState, until: number): Generator<Entry | Pause, void, undefined> {
  const { folder } = past.keeper;
  function* send(path: string): Generator<Entry | Pause, void, undefined> {
    for (let offset = 0, length = PART_BYTES; length === PART_BYTES; offset += length) {
      const start = (): Promise<Buffer | undefined> => readAt(join(folder, path), offset, PART_BYTES);
      const bytes = yield* store.host.read(PART_BYTES, start, (read) => read?.length ?? 0);
      if (!bytes) throw new HistoryGone();
      ({ length } = bytes);
      yield entryOf(path, bytes);
    }
  }
  try {
    if (past.state.checkpoint.position < until) yield* past.keeper.beforeCheckpoint();
    const { bases, segments } = usablePart(yield* awaited(listHistory(folder), 'io'), past.state);
    const base = bases[0] ?? (past.state.logAfter === 0 ? ORIGIN : undefined);
    if (!base || base.position >= until) return;
    if (base !== ORIGIN) {
      const names = yield* awaited(namesIn(join(folder, base.name)), 'io');
      if (names.length === 0) throw new HistoryGone();
      for (const name of names) yield* send(`${base.name}/${name}`);
    }
    // The segments end where this store's do, so that the other copy can delete them as gradually.
    const ends = segments.map(({ last }) => last).filter((last) => last < until);
    let after = base.position;
    for (const last of [...ends, until]) {
      const log = past.read(after, last);
      for (let pieces = yield* log.next(); pieces; pieces = yield* log.next())
        yield entryOf(segmentName(after, last), framed(pieces));
      after = last;
    }
  } catch (error) {
    store.host.historyFailed?.(error);
    yield entryOf(WITHDRAWAL, Buffer.alloc(0));
  }
}

/** Starts a store from a snapshot, in a directory that does not exist yet. */
export async function openSeed(directory: string, chargeWrite: (bytes: number) => void): Promise<Seed> {
  const disk = await Disk.open(directory, chargeWrite);
  const pages = seedOf(disk);
  const folder = join(directory, HISTORY_FOLDER);
  let unsynced: string | undefined;
  let unsyncedBytes = 0;
  let isWithdrawn = false;
  const sync = async (): Promise<void> => {
    if (!unsynced) return;
    const file = await open(unsynced, 'r');
    await file.datasync().finally(() => file.close());
    await syncFolders(dirname(unsynced), directory);
    unsynced = undefined;
    unsyncedBytes = 0;
  };
  const receive = async ([key, value]: Buffer[]): Promise<void> => {
    const bytes = verified(key, value, 'a file of a snapshot').subarray(1);
    const name = key.toString('latin1', FILE_PREFIX.length);
    isWithdrawn ||= name === WITHDRAWAL || !disk.free.has(SPARE_BYTES.history);
    if (isWithdrawn) {
      unsynced = undefined;
      return rm(folder, { recursive: true, force: true });
    }
    if (!PATH.test(name)) throw corrupted('a snapshot has a file of unknown kind');
    const path = join(folder, name);
    if (path !== unsynced || unsyncedBytes >= SYNC_BYTES)
      await sync().then(() => mkdir(dirname(path), { recursive: true }));
    unsynced = path;
    unsyncedBytes += bytes.length;
    chargeWrite(bytes.length);
    await appendFile(path, bytes);
  };
  return {
    *add(batch): Task {
      const [first] = batch.entries;
      if (first?.[0][0] === FILE_PREFIX.charCodeAt(0)) {
        const parts = first.map(({ buffer, byteOffset, length }) => Buffer.from(buffer, byteOffset, length));
        return yield* awaited(receive(parts), 'io');
      }
      if (batch.isLast) yield* awaited(sync(), 'io');
      yield* pages.add(batch);
    },
    close: pages.close,
  };
}
