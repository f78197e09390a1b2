// One database's entries in the ledger, and its limits for the calendar month.
// 1. Its use of the month is what the ledger last said, and what its own meters have counted since.

import { SqlError, SqlState } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import { formatBytes } from '../governor/quantity.ts';
import { combined, dayOf, type Figures, type LedgerEntry, NO_FIGURES } from '../monitor/ledger.ts';
import { PAGE_BYTES } from '../storage/contract.ts';
import type { Billing } from './billing.ts';
import type { Database } from './database.ts';

const WARNING_SHARE = 0.8;
const MONTHLY_LIMITS = [
  { option: 'monthly_cpu', figure: 0, perUnit: 1000, format: (ms: number): string => `${Math.round(ms)} ms` },
  { option: 'monthly_egress', figure: 1, perUnit: 1, format: formatBytes },
] as const;

const minus = (a: number, b: number): number => a - b;

function monthOf(unixMs: number): { startMs: number; endMs: number } {
  const date = new Date(unixMs);
  const [year, month] = [date.getUTCFullYear(), date.getUTCMonth()];
  return { startMs: Date.UTC(year, month), endMs: Date.UTC(year, month + 1) };
}

export class MonthlyUsage {
  /** The meters at the last entry. */
  private entered = NO_FIGURES;
  /** What to add to the meters to have the month's use. */
  private offset = NO_FIGURES;
  private askedAtMs = Number.NEGATIVE_INFINITY;
  private monthEndMs = 0;
  private asking: Promise<void> | undefined = undefined;
  /** For each option, the limit of which this month's event has told. */
  private warned = [0, 0];

  constructor(
    private readonly database: Database,
    private readonly services: { readonly billing: Pick<Billing, 'usageOn'>; readonly usage: { enter(): unknown } },
  ) {}

  get isLimited(): boolean {
    const { monthly_cpu, monthly_egress } = this.database.options;
    return monthly_cpu > 0 || monthly_egress > 0;
  }

  /** For a database that brings meters from another executor, which has entered them. */
  adopt(): void {
    this.entered = this.meters();
  }

  /** Nothing if it has used nothing since the last. */
  takeEntry(unixMs: number): LedgerEntry | undefined {
    const { record, options, handle, isSystem } = this.database;
    const meters = this.meters();
    const figures = combined(meters, this.entered, minus);
    if (isSystem || figures.every((figure) => figure === 0)) return undefined;
    this.entered = meters;
    if (this.isLimited && Date.now() < this.monthEndMs) this.refusal();
    const storedBytes = handle.pages().diskPages * PAGE_BYTES;
    return { unixMs, id: record.id, name: record.name, tier: options.tier, figures, storedBytes };
  }

  /** Asks the ledger again if its answer is old. Gives what to wait for if that is too old to go by. */
  refresh(): Promise<void> | undefined {
    const nowMs = Date.now();
    const ageMs = nowMs < this.monthEndMs ? nowMs - this.askedAtMs : Number.POSITIVE_INFINITY;
    if (ageMs < LIMITS.ledgerIntervalMs) return undefined;
    this.asking ??= this.ask(nowMs).finally(() => {
      this.asking = undefined;
    });
    return ageMs < 2 * LIMITS.ledgerIntervalMs ? undefined : this.asking;
  }

  /** Also records the event at 80%. */
  refusal(): SqlError | undefined {
    const retryAfterMs = this.monthEndMs - Date.now();
    if (retryAfterMs <= 0) return undefined;
    const figures = combined(this.meters(), this.offset);
    let refusal: SqlError | undefined;
    for (const { option, figure, perUnit, format } of MONTHLY_LIMITS) {
      const [limit, used] = [this.database.options[option], figures[figure] / perUnit];
      if (limit === 0 || used < limit * WARNING_SHARE) continue;
      if (this.warned[figure] !== limit) {
        const message = `the database has used 80% of its ${option} of ${format(limit)}`;
        this.database.events.add({ reason: option, message });
        this.warned[figure] = limit;
      }
      if (used < limit) continue;
      const message = `${option} of ${format(limit)} exceeded: the database has used ${format(used)} this month`;
      const hint = `Wait until ${new Date(this.monthEndMs).toISOString()}, or ask an administrator to raise ${option}.`;
      refusal ??= new SqlError(SqlState.configurationLimitExceeded, message, { reason: option, retryAfterMs, hint });
    }
    return refusal;
  }

  private meters(): Figures {
    const { governor, bytesOut } = this.database;
    return [Math.round(governor.cpuUs), bytesOut, governor.transactions];
  }

  /** A ledger that cannot be read stops nobody: the database goes on by its own meters. */
  private async ask(nowMs: number): Promise<void> {
    const { database, services } = this;
    const { startMs, endMs } = monthOf(nowMs);
    const isNewMonth = endMs !== this.monthEndMs;
    // What the last month has left in the meters must not count for this one.
    if (isNewMonth && this.monthEndMs > 0) services.usage.enter();
    const days = Array.from({ length: dayOf(nowMs) - dayOf(startMs) + 1 }, (_, at) => dayOf(startMs) + at);
    const recorded = await services.billing.usageOn(database.record.id, days).catch(() => undefined);
    // An entry that was made meanwhile is missed until the next answer, rather than counted twice.
    if (recorded || isNewMonth) this.offset = combined(recorded ?? NO_FIGURES, this.entered, minus);
    if (isNewMonth) this.warned = [0, 0];
    [this.askedAtMs, this.monthEndMs] = [nowMs, endMs];
  }
}
