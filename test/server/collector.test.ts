import { constants, PerformanceObserver } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { collectWhenIdle, tuneCollector } from '../../src/server/threads/collector.ts';

test('an idle thread is collected once for each large growth of its memory', async () => {
  let forced = 0;
  const observer = new PerformanceObserver((list) => {
    forced += list
      .getEntries()
      .filter(({ detail }) => detail.flags & constants.NODE_PERFORMANCE_GC_FLAGS_FORCED).length;
  });
  observer.observe({ type: 'gc' });
  tuneCollector();
  const timer = collectWhenIdle(100);
  onTestFinished(() => {
    clearInterval(timer);
    observer.disconnect();
  });
  await sleep(300);
  expect(forced).toBe(0);

  const held = Buffer.alloc(200 * 2 ** 20);
  await vi.waitFor(() => expect(forced).toBe(1), { interval: 500, timeout: 20_000 });
  await sleep(300);
  expect(forced).toBe(1);
  expect(held.at(-1)).toBe(0);
});
