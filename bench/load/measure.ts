// Runs a load and measures the seconds after its warm-up.

import { progress, ratio } from '../figures/report.ts';
import { cpuUs } from '../figures/usage.ts';
import type { Database } from '../servers/database.ts';
import { builtinDriver, type Counts, type Load } from './driver.ts';
import { pgbenchDriver } from './pgbench.ts';
import { sysbenchDriver } from './sysbench.ts';

export interface Measurement {
  readonly figures: {
    readonly tps: number;
    readonly p50_ms: number | null;
    readonly p95_ms: number | null;
    readonly p99_ms: number | null;
    readonly conflicts: number;
    readonly errors: number;
    /** The server's, by the kernel's count, in cores. */
    readonly cpu: number | null;
    readonly cpu_us_per_tx: number | null;
  };
  /** What each meter counted over the same seconds, in cores. */
  readonly metered: readonly number[];
  /** On the monotonic clock. */
  readonly startUs: number;
  readonly endUs: number;
}

/** Reads a running total of microseconds of CPU. */
type Meter = () => Promise<number>;

const DRIVERS = { builtin: builtinDriver, sysbench: sysbenchDriver, pgbench: pgbenchDriver };
const COUNTED = ['transactions', 'conflicts', 'errors'] as const;
/** A reading of the server's CPU that took longer belongs to no one moment, and gives no figure. */
const LONGEST_SAMPLE_US = 1_000_000;

interface Sample {
  /** By the load generator's clock. A busy machine may let this process read its report seconds later. */
  readonly second: number;
  readonly atUs: number;
  readonly cpuUs: number | null;
  readonly meteredUs: Promise<number[]>;
}

export async function measure(database: Database, load: Load, meters: readonly Meter[] = []): Promise<Measurement> {
  const { server } = database;
  const samples: Sample[] = [];
  const total: Counts = { transactions: 0, conflicts: 0, errors: 0 };
  const latencyMs = await DRIVERS[load.driver](database, load, (second, counts) => {
    const done = second - load.warmup;
    if (samples.length === 2) return;
    if (samples.length === 1) for (const name of COUNTED) total[name] += counts[name];
    if (done >= (samples.length === 0 ? 0 : load.seconds)) samples.push(takeSample(second, server.pid, meters));
    const stage = done > 0 ? `${Math.round(done)}/${load.seconds} s` : 'warming up';
    const rates = `${counts.transactions.toFixed(0)} tps, ${counts.errors} errors`;
    progress(`${server.name}, ${load.workload}, ${load.threads} threads: ${stage}, ${rates}`);
  });
  const [start, end] = samples;
  if (!end) throw new Error('the load generator skipped its last reports, so the machine is too busy to measure');
  const elapsedUs = end.atUs - start.atUs;
  const usedUs = end.cpuUs === null || start.cpuUs === null ? null : end.cpuUs - start.cpuUs;
  const [before, after] = await Promise.all([start.meteredUs, end.meteredUs]);
  const tps = total.transactions / (end.second - start.second);
  const figures = {
    tps,
    p50_ms: latencyMs(50),
    p95_ms: latencyMs(95),
    p99_ms: latencyMs(99),
    conflicts: Math.round(total.conflicts),
    errors: total.errors,
    cpu: ratio(usedUs, elapsedUs),
    cpu_us_per_tx: ratio(usedUs, (tps * elapsedUs) / 1e6),
  };
  const metered = after.map((us, i) => (us - before[i]) / elapsedUs);
  return { figures, metered, startUs: start.atUs, endUs: end.atUs };
}

function takeSample(second: number, pid: number | undefined, meters: readonly Meter[]): Sample {
  const meteredUs = Promise.all(meters.map((meter) => meter()));
  // A failure is reported when the run has ended and this is awaited.
  meteredUs.catch(() => undefined);
  const atUs = nowUs();
  const usedUs = cpuUs(pid);
  return { second, atUs, cpuUs: nowUs() - atUs < LONGEST_SAMPLE_US ? usedUs : null, meteredUs };
}

function nowUs(): number {
  return Number(process.hrtime.bigint() / 1000n);
}
