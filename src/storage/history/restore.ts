// Makes a store of its own out of a base and some of the log that followed it.
// 1. The log is applied as recovery applies it, and is not stored, so the folder is of no use until this has finished.
// 2. The new store has no slots and no history: its past starts now.

import { awaited, type Task } from '../../base/task.ts';
import type { Mark, StoreHost } from '../contract.ts';
import { Disk } from '../disk/disk.ts';
import { LAST_NUMBER } from '../disk/entries.ts';
import { loadManifest, Replay } from '../log/recovery.ts';
import { stateOf } from '../log/store-state.ts';
import { Upkeep } from '../log/upkeep.ts';
import type { PageCache } from '../pages/cache.ts';
import type { LogReader } from '../past.ts';

export interface Restoration {
  /** Is given the position of the base, and gives the log that follows it. */
  logAfter(position: number): LogReader | undefined;
  /** The first commit after this time ends the log. */
  readonly untilMs?: number;
}

/** For a second store that works at a database's expense, but has no replicas, quotas or history. */
export function sideHost(host: StoreHost): StoreHost {
  return {
    checkPages() {},
    checkTransactionBytes() {},
    runInBackground: (task) => host.runInBackground(task),
    read: (likelyBytes, start, bytesOf) => host.read(likelyBytes, start, bytesOf),
    chargeWrite: (bytes) => host.chargeWrite(bytes),
  };
}

/**
 * The folder holds the base: a checkpoint's files, a closed `Seed`, or nothing for a log that starts with commit 1.
 * Gives the last commit. It must not be cancelled, but the log's reader may throw.
 */
export function* restoreStore(
  directory: string,
  cache: PageCache,
  owner: StoreHost,
  { logAfter, untilMs }: Restoration,
): Task<Mark> {
  const host = sideHost(owner);
  const disk = yield* awaited(Disk.open(directory, host.chargeWrite), 'io');
  try {
    const manifest = yield* loadManifest(disk);
    const { position, nextPageId, nextChunk } = manifest.version;
    const log = logAfter(position);
    yield* awaited(disk.sweep(nextPageId, LAST_NUMBER), 'io');
    const state = stateOf(disk, cache, host, { ...manifest, slots: new Map() });
    const upkeep = new Upkeep(state, host, false);
    try {
      const replay = new Replay(state, upkeep);
      for (let pieces = log && (yield* log.next()); pieces; pieces = log && (yield* log.next())) {
        const isWithin = yield* replay.applyPieces(pieces, nextChunk, untilMs);
        replay.publish(nextChunk);
        cache.requestFlushes();
        if (!isWithin) break;
      }
      replay.abandon();
      state.timeline.startMs = Date.now();
      yield* upkeep.awaitCheckpoints(1);
      return state.timeline.tail;
    } finally {
      yield* upkeep.stop();
      yield* state.pager.close();
    }
  } finally {
    yield* awaited(disk.close(), 'io');
  }
}
