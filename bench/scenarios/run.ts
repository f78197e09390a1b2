// One workload against one server, at each of several numbers of threads.

import type { Figures, Report } from '../figures/report.ts';
import type { Load } from '../load/driver.ts';
import { measure } from '../load/measure.ts';
import { createTable } from '../load/workloads.ts';
import { versionOf, withDatabase } from '../servers/database.ts';
import { withServer } from '../servers/server.ts';
import { subject, type Targets } from '../servers/target.ts';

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
