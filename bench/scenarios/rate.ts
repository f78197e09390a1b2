// Does a database get its `cpu_rate`, no more and no less, however many clients it has?

import { type Database, withDatabase } from '../database.ts';
import { measure } from '../measure.ts';
import { type Figures, median, type Report, ratio } from '../report.ts';
import { withServer } from '../server.ts';
import { subject } from '../target.ts';
import { createTable } from '../workloads.ts';
import type { RunSettings } from './run.ts';

interface RateSettings extends RunSettings {
  readonly rates: readonly number[];
}

const US_PER_SECOND = 1e6;

export function run(settings: RateSettings): Promise<Report> {
  return withServer(subject(settings), (server) =>
    withDatabase(server, async (database) => {
      await createTable(database, settings.rows);
      // At a low rate, the warm-up of each run is too little work for V8 to finish compiling.
      await measure(database, { ...settings, threads: 16, seconds: settings.warmup });
      return sweep(database, settings);
    }),
  );
}

async function sweep(database: Database, settings: RateSettings): Promise<Report> {
  const rows: Figures[] = [];
  const summary: Figures = {};
  const [firstRate] = settings.rates;
  let firstTps = 0;
  for (const rate of settings.rates) {
    await database.setOption('cpu_rate', rate);
    const cores = rate / US_PER_SECOND;
    const throughputs: number[] = [];
    for (const threads of settings.threads) {
      const { figures, metered } = await measure(database, { ...settings, threads }, [() => database.billUs()]);
      const shares = { bill_over_rate: metered[0] / cores, cpu_over_rate: ratio(figures.cpu, cores) };
      rows.push({ cpu_rate: rate, threads, ...figures, ...shares });
      throughputs.push(figures.tps);
    }
    summary[`highest_over_lowest_tps_at_${rate}`] = ratio(Math.max(...throughputs), Math.min(...throughputs));
    if (rate === firstRate) firstTps = median(throughputs);
    else summary[`tps_at_${rate}_over_${firstRate}`] = ratio(median(throughputs), firstTps);
  }
  return { rows, summary };
}
