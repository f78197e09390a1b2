import { createHash } from 'node:crypto';

/** Choices that a seed replays. */
export class Random {
  private block = Buffer.alloc(0);
  private at = 0;

  constructor(private readonly seed: number) {}

  below(limit: number): number {
    if (this.at === this.block.length) {
      this.block = createHash('sha512').update(`${this.seed}`).update(this.block).digest();
      this.at = 0;
    }
    this.at += 4;
    return this.block.readUInt32BE(this.at - 4) % limit;
  }

  chance(percent: number): boolean {
    return this.below(100) < percent;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.below(items.length)];
  }

  /** Calls one of the alternatives. */
  oneOf<Result>(...alternatives: (() => Result)[]): Result {
    return this.pick(alternatives)();
  }

  list<Item>(least: number, most: number, make: (index: number) => Item): Item[] {
    return Array.from({ length: least + this.below(most - least + 1) }, (_, index) => make(index));
  }
}
