import type { MemoryBudget } from '../../base/memory.ts';

const PAGE_BITS = 13;
const PAGE_LENGTH = 1 << PAGE_BITS;
/** V8 keeps a typed array this small on its heap, where it is cheap to make. */
const FIRST_LENGTH = 16;
const GROWTH = 8;

/** A list of 32-bit integers in pages, so that growing never copies much. */
export class IntList {
  length = 0;
  private readonly pages: Int32Array[] = [];
  private capacity = 0;

  constructor(private readonly memory: MemoryBudget) {}

  at(index: number): number {
    return this.pages[index >>> PAGE_BITS][index & (PAGE_LENGTH - 1)];
  }

  push(value: number): void {
    if (this.length === this.capacity) this.grow();
    this.pages[this.length >>> PAGE_BITS][this.length & (PAGE_LENGTH - 1)] = value;
    this.length++;
  }

  private grow(): void {
    const { capacity, pages } = this;
    const larger = capacity < PAGE_LENGTH ? Math.max(FIRST_LENGTH, capacity * GROWTH) : capacity + PAGE_LENGTH;
    this.memory.reserve((larger - capacity) * Int32Array.BYTES_PER_ELEMENT);
    const page = new Int32Array(Math.min(larger, PAGE_LENGTH));
    if (capacity > 0 && capacity < PAGE_LENGTH) page.set(pages.pop() as Int32Array);
    pages.push(page);
    this.capacity = larger;
  }
}
