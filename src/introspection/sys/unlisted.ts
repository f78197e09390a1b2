// What each database's executor tells of it for PostgreSQL's statistics views. A row is a database's id and one entry.

import { sliceOver } from '../../base/task.ts';
import { ADVISORY_TREE_ID } from '../../executor/schema/table-locks.ts';
import { usageOf } from '../../executor/schema/usage.ts';
import type { Job } from '../../governor/job.ts';
import { clip } from '../../monitor/query.ts';
import { timestampOfUnixMs } from '../../sql/types/datetime/timestamp.ts';
import type { Backend } from '../../tenant/backend.ts';
import type { Database } from '../../tenant/database.ts';
import { IDLE_STATES } from './activity.ts';
import { histories } from './recovery.ts';
import { type RowStream, relation, type SystemView, timestampOfClockMs, type Viewer, visibleBackends } from './view.ts';

/** PostgreSQL's nearest names. A statement that waits only for its turn counts as running. */
const WAIT_EVENTS = {
  client: ['Client', 'ClientRead'],
  io: ['IO', 'DataFileRead'],
  commit: ['IO', 'WalSync'],
  replication: ['IPC', 'SyncRep'],
  sleep: ['Timeout', 'PgSleep'],
  cpu: ['Timeout', 'CpuDebt'],
  io_rate: ['Timeout', 'IoRate'],
  turn: [null, null],
  call: [null, null],
} as const;

function waitEventOf({ database, login }: Backend, job: Job | undefined): readonly [string | null, string | null] {
  const reason = job ? (job.wait?.reason ?? 'turn') : 'client';
  return reason === 'lock'
    ? ['Lock', lockKindOf(database.handle.locks.awaitedBy(login.sessionId))]
    : WAIT_EVENTS[reason];
}

function lockKindOf(awaited: { readonly tree: number; readonly hasKey: boolean } | undefined): string {
  if (!awaited?.hasKey) return 'relation';
  return awaited.tree === ADVISORY_TREE_ID ? 'advisory' : 'tuple';
}

function entryOf(backend: Backend): object {
  const { database, login, session, query, job, transactionStartedAtMs, connectedAtMs } = backend;
  const shown = query ?? backend.lastQuery;
  const changedAtMs = shown ? shown.startedAtMs + shown.timeMs : connectedAtMs;
  const [wait_event_type, wait_event] = waitEventOf(backend, job);
  return {
    ...{
      datname: database.name,
      pid: login.sessionId,
      userId: login.userId,
      usename: login.userName,
      address: login.clientAddress,
      client_port: login.connection?.clientPort,
      ssl: login.connection?.tls !== undefined,
      ...login.connection?.tls,
    },
    ...{ application_name: clip(session.applicationName), query: clip(shown?.sql ?? ''), wait_event_type, wait_event },
    state: query ? 'active' : IDLE_STATES[session.status],
    backend_start: timestampOfClockMs(connectedAtMs),
    xact_start: transactionStartedAtMs && timestampOfClockMs(transactionStartedAtMs),
    query_start: shown && timestampOfClockMs(shown.startedAtMs),
    state_change: timestampOfClockMs(changedAtMs),
    blockers: database.handle.locks.blockersOf(login.sessionId),
  };
}

export const backends: SystemView = {
  isBySession: true,
  ...relation('backends', {}),
  *ofDatabase(database: Database, viewer: Viewer): RowStream {
    for (const backend of visibleBackends(database, viewer)) yield [database.record.id, entryOf(backend)];
  },
};

export const databaseTotals: SystemView = {
  isBySession: true,
  ...relation('database_totals', {}),
  oncePerDatabase: true,
  *ofDatabase(database: Database, viewer: Viewer): RowStream {
    const { totals, temp, store, latency } = database;
    const rows = { tup_returned: 0, tup_fetched: 0, tup_inserted: 0, tup_updated: 0, tup_deleted: 0 };
    for (const object of database.schemas.latest?.objects.values() ?? []) {
      if (sliceOver()) yield;
      if (!('storage' in object && object.storage)) continue;
      const { sequential, keyed, inserts, updates, deletes } = usageOf(object.storage);
      rows.tup_returned += sequential.rows + keyed.rows;
      rows.tup_fetched += keyed.rows;
      rows.tup_inserted += inserts;
      rows.tup_updated += updates;
      rows.tup_deleted += deletes;
    }
    const { logicalReads = 0, physicalReads = 0 } = store?.io ?? {};
    const entry = {
      ...(viewer.sees(database.record.id) && rows),
      ...{
        numbackends: visibleBackends(database, viewer).length,
        sessions: totals.sessions,
        active_time: latency.sumMs,
      },
      ...{ xact_commit: totals.commits, xact_rollback: totals.rollbacks, deadlocks: totals.deadlocks },
      ...{ blks_read: physicalReads, blks_hit: Math.max(0, logicalReads - physicalReads) },
      ...{ temp_files: temp.totals.files, temp_bytes: temp.totals.bytes },
      stats_reset: timestampOfUnixMs(totals.sinceUnixMs),
    };
    yield [database.record.id, entry];
  },
};

/** They are asked for by name as the views of `sys` are, but no query can name them. */
export const UNLISTED_VIEWS = [backends, databaseTotals, histories];
