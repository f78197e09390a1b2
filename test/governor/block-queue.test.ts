import { expect, test } from 'vitest';
import { SqlError, SqlState } from '../../src/base/errors.ts';
import { type Task, Wait } from '../../src/base/task.ts';
import type { Governor } from '../../src/governor/governor.ts';
import { Simulation } from './simulation.ts';

const FOREVER = Number.POSITIVE_INFINITY;

/** Clients that each repeat a block of ten statements, and what is seen of them. */
class Crowd {
  open = 0;
  mostOpen = 0;
  longestWaitMs = 0;
  readonly commits: number[] = [];

  constructor(
    private readonly simulation: Simulation,
    private readonly roundTripMs = 0.1,
    private readonly pauseMs = roundTripMs,
  ) {}

  add(governor: Governor, clients = 1): this {
    for (let i = 0; i < clients; i++) this.simulation.start(governor, this.loop(governor, this.commits.push(0) - 1));
    return this;
  }

  /** Leaves out the start, when every client is new. */
  watch(durationMs: number): this {
    this.simulation.clock.advance(500);
    this.mostOpen = this.longestWaitMs = 0;
    this.commits.fill(0);
    this.simulation.clock.advance(durationMs);
    return this;
  }

  get total(): number {
    return this.commits.reduce((sum, count) => sum + count);
  }

  private *loop(governor: Governor, client: number): Task {
    const { simulation } = this;
    for (;;) {
      const sinceMs = simulation.clock.nowMs();
      const ticket = governor.request('block');
      yield* governor.admit(simulation.scheduler.current, ticket);
      this.longestWaitMs = Math.max(this.longestWaitMs, simulation.clock.nowMs() - sinceMs);
      this.mostOpen = Math.max(this.mostOpen, ++this.open);
      yield* simulation.work(20);
      for (let statement = 0; statement < 10; statement++) {
        yield simulation.roundTrip(this.roundTripMs);
        yield* simulation.work(100);
      }
      this.open--;
      this.commits[client]++;
      governor.finish(ticket);
      yield simulation.roundTrip(this.pauseMs);
    }
  }
}

function* leaveOpen(simulation: Simulation, governor: Governor): Task {
  yield* governor.admit(simulation.scheduler.current, governor.request('block'));
  yield new Wait('client');
}

test.each([1, 200])('200 clients of %i databases have few blocks open, and all get their share', (databases) => {
  const simulation = new Simulation();
  const crowd = new Crowd(simulation);
  for (let i = 0; i < databases; i++) crowd.add(simulation.database(), 200 / databases);
  crowd.watch(2000);
  expect(crowd.mostOpen).toBeLessThan(25);
  expect(crowd.total).toBeGreaterThan(1920);
  expect(Math.min(...crowd.commits)).toBeGreaterThanOrEqual(9);
});

test('slow clients get as many open blocks as it takes to fill the executor', () => {
  const simulation = new Simulation();
  const crowd = new Crowd(simulation, 10).add(simulation.database(), 200).watch(2000);
  expect(crowd.mostOpen).toBeGreaterThan(100);
  expect(crowd.total).toBeGreaterThanOrEqual(1800);
});

test('nobody waits for idle blocks or a long statement', () => {
  const simulation = new Simulation();
  const governor = simulation.database();
  for (let i = 0; i < 50; i++) simulation.start(governor, leaveOpen(simulation, governor));
  simulation.start(governor, simulation.transaction(governor, 2, FOREVER));
  const crowd = new Crowd(simulation).add(governor).watch(100);
  expect(crowd.total).toBeGreaterThan(10);
  expect(crowd.longestWaitMs).toBeLessThan(0.5);
});

test.each([
  [2, 0],
  [0.01, 6],
])('beside a crowd, a database that pauses for %f ms between blocks waits at most %i ms', (pauseMs, mostMs) => {
  const simulation = new Simulation();
  new Crowd(simulation).add(simulation.database(), 500);
  const neighbour = new Crowd(simulation, 0.01, pauseMs).add(simulation.database()).watch(1000);
  expect(neighbour.total).toBeGreaterThan(150);
  expect(neighbour.longestWaitMs).toBeLessThanOrEqual(mostMs);
});

test('crowds split the executor by weight', () => {
  const simulation = new Simulation();
  const [light, heavy] = [simulation.database(), simulation.database({ cpu_weight: 300 })];
  new Crowd(simulation).add(light, 300).add(heavy, 40).watch(2000);
  expect(heavy.cpuUs / light.cpuUs).toBeCloseTo(3, 0.7);
});

test('a block that is cancelled while it waits leaves at once, and never enters', () => {
  const simulation = new Simulation();
  const governor = simulation.database();
  const crowd = new Crowd(simulation).add(governor, 100).watch(1);
  const jobs = Array.from({ length: 50 }, () => simulation.start(governor, leaveOpen(simulation, governor)));
  simulation.clock.advance(20);
  expect(jobs.map(({ wait }) => wait?.reason)).toEqual(jobs.map(() => 'turn'));
  for (const job of jobs) job.interrupt(new SqlError(SqlState.queryCanceled, 'killed'));
  simulation.clock.advance(5);
  expect(jobs.filter(({ state }) => state !== 'done')).toEqual([]);
  expect(crowd.watch(100).mostOpen).toBeGreaterThanOrEqual(16);
});
