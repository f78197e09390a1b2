// What clients did to lists, and what they were told. Each value is appended once, to one list.

export const ISOLATIONS = ['read committed', 'repeatable read', 'serializable'] as const;
export type Isolation = (typeof ISOLATIONS)[number];

export type Operation =
  | { readonly kind: 'append'; readonly key: number; readonly value: number }
  | { readonly kind: 'read'; readonly key: number; readonly list: readonly number[] };

export interface Transaction {
  readonly id: number;
  /** Every append that was sent, and every read that was answered. */
  readonly operations: readonly Operation[];
  readonly outcome: 'committed' | 'aborted' | 'unknown';
  /** On one clock: before its first statement was sent, and after its last answer. */
  readonly startMs: number;
  readonly endMs: number;
}

export interface History {
  readonly isolation: Isolation;
  readonly transactions: readonly Transaction[];
  /** Every list, read once all the transactions have ended. */
  readonly lists: ReadonlyMap<number, readonly number[]>;
}
