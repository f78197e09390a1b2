// Does a database get its `cpu_rate`, no more and no less, however many clients it has? And how much work does it buy?

import { type Figures, type Report, ratio } from '../figures/report.ts';
import { cpuUs } from '../figures/usage.ts';
import { type Measurement, measure } from '../load/measure.ts';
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
type Trial<Result> = (database: Database, meters: Meters) => Promise<Result>;

const US_PER_SECOND = 1e6;

export async function run(settings: RateSettings): Promise<Report> {
  const rows: Figures[] = [];
  for (const threads of settings.threads) {
    const uncapped = await runAt(0, threads, settings);
    rows.push({ cpu_rate: 0, threads, ...uncapped, work_per_cpu_over_uncapped: null });
    for (const rate of settings.rates) {
      const figures = await runAt(rate, threads, settings);
      const work_per_cpu_over_uncapped = ratio(uncapped.cpu_us_per_tx, figures.cpu_us_per_tx);
      rows.push({ cpu_rate: rate, threads, ...figures, work_per_cpu_over_uncapped });
    }
  }
  return { rows, summary: {} };
}

/** Each run has new nodes, so none gains from the code that V8 compiled for the one before. */
function runAt(rate: number, threads: number, settings: RateSettings): Promise<Measurement['figures'] & Figures> {
  return (settings.nodes > 1 ? onCluster : onNode)(settings, async (database, meters) => {
    await createTable(database, settings.rows);
    await database.setOption('cpu_rate', rate);
    const { figures, metered } = await measure(database, { ...settings, threads }, Object.values(meters));
    const cores = rate / US_PER_SECOND;
    const shares = Object.keys(meters).map((name, index) => [name, rate > 0 ? metered[index] / cores : null]);
    return { ...figures, cpu_over_rate: rate > 0 ? ratio(figures.cpu, cores) : null, ...Object.fromEntries(shares) };
  });
}

function onNode<Result>(settings: RateSettings, trial: Trial<Result>): Promise<Result> {
  return withServer(subject(settings), (server) =>
    withDatabase(server, (database) => trial(database, { bill_over_rate: () => database.billUs() })),
  );
}

/** The clients connect to the primary, and each other node holds a replica. */
async function onCluster<Result>(settings: RateSettings, trial: Trial<Result>): Promise<Result> {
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
      return trial(database, meters);
    });
  } finally {
    await stop();
  }
}
