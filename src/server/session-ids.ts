const LARGEST_ID = 2 ** 31 - 1;

/** Session ids, which the wire protocol holds to 32 bits. They wrap around, passing over those still in use. */
export class SessionIds {
  private readonly inUse = new Set<number>();
  private last = 0;

  take(): number {
    do this.last = (this.last % LARGEST_ID) + 1;
    while (this.inUse.has(this.last));
    this.inUse.add(this.last);
    return this.last;
  }

  release(id: number): void {
    this.inUse.delete(id);
  }
}
