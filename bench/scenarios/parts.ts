// What a replica adds to a large read, and how soon a KILL sent to a third node ends a read on two.

import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { type Figures, median, progress, type Report } from '../figures/report.ts';
import { loadNotes, SCAN } from '../load/notes.ts';
import { startCluster } from '../servers/cluster.ts';
import { connect, type Database, withDatabase } from '../servers/database.ts';
import type { Server } from '../servers/server.ts';

interface PartsSettings {
  readonly rows: number;
  readonly rate: number;
  readonly rounds: number;
}

const NODE = ['--executors', '1'];
/** Each leaf takes so long that both nodes are at work until the KILL. */
const ENDLESS = 'SELECT count(*) FROM t, generate_series(id, 1000000000000)';
const CANCELLED = '57014';
const POLL_MS = 1;
const PATIENCE_MS = 20_000;

export async function run(settings: PartsSettings): Promise<Report> {
  const cluster = await startCluster([NODE, NODE, NODE]);
  try {
    return await withDatabase(cluster.nodes[0], (database) => measure(database, cluster.nodes, settings));
  } finally {
    await cluster.stop();
  }
}

async function measure(database: Database, nodes: readonly Server[], settings: PartsSettings): Promise<Report> {
  const { rows, rate, rounds } = settings;
  progress(`loading ${rows} rows`);
  const client = await loadNotes(database, rows);
  const level = 'SELECT node_id FROM sys.replication WHERE database = $1 AND in_sync AND lag_ms = 0';
  const copies = await until(database.admin, level, [database.name], (found) => found.length === 2);

  progress(`scanning at a cpu_rate of ${rate}`);
  await database.setOption('cpu_rate', rate);
  const [whole, split] = [await timeScans(client, 'off', rounds), await timeScans(client, 'auto', rounds)];
  if (whole.answer !== split.answer) throw new Error('a scan in parts gave another answer than one without');

  progress('killing reads through a third node');
  await database.setOption('cpu_rate', 0);
  await client.query("SET query_parts = 'always'");
  const killer = await connectToOther(
    nodes,
    copies.map(({ node_id }) => node_id),
  );
  const kills: Kill[] = [];
  try {
    while (kills.length < rounds) kills.push(await timeKill(client, killer));
  } finally {
    await killer.end();
  }
  return {
    rows: [
      row('a scan without parts', whole.timesMs),
      row('a scan with parts on the replica', split.timesMs),
      row(
        'KILL, until the client has its error',
        kills.map(({ errorMs }) => errorMs),
      ),
      row(
        'KILL, until no node lists the query',
        kills.map(({ goneMs }) => goneMs),
      ),
    ],
    summary: { scan_speed_up: median(whole.timesMs) / median(split.timesMs) },
  };
}

function row(what: string, timesMs: number[]): Figures {
  return { what, rounds: timesMs.length, median_ms: median(timesMs), worst_ms: Math.max(...timesMs) };
}

/** The first scan, which spends the burst and warms the code, is not timed. */
async function timeScans(
  client: pg.Client,
  parts: string,
  rounds: number,
): Promise<{ answer: string; timesMs: number[] }> {
  await client.query(`SET query_parts = '${parts}'`);
  const answer = JSON.stringify((await client.query(SCAN)).rows);
  const timesMs: number[] = [];
  while (timesMs.length < rounds) {
    const startMs = performance.now();
    await client.query(SCAN);
    timesMs.push(performance.now() - startMs);
  }
  return { answer, timesMs };
}

/** The administrator's database runs on whichever node is dialled. */
async function connectToOther(nodes: readonly Server[], nodeIds: readonly string[]): Promise<pg.Client> {
  for (const { url } of nodes) {
    const client = await connect(url);
    const { rows } = await client.query('SELECT node_id FROM sys.sessions WHERE session_id = pg_backend_pid()');
    if (!nodeIds.includes(rows[0].node_id)) return client;
    await client.end();
  }
  throw new Error('every node has a copy of the database');
}

interface Kill {
  readonly errorMs: number;
  readonly goneMs: number;
}

async function timeKill(victim: pg.Client, killer: pg.Client): Promise<Kill> {
  const ended = victim.query(ENDLESS).then(
    () => ({ code: 'no error', atMs: 0 }),
    ({ code }: pg.DatabaseError) => ({ code, atMs: performance.now() }),
  );
  const onTwoNodes = `SELECT query_id FROM sys.queries WHERE part > 0 AND cpu_us > 20000
    GROUP BY query_id HAVING count(DISTINCT node_id) = 2`;
  const [{ query_id: queryId }] = await until(killer, onTwoNodes, [], (found) => found.length > 0);
  const startMs = performance.now();
  await killer.query(`KILL QUERY '${queryId}'`);
  await until(killer, 'SELECT node_id FROM sys.queries WHERE query_id = $1', [queryId], (found) => found.length === 0);
  const goneMs = performance.now() - startMs;
  const { code, atMs } = await ended;
  if (code !== CANCELLED) throw new Error(`a killed statement ended with ${code}`);
  return { errorMs: atMs - startMs, goneMs };
}

type Rows = Record<string, string>[];

async function until(client: pg.Client, sql: string, values: string[], isMet: (rows: Rows) => boolean): Promise<Rows> {
  for (const startMs = performance.now(); performance.now() - startMs < PATIENCE_MS; await sleep(POLL_MS)) {
    const { rows } = await client.query(sql, values);
    if (isMet(rows)) return rows;
  }
  throw new Error(`gave up waiting on ${sql}`);
}
