// What a database's store offers the executor, and what it needs in return. It knows bytes, not SQL.
// 1. A tree is an ordered map of byte strings. One that was never written is empty.
// 2. A transaction's writes are private until it commits, and a commit is whole or absent after any crash.
// 3. A span that the store hands out is valid until the next call on the store or the next pause.
//    One that it is handed is copied before the call returns or first pauses.
// 4. `get`, `next`, `changedSince` and `put` throw a PageMiss, having changed nothing, if they need a page that is not
//    in the cache. Call them through `pages/miss.ts`. The schema's tree is always in memory, and never misses.

import type { Span } from '../base/bytes.ts';
import type { Condition } from '../base/condition.ts';
import type { SqlError } from '../base/errors.ts';
import type { MemoryBudget } from '../base/memory.ts';
import type { Task } from '../base/task.ts';
import type { HistoryPolicy, StorePast } from './past.ts';
import type { SharedTree } from './sharing.ts';

export const PAGE_BYTES = 8192;

export type TreeId = number;

/** The tree that holds the schema. Page quotas apply to it only at a commit, and every SERIALIZABLE transaction has read it. */
export const SCHEMA_TREE_ID: TreeId = 0;

/** The pages of a memory tree stay resident. Both kinds are durable. */
export type Residence = 'disk' | 'memory';

export interface Tree {
  readonly id: TreeId;
  readonly residence: Residence;
}

export type Isolation = 'read committed' | 'repeatable read' | 'serializable';

/** PostgreSQL's four row-lock strengths, weakest first, with its table of conflicts. */
export type LockMode = 'keyShare' | 'share' | 'noKeyUpdate' | 'update';

/** Logical reads are pages visited, physical ones missed the cache, and writes are pages changed. */
export interface IoCounters {
  logicalReads: number;
  physicalReads: number;
  pageWrites: number;
}

/** Survives pauses, evictions and writes of its own transaction. */
export interface Cursor {
  /**
   * `entry`: `key` and `value` hold the next entry. `end`: there is none.
   * `again`: it passed over many deleted entries; pause if the slice is over, then call again.
   */
  next(): 'entry' | 'end' | 'again';
  readonly key: Span;
  readonly value: Span;
  /** The values of up to so many of the next entries, if they are at hand. Only a guide for reading ahead. */
  upcoming?(count: number): Span[];
}

export interface Reader {
  get(tree: Tree, key: Span): Span | undefined;
  /** Keys with `low <= key < high`; an absent bound is open. */
  scan(tree: Tree, low: Span | undefined, high: Span | undefined, reverse: boolean): Cursor;
  /** Differs between two readers whenever the commits between them left the tree different. Own writes do not count. */
  stamp(tree: Tree): number;
}

/** One snapshot, plus what the transaction had written when the view was opened. */
export interface View extends Reader {
  /** Grows by one for each page that any reader of the store looks at. */
  readonly pagesUsed: number;
  /**
   * The tree, for other threads to read. Undefined if they would miss the transaction's own writes, or if it is
   * SERIALIZABLE and would miss their reads.
   */
  share(tree: Tree): SharedTree | undefined;
  /** The pages to read ahead for keys that are about to be looked up. */
  readAhead?(tree: Tree, keys: readonly Span[]): ReadAhead;
  release(): void;
}

/** What verifying a store needs of its caller. */
export interface Inspection {
  readonly memory: MemoryBudget;
  /** Whether the tree has any reason to hold entries. */
  owns(tree: TreeId): boolean;
  /** `tree` is undefined for a problem that concerns the whole store. */
  report(tree: TreeId | undefined, problem: string): void;
}

/** All that a store holds. */
export interface Contents {
  /** The trees that have entries. */
  readonly trees: readonly (Tree & TreeSize)[];
  readonly counters: ReadonlyMap<number, number | bigint>;
}

export interface Transaction {
  /** Shown to those who wait for its locks. */
  readonly owner: number;
  /** May be changed until the first view is opened. */
  isolation: Isolation;
  /** While true, which is the default, `put` refuses growth past a page quota. Otherwise the commit may. */
  enforcesQuotas: boolean;
  readonly hasWrites: boolean;
  /** About what its writes will take in the log. */
  readonly writtenBytes: number;
  /** Whether it has written entries or counters. If not, a commit is the same as a rollback. */
  readonly hasChanges: boolean;

