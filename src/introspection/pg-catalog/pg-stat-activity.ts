// The views of sessions and of whole databases. A reader sees the databases that its user may use, and stored code only
// its own.

import { isIP } from 'node:net';
import { isPause, sliceOver, spend, type Task } from '../../base/task.ts';
import type { DatabaseRecord } from '../../catalog/databases.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { NEUTRAL_FORMAT } from '../../sql/types/type.ts';
import { gatherRows, rowsOf, visibleDatabases } from '../sys/gather.ts';
import { backends, databaseTotals, type UnlistedView } from '../sys/unlisted.ts';
import { tooLarge } from '../sys/views.ts';
import type { CatalogFrame, CatalogReader } from './reader.ts';
import { catalogRelation, derivedOid, type Entries, type Entry } from './relation.ts';

function* databasesFor(frame: CatalogFrame): Task<DatabaseRecord[]> {
  return frame.isStoredCode ? [frame.backend.database.record] : yield* visibleDatabases(frame);
}

/** Other executors are asked only if the reader has other databases. */
function* entriesOf(
  frame: CatalogFrame,
  view: UnlistedView,
  records: readonly DatabaseRecord[],
  title: string,
): Entries {
  const { database, login } = frame.backend;
  const viewer = { isAdministrator: login.isAdministrator && !frame.isStoredCode, sees: () => true };
  let rows = view.ofDatabase(database, viewer);
  if (records.length > 1) {
    const question = {
      kind: 'rows',
      view: view.name,
      withClosed: false,
      oncePerDatabase: view.oncePerDatabase ?? false,
    } as const;
    const replies = yield* gatherRows(frame, title, question, undefined);
    if (replies.some(({ isOverLimit }) => isOverLimit)) throw tooLarge(title);
    frame.memory.reserve(replies.flatMap(({ chunks }) => chunks).reduce((total, chunk) => total + chunk.length, 0));
    rows = rowsOf(replies);
  }
  for (const row of rows) yield isPause(row) ? row : { ...(row[1] as Entry), datid: derivedOid(row[0] as string) };
}

/** As in PostgreSQL, what a session is doing is not for every role. */
function* activity({ frame }: CatalogReader): Entries {
  const ownOid = derivedOid(frame.backend.database.record.id);
  for (const entry of entriesOf(frame, backends, yield* databasesFor(frame), 'pg_stat_activity')) {
    if (isPause(entry)) {
      yield entry;
      continue;
    }
    const { datid, datname, pid, usename, application_name, address } = entry;
    const named = { datid, datname, pid, usename, usesysid: derivedOid(usename as string), application_name };
    const isShown =
      frame.actor.isSuperuser || usename === frame.userName || (datid === ownOid && frame.actor.ownsDatabase);
    const client_addr = () => (isIP(address as string) ? Types.inet.parse(address as string, NEUTRAL_FORMAT) : null);
    yield isShown
      ? { ...entry, ...named, client_addr, backend_type: 'client backend' }
      : { ...named, query: '<insufficient privilege>' };
  }
}

export function* blockersOf(frame: CatalogFrame, sessionId: number): Task<readonly number[]> {
  const { database } = frame.backend;
  spend(database.backends.size >> 2);
  if ([...database.backends].some(({ login }) => login.sessionId === sessionId))
    return database.handle.locks.blockersOf(sessionId);
  for (const entry of entriesOf(frame, backends, yield* databasesFor(frame), 'pg_stat_activity')) {
    if (isPause(entry)) yield entry;
    else if (entry.pid === sessionId) return entry.blockers as number[];
    else if (sliceOver(10)) yield;
  }
  return [];
}

/** A database that no executor has open has done nothing. Nothing times the disk, and there is no recovery to conflict with. */
const AT_REST = Object.fromEntries(
  `numbackends xact_commit xact_rollback blks_read blks_hit tup_returned tup_fetched tup_inserted tup_updated tup_deleted
   conflicts temp_files temp_bytes deadlocks blk_read_time blk_write_time active_time sessions`
    .split(/\s+/)
    .map((name) => [name, 0]),
);

function* databases({ frame }: CatalogReader): Entries {
  const records = yield* databasesFor(frame);
  const names = new Map(records.map(({ id, name }) => [derivedOid(id), name]));
  for (const entry of entriesOf(frame, databaseTotals, records, 'pg_stat_database')) {
    if (isPause(entry)) yield entry;
    else if (names.has(entry.datid as number)) {
      yield { ...AT_REST, ...entry, datname: names.get(entry.datid as number) };
      names.delete(entry.datid as number);
    }
  }
  for (const [datid, datname] of names) yield { ...AT_REST, datid, datname };
}

function* conflicts({ frame }: CatalogReader): Entries {
  const none = {
    confl_tablespace: 0,
    confl_lock: 0,
    confl_snapshot: 0,
    confl_bufferpin: 0,
    confl_deadlock: 0,
    confl_active_logicalslot: 0,
  };
  for (const { id, name } of yield* databasesFor(frame)) yield { ...none, datid: derivedOid(id), datname: name };
}

export const ACTIVITY_VIEWS = [
  catalogRelation(
    12_226,
    'pg_stat_activity',
    `datid oid, datname name, pid int4, leader_pid, usesysid oid, usename name, application_name text, client_addr inet,
     client_hostname text, client_port int4, backend_start timestamptz, xact_start, query_start, state_change,
     wait_event_type text, wait_event, state, backend_xid xid, backend_xmin, query_id int8, query text, backend_type`,
    activity,
  ),
  catalogRelation(
    12_270,
    'pg_stat_database',
    `datid oid, datname name, numbackends int4, xact_commit int8, xact_rollback, blks_read, blks_hit, tup_returned,
     tup_fetched, tup_inserted, tup_updated, tup_deleted, conflicts, temp_files, temp_bytes, deadlocks, checksum_failures,
     checksum_last_failure timestamptz, blk_read_time float8, blk_write_time, session_time, active_time,
     idle_in_transaction_time, sessions int8, sessions_abandoned, sessions_fatal, sessions_killed,
     parallel_workers_to_launch, parallel_workers_launched, stats_reset timestamptz`,
    databases,
  ),
  catalogRelation(
    12_275,
    'pg_stat_database_conflicts',
    `datid oid, datname name, confl_tablespace int8, confl_lock, confl_snapshot, confl_bufferpin, confl_deadlock,
     confl_active_logicalslot`,
    conflicts,
  ),
];
