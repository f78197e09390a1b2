// One workload spread evenly over many small databases, against PostgreSQL.

import type { Report } from '../figures/report.ts';
import type { Load } from '../load/driver.ts';
import { createTable } from '../load/workloads.ts';
import { Database, versionOf } from '../servers/database.ts';
import type { Targets } from '../servers/target.ts';
import { withPair } from '../servers/target.ts';
import { alternate } from './compare.ts';

interface SpreadSettings extends Targets, Load {
  readonly databases: number;
  readonly rounds: number;
}

export function run(settings: SpreadSettings): Promise<Report> {
  const threads = settings.databases * settings.threads;
  return withPair(settings, threads, async (stint, postgres) => {
    const ours: Database[] = [];
    const theirs: Database[] = [];
    try {
      await addDatabases(ours, stint, settings);
      await addDatabases(theirs, postgres, settings);
      const spreadOver = { stint: ours, postgres: theirs };
      const { rows, summary } = await alternate({ stint, postgres }, { ...settings, threads }, spreadOver);
      return { rows, summary: { ...summary, postgres: await versionOf(postgres) } };
    } finally {
      // Each drop costs PostgreSQL a checkpoint, and a server that the harness started is removed whole.
      const given = [...(settings.url ? ours : []), ...(settings.postgresUrl ? theirs : [])];
      for (const database of given) await database.drop();
    }
  });
}

async function addDatabases(list: Database[], { server, admin }: Database, settings: SpreadSettings): Promise<void> {
  while (list.length < settings.databases) {
    const database = new Database(server, admin);
    list.push(database);
    await admin.query(`CREATE DATABASE ${database.name}`);
    await createTable(database, settings.rows);
  }
}
