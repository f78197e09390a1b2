// What a busy database, with no limit set, does to the latency of another on the same server.

import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { type Figures, progress, type Report } from '../figures/report.ts';
import { type Latencies, type PROBES, withProbe } from '../load/probe.ts';
import { type Database, withDatabase } from '../servers/database.ts';
import { type Server, withServer } from '../servers/server.ts';
import { startStint } from '../servers/stint.ts';
import { peer, type Targets } from '../servers/target.ts';

interface NeighbourSettings extends Targets {
  readonly seconds: number;
  readonly joins: number;
}

interface Trial {
  readonly neighbour: keyof typeof PROBES;
  readonly beside: string;
  /** What each of the busy database's connections sends, again and again. */
  readonly statements: readonly string[];
}

const WARM_UP_MS = 1000;
const CANCELLED = '57014';
const TABLES = `CREATE TABLE t AS SELECT n FROM generate_series(1, 2000) n;
  CREATE TABLE loaded (id bigserial PRIMARY KEY, k integer, pad text); CREATE INDEX ON loaded (k)`;
const CROSS_JOIN = 'SELECT count(*) FROM t a, t b, t c WHERE a.n + b.n + c.n > 0';
const LOAD = `INSERT INTO loaded (k, pad)
  SELECT random() * 1e9, repeat(md5(n::text), 6) FROM generate_series(1, 50000) n`;

export async function run(settings: NeighbourSettings): Promise<Report> {
  const trials: Trial[] = [
    { neighbour: 'reads', beside: 'nothing', statements: [] },
    { neighbour: 'reads', beside: 'cross joins', statements: Array(settings.joins).fill(CROSS_JOIN) },
    { neighbour: 'commits', beside: 'nothing', statements: [] },
    { neighbour: 'commits', beside: 'bulk loader', statements: [LOAD] },
  ];
  const servers = {
    postgres: () => peer(settings, settings.joins),
    stint: () => startStint(),
    stint_one_executor: () => startStint([], ['--executors', '1']),
  };
  const rows: Figures[] = [];
  const summary: Figures = {};
  const postgresMs = new Map<Trial, number>();
  for (const [name, start] of Object.entries(servers)) {
    await withServer(start(), async (server) => {
      for (const trial of trials) {
        const { neighbour, beside } = trial;
        progress(`${name}: a neighbour that ${neighbour}, beside ${beside}`);
        const latencies = await runTrial(server, trial, settings.seconds);
        rows.push({ server: name, neighbour, beside, ...latencies });
        const peerMs = postgresMs.get(trial);
        if (peerMs === undefined) postgresMs.set(trial, latencies.p99_ms);
        else if (beside !== 'nothing') summary[`${neighbour}_p99_${name}_over_postgres`] = latencies.p99_ms / peerMs;
      }
    });
  }
  return { rows, summary };
}

function runTrial(server: Server, { neighbour, statements }: Trial, seconds: number): Promise<Latencies> {
  return withDatabase(server, (quiet) =>
    withProbe(quiet, neighbour, (lap) =>
      withDatabase(server, (busy) =>
        whileBusy(busy, statements, async () => {
          await sleep(WARM_UP_MS);
          await lap();
          await sleep(statements.length > 0 ? seconds * 1000 : WARM_UP_MS);
          return lap();
        }),
      ),
    ),
  );
}

async function whileBusy<Result>(busy: Database, statements: readonly string[], use: () => Promise<Result>) {
  const control = await busy.connect();
  await control.query(TABLES);
  const clients = await Promise.all(statements.map(() => busy.connect()));
  const pids = await Promise.all(clients.map((client) => client.query('SELECT pg_backend_pid() AS pid')));
  let isOver = false;
  const repeat = async (client: pg.Client, i: number): Promise<void> => {
    while (!isOver) {
      await client.query(statements[i]).catch((error: pg.DatabaseError) => {
        if (!isOver || error.code !== CANCELLED) throw error;
      });
    }
  };
  const measure = async (): Promise<Result> => {
    const result = await use();
    isOver = true;
    for (const { rows } of pids) await control.query('SELECT pg_cancel_backend($1)', [rows[0].pid]);
    return result;
  };
  const [result] = await Promise.all([measure(), ...clients.map(repeat)]);
  return result;
}
