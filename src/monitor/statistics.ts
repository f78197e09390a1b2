// One database's statistics by normalised statement.
// 1. The window slides in steps of a fifth of its length: an execution is counted for at least four fifths of it,
//    and never for longer than all of it.
// 2. At most `stats_max_statements` are kept. A new one evicts one that has not run again lately.
// 3. Once the executor's room is full, only a database that has few statements can add to their number.
// 4. Administrators' statements are counted apart, because they can name other tenants.

import { type Evictable, victims } from '../base/eviction.ts';
import { LIMITS } from '../base/limits.ts';
import { sliceOver, spend, type Task } from '../base/task.ts';
import { clip, type Outcome, type Query } from './query.ts';
import { count, emptyTally, merge, type Tally } from './tally.ts';

export interface StatisticsOptions {
  readonly stats_window: number;
  readonly stats_max_statements: number;
  readonly io_statistics: number;
}

interface Step {
  readonly startedAtMs: number;
  readonly tally: Tally;
}

interface Entry extends Evictable {
  /** Newest first. */
  steps: Step[];
}

/** Shared by the databases of an executor. */
export interface StatisticsRoom {
  statements: number;
}

/** Plain data, for moving to another thread. */
export interface StatisticsHandoff {
  readonly evictions: number;
  readonly entries: [form: string, steps: Step[]][];
}

/** Starts the key of an administrator's statement. No statement can hold it. */
const PRIVATE = '\0';
const STEPS = 5;
const FEW_STATEMENTS = 10;

export class StatementStatistics {
  evictions = 0;
  private readonly entries = new Map<string, Entry>();

  constructor(
    private options: StatisticsOptions,
    private readonly room: StatisticsRoom,
  ) {}

  configure(options: StatisticsOptions): void {
    this.options = options;
    this.evictDownTo(options.stats_max_statements);
  }

  record(form: string, query: Query, outcome: Outcome, rows: number, nowMs: number, isAdministrator = false): void {
    const { stats_window, io_statistics } = this.options;
    const text = form.length > LIMITS.monitoredSqlChars ? clip(form) : form;
    const entry = this.entryFor(isAdministrator ? PRIVATE + text : text);
    if (entry.steps.length === 0 || nowMs - entry.steps[0].startedAtMs >= stats_window / STEPS) {
      entry.steps = [{ startedAtMs: nowMs, tally: emptyTally() }, ...this.stepsInWindow(entry, nowMs)];
    }
    count(entry.steps[0].tally, query, outcome, rows, io_statistics !== 0);
  }

  /** Each statement that ran in the window. The reader may pause between them. */
  *read(nowMs: number, isAdministrator = false): Generator<[form: string, tally: Tally]> {
    const entries = new Map(this.entries);
    for (const [key, entry] of entries) {
      const isPrivate = key.startsWith(PRIVATE);
      const form = isPrivate ? key.slice(PRIVATE.length) : key;
      if (isPrivate && (!isAdministrator || entries.has(form))) continue;
      const twin = isAdministrator && !isPrivate ? entries.get(PRIVATE + form) : undefined;
      const steps = [...this.stepsInWindow(entry, nowMs), ...(twin ? this.stepsInWindow(twin, nowMs) : [])];
      if (steps.length > 0) yield [form, steps.reduce((total, step) => merge(total, step.tally), emptyTally())];
    }
  }

  /** Forgets the statements that have left the window. */
  *expire(nowMs: number): Task {
    for (const [form, { steps }] of this.entries) {
      if (nowMs - steps[0].startedAtMs >= this.options.stats_window) this.remove(form);
      if (sliceOver()) yield;
    }
    if (sliceOver()) yield;
  }

  reset(): void {
    spend(this.entries.size);
    for (const form of this.entries.keys()) if (!form.startsWith(PRIVATE)) this.remove(form);
  }

  /** Empties it. Times are relative to `nowMs`, because each thread has its own clock. */
  surrender(nowMs: number): StatisticsHandoff {
    const entries = [...this.entries].map(([form, { steps }]): [string, Step[]] => [form, shifted(steps, -nowMs)]);
    for (const [form] of entries) this.remove(form);
    return { evictions: this.evictions, entries };
  }

  adopt({ evictions, entries }: StatisticsHandoff, nowMs: number): void {
    this.evictions += evictions;
    for (const [form, steps] of entries) this.entryFor(form).steps = shifted(steps, nowMs);
  }

  private remove(form: string): void {
    this.entries.delete(form);
    this.room.statements--;
  }

  private stepsInWindow(entry: Entry, nowMs: number): Step[] {
    return entry.steps.filter((step) => nowMs - step.startedAtMs < this.options.stats_window).slice(0, STEPS);
  }

  private entryFor(form: string): Entry {
    const known = this.entries.get(form);
    if (known) {
      known.isUsed = true;
      return known;
    }
    const isFull = this.room.statements >= LIMITS.statisticsPerExecutor;
    const allowed = isFull ? Math.max(FEW_STATEMENTS, this.entries.size) : Number.POSITIVE_INFINITY;
    this.evictDownTo(Math.min(allowed, this.options.stats_max_statements) - 1);
    this.room.statements++;
    const entry: Entry = { steps: [], isUsed: false };
    this.entries.set(form.startsWith(PRIVATE) ? PRIVATE + clip(form.slice(PRIVATE.length)) : clip(form), entry);
    return entry;
  }

  private evictDownTo(size: number): void {
    for (const form of victims(this.entries, () => this.entries.size > size)) {
      this.remove(form);
      this.evictions++;
    }
  }
}

function shifted(steps: readonly Step[], byMs: number): Step[] {
  return steps.map(({ startedAtMs, tally }) => ({ startedAtMs: startedAtMs + byMs, tally }));
}
