// How long KILL QUERY takes to end a statement in each state: from sending it until the victim has its error.

import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { type Figures, median, progress, type Report } from '../figures/report.ts';
import { type Database, withDatabase } from '../servers/database.ts';
import { withServer } from '../servers/server.ts';
import { subject, type Targets } from '../servers/target.ts';

interface KillSettings extends Targets {
  readonly rounds: number;
}

interface State {
  /** Brings about what the victim's statement will meet, with the help of another session. */
  arrange?(database: Database, other: pg.Client): Promise<unknown>;
  readonly sql: string;
  /** True of the victim's row `q` in sys.queries, and its database's `u` in sys.database_usage, once it is there. */
  readonly reached: string;
  readonly stopsReading?: boolean;
}

const VICTIM = 'victim';
const ENDLESS = 'SELECT count(*) FROM generate_series(1, 1000000000000)';
const CANCELLED = '57014';
const POLL_MS = 2;
const PATIENCE_MS = 20_000;

const STATES: Record<string, State> = {
  running: { sql: ENDLESS, reached: 'q.cpu_us > 5000' },
  queued: { arrange: runIntoDebt, sql: 'SELECT 1', reached: "q.waiting_for = 'cpu_debt'" },
  paced: {
    arrange: (database) => database.setOption('cpu_rate', 5000),
    sql: ENDLESS,
    reached: "q.waiting_for = 'cpu_debt' AND q.cpu_us > 5000",
  },
  'waiting for a lock': {
    arrange: async (_database, other) => {
      await other.query('CREATE TABLE t (id integer PRIMARY KEY); INSERT INTO t VALUES (1)');
      await other.query('BEGIN; DELETE FROM t');
    },
    sql: 'DELETE FROM t',
    reached: "q.waiting_for = 'lock'",
  },
  streaming: {
    sql: "SELECT repeat('x', 65536) FROM generate_series(1, 1000000000000)",
    reached: "q.waiting_for = 'client'",
    stopsReading: true,
  },
  'in a blocked database': {
    arrange: (database) => database.setOption('cpu_rate', 1000),
    sql: ENDLESS,
    reached: "u.state = 'blocked'",
  },
};

export function run(settings: KillSettings): Promise<Report> {
  return withServer(subject(settings), async (server) => {
    const rows: Figures[] = [];
    for (const [name, state] of Object.entries(STATES)) {
      progress(`killing a statement that is ${name}`);
      const timesMs: number[] = [];
      // A new database each time, so that no round inherits a debt.
      while (timesMs.length < settings.rounds) timesMs.push(await withDatabase(server, (db) => timeKill(db, state)));
      rows.push({ state: name, kills: timesMs.length, median_ms: median(timesMs), worst_ms: Math.max(...timesMs) });
    }
    return { rows };
  });
}

async function timeKill(database: Database, state: State): Promise<number> {
  const victim = await database.connect(VICTIM);
  await state.arrange?.(database, await database.connect());
  const { stream } = victim.connection;
  if (state.stopsReading) stream.pause();
  const ended = new Promise<{ code?: string; atMs: number }>((resolve) => {
    const end = (outcome: object): void => resolve({ ...outcome, atMs: performance.now() });
    // With a listener for its rows, the client does not keep them.
    victim.query(
      new pg.Query(state.sql)
        .on('row', () => undefined)
        .on('error', end)
        .on('end', end),
    );
  });
  const queryId = await awaitState(database, `q.application_name = '${VICTIM}' AND ${state.reached}`);
  const startMs = performance.now();
  await database.admin.query(`KILL QUERY '${queryId}'`);
  stream.resume();
  const { code, atMs } = await ended;
  if (code !== CANCELLED) throw new Error(`a killed statement ended with ${code ?? 'no error'}: ${state.sql}`);
  return atMs - startMs;
}

/** Leaves a debt that takes seconds to pay. Compiling can add to it in a lump, which must not block the database. */
async function runIntoDebt(database: Database, other: pg.Client): Promise<void> {
  await database.setOption('max_queue_wait', 0);
  await database.setOption('cpu_rate', 5000);
  const ended = other.query(ENDLESS).catch((error: unknown) => error);
  await database.admin.query(`KILL QUERY '${await awaitState(database, 'u.cpu_debt_us > 15000')}'`);
  await ended;
}

async function awaitState({ admin, name }: Database, condition: string): Promise<string> {
  const sql = `SELECT q.query_id FROM sys.queries q JOIN sys.database_usage u USING (database, node_id)
    WHERE database = $1 AND ${condition}`;
  for (const startMs = performance.now(); performance.now() - startMs < PATIENCE_MS; await sleep(POLL_MS)) {
    const { rows } = await admin.query(sql, [name]);
    if (rows.length > 0) return rows[0].query_id;
  }
  throw new Error(`no statement came to satisfy ${condition}`);
}
