// A neighbour: one client that sends a small statement every few milliseconds and times each.
// It has a thread of its own, so that the harness's work on large statements does not count as the server's delay.

import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createHistogram } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { type MessagePort, parentPort, Worker, workerData } from 'node:worker_threads';
import { connect, type Database } from '../servers/database.ts';

export const PROBES = {
  reads: 'SELECT n FROM probed WHERE id = $1',
  commits: 'UPDATE probed SET n = n + 1 WHERE id = $1',
};

export interface Latencies {
  readonly count: number;
  readonly p50_ms: number;
  readonly p99_ms: number;
  readonly worst_ms: number;
}

/** Gives the latencies since it was last called, including that of the statement under way. */
export type Lap = () => Promise<Latencies>;

const ROWS = 1000;
const PAUSE_MS = 2;

/** The pause before each statement is drawn from `pausesMs`. */
export async function withProbe<Result>(
  database: Database,
  kind: keyof typeof PROBES,
  use: (lap: Lap) => Promise<Result>,
  pausesMs: readonly number[] = [PAUSE_MS],
): Promise<Result> {
  const client = await database.connect();
  await client.query(`DROP TABLE IF EXISTS probed; CREATE TABLE probed (id integer PRIMARY KEY, n integer);
    INSERT INTO probed SELECT id, 0 FROM generate_series(1, ${ROWS}) id`);
  const worker = new Worker(new URL(import.meta.url), {
    workerData: { url: database.url, text: PROBES[kind], pausesMs },
  });
  const failure = once(worker, 'error').then(([cause]) => new Error('the neighbour failed', { cause }));
  const lap: Lap = async () => {
    worker.postMessage('lap');
    const answer = await Promise.race([failure, once(worker, 'message')]);
    if (answer instanceof Error) throw answer;
    return answer[0];
  };
  try {
    await lap();
    return await use(lap);
  } finally {
    await worker.terminate();
  }
}

async function probe(
  port: MessagePort,
  { url, text, pausesMs }: { url: string; text: string; pausesMs: number[] },
): Promise<never> {
  const client = await connect(url);
  const latenciesUs = createHistogram();
  let isAsked = false;
  port.on('message', () => {
    isAsked = true;
  });
  for (let id = 1; ; id = (id % ROWS) + 1) {
    const startMs = performance.now();
    await client.query({ name: 'probe', text, values: [id] });
    latenciesUs.record(Math.ceil((performance.now() - startMs) * 1000));
    if (isAsked) {
      const [p50_ms, p99_ms, worst_ms] = [50, 99, 100].map((percentile) => latenciesUs.percentile(percentile) / 1000);
      port.postMessage({ count: latenciesUs.count, p50_ms, p99_ms, worst_ms } satisfies Latencies);
      latenciesUs.reset();
      isAsked = false;
    }
    await sleep(pausesMs[randomInt(pausesMs.length)]);
  }
}

if (parentPort) await probe(parentPort, workerData);
