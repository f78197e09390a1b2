// Stint against PostgreSQL. The runs alternate, so that a machine whose speed drifts treats both alike.

import { type Figures, median, type Report, ratio } from '../figures/report.ts';
import type { Load } from '../load/driver.ts';
import { type Measurement, measure } from '../load/measure.ts';
import { createPgbenchTables } from '../load/pgbench.ts';
import { createTable } from '../load/workloads.ts';
import { type Database, versionOf } from '../servers/database.ts';
import type { Targets } from '../servers/target.ts';
import { withPair } from '../servers/target.ts';

interface CompareSettings extends Targets, Omit<Load, 'threads'> {
  readonly threads: readonly number[];
  readonly rounds: number;
}

type Run = Measurement['figures'] & { readonly server: string; readonly threads: number; readonly round: number };

export function run(settings: CompareSettings): Promise<Report> {
  return withPair(settings, Math.max(...settings.threads), async (stint, postgres) => {
    const create = settings.driver === 'pgbench' ? createPgbenchTables : createTable;
    await create(stint, settings.rows);
    await create(postgres, settings.rows);
    const rows: Figures[] = [];
    const summary: Figures = {};
    for (const threads of settings.threads) {
      const runs = await alternate({ stint, postgres }, { ...settings, threads });
      rows.push(...runs.rows);
      for (const [name, figure] of Object.entries(runs.summary)) summary[`${name}_at_${threads}`] = figure;
    }
    return { rows, summary: { ...summary, postgres: await versionOf(postgres) } };
  });
}

type Sides<Side> = Readonly<Record<'stint' | 'postgres', Side>>;

export async function alternate(
  { stint, postgres }: Sides<Database>,
  load: Load & { readonly rounds: number },
  spreadOver?: Sides<readonly Database[]>,
): Promise<Required<Report>> {
  const ours: Run[] = [];
  const theirs: Run[] = [];
  for (let round = 1; round <= load.rounds; round++) {
    ours.push(await runOnce(stint, { ...load, spreadOver: spreadOver?.stint }, round));
    theirs.push(await runOnce(postgres, { ...load, spreadOver: spreadOver?.postgres, door: 'wire' }, round));
  }
  const summary: Figures = {};
  for (const name of ['tps', 'cpu_us_per_tx'] as const) {
    const [own, peer] = [medianOf(ours, name), medianOf(theirs, name)];
    summary[`stint_${name}`] = own;
    summary[`postgres_${name}`] = peer;
    summary[`${name}_over_postgres`] = ratio(own, peer);
  }
  return { rows: [...ours, ...theirs], summary };
}

async function runOnce(database: Database, load: Load, round: number): Promise<Run> {
  return { server: database.server.name, threads: load.threads, round, ...(await measure(database, load)).figures };
}

function medianOf(runs: readonly Run[], name: 'tps' | 'cpu_us_per_tx'): number | null {
  const figures = runs.flatMap((one) => one[name] ?? []);
  return figures.length > 0 ? median(figures) : null;
}
