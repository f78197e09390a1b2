// Real clients in loops, against a capped database. What is asserted is counts and bills, which a slow machine only lowers.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { Clients } from '../../bench/clients/client.ts';
import { startLoop } from '../../bench/clients/loop.ts';
import { LIMITS } from '../../src/base/limits.ts';
import { PATIENTLY } from '../support/cluster.ts';
import { loopNamed, newTenant, untilPaced, usageOf } from '../support/loops.ts';
import { basicLogin, TestNode } from '../support/node.ts';

const RATE = 10_000;
/** The rate and the three side allowances, and then all their bursts and credits. */
const MOST_US_PER_MS = (RATE + 18_000) / 1000;
const BURSTS_US = 600_000;

let node: TestNode;

beforeAll(async () => {
  node = await TestNode.start();
});
afterAll(() => node.stop());

async function loopOnCapped(name: string, count = 16) {
  const loop = loopNamed(name);
  const clients = await newTenant(node, `cpu_rate = ${RATE} ${loop.options ?? ''}`);
  await clients.logIn();
  return { clients, tally: await startLoop(loop, clients, count) };
}

describe('a database pays for', () => {
  test.for(['wire-connect', 'wire-full', 'wire-syntax', 'wire-cancel', 'http-full', 'http-sessions'])(
    '%s, and gets few answers',
    async (name) => {
      const startMs = performance.now();
      const { clients, tally } = await loopOnCapped(name);
      await untilPaced(tally);
      const { cpu_us } = await usageOf(node, clients);
      expect(cpu_us).toBeGreaterThan(10 * (tally.succeeded + tally.refused));
      expect(cpu_us).toBeLessThan(BURSTS_US + (performance.now() - startMs) * MOST_US_PER_MS);
    },
  );

  test('a message that is too long, which is thrown away no faster than that', async () => {
    const { tally } = await loopOnCapped('wire-oversize', 2);
    await vi.waitFor(async () => {
      const before = tally.succeeded;
      await sleep(1000);
      expect(tally.succeeded - before).toBeLessThan(400);
    }, PATIENTLY);
    expect(tally.succeeded).toBeLessThan(10_000);
  });
});

test.for([
  ['wire-retry', 2],
  ['wire-retry', 100],
  ['http-retry', 16],
] as const)('%s with %i clients is refused slowly, and still gets work done', async ([name, count]) => {
  const { clients, tally } = await loopOnCapped(name, count);
  await vi.waitFor(() => expect(tally.refused).toBeGreaterThan(0), PATIENTLY);
  await untilPaced(tally);
  const before = tally.succeeded;
  await vi.waitFor(() => expect(tally.succeeded).toBeGreaterThan(before + 2), PATIENTLY);
  const { refused } = tally;
  const usage = await usageOf(node, clients);
  expect(usage.rejected).toBeGreaterThanOrEqual(refused);
  // Had the refusals become debt, it would have grown with each of them.
  expect(usage.cpu_debt_us).toBeLessThan(100_000);
});

test('a tenant finds and kills the cause of a block without waiting behind its retries', async () => {
  const clients = await newTenant(node, `cpu_rate = ${RATE} max_queue_wait = '100ms'`);
  const [runaway, refused, ...retrying] = await Promise.all(Array.from({ length: 202 }, () => clients.logIn()));
  const ending = runaway.query('SELECT count(*) FROM generate_series(1, 10000000000)').catch((error) => error.code);
  await vi.waitFor(async () => expect((await usageOf(node, clients)).cpu_debt_us).toBeGreaterThan(5000), PATIENTLY);
  await expect(refused.query('SELECT 1')).rejects.toMatchObject({ code: '53400' });
  const tally = { succeeded: 0, refused: 0 };
  const isRefused = (client) =>
    client.query('SELECT 1').then(
      () => false,
      ({ code }) => code === '53400',
    );
  const retry = async (client) => {
    while (await isRefused(client)) tally.refused++;
  };
  for (const client of retrying) void retry(client);
  await vi.waitFor(() => expect(tally.refused).toBeGreaterThanOrEqual(retrying.length), PATIENTLY);
  await untilPaced(tally);
  await untilPaced(tally);
  const before = tally.refused;
  const { rows } = await refused.query("SELECT query_id FROM sys.queries WHERE sql LIKE 'SELECT count%'");
  const body = { database: clients.tenant.database, sql: `KILL QUERY '${rows[0].query_id}'` };
  await clients.http(clients.agent(false), { body });
  // In their turns, each of the two would have come after a retry of every client.
  expect(tally.refused - before).toBeLessThan(retrying.length);
  expect(await ending).toBe('57014');
});

