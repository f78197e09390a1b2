// The benchmark's client loops, against a test node.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, vi } from 'vitest';
import { Clients } from '../../bench/clients/client.ts';
import { HTTP_LOOPS } from '../../bench/clients/http-loops.ts';
import type { Loop, Tally } from '../../bench/clients/loop.ts';
import { WIRE_LOOPS } from '../../bench/clients/wire-loops.ts';
import type { TestNode } from './node.ts';

/** Far below what a node answers when it does not pace, and above what the least price of an answer allows. */
const MOST_ANSWERS_PER_SECOND = 400;

let tenants = 0;

export function loopNamed(name: string): Loop {
  return [...WIRE_LOOPS, ...HTTP_LOOPS].find((loop) => loop.name === name) as Loop;
}

/** A new user and database of one name, whose clients come from an address of their own. */
export async function newTenant(node: TestNode, options: string, usesTls = false): Promise<Clients> {
  const name = `tenant_${++tenants}`;
  await node.query(`CREATE USER ${name} PASSWORD 'secret'`);
  await node.query(`CREATE DATABASE ${name} OWNER ${name} ${options}`);
  const { pgPort, httpPort } = node;
  const address = process.platform === 'linux' ? `127.2.0.${tenants}` : '127.0.0.1';
  const clients = new Clients({ pgPort, httpPort, usesTls, user: name, password: 'secret', database: name, address });
  onTestFinished(() => clients.close());
  return clients;
}

export async function usageOf(node: TestNode, { tenant }: Clients) {
  const totals = ['cpu_us', 'cpu_debt_us', 'throttled_ms', 'rejected'].map((name) => `sum(${name})::float8 AS ${name}`);
  const sql = `SELECT ${totals.join()} FROM sys.database_usage WHERE database = '${tenant.database}'`;
  return (await node.query<Record<string, number>>(sql))[0];
}

/** Waits until the bursts are spent: for a second in which some answers come, but few. */
export function untilPaced(tally: Tally): Promise<void> {
  const second = async (): Promise<void> => {
    const before = tally.succeeded + tally.refused;
    await sleep(1000);
    const answers = tally.succeeded + tally.refused - before;
    expect(answers).toBeGreaterThan(0);
    expect(answers).toBeLessThan(MOST_ANSWERS_PER_SECOND);
  };
  return vi.waitFor(second, { timeout: 60_000, interval: 1 });
}
