// One workload against one server, at each of several numbers of threads.

import { versionOf, withDatabase } from '../database.ts';
import type { Load } from '../driver.ts';
import { measure } from '../measure.ts';
import type { Figures, Report } from '../report.ts';
import { withServer } from '../server.ts';
import { subject, type Targets } from '../target.ts';
import { createTable } from '../workloads.ts';

export interface RunSettings extends Targets, Omit<Load, 'threads'> {
  readonly threads: readonly number[];
}

export function run(settings: RunSettings): Promise<Report> {
  return withServer(subject(settings), (server) =>
    withDatabase(server, async (database) => {
      await createTable(database, settings.rows);
      const rows: Figures[] = [];
      for (const threads of settings.threads) {
        rows.push({ threads, ...(await measure(database, { ...settings, threads })).figures });
      }
      return { rows, summary: { server: await versionOf(database) } };
    }),
  );
}
