// What the node may use of its machine, and how it divides the memory.

import { existsSync, readFileSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';
import { join } from 'node:path';

export interface Machine {
  /** Not always whole: a container may be given a fraction of a CPU. */
  readonly cpus: number;
  readonly bytes: number;
}

/** For the whole node, in bytes. */
export interface MemoryBudgets {
  readonly cacheBytes: number;
  readonly workMemoryBytes: number;
  /** For level's write buffers. */
  readonly storeBytes: number;
  readonly memoryTableBytes: number;
}

const MB = 2 ** 20;
/** Code, heaps and stacks, which no budget covers. */
const PROCESS_BYTES = 128 * MB;
const EXECUTOR_BYTES = 96 * MB;
const LEAST_BUDGETED_BYTES = 64 * MB;
const LEAST_BYTES_PER_EXECUTOR = 512 * MB;
const MOST_DEFAULT_CACHE_BYTES = 512 * MB;

/** Node 20 reads no CPU quota, and only the memory limit of the innermost control group. `root` is the file system's. */
export function readMachine(root = '/'): Machine {
  const read = (...path: string[]): string => {
    const file = join(root, ...path);
    return existsSync(file) ? readFileSync(file, 'latin1') : '';
  };
  const cpus = [availableParallelism()];
  const bytes = [totalmem()];
  for (const [, controllers, path] of read('proc/self/cgroup').matchAll(/^\d+:([^:]*):(.*)$/gm)) {
    const names = path.split('/');
    // Version 2 has one tree, with no controller in its name. Version 1 has a tree for each controller.
    for (const tree of controllers.split(',')) {
      for (let depth = 1; depth <= names.length; depth++) {
        const setting = (name: string): string => read('sys/fs/cgroup', tree, ...names.slice(0, depth), name);
        const [quota, period] = setting('cpu.max').split(' ').map(Number);
        cpus.push(quota / period, Number(setting('cpu.cfs_quota_us')) / Number(setting('cpu.cfs_period_us')));
        bytes.push(...['memory.max', 'memory.high', 'memory.limit_in_bytes'].map(setting).map(Number));
      }
    }
  }
  return { cpus: leastLimit(cpus), bytes: leastLimit(bytes) };
}

/** No limit is written as `max`, as -1, or not at all. */
function leastLimit(limits: readonly number[]): number {
  return Math.min(...limits.filter((limit) => limit > 0));
}

export function defaultExecutors({ cpus, bytes }: Machine): number {
  return Math.max(1, Math.min(Math.ceil(cpus), Math.floor(bytes / LEAST_BYTES_PER_EXECUTOR)));
}

/** Memory tables get what the others leave, up to half, so the budgets fit the machine unless the given ones alone do not. */
export function divideMemory(machine: Machine, executors: number, given: Partial<MemoryBudgets> = {}): MemoryBudgets {
  const bytes = Math.max(LEAST_BUDGETED_BYTES, machine.bytes - PROCESS_BYTES - executors * EXECUTOR_BYTES);
  const quarter = Math.floor(bytes / 4);
  const { cacheBytes = Math.min(MOST_DEFAULT_CACHE_BYTES, quarter), workMemoryBytes = quarter } = given;
  const storeBytes = quarter / 2;
  const leftBytes = Math.min(2 * quarter, bytes - cacheBytes - workMemoryBytes - storeBytes);
  return { cacheBytes, workMemoryBytes, storeBytes, memoryTableBytes: Math.max(leftBytes, quarter / 4) };
}