  /** READ COMMITTED takes a new snapshot each time; the other levels keep their first. */
  openView(): View;
  /** A snapshot of the newest published commit at any isolation level. SERIALIZABLE does not track its reads. */
  openNewestView(): View;
  /** Names its kept snapshot, which other transactions of the store may adopt until this one ends. */
  exportSnapshot(): string;
  /** Before its first view. False if no open transaction has exported one by that name. */
  adoptSnapshot(name: string): boolean;
  /** The newest published commit plus every own write: what to read after taking a lock. */
  readonly latest: Reader;
  /**
   * Whether another transaction wrote this key, even with the same value, after the view's snapshot. For a key that
   * is absent both then and now, it tells of deletions made while it was absent, and may mistake those of the tree's
   * other keys for one. False for a key of which the view sees this transaction's own write.
   */
  changedSince(view: View, tree: Tree, key: Span): boolean;
  /** Whether this transaction put or deleted the key after the view was opened. */
  wroteSince(view: View, tree: Tree, key: Span): boolean;

  /** The caller holds the lock that covers the key. */
  put(tree: Tree, key: Span, value: Span): void;
  /** `put` for a key that is new, or else had a value of this length until the transaction deleted it. Reads no page. */
  add(tree: Tree, key: Span, value: Span): void;
  delete(tree: Tree, key: Span): void;
  /** Empties the tree; its pages go back in the background. The id may be written again afterwards. */
  clear(tree: Tree): void;

  /** Takes a lock, held to the end, if that needs no waiting. Any bytes may name one, the empty key too. */
  tryLock(tree: Tree, key: Span, mode: LockMode): boolean;
  /** Waits in order. Throws 40P01 on deadlock, and 55P03 after `timeoutMs` unless that is 0. */
  lock(tree: Tree, key: Span, mode: LockMode, timeoutMs: number): Task;
  readonly lockCount: number;
  /** Frees the few locks taken since `lockCount` was this. Nothing was written, and no mark made, in between. */
  unlockTo(lockCount: number): void;

  /** Makes itself known under this number to the store's other transactions, until it ends. */
  announce(topic: number): void;
  /** The `latest` of each open transaction that has announced the topic, its own too. Temporary trees' are its alone. */
  announcers(topic: number): Reader[];
  /** Grows with every announcement in the store, repeated ones too. */
  readonly announcementCount: number;
  /** Whether it has written the key and has a mark, so that a rollback to that could bring back an own write. */
  couldRestore(tree: Tree, key: Span): boolean;

  /** Verifies the view's snapshot: checksums, the shape and order of trees, their counts, and leaked pages. */
  verify(view: View, inspection: Inspection): Task;

  /** Counters have no versions, so this is called before any pause that follows the view's opening. */
  contents(view: View): Contents;

  /** Counters back sequences: a write is seen by all at once, outlives rollback, and is durable with the commit. */
  readCounter(id: number): number | bigint | undefined;
  writeCounter(id: number, value: number | bigint | undefined): void;

  /**
   * Sends the trees and counters that have temporary numbers to this store, for views opened from now on. Marks, the
   * commit and a rollback cover both. Undefined gives up what was written there.
   */
  include(store: TemporaryStore | undefined): void;
  temporaryTreesWritten(): Tree[];

  mark(): number;
  /** Undoes the writes made, and frees the locks taken, since the mark. */
  rollbackTo(mark: number): Task;
  /** Ends the transaction whatever happens, and returns once it is durable. Must not be cancelled. */
  commit(): Task;
  /** Ends the transaction without pausing; freeing many locks carries on in the background. */
  rollback(): void;
}

export interface TreeSize {
  readonly entries: number;
  readonly pages: number;
}

/** The trees and counters of one session's temporary objects, which are never logged. */
export interface TemporaryStore {
  /** For `Transaction.include` alone. */
  begin(owner: number): Transaction;
  /** Those that have entries. */
  readonly trees: readonly Tree[];
  sizeOf(tree: Tree): TreeSize;
  keepCounters(isKept: (id: number) => boolean): void;
  /** After a transaction, gives back what it reserved and did not use. */
  settle(): void;
  close(): void;
}

export interface PageUsage {
  /** Live pages of memory trees. */
  readonly memoryPages: number;
  /** Live pages of all trees. */
  readonly diskPages: number;
  readonly cachePages: number;
}

export interface Store {
  begin(isolation: Isolation, owner: number): Transaction;
  readonly log: CopyLog;
  readonly past: StorePast;
  /**
   * Makes its trees and counters equal to the other store's, in one commit of any size. The two have the same commits up to
   * `sharedUpTo`. No other transaction may commit meanwhile. `check` may throw, to give up.
   * Gives a time at which the store was as it found it.
   */
  imitate(other: Store, sharedUpTo: number, check: () => void): Task<number>;
  /** As of the newest published commit. */
  sizeOf(tree: Tree): TreeSize;
  usage(): PageUsage;
  /** Running totals; the difference across a slice belongs to the statement that ran in it. */
  readonly io: Readonly<IoCounters>;
  /** Begun and not yet ended. */
  readonly openTransactions: number;
  readonly transactionEnded: Condition;
  /** Checkpoints and closes. Every transaction has ended. */
  close(): Task;
}

