import { describe, expect, test } from 'vitest';
import { SqlError, SqlState } from '../../src/base/errors.ts';
import type { Task } from '../../src/base/task.ts';
import type { Governor } from '../../src/governor/governor.ts';
import { resolveOptions } from '../../src/governor/options.ts';
import { Simulation } from './simulation.ts';

const FOREVER = Number.POSITIVE_INFINITY;

/** Microseconds a second, over the next stretch of time. */
function rateOver(simulation: Simulation, governor: Governor, seconds: number): number {
  const beforeUs = governor.cpuUs;
  simulation.clock.advance(seconds * 1000);
  return (governor.cpuUs - beforeUs) / seconds;
}

describe('a database at its rate', () => {
  test.each([1, 16, 256])('gives %i clients the same throughput, and refuses none', (count) => {
    const simulation = new Simulation();
    const governor = simulation.database({ cpu_rate: 100_000 });
    const clients = simulation.clients(governor, count, 20, 100);
    simulation.clock.advance(10_000);
    const before = clients.commits;
    // A window may end just before a burst or just after it, which is 2 × cpu_burst apart.
    expect(Math.abs(rateOver(simulation, governor, 20) - 100_000) * 20).toBeLessThanOrEqual(100_000);
    expect(Math.abs(clients.commits - before - 1000)).toBeLessThanOrEqual(50);
    expect(clients.refusals).toEqual([]);
  });

  test.each([
    ['statement', 1, FOREVER],
    ['transaction', FOREVER, 30],
  ])('gives one endless %s the rate and no more', (_, statements, eachUs) => {
    const simulation = new Simulation();
    const governor = simulation.database({ cpu_rate: 50_000 });
    simulation.clients(governor, 1, statements, eachUs);
    simulation.clock.advance(1000);
    expect(rateOver(simulation, governor, 10) / 50_000).toBeCloseTo(1, 1.5);
    expect(governor.debtUs).toBeLessThanOrEqual(25_200);
    expect(governor.throttledMs).toBeGreaterThan(8000);
  });

  test('admits new transactions beside an endless statement, and both make progress', () => {
    const simulation = new Simulation();
    const governor = simulation.database({ cpu_rate: 100_000 });
    const endless = simulation.start(governor, simulation.transaction(governor, 1, FOREVER));
    simulation.clock.advance(1000);
    const clients = simulation.clients(governor, 16, 1, 1000);
    const beforeUs = endless.cpuUs;
    expect(rateOver(simulation, governor, 10) / 100_000).toBeCloseTo(1, 1);
    expect(clients.commits).toBeGreaterThan(250);
    expect(endless.cpuUs - beforeUs).toBeGreaterThan(250_000);
  });

  test.each([
    { eachUs: 900, pauseMs: 500, mostUs: 2000, isSlowed: false },
    { eachUs: 900, pauseMs: 200, mostUs: 1000, isSlowed: true },
    { eachUs: 5000, pauseMs: 250, mostUs: 1200, isSlowed: true },
  ])('allows for waking up cold, and for no more: $eachUs µs after each $pauseMs ms', (client) => {
    const simulation = new Simulation();
    const governor = simulation.database({ cpu_rate: 1000 });
    function* readNowAndThen() {
      for (;;) {
        yield* simulation.transaction(governor, 1, client.eachUs);
        yield simulation.roundTrip(client.pauseMs);
      }
    }
    simulation.start(governor, readNowAndThen());
    simulation.clock.advance(600_000);
    expect(governor.throttledMs > 0).toBe(client.isSlowed);
    expect(governor.cpuUs).toBeLessThan(600 * client.mostUs + 40_000);
  });

  test('is not held up by transactions left idle', () => {
    const simulation = new Simulation();
    const governor = simulation.database({ cpu_rate: 100_000 });
    function* idle(): Task {
      yield* governor.admit(simulation.scheduler.current, governor.request('block'));
      yield simulation.roundTrip(1e9);
    }
    for (let client = 0; client < 100; client++) simulation.start(governor, idle());
    simulation.clock.advance(2000);
    const clients = simulation.clients(governor, 1, 1, 1000);
    simulation.clock.advance(1000);
    expect(clients.commits).toBeGreaterThanOrEqual(100);
  });

  test('runs a queue in long bursts, within the guarantee and with no transaction paced', () => {
    const simulation = new Simulation();
    const governor = simulation.database({ cpu_rate: 100_000 });
    simulation.clients(governor, 16, 20, 60);
    simulation.clock.advance(5000);
    const burstsUs = [0];
    for (let step = 0; step < 500; step++) {
      const usedUs = rateOver(simulation, governor, 0.02) * 0.02;
      if (usedUs > 0) burstsUs[burstsUs.length - 1] += usedUs;
      else if (burstsUs.at(-1) > 0) burstsUs.push(0);
      expect(governor.debtUs).toBeLessThanOrEqual(50_000);
    }
    expect(Math.min(...burstsUs.slice(1, -1))).toBeGreaterThan(80_000);
    expect(Math.max(...burstsUs)).toBeLessThan(112_000);
  });

  test('admits in order of arrival', () => {
    const simulation = new Simulation();
    const governor = simulation.database({ cpu_rate: 10_000 });
    const order: number[] = [];
    function* numbered(number: number): Task {
      yield* simulation.transaction(governor, 1, 200);
      order.push(number);
    }
    const numbers = Array.from({ length: 200 }, (_, number) => number);
    for (const number of numbers) simulation.start(governor, numbered(number));
    simulation.clock.advance(10_000);
    expect(order).toEqual(numbers);
    expect(simulation.clock.timers.size).toBe(0);
  });
});

