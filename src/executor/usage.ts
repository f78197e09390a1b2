// Writes down what an executor's databases have used, at the end of each minute in which any of them worked.
// 1. There is a timer only while some database has usage that is not yet written.

import type { Task } from '../base/task.ts';
import { MINUTE_MS, UsageHistory, type UsageLine } from '../monitor/history.ts';
import type { Database } from './database.ts';
import type { Executor } from './executor.ts';

type Totals = readonly [cpuUs: number, throttledMs: number, transactions: number];

export class UsageRecorder {
  readonly history: UsageHistory;
  private readonly active = new Set<Database>();
  private readonly written = new WeakMap<Database, Totals>();
  private minuteUnixMs = 0;
  private timer: NodeJS.Timeout | undefined = undefined;

  constructor(private readonly executor: Executor) {
    this.history = new UsageHistory(executor.node.dataDirectory);
  }

  watch(database: Database): void {
    database.isActive = true;
    this.active.add(database);
    if (this.timer) return;
    const unixMs = Date.now();
    this.minuteUnixMs = unixMs - (unixMs % MINUTE_MS);
    this.timer = setTimeout(() => this.flush(), this.minuteUnixMs + MINUTE_MS - unixMs).unref();
  }

  forget(database: Database): void {
    this.active.delete(database);
  }

  /** The database's usage in the minute in progress. */
  unwritten(database: Database): UsageLine[] {
    if (!this.active.has(database)) return [];
    const before = this.written.get(database) ?? [0, 0, 0];
    const [cpuUs, throttledMs, transactions] = totalsOf(database).map((total, at) => total - before[at]);
    const { memoryPages, diskPages } = database.handle.pages();
    return [[this.minuteUnixMs, database.record.id, cpuUs, throttledMs, transactions, memoryPages, diskPages]];
  }

  async flush(): Promise<void> {
    const databases = [...this.active];
    const lines = databases.flatMap((database) => this.unwritten(database));
    clearTimeout(this.timer);
    this.timer = undefined;
    this.active.clear();
    for (const database of databases) {
      database.isActive = false;
      this.written.set(database, totalsOf(database));
    }
    if (lines.length === 0) return;
    const { executor, history, minuteUnixMs } = this;
    await history.append(lines, minuteUnixMs).catch((error) => executor.logError(error, 'recording usage failed'));
    for (const database of databases) await database.handle.summarise();
    await executor.perform(expireStatistics(executor));
  }

  /** For a database that brings totals from another executor, which has written them. */
  adopt(database: Database): void {
    this.written.set(database, totalsOf(database));
  }
}

function* expireStatistics({ databases, scheduler }: Executor): Task {
  for (const { statistics } of [...databases.values()]) yield* statistics.expire(scheduler.clock.nowMs());
}

function totalsOf({ governor }: Database): Totals {
  return [Math.round(governor.cpuUs), Math.round(governor.throttledMs), governor.transactions];
}
