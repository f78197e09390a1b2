// The real sysbench as a load generator. It ends at any error but a conflict, and its latencies include the warm-up.

import { fileURLToPath } from 'node:url';
import type { Database } from '../servers/database.ts';
import type { Driver, Load } from './driver.ts';
import { runGenerator } from './generator.ts';

const SECOND = /^at ([\d.]+) s: (\d+) transactions, (\d+) conflicts$/;
const BUCKET = /^\s*([\d.]+) \|[* ]* (\d+)$/;
/** This file runs from dist/bench/load/. */
const SCRIPT = fileURLToPath(new URL('../../../bench/sysbench.lua', import.meta.url));

export const sysbenchDriver: Driver = async (database, load, onSecond) => {
  if (load.door !== 'wire') throw new Error('sysbench speaks only the wire protocol');
  const buckets: { ms: number; count: number }[] = [];
  const read = (line: string): boolean => {
    const second = SECOND.exec(line)?.map(Number);
    const bucket = BUCKET.exec(line)?.map(Number);
    if (second) onSecond(second[1], { transactions: second[2], conflicts: second[3], errors: 0 });
    else if (bucket) buckets.push({ ms: bucket[1], count: bucket[2] });
    return (second ?? bucket) !== undefined;
  };
  await runGenerator('sysbench', argumentsFor(new URL(database.url), database, load), database, read);
  const total = buckets.reduce((sum, { count }) => sum + count, 0);
  return (percentile) => {
    let seen = 0;
    for (const { ms, count } of buckets) {
      seen += count;
      if (seen * 100 >= total * percentile) return ms;
    }
    return null;
  };
};

function argumentsFor(url: URL, database: Database, load: Load): string[] {
  const options = {
    'db-driver': 'pgsql',
    'pgsql-host': url.hostname,
    'pgsql-port': url.port || 5432,
    'pgsql-user': decodeURIComponent(url.username),
    'pgsql-db': '',
    databases: (load.spreadOver ?? [database]).map(({ name }) => name).join(),
    script: `oltp_${load.workload.replace('-', '_')}`,
    'db-ps-mode': load.unprepared ? 'disable' : 'auto',
    'table-size': load.rows,
    'rand-type': 'uniform',
    threads: load.threads,
    // One second more, because the report of its last second races with its end.
    time: load.warmup + load.seconds + 1,
    'report-interval': 1,
    histogram: 'on',
  };
  return [SCRIPT, ...Object.entries(options).map(([name, value]) => `--${name}=${value}`), 'run'];
}
