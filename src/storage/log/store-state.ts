// The parts of an open store that its log, checkpoints and transactions all work on.

import { awaited, FINISHED, type Task } from '../../base/task.ts';
import type { StoreHost } from '../contract.ts';
import type { Counters } from '../counters.ts';
import type { Disk } from '../disk/disk.ts';
import type { Pager } from '../pages/pager.ts';
import type { Versions } from '../tree/versions.ts';
import type { History } from './history.ts';

export interface StoreState {
  readonly host: StoreHost;
  readonly history: History;
  readonly disk: Disk;
  readonly pager: Pager;
  readonly versions: Versions;
  readonly counters: Counters;
}

/** Has temporary files give way until the disk has this many bytes free, if they can. The write still checks. */
export function makeRoom({ disk, host }: StoreState, bytes: number): Task {
  return disk.free.has(bytes) || !host.makeRoom ? FINISHED : awaited(host.makeRoom(bytes), 'io');
}
