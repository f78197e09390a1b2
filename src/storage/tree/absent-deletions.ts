import { crc32 } from 'node:zlib';
import type { Span } from '../../base/bytes.ts';
import type { TreeId } from '../contract.ts';

const SLOTS = 8192;

function slotOf(tree: TreeId, { bytes, start, end }: Span): number {
  return crc32(bytes.subarray(start, end), tree) % SLOTS;
}

/** When keys that were not there were deleted, which leaves no trace in a tree. Keys that share a slot share a time. */
export class AbsentDeletions {
  private positions: Float64Array | undefined = undefined;
  private newest = 0;

  note(tree: TreeId, key: Span, position: number): void {
    this.positions ??= new Float64Array(SLOTS);
    this.positions[slotOf(tree, key)] = position;
    this.newest = Math.max(this.newest, position);
  }

  happenedAfter(tree: TreeId, key: Span, position: number): boolean {
    return this.newest > position && this.positions !== undefined && this.positions[slotOf(tree, key)] > position;
  }
}
