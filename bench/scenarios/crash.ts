// Does kill -9 under load ever lose an acknowledged commit, leave part of one, or damage the store?

import { randomInt } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { median, progress, type Report } from '../figures/report.ts';
import { Bank } from '../load/bank.ts';
import { connect } from '../servers/database.ts';
import { type Server, withServer } from '../servers/server.ts';
import { startStint } from '../servers/stint.ts';

interface CrashSettings {
  readonly rounds: number;
  readonly threads: number;
}

const MOST_COMMITS_A_ROUND = 600;
/** Every so many rounds, the node is also killed while it recovers. */
const INTERRUPT_EVERY = 4;

export async function run({ rounds, threads }: CrashSettings): Promise<Report> {
  const directory = mkdtempSync(join(tmpdir(), 'stint-bench-'));
  process.once('exit', () => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));
  // A cache this small writes pages between checkpoints too.
  const start = (): Promise<Server> =>
    startStint([], ['--data-dir', directory, '--executors', '1', '--cache-size', '4MB']);
  const bank = new Bank();
  const recoveriesMs: number[] = [];
  for (let round = 0; round <= rounds; round++) {
    await withServer(start(), async (server) => {
      if (round === 0) await create(server, bank);
      else recoveriesMs.push(await audit(server, bank, round));
      if (round < rounds) await loadAndKill(server, bank, threads);
    });
    if (round < rounds && round % INTERRUPT_EVERY === 1) {
      await withServer(start(), (server) => interruptRecovery(server, recoveriesMs[round - 1]));
    }
    progress(`round ${round} of ${rounds}: ${bank.acknowledged} commits acknowledged`);
  }
  const recovery = { median_recovery_ms: median(recoveriesMs), longest_recovery_ms: Math.max(...recoveriesMs) };
  return { rows: [{ rounds, acknowledged_commits: bank.acknowledged, ...recovery }] };
}

function bankUrl(server: Server): string {
  return Object.assign(new URL(server.url), { pathname: '/bank' }).href;
}

async function create(server: Server, bank: Bank): Promise<void> {
  await (await connect(server.url)).query('CREATE DATABASE bank');
  await bank.create(await connect(bankUrl(server)));
}

/** Throws if anything is wrong. Gives the time that the first statement took, which includes recovery. */
async function audit(server: Server, bank: Bank, round: number): Promise<number> {
  const client = await connect(bankUrl(server));
  const startMs = performance.now();
  await client.query('SELECT FROM accounts LIMIT 1');
  const recoveryMs = performance.now() - startMs;
  const problems = await bank.audit(client);
  if (problems.length > 0) throw new Error(`after crash ${round}:\n${problems.join('\n')}`);
  return recoveryMs;
}

async function loadAndKill(server: Server, bank: Bank, threads: number): Promise<void> {
  const jobs = [bank.rewrite, bank.redefine, ...Array.from({ length: threads }, () => bank.transfer)];
  const clients = await Promise.all(jobs.map(() => connect(bankUrl(server))));
  let killed: Promise<void> | undefined;
  const enough = bank.acknowledged + randomInt(MOST_COMMITS_A_ROUND);
  const work = async (job: (typeof jobs)[number], at: number): Promise<void> => {
    for (;;) {
      await job(clients[at]);
      // Straight after an acknowledgement, when one given too early would be lost.
      if (bank.acknowledged > enough) killed ??= kill(server);
    }
  };
  await Promise.all(jobs.map((job, at) => work(job, at).catch((error) => killed ?? Promise.reject(error))));
}

async function interruptRecovery(server: Server, likelyMs: number): Promise<void> {
  const client = await connect(bankUrl(server));
  client.query('SELECT FROM accounts LIMIT 1').catch(() => undefined);
  await sleep(Math.random() * likelyMs);
  await kill(server);
}

function kill(server: Server): Promise<void> {
  process.kill(server.pid as number, 'SIGKILL');
  return server.stop();
}
