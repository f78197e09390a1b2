// The contract of a load generator, and the one that is built in.

import { createHistogram } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Database } from '../servers/database.ts';
import { type Door, openSession, type Session } from './sessions.ts';
import { WORKLOADS, type Workload } from './workloads.ts';

export interface Load {
  readonly driver: 'builtin' | 'sysbench' | 'pgbench';
  /** Statements are sent as plain text, with their values in it. */
  readonly unprepared?: boolean;
  readonly door: Door;
  readonly workload: Workload;
  readonly threads: number;
  readonly rows: number;
  /** In seconds, at least one. */
  readonly warmup: number;
  readonly seconds: number;
  /** Of the same server. The threads are dealt out to these, in place of the one that the driver is given. */
  readonly spreadOver?: readonly Database[];
}

/** What happened in one second. */
export interface Counts {
  transactions: number;
  /** Deadlocks, serialisation failures and duplicate keys, which random writers cause each other. */
  conflicts: number;
  /** Any other error from the server, such as a refusal. */
  errors: number;
}

/** Reports each second of the warm-up and the run as it ends, and then gives latencies in ms by percentile. */
export type Driver = (
  database: Database,
  load: Load,
  onSecond: (second: number, counts: Counts) => void,
) => Promise<(percentile: number) => number | null>;

const CONFLICTS = ['40001', '40P01', '23505'];
const SQLSTATE = /^\d[\dA-Z]{4}$/;

export const builtinDriver: Driver = async (database, load, onSecond) => {
  if (load.unprepared) throw new Error('--unprepared needs --driver sysbench or --driver pgbench');
  const latenciesUs = createHistogram();
  let counts: Counts = { transactions: 0, conflicts: 0, errors: 0 };
  let phase: 'warming' | 'measuring' | 'over' = 'warming';

  async function work(session: Session): Promise<void> {
    while (phase !== 'over') {
      const startMs = performance.now();
      try {
        await WORKLOADS[load.workload](session, load.rows);
        counts.transactions++;
        if (phase === 'measuring') latenciesUs.record(Math.ceil((performance.now() - startMs) * 1000));
      } catch (error) {
        const { code = '' } = error as { code?: string };
        if (!SQLSTATE.test(code)) throw error;
        counts[CONFLICTS.includes(code) ? 'conflicts' : 'errors']++;
      }
    }
  }

  async function keepTime(): Promise<void> {
    const startMs = performance.now();
    for (let second = 1; second <= load.warmup + load.seconds && phase !== 'over'; second++) {
      await sleep(startMs + second * 1000 - performance.now());
      onSecond(second, counts);
      counts = { transactions: 0, conflicts: 0, errors: 0 };
      if (second === load.warmup && phase === 'warming') phase = 'measuring';
    }
    phase = 'over';
  }

  const { spreadOver: databases = [database] } = load;
  const sessions: Session[] = [];
  try {
    for (let i = 0; i < load.threads; i++) sessions.push(await openSession(databases[i % databases.length], load.door));
    await Promise.all([keepTime(), ...sessions.map(work)]);
  } finally {
    phase = 'over';
    await Promise.allSettled(sessions.map((session) => session.close()));
  }
  return (percentile) => (latenciesUs.count > 0 ? latenciesUs.percentile(percentile) / 1000 : null);
};
