// The views of PostgreSQL's own processes, which monitors read. Stint has none of those, so none has done anything.

import { timestampOfUnixMs } from '../../sql/types/datetime/timestamp.ts';
import { catalogRelation } from './relation.ts';

function idle(oid: number, name: string, columns: string): ReturnType<typeof catalogRelation> {
  const relation = catalogRelation(oid, name, `${columns}, stats_reset timestamptz`, ({ frame }) => {
    const counts = relation.fields.filter(({ type }) => type.category === 'N').map((field) => [field.name, 0]);
    return [
      { ...Object.fromEntries(counts), stats_reset: timestampOfUnixMs(frame.backend.database.totals.sinceUnixMs) },
    ];
  });
  return relation;
}

export const PROCESS_VIEWS = [
  idle(
    12_289,
    'pg_stat_archiver',
    `archived_count int8, last_archived_wal text, last_archived_time timestamptz, failed_count int8, last_failed_wal text,
     last_failed_time timestamptz`,
  ),
  idle(12_293, 'pg_stat_bgwriter', 'buffers_clean int8, maxwritten_clean, buffers_alloc'),
  idle(
    12_297,
    'pg_stat_checkpointer',
    `num_timed int8, num_requested, num_done, restartpoints_timed, restartpoints_req, restartpoints_done,
     write_time float8, sync_time, buffers_written int8, slru_written`,
  ),
  catalogRelation(
    12_231,
    'pg_stat_replication',
    `pid int4, usesysid oid, usename name, application_name text, client_addr inet, client_hostname text, client_port int4,
     backend_start timestamptz, backend_xmin xid, state text, sent_lsn pg_lsn, write_lsn, flush_lsn, replay_lsn,
     write_lag interval, flush_lag, replay_lag, sync_priority int4, sync_state text, reply_time timestamptz`,
  ),
  catalogRelation(
    12_240,
    'pg_stat_wal_receiver',
    `pid int4, status text, receive_start_lsn pg_lsn, receive_start_tli int4, written_lsn pg_lsn, flushed_lsn,
     received_tli int4, last_msg_send_time timestamptz, last_msg_receipt_time, latest_end_lsn pg_lsn,
     latest_end_time timestamptz, slot_name text, sender_host, sender_port int4, conninfo text`,
  ),
  catalogRelation(
    12_261,
    'pg_replication_slots',
    `slot_name name, plugin, slot_type text, datoid oid, database name, temporary bool, active, active_pid int4, xmin xid,
     catalog_xmin, restart_lsn pg_lsn, confirmed_flush_lsn, wal_status text, safe_wal_size int8, two_phase bool,
     two_phase_at pg_lsn, inactive_since timestamptz, conflicting bool, invalidation_reason text, failover bool, synced`,
  ),
  catalogRelation(
    12_279,
    'pg_stat_user_functions',
    'funcid oid, schemaname name, funcname, calls int8, total_time float8, self_time',
  ),
  catalogRelation(
    12_324,
    'pg_stat_progress_create_index',
    `pid int4, datid oid, datname name, relid oid, index_relid, command text, phase, lockers_total int8, lockers_done,
     current_locker_pid, blocks_total, blocks_done, tuples_total, tuples_done, partitions_total, partitions_done`,
  ),
  catalogRelation(
    12_314,
    'pg_stat_progress_vacuum',
    `pid int4, datid oid, datname name, relid oid, phase text, heap_blks_total int8, heap_blks_scanned, heap_blks_vacuumed,
     index_vacuum_count, max_dead_tuple_bytes, dead_tuple_bytes, num_dead_item_ids, indexes_total, indexes_processed,
     delay_time float8`,
  ),
];
