import { expect, test } from 'vitest';
import { SqlError, SqlState } from '../../src/base/errors.ts';
import { type Task, Wait, type WaitReason } from '../../src/base/task.ts';
import { systemClock } from '../../src/governor/clock.ts';
import { billedCpuUs, createLedger, Meter, type Payer } from '../../src/governor/meter.ts';
import { Simulation, VirtualClock } from './simulation.ts';

const FOREVER = Number.POSITIVE_INFINITY;

test('saturating databases split the executor by weight, however many connections each has', () => {
  const simulation = new Simulation();
  const weights = [100, 300, 100, 200, 50, 250];
  const governors = weights.map((cpu_weight) => simulation.database({ cpu_weight }));
  for (const [at, governor] of governors.entries()) simulation.clients(governor, at === 0 ? 200 : 1, 1, FOREVER);
  simulation.clock.advance(2000);
  for (const [at, governor] of governors.entries()) expect(governor.cpuUs / 2000 / weights[at]).toBeCloseTo(1, 1.5);
});

test('a light database goes ahead of a crowd, but gains no credit by having been idle', () => {
  const simulation = new Simulation();
  const [crowd, light] = [simulation.database(), simulation.database()];
  simulation.clients(crowd, 32, 1, FOREVER);
  simulation.clock.advance(1000);
  const job = simulation.start(light, simulation.work(50));
  simulation.clock.advance(0.1);
  expect(job.state).toBe('done');
  simulation.clients(light, 1, 1, FOREVER);
  simulation.clock.advance(100);
  expect(light.cpuUs).toBeLessThan(52_000);
});

test.each<[WaitReason, string]>([
  ['client', 'done'],
  ['lock', 'ready'],
])('on an idle executor, waking a %s wait leaves the job %s', (reason, state) => {
  const simulation = new Simulation();
  const wait = new Wait(reason);
  function* parked(): Task {
    yield wait;
  }
  const job = simulation.start(simulation.database(), parked());
  simulation.clock.advance(1);
  wait.wake();
  expect(job.state).toBe(state);
});

test("a database's replies go out together, at its expense, before another database runs", () => {
  const simulation = new Simulation();
  const { clock, scheduler } = simulation;
  const [crowd, other] = [simulation.database({ cpu_weight: 1000 }), simulation.database()];
  const events: string[] = [];
  function* request(name: string): Task {
    yield* simulation.work(10);
    events.push(`run ${name}`);
    scheduler.reply(() => {
      clock.burn(5);
      events.push(`send ${name}`);
    });
  }
  for (const name of 'abc') simulation.start(crowd, request(name));
  simulation.start(other, request('x'));
  clock.advance(1);
  expect(events).toEqual(['run a', 'send a', 'run x', 'send x', 'run b', 'run c', 'send b', 'send c']);
  expect([crowd.cpuUs, other.cpuUs]).toEqual([45, 15]);
});

test('a reply is not held beyond its turn by a long job of the same database', () => {
  const simulation = new Simulation();
  const governor = simulation.database();
  let sentAtMs = FOREVER;
  function* request(): Task {
    yield* simulation.work(10);
    simulation.scheduler.reply(() => {
      sentAtMs = simulation.clock.nowMs();
    });
  }
  simulation.start(governor, request());
  simulation.start(governor, simulation.work(FOREVER));
  simulation.clock.advance(10);
  expect(sentAtMs).toBeCloseTo(0.21);
});

test('an interrupted job is not woken again by the wait that it left', () => {
  const simulation = new Simulation();
  const [first, second] = [new Wait('lock'), new Wait('lock')];
  function* survivor(): Task {
    try {
      yield first;
    } catch {
      yield second;
    }
  }
  const job = simulation.start(simulation.database(), survivor());
  simulation.clock.advance(1);
  job.interrupt(new SqlError(SqlState.queryCanceled, 'killed'));
  simulation.clock.advance(1);
  first.wake();
  simulation.clock.advance(1);
  expect([job.state, job.wait]).toEqual(['parked', second]);
});

function payer(): Payer & { sharedUs: number } {
  return {
    likelyUs: 0,
    sharedUs: 0,
    chargeShared(cpuUs: number): void {
      this.sharedUs += cpuUs;
    },
  };
}

test('two executors share out the other threads once, by what their payers caused', () => {
  const ledger = createLedger(2);
  const clock = new VirtualClock();
  const meters = [new Meter(clock, ledger, 0), new Meter(clock, ledger, 1)];
  const payers = [payer(), payer()];
  meters[0].expect(payers[0], 1000);
  meters[1].expect(payers[1], 3000);
  clock.otherThreadsUs += 8000;
  for (const meter of meters) meter.shareOutIfDue(100);
  expect(payers.map(({ sharedUs }) => sharedUs)).toEqual([2000, 6000]);
  expect(billedCpuUs(ledger)).toBe(8000);
});

test('a small payer pays for its wake-up, but not for what the node did while it was idle', () => {
  const clock = new VirtualClock();
  const meter = new Meter(clock, createLedger(1), 0);
  const small = payer();
  clock.burn(30 + 50);
  expect(meter.read(small, 0.05)).toBe(80);
  clock.burn(50_000);
  clock.otherThreadsUs += 1e6;
  expect(meter.read(small, 0.05)).toBe(150);
  meter.shareOutIfDue(1000);
  expect(small.sharedUs).toBe(230);
});

test('time that was taken for CPU is made up for by the next readings', () => {
  const clock = new VirtualClock();
  const meter = new Meter(clock, createLedger(1), 0);
  const owner = payer();
  clock.burn(10);
  expect([meter.assume(owner, 0.02), meter.read(owner, 0.005)]).toEqual([20, 0]);
  clock.burn(50);
  expect(meter.read(owner, 0.05)).toBe(40);
});

test("the thread's clock counts work but not sleep", () => {
  const beforeUs = systemClock.threadCpuUs();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
  const sleptUs = systemClock.threadCpuUs() - beforeUs;
  expect(sleptUs).toBeGreaterThan(0);
  expect(sleptUs).toBeLessThan(100_000);
});
