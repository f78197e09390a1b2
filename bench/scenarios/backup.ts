// Do a backup and a restore take more memory as the database outgrows the cache, and what does a neighbour feel?

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { type Figures, progress, type Report, ratio } from '../figures/report.ts';
import { anonymousMb, peakResidentMb, resetPeakResident } from '../figures/usage.ts';
import { type Lap, withProbe } from '../load/probe.ts';
import { connect, Database, loadInPieces, withDatabase } from '../servers/database.ts';
import { type Server, withServer } from '../servers/server.ts';
import { COMMAND, startStint } from '../servers/stint.ts';

interface BackupSettings {
  readonly cacheMb: number;
  readonly scales: readonly number[];
}

const MB = 2 ** 20;
/** Of a row on its page, roughly. */
const ROW_BYTES = 540;
const SAMPLE_MS = 20;
const AUDIT = 'SELECT count(*)::int AS count, sum(balance)::int AS total FROM accounts';

async function fill(client: pg.Client, rows: number): Promise<void> {
  await client.query('CREATE TABLE accounts (id int PRIMARY KEY, balance int, notes text)');
  const notes = `repeat(${[1, 2, 3, 4].map((salt) => `md5((n * 4 + ${salt})::text)`).join(' || ')}, 4)`;
  await loadInPieces(client, `INSERT INTO accounts SELECT n, 0, ${notes} FROM generate_series($1::int, $2) n`, rows);
}

/** Moves money between rows that lie far apart, so that a backup of more than one moment would not add up. */
async function whileWriting<Result>(client: pg.Client, rows: number, work: Promise<Result>): Promise<Result> {
  const change = (sign: string): string =>
    `UPDATE accounts SET balance = balance ${sign} 1 WHERE id = ${1 + Math.floor(Math.random() * rows)};`;
  for (;;) {
    await client.query(change('+') + change('-'));
    const outcome = await Promise.race([work, sleep(1)]);
    if (outcome) return outcome;
  }
}

async function timeCommand(server: Server, lap: Lap, args: readonly string[]): Promise<Figures> {
  progress(`stint ${args[0]}`);
  await lap();
  resetPeakResident(server.pid);
  const startMs = performance.now();
  const env = { ...process.env, STINT_URL: server.url };
  const child = spawn(process.execPath, [COMMAND, ...args, '--quiet'], { env, stdio: ['ignore', 'ignore', 'inherit'] });
  let commandMb: number | null = null;
  let nodeMb: number | null = null;
  const sampler = setInterval(() => {
    commandMb = peakResidentMb(child.pid) || commandMb;
    nodeMb = Math.max(nodeMb ?? 0, anonymousMb(server.pid) ?? 0) || null;
  }, SAMPLE_MS);
  const [code] = await once(child, 'close').finally(() => clearInterval(sampler));
  if (code !== 0) throw new Error(`stint ${args[0]} exited with ${code}`);
  const seconds = (performance.now() - startMs) / 1000;
  const peaks = { node_peak_mb: nodeMb, with_files_mb: peakResidentMb(server.pid), command_peak_mb: commandMb };
  return { step: args[0], seconds, ...peaks, neighbour_p99_ms: (await lap()).p99_ms };
}

async function trial(start: () => Promise<Server>, file: string, rows: number): Promise<Figures[]> {
  const name = `rows_${rows}`;
  const open = async (server: Server, database: string): Promise<pg.Client> =>
    new Database(server, await connect(server.url), database).connect();
  // Each step has a fresh process, since memory that an earlier one freed would hide what it takes.
  const step = (use: (server: Server, lap: Lap) => Promise<Figures>): Promise<Figures> =>
    withServer(start(), (server) =>
      withDatabase(server, (neighbour) => withProbe(neighbour, 'reads', (lap) => use(server, lap))),
    );
  progress(`loading ${rows} rows`);
  const database_mb = await withServer(start(), async (server) => {
    await (await connect(server.url)).query(`CREATE DATABASE ${name}`);
    const client = await open(server, name);
    await fill(client, rows);
    return (
      (await client.query('SELECT disk_pages FROM sys.database_usage WHERE database = $1', [name])).rows[0].disk_pages /
      128
    );
  });
  const backup = await step(async (server, lap) =>
    whileWriting(await open(server, name), rows, timeCommand(server, lap, ['backup', name, '-o', file])),
  );
  const restore = await step(async (server, lap) => {
    const figures = await timeCommand(server, lap, ['restore', file, '--as', `${name}_copy`]);
    const [{ count, total }] = (await (await open(server, `${name}_copy`)).query(AUDIT)).rows;
    if (count !== rows || total !== 0) throw new Error(`the copy has ${count} rows, whose balances add up to ${total}`);
    return figures;
  });
  return [backup, restore].map((figures) => ({ database_mb, file_mb: statSync(file).size / MB, ...figures }));
}

export async function run({ cacheMb, scales }: BackupSettings): Promise<Report> {
  const directory = mkdtempSync(join(tmpdir(), 'stint-bench-'));
  process.once('exit', () => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));
  const flags = ['--data-dir', join(directory, 'data'), '--executors', '1', '--cache-size', `${cacheMb}MB`];
  const trials: Figures[][] = [];
  for (const scale of new Set(scales)) {
    const rows = Math.ceil((scale * cacheMb * MB) / ROW_BYTES);
    trials.push(await trial(() => startStint([], flags), join(directory, 'backup'), rows));
  }
  const growth = (step: number, figure: string): number | null =>
    ratio(trials[trials.length - 1][step][figure] as number | null, trials[0][step][figure] as number | null);
  const summary = {
    database_growth: growth(0, 'database_mb'),
    backup_memory_growth: growth(0, 'node_peak_mb'),
    restore_memory_growth: growth(1, 'node_peak_mb'),
  };
  return { rows: trials.flat(), summary };
}
