import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { Condition } from '../../src/base/condition.ts';

test('a waiter looks again only when it is notified, and never inside the notifier', async () => {
  const condition = new Condition();
  let count = 0;
  const isTwo = vi.fn(() => count === 2);
  const waiting = condition.until(isTwo);
  for (count of [1, 2]) {
    await nextTurn();
    condition.notify();
    expect(isTwo).toHaveBeenCalledTimes(count);
  }
  expect(await waiting).toBe(true);
});

test("one waiter's timeout leaves the others waiting", async () => {
  const condition = new Condition();
  let isDone = false;
  const patient = condition.until(() => isDone);
  expect(await condition.until(() => isDone, 1)).toBe(false);
  isDone = true;
  condition.notify();
  expect(await patient).toBe(true);
});

test('a task is woken by the next notification, not by an earlier one', () => {
  const condition = new Condition();
  condition.notify();
  const wait = condition.next('io');
  expect(wait.woken).toBe(false);
  condition.notify();
  expect(wait.woken).toBe(true);
});
