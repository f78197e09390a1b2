import { setImmediate as nextTurn } from 'node:timers/promises';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { complete } from '../../src/base/task.ts';
import { bytes, entriesOf, Fixture, keyOf, TABLE } from './harness.ts';

beforeEach(() => void vi.useFakeTimers({ toFake: ['performance'] }));
afterEach(() => vi.useRealTimers());

/** Twelve open transactions, the last of which starts a statement in each turn of `keepBusy`. */
async function crowded() {
  const fixture = await Fixture.open();
  const open = Array.from({ length: 12 }, () => fixture.begin());
  const before = fixture.host.writtenBytes;
  return {
    fixture,
    open,
    hasWritten: () => fixture.host.writtenBytes > before,
    commit(index: number) {
      open[index].put(TABLE, keyOf(index), bytes('v'));
      return complete(open[index].commit());
    },
    async keepBusy() {
      for (let turn = 0; turn < 10; turn++) {
        open[11].openView().release();
        await nextTurn();
      }
    },
  };
}

test('in a busy store, a commit waits for a quarter of the open transactions to share its write', async () => {
  const { fixture, open, commit, keepBusy, hasWritten } = await crowded();
  const commits = [commit(0), commit(1)];
  await keepBusy();
  expect([hasWritten(), entriesOf(open[11].latest)]).toEqual([false, []]);
  commits.push(commit(2));
  expect(hasWritten()).toBe(true);
  await Promise.all(commits);
  expect(await (await fixture.crashCopy()).entries()).toHaveLength(3);
});

test('transactions that are idle hold no commit back', async () => {
  const { fixture, commit } = await crowded();
  await commit(0);
  expect(await fixture.entries()).toHaveLength(1);
});

test.each(['time passes', 'a lock is waited for'])('the wait ends when %s', async (cause) => {
  const { open, commit, keepBusy, hasWritten } = await crowded();
  open[0].tryLock(TABLE, keyOf(0), 'update');
  const work = [commit(0)];
  await keepBusy();
  expect(hasWritten()).toBe(false);
  if (cause === 'time passes') vi.advanceTimersByTime(4);
  else work.push(complete(open[1].lock(TABLE, keyOf(0), 'update', 0)));
  await keepBusy();
  expect(hasWritten()).toBe(true);
  await Promise.all(work);
});
