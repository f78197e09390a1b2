// Under mixed load from several databases, how much of the process's CPU do their bills account for?

import { type Report, ratio } from '../figures/report.ts';
import type { Load } from '../load/driver.ts';
import { measure } from '../load/measure.ts';
import { createTable } from '../load/workloads.ts';
import { type Database, withDatabase } from '../servers/database.ts';
import { type Server, withServer } from '../servers/server.ts';
import { subject, type Targets } from '../servers/target.ts';

interface BillsSettings extends Targets, Omit<Load, 'workload' | 'door' | 'driver'> {}

const TENANTS = [
  { workload: 'point-select', door: 'wire', cpu_rate: 0 },
  { workload: 'read-write', door: 'wire', cpu_rate: 0 },
  { workload: 'read-only', door: 'http', cpu_rate: 0 },
  { workload: 'read-write', door: 'wire', cpu_rate: 100_000 },
] as const;

export function run(settings: BillsSettings): Promise<Report> {
  return withServer(subject(settings), (server) => addTenants(server, [], settings));
}

function addTenants(server: Server, databases: readonly Database[], settings: BillsSettings): Promise<Report> {
  if (databases.length === TENANTS.length) return loadAll(databases, settings);
  return withDatabase(server, async (database) => {
    await createTable(database, settings.rows);
    await database.setOption('cpu_rate', TENANTS[databases.length].cpu_rate);
    return addTenants(server, [...databases, database], settings);
  });
}

/** The first load reads every bill, so that they and the process's CPU cover the same seconds. */
async function loadAll(databases: readonly Database[], settings: BillsSettings): Promise<Report> {
  const meters = databases.map((database) => () => database.billUs());
  const measurements = await Promise.all(
    TENANTS.map((tenant, i) => measure(databases[i], { ...settings, ...tenant, driver: 'builtin' }, i ? [] : meters)),
  );
  const [{ metered: bills, figures }] = measurements;
  const billed = bills.reduce((sum, bill) => sum + bill, 0);
  return {
    rows: measurements.map(({ figures: { tps, errors } }, i) => ({ ...TENANTS[i], tps, errors, billed_cpu: bills[i] })),
    summary: { billed_cpu: billed, process_cpu: figures.cpu, billed_over_process: ratio(billed, figures.cpu) },
  };
}
