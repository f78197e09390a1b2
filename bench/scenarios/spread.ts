// One workload spread evenly over many small databases, against PostgreSQL.

import { EventEmitter, once, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Database, versionOf } from '../database.ts';
import type { Load } from '../driver.ts';
import { DRIVERS } from '../measure.ts';
import { withPair } from '../pair.ts';
import { type Figures, median, progress, type Report, ratio } from '../report.ts';
import type { Targets } from '../target.ts';
import { cpuUs } from '../usage.ts';
import { createTable } from '../workloads.ts';

interface SpreadSettings extends Targets, Load {
  readonly databases: number;
  readonly rounds: number;
}

interface Run extends Figures {
  readonly tps: number;
  readonly cpu_us_per_tx: number | null;
}

/** How long after the first load generator the last may start. */
const LONGEST_START_S = 120;

export function run(settings: SpreadSettings): Promise<Report> {
  return withPair(settings, settings.databases * settings.threads, async (stint, postgres) => {
    const ours: Database[] = [];
    const theirs: Database[] = [];
    try {
      await addDatabases(ours, stint, settings);
      await addDatabases(theirs, postgres, settings);
      const own: Run[] = [];
      const peer: Run[] = [];
      for (let round = 1; round <= settings.rounds; round++) {
        own.push({ server: stint.server.name, round, ...(await measureAll(ours, settings)) });
        peer.push({
          server: postgres.server.name,
          round,
          ...(await measureAll(theirs, { ...settings, door: 'wire' })),
        });
      }
      const over = (name: 'tps' | 'cpu_us_per_tx'): number | null =>
        ratio(median(own.map((one) => one[name] ?? 0)), median(peer.map((one) => one[name] ?? 0)));
      const summary = { tps_over_postgres: over('tps'), cpu_us_per_tx_over_postgres: over('cpu_us_per_tx') };
      return { rows: [...own, ...peer], summary: { ...summary, postgres: await versionOf(postgres) } };
    } finally {
      // Each drop costs PostgreSQL a checkpoint, and a server that the harness started is removed whole.
      const given = [...(settings.url ? ours : []), ...(settings.postgresUrl ? theirs : [])];
      for (const database of given) await database.drop();
    }
  });
}

async function addDatabases(list: Database[], { server, admin }: Database, settings: SpreadSettings): Promise<void> {
  while (list.length < settings.databases) {
    const database = new Database(server, admin);
    list.push(database);
    await admin.query(`CREATE DATABASE ${database.name}`);
    await createTable(database, settings.rows);
  }
}

/** Counts what is reported over `seconds`, from when the last load generator has had its warm-up. */
async function measureAll(databases: readonly Database[], load: Load): Promise<Run> {
  const { server } = databases[0];
  const total = { transactions: 0, errors: 0 };
  const stopper = new AbortController();
  const cold = new Set(databases);
  const events = new EventEmitter();
  // Each generator listens for both.
  setMaxListeners(0, process, stopper.signal);
  const long = { ...load, seconds: load.seconds + LONGEST_START_S, stop: stopper.signal };
  const generators = databases.map((database) =>
    DRIVERS[load.driver](database, long, (second, counts) => {
      total.transactions += counts.transactions;
      total.errors += counts.errors;
      if (second >= load.warmup && cold.delete(database) && cold.size === 0) events.emit('warm');
    }),
  );
  const ended = Promise.race(generators).then(() => Promise.reject(new Error('a load generator ended too soon')));
  try {
    await Promise.race([once(events, 'warm'), ended]);
    const start = { ...total, atMs: performance.now(), cpuUs: cpuUs(server.pid) };
    await Promise.race([sleep(load.seconds * 1000), ended]);
    const transactions = total.transactions - start.transactions;
    const tps = (transactions * 1000) / (performance.now() - start.atMs);
    const endUs = cpuUs(server.pid);
    const usedUs = start.cpuUs === null || endUs === null ? null : endUs - start.cpuUs;
    progress(`${server.name}, ${databases.length} databases: ${tps.toFixed(0)} tps`);
    return { tps, errors: total.errors - start.errors, cpu_us_per_tx: ratio(usedUs, transactions) };
  } finally {
    stopper.abort();
    await Promise.allSettled(generators);
  }
}
