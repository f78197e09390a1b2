// The views of sessions and of whole databases. A reader sees what `sys.sessions` would show.

import { isPause, sliceOver, spend, type Task } from '../../base/task.ts';
import { peerAddress } from '../../sql/types/inet.ts';
import type { Value } from '../../sql/types/type.ts';
import { gatherRows, rowsOf, visibleDatabases } from '../sys/gather.ts';
import { backends, databaseTotals } from '../sys/unlisted.ts';
import type { SystemView } from '../sys/view.ts';
import { tooLarge } from '../sys/views.ts';
import type { CatalogFrame, CatalogReader } from './reader.ts';
import { catalogRelation, derivedOid, type Entries, type Entry } from './relation.ts';

function* entriesOf(frame: CatalogFrame, { name: view, oncePerDatabase = false }: SystemView, title: string): Entries {
  const replies = yield* gatherRows(
    frame,
    title,
    { kind: 'rows', view, withClosed: false, oncePerDatabase },
    undefined,
  );
  if (replies.some(({ isOverLimit }) => isOverLimit)) throw tooLarge(title);
  const bytes = replies.flatMap(({ chunks }) => chunks).reduce((total, chunk) => total + chunk.length, 0);
  frame.memory.reserve(bytes);
  try {
    for (const row of rowsOf(replies))
      yield isPause(row) ? row : { ...(row[1] as Entry), datid: derivedOid(row[0] as string) };
  } finally {
    frame.memory.release(bytes);
  }
}

function* activity({ frame, roles }: CatalogReader): Entries {
  for (const entry of entriesOf(frame, backends, 'pg_stat_activity')) {
    if (isPause(entry)) yield entry;
    else {
      const { userId: id, usename: name, address } = entry as Record<string, string>;
      const client_addr = (): Value => peerAddress(address ?? '');
      yield { ...entry, usesysid: roles.oidOfUser({ id, name }), client_addr, backend_type: 'client backend' };
    }
  }
}

export function* blockersOf(frame: CatalogFrame, sessionId: number): Task<readonly number[]> {
  const { database } = frame.backend;
  spend(database.backends.size >> 2);
  if ([...database.backends].some(({ login }) => login.sessionId === sessionId))
    return database.handle.locks.blockersOf(sessionId);
  for (const entry of entriesOf(frame, backends, 'pg_stat_activity')) {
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
  const records = yield* visibleDatabases(frame);
  const names = new Map(records.map(({ id, name }) => [derivedOid(id), name]));
  for (const entry of entriesOf(frame, databaseTotals, 'pg_stat_database')) {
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
  for (const { id, name } of yield* visibleDatabases(frame)) yield { ...none, datid: derivedOid(id), datname: name };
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
    12_253,
    'pg_stat_ssl',
    'pid int4, ssl bool, version text, cipher, bits int4, client_dn text, client_serial numeric, issuer_dn text',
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
