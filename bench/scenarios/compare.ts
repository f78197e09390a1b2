// Stint against PostgreSQL. The runs alternate, so that a machine whose speed drifts treats both alike.

import { versionOf } from '../database.ts';
import type { Load } from '../driver.ts';
import { measure } from '../measure.ts';
import { withPair } from '../pair.ts';
import { type Figures, median, type Report, ratio } from '../report.ts';
import type { Targets } from '../target.ts';
import { createTable } from '../workloads.ts';

interface CompareSettings extends Targets, Load {
  readonly rounds: number;
}

export function run(settings: CompareSettings): Promise<Report> {
  return withPair(settings, settings.threads, async (stint, postgres) => {
    await createTable(stint, settings.rows);
    await createTable(postgres, settings.rows);
    const rows: Figures[] = [];
    const ours: number[] = [];
    const theirs: number[] = [];
    for (let round = 1; round <= settings.rounds; round++) {
      for (const database of [stint, postgres]) {
        const { figures } = await measure(database, database === stint ? settings : { ...settings, door: 'wire' });
        rows.push({ server: database.server.name, round, ...figures });
        (database === stint ? ours : theirs).push(figures.tps);
      }
    }
    const summary = { median_tps_over_postgres: ratio(median(ours), median(theirs)) };
    return { rows, summary: { ...summary, postgres: await versionOf(postgres) } };
  });
}
