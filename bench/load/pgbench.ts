// The real pgbench as a load generator, on its own tables. It gives no percentiles.

import { progress } from '../figures/report.ts';
import type { Database } from '../servers/database.ts';
import type { Driver } from './driver.ts';
import { runGenerator } from './generator.ts';

const SECOND = /^progress: ([\d.]+) s, ([\d.]+) tps.*?(?:, (\d+) failed)?$/;
const ROWS_PER_BRANCH = 100_000;
const SCRIPTS = { 'point-select': 'select-only', 'read-write': 'tpcb-like' };

export function createPgbenchTables(database: Database, rows: number): Promise<void> {
  const scale = Math.ceil(rows / ROWS_PER_BRANCH);
  progress(`${database.server.name}: loading ${scale * ROWS_PER_BRANCH} accounts`);
  return runGenerator('pgbench', ['--initialize', '--quiet', `--scale=${scale}`], database);
}

export const pgbenchDriver: Driver = async (database, load, onSecond) => {
  if (load.door !== 'wire') throw new Error('pgbench speaks only the wire protocol');
  if (load.spreadOver) throw new Error('pgbench loads only one database');
  if (load.workload !== 'point-select' && load.workload !== 'read-write')
    throw new Error('pgbench has only the point-select and read-write workloads');
  const args = [
    `--builtin=${SCRIPTS[load.workload]}`,
    `--protocol=${load.unprepared ? 'simple' : 'prepared'}`,
    `--client=${load.threads}`,
    // One second more, because the report of its last second races with its end.
    `--time=${load.warmup + load.seconds + 1}`,
    '--progress=1',
  ];
  await runGenerator('pgbench', args, database, (line) => {
    const second = SECOND.exec(line)?.map(Number);
    if (second) onSecond(Math.round(second[1]), { transactions: second[2], conflicts: second[3] || 0, errors: 0 });
    return second !== undefined;
  });
  return () => null;
};
