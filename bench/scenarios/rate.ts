// Does a database get its `cpu_rate`, no more and no less, however many clients it has?

import { type Figures, median, type Report, ratio } from '../figures/report.ts';
import { cpuUs } from '../figures/usage.ts';
import { measure } from '../load/measure.ts';
import { createTable } from '../load/workloads.ts';
import { nodeIdOf, spread, startCluster } from '../servers/cluster.ts';
import { type Database, withDatabase } from '../servers/database.ts';
import { withServer } from '../servers/server.ts';
import { subject } from '../servers/target.ts';
import type { RunSettings } from './run.ts';

interface RateSettings extends RunSettings {
  readonly rates: readonly number[];
  readonly nodes: number;
}

/** Each reads a running total of microseconds, and is shown as a share of the rate. */
type Meters = Record<string, () => Promise<number>>;

const US_PER_SECOND = 1e6;
/** On a slow machine, the turn of the last of 256 clients comes later than the default allows. */
const MAX_QUEUE_WAIT_MS = 60_000;

export function run(settings: RateSettings): Promise<Report> {
  if (settings.nodes > 1) return runOnCluster(settings);
  return withServer(subject(settings), (server) =>
    withDatabase(server, (database) => sweep(database, settings, { bill_over_rate: () => database.billUs() })),
  );
}

/** The clients connect to the primary, and each other node holds a replica. */
async function runOnCluster(settings: RateSettings): Promise<Report> {
  const { nodes, stop } = await startCluster(Array.from({ length: settings.nodes }, () => []));
  try {
    const nodeIds = await Promise.all(nodes.map(nodeIdOf));
    return await withDatabase(nodes[0], async (database) => {
      await spread(database, nodeIds);
      const meters: Meters = {};
      for (const [index, { pid }] of nodes.entries()) {
        const prefix = index === 0 ? '' : `replica_${index}_`;
        meters[`${prefix}bill_over_rate`] = () => database.billUs(nodeIds[index]);
        if (index > 0 && cpuUs(pid) !== null) meters[`${prefix}cpu_over_rate`] = async () => cpuUs(pid) as number;
      }
      return sweep(database, settings, meters);
    });
  } finally {
    await stop();
  }
}

async function sweep(database: Database, settings: RateSettings, meters: Meters): Promise<Report> {
  await createTable(database, settings.rows);
  await database.setOption('max_queue_wait', MAX_QUEUE_WAIT_MS);
  // At a low rate, the warm-up of each run is too little work for V8 to finish compiling.
  await measure(database, { ...settings, threads: 16, seconds: settings.warmup });
  const rows: Figures[] = [];
  const summary: Figures = {};
  const [firstRate] = settings.rates;
  let firstTps = 0;
  for (const rate of settings.rates) {
    await database.setOption('cpu_rate', rate);
    const cores = rate / US_PER_SECOND;
    const throughputs: number[] = [];
    for (const threads of settings.threads) {
      const { figures, metered } = await measure(database, { ...settings, threads }, Object.values(meters));
      const shares = Object.fromEntries(Object.keys(meters).map((name, index) => [name, metered[index] / cores]));
      rows.push({ cpu_rate: rate, threads, ...figures, cpu_over_rate: ratio(figures.cpu, cores), ...shares });
      throughputs.push(figures.tps);
    }
    summary[`highest_over_lowest_tps_at_${rate}`] = ratio(Math.max(...throughputs), Math.min(...throughputs));
    if (rate === firstRate) firstTps = median(throughputs);
    else summary[`tps_at_${rate}_over_${firstRate}`] = ratio(median(throughputs), firstTps);
  }
  return { rows, summary };
}
