// The numbers that follow `setseed`. The generator is xoroshiro128**, as PostgreSQL's is, so a seed gives the same there.

import { spend } from '../../base/task.ts';

const wrapped = (value: bigint): bigint => BigInt.asUintN(64, value);
const rotated = (value: bigint, bits: bigint): bigint => wrapped(value << bits) | (value >> (64n - bits));

/** The nth output of SplitMix64. */
function spread(seed: bigint, n: bigint): bigint {
  let value = wrapped(seed + n * 0x9e3779b97f4a7c15n);
  value = wrapped((value ^ (value >> 30n)) * 0xbf58476d1ce4e5b9n);
  value = wrapped((value ^ (value >> 27n)) * 0x94d049bb133111ebn);
  return value ^ (value >> 31n);
}

export class SeededRandom {
  private low: bigint;
  private high: bigint;

  /** `seed` is between -1 and 1. */
  constructor(seed: number) {
    const whole = BigInt(Math.trunc((2 ** 52 - 1) * seed));
    [this.low, this.high] = [spread(whole, 1n), spread(whole, 2n)];
  }

  fraction(): number {
    return Number(this.next() >> 12n) / 2 ** 52;
  }

  /** From zero to `most`, which is included. */
  upTo(most: bigint): bigint {
    if (most === 0n) return 0n;
    const bits = most.toString(2).length;
    for (;;) {
      let value = 0n;
      for (let have = 0; have < bits; have += 64) value = (value << 64n) | this.next();
      value >>= BigInt(-bits & 63);
      if (value <= most) return value;
    }
  }

  private next(): bigint {
    spend(8);
    const { low } = this;
    const mixed = low ^ this.high;
    this.low = rotated(low, 24n) ^ mixed ^ wrapped(mixed << 16n);
    this.high = rotated(mixed, 37n);
    return wrapped(rotated(wrapped(low * 5n), 7n) * 9n);
  }
}
