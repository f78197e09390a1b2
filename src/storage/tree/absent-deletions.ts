import { crc32 } from 'node:zlib';
import type { Span } from '../../base/bytes.ts';
import type { TreeId } from '../contract.ts';

const SLOTS = 4096;
const Field = { hash: 0, tree: 1, position: 2, count: 3 } as const;

function hashOf(tree: TreeId, { bytes, start, end }: Span): number {
  return crc32(bytes.subarray(start, end), tree);
}

/**
 * When keys that were not there were deleted, which leaves no trace in a tree. Once such a deletion has lost its
 * slot it counts for every key of its tree, but never for another tree's.
 */
export class AbsentDeletions {
  private slots: Float64Array | undefined = undefined;
  /** By tree, the newest deletion that lost its slot. */
  private readonly forgotten = new Map<TreeId, number>();
  /** The newest deletion that lost its slot, over all the trees for which `forgotten` had no room. */
  private forgottenOfAll = 0;

  note(tree: TreeId, key: Span, position: number): void {
    this.slots ??= new Float64Array(SLOTS * Field.count);
    const { slots } = this;
    const hash = hashOf(tree, key);
    const at = (hash % SLOTS) * Field.count;
    const isSame = slots[at + Field.hash] === hash && slots[at + Field.tree] === tree;
    if (!isSame) this.forget(slots[at + Field.tree], slots[at + Field.position]);
    slots[at + Field.hash] = hash;
    slots[at + Field.tree] = tree;
    slots[at + Field.position] = position;
  }

  happenedAfter(tree: TreeId, key: Span, position: number): boolean {
    const { slots } = this;
    if (!slots) return false;
    if ((this.forgotten.get(tree) ?? 0) > position || this.forgottenOfAll > position) return true;
    const hash = hashOf(tree, key);
    const at = (hash % SLOTS) * Field.count;
    return slots[at + Field.hash] === hash && slots[at + Field.tree] === tree && slots[at + Field.position] > position;
  }

  private forget(tree: TreeId, position: number): void {
    const { forgotten } = this;
    if (position > (forgotten.get(tree) ?? 0)) forgotten.set(tree, position);
    if (forgotten.size <= SLOTS) return;
    const [[oldestTree, oldest]] = forgotten;
    forgotten.delete(oldestTree);
    this.forgottenOfAll = Math.max(this.forgottenOfAll, oldest);
  }
}
