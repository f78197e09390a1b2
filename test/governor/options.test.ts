import { expect, test } from 'vitest';
import { WorkMemory } from '../../src/governor/memory.ts';
import {
  applyChanges,
  optionNamed,
  parseOption,
  type QuantityName,
  resolveOptions,
} from '../../src/governor/options.ts';

test.each<[QuantityName, string, number]>([
  ['memory_quota', '64 mb', 64 * 2 ** 20],
  ['disk_quota', '1.5GB', 1.5 * 2 ** 30],
  ['disk_quota', '8192', 8192],
  ['disk_quota', '0', 0],
  ['max_queue_wait', ' 2 MIN ', 120_000],
  ['max_queue_wait', '250', 250],
  ['max_queue_wait', '1us', 1],
  ['cpu_rate', '1e5', 100_000],
  ['io_statistics', 'OFF', 0],
])('%s = %j is %d', (name, text, value) => {
  expect(parseOption(name, text)).toBe(value);
});

test.each<[QuantityName, string]>([
  ['cpu_rate', '-1'],
  ['cpu_rate', '0.1'],
  ['cpu_rate', '10ms'],
  ['cpu_rate', ''],
  ['cpu_weight', '0'],
  ['disk_quota', '5 parsecs'],
  ['disk_quota', '1e400'],
  ['disk_quota', '-0.1'],
  ['max_queue_wait', '1MB'],
  ['io_statistics', 'maybe'],
])('%s = %j is refused by name', (name, text) => {
  expect(() => parseOption(name, text)).toThrow(expect.objectContaining({ code: '22023' }));
  expect(() => parseOption(name, text)).toThrow(name);
});

test('names are read in any case, and only in their scope', () => {
  expect(optionNamed('CPU_Rate', 'database')).toBe('cpu_rate');
  expect(optionNamed('stats_window', 'cluster')).toBe('stats_window');
  expect(() => optionNamed('stats_window', 'database')).toThrow(expect.objectContaining({ code: '42704' }));
  expect(() => optionNamed('constructor', 'cluster')).toThrow(expect.objectContaining({ code: '42704' }));
});

test("a database's options come before the cluster's, and the burst follows the rate", () => {
  const own = applyChanges({ cpu_rate: 5, cpu_weight: 7 }, { cpu_rate: null, disk_quota: 0 });
  expect(resolveOptions(own, { cpu_rate: 900_000, disk_quota: 1 })).toMatchObject({
    cpu_rate: 900_000,
    cpu_burst: 90_000,
    cpu_weight: 7,
    disk_quota: 0,
  });
  const bursts = [1000, 60_000, 100_000, 400_000].map((cpu_rate) => resolveOptions({ cpu_rate }, {}).cpu_burst);
  expect(bursts).toEqual([20_000, 30_000, 50_000, 50_000]);
});

test('statements share the work memory, and each gives back only its own', () => {
  const memory = new WorkMemory();
  memory.limitBytes = 1000;
  const [first, second] = [memory.budget(), memory.budget()];
  first.reserve(600);
  expect(second.tryReserve(401)).toBe(false);
  expect(() => second.reserve(401)).toThrow('work_memory of 1000 B exceeded');
  second.reserve(400);
  first.releaseAll();
  first.release(600);
  expect(memory.usedBytes).toBe(400);
});
