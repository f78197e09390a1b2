// From a store of format 1. Format 2 reads its pages, manifest and log, so only the mark changes, in one synced write.
// It changes first, so that the earlier version refuses a store whose schema may be partly migrated.

import { awaited, type Task } from '../../base/task.ts';
import type { Disk } from '../disk/disk.ts';
import { FORMAT_KEY } from '../disk/entries.ts';

/** Gives false, and does nothing, for a store of any other format. */
export function* migrateStore(disk: Disk, format: number, mark: Buffer): Task<boolean> {
  if (format !== 1) return false;
  yield* awaited(disk.write([{ type: 'put', key: FORMAT_KEY, value: mark }]), 'io');
  return true;
}
