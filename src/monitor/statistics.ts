// One database's statistics by normalised statement.
// 1. The window slides in steps of a fifth of its length: an execution is counted for at least four fifths of it,
//    and never for longer than all of it.
// 2. At most `stats_max_statements` are kept. A new one evicts one that has not run again lately.

import { LIMITS } from '../base/limits.ts';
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

interface Entry {
  /** Newest first. */
  steps: Step[];
  hasRunAgain: boolean;
}

const STEPS = 5;

export class StatementStatistics {
  evictions = 0;
  private readonly entries = new Map<string, Entry>();

  constructor(private options: StatisticsOptions) {}

  configure(options: StatisticsOptions): void {
    this.options = options;
    this.evictDownTo(options.stats_max_statements);
  }

  record(form: string, query: Query, outcome: Outcome, rows: number, nowMs: number): void {
    const { stats_window, io_statistics } = this.options;
    const entry = this.entryFor(form.length > LIMITS.monitoredSqlChars ? clip(form) : form);
    if (entry.steps.length === 0 || nowMs - entry.steps[0].startedAtMs >= stats_window / STEPS) {
      entry.steps = [{ startedAtMs: nowMs, tally: emptyTally() }, ...this.stepsInWindow(entry, nowMs)];
    }
    count(entry.steps[0].tally, query, outcome, rows, io_statistics !== 0);
  }

  /** Each statement that ran in the window. The reader may pause between them. */
  *read(nowMs: number): Generator<[form: string, tally: Tally]> {
    for (const [form, entry] of [...this.entries]) {
      const steps = this.stepsInWindow(entry, nowMs);
      if (steps.length > 0) yield [form, steps.reduce((total, step) => merge(total, step.tally), emptyTally())];
    }
  }

  private stepsInWindow(entry: Entry, nowMs: number): Step[] {
    return entry.steps.filter((step) => nowMs - step.startedAtMs < this.options.stats_window).slice(0, STEPS);
  }

  private entryFor(form: string): Entry {
    const known = this.entries.get(form);
    if (known) {
      known.hasRunAgain = true;
      return known;
    }
    this.evictDownTo(this.options.stats_max_statements - 1);
    const entry: Entry = { steps: [], hasRunAgain: false };
    this.entries.set(clip(form), entry);
    return entry;
  }

  /** The clock algorithm: the oldest goes, unless it has run again, which sends it to the back once. */
  private evictDownTo(size: number): void {
    for (const [form, entry] of this.entries) {
      if (this.entries.size <= size) return;
      this.entries.delete(form);
      if (entry.hasRunAgain) this.entries.set(form, entry);
      else this.evictions++;
      entry.hasRunAgain = false;
    }
  }
}
