import { awaited, FINISHED, type Task } from '../base/task.ts';
import type { StoreState } from './log/checkpoint.ts';

/** Has temporary files give way until the disk has this many bytes free, if they can. The write still checks. */
export function makeRoom({ disk, host }: StoreState, bytes: number): Task {
  return disk.free.has(bytes) || !host.makeRoom ? FINISHED : awaited(host.makeRoom(bytes), 'io');
}
