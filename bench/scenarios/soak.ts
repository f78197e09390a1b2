// Do memory and disk stay bounded under a long run of writes to a table ten times the cache?

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PAGE_BYTES } from '../../src/storage/contract.ts';
import { type Figures, progress, type Report, ratio } from '../figures/report.ts';
import { folderMb, residentMb } from '../figures/usage.ts';
import { builtinDriver } from '../load/driver.ts';
import { createTable } from '../load/workloads.ts';
import { type Database, withDatabase } from '../servers/database.ts';
import { withServer } from '../servers/server.ts';
import { startStint } from '../servers/stint.ts';

interface SoakSettings {
  readonly cacheMb: number;
  readonly threads: number;
  readonly seconds: number;
}

/** Of one second. */
interface Sample {
  readonly transactions: number;
  readonly errors: number;
  readonly residentMb: number;
  readonly usedMb: number;
  readonly chargedMb: number;
}

const MB = 2 ** 20;
const TABLE_OVER_CACHE = 10;
/** A little less than a stored row of the table takes. */
const ROW_BYTES = 200;
const PERIODS = 10;

export function run({ cacheMb, threads, seconds }: SoakSettings): Promise<Report> {
  if (seconds < PERIODS) throw new Error(`--seconds must be at least ${PERIODS}`);
  const directory = mkdtempSync(join(tmpdir(), 'stint-bench-'));
  process.once('exit', () => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));
  const flags = ['--data-dir', directory, '--executors', '1', '--cache-size', `${cacheMb}MB`];
  const rows = Math.ceil((TABLE_OVER_CACHE * cacheMb * MB) / ROW_BYTES);
  return withServer(startStint([], flags), (server) =>
    withDatabase(server, async (database) => {
      await createTable(database, rows);
      const samples: Sample[] = [];
      let sampled: Promise<void> = Promise.resolve();
      const load = {
        driver: 'builtin',
        door: 'wire',
        workload: 'write-only',
        threads,
        rows,
        warmup: 1,
        seconds,
      } as const;
      await builtinDriver(database, load, (second, { transactions, errors }) => {
        if (second <= load.warmup) return;
        const now = { transactions, errors, residentMb: residentMb(server.pid) ?? 0, usedMb: folderMb(directory) };
        progress(
          `${second - load.warmup}/${seconds} s: ${now.residentMb | 0} MB resident, ${now.usedMb | 0} MB on disk`,
        );
        sampled = sampled.then(async () => void samples.push({ ...now, chargedMb: await chargedMb(database) }));
        // A failure is reported when the run has ended and this is awaited.
        sampled.catch(() => undefined);
      });
      await sampled;
      const { rows: problems } = await (await database.connect()).query('CHECK DATABASE');
      if (problems.length > 0) throw new Error(`CHECK DATABASE found ${JSON.stringify(problems)}`);
      return summarise(samples, cacheMb);
    }),
  );
}

async function chargedMb({ admin, name }: Database): Promise<number> {
  const { rows } = await admin.query('SELECT disk_pages FROM sys.database_usage WHERE database = $1', [name]);
  return (rows[0].disk_pages * PAGE_BYTES) / MB;
}

function summarise(samples: readonly Sample[], cacheMb: number): Report {
  const endOf = (period: number): number => Math.round((samples.length * period) / PERIODS);
  const between = (from: number, to: number): Sample[] => samples.slice(endOf(from), endOf(to));
  const total = (of: Sample[], field: keyof Sample): number => of.reduce((sum, sample) => sum + sample[field], 0);
  const peak = (of: Sample[], field: keyof Sample): number => Math.max(...of.map((sample) => sample[field]));
  const rows = Array.from({ length: PERIODS }, (_, period): Figures => {
    const of = between(period, period + 1);
    return {
      until_s: endOf(period + 1),
      tps: total(of, 'transactions') / of.length,
      errors: total(of, 'errors'),
      resident_mb: peak(of, 'residentMb'),
      disk_used_mb: peak(of, 'usedMb'),
      disk_charged_mb: peak(of, 'chargedMb'),
      used_over_charged: peak(of, 'usedMb') / peak(of, 'chargedMb'),
    };
  });
  const growth = (field: keyof Sample): number | null => ratio(peak(between(7, 10), field), peak(between(4, 7), field));
  const summary = {
    charged_over_cache: samples[0].chargedMb / cacheMb,
    resident_growth: growth('residentMb'),
    disk_growth: growth('usedMb'),
  };
  return { rows, summary };
}
