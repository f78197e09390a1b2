// Do two databases that both want a whole executor split it by `cpu_weight`, with 1 connection against a crowd?

import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { type Figures, progress, type Report } from '../figures/report.ts';
import { type Database, withDatabase } from '../servers/database.ts';
import { withServer } from '../servers/server.ts';
import { startStint } from '../servers/stint.ts';

interface WeightsSettings {
  readonly threads: number;
  readonly warmup: number;
  readonly seconds: number;
}

/** A database whose clients all count a series, again and again. */
interface Side {
  readonly database: Database;
  readonly clients: readonly pg.Client[];
  readonly rowsPerStatement: number;
  rows: number;
}

const WEIGHTS = [
  [100, 100],
  [300, 100],
  [100, 300],
];
/** One connection keeps an executor busy only if its round trips are rare. The crowd's are frequent. */
const LONE_ROWS = 2_000_000;
const CROWD_ROWS = 5000;

export function run(settings: WeightsSettings): Promise<Report> {
  return withServer(startStint([], ['--executors', '1']), (server) =>
    withDatabase(server, (first) =>
      withDatabase(server, async (second) => {
        const sides = [await sideOf(first, 1, LONE_ROWS), await sideOf(second, settings.threads, CROWD_ROWS)];
        let isOver = false;
        const counting = sides.flatMap((side) => side.clients.map((client) => count(side, client, () => isOver)));
        const sweeping = sweep(sides, settings).finally(() => {
          isOver = true;
        });
        return (await Promise.all([sweeping, ...counting]))[0] as Report;
      }),
    ),
  );
}

async function sideOf(database: Database, connections: number, rowsPerStatement: number): Promise<Side> {
  const clients = await Promise.all(Array.from({ length: connections }, () => database.connect()));
  return { database, clients, rowsPerStatement, rows: 0 };
}

async function count(side: Side, client: pg.Client, isOver: () => boolean): Promise<void> {
  const text = `SELECT count(*) FROM generate_series(1, ${side.rowsPerStatement})`;
  while (!isOver()) {
    await client.query({ name: 'count', text });
    side.rows += side.rowsPerStatement;
  }
}

async function sweep(sides: readonly Side[], { warmup, seconds }: WeightsSettings): Promise<Report> {
  const rows: Figures[] = [];
  const read = async (): Promise<number[][]> => [
    sides.map((side) => side.rows),
    await Promise.all(sides.map(({ database }) => database.billUs())),
  ];
  for (const weights of WEIGHTS) {
    progress(`weights of ${weights.join(' and ')}`);
    for (const [i, { database }] of sides.entries()) await database.setOption('cpu_weight', weights[i]);
    await sleep(warmup * 1000);
    const before = await read();
    await sleep(seconds * 1000);
    const [work_share, cpu_share] = (await read()).map((totals, i) => firstShare(totals, before[i]));
    const due_share = firstShare(weights, [0, 0]);
    const off_percent = (100 * Math.abs(cpu_share - due_share)) / Math.min(due_share, 1 - due_share);
    rows.push({ lone_weight: weights[0], crowd_weight: weights[1], due_share, cpu_share, work_share, off_percent });
  }
  return { rows, summary: { worst_off_percent: Math.max(...rows.map((row) => Number(row.off_percent))) } };
}

function firstShare(after: readonly number[], before: readonly number[]): number {
  const [first, second] = after.map((total, i) => total - before[i]);
  return first / (first + second);
}
