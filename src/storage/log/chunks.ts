// Reads a store's log. Readers go forwards, so small chunks are read many at a time.

import { SqlError } from '../../base/errors.ts';
import { spend, type Task } from '../../base/task.ts';
import type { StoreHost } from '../contract.ts';
import { bytesIn, type Disk } from '../disk/disk.ts';
import { chunkKey, verified } from '../disk/entries.ts';
import { corrupted } from '../disk/faults.ts';

const BYTES_PER_READ = 128 * 1024;
const MOST_CHUNKS_PER_READ = 32;

/** Reads the chunks from `first` and before `end`, or the first few of them. */
export function* readChunks(
  { disk, host }: { readonly disk: Disk; readonly host: StoreHost },
  first: number,
  end: number,
): Task<Buffer[]> {
  const chunks: Buffer[] = [];
  // A chunk's size is not known until it has been read, so those before it serve as a guide.
  for (let bytes = 0; bytes < BYTES_PER_READ && first + chunks.length < end; ) {
    const from = first + chunks.length;
    const fitting = bytes === 0 ? 1 : Math.ceil((chunks.length * (BYTES_PER_READ - bytes)) / bytes);
    const count = Math.min(fitting, MOST_CHUNKS_PER_READ, end - from);
    const keys = Array.from({ length: count }, (_, index) => chunkKey(from + index));
    const values = yield* host.read(0, () => disk.readMany(keys), bytesIn);
    for (const [index, value] of values.entries()) {
      if (bytes >= BYTES_PER_READ) break;
      const what = `log chunk ${from + index}`;
      if (value instanceof SqlError) throw value;
      if (!value) throw corrupted(`${what} is missing`);
      chunks.push(verified(keys[index], value, what));
      bytes += value.length;
      spend(8 + (value.length >> 8));
    }
  }
  return chunks;
}