test.for(['http-me', 'http-no-database', 'http-many-values', 'wire-no-database'])(
  'its user pays for %s, and the database is still served',
  async (name) => {
    const { clients, tally } = await loopOnCapped(name, 4);
    await untilPaced(tally);
    const body = { database: clients.tenant.database, sql: 'SELECT 1' };
    expect(await clients.http(clients.agent(false), { body })).toContain('"rows"');
    expect((await usageOf(node, clients)).cpu_us).toBeLessThan(80_000);
  },
);

test('a database without a rate pays for its own long requests that fail, so they never wait for the user', async () => {
  const clients = await newTenant(node, '');
  const body = { database: clients.tenant.database, sql: 'SELECT $1 FROM missing', params: ['x'.repeat(4_000_000)] };
  const agent = clients.agent(true);
  const startMs = performance.now();
  for (let n = 0; n < 12; n++) await expect(clients.http(agent, { body })).rejects.toThrow();
  // The user's allowance could not have paid for as much in this time.
  const mostUs = LIMITS.userBurstUs + ((performance.now() - startMs) * LIMITS.allowanceRate) / 1000;
  await vi.waitFor(async () => expect((await usageOf(node, clients)).cpu_us).toBeGreaterThan(mostUs), PATIENTLY);
});

test.for(['stranger-wire', 'stranger-http'])('%s is paced, at no cost to the tenant', async (name) => {
  const tenant = await newTenant(node, `cpu_rate = ${RATE}`);
  await tenant.logIn();
  const strangers = new Clients({ ...tenant.tenant, address: '127.0.0.1' });
  try {
    const tally = await startLoop(loopNamed(name), strangers, 16);
    await untilPaced(tally);
    expect(tally.succeeded).toBe(0);
    await (await node.connect()).query('SELECT 1');
    expect(await usageOf(node, tenant)).toMatchObject({ cpu_debt_us: 0, throttled_ms: 0, rejected: 0 });
  } finally {
    strangers.close();
  }
});

test('a flood of requests that need no admission does not keep transactions out', async () => {
  const { clients, tally } = await loopOnCapped('wire-syntax');
  await untilPaced(tally);
  const client = await clients.logIn();
  for (let n = 0; n < 2; n++) expect((await client.query(`SELECT ${n} AS n`)).rows).toEqual([{ n }]);
});

test('requests that wait to be read end when their clients hang up, and can be cancelled', async () => {
  const { clients, tally } = await loopOnCapped('wire-syntax', 40);
  const { database } = clients.tenant;
  const client = await clients.logIn();
  await untilPaced(tally);
  const admin = await node.connect();
  const sessions = async () =>
    (await admin.query('SELECT 1 FROM sys.sessions WHERE database = $1', [database])).rowCount;
  const body = { database, sql: 'SELECT pg_sleep(600)' };
  const request = clients.start(clients.agent(false), { body }).end(JSON.stringify(body));
  await expect.poll(sessions, PATIENTLY).toBe(43);
  request.destroy();
  await expect.poll(sessions, PATIENTLY).toBe(42);

  const sleeping = client.query(body.sql).catch((error) => error.code);
  // The query has reached the executor once a later one on another connection has been answered.
  await sessions();
  await admin.query('SELECT pg_cancel_backend($1)', [(client as unknown as { processID: number }).processID]);
  expect(await sleeping).toBe('57014');
});

