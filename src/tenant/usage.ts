// Writes down what an executor's databases have used, at the end of each minute in which any of them worked.
// The ledger hears of it more often.
// 1. There is a timer only while some database has usage that is not yet written.

import { setTimeout as sleep } from 'node:timers/promises';
import { LIMITS } from '../base/limits.ts';
import type { Task } from '../base/task.ts';
import type { Tenant } from '../governor/balance.ts';
import { fits } from '../governor/quotas.ts';
import { MINUTE_MS, UsageHistory, type UsageLine } from '../monitor/history.ts';
import type { Database, DatabaseServices } from './database.ts';

type Totals = readonly [cpuUs: number, throttledMs: number, transactions: number];

interface UsageServices extends Pick<DatabaseServices, 'node' | 'billing' | 'scheduler' | 'perform' | 'logError'> {
  readonly databases: ReadonlyMap<string, Database>;
}

export class UsageRecorder {
  readonly history: UsageHistory;
  private readonly active = new Set<Database>();
  private readonly written = new WeakMap<Database, Totals>();
  private minuteUnixMs = 0;
  private timer: NodeJS.Timeout | undefined = undefined;
  private ledgerTimer: NodeJS.Timeout | undefined = undefined;

  constructor(private readonly services: UsageServices) {
    this.history = new UsageHistory(services.node.dataDirectory);
  }

  watch(database: Database): void {
    database.isActive = true;
    this.active.add(database);
    if (this.timer) return;
    const unixMs = Date.now();
    this.minuteUnixMs = unixMs - (unixMs % MINUTE_MS);
    this.timer = setTimeout(() => this.flush(), this.minuteUnixMs + MINUTE_MS - unixMs).unref();
    this.ledgerTimer = setInterval(() => this.enter(), LIMITS.ledgerIntervalMs).unref();
  }

  /** Gives the ledger all that has been used. */
  enter(): Promise<void> {
    // The clock may have been set, and the minute's timer then be far off.
    const isOver = this.timer && Math.abs(Date.now() - this.minuteUnixMs) >= MINUTE_MS;
    const entering = this.enterFor([...this.active]);
    if (isOver) void this.flush();
    return entering;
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
    const entering = this.enterFor(databases);
    clearTimeout(this.timer);
    clearInterval(this.ledgerTimer);
    this.timer = undefined;
    this.active.clear();
    for (const database of databases) {
      database.isActive = false;
      this.written.set(database, totalsOf(database));
    }
    if (lines.length === 0) return;
    await Promise.all([entering, this.append(lines)]);
    for (const database of databases) await database.handle.summarise();
    await this.services.perform(expireStatistics(this.services));
  }

  /** For a database that brings totals from another executor, which has written them. */
  adopt(database: Database): void {
    this.written.set(database, totalsOf(database));
  }

  /** Writes down what a database that is leaving has used here. */
  async settle(database: Database): Promise<void> {
    const lines = this.unwritten(database);
    this.active.delete(database);
    if (lines.length > 0) await Promise.all([this.enterFor([database]), this.append(lines)]);
  }

  /** The databases that could change executor, by their use of the CPU over the coming window. */
  async watchTenants(windowMs: number): Promise<Tenant[]> {
    const watched = [...this.active].map((database) => ({ database, beforeUs: database.governor.cpuUs }));
    await sleep(windowMs);
    const used = watched.map(({ database, beforeUs }) => ({ database, cpuUs: database.governor.cpuUs - beforeUs }));
    const totalUs = used.reduce((sum, { cpuUs }) => sum + cpuUs, 0);
    return used
      .filter(({ database, cpuUs }) => cpuUs > 0 && mayMove(database))
      .map(({ database, cpuUs }) => ({ id: database.record.id, share: cpuUs / totalUs }));
  }

  /** Usage belongs to the minute in which it began, and so to that minute's day. */
  private async enterFor(databases: readonly Database[]): Promise<void> {
    const { services, minuteUnixMs } = this;
    const unixMs = Math.max(minuteUnixMs, Math.min(Date.now(), minuteUnixMs + MINUTE_MS - 1));
    const entries = databases.flatMap(({ monthly }) => monthly.takeEntry(unixMs) ?? []);
    if (entries.length === 0) return;
    await services.billing.recordUsage(entries).catch((error) => services.logError(error, 'recording usage failed'));
  }

  private async append(lines: UsageLine[]): Promise<void> {
    const { services, history, minuteUnixMs } = this;
    await history.append(lines, minuteUnixMs).catch((error) => services.logError(error, 'recording usage failed'));
  }
}

/**
 * A database stays if its memory tables are large, since the next executor must read them whole. It also stays if it
 * has a queue: that would delay the move, and comes from its `cpu_rate`, which another executor would not raise.
 */
function mayMove({ isSystem, handle, governor, backends, memory, options }: Database): boolean {
  // Sessions that have outlived the lowering of a limit would not be let in again.
  const isWithinLimits = fits(backends.size, options.max_connections) && fits(memory.usedBytes, options.work_memory);
  return !isSystem && isWithinLimits && governor.queued === 0 && handle.pages().memoryPages <= LIMITS.movedMemoryPages;
}

function* expireStatistics({ databases, scheduler }: UsageServices): Task {
  for (const { statistics } of [...databases.values()]) yield* statistics.expire(scheduler.clock.nowMs());
}

function totalsOf({ governor }: Database): Totals {
  return [Math.round(governor.cpuUs), Math.round(governor.throttledMs), governor.transactions];
}
