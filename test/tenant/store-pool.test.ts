import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import { systemClock } from '../../src/governor/clock.ts';
import { StorePool } from '../../src/tenant/store-pool.ts';

let pool: StorePool;
let closed: string[];

beforeEach(() => {
  vi.useFakeTimers();
  pool = new StorePool({ ...systemClock, nowMs: () => performance.now() }, { stores: 3, residentPages: 100 });
  closed = [];
});
afterEach(() => vi.useRealTimers());

async function open(name: string, memoryPages = 0) {
  vi.advanceTimersByTime(1);
  const store = {
    usedAtMs: performance.now(),
    isIdle: true,
    memoryPages,
    pages: () => ({ memoryPages: store.memoryPages, diskPages: 0, cachePages: 0 }),
    async close() {
      closed.push(name);
      pool.leave(store);
    },
  };
  await pool.enter(store);
  await pool.loaded(store);
  return store;
}

test('at the cap, the idle store used longest ago closes, and those with memory tables last', async () => {
  await open('resident', 10);
  const busy = await open('busy');
  busy.isIdle = false;
  await open('idle');
  (await open('fourth')).isIdle = false;
  (await open('fifth')).isIdle = false;
  expect(closed).toEqual(['idle', 'resident']);

  const waiting = open('sixth');
  await vi.advanceTimersByTimeAsync(LIMITS.storeWaitMs / 2);
  busy.isIdle = true;
  await vi.advanceTimersByTimeAsync(10);
  (await waiting).isIdle = false;
  await Promise.all([open('over the cap'), vi.advanceTimersByTimeAsync(2 * LIMITS.storeWaitMs)]);
  expect(closed).toEqual(['idle', 'resident', 'busy']);
});

test('a store left idle closes, and then there is no timer', async () => {
  await open('resident', 10);
  await open('idle');
  const busy = await open('busy');
  busy.isIdle = false;
  await vi.advanceTimersByTimeAsync(LIMITS.idleStoreMs - 10);
  expect(closed).toEqual([]);
  await vi.advanceTimersByTimeAsync(LIMITS.idleStoreMs);
  expect(closed).toEqual(['idle']);
  busy.isIdle = true;
  await vi.advanceTimersByTimeAsync(LIMITS.idleStoreMs);
  expect(closed).toEqual(['idle', 'busy']);
  expect(vi.getTimerCount()).toBe(0);
});

test('memory tables that are read back push out the idle ones that were used longest ago', async () => {
  await open('first', 40);
  await open('second', 40);
  await open('third', 40);
  expect(closed).toEqual(['first']);
});

test('memory tables are bounded over all stores, and room that was freed is found', async () => {
  const [first, second] = [await open('first', 70), await open('second', 10)];
  expect(() => pool.growResident(second, 31)).toThrow(/no room for more memory tables/);
  first.memoryPages = 20;
  expect(() => pool.growResident(second, 80)).not.toThrow();
});
