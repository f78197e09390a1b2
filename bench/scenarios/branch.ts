// How soon does a branch serve and what disk does it take, how fast are tenants stamped, and what does history cost?

import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { type Figures, progress, type Report, ratio } from '../figures/report.ts';
import { cpuUs } from '../figures/usage.ts';
import { measure } from '../load/measure.ts';
import { type Lap, withProbe } from '../load/probe.ts';
import { createTable } from '../load/workloads.ts';
import { Database, loadInPieces, withDatabase } from '../servers/database.ts';
import { type Server, withServer } from '../servers/server.ts';
import { startStint } from '../servers/stint.ts';

interface BranchSettings {
  readonly sizeMb: number;
  readonly tenants: number;
  readonly seconds: number;
}

const MB = 2 ** 20;
/** Of a row on its page, roughly. */
const ROW_BYTES = 540;
const LOAD = { driver: 'builtin', door: 'wire', workload: 'read-write', threads: 8, rows: 50_000, warmup: 2 } as const;
const SEEDED_TABLES = 20;
const QUIET_MS = 2000;

async function timed(step: string, { pid }: Server, lap: Lap, work: () => Promise<unknown>): Promise<Figures> {
  progress(step);
  await lap();
  const [startUs, startMs] = [cpuUs(pid), performance.now()];
  await work();
  const [seconds, endUs] = [(performance.now() - startMs) / 1000, cpuUs(pid)];
  const cpu_seconds = startUs === null || endUs === null ? null : (endUs - startUs) / 1e6;
  return { step, seconds, cpu_seconds, neighbour_p99_ms: (await lap()).p99_ms };
}

/** du counts a file once, however many names it has. */
function usedMb(directory: string): number {
  for (let attempt = 1; ; attempt++) {
    try {
      return Number.parseInt(execFileSync('du', ['-sk', directory], { stdio: 'pipe' }).toString(), 10) / 1024;
    } catch (error) {
      // It fails when a compaction deletes a file under it.
      if (attempt === 10) throw error;
    }
  }
}

async function expectBalance(client: pg.Client, balance: number): Promise<void> {
  const found = (await client.query('SELECT balance FROM accounts WHERE id = 1')).rows[0].balance;
  if (found !== balance) throw new Error(`the balance is ${found}, and should be ${balance}`);
}

async function branch(source: Database, directory: string, sizeMb: number, lap: Lap): Promise<Figures[]> {
  const { server, admin, name } = source;
  const client = await source.connect();
  progress(`loading ${sizeMb} MB`);
  await client.query('CREATE TABLE accounts (id int PRIMARY KEY, balance int, notes text)');
  const insert = 'INSERT INTO accounts SELECT n, 0, repeat(md5(n::text), 16) FROM generate_series($1::int, $2) n';
  await loadInPieces(client, insert, Math.ceil((sizeMb * MB) / ROW_BYTES));
  // The load leaves a checkpoint and compactions running, whose files are not the branch's.
  let beforeMb = 0;
  for (let nowMb = usedMb(directory); nowMb !== beforeMb; nowMb = usedMb(directory)) {
    beforeMb = nowMb;
    await sleep(QUIET_MS);
  }
  const copy = new Database(server, admin);
  let own = client;
  const now = await timed('branch', server, lap, async () => {
    await admin.query(`CREATE DATABASE ${copy.name} TEMPLATE ${name}`);
    own = await copy.connect();
    await expectBalance(own, 0);
  });
  const added = { added_share_of_size: (usedMb(directory) - beforeMb) / sizeMb };
  const moment = new Date().toISOString();
  await own.query('UPDATE accounts SET balance = 1 WHERE id = 1');
  await expectBalance(client, 0);
  await client.query('UPDATE accounts SET balance = 2 WHERE id = 1');
  const rewind = await timed('rewind', server, lap, () => admin.query(`REWIND DATABASE ${name} TO '${moment}'`));
  await expectBalance(await source.connect(), 0);
  await source.drop();
  await expectBalance(own, 1);
  await copy.drop();
  return [{ ...now, ...added }, rewind];
}

async function stamp(template: Database, tenants: number, lap: Lap): Promise<Figures> {
  const { server, admin, name } = template;
  const client = await template.connect();
  for (let n = 0; n < SEEDED_TABLES; n++) {
    await client.query(`CREATE TABLE t${n} (id serial PRIMARY KEY, name text UNIQUE);
      INSERT INTO t${n} (name) SELECT md5(n::text) FROM generate_series(1, 100) n`);
  }
  const figures = await timed(`stamp ${tenants}`, server, lap, async () => {
    for (let n = 1; n <= tenants; n++) await admin.query(`CREATE DATABASE ${name}_${n} TEMPLATE ${name}`);
  });
  const last = await new Database(server, admin, `${name}_${tenants}`).connect();
  const { rows } = await last.query('SELECT id FROM t0').finally(() => last.end());
  if (rows.length !== 100) throw new Error(`the last tenant has ${rows.length} rows`);
  return figures;
}

/** The two take turns, so that a machine which changes its speed affects both. */
async function costOfHistory(server: Server, seconds: number): Promise<Figures> {
  const totals = [0, 1].map(() => ({ tps: 0, cpuUs: 0 }));
  for (const isOn of [0, 1, 1, 0]) {
    const { figures } = await withDatabase(server, async (database) => {
      if (!isOn) await database.setOption('history_retention', 0);
      await createTable(database, LOAD.rows);
      return measure(database, { ...LOAD, seconds });
    });
    totals[isOn].tps += figures.tps;
    totals[isOn].cpuUs += figures.cpu_us_per_tx ?? 0;
  }
  const [off, on] = totals;
  return {
    throughput_with_history: ratio(on.tps, off.tps),
    cpu_per_transaction_with_history: ratio(on.cpuUs, off.cpuUs),
  };
}

export function run({ sizeMb, tenants, seconds }: BranchSettings): Promise<Report> {
  const directory = mkdtempSync(join(tmpdir(), 'stint-bench-'));
  process.once('exit', () => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));
  return withServer(startStint([], ['--data-dir', directory, '--executors', '1']), async (server) => {
    const rows = await withDatabase(server, (neighbour) =>
      withProbe(neighbour, 'reads', async (lap) => [
        ...(await withDatabase(server, (source) => branch(source, directory, sizeMb, lap))),
        await withDatabase(server, (template) => stamp(template, tenants, lap)),
      ]),
    );
    return { rows, summary: await costOfHistory(server, seconds) };
  });
}
