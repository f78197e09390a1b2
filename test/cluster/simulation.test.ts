// The product's coordinator and copies, in virtual time, under seeded schedules of faults.
// STINT_SCHEDULES sets how many. A failure names its seed, and lists what happened.
import { afterEach, describe, expect, it, vi } from 'vitest';
import { Feed } from '../../src/cluster/replication/feed.ts';
import { Primary } from '../../src/cluster/replication/primary.ts';
import { Etcd } from './simulation/etcd.ts';
import { ModelLog } from './simulation/log.ts';
import { Host } from './simulation/node.ts';
import { runSchedule } from './simulation/schedule.ts';

const SCHEDULES = Number(process.env.STINT_SCHEDULES ?? 800);

async function runAll() {
  const totals = { acknowledgements: 0, epochs: 0, rebuilds: 0, refusalsForCopies: 0, givingsWay: 0, displacements: 0 };
  for (let seed = 0; seed < SCHEDULES; seed++) {
    for (const [name, count] of Object.entries(await runSchedule(seed))) totals[name] += count;
  }
  return totals;
}

it('loses no commit, has one primary, and settles, under every schedule', { timeout: 100 * SCHEDULES }, async () => {
  const { acknowledgements, epochs, ...rare } = await runAll();
  expect(acknowledgements).toBeGreaterThan(10 * SCHEDULES);
  expect(epochs).toBeGreaterThan(2 * SCHEDULES);
  for (const [name, count] of Object.entries(rare)) expect(count, name).toBeGreaterThan(SCHEDULES / 100);
});

it('replays a seed', async () => {
  expect(await runSchedule(7)).toEqual(await runSchedule(7));
});

describe('catches a planted bug', () => {
  afterEach(() => vi.restoreAllMocks());

  it('a primary that ignores its deadline', async () => {
    vi.spyOn(Host.prototype, 'holdsLease').mockReturnValue(true);
    await expect(runAll()).rejects.toThrow(/two primaries|a stale read/);
  });

  it('a primary that stops waiting for a copy before it is struck off', async () => {
    vi.spyOn(Feed.prototype, 'mayBeListed', 'get').mockImplementation(function () {
      return this.isListed && !this.isOut;
    });
    await expect(runAll()).rejects.toThrow('a lost commit');
  });

  it('a primary that forgets a proposal which may yet take effect', async () => {
    vi.spyOn(Feed.prototype, 'mayBeListed', 'get').mockImplementation(function () {
      return this.isListed;
    });
    await expect(runAll()).rejects.toThrow('a lost commit');
  });

  it('a primary that serves before its replicas have its log', async () => {
    const { review } = Primary.prototype;
    vi.spyOn(Primary.prototype, 'review').mockImplementation(function () {
      if (this.phase === 'gathering') this.phase = 'serving';
      review.call(this);
    });
    await expect(runAll()).rejects.toThrow(/a lost commit|two primaries/);
  });

  it('a swap that does not compare', async () => {
    const { swap } = Etcd.prototype;
    vi.spyOn(Etcd.prototype, 'swap').mockImplementation(function (_, next) {
      return swap.call(this, this.now.placement?.version ?? 0, next);
    });
    await expect(runAll()).rejects.toThrow(/a lost commit|two primaries|a stale read/);
  });

  it('a primary that does not count its copies', async () => {
    vi.spyOn(Host.prototype, 'minCopies').mockReturnValue(1);
    await expect(runAll()).rejects.toThrow('too few copies');
  });

  it('a primary that trusts its files', async () => {
    vi.spyOn(ModelLog.prototype, 'holds').mockReturnValue(true);
    await expect(runAll()).rejects.toThrow(/a lost commit|a stale read|a destroyed commit/);
  });

  it('a replica that keeps nothing of what a snapshot replaces', async () => {
    vi.spyOn(Host.prototype, 'displaceStore').mockImplementation(function* () {});
    await expect(runAll()).rejects.toThrow('a destroyed commit');
  });

  it('a log that takes a diverged copy for its own', async () => {
    const { locate } = ModelLog.prototype;
    vi.spyOn(ModelLog.prototype, 'locate').mockImplementation(function ({ position }) {
      return locate.call(this, { position, epoch: this.disk.commits[position - 1]?.epoch ?? 0 });
    });
    await expect(runAll()).rejects.toThrow(/a lost commit|the copies differ/);
  });
});
