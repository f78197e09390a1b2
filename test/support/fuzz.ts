// What the seeded fuzz tests share.
import fc from 'fast-check';

const SEED = Number(process.env.FUZZ_SEED ?? 1);
const SCALE = Number(process.env.FUZZ_SCALE ?? 1);
export const runs = (count: number) => ({ seed: SEED, numRuns: count * SCALE });

export function damagedBytes(samples: readonly Buffer[]): fc.Arbitrary<Buffer> {
  const byte = fc.oneof(fc.constantFrom(0, 1, 0x7f, 0x80, 0xff), fc.nat(255));
  const edit = fc.tuple(fc.nat(999), fc.constantFrom(1, 1, 1, 0, 4), fc.constantFrom(1, 1, 1, 0, 4), byte);
  return fc.tuple(fc.constantFrom(...samples), fc.array(edit, { maxLength: 3 })).map(([sample, edits]) => {
    const bytes = [...sample];
    for (const [at, removed, added, value] of edits)
      bytes.splice(at % (bytes.length + 1), removed, ...Array(added).fill(value));
    return Buffer.from(bytes);
  });
}
