// The lag throttler in virtual time, with replicas that apply at a set speed.
import { describe, expect, test } from 'vitest';
import { throttlerConfig } from '../../src/cli/flags/throttler.ts';
import { LagThrottler } from '../../src/governor/lag-throttler.ts';

const SETTINGS = { targetLagMs: 2000, maxLagMs: 10_000, ignoredSlowest: 0, cells: undefined };

/** Speeds are functions of the time, in cost a millisecond. Clients take `workMs` a transaction, and obey retry times. */
function simulate({ speeds, seconds = 30, clients = 16, workMs = 8, cost = () => 1600, settings = {} }) {
  const throttler = new LagThrottler({ ...SETTINGS, ...settings });
  const log = [];
  const replicas = speeds.map((speed, index) => ({
    speed,
    nodeId: `n${index}`,
    cell: `c${index}`,
    next: 0,
    credit: 0,
  }));
  const sessions = Array.from({ length: clients }, (_, index) => ({ atMs: index, isOpen: false }));
  const lags = [];
  const refusals = [];
  let logged = 0;
  const stateOf = ({ nodeId, cell, next }, nowMs) => {
    return { nodeId, cell, appliedCost: log[next]?.before ?? logged, lagMs: log[next] && nowMs - log[next].atMs };
  };
  for (let nowMs = 0; nowMs < seconds * 1000; nowMs++) {
    const observe = () => {
      const states = replicas.map((replica) => stateOf(replica, nowMs));
      throttler.observe(logged, states, nowMs);
    };
    for (const replica of replicas) {
      replica.credit = log[replica.next] ? replica.credit + replica.speed(nowMs) : 0;
      while (log[replica.next]?.cost <= replica.credit) {
        replica.credit -= log[replica.next++].cost;
        observe();
      }
    }
    for (const session of sessions.filter(({ atMs }) => atMs <= nowMs)) {
      if (session.isOpen) {
        log.push({ atMs: nowMs, before: logged, cost: cost(nowMs) });
        logged += cost(nowMs);
        observe();
        throttler.settle();
      }
      const refusal = throttler.refusal(nowMs);
      if (refusal) refusals.push({ nowMs, refusal });
      else throttler.reserve();
      Object.assign(session, { isOpen: !refusal, atMs: nowMs + (refusal?.fields.retryAfterMs ?? workMs) });
    }
    lags.push(stateOf(replicas[0], nowMs).lagMs ?? 0);
  }
  return { lags, refusals, log, applied: stateOf(replicas[0], 0).appliedCost };
}

const steady = (speed) => () => speed;
const stuttering = (speed) => (nowMs) => (nowMs % 100 < 10 ? speed * 10 : 0);

function expectHeld(lags, targetMs = 2000) {
  expect(lags.reduce((a, b) => Math.max(a, b))).toBeLessThan(1.1 * targetMs);
  expect(lags.reduce((a, b) => a + b) / lags.length).toBeGreaterThan(0.6 * targetMs);
}

describe('the lag throttler', () => {
  test.each([
    ['a steady replica', { speeds: [steady(400)] }],
    ['a replica that runs a tenth of the time', { speeds: [stuttering(400)] }],
    ['a crowd of slow transactions', { speeds: [stuttering(400)], clients: 256, workMs: 300 }],
    [
      'transactions that become ten times dearer',
      { speeds: [steady(400)], cost: (at) => (at < 15_000 ? 1600 : 16_000) },
    ],
  ])('holds lag at the target and keeps busy %s', (_, scenario) => {
    const { lags, applied } = simulate(scenario);
    expectHeld(lags.slice(5000));
    expect(applied).toBeGreaterThan(0.95 * 400 * 30_000);
  });

  test('settles within seconds when a fast replica slows, and lets go when it recovers', () => {
    const speed = (nowMs) => (nowMs < 5000 || nowMs > 25_000 ? 5000 : stuttering(500)(nowMs));
    const { lags, refusals } = simulate({ speeds: [speed], seconds: 35 });
    expectHeld(lags.slice(10_000, 25_000));
    expect(refusals.filter(({ nowMs }) => nowMs < 5000 || nowMs > 27_000)).toEqual([]);
  });

  test('holds a fraction of a second', () => {
    expectHeld(simulate({ speeds: [steady(400)], settings: { targetLagMs: 250 } }).lags.slice(2000), 250);
  });

  test('refuses nothing while the replica keeps up, however many transactions are open', () => {
    expect(simulate({ speeds: [steady(10_000)], clients: 1000, workMs: 400, seconds: 5 }).refusals).toEqual([]);
  });

  test('spares a light writer whose replica is slow to answer', () => {
    const { lags, refusals } = simulate({ speeds: [(at) => (at % 900 < 5 ? 9000 : 0)], clients: 1, workMs: 100 });
    expect(lags.some((lagMs) => lagMs > 700)).toBe(true);
    expect(refusals).toEqual([]);
  });

  test('admits nothing above the maximum', () => {
    const throttler = new LagThrottler(SETTINGS);
    const replica = { nodeId: 'n', cell: 'c', appliedCost: 0, lagMs: 10_500 };
    throttler.observe(1e6, [replica], 0);
    throttler.observe(1e6, [{ ...replica, appliedCost: 1e6 - 1 }], 10);
    expect(throttler.refusal(10)).toMatchObject({
      code: '53000',
      message: expect.stringMatching(/^UNAVAILABLE.*10500 ms behind.*maximum of 10000 ms/),
      fields: { reason: 'replication_lag', retryAfterMs: 2000 },
    });
    throttler.observe(1e6, [{ ...replica, appliedCost: 1e6 - 1, lagMs: 9000 }], 20);
    expect(throttler.refusal(20)).toBeUndefined();
  });

  test.each([
    [{}, 2, true],
    [{ cells: ['c1'] }, 2, false],
    [{ cells: ['c0'] }, 2, true],
    [{ ignoredSlowest: 1 }, 2, false],
    [{ ignoredSlowest: 1 }, 1, true],
  ])('with %j and %i replicas of which the first is slow, throttling is %s', (settings, count, isThrottled) => {
    const { refusals } = simulate({ speeds: [steady(400), steady(10_000)].slice(0, count), settings, seconds: 3 });
    expect(refusals.length > 0).toBe(isThrottled);
  });
});

describe('--tx-throttler-config', () => {
  test.each([
    'target_replication_lag_sec:0.5 ignore_n_slowest_replicas:1 max_increase:1',
    'target_replication_lag_sec: .5\r\n# a comment\r\nmax_increase : 1;\nIGNORE_N_SLOWEST_REPLICAS: 1,',
  ])('reads %j', (text) => {
    const expected = { targetLagMs: 500, maxLagMs: 10_000, ignoredSlowest: 1, needless: ['max_increase'] };
    expect(throttlerConfig(text)).toEqual(expected);
  });

  test.each([
    ['target_lag:2', /no field "target_lag"/],
    ['target_replication_lag_sec=2', /is not a field/],
    ['target_replication_lag_sec:', /must be a number/],
    ['target_replication_lag_sec:2s', /must be a number/],
    ['target_replication_lag_sec:1,5', /"5" is not a field/],
    ['target_replication_lag_sec:0', /above 0/],
    ['target_replication_lag_sec:20', /10, which is below the target of 20/],
    ['initial_rate:1 initial_rate:2', /twice/],
    ['ignore_n_slowest_replicas:1.5', /whole/],
  ])('refuses %j', (text, message) => {
    expect(() => throttlerConfig(text)).toThrow(message);
  });
});
