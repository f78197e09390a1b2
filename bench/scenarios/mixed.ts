// The smallest rate beside one above a whole CPU: does each database get what it was promised?

import { createHistogram } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { type Figures, median, progress, type Report, ratio } from '../figures/report.ts';
import { cpuUs } from '../figures/usage.ts';
import { loadNotes, SCAN } from '../load/notes.ts';
import { type Database, withDatabase } from '../servers/database.ts';
import { withServer } from '../servers/server.ts';
import { subject, type Targets } from '../servers/target.ts';

interface MixedSettings extends Targets {
  readonly rows: number;
  readonly threads: number;
  readonly seconds: number;
}

const SMALL_RATE = 1000;
const LARGE_RATE = 1_500_000;
const READ_EVERY_MS = 500;
const WARM_UP_MS = 3000;
const SMALL_ROWS = 1000;
const CPU_DEBT = '53400';

export function run(settings: MixedSettings): Promise<Report> {
  return withServer(subject(settings), (server) =>
    withDatabase(server, (small) => withDatabase(server, (large) => compare(small, large, settings))),
  );
}

async function compare(small: Database, large: Database, { rows, threads, seconds }: MixedSettings): Promise<Report> {
  progress(`loading ${rows} rows`);
  const [reader, checker] = await Promise.all([loadNotes(small, SMALL_ROWS), loadNotes(large, rows)]);
  await checker.query("SET query_parts = 'off'");
  const expected = JSON.stringify((await checker.query(SCAN)).rows);
  const scanners = await Promise.all(Array.from({ length: threads }, () => large.connect()));
  await small.setOption('cpu_rate', SMALL_RATE);
  await large.setOption('cpu_rate', LARGE_RATE);

  progress(`reading and scanning for ${seconds} s`);
  const startMs = performance.now() + WARM_UP_MS;
  const window = { startMs, endMs: startMs + seconds * 1000 };
  const [reads, [smallCpu, largeCpu, nodeCpu], ...scansMs] = await Promise.all([
    readSlowly(reader, window),
    meter([() => small.billUs(), () => large.billUs(), async () => cpuUs(small.server.pid)], window),
    ...scanners.map((scanner) => scan(scanner, expected, window)),
  ]);
  const scans = { statements: scansMs.flat().length, refused: 0, p50_ms: median(scansMs.flat()), p99_ms: null };
  return {
    rows: [
      { cpu_rate: SMALL_RATE, work: 'point reads', ...reads, billed_cpu: smallCpu },
      { cpu_rate: LARGE_RATE, work: 'scans', ...scans, billed_cpu: largeCpu },
    ],
    summary: { node_cpu_by_kernel: nodeCpu },
  };
}

interface Window {
  readonly startMs: number;
  readonly endMs: number;
}

/** How fast each running total of microseconds grew, in cores. */
async function meter(totals: (() => Promise<number | null>)[], { startMs, endMs }: Window): Promise<(number | null)[]> {
  const sampleAt = async (atMs: number): Promise<[atMs: number, totalsUs: (number | null)[]]> => {
    await sleep(atMs - performance.now());
    return [performance.now(), await Promise.all(totals.map((total) => total()))];
  };
  const [firstMs, before] = await sampleAt(startMs);
  const [lastMs, after] = await sampleAt(endMs);
  return after.map((us, i) => ratio(us === null ? null : us - (before[i] ?? 0), (lastMs - firstMs) * 1000));
}

async function readSlowly(client: pg.Client, { startMs, endMs }: Window): Promise<Figures> {
  const latenciesUs = createHistogram();
  let refused = 0;
  for (let dueMs = performance.now(), id = 1; dueMs < endMs; dueMs += READ_EVERY_MS, id = (id % SMALL_ROWS) + 1) {
    await sleep(Math.max(0, dueMs - performance.now()));
    const sentMs = performance.now();
    await client.query('SELECT note FROM t WHERE id = $1', [id]).catch((error: pg.DatabaseError) => {
      if (error.code !== CPU_DEBT) throw error;
      refused++;
    });
    if (sentMs >= startMs) latenciesUs.record(Math.ceil((performance.now() - sentMs) * 1000));
  }
  const [p50_ms, p99_ms] = [50, 99].map((percentile) => latenciesUs.percentile(percentile) / 1000);
  return { statements: latenciesUs.count, refused, p50_ms, p99_ms };
}

/** Gives the time of each scan. A refusal or a wrong answer ends the run. */
async function scan(client: pg.Client, expected: string, { startMs, endMs }: Window): Promise<number[]> {
  const timesMs: number[] = [];
  for (let sentMs = performance.now(); sentMs < endMs; sentMs = performance.now()) {
    const { rows } = await client.query(SCAN);
    if (JSON.stringify(rows) !== expected) throw new Error('a scan in parts gave another answer than one without');
    if (sentMs >= startMs) timesMs.push(performance.now() - sentMs);
  }
  return timesMs;
}
