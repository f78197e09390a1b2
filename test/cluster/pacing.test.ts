// A database pays for what a node that only relays it spends, from the one account that its primary keeps.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startLoop } from '../../bench/clients/loop.ts';
import { TestCluster } from '../support/cluster.ts';
import { loopNamed, newTenant, untilPaced, usageOf } from '../support/loops.ts';

let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.start(2);
});
afterAll(() => cluster.stop());

test.for(['wire-connect', 'wire-cancel', 'http-syntax'])('%s through a relay is billed and paced', async (name) => {
  const [primary, relay] = cluster.nodes;
  const clients = await newTenant(relay, `cpu_rate = 10000 replicas = 0 primary_node = '${primary.id}'`);
  expect(await cluster.primaryOf(clients.tenant.database)).toBe(primary);
  const tally = await startLoop(loopNamed(name), clients, 8);
  await untilPaced(tally);
  const { cpu_us } = await usageOf(primary, clients);
  expect(cpu_us).toBeGreaterThan(20 * (tally.succeeded + tally.refused));
});
