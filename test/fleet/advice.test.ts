import { expect, test } from 'vitest';
import type { StoredOptions } from '../../src/governor/options.ts';
import { Simulation } from '../governor/simulation.ts';
import { seededRandom } from '../storage/harness.ts';

/** Each transaction's arrival and cost: a trickle, with bursts of a random length every few seconds. */
function record(seed: number, longestBurstMs: number, costUs: number): [atMs: number, cpuUs: number][] {
  const random = seededRandom(seed);
  const arrivals: [number, number][] = [];
  for (let atMs = 0; atMs < 90_000; ) {
    for (const endMs = atMs + 2000 + random(6000); atMs < endMs; atMs += 100 + random(400))
      arrivals.push([atMs, costUs]);
    for (const endMs = atMs + 100 + random(longestBurstMs); atMs < endMs; atMs += 2 + random(10))
      arrivals.push([atMs, costUs / 2 + random(costUs)]);
  }
  return arrivals;
}

function play(arrivals: [number, number][], options: StoredOptions) {
  const simulation = new Simulation();
  const governor = simulation.database({ max_queue_wait: 0, ...options });
  let waited = 0;
  const request = governor.request.bind(governor);
  governor.request = (kind) => {
    const ticket = request(kind);
    if (ticket.state !== 'admitted') waited++;
    return ticket;
  };
  for (const [atMs, cpuUs] of arrivals) {
    simulation.clock.advance(Math.max(0, atMs - simulation.clock.timeMs));
    simulation.start(governor, simulation.transaction(governor, 1, cpuUs));
  }
  simulation.clock.advance(1000);
  return { waiting: waited / arrivals.length, advice: governor.demand.advice(simulation.clock.timeMs) };
}

test.for([
  [1, 300, 1000],
  [2, 1500, 400],
  [3, 4000, 2000],
])(
  'the advice leaves under one in a hundred waiting, and half of it does not (seed %i)',
  ([seed, longestBurstMs, costUs]) => {
    const arrivals = record(seed, longestBurstMs, costUs);
    const { rate, burstUs, basedOnMs } = play(arrivals, {}).advice;
    expect(basedOnMs).toBeGreaterThan(90_000);
    expect(play(arrivals, { cpu_rate: rate, cpu_burst: burstUs }).waiting).toBeLessThan(0.01);
    expect(play(arrivals, { cpu_rate: rate / 2, cpu_burst: burstUs / 2 }).waiting).toBeGreaterThan(0.01);
  },
);
