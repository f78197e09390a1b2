// What a store offers of its past. Any past state is a base, which is a kept checkpoint, plus the log after it.

import type { Task } from '../base/task.ts';
import type { Mark, TreeId } from './contract.ts';
import type { CounterValue } from './counters.ts';

/** A commit, and when it was logged by its primary's clock, in Unix ms. */
export interface Moment {
  readonly position: number;
  readonly timeMs: number;
}

/** Some of a log, in order. */
export interface LogReader {
  /** A block of whole pieces, of a few hundred kB at most. Undefined at the end. */
  next(): Task<Buffer | undefined>;
}

/** What the store itself adds to the files of its history. It is plain data. */
export interface HistoryState {
  /** No earlier moment can be restored, since the store was made from another then, or its commits had no times. */
  readonly startMs: number;
  /** The newest checkpoint, which serves as a base until the next. */
  readonly checkpoint: Moment;
  /** The store's own log has the commits after this position. */
  readonly logAfter: number;
}

export interface HistoryPolicy {
  /** With 0, no history is kept. */
  readonly retentionMs: number;
  /** For a store of this size. It may be infinite. */
  quotaBytes(sizeBytes: number): number;
}

/** What one commit did to one tree, and the counters that it logged. An absent value is a deletion. */
export interface CommitDigest {
  readonly entries: readonly (readonly [key: Buffer, value: Buffer | undefined])[];
  readonly counters: ReadonlyMap<number, CounterValue>;
}

export interface StorePast {
  readonly state: HistoryState;
  /** The newest published commit. */
  readonly latest: Moment;

  /**
   * Keeps the commits after this position in the store's log, across restarts too. False if some are gone already.
   * A slot that holds too much is given up, and a copy that is rebuilt starts with none.
   */
  hold(slot: string, position: number): boolean;
  release(slot: string): void;
  /** The position after which the slot holds the log. It may be before the one that was asked for. */
  heldAfter(slot: string): number | undefined;

  /** The published commits after one position and up to another. Reading throws `HistoryGone` if any is not kept. */
  read(after: number, until: number): LogReader;
  /** Shows each published commit after this position. It is for a small tree that is never cleared. */
  digest(after: number, tree: TreeId, visit: (commit: CommitDigest) => void): Task;
  /**
   * Makes a closed store in a new folder, with the commits up to that time, or with all. Gives the last of them.
   * It shares files with this one. `check` is called between steps, and may throw to give up.
   */
  copyTo(directory: string, atMs: number | undefined, check: () => void): Task<Mark>;
  /** Until the function that it gives is called, only a full disk takes history away. */
  pin(): () => void;
  /** After the policy has changed. */
  review(): void;
}
