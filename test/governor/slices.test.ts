import { expect, test } from 'vitest';
import {
  atOnce,
  atOnceIfShort,
  restartable,
  sliceOver,
  startSlice,
  type Task,
  Unfinished,
} from '../../src/base/task.ts';
import { Simulation } from './simulation.ts';

test('the longest slice is CPU between two pauses, is one database’s own, and moves with it', () => {
  const simulation = new Simulation();
  const { clock, scheduler } = simulation;
  const [stalling, neighbour, moved] = [simulation.database(), simulation.database(), simulation.database()];
  function* stall(): Task {
    clock.burn(20_000);
    scheduler.unbilledUs(clock.nowMs());
    clock.burn(10_000);
    yield;
    // The kernel runs something else.
    clock.timeMs += 100;
    yield* simulation.work(50_000);
  }
  simulation.start(stalling, stall());
  simulation.start(neighbour, simulation.work(50_000));
  clock.advance(1000);
  moved.adopt(stalling.handoff());
  expect([stalling, neighbour, moved].map((governor) => governor.longestSliceUs)).toEqual([30_000, 200, 30_000]);
});

function* pausesIn(steps: number): Task<number> {
  let pauses = 0;
  for (let step = 0; step < steps; step++) {
    if (!sliceOver()) continue;
    pauses++;
    yield;
  }
  return pauses;
}

test('work that runs on past its slice seldom yields, and its caller pauses at the next chance', () => {
  startSlice(0);
  expect(atOnce(pausesIn(10_000))).toBeLessThan(100);
  expect(sliceOver(0)).toBe(true);
  startSlice(0);
  expect(() => atOnce(pausesIn(300_000))).toThrow(/steps on one array/);
});

test('a long call gives up early only where it can be made again', () => {
  const call = () => atOnceIfShort(() => pausesIn(30_000));
  startSlice(0);
  expect(() => restartable(call, [], {}, {})).toThrow(Unfinished);
  startSlice(0);
  expect(call()).toBeGreaterThan(0);
});
