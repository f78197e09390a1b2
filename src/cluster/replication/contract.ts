// What the state machines of one copy are given, and what they say to those of the other copies.

import type { SqlError } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { Clock } from '../../governor/clock.ts';
import type { ThrottlerSettings } from '../../governor/lag-throttler.ts';
import type { CopyLog, Mark, Seed, SnapshotBatch } from '../../storage/contract.ts';
import type { Member, Placement, StoredPlacement } from '../contract.ts';

export type Timers = Pick<Clock, 'nowMs' | 'after'>;

/** A node under one of its leases. */
export type Incarnation = Pick<Member, 'id' | 'incarnation'>;

/** What a node's main thread knows of one database. */
export interface Situation {
  readonly placement: StoredPlacement;
  /** The copies whose nodes have leases. */
  readonly present: ReadonlyMap<string, Pick<Member, 'cell' | 'incarnation'>>;
}

/**
 * A stream starts with `hello` and its `welcome`, whose token all later messages quote, so that none of an earlier
 * stream is taken for its own. Any message may be lost. An `offset` counts the bytes of the stream that came before,
 * and an empty shipment only asks how far the replica has got.
 */
export type PrimaryMessage =
  | { readonly kind: 'hello'; readonly id: string; readonly epoch: number; readonly version: number }
  | { readonly kind: 'chunks'; readonly token: string; readonly offset: number; readonly chunks: readonly Uint8Array[] }
  | {
      readonly kind: 'snapshot';
      readonly token: string;
      readonly offset: number;
      readonly batch?: SnapshotBatch;
      /** Set if the store that it replaces holds nothing worth keeping. */
      readonly isOldSpent?: boolean;
    };

export type Shipment = Exclude<PrimaryMessage, { kind: 'hello' }>;

export interface Progress {
  /** How much of the stream is on disk. */
  readonly offset: number;
  /** Positions in the log. */
  readonly stored: number;
  readonly applied: number;
  /** Grows while the replica works, even within one long commit. */
  readonly steps: number;
  /** Whether its disk would let it take writes as the primary. */
  readonly hasRoom: boolean;
}

export type ReplicaMessage =
  /** A damaged copy has no tail. */
  | { readonly kind: 'welcome'; readonly id: string; readonly token: string; readonly tail: Mark | undefined }
  | ({ readonly kind: 'progress'; readonly token: string } & Progress)
  /** After a `failure`, another stream would most likely fare no better. */
  | { readonly kind: 'lost'; readonly token: string; readonly failure?: string };

export type Message = PrimaryMessage | ReplicaMessage;

export function bytesOf(shipment: Shipment): number {
  const parts = shipment.kind === 'chunks' ? shipment.chunks : (shipment.batch?.entries.flat() ?? []);
  return parts.reduce((bytes, part) => bytes + part.length, 0);
}

/** The database, and the node around it. */
export interface CopyHost {
  readonly nodeId: string;
  readonly clock: Timers;
  /** Whether commits wait for the replicas. */
  readonly isSync: boolean;
  /** Absent unless the lag throttler is on. */
  readonly throttling?: ThrottlerSettings;
  /** While the store is open. It is not closed for being idle while the copy is busy. */
  readonly log: CopyLog | undefined;
  /** Whether a session is in the middle of one. */
  readonly hasTransactions: boolean;
  /** For a placement of this width. */
  minCopies(width: number): number;
  openLog(): Task<CopyLog>;
  closeLog(): Task;
  /** Starts a new store from a snapshot, beside the present store and in place of any unfinished one. */
  openSeed(): Task<Seed>;
  discardSeed(): Task;
  /** Puts the finished seed in the place of the store. */
  installSeed(): Task;
  /** Closes the store, and moves it to where an administrator can find it. */
  displaceStore(): Task;

  /** Runs the task in slices that are charged but never paced. It starts after this returns. */
  spawn(task: Task): void;
  /** As `Lease.isHeld`. */
  holdsLease(incarnation: number, graceMs?: number): boolean;
  /** Never the same twice, across restarts too. */
  uniqueId(): string;
  send(nodeId: string, message: Message): void;
  /** Has `Copy.observe` called, now and after every change. */
  watch(): void;
  /** Replaces the placement if it still has this version. Only a later `Situation` tells whether it did. */
  propose(version: number, next: Placement): Task;
  /** Joins the executor's queue for recording progress in etcd, and gives the wait in ms. */
  takeFloorTurn(): number;
  /** Ends the sessions. */
  evict(refusal: SqlError): void;
  report(what: string, error?: unknown): void;
}
