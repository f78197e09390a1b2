// The real sysbench as a load generator. It ends at any error but a conflict, and its latencies include the warm-up.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import type { Database } from './database.ts';
import type { Driver, Load } from './driver.ts';

const SECOND = /^\[ (\d+)s \].* tps: ([\d.]+).* err\/s:? ([\d.]+)/;
const BUCKET = /^\s*([\d.]+) \|[* ]* (\d+)$/;

export const sysbenchDriver: Driver = async (database, load, onSecond) => {
  if (load.door !== 'wire') throw new Error('sysbench speaks only the wire protocol');
  const url = new URL(database.url);
  const child = spawn('sysbench', argumentsFor(url, database, load), {
    // Out of the arguments, where any user could read it.
    env: { ...process.env, PGPASSWORD: decodeURIComponent(url.password) },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const abort = (): void => void child.kill();
  process.once('exit', abort);
  const buckets: { ms: number; count: number }[] = [];
  const complaints = new Set<string>();
  createInterface(child.stdout).on('line', (line) => {
    const second = SECOND.exec(line)?.map(Number);
    const bucket = BUCKET.exec(line)?.map(Number);
    if (second) onSecond(second[1], { transactions: second[2], conflicts: second[3], errors: 0 });
    else if (bucket) buckets.push({ ms: bucket[1], count: bucket[2] });
    else if (line.startsWith('FATAL')) complaints.add(line);
  });
  const [exitCode] = await once(child, 'close')
    .catch((error: Error) => Promise.reject(new Error(`could not run sysbench from PATH: ${error.message}`)))
    .finally(() => process.off('exit', abort));
  if (exitCode !== 0 || complaints.size > 0) throw new Error(`sysbench failed:\n${[...complaints].join('\n')}`);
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
    'pgsql-db': database.name,
    'table-size': load.rows,
    'rand-type': 'uniform',
    threads: load.threads,
    // One second more, because the report of its last second races with its end.
    time: load.warmup + load.seconds + 1,
    'report-interval': 1,
    histogram: 'on',
  };
  const flags = Object.entries(options).map(([name, value]) => `--${name}=${value}`);
  return [`oltp_${load.workload.replace('-', '_')}`, ...flags, 'run'];
}
