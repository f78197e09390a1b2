// The numbers of a node's queries.
// 1. All executors draw from one shared counter.
// 2. A file holds a ceiling that no number has reached. A restart begins there, so no number ever repeats.

import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

/** The ceiling is raised twice per lease, so a write has minutes to succeed in, even on the busiest node. */
const LEASE = 100_000_000;
const RETRY_MS = 1000;

export interface QueryCounter {
  readonly path: string;
  readonly shared: SharedArrayBuffer;
}

/** Call it once for each start of the node. */
export function openQueryCounter(dataDirectory: string): QueryCounter {
  const path = join(dataDirectory, 'query-ceiling');
  const first = existsSync(path) ? Number(readFileSync(path, 'utf8')) : 1;
  if (!Number.isSafeInteger(first) || first < 1) throw new Error(`${path} is damaged: it should hold one number`);
  writeFileSync(`${path}.new`, `${first + LEASE}\n`, { flush: true });
  renameSync(`${path}.new`, path);
  const shared = new SharedArrayBuffer(BigInt64Array.BYTES_PER_ELEMENT);
  new BigInt64Array(shared)[0] = BigInt(first);
  return { path, shared };
}

export class QueryNumbers {
  private readonly counter: BigInt64Array;
  private readonly path: string;

  constructor({ path, shared }: QueryCounter) {
    this.counter = new BigInt64Array(shared);
    this.path = path;
  }

  next(): number {
    const number = Number(Atomics.add(this.counter, 0, 1n));
    if (number % (LEASE / 2) === 0) void this.raiseCeiling();
    return number;
  }

  private async raiseCeiling(): Promise<void> {
    const { path } = this;
    try {
      await writeFile(`${path}.new`, `${Number(Atomics.load(this.counter, 0)) + LEASE}\n`, { flush: true });
      await rename(`${path}.new`, path);
    } catch {
      // A full disk is reported to those who write rows, and must not fail a statement that only reads.
      setTimeout(() => void this.raiseCeiling(), RETRY_MS).unref();
    }
  }
}
