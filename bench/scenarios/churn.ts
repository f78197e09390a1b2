// How much disk do a database's files take, beside its quota, while it replaces its rows in the worst ways?

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type pg from 'pg';
import { type Figures, progress, type Report } from '../figures/report.ts';
import { folderMb } from '../figures/usage.ts';
import { type Database, withDatabase } from '../servers/database.ts';
import { withServer } from '../servers/server.ts';
import { startStint } from '../servers/stint.ts';

interface ChurnSettings {
  readonly quotaMb: number;
  readonly cacheMb: number;
  readonly rounds: number;
}

const ROW_BYTES = 1000;
/** Seven rows leave a page an eighth empty, so the table takes about four fifths of the quota. */
const ROWS_PER_MB = 700;
const WRITERS = 8;
const SAMPLE_MS = 20;
const DISK_FULL = '53100';

const value = (round: number): string => `repeat(md5(id || '-${round}'), ${ROW_BYTES >> 5})`;
const load = (rows: number): string => `INSERT INTO t SELECT 2 * id, ${value(0)} FROM generate_series(1, ${rows}) id`;

interface Round {
  readonly database: Database;
  readonly clients: readonly pg.Client[];
  readonly rows: number;
  readonly round: number;
}

async function openSnapshot(database: Database): Promise<void> {
  await (await database.connect()).query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
}

/** Each round replaces every page of the table, or tries to. */
const WORKLOADS: Record<string, (round: Round) => Promise<unknown>> = {
  rewrite: ({ clients, round }) => clients[0].query(`UPDATE t SET s = ${value(round)}`),
  'small-commits': ({ clients, rows, round }) =>
    Promise.all(
      clients.map(async (client, writer) => {
        for (let from = 100 * writer; from <= 2 * rows; from += 100 * WRITERS) {
          await client.query(`UPDATE t SET s = ${value(round)} WHERE id >= ${from} AND id < ${from + 100}`);
        }
      }),
    ),
  reload: ({ clients, rows }) => clients[0].query(`TRUNCATE t; ${load(rows)}`),
  async snapshots(round) {
    await openSnapshot(round.database);
    await WORKLOADS.rewrite(round);
  },
  async 'sparse-snapshots'({ database, clients, round }) {
    await openSnapshot(database);
    await clients[0].query(`UPDATE t SET s = ${value(round)} WHERE id % 14 = 0`);
  },
  // The delete would double the table, which is known only once its commit has been logged.
  refused: ({ clients }) =>
    clients[0]
      .query('DELETE FROM parent')
      .catch((error) => (error.code === DISK_FULL ? undefined : Promise.reject(error))),
};

export function run(settings: ChurnSettings): Promise<Report> {
  const directory = mkdtempSync(join(tmpdir(), 'stint-bench-'));
  process.once('exit', () => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));
  const flags = ['--data-dir', directory, '--executors', '1', '--cache-size', `${settings.cacheMb}MB`];
  return withServer(startStint([], flags), async (server) => {
    const rows: Figures[] = [];
    for (const name of Object.keys(WORKLOADS)) {
      rows.push(await withDatabase(server, (database) => measure(name, database, directory, settings)));
    }
    return { rows, summary: { peak_over_quota: Math.max(...rows.map((row) => Number(row.peak_over_quota))) } };
  });
}

async function measure(name: string, database: Database, directory: string, settings: ChurnSettings): Promise<Figures> {
  const { quotaMb, rounds } = settings;
  const rows = quotaMb * ROWS_PER_MB;
  const clients = await Promise.all(Array.from({ length: WRITERS }, () => database.connect()));
  await database.setOption('history_retention', 0);
  await database.setOption('disk_quota', quotaMb * 2 ** 20);
  await clients[0].query(`
    CREATE TABLE parent (id int PRIMARY KEY);
    INSERT INTO parent VALUES (1);
    CREATE TABLE t (id int PRIMARY KEY, s text, parent int DEFAULT 1 REFERENCES parent ON DELETE SET NULL,
      copy text GENERATED ALWAYS AS (CASE WHEN parent IS NULL THEN s END) STORED);
    ${load(rows)}`);
  let peakMb = 0;
  const sample = (): void => {
    peakMb = Math.max(peakMb, folderMb(join(directory, 'databases')));
  };
  const sampler = setInterval(sample, SAMPLE_MS);
  const startMs = performance.now();
  try {
    for (let round = 1; round <= rounds; round++) await WORKLOADS[name]({ database, clients, rows, round });
  } finally {
    clearInterval(sampler);
  }
  const seconds = (performance.now() - startMs) / 1000;
  sample();
  const { rows: problems } = await clients[0].query('CHECK DATABASE');
  if (problems.length > 0) throw new Error(`CHECK DATABASE found ${JSON.stringify(problems)}`);
  progress(`${name}: ${peakMb.toFixed(0)} MB`);
  return { workload: name, seconds, peak_mb: peakMb, peak_over_quota: peakMb / quotaMb };
}
