import type { MemoryBudget } from '../../base/memory.ts';

const BLOCK_IDS = 2048;
const BLOCK_BYTES = BLOCK_IDS / 8;
const BLOCK_OVERHEAD_BYTES = 200;

/** A set of page ids, as bitmaps of the runs that have any. Ids are sparse, since none is ever reused. */
export class PageSet {
  private readonly blocks = new Map<number, Uint8Array>();

  constructor(private readonly memory: MemoryBudget) {}

  has(id: number): boolean {
    const block = this.blocks.get(Math.floor(id / BLOCK_IDS));
    return block !== undefined && (block[(id % BLOCK_IDS) >> 3] & (1 << (id % 8))) !== 0;
  }

  /** False if it was there already. */
  add(id: number): boolean {
    if (this.has(id)) return false;
    const number = Math.floor(id / BLOCK_IDS);
    let block = this.blocks.get(number);
    if (!block) {
      this.memory.reserve(BLOCK_BYTES + BLOCK_OVERHEAD_BYTES);
      block = new Uint8Array(BLOCK_BYTES);
      this.blocks.set(number, block);
    }
    block[(id % BLOCK_IDS) >> 3] |= 1 << (id % 8);
    return true;
  }
}
