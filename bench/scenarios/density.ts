// What do thousands of databases cost a node: at its start, while idle, on first use, and when many work at once?

import { rmSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { Agent } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { type Figures, median, progress, type Report, ratio } from '../figures/report.ts';
import { cpuUs, residentMb } from '../figures/usage.ts';
import { httpSender } from '../load/sessions.ts';
import { connect } from '../servers/database.ts';
import { type Server, withServer } from '../servers/server.ts';
import { startStint } from '../servers/stint.ts';

interface DensitySettings {
  readonly databases: number;
  readonly active: number;
  readonly seconds: number;
}

const SCHEMA = `CREATE TABLE accounts (id integer PRIMARY KEY, balance integer);
  INSERT INTO accounts SELECT n, 0 FROM generate_series(1, 100) n`;
const READ = 'SELECT balance FROM accounts WHERE id = 1';
const WRITE = 'UPDATE accounts SET balance = balance + 1 WHERE id = 1';
const CREATORS = 16;
const FIRST_QUERIES = 200;
/** V8 goes on compiling for a moment after the node has started. */
const SETTLING_MS = 2000;

export async function run(settings: DensitySettings): Promise<Report> {
  if (settings.active > settings.databases) throw new Error('--active must not be more than --databases');
  const dataDir = await mkdtemp(join(tmpdir(), 'stint-bench-'));
  process.once('exit', () => rmSync(dataDir, { recursive: true, force: true, maxRetries: 5 }));
  const start = (): Promise<Server> => startStint([], ['--data-dir', dataDir]);
  await withServer(start(), (server) => populate(server, settings.databases));
  const startMs = performance.now();
  return withServer(start(), async (server) => {
    const row = { databases: settings.databases, start_s: (performance.now() - startMs) / 1000 };
    const rows = [{ ...row, ...(await idle(server, settings)), ...(await queryClosed(server, settings)) }];
    return { rows, summary: await work(server, settings) };
  });
}

function connectTo(server: Server, number: number): Promise<pg.Client> {
  return connect(Object.assign(new URL(server.url), { pathname: `/tenant_${number}` }).href);
}

/** Over HTTP, whose logins cost far less. */
async function populate(server: Server, databases: number): Promise<void> {
  let next = 0;
  const create = async (): Promise<void> => {
    const agent = new Agent({ keepAlive: true });
    const send = httpSender(server, agent);
    while (next < databases) {
      const database = `tenant_${next++}`;
      if (next % 1000 === 0) progress(`creating databases: ${next}/${databases}`);
      await send('POST', '/v1/sql', { sql: `CREATE DATABASE ${database}` });
      await send('POST', '/v1/sql', { database, sql: SCHEMA });
    }
    agent.destroy();
  };
  await Promise.all(Array.from({ length: CREATORS }, create));
}

async function idle({ pid }: Server, { seconds }: DensitySettings): Promise<Figures> {
  progress('idling');
  await sleep(SETTLING_MS);
  const beforeUs = cpuUs(pid);
  await sleep(seconds * 1000);
  const usedUs = beforeUs === null ? null : Number(cpuUs(pid)) - beforeUs;
  return { idle_cpu_percent: ratio(usedUs, seconds * 1e4), idle_mb: residentMb(pid) };
}

async function queryClosed(server: Server, { databases }: DensitySettings): Promise<Figures> {
  progress('first queries');
  const timesMs: number[] = [];
  for (let number = Math.max(0, databases - FIRST_QUERIES); number < databases; number++) {
    const client = await connectTo(server, number);
    const startMs = performance.now();
    await client.query(READ);
    timesMs.push(performance.now() - startMs);
    await client.end();
  }
  return { first_query_median_ms: median(timesMs), first_query_worst_ms: Math.max(...timesMs) };
}

/** A database is served if it met no error, and each read saw every write before it. */
async function work(server: Server, { active, seconds }: DensitySettings): Promise<Figures> {
  progress(`${active} databases at once`);
  const clients: pg.Client[] = [];
  while (clients.length < active) clients.push(await connectTo(server, clients.length));
  const startMs = performance.now();
  const rounds = clients.map(async (client) => {
    let writes = 0;
    do {
      await client.query(WRITE);
      const [{ balance }] = (await client.query(READ)).rows;
      if (balance !== ++writes) throw new Error(`read ${balance} after ${writes} writes`);
    } while (performance.now() - startMs < seconds * 1000);
    return writes;
  });
  const outcomes = await Promise.allSettled(rounds);
  const elapsedSeconds = (performance.now() - startMs) / 1000;
  const served = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []));
  const figures = {
    active,
    served: served.length,
    first_error: outcomes.find((outcome) => outcome.status === 'rejected')?.reason.message ?? 'none',
    commits_per_second: served.reduce((sum, writes) => sum + writes, 0) / elapsedSeconds,
    fewest_commits: Math.min(...served),
    median_commits: median(served),
    active_mb: residentMb(server.pid),
  };
  await Promise.all(clients.map((client) => client.end()));
  return figures;
}