describe('a flood', () => {
  test('is slowed, then refused, and served again at the time it was told', () => {
    const simulation = new Simulation();
    const governor = simulation.database({ cpu_rate: 20_000, max_queue_wait: 2000 });
    const few = simulation.clients(governor, 2, 1, 5000);
    simulation.clock.advance(30_000);
    expect([governor.state, few.refusals.length]).toEqual(['slowed', 0]);

    const many = simulation.clients(governor, 50, 1, 5000);
    simulation.clock.advance(100);
    expect(governor.state).toBe('blocked');
    const { code, fields } = many.refusals[0];
    expect([code, fields.reason]).toEqual(['53400', 'cpu_debt']);
    expect(fields.retryAfterMs).toBeGreaterThan(2000);

    few.stopped = many.stopped = true;
    simulation.clock.advance((fields.retryAfterMs ?? 0) * 1.1);
    expect(governor.state).toBe('normal');
  });

  test('leaves a small allowance for reading sys', () => {
    const simulation = new Simulation();
    const governor = simulation.database({ cpu_rate: 1000 });
    simulation.clients(governor, 1, 1, FOREVER);
    simulation.clock.advance(1000);
    expect(governor.state).toBe('blocked');
    function* readSystem(): Task {
      if (governor.proceedOnSpare(simulation.scheduler.current)) yield;
      yield* simulation.work(FOREVER);
    }
    const reader = simulation.start(governor, readSystem());
    simulation.clock.advance(50);
    expect(reader.cpuUs).toBeGreaterThan(49_000);
    simulation.clock.advance(1000);
    expect(rateOver(simulation, governor, 10) / 11_000).toBeCloseTo(1, 1);
  });
});

describe('a change of options', () => {
  test('frees queued and paced work at once', () => {
    const simulation = new Simulation();
    const governor = simulation.database({ cpu_rate: 1, max_queue_wait: 0 });
    simulation.clients(governor, 50, 1, 5000);
    simulation.clock.advance(1000);
    expect(governor.queued).toBeGreaterThan(0);
    governor.configure(resolveOptions({}, {}));
    expect(rateOver(simulation, governor, 0.1)).toBeGreaterThan(990_000);
    expect([governor.state, governor.debtUs]).toEqual(['normal', 0]);
  });

  test('paces running work, and refuses those who would now queue for too long', () => {
    const simulation = new Simulation();
    const governor = simulation.database({ cpu_rate: 500_000 });
    const clients = simulation.clients(governor, 100, 1, 1000);
    simulation.clock.advance(1000);
    governor.configure(resolveOptions({ cpu_rate: 2000 }, {}));
    simulation.clock.advance(10);
    expect(governor.queued).toBeLessThanOrEqual(21);
    expect(clients.refusals.length).toBeGreaterThan(50);
  });
});

describe('cancelling', () => {
  const killed = new SqlError(SqlState.queryCanceled, 'killed');

  test('ends a paced statement and a queued one without waiting for the debt', () => {
    const simulation = new Simulation();
    const governor = simulation.database({ cpu_rate: 1, max_queue_wait: 0 });
    const paced = simulation.start(governor, simulation.transaction(governor, 1, FOREVER));
    simulation.clock.advance(100);
    const queued = simulation.start(governor, simulation.transaction(governor, 1, 100));
    simulation.clock.advance(100);
    expect([paced.state, queued.state, governor.queued]).toEqual(['parked', 'parked', 1]);
    queued.interrupt(killed);
    paced.interrupt(killed);
    simulation.clock.advance(1);
    expect([paced.state, queued.state, governor.queued]).toEqual(['done', 'done', 0]);
  });

  test('spares a commit, which is charged but never paced', () => {
    const simulation = new Simulation();
    const governor = simulation.database({ cpu_rate: 1000 });
    const steps: string[] = [];
    function* commit(): Task {
      yield* simulation.scheduler.current.uninterruptible(simulation.work(100_000));
      steps.push('committed');
      yield simulation.roundTrip();
      steps.push('carried on');
    }
    const job = simulation.start(governor, commit());
    simulation.clock.advance(50);
    job.cancel(killed);
    simulation.clock.advance(51);
    expect([steps, job.state]).toEqual([['committed'], 'done']);
    expect(governor.debtUs).toBeGreaterThan(79_000);
  });
});