test("a probe is answered although strangers have spent its address's allowance", async () => {
  const clients = await newTenant(node, '');
  const anonymous = { body: {}, password: null };
  let answered = 0;
  const sending = Array.from({ length: 300 }, () => {
    const request = clients.start(clients.agent(false), anonymous).setHeader('content-length', LIMITS.requestBytes);
    return new Promise((sent) => request.on('response', () => answered++).write('{', sent));
  });
  await Promise.all(sending);
  expect(await clients.http(clients.agent(false), { path: '/health', password: null })).toContain('ok');
  // In its turn, it would have come after all of them.
  expect(answered).toBeLessThan(150);
});

test('a pool opens on the smallest rate without waiting for it', async () => {
  const clients = await newTenant(node, 'cpu_rate = 1');
  await Promise.all(Array.from({ length: 150 }, () => clients.logIn()));
  await vi.waitFor(async () => expect((await usageOf(node, clients)).cpu_us).toBeGreaterThan(20_000), PATIENTLY);
  expect(await usageOf(node, clients)).toMatchObject({ cpu_debt_us: 0, throttled_ms: 0 });
});

describe.runIf(process.platform === 'linux')('an address is slowed, and no other, by', () => {
  const connectsAtOnce = async (clients: Clients, port: number): Promise<number> => {
    const attempts = Array.from({ length: 40 }, () => clients.open(port).catch(() => {}));
    // On loopback the kernel connects within the call, and repeats an attempt that was ignored only after a second.
    const outcomes = await Promise.all(attempts.map((attempt) => Promise.race([attempt, sleep(300)])));
    return outcomes.filter(Boolean).length;
  };

  test.each([
    ['stranger-connect', 'pgPort'],
    ['stranger-reset', 'pgPort'],
    ['stranger-http-connect', 'httpPort'],
    ['stranger-http-reset', 'httpPort'],
  ] as const)('%s', async (name, door) => {
    const [stranger, neighbour] = [await newTenant(node, ''), await newTenant(node, '')];
    const open = await stranger.logIn();
    await startLoop(loopNamed(name), stranger, 16);
    await vi.waitFor(async () => expect(await connectsAtOnce(stranger, node[door])).toBeLessThan(30), PATIENTLY);
    expect(await connectsAtOnce(neighbour, node[door])).toBe(40);
    expect((await open.query('SELECT 1 AS n')).rows).toEqual([{ n: 1 }]);
  });
});

test('lifting the rate lets the held clients go', async () => {
  const { clients, tally } = await loopOnCapped('http-syntax');
  await untilPaced(tally);
  await node.query(`ALTER DATABASE ${clients.tenant.database} RESET cpu_rate`);
  const before = tally.refused;
  await vi.waitFor(() => expect(tally.refused).toBeGreaterThan(before + 1000), { timeout: 30_000 });
});

test('refusals of every kind are counted', async () => {
  const clients = await newTenant(node, "max_connections = 1 disk_quota = '64kB' work_memory = '1MB'");
  const client = await clients.logIn();
  await expect(clients.logIn()).rejects.toMatchObject({ code: '53300' });
  await client.query('CREATE TABLE t (s text)');
  const insert = 'INSERT INTO t SELECT md5(n::text) FROM generate_series(1, $1::int) n';
  await expect(client.query(insert, [5000])).rejects.toMatchObject({ code: '53100' });
  await expect(client.query(`SELECT 1 -- ${'x'.repeat(2 ** 21)}`)).rejects.toMatchObject({ code: '53200' });
  await expect(client.query('SET statement_timeout = 1; SELECT pg_sleep(9)')).rejects.toMatchObject({ code: '57014' });
  expect((await usageOf(node, clients)).rejected).toBe(3);
});

test('a connection with too many requests in its pipeline is closed', async () => {
  const clients = await newTenant(node, '');
  const { user, password, database } = clients.tenant;
  const body = JSON.stringify({ database, sql: 'SELECT pg_sleep(600)' });
  const headers = `authorization: ${basicLogin(user, password)}\r\ncontent-type: application/json\r\ncontent-length: ${body.length}`;
  const socket = (await clients.open(node.httpPort)).resume();
  socket.write(
    `POST /v1/sql HTTP/1.1\r\nhost: x\r\n${headers}\r\n\r\n${body}`.repeat(LIMITS.httpPipelinedRequests + 1),
  );
  await once(socket, 'close').catch(() => {});
  expect(socket.bytesRead).toBe(0);
});
