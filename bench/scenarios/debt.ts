// What happens to a database that wants far more than its `cpu_rate`: by one endless statement, and by a flood.

import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { type Figures, progress, type Report, ratio } from '../figures/report.ts';
import { cpuUs } from '../figures/usage.ts';
import { type Database, withDatabase } from '../servers/database.ts';
import { withServer } from '../servers/server.ts';
import { subject, type Targets } from '../servers/target.ts';

interface DebtSettings extends Targets {
  readonly rate: number;
  readonly seconds: number;
  readonly threads: number;
}

const CROSS_JOIN = 'SELECT count(*) FROM generate_series(1, 2000000000) a, generate_series(1, 1000) b';
const FLOODING = 'SELECT count(*) FROM generate_series(1, 100000)';
const MAX_QUEUE_WAIT_MS = 1000;
/** Long enough to spend the burst, and to run into as much debt. */
const SETTLING_MS = 1000;
const PATIENCE_MS = 30_000;

export function run(settings: DebtSettings): Promise<Report> {
  return withServer(subject(settings), async (server) => {
    const rows = [await withDatabase(server, (database) => runEndless(database, settings))];
    return { rows, summary: await withDatabase(server, (database) => flood(database, settings)) };
  });
}

function errorOf(client: pg.Client, sql: string): Promise<pg.DatabaseError | undefined> {
  return client.query(sql).then(
    () => undefined,
    (error) => error,
  );
}

async function runEndless(database: Database, { rate, seconds }: DebtSettings): Promise<Figures> {
  progress('one endless cross join');
  const client = await database.connect();
  await client.query(`SET statement_timeout = ${SETTLING_MS}`);
  await errorOf(client, CROSS_JOIN);
  const timeout_ms = seconds * 1000 + 2 * SETTLING_MS;
  await client.query(`SET statement_timeout = ${timeout_ms}`);
  await database.setOption('cpu_rate', rate);
  const startMs = performance.now();
  const ending = errorOf(client, CROSS_JOIN);
  const read = async (): Promise<number[]> => [
    (performance.now() * rate) / 1000,
    cpuUs(database.server.pid) ?? Number.NaN,
    await database.billUs(),
  ];
  await sleep(SETTLING_MS);
  const before = await read();
  await sleep(seconds * 1000);
  const [earnedUs, processUs, billUs] = (await read()).map((total, i) => total - before[i]);
  const shares = { bill_over_rate: billUs / earnedUs, cpu_over_rate: ratio(processUs || null, earnedUs) };
  const ended_by = (await ending)?.detail ?? null;
  return { cpu_rate: rate, ...shares, timeout_ms, ended_after_ms: performance.now() - startMs, ended_by };
}

/** Another client joins with each answer, so the waits grow until one is refused. */
async function flood(database: Database, { rate, threads }: DebtSettings): Promise<Figures> {
  progress('a flood');
  const clients = await Promise.all(Array.from({ length: threads }, () => database.connect()));
  await clients[0].query(FLOODING);
  await database.setOption('cpu_rate', rate);
  await database.setOption('max_queue_wait', MAX_QUEUE_WAIT_MS);
  const endsAtMs = performance.now() + PATIENCE_MS;
  const timesMs: number[] = [];
  const members: Promise<void>[] = [];
  let refusal: { error: pg.DatabaseError; atMs: number } | undefined;
  const join = async (client: pg.Client): Promise<void> => {
    while (!refusal && performance.now() < endsAtMs) {
      const startMs = performance.now();
      const error = await errorOf(client, FLOODING);
      if (error) refusal ??= { error, atMs: performance.now() };
      else timesMs.push(performance.now() - startMs);
      if (members.length < threads) members.push(join(clients[members.length]));
    }
  };
  members.push(join(clients[0]));
  for (const member of members) await member;
  if (!refusal) throw new Error(`${threads} clients were never refused; try more --threads or a lower --rate`);
  while ((await errorOf(clients[0], 'SELECT 1')) && performance.now() < endsAtMs) await sleep(10);
  return {
    flood_first_answer_ms: timesMs[0],
    flood_slowest_answer_ms: Math.max(...timesMs),
    flood_refused_with: `${refusal.error.code} ${refusal.error.detail}`,
    flood_served_again_after_ms: performance.now() < endsAtMs ? performance.now() - refusal.atMs : null,
  };
}
