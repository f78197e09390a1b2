// A noisy tenant beside a quiet one on one thread: it is capped, and then its query is killed.

import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { type Lap, withProbe } from '../load/probe.ts';
import { connect, Database } from '../servers/database.ts';
import { type Server, withServer } from '../servers/server.ts';
import { startStint } from '../servers/stint.ts';

const RUNAWAY = 'SELECT count(*) FROM orders a, orders b, orders c WHERE a.total + b.total > c.total';

function say(text: string): void {
  process.stdout.write(`${text}\n`);
}

/** Prints one line a second. */
async function watch(noisy: Database, lap: Lap, seconds: number): Promise<void> {
  const sql = "SELECT state, cpu_us FROM sys.database_usage WHERE database = 'noisy'";
  const read = async (): Promise<{ state: string; cpu_us: number; atMs: number }> => ({
    ...(await noisy.admin.query(sql)).rows[0],
    atMs: performance.now(),
  });
  await lap();
  for (let before = await read(), second = 0; second < seconds; second++) {
    await sleep(1000);
    const [now, { p50_ms, p99_ms }] = await Promise.all([read(), lap()]);
    const cpus = (now.cpu_us - before.cpu_us) / (now.atMs - before.atMs) / 1000;
    const bar = '#'.repeat(Math.round(20 * Math.min(1, cpus))).padEnd(20, '.');
    const reads = `median ${p50_ms.toFixed(1)} ms, p99 ${p99_ms.toFixed(1)} ms`;
    say(`   noisy ${bar} ${cpus.toFixed(2)} CPU, ${now.state.padEnd(7)}  quiet's reads: ${reads}`);
    before = now;
  }
}

/** Gives how it ended. */
function runAway(client: pg.Client): Promise<string> {
  return client.query(RUNAWAY).then(
    () => 'its answer',
    ({ code, message }) => `error ${code}: ${message}`,
  );
}

async function tell(noisy: Database, lap: Lap, seconds: number): Promise<void> {
  const administer = (sql: string): Promise<unknown> => {
    say(`   ${sql};`);
    return noisy.admin.query(sql);
  };
  const client = await noisy.connect('reports');
  await client.query('CREATE TABLE orders AS SELECT n AS id, n % 500 AS total FROM generate_series(1, 20000) n');

  say('\n1. "quiet" reads a row every 2 ms, and "noisy" is idle.');
  await watch(noisy, lap, seconds);

  say(`\n2. "noisy" forgets a join condition. With no limit set, it gets whatever "quiet" leaves.\n   ${RUNAWAY};`);
  const ended = runAway(client);
  await watch(noisy, lap, seconds);

  say('\n3. The administrator caps it at a tenth of a CPU, which slows the running query at once.');
  await administer('ALTER DATABASE noisy SET cpu_rate = 100000');
  await watch(noisy, lap, seconds);

  say('\n4. The administrator finds the query in sys.queries and kills it.');
  const [query] = (await noisy.admin.query("SELECT query_id FROM sys.queries WHERE database = 'noisy'")).rows;
  // Somebody may have beaten us to it in the console.
  if (query) await administer(`KILL QUERY '${query.query_id}'`);
  say(`   "noisy" gets ${await ended}`);
  await watch(noisy, lap, Math.ceil(seconds / 2));

  if (!process.stdout.isTTY) return;
  say(
    '\nThe query now starts again, for you to cap or kill in the console. Ctrl-C ends the demo and deletes its data.',
  );
  for (;;) {
    say(`   "noisy" gets ${await runAway(client)}`);
    await sleep(seconds * 1000);
  }
}

async function show(server: Server, seconds: number): Promise<void> {
  const admin = await connect(server.url, 'stint demo');
  const [quiet, noisy] = ['quiet', 'noisy'].map((name) => new Database(server, admin, name));
  for (const { name } of [quiet, noisy]) await admin.query(`CREATE DATABASE ${name}`);
  say(`Two databases share one thread. To follow along, open the console:

   ${server.httpUrl}/   user admin, password ${new URL(server.url).password}
   stint top --url ${server.url}`);
  await withProbe(quiet, 'reads', (lap) => tell(noisy, lap, seconds));
}

export function demo(seconds: number): Promise<void> {
  return withServer(startStint([], ['--executors', '1']), (server) => show(server, seconds));
}
