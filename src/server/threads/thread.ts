// The main thread's handle on one executor thread, from its start to its end.
// 1. It never restarts: a replacement is a new handle.
// 2. When `ended` settles, every call has settled and the thread has exited, so its stores may be opened again.
import type { EventLoopUtilization } from 'node:perf_hooks';
import { MessageChannel } from 'node:worker_threads';
import { Piscina } from 'piscina';
import { SqlError, SqlState } from '../../base/errors.ts';
import { shuttingDown } from '../../tenant/backend.ts';
import { logBug } from '../reporting/log.ts';
import { Link } from './link.ts';
import type { ExecutorApi, ExecutorSettings, ExecutorStart, HttpClient, MainApi } from './protocol.ts';

const RESOURCE_LIMITS = {
  // A third of this is the nursery. A statement's garbage dies young, so a roomy one is collected rarely and cheaply.
  maxYoungGenerationSizeMb: 48,
  // Binding and evaluating recurse, by several frames for each level of nesting that a statement may have.
  stackSizeMb: 16,
};
/** For what is not reserved: sessions, plans, schemas and statistics. */
const MOST_HEAP_MARGIN_BYTES = 2 * 2 ** 30;

function crashed(): SqlError {
  return new SqlError(SqlState.crashShutdown, 'terminating connection because its executor has died', {
    hint: 'Reconnect. A commit that was under way may or may not have happened.',
  });
}

function startPool({ node }: ExecutorSettings): Piscina {
  // V8 lets more garbage gather the higher its limit is, so a small container needs a small one.
  const marginBytes = Math.min(MOST_HEAP_MARGIN_BYTES, node.machine.bytes / 2 / node.executors);
  // Passing this can abort the process, so reservations must refuse first. A character may take two bytes.
  const maxOldGenerationSizeMb = (marginBytes + (2 * node.memory.workMemoryBytes) / node.executors) / 2 ** 20;
  return new Piscina({
    filename: new URL('../worker/entry.bundle.js', import.meta.url).href,
    minThreads: 1,
    maxThreads: 1,
    // By default an idle worker blocks in Atomics.wait, which would freeze its sockets and timers.
    atomics: 'disabled',
    recordTiming: false,
    resourceLimits: { ...RESOURCE_LIMITS, maxOldGenerationSizeMb },
  });
}

/**
 * Runs the one task of a pool's one thread, and gives what killed it, if anything did. Piscina forgets a thread as soon
 * as it reports an error, so `destroy` does not wait for it, while level may still be writing on its behalf.
 */
export async function runToExit(pool: Piscina, start: Pick<ExecutorStart, 'port'>): Promise<unknown> {
  const exited = new Promise((resolve) => pool.threads[0].once('exit', resolve));
  const cause = await pool.run(start, { transferList: [start.port] }).catch((error: unknown) => error);
  await Promise.all([pool.destroy(), exited]);
  return cause;
}

export class ExecutorThread extends Link<ExecutorApi> {
  /** By session, while it runs an HTTP request. */
  httpClients = new Map<number, HttpClient>();
  /** Gives what killed the thread, or nothing if it stopped on request. */
  readonly ended: Promise<unknown>;
  /** As last sampled. */
  load = 0;
  private readonly pool: Piscina;
  private loadSample: EventLoopUtilization | undefined;

  /** Calls may be made at once; they wait for the thread to start. */
  constructor(settings: ExecutorSettings, services: Omit<MainApi, keyof HttpClient>) {
    const { port1, port2 } = new MessageChannel();
    const local: MainApi = {
      ...services,
      deliver: (sessionId, chunk) => this.httpClients.get(sessionId)?.deliver(chunk),
      readBody: (sessionId) => this.httpClients.get(sessionId)?.readBody() ?? Promise.reject(shuttingDown()),
    };
    super(port1, local, logBug);
    this.pool = startPool(settings);
    this.ended = this.run({ ...settings, port: port2 });
  }

  /** The fraction of the time that the thread was at work, since this was last called. */
  sampleLoad(): number {
    const clock = this.pool.threads.at(0)?.performance;
    const before = this.loadSample;
    this.loadSample = clock?.eventLoopUtilization();
    this.load = (before && clock?.eventLoopUtilization(this.loadSample, before).utilization) || 0;
    return this.load;
  }

  private async run(start: ExecutorStart): Promise<unknown> {
    this.pool.on('error', logBug);
    const cause = await runToExit(this.pool, start);
    this.close(cause === undefined ? shuttingDown() : crashed());
    return cause;
  }
}
