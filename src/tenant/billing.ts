// What an executor asks of its node's ledger. Everything here is plain data.

import type { Figures, LedgerEntry, LedgerPage } from '../monitor/ledger.ts';

export interface LedgerOutline {
  readonly days: readonly number[];
  /** The databases whose rows the session may read. Absent if that is all, dropped ones too. */
  readonly databaseIds?: readonly string[];
  /** Running nodes whose latest usage may be missing. */
  readonly silentNodeIds: readonly string[];
}

/** Only an administrator may read `names` and `day`. */
export type LedgerRequest =
  | { readonly kind: 'names'; readonly after?: string }
  | { readonly kind: 'day'; readonly day: number; readonly after?: string }
  | { readonly kind: 'rows'; readonly rows: readonly (readonly [day: number, id: string])[] };

export interface Billing {
  /** Settles when the entries have been written, or kept for another try. */
  recordUsage(entries: readonly LedgerEntry[]): Promise<void>;
  /** Over all nodes, with all that the caller has recorded before. */
  usageOn(databaseId: string, days: readonly number[]): Promise<Figures>;
  /** First brings the ledger up to date. */
  outlineLedger(sessionId: number): Promise<LedgerOutline>;
  readLedger(sessionId: number, request: LedgerRequest): Promise<LedgerPage>;
}
