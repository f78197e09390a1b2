// What the query registry and the statement statistics cost, in CPU and in memory. They cannot be switched off,
// so their CPU is read from a profile of the node instead of from the difference between two runs.

import { mkdtemp, readdir, readFile, rm } from 'node:fs/promises';
import type { Profiler } from 'node:inspector';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Figures, progress, type Report, ratio } from '../figures/report.ts';
import { residentMb } from '../figures/usage.ts';
import type { Load } from '../load/driver.ts';
import { type Measurement, measure } from '../load/measure.ts';
import { createTable } from '../load/workloads.ts';
import { type Database, withDatabase } from '../servers/database.ts';
import { withServer } from '../servers/server.ts';
import { startStint } from '../servers/stint.ts';

interface StatisticsSettings extends Omit<Load, 'workload' | 'door'> {
  readonly statements: number;
}

const MONITOR_SOURCE = '/src/monitor/';
const STEPS = 10;
const STATEMENTS_PER_REQUEST = 20;

export async function run(settings: StatisticsSettings): Promise<Report> {
  const summary = await profile({ ...settings, workload: 'point-select', door: 'wire' });
  const rows = await withServer(startStint(), (server) => withDatabase(server, (db) => flood(db, settings.statements)));
  return { rows, summary };
}

async function profile(load: Load): Promise<Figures> {
  const directory = await mkdtemp(join(tmpdir(), 'stint-profile-'));
  try {
    const measurement = await withServer(startStint(['--cpu-prof', `--cpu-prof-dir=${directory}`]), (server) =>
      withDatabase(server, async (database) => {
        await createTable(database, load.rows);
        return measure(database, load);
      }),
    );
    let monitorUs = 0;
    for (const name of await readdir(directory)) {
      monitorUs += timeInMonitorUs(JSON.parse(await readFile(join(directory, name), 'utf8')), measurement);
    }
    if (monitorUs === 0) throw new Error('the profile has no sample of the registry or the statistics: run for longer');
    const { figures, startUs, endUs } = measurement;
    return { point_select_tps: figures.tps, monitor_share_of_cpu: ratio(monitorUs / (endUs - startUs), figures.cpu) };
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}

/** The time for which one thread had a function of the monitor anywhere on its stack. */
function timeInMonitorUs(thread: Profiler.Profile, { startUs, endUs }: Measurement): number {
  const { nodes, samples = [], timeDeltas = [] } = thread;
  const children = new Map(nodes.map((node) => [node.id, node.children ?? []]));
  const inside = new Set(nodes.filter((node) => node.callFrame.url.includes(MONITOR_SOURCE)).map((node) => node.id));
  for (const id of inside) for (const child of children.get(id) ?? []) inside.add(child);
  let atUs = thread.startTime;
  let totalUs = 0;
  samples.forEach((id, i) => {
    atUs += timeDeltas[i];
    if (atUs >= startUs && atUs < endUs && inside.has(id)) totalUs += timeDeltas[i];
  });
  return totalUs;
}

/** Each statement has its own alias, so no two share a normal form. */
async function flood(database: Database, statements: number): Promise<Figures[]> {
  const client = await database.connect();
  const rows: Figures[] = [];
  for (let step = 1, sent = 0; step <= STEPS; step++) {
    const goal = Math.ceil((statements * step) / STEPS);
    while (sent < goal) {
      const length = Math.min(STATEMENTS_PER_REQUEST, goal - sent);
      await client.query(Array.from({ length }, () => `SELECT 1 AS c${sent++}`).join(';'));
    }
    const sql = 'SELECT count(*) FROM sys.query_stats WHERE database = $1';
    const tracked = Number((await database.admin.query(sql, [database.name])).rows[0].count);
    rows.push({ distinct_statements: sent, tracked, resident_mb: residentMb(database.server.pid) });
    progress(`${sent} distinct statements`);
  }
  return rows;
}
