// Does the throttler hold a slow replica's lag at the target, keep that replica busy, and spare a light writer?

import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { progress, type Report } from '../figures/report.ts';
import { createTable } from '../load/workloads.ts';
import { nodeIdOf, spread, startCluster } from '../servers/cluster.ts';
import { type Database, withDatabase } from '../servers/database.ts';

interface LagSettings {
  readonly threads: number;
  readonly seconds: number;
}

interface Sample {
  readonly atMs: number;
  readonly lagMs: number;
  /** Commits that the replica has applied. */
  readonly applied: number;
}

const TARGET_MS = 2000;
const SETTLING_MS = 10_000;
const WARMING_MS = 5000;
const FLOODING_MS = 3000;
const SAMPLE_MS = 200;
const LIGHT_PAUSE_MS = 50;
const ROWS = 100_000;
const HEAVY_ROWS = 50;

export async function run(settings: LagSettings): Promise<Report> {
  const cluster = await startCluster([['--enable-tx-throttler'], []]);
  const [primary, replica] = cluster.nodes;
  try {
    const nodeIds = await Promise.all(cluster.nodes.map(nodeIdOf));
    return await withDatabase(primary, (heavy) =>
      withDatabase(primary, async (light) => {
        for (const database of [heavy, light]) await prepare(database, nodeIds);
        return compare(heavy, light, replica.pid as number, settings);
      }),
    );
  } finally {
    await cluster.stop();
  }
}

/** With `sync`, commits would wait for the replica to store them, which itself slows the writers. */
async function prepare(database: Database, nodeIds: readonly string[]): Promise<void> {
  await spread(database, nodeIds);
  await database.admin.query(`ALTER DATABASE ${database.name} SET replication = 'async'`);
  await createTable(database, ROWS);
}

/** Lets the process run for 10 ms of every 100, until the result is called. */
function stutter(pid: number): () => void {
  let pause: NodeJS.Timeout | undefined;
  const beat = setInterval(() => {
    process.kill(pid, 'SIGCONT');
    pause = setTimeout(() => process.kill(pid, 'SIGSTOP'), 10);
  }, 100);
  return () => {
    clearInterval(beat);
    clearTimeout(pause);
    process.kill(pid, 'SIGCONT');
  };
}

/** Updates random ranges until `untilMs`, waits as long as a refusal says, and gives the share that was refused. */
async function write(client: pg.Client, rows: number, pauseMs: number, untilMs: number): Promise<number> {
  const text = 'UPDATE sbtest1 SET k = k + 1 WHERE id >= $1 AND id < $2';
  let [attempts, refusals] = [0, 0];
  for (; performance.now() < untilMs; attempts++) {
    const first = 1 + rows * Math.floor((Math.random() * ROWS) / rows);
    let waitMs = pauseMs;
    await client.query({ name: 'update', text, values: [first, first + rows] }).catch((error: pg.DatabaseError) => {
      const retryMs = /reason=replication_lag.*retry_after_ms=(\d+)/.exec(error.detail ?? '')?.[1];
      if (!retryMs) throw error;
      refusals++;
      waitMs = Number(retryMs);
    });
    if (waitMs > 0) await sleep(waitMs);
  }
  return refusals / attempts;
}

async function sample({ admin, name }: Database): Promise<Sample> {
  const sql = "SELECT lag_ms, log_position, in_sync FROM sys.replication WHERE database = $1 AND role = 'replica'";
  const [{ lag_ms: lagMs, log_position, in_sync }] = (await admin.query(sql, [name])).rows;
  if (!in_sync) throw new Error('the primary gave up on the slowed replica, so the machine is too busy to measure');
  return { atMs: performance.now(), lagMs, applied: Number(log_position) };
}

async function watch(database: Database, goesOn: (last: Sample) => boolean): Promise<Sample[]> {
  const samples = [await sample(database)];
  while (goesOn(samples[samples.length - 1])) {
    await sleep(SAMPLE_MS);
    samples.push(await sample(database));
    if (samples.length % 5 === 0) progress(`lag ${samples[samples.length - 1].lagMs.toFixed(0)} ms`);
  }
  return samples;
}

function appliedPerSecond(samples: readonly Sample[]): number {
  const [first, last] = [samples[0], samples[samples.length - 1]];
  return ((last.applied - first.applied) * 1000) / (last.atMs - first.atMs);
}

async function compare(heavy: Database, light: Database, pid: number, settings: LagSettings): Promise<Report> {
  const clients = await Promise.all(Array.from({ length: settings.threads }, () => heavy.connect()));
  const lightClient = await light.connect();
  const flood = (untilMs: number): Promise<number[]> =>
    Promise.all(clients.map((client) => write(client, HEAVY_ROWS, 0, untilMs)));
  progress('warming up');
  await flood(performance.now() + WARMING_MS);
  await watch(heavy, ({ lagMs }) => lagMs > 0);
  const release = stutter(pid);
  try {
    const startMs = performance.now();
    const untilMs = startMs + SETTLING_MS + settings.seconds * 1000;
    const [samples, lightRefused] = await Promise.all([
      watch(heavy, ({ atMs }) => atMs < untilMs),
      write(lightClient, 1, LIGHT_PAUSE_MS, untilMs),
      flood(untilMs),
    ]);
    progress('building a backlog with the throttler in a dry run, to find the most that the replica can do');
    await heavy.admin.query(`ALTER DATABASE ${heavy.name} SET dry_run = on`);
    const beforeFlood = await sample(heavy);
    await flood(performance.now() + FLOODING_MS);
    const draining = await watch(heavy, ({ lagMs }) => lagMs > 0);

    const settled = samples.filter(({ atMs }) => atMs >= startMs + SETTLING_MS);
    const lags = settled.map(({ lagMs }) => lagMs).sort((a, b) => a - b);
    const lastHigh = samples.findLast(({ lagMs }) => lagMs > 1.5 * TARGET_MS);
    const [tps, capacity_tps, apply_only_tps] = [settled, [beforeFlood, ...draining], draining].map(appliedPerSecond);
    const [p50_lag_ms, p95_lag_ms] = [0.5, 0.95].map((share) => lags[Math.floor(lags.length * share)]);
    const peak_lag_ms = Math.max(...samples.map(({ lagMs }) => lagMs));
    return {
      rows: [{ target_ms: TARGET_MS, p50_lag_ms, p95_lag_ms, peak_lag_ms, tps, capacity_tps, apply_only_tps }],
      summary: {
        settled_after_s: ((lastHigh?.atMs ?? startMs) - startMs) / 1000,
        p95_over_target: p95_lag_ms / TARGET_MS,
        tps_over_capacity: tps / capacity_tps,
        light_writer_refused_percent: 100 * lightRefused,
      },
    };
  } finally {
    release();
  }
}
