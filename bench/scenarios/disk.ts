// A table ten times the cache: what reading it from a slow disk does to a neighbour, how fast it is scanned, and
// whether `io_rate` holds.

import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import pg from 'pg';
import { type Figures, median, progress, type Report } from '../figures/report.ts';
import { type Lap, withProbe } from '../load/probe.ts';
import { randomId } from '../load/workloads.ts';
import { type Database, loadInPieces, withDatabase } from '../servers/database.ts';
import { type Server, withServer } from '../servers/server.ts';
import { COMMAND, startStint } from '../servers/stint.ts';

interface DiskSettings {
  readonly only?: string;
  readonly command?: string;
  readonly cacheMb: number;
  readonly ioRateMb: number;
  readonly threads: number;
  readonly seconds: number;
}

type Trial = (settings: DiskSettings) => Promise<Figures>;

const MB = 2 ** 20;
const SLOW_DISK = fileURLToPath(new URL('../servers/slow-disk.cjs', import.meta.url));
const TIMES_CACHE = 10;
/** With their keys and overhead, the rows take about 200 bytes each. */
const ROWS_PER_MB = 5200;
const PAD = 'repeat(md5(n::text), 6)';
const WARM_UP_MS = 1000;
/** With one fixed pause, the neighbour would arrive at the same point of each slow read, and never wait for all of one. */
const PAUSES_MS = [1, 2, 3, 4, 5, 6, 7];
const SCANS = 9;
const CANCELLED = '57014';

const randomRead = (rows: number): string => `SELECT pad FROM t WHERE id = ${randomId(rows)}`;
const SCAN = 'SELECT max(length(pad)) FROM t';
const RATED_LOADS: Record<string, (rows: number) => string> = {
  reads: randomRead,
  scans: () => SCAN,
  inserts: () => `INSERT INTO added SELECT ${PAD} FROM generate_series(1, 100) n`,
  sorts: () => `SELECT ${PAD} AS pad FROM generate_series(1, 100000) n ORDER BY pad OFFSET 99999`,
};

const TRIALS: Record<string, Trial> = {
  'neighbour-one-executor': (settings) => besideSlowReads(settings, 1),
  'neighbour-two-executors': (settings) => besideSlowReads(settings, 2),
  scan: coldScans,
  rate: underRate,
};

export async function run(settings: DiskSettings): Promise<Report> {
  const { only = '' } = settings;
  const names = Object.keys(TRIALS).filter((name) => only.split(',').some((prefix) => name.startsWith(prefix)));
  if (names.length === 0)
    throw new Error(`no trial starts with "${only}"; there are ${Object.keys(TRIALS).join(', ')}`);
  const rows: Figures[] = [];
  for (const trial of names) {
    progress(trial);
    for (const [figure, value] of Object.entries(await TRIALS[trial](settings))) rows.push({ trial, figure, value });
  }
  return { rows };
}

function start({ command = COMMAND, cacheMb }: DiskSettings, executors: number, isSlow: boolean): Promise<Server> {
  const flags = ['--executors', String(executors), '--cache-size', `${cacheMb}MB`];
  const env = { SLOW_DISK_COMMAND: resolve(command) };
  return startStint(isSlow ? ['--require', SLOW_DISK] : [], flags, { command, env });
}

function withTable<Result>(
  server: Server,
  { cacheMb }: DiskSettings,
  use: (database: Database, rows: number) => Promise<Result>,
): Promise<Result> {
  return withDatabase(server, async (database) => {
    const rows = TIMES_CACHE * cacheMb * ROWS_PER_MB;
    const client = await database.connect();
    await client.query('CREATE TABLE t (id integer PRIMARY KEY, pad text); CREATE TABLE added (pad text)');
    await loadInPieces(client, `INSERT INTO t SELECT n, ${PAD} FROM generate_series($1::int, $2::int) n`, rows);
    return use(database, rows);
  });
}

