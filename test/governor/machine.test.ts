import { mkdirSync, writeFileSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { defaultExecutors, divideMemory, readMachine } from '../../src/governor/machine.ts';
import { temporaryDirectory } from '../storage/harness.ts';

const MB = 2 ** 20;
const GB = 2 ** 30;

function machineWith(groups, settings) {
  const root = temporaryDirectory();
  const files = Object.entries(settings).map(([name, text]) => [`sys/fs/cgroup/${name}`, text]);
  for (const [name, text] of [['proc/self/cgroup', groups], ...files]) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), `${text}\n`);
  }
  return readMachine(root);
}

test("a parent group's limits count", () => {
  const settings = {
    'pods/cpu.max': '50000 100000',
    'pods/memory.max': 2 * GB,
    'pods/one/cpu.max': 'max 100000',
    'pods/one/memory.max': GB,
    'pods/one/node/cpu.max': '75000 100000',
    'pods/one/node/memory.max': 'max',
    'pods/other/memory.max': MB,
  };
  expect(machineWith('0::/pods/one/node', settings)).toEqual({ cpus: 0.5, bytes: GB });
});

test("a container sees its own group at the root, whatever the host's name for it is", () => {
  const settings = { 'cpu.max': '25000 100000', 'memory.high': GB };
  expect(machineWith('0::/', settings)).toEqual({ cpus: 0.25, bytes: GB });
  expect(machineWith('0::/docker/4f2a', settings)).toEqual({ cpus: 0.25, bytes: GB });
});

test('version 1 has a tree for each controller', () => {
  const settings = {
    'cpu/a/cpu.cfs_quota_us': 30_000,
    'cpu/a/cpu.cfs_period_us': 50_000,
    'cpu/a/b/cpu.cfs_quota_us': -1,
    'cpu/a/b/cpu.cfs_period_us': 100_000,
    'memory/memory.limit_in_bytes': '9223372036854771712',
    'memory/c/memory.limit_in_bytes': GB,
  };
  expect(machineWith('4:memory:/c\n2:cpu,cpuacct:/a/b\n0::/', settings)).toEqual({ cpus: 0.6, bytes: GB });
});

test('without limits it is the whole machine', () => {
  expect(machineWith('0::/', { 'cpu.max': 'max 100000' })).toEqual({ cpus: availableParallelism(), bytes: totalmem() });
});

test.each([
  [0.5, GB, 1],
  [1.5, 4 * GB, 2],
  [64, GB, 2],
  [64, 256 * MB, 1],
  [64, 256 * GB, 64],
])('%d CPUs and %d bytes get %d executors, and budgets that fit', (cpus, bytes, executors) => {
  expect(defaultExecutors({ cpus, bytes })).toBe(executors);
  const budgets = Object.values(divideMemory({ cpus, bytes }, executors));
  expect(Math.min(...budgets)).toBeGreaterThanOrEqual(8 * MB);
  expect(budgets.reduce((sum, budget) => sum + budget)).toBeLessThanOrEqual(bytes - 192 * MB);
});

test('memory tables make way for a larger cache', () => {
  const budgets = (given) => Object.values(divideMemory({ cpus: 1, bytes: GB }, 1, given)).map((bytes) => bytes / MB);
  expect(budgets({})).toEqual([200, 200, 100, 300]);
  expect(budgets({ cacheBytes: 400 * MB })).toEqual([400, 200, 100, 100]);
});