/** A commit: its number in the log, from 1, and a number that only its primary's term uses. A lone node's is 0. */
export interface Mark {
  readonly epoch: number;
  readonly position: number;
}

/** Stands between a commit's sync and its publication. */
export interface CommitGate {
  /** Asked before each piece is logged. Gives the epoch to write in, or throws, which undoes the commit. */
  admit(): number;
  /** A chunk is synced. Its commits wait for `CopyLog.release`. `cost` is what applying it takes, in bytes of log. */
  logged(cost: number): void;
  /** The commits after this position stay in the log, within a limit. */
  readonly keptAfter: number;
}

export interface SnapshotBatch {
  readonly entries: readonly (readonly [key: Uint8Array, value: Uint8Array])[];
  readonly isLast: boolean;
}

/** The newest published version, to be sent to another node. It is released before the store closes. */
export interface Snapshot {
  readonly mark: Mark;
  next(): Task<SnapshotBatch>;
  release(): void;
}

/** A store being made from a snapshot. It can be opened once it has the last batch and is closed. */
export interface Seed {
  add(batch: SnapshotBatch): Task;
  close(): Task;
}

/** The log of one copy of a database: numbered chunks, each with pieces of commits. The numbers are the copy's own. */
export interface CopyLog {
  /** The last commit that is synced. */
  readonly tail: Mark;
  /** The position of the last commit that readers see. */
  readonly published: number;
  /** Whether the disk has room for the database to grow. */
  readonly hasRoom: boolean;
  /** Whether this commit is in the log's history. */
  holds(mark: Mark): boolean;

  /** Whether no commit is being built or synced, or is waiting at the gate. */
  readonly isQuiet: boolean;
  /** The chunks before this one are synced. */
  readonly nextChunk: number;
  /** Publishes the commits up to this position. With a `failure`, their transactions are told that instead. */
  release(position: number, failure?: SqlError): void;
  /** Tells the transactions at the gate this, and frees their locks. Their commits stay hidden until `release`. */
  abandon(failure: SqlError): void;
  /** The chunk from which to send to a copy that ends at this mark. Undefined if it has diverged or is too old. */
  locate(tail: Mark): Task<number | undefined>;
  /** A synced chunk and some that follow it, until they pass 128 kB. Undefined once it has been trimmed. */
  read(chunk: number): Task<Uint8Array[] | undefined>;
  snapshot(withHistory?: boolean): Snapshot;

  /** Syncs a primary's chunks, one call at a time. False, with nothing stored, if they do not continue this log. */
  append(chunks: readonly Uint8Array[]): Task<boolean>;
  readonly unappliedBytes: number;
  /** Whether so much is unapplied that no more should be appended. */
  readonly isBacklogged: boolean;
  /** Applies and publishes some of what is unapplied, one call at a time. After a failure the store must close. */
  applySome(): Task;
  /** Makes a replica's log writable. Call it once all is applied, and before the first commit. */
  stopFollowing(): void;
}

/** The database's quotas, which may change at any time. */
export interface PageBudget {
  /** Throws the `memory_quota` or `disk_quota` refusal if the database may not grow to this many pages. */
  checkPages(residence: Residence, pages: number): void;
  /** Throws the `max_transaction_size` refusal. */
  checkTransactionBytes(bytes: number): void;
}

/** The database that owns a store. */
export interface StoreHost extends PageBudget {
  /** Gives each transaction a budget for its writes and locks. */
  readonly transactionMemory?: { budget(): MemoryBudget };
  /** Absent on a lone node. */
  readonly gate?: CommitGate;
  /** The `disk_quota` in force, or 0. The store keeps its log, old pages and garbage in proportion to it. */
  readonly quotaBytes?: number;
  /** Absent if the store keeps no history. */
  readonly history?: HistoryPolicy;
  /** Some history has been lost, which harms nothing else. */
  historyFailed?(error: unknown): void;
  /** Takes history and temporary files away until the disk has this many bytes free, or none is left. */
  makeRoom?(bytes: number): Promise<void>;
  /** A replica has published commits of its primary. */
  applied?(): void;
  /** Runs upkeep, such as a checkpoint, in slices that are charged but never paced or cancelled. */
  runInBackground(task: Task): void;
  /** Calls `start` once the database may read, perhaps outside any slice, and charges it for `bytesOf` the result. */
  read<Result>(likelyBytes: number, start: () => Promise<Result>, bytesOf: (result: Result) => number): Task<Result>;
  /** Bytes handed to level, by which the CPU of its threads is shared out. */
  chargeWrite(bytes: number): void;
}

/** What a reader expects to need after the page that it asks for. */
export interface ReadAhead {
  /** Its pages may be freed once it is not live. Absent if only the reader itself frees them. */
  readonly version?: { readonly state: string };
  /** Called only on a miss. */
  ids(): number[];
}
