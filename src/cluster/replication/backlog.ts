// The commits that some replica has yet to apply, each with its cost and the time at which the primary logged it.

/** Past this, neighbouring entries are merged, which can only overstate a lag. */
const MOST_ENTRIES = 4096;

interface Entry {
  /** The position of the entry's last commit. */
  position: number;
  /** When the entry's first commit was logged. */
  readonly atMs: number;
  readonly costBefore: number;
}

export class Backlog {
  /** The cost of all that this primary has logged, in bytes of log to replay. */
  cost = 0;
  private entries: Entry[] = [];
  /** Up to the last whole commit. */
  private enteredCost = 0;
  private position = 0;

  /** `position` stays the same until a long commit's last piece. */
  add(position: number, cost: number, nowMs: number): void {
    this.cost += cost;
    if (position === this.position) return;
    this.entries.push({ position, atMs: nowMs, costBefore: this.enteredCost });
    this.position = position;
    this.enteredCost = this.cost;
    if (this.entries.length > MOST_ENTRIES) this.thin();
  }

  /** The age of the oldest commit after this position. */
  lagMs(applied: number, nowMs: number): number {
    return nowMs - (this.entries[this.indexAfter(applied)]?.atMs ?? nowMs);
  }

  /** The part of `cost` that is behind this position. */
  costUpTo(applied: number): number {
    return this.entries[this.indexAfter(applied)]?.costBefore ?? this.enteredCost;
  }

  forgetUpTo(applied: number): void {
    const count = this.indexAfter(applied);
    if (2 * count >= this.entries.length) this.entries.splice(0, count);
  }

  private indexAfter(position: number): number {
    let [low, high] = [0, this.entries.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.entries[middle].position <= position) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** Merges the entries that are closest in time, which leaves about half of them at most. */
  private thin(): void {
    const [first, ...rest] = this.entries;
    const spacingMs = (2 * (rest[rest.length - 1].atMs - first.atMs)) / MOST_ENTRIES;
    this.entries = [first];
    for (const entry of rest) {
      const last = this.entries[this.entries.length - 1];
      if (entry.atMs - last.atMs <= spacingMs) last.position = entry.position;
      else this.entries.push(entry);
    }
  }
}
