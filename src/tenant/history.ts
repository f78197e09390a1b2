// How far back a database can be restored.

import { join } from 'node:path';
import { SqlError, SqlState } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import { formatMoment } from '../base/moments.ts';
import { awaited, type Task } from '../base/task.ts';
import type { DatabaseRecord } from '../catalog/databases.ts';
import type { Options } from '../governor/options.ts';
import { earliestIn, HISTORY_FOLDER, listHistory } from '../storage/history/files.ts';
import type { HistoryPolicy, HistoryState } from '../storage/past.ts';

/** The retention moves `history_since` on in this many steps, so that a time just read from it is still accepted. */
const RETENTION_STEPS = 24;

export function historyPolicyOf({ history_retention, history_quota }: Options): HistoryPolicy {
  return {
    retentionMs: history_retention,
    quotaBytes: (sizeBytes) =>
      history_quota < 0 ? Math.max(LIMITS.leastHistoryBytes, 2 * sizeBytes) : history_quota || Number.POSITIVE_INFINITY,
  };
}

export function historyFolder(databaseDirectory: string): string {
  return join(databaseDirectory, 'store', HISTORY_FOLDER);
}

/** The earliest moment that this node's files can restore. */
export function* earliestOnDisk(databaseDirectory: string, state: HistoryState): Task<number> {
  return earliestIn(yield* awaited(listHistory(historyFolder(databaseDirectory)), 'io'), state);
}

/** Undefined if it keeps no history. `onDiskMs` is absent for a store that has never said. */
export function historySince(record: DatabaseRecord, options: Options, onDiskMs?: number): number | undefined {
  const { history_retention: retentionMs } = options;
  if (retentionMs === 0) return undefined;
  const [nowMs, stepMs] = [Date.now(), Math.ceil(retentionMs / RETENTION_STEPS)];
  const retainedMs = Math.floor((nowMs - retentionMs) / stepMs) * stepMs;
  return Math.max(retainedMs, record.createdAtMs ?? 0, onDiskMs ?? record.createdAtMs ?? nowMs);
}

export function checkMoment(name: string, atMs: number, sinceMs: number | undefined): void {
  if (sinceMs === undefined) {
    const hint = 'Its history_retention is 0.';
    throw new SqlError(SqlState.objectNotInPrerequisiteState, `database "${name}" keeps no history`, { hint });
  }
  const nowMs = Date.now();
  if (atMs >= sinceMs && atMs <= nowMs) return;
  const message =
    atMs < sinceMs
      ? `the history of database "${name}" does not go back that far: its earliest moment is ${formatMoment(sinceMs)}`
      : `that time has not come yet: it is now ${formatMoment(nowMs)}`;
  throw new SqlError(SqlState.invalidParameterValue, message);
}
