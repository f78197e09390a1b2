import { expect, test } from 'vitest';
import { startSlice, type Task, type Wait } from '../../src/base/task.ts';
import type { LockMode, Transaction } from '../../src/storage/contract.ts';
import { bytes, Fixture, keyOf, MEMORY_TABLE, run, seededRandom, TABLE, text } from './harness.ts';

const MODES: LockMode[] = ['keyShare', 'share', 'noKeyUpdate', 'update'];
const CONFLICTS: Record<LockMode, LockMode[]> = {
  keyShare: ['update'],
  share: ['noKeyUpdate', 'update'],
  noKeyUpdate: ['share', 'noKeyUpdate', 'update'],
  update: MODES,
};

async function transactions(count: number): Promise<Transaction[]> {
  const fixture = await Fixture.open();
  return Array.from({ length: count }, (_, owner) => fixture.begin(owner));
}

/** Asks for a lock that must be waited for. */
function request(transaction: Transaction, key: number, mode: LockMode): { task: Task; wait: Wait } {
  startSlice(Number.POSITIVE_INFINITY);
  const task = transaction.lock(TABLE, keyOf(key), mode, 0);
  const { value: wait } = task.next();
  if (!wait) throw new Error('the lock was free');
  return { task, wait };
}

test("modes conflict as PostgreSQL's do, and only on the same tree and key", async () => {
  const fixture = await Fixture.open();
  for (const held of MODES) {
    for (const wanted of MODES) {
      const [holder, asker] = [fixture.begin(), fixture.begin()];
      holder.tryLock(TABLE, bytes(''), held);
      expect(asker.tryLock(TABLE, bytes(''), wanted)).toBe(!CONFLICTS[held].includes(wanted));
      expect(asker.tryLock(TABLE, bytes('\0'), wanted) && asker.tryLock(MEMORY_TABLE, bytes(''), wanted)).toBe(true);
      holder.rollback();
      asker.rollback();
    }
  }
});

test('waiters are served in order, and newcomers do not pass them', async () => {
  const [a, b, c, d] = await transactions(4);
  a.tryLock(TABLE, keyOf(1), 'share');
  const writer = request(b, 1, 'update');
  expect(c.tryLock(TABLE, keyOf(1), 'share')).toBe(false);
  const readers = [request(c, 1, 'share'), request(d, 1, 'share')];
  const woken = (): boolean[] => [writer, ...readers].map(({ wait }) => wait.woken);
  expect(writer.wait.blockedBy?.()).toBe(a.owner);
  a.rollback();
  expect(woken()).toEqual([true, false, false]);
  expect(readers[1].wait.blockedBy?.()).toBe(b.owner);
  b.rollback();
  expect(woken()).toEqual([true, true, true]);
});

test('a holder upgrades ahead of the queue', async () => {
  const [a, b, c] = await transactions(3);
  for (const holder of [a, b]) holder.tryLock(TABLE, keyOf(1), 'share');
  const stranger = request(c, 1, 'update');
  const upgrade = request(a, 1, 'update');
  b.rollback();
  expect([upgrade.wait.woken, stranger.wait.woken]).toEqual([true, false]);
});

test('the request that closes a cycle fails, and names it', async () => {
  const all = await transactions(3);
  for (const transaction of all) transaction.tryLock(TABLE, keyOf(transaction.owner), 'update');
  const waits = [request(all[0], 1, 'update'), request(all[1], 2, 'update')];
  const detail = 'Session 2 waits for session 0.\nSession 0 waits for session 1.\nSession 1 waits for session 2.';
  expect(() => request(all[2], 0, 'share')).toThrow(expect.objectContaining({ code: '40P01', fields: { detail } }));
  all[2].rollback();
  expect(waits.map(({ wait }) => wait.woken)).toEqual([false, true]);
});

test('two upgrades deadlock', async () => {
  const [a, b] = await transactions(2);
  for (const holder of [a, b]) holder.tryLock(TABLE, keyOf(1), 'share');
  request(a, 1, 'update');
  expect(() => request(b, 1, 'update')).toThrow('deadlock detected');
});

test("a cycle that is due only to a queue's order is no deadlock", async () => {
  const [a, b, dropper] = await transactions(3);
  a.tryLock(TABLE, keyOf(0), 'keyShare');
  b.tryLock(TABLE, keyOf(1), 'update');
  const dropping = request(dropper, 0, 'update');
  const queued = request(b, 0, 'keyShare');
  const closing = request(a, 1, 'update');
  expect([dropping, queued, closing].map(({ wait }) => wait.woken)).toEqual([false, true, false]);
});

