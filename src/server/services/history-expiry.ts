// Deletes what no open store would: dropped databases and the history of idle ones, when their time is up or the
// disk is low. It never opens a store. A store works out what it can restore from the files that it finds.

import { rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { LIMITS } from '../../base/limits.ts';
import { complete } from '../../base/task.ts';
import type { DatabaseRecord } from '../../catalog/databases.ts';
import { SPARE_BYTES } from '../../storage/disk/disk.ts';
import { ifMissing } from '../../storage/disk/folders.ts';
import { FreeSpace } from '../../storage/disk/free-space.ts';
import { WITNESS_FILE } from '../../storage/disk/witness.ts';
import { keptFrom, listHistory, namesIn, removeAllBut, SCRATCH_PREFIX } from '../../storage/history/files.ts';
import { optionsOf } from '../../tenant/database.ts';
import { folderBytes } from '../../tenant/folder-size.ts';
import { historyFolder } from '../../tenant/history.ts';
import { databaseDirectory } from '../../tenant/node.ts';
import { log } from '../reporting/log.ts';
import type { ServiceParts } from './parts.ts';
import { purge } from './recovery.ts';

const TICK_MS = 2000;
/** After finding no history to delete, it does not visit every database again for this long. */
const FRUITLESS_MS = 10_000;
/** The file that records a store's last write may lag it by this much. */
const WITNESS_LAG_MS = 2000;
const PURGED_AT_ONCE = 50;

export class HistoryExpiry {
  private readonly free: FreeSpace;
  private readonly inTurn = pLimit(1);
  private fruitlessAtMs = Number.NEGATIVE_INFINITY;
  private sweepAtMs = 0;

  constructor(private readonly parts: ServiceParts) {
    this.free = new FreeSpace(parts.node.dataDirectory);
    parts.catalog.onChange(({ added, replaced }) => {
      if ([...added, ...replaced].some(({ kind }) => kind === 'settings')) this.sweepAtMs = 0;
      for (const entry of replaced) if (entry.kind === 'database') void this.expire(entry.database).catch(report);
    });
  }

  async run(isStopped: () => boolean): Promise<void> {
    while (await sleep(TICK_MS, true, { ref: false }).then(() => !isStopped())) await this.tick().catch(report);
  }

  /** A dropped database is all that is left of its data, so it goes only when writes are about to fail. */
  makeRoom(bytes: number, mayPurge: boolean): Promise<void> {
    const work = async (): Promise<void> => {
      await this.removeHistory(Math.max(bytes, SPARE_BYTES.history));
      if (!mayPurge || this.free.has(bytes)) return;
      for (const { database } of this.parts.catalog.dropped().sort((a, b) => a.droppedAtMs - b.droppedAtMs)) {
        if (this.free.has(bytes)) return;
        if ((await namesIn(this.directoryOf(database.id))).length === 0) continue;
        log.warn({ database: database.name }, 'the disk is nearly full, so a dropped database is purged early');
        await purge(this.parts, [database.id], () => {});
      }
    };
    return this.inTurn(work).catch(report);
  }

  private directoryOf(id: string): string {
    return databaseDirectory(this.parts.node.dataDirectory, id);
  }

  private async tick(): Promise<void> {
    const { catalog } = this.parts;
    if (!this.free.has(SPARE_BYTES.history)) await this.makeRoom(SPARE_BYTES.history, false);
    const nowMs = Date.now();
    const expired = catalog.dropped().filter(({ expiresAtMs }) => expiresAtMs <= nowMs);
    const ids = expired.slice(0, PURGED_AT_ONCE).map(({ database }) => database.id);
    if (ids.length > 0) await purge(this.parts, ids, () => {});
    if (performance.now() < this.sweepAtMs) return;
    this.sweepAtMs = performance.now() + LIMITS.historySweepMs;
    for (const record of catalog.databases()) await this.expire(record).catch(report);
  }

  /** A database that has not been written for all of its retention needs no history but its own store. */
  private async expire(record: DatabaseRecord): Promise<void> {
    const folder = historyFolder(this.directoryOf(record.id));
    const kept = await stat(folder).catch(ifMissing);
    if (!kept) return;
    const witness = await stat(join(dirname(folder), WITNESS_FILE)).catch(ifMissing);
    const idleMs = Date.now() - WITNESS_LAG_MS - Math.max(kept.mtimeMs, witness?.mtimeMs ?? 0);
    const { history_retention: retentionMs } = optionsOf(record, this.parts.settings());
    if (retentionMs > 0 && idleMs < retentionMs) return;
    await removeAllBut(folder, await listHistory(folder), { bases: [], segments: [] });
    await removeLeftovers(folder);
  }

  /** Each time it takes the oldest base, with its log, from the database that has most. */
  private async removeHistory(bytes: number): Promise<void> {
    if (this.free.has(bytes) || performance.now() - this.fruitlessAtMs < FRUITLESS_MS) return;
    const sizeOf = (folder: string): Promise<number> => complete(folderBytes(folder));
    const sizes = new Map<string, number>();
    for (const id of await namesIn(dirname(this.directoryOf('any')))) {
      const folder = historyFolder(this.directoryOf(id));
      const size = await sizeOf(folder);
      if (size > 0) sizes.set(folder, size);
    }
    if (sizes.size > 0) log.warn('the disk is nearly full, so history is deleted early');
    while (sizes.size > 0 && !this.free.has(bytes)) {
      const [folder] = [...sizes].reduce((most, other) => (other[1] > most[1] ? other : most));
      const listing = await listHistory(folder);
      const removeBefore = (index: number): Promise<boolean> =>
        removeAllBut(folder, listing, keptFrom(listing, listing.bases.at(index)));
      if ((await removeBefore(0)) || (await removeBefore(1))) sizes.set(folder, await sizeOf(folder));
      else sizes.delete(folder);
    }
    if (sizes.size === 0) this.fruitlessAtMs = performance.now();
  }
}

/** Scratch files from before this process, which a crash has left. Newer ones may be in use. */
async function removeLeftovers(folder: string): Promise<void> {
  // The two differ if the clock has been set since.
  const startedMs = Math.min(performance.timeOrigin, Date.now() - performance.now());
  for (const name of (await namesIn(folder)).filter((each) => each.startsWith(SCRATCH_PREFIX))) {
    const path = join(folder, name);
    const file = await stat(path).catch(ifMissing);
    if (file && file.ctimeMs < startedMs) await rm(path, { recursive: true, force: true });
  }
}

function report(error: unknown): void {
  log.warn({ err: error }, 'old history could not be deleted');
}
