// The numbers of a node's queries.
// 1. All executors draw from one shared counter.
// 2. A file holds a ceiling that no number has reached. A restart begins there, so no number ever repeats.

import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** The ceiling is raised twice per lease: minutes apart on the busiest node, so the write may be synchronous. */
const LEASE = 100_000_000;

export interface QueryCounter {
  readonly path: string;
  readonly shared: SharedArrayBuffer;
}

/** Once per start of the node. */
export function openQueryCounter(dataDirectory: string): QueryCounter {
  const path = join(dataDirectory, 'query-ceiling');
  const first = existsSync(path) ? Number(readFileSync(path, 'utf8')) : 1;
  if (!Number.isSafeInteger(first) || first < 1) throw new Error(`${path} is damaged: it should hold one number`);
  storeCeiling(path, first + LEASE);
  const shared = new SharedArrayBuffer(BigInt64Array.BYTES_PER_ELEMENT);
  new BigInt64Array(shared)[0] = BigInt(first);
  return { path, shared };
}

function storeCeiling(path: string, ceiling: number): void {
  writeFileSync(`${path}.new`, `${ceiling}\n`, { flush: true });
  renameSync(`${path}.new`, path);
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
    if (number % (LEASE / 2) === 0) storeCeiling(this.path, number + LEASE);
    return number;
  }
}