/** Runs `during` while clients send statements without a break. It can ask how many have been answered. */
async function underLoad<Result>(
  database: Database,
  threads: number,
  statement: () => string,
  during: (answered: () => number) => Promise<Result>,
): Promise<Result> {
  const clients = await Promise.all(Array.from({ length: threads }, () => database.connect()));
  let answered = 0;
  let isOver = false;
  const repeat = async (client: pg.Client): Promise<void> => {
    try {
      for (; !isOver; answered++) await client.query(statement());
    } catch (error) {
      if (!(isOver && error instanceof pg.DatabaseError && error.code === CANCELLED)) throw error;
    }
  };
  const measure = async (): Promise<Result> => {
    await sleep(WARM_UP_MS);
    const result = await during(() => answered);
    isOver = true;
    await database.admin.query('SELECT pg_cancel_backend(session_id) FROM sys.sessions WHERE database = $1', [
      database.name,
    ]);
    return result;
  };
  const [result] = await Promise.all([measure(), ...clients.map(repeat)]);
  return result;
}

function besideSlowReads(settings: DiskSettings, executors: number): Promise<Figures> {
  const { threads, seconds } = settings;
  const compare = async (busy: Database, rows: number, lap: Lap): Promise<Figures> => {
    await sleep(WARM_UP_MS);
    await lap();
    await sleep(seconds * 1000);
    const alone = await lap();
    return underLoad(
      busy,
      threads,
      () => randomRead(rows),
      async (answered) => {
        await lap();
        const before = answered();
        await sleep(seconds * 1000);
        const { p99_ms } = await lap();
        return {
          tenant_reads_per_s: (answered() - before) / seconds,
          p99_alone_ms: alone.p99_ms,
          p99_beside_ms: p99_ms,
          p99_added_ms: p99_ms - alone.p99_ms,
        };
      },
    );
  };
  return withServer(start(settings, executors, true), (server) =>
    withTable(server, settings, (busy, rows) =>
      withDatabase(server, (quiet) => withProbe(quiet, 'reads', (lap) => compare(busy, rows, lap), PAUSES_MS)),
    ),
  );
}

function coldScans(settings: DiskSettings): Promise<Figures> {
  return withServer(start(settings, 1, false), (server) =>
    withTable(server, settings, async (database, rows) => {
      const client = await database.connect();
      const timesMs: number[] = [];
      for (let scan = 0; scan < SCANS; scan++) {
        const startMs = performance.now();
        await client.query(SCAN);
        timesMs.push(performance.now() - startMs);
      }
      return { ns_per_row: (median(timesMs) * 1e6) / rows };
    }),
  );
}

function underRate(settings: DiskSettings): Promise<Figures> {
  const { threads, seconds, ioRateMb } = settings;
  return withServer(start(settings, 1, false), (server) =>
    withTable(server, settings, async (database, rows) => {
      const { admin, name } = database;
      const sample = async (): Promise<{ bytes: number; atMs: number }> => {
        const sql = 'SELECT bytes_read + bytes_written AS bytes FROM sys.database_usage WHERE database = $1';
        return { bytes: Number((await admin.query(sql, [name])).rows[0].bytes), atMs: performance.now() };
      };
      const figures: Figures = {};
      for (const [load, statement] of Object.entries(RATED_LOADS)) {
        // Lifting the limit forgives what the load before has left owing. So little memory makes the sorts spill.
        await admin.query(`ALTER DATABASE ${name} SET io_rate = 0`);
        await admin.query(`ALTER DATABASE ${name} WITH io_rate = '${ioRateMb}MB' work_memory = '${2 * threads}MB'`);
        figures[`${load}_over_rate`] = await underLoad(
          database,
          threads,
          () => statement(rows),
          async () => {
            const before = await sample();
            await sleep(seconds * 1000);
            const after = await sample();
            return ((after.bytes - before.bytes) * 1000) / (after.atMs - before.atMs) / (ioRateMb * MB);
          },
        );
      }
      return figures;
    }),
  );
}