test('a timeout or a cancellation leaves the queue to those behind', async () => {
  const [a, b, c] = await transactions(3);
  a.tryLock(TABLE, keyOf(1), 'share');
  await expect(run(b.lock(TABLE, keyOf(1), 'update', 1))).rejects.toMatchObject({ code: '55P03' });
  const cancelled = request(b, 1, 'update');
  const behind = request(c, 1, 'share');
  expect(() => cancelled.task.throw(new Error('killed'))).toThrow('killed');
  expect(behind.wait.woken).toBe(true);
});

test('a savepoint frees the locks and upgrades taken since', async () => {
  const [a, b] = await transactions(2);
  a.tryLock(TABLE, keyOf(1), 'share');
  const mark = a.mark();
  for (const key of [1, 2]) a.tryLock(TABLE, keyOf(key), 'update');
  await run(a.rollbackTo(mark));
  expect(b.tryLock(TABLE, keyOf(2), 'update') && b.tryLock(TABLE, keyOf(1), 'share')).toBe(true);
  expect(b.tryLock(TABLE, keyOf(1), 'update')).toBe(false);
});

test('a rollback frees many locks in the background', async () => {
  const fixture = await Fixture.open();
  const [a, b] = [fixture.begin(), fixture.begin()];
  const keys = Array.from({ length: 30_000 }, (_, number) => keyOf(number));
  const free = (transaction: Transaction): number =>
    keys.filter((key) => transaction.tryLock(TABLE, key, 'update')).length;
  expect([free(a), free(b)]).toEqual([keys.length, 0]);
  a.rollback();
  expect(b.tryLock(TABLE, keys[0], 'update')).toBe(false);
  await fixture.host.idle();
  expect(free(b)).toBe(keys.length);
});

test('under contention nobody hangs, no conflicting locks coexist, and no update is lost', async () => {
  const fixture = await Fixture.open();
  const random = seededRandom(1);
  const held = new Set<{ owner: number; key: number; mode: LockMode }>();
  const totals = { increments: 0, deadlocks: 0 };
  const forget = (owner: number): void => {
    for (const hold of held) if (hold.owner === owner) held.delete(hold);
  };

  async function attempt(transaction: Transaction): Promise<void> {
    const { owner } = transaction;
    let increments = 0;
    for (let left = 3; left > 0; left--) {
      const [key, mode] = [random(6), MODES[random(4)]];
      await run(transaction.lock(TABLE, keyOf(key), mode, 0));
      const rivals = [...held].filter((hold) => hold.key === key && hold.owner !== owner);
      expect(rivals.filter((rival) => CONFLICTS[mode].includes(rival.mode))).toEqual([]);
      held.add({ owner, key, mode });
      if (!CONFLICTS.share.includes(mode)) continue;
      const count = Number(text(transaction.latest.get(TABLE, keyOf(key))) ?? 0);
      transaction.put(TABLE, keyOf(key), bytes(String(count + 1)));
      increments++;
    }
    forget(owner);
    await run(transaction.commit());
    totals.increments += increments;
  }

  async function client(owner: number): Promise<void> {
    for (let round = 0; round < 60; round++) {
      const transaction = fixture.begin(owner);
      await attempt(transaction).catch((error: unknown) => {
        expect(error).toMatchObject({ code: '40P01' });
        totals.deadlocks++;
        forget(owner);
        transaction.rollback();
      });
    }
  }

  await Promise.all(Array.from({ length: 12 }, (_, owner) => client(owner)));
  expect((await fixture.entries()).reduce((sum, [, count]) => sum + Number(count), 0)).toBe(totals.increments);
  expect(totals.deadlocks).toBeGreaterThan(0);
});

test('locks that are taken and freed at random are granted as a list of holds would have it', async () => {
  const random = seededRandom(1);
  const all = await transactions(4);
  const stacks = all.map((): { key: number; mode: LockMode }[] => []);
  for (let step = 0; step < 30_000; step++) {
    const asker = random(all.length);
    const [transaction, stack] = [all[asker], stacks[asker]];
    if (random(step % 10_000 < 5000 ? 2000 : 20) === 0) {
      stack.length = random(stack.length + 1);
      transaction.unlockTo(stack.length);
    }
    const key = random(random(2) === 0 ? 8 : 1500);
    const mode = MODES[random(2) === 0 ? 0 : random(MODES.length)];
    const isHeld = stack.some((hold) => hold.key === key && MODES.indexOf(hold.mode) >= MODES.indexOf(mode));
    const isBlocked = stacks.some(
      (other) => other !== stack && other.some((hold) => hold.key === key && CONFLICTS[mode].includes(hold.mode)),
    );
    if (!isHeld && !isBlocked) stack.push({ key, mode });
    expect([transaction.tryLock(TABLE, keyOf(key), mode), transaction.lockCount]).toEqual([!isBlocked, stack.length]);
  }
});
