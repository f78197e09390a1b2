// A filtered aggregate and a hash join over large tables, against PostgreSQL with one worker.

import { isDeepStrictEqual } from 'node:util';
import type pg from 'pg';
import { type Figures, median, progress, type Report, ratio } from '../figures/report.ts';
import { residentMb } from '../figures/usage.ts';
import { type Database, loadInPieces, versionOf } from '../servers/database.ts';
import type { Targets } from '../servers/target.ts';
import { withPair } from '../servers/target.ts';

interface ScanSettings extends Targets {
  readonly rows: number;
  readonly scales: readonly number[];
  readonly rounds: number;
}

interface Timing {
  readonly ms: number;
  readonly answer: unknown;
  readonly peakMb: number | null;
}

const QUERIES = {
  aggregate: 'SELECT count(*), sum(amount), max(quantity) FROM sales WHERE quantity < 50 AND amount >= 100',
  join: 'SELECT count(*), sum(s.amount), sum(c.region) FROM sales s JOIN customers c ON c.code = s.customer',
};

const SALES_PER_CUSTOMER = 10;
const MEMORY_SAMPLE_MS = 20;

export async function run(settings: ScanSettings): Promise<Report> {
  const rows: Figures[] = [];
  let version = '';
  for (const scale of settings.scales) {
    await withPair(settings, 1, async (stint, postgres) => {
      rows.push(...(await compareAt(settings.rows * scale, settings.rounds, stint, postgres)));
      version = await versionOf(postgres);
    });
  }
  return { rows, summary: { postgres: version } };
}

async function compareAt(count: number, rounds: number, stint: Database, postgres: Database): Promise<Figures[]> {
  const ourClient = await createTables(stint, count);
  const theirClient = await createTables(postgres, count);
  await theirClient.query("SET max_parallel_workers_per_gather = 0; SET work_mem = '256MB'");
  const results: Figures[] = [];
  for (const [query, sql] of Object.entries(QUERIES)) {
    const ours: Timing[] = [];
    const theirs: Timing[] = [];
    for (let round = 0; round <= rounds; round++) {
      ours.push(await time(ourClient, sql, stint.server.pid));
      theirs.push(await time(theirClient, sql, undefined));
      if (!isDeepStrictEqual(ours[round].answer, theirs[round].answer)) throw new Error(`the answers differ: ${sql}`);
      progress(`${query}, ${count} rows: ${ours[round].ms.toFixed(0)} ms against ${theirs[round].ms.toFixed(0)} ms`);
    }
    // The first round only warms the caches.
    const [ourMs, theirMs] = [ours, theirs].map((timings) => median(timings.slice(1).map(({ ms }) => ms)));
    const peaks = ours.flatMap(({ peakMb }) => peakMb ?? []);
    results.push({
      query,
      rows: count,
      stint_ms: ourMs,
      postgres_ms: theirMs,
      over_postgres: ratio(ourMs, theirMs),
      stint_ns_per_row: (ourMs * 1e6) / count,
      stint_peak_mb: peaks.length > 0 ? Math.max(...peaks) : null,
    });
  }
  return results;
}

/** No index has the join's columns, so both servers must hash. */
async function createTables(database: Database, count: number): Promise<pg.Client> {
  progress(`${database.server.name}: loading ${count} rows`);
  const client = await database.connect();
  const customers = Math.ceil(count / SALES_PER_CUSTOMER);
  const series = 'FROM generate_series($1::bigint, $2::bigint) n';
  await client.query(`CREATE TABLE customers (id integer PRIMARY KEY, code integer, region integer, name text);
    CREATE TABLE sales (id integer PRIMARY KEY, customer integer, quantity integer, amount integer, note text)`);
  await loadInPieces(client, `INSERT INTO customers SELECT n, n - 1, n % 20, 'customer ' || n ${series}`, customers);
  const sale = `n, n * 7919 % ${customers}, n * 31 % 100, n * 17 % 1000, 'sale ' || n`;
  await loadInPieces(client, `INSERT INTO sales SELECT ${sale} ${series}`, count);
  await client.query('VACUUM ANALYZE');
  return client;
}

async function time(client: pg.Client, sql: string, pid: number | undefined): Promise<Timing> {
  let peakMb = residentMb(pid);
  const sampler = setInterval(() => {
    if (peakMb !== null) peakMb = Math.max(peakMb, residentMb(pid) ?? 0);
  }, MEMORY_SAMPLE_MS);
  const startMs = performance.now();
  const { rows } = await client.query(sql).finally(() => clearInterval(sampler));
  return { ms: performance.now() - startMs, answer: rows, peakMb };
}
