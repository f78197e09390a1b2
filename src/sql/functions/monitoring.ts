// Functions that monitors call.

import type { Task } from '../../base/task.ts';
import { arrayOf, Types } from '../types/registry/builtin.ts';
import { type CallFrame, type Library, pausing, scalar } from './routine.ts';

export interface MonitorAccess {
  /** The sessions for which this one waits. */
  blockersOf(sessionId: number): Task<readonly number[]>;
  /** A timestamptz. */
  readonly nodeStartUs: number;
  /** The number of the database's newest commit. */
  readonly logPosition: number;
  /** These two are for the database's owner. */
  resetStatements(): void;
  resetTables(): Task;
}

const { int4, int8, bool, timestamptz, pg_lsn } = Types;
const STABLE = { volatility: 'stable' } as const;
const VOLATILE = { volatility: 'volatile' } as const;

export function monitorOf(context: CallFrame): MonitorAccess {
  return context.inSession().monitor;
}

function* resetTables(context: CallFrame): Task<string> {
  yield* monitorOf(context).resetTables();
  return '';
}

function* terminate(context: CallFrame, sessionId: number): Task<boolean> {
  return yield* context.inSession().signalSession(sessionId, 'terminate');
}

export const monitoringFunctions: Library = {
  functions: [
    pausing(
      'pg_blocking_pids',
      [int4],
      arrayOf(int4),
      (context, id: number) => monitorOf(context).blockersOf(id),
      VOLATILE,
    ),
    // A session that is terminated ends at once, unless it is committing, so the timeout has little to wait for.
    pausing('pg_terminate_backend', [int4, int8], bool, terminate, VOLATILE),
    ...['pg_postmaster_start_time', 'pg_conf_load_time'].map((name) =>
      scalar(name, [], timestamptz, (context) => monitorOf(context).nodeStartUs, STABLE),
    ),
    pausing('pg_stat_reset', [], Types.void, resetTables, VOLATILE),
    // The figures are never cached, so there is nothing to clear or flush.
    ...['pg_stat_clear_snapshot', 'pg_stat_force_next_flush'].map((name) =>
      scalar(name, [], Types.void, () => '', VOLATILE),
    ),
    ...['pg_current_wal_lsn', 'pg_current_wal_insert_lsn', 'pg_current_wal_flush_lsn'].map((name) =>
      scalar(name, [], pg_lsn, (context) => pg_lsn.parse(lsnOf(monitorOf(context).logPosition), context), VOLATILE),
    ),
    // A session is never on a standby.
    ...['pg_last_wal_receive_lsn', 'pg_last_wal_replay_lsn'].map((name) =>
      scalar(name, [], pg_lsn, () => null, VOLATILE),
    ),
    scalar('pg_last_xact_replay_timestamp', [], timestamptz, () => null, VOLATILE),
  ],
};

function lsnOf(position: number): string {
  return `${Math.floor(position / 2 ** 32).toString(16)}/${(position >>> 0).toString(16)}`;
}
