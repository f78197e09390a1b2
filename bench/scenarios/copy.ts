// COPY of one CSV file into a table and out again, against PostgreSQL.

import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { isDeepStrictEqual } from 'node:util';
import type pg from 'pg';
import copyStreams from 'pg-copy-streams';
import { type Figures, median, progress, type Report, ratio } from '../figures/report.ts';
import { versionOf } from '../servers/database.ts';
import type { Targets } from '../servers/target.ts';
import { withPair } from '../servers/target.ts';

interface CopySettings extends Targets {
  readonly rows: number;
  readonly rounds: number;
}

interface Rates {
  readonly in_rows_per_s: number;
  readonly out_rows_per_s: number;
}

const TABLE = 'orders (id bigint PRIMARY KEY, customer integer, amount numeric(10, 2), placed timestamp, note text)';
const LINES_PER_MESSAGE = 1000;

export function run(settings: CopySettings): Promise<Report> {
  const file = makeFile(settings.rows);
  return withPair(settings, 1, async (stint, postgres) => {
    const ours: Rates[] = [];
    const theirs: Rates[] = [];
    const [ourClient, theirClient] = [await stint.connect(), await postgres.connect()];
    const rows: Figures[] = [];
    // The first round only warms the servers.
    for (let round = 0; round <= settings.rounds; round++) {
      const own = await copyInAndOut(ourClient, file, settings.rows);
      const peer = await copyInAndOut(theirClient, file, settings.rows);
      progress(`in: ${own.in_rows_per_s.toFixed(0)} rows a second against ${peer.in_rows_per_s.toFixed(0)}`);
      if (round === 0) continue;
      ours.push(own);
      theirs.push(peer);
      rows.push({ server: stint.server.name, round, ...own }, { server: postgres.server.name, round, ...peer });
    }
    const over = (name: keyof Rates): number | null =>
      ratio(median(ours.map((rates) => rates[name])), median(theirs.map((rates) => rates[name])));
    const summary = { in_over_postgres: over('in_rows_per_s'), out_over_postgres: over('out_rows_per_s') };
    return { rows, summary: { ...summary, postgres: await versionOf(postgres) } };
  });
}

/** Each value is written as the servers print it. */
function makeFile(rows: number): Buffer[] {
  const lineOf = (id: number): string => {
    const placed = new Date(Date.UTC(2025, 0, 1) + id * 7000).toISOString().slice(0, 19).replace('T', ' ');
    const amount = (((id * 7919) % 1e6) / 100).toFixed(2);
    return `${id},${(id * 31) % 10_000},${amount},${placed},the note that came with order ${id}\n`;
  };
  const file: Buffer[] = [];
  for (let first = 1; first <= rows; first += LINES_PER_MESSAGE) {
    const length = Math.min(LINES_PER_MESSAGE, rows - first + 1);
    file.push(Buffer.from(Array.from({ length }, (_, i) => lineOf(first + i)).join('')));
  }
  return file;
}

async function copyInAndOut(client: pg.Client, file: readonly Buffer[], rows: number): Promise<Rates> {
  await client.query(`CREATE TABLE ${TABLE}`);
  const startMs = performance.now();
  await pipeline(Readable.from(file), client.query(copyStreams.from('COPY orders FROM STDIN (FORMAT csv)')));
  const loadedMs = performance.now();
  const returned = await client.query(copyStreams.to('COPY orders TO STDOUT (FORMAT csv)')).toArray();
  const unloadedMs = performance.now();
  if (!isDeepStrictEqual(linesOf(returned), linesOf(file)))
    throw new Error('COPY TO did not give back what COPY FROM was given');
  await client.query('DROP TABLE orders');
  return {
    in_rows_per_s: (rows * 1000) / (loadedMs - startMs),
    out_rows_per_s: (rows * 1000) / (unloadedMs - loadedMs),
  };
}

/** In any order, since PostgreSQL may put a row into an earlier page. */
function linesOf(file: readonly Buffer[]): string[] {
  return Buffer.concat(file).toString().split('\n').sort();
}
