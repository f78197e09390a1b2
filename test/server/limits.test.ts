// The doors' limits on time and number, driven in this process so that the clock can be moved.
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import { createLedger } from '../../src/governor/meter.ts';
import { resolveOptions } from '../../src/governor/options.ts';
import { Latency } from '../../src/monitor/latency.ts';
import { createHttpDoor, type HttpParts } from '../../src/server/http/door.ts';
import { HttpSessions } from '../../src/server/http/sessions.ts';
import type { Authenticator } from '../../src/server/login/authenticator.ts';
import { renderMetrics } from '../../src/server/reporting/metrics.ts';
import type { Registration, Router } from '../../src/server/threads/router.ts';
import { WireDoor } from '../../src/server/wire/door.ts';
import type { DatabaseMetrics } from '../../src/tenant/database.ts';
import type { NodeShare } from '../../src/tenant/node.ts';
import { payersOfStrangers } from '../support/payers.ts';
import { message, RawClient } from '../support/raw-client.ts';

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] }));
afterEach(() => void vi.useRealTimers());

/** Gives a way to open connections that the door has accepted and that never log in. */
async function silentClients(): Promise<() => Promise<RawClient>> {
  const door = new WireDoor({} as Authenticator, {} as Router, payersOfStrangers());
  await once(door.server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => door.close());
  const { port } = door.server.address() as AddressInfo;
  return async () => (await Promise.all([RawClient.open(port), once(door.server, 'connection')]))[0];
}

async function isServed(client: RawClient): Promise<boolean> {
  client.send(message('', 80877103));
  return String(await client.bytes(1)) === 'N';
}

function registration(leave = (): void => {}): Registration {
  const executor = { call: async () => {}, tell: () => {} };
  return {
    executor,
    settled: async () => executor,
    target: { database: { id: 'shop' }, login: { userName: 'admin', sessionId: 1 } },
    leave,
  } as unknown as Registration;
}

test('a login has a deadline, which talking does not move', async () => {
  const client = await (await silentClients())();
  vi.advanceTimersByTime(LIMITS.loginMs - 1);
  expect(await isServed(client)).toBe(true);
  vi.advanceTimersByTime(1);
  expect(await client.ask()).toEqual(['FATAL 57014']);
});

test('one login too many ends the oldest', async () => {
  const open = await silentClients();
  const clients: RawClient[] = [];
  while (clients.length <= LIMITS.pendingLogins) clients.push(await open());
  expect(await clients[0].ask()).toEqual(['FATAL 53300']);
  expect(await isServed(clients[1])).toBe(true);
});

test("an HTTP session expires only when idle, and is only its user's", async () => {
  const sessions = new HttpSessions();
  const leave = vi.fn();
  const token = await sessions.open(registration(leave));
  await expect(sessions.use(token, { name: 'other' }, async () => {})).rejects.toMatchObject({ code: '08003' });
  await sessions.use(token, { name: 'admin' }, async () => void vi.advanceTimersByTime(2 * LIMITS.httpSessionIdleMs));
  vi.advanceTimersByTime(LIMITS.httpSessionIdleMs - 1);
  expect(leave).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1);
  expect(leave).toHaveBeenCalledOnce();
  await expect(sessions.use(token, { name: 'admin' }, async () => {})).rejects.toMatchObject({ code: '08003' });
});

test('one HTTP session too many is refused', async () => {
  const sessions = new HttpSessions();
  const tokens = await Promise.all(Array.from({ length: LIMITS.httpSessions }, () => sessions.open(registration())));
  await expect(sessions.open(registration())).rejects.toMatchObject({ code: '53300' });
  sessions.close(tokens[0], { name: 'admin' });
  await expect(sessions.open(registration())).resolves.toBeTypeOf('string');
});

test('an HTTP request has a deadline', async () => {
  vi.useRealTimers();
  expect((await createHttpDoor({ payers: payersOfStrangers() } as HttpParts)).server.requestTimeout).toBe(
    LIMITS.httpRequestMs,
  );
});

test('/metrics leaves out the databases that have used least CPU', async () => {
  const held = {
    sessions: 0,
    workMemoryBytes: 0,
    tempBytes: 0,
    diskBytes: 0,
    memoryPages: 0,
    diskPages: 0,
    cachePages: 0,
    options: resolveOptions({}, {}),
  };
  const work = { cpuDebtUs: 0, queued: 0, throttledMs: 0, transactions: 0, refusals: {}, latency: new Latency() };
  const used = (cpuUs: number): DatabaseMetrics => ({ name: `d${cpuUs}`, state: 'normal', cpuUs, ...held, ...work });
  const databases = Array.from({ length: LIMITS.metricsDatabases + 1 }, (_, i) => used(i));
  const text = await renderMetrics({ ledger: createLedger(1), startedAtUnixMs: 0 } as NodeShare, databases);
  expect(text.match(/^stint_database_cpu_seconds_total/gm)).toHaveLength(LIMITS.metricsDatabases);
  expect(text).not.toContain('"d0"');
  expect(text).toContain('stint_omitted_databases 1\n');
});
