// The parts of an open store that its log, checkpoints and transactions all work on.

import { awaited, FINISHED, type Task } from '../../base/task.ts';
import type { StoreHost } from '../contract.ts';
import type { Counters } from '../counters.ts';
import type { Disk } from '../disk/disk.ts';
import type { PageCache } from '../pages/cache.ts';
import { Pager } from '../pages/pager.ts';
import { Versions } from '../tree/versions.ts';
import type { Manifest } from './manifest.ts';
import { Slots } from './slots.ts';
import type { Timeline } from './timeline.ts';

export interface StoreState {
  readonly host: StoreHost;
  readonly timeline: Timeline;
  readonly disk: Disk;
  readonly pager: Pager;
  readonly versions: Versions;
  readonly counters: Counters;
  readonly slots: Slots;
}

export function stateOf(disk: Disk, cache: PageCache, host: StoreHost, manifest: Manifest): StoreState {
  const { timeline, version, counters, orphans } = manifest;
  const pager = new Pager(cache, disk, host, version.nextPageId);
  const versions = new Versions(pager, version);
  pager.garbage = orphans.pages;
  for (const id of orphans.subtrees) versions.unreachable.subtrees.push(id);
  return { host, timeline, disk, pager, versions, counters, slots: new Slots(version, manifest.slots) };
}

/** Has history and temporary files give way until the disk has this many bytes free, if they can. The write still checks. */
export function makeRoom({ disk, host }: StoreState, bytes: number): Task {
  return disk.free.has(bytes) || !host.makeRoom ? FINISHED : awaited(host.makeRoom(bytes), 'io');
}
