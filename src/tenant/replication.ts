// What an executor needs of replication. A lone node has none.

import type { SqlError } from '../base/errors.ts';
import type { Task } from '../base/task.ts';
import type { LagThrottler } from '../governor/lag-throttler.ts';
import type { Options } from '../governor/options.ts';
import type { CommitGate } from '../storage/contract.ts';
import type { Database } from './database.ts';

/** The `min_copies` in force, for a database whose placement has that many copies that could be promoted. */
export function minCopiesOf({ min_copies, replicas }: Pick<Options, 'min_copies' | 'replicas'>, width: number): number {
  if (min_copies >= 0) return min_copies;
  const copies = Math.min(width, replicas + 1);
  return copies >= 3 ? Math.floor(copies / 2) + 1 : 1;
}

/** One copy, as its primary sees it. A position is -1 until the copy has answered. */
export interface CopyProgress {
  readonly nodeId: string;
  readonly isRdonly: boolean;
  /** Whether it is being sent the log. One that is silent, gone or being rebuilt is not. */
  readonly isFollowing: boolean;
  readonly stored: number;
  readonly applied: number;
  /** The age of the oldest commit that it has not applied, on this node's clock. */
  readonly lagMs: number;
}

/** This node's copy of a database. */
export interface DatabaseCopy extends CommitGate {
  /** Whether it is the primary, and may run a statement now. */
  readonly isServing: boolean;
  /** Returns once it is, or throws `no_primary`. A handover lets transactions that are under way go on for a moment. */
  serve(isMidTransaction: boolean): Task;
  /** Whether it needs the store to stay open. */
  readonly isBusy: boolean;
  /** Undefined unless it serves, or is a replica whose rows are known to be those of that epoch's primary. */
  readonly epoch: number | undefined;
  /** On the primary, if the lag throttler is on. */
  readonly throttler: LagThrottler | undefined;
  /** On the primary: itself, then the other copies. Elsewhere, nothing. */
  progress(): CopyProgress[];
  optionsChanged(): void;
  /** Is told why each statement failed. A primary whose own store is at fault gives way. */
  noteFailure(error: SqlError): void;
  /** Before the store closes. Commits that still wait for a replica end with `commit_unknown`. */
  close(): Task;
}

/** A copy, as the cluster's records have it. */
export interface PlacedCopy {
  readonly databaseId: string;
  readonly nodeId: string;
  readonly role: 'primary' | 'replica' | 'rdonly';
  /** Null while its node is away. */
  readonly cell: string | null;
  readonly epoch: number;
  readonly isInSync: boolean;
}

/** What PROMOTE NODE had to do: nothing, let the primary go on without other copies, or cut the history at `position`. */
export type Promoted =
  | { readonly kind: 'unneeded' }
  | { readonly kind: 'alone' }
  | { readonly kind: 'forced'; readonly position: number; readonly recordedPosition: number };

export interface Replication {
  copyOf(database: Database): DatabaseCopy;
  placedCopies(databaseIds: readonly string[]): Promise<PlacedCopy[]>;
  /** For `minCopiesOf`. */
  widthsOf(databaseIds: readonly string[]): Promise<number[]>;
  promote(sessionId: number, nodeId: string, databaseName: string): Promise<Promoted>;
}
