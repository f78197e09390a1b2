// The views of what is happening: sessions, queries and events.

import type { Job } from '../../governor/job.ts';
import type { Event } from '../../monitor/events.ts';
import { clip, type Query, queryId } from '../../monitor/query.ts';
import type { PartWorker } from '../../parts/worker.ts';
import { describedAs } from '../../sql/parse/normal-form.ts';
import { timestampOfUnixMs } from '../../sql/types/datetime/timestamp.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Backend } from '../../tenant/backend.ts';
import type { Database } from '../../tenant/database.ts';
import {
  type ExecutorState,
  type RowStream,
  relation,
  roundMs,
  type SystemView,
  timestampOfClockMs,
  type Viewer,
  visibleBackends,
} from './view.ts';

export const IDLE_STATES = { idle: 'idle', active: 'idle in transaction', failed: 'idle in transaction (aborted)' };

export const sessions: SystemView = {
  isBySession: true,
  ...relation('sessions', {
    session_id: 'int4',
    node_id: 'text',
    database: 'text',
    user_name: 'text',
    application_name: 'text',
    client_address: 'text',
    state: 'text',
    transaction_started_at: 'timestamptz',
    query_id: 'text',
  }),
  *ofDatabase(database: Database, viewer: Viewer): RowStream {
    const { name, node } = database;
    for (const { login, session, query, transactionStartedAtMs } of visibleBackends(database, viewer)) {
      const client = [login.userName, clip(session.applicationName), login.clientAddress];
      const state = query ? 'active' : IDLE_STATES[session.status];
      const startedAt = transactionStartedAtMs === undefined ? null : timestampOfClockMs(transactionStartedAtMs);
      yield [
        login.sessionId,
        node.id,
        name,
        ...client,
        state,
        startedAt,
        query ? queryId(node.id, query.number) : null,
      ];
    }
  },
};

export const queries: SystemView = {
  isBySession: true,
  ...relation('queries', {
    query_id: 'text',
    origin_node_id: 'text',
    query_number: 'int8',
    node_id: 'text',
    part: 'int4',
    database: 'text',
    user_name: 'text',
    application_name: 'text',
    label: 'text',
    sql: 'text',
    state: 'text',
    waiting_for: 'text',
    blocked_by: 'int4',
    started_at: 'timestamptz',
    duration_ms: 'float8',
    cpu_us: 'int8',
    logical_reads: 'int8',
    physical_reads: 'int8',
    session_id: 'int4',
    client_address: 'text',
    nested_sql: 'text',
  }),
  *ofDatabase(database: Database, viewer: Viewer): RowStream {
    for (const backend of visibleBackends(database, viewer)) {
      if (backend.query && backend.job) yield queryRow(backend, backend.query, backend.job);
    }
  },
  ofExecutor(executor: ExecutorState, viewer: Viewer): RowStream {
    const workers = [...executor.parts.workers].filter(
      ({ assignment: { databaseId, origin } }) =>
        viewer.sees(databaseId) && (viewer.isAdministrator || !origin.isAdministrator),
    );
    return workers.map((worker) => partRow(executor, worker));
  },
};

/** A statement as a whole is part 0. */
const WHOLE = 0;

function queryRow({ database, login, session }: Backend, query: Query, job: Job): Row {
  const { node, scheduler } = database;
  const identity = [queryId(node.id, query.number), node.id, query.number, node.id, WHOLE];
  const source = [database.name, login.userName, clip(session.applicationName), clip(session.label), clip(query.sql)];
  const time = [timestampOfClockMs(query.startedAtMs), roundMs(scheduler.clock.nowMs() - query.startedAtMs)];
  const io = database.options.io_statistics ? [query.logicalReads, query.physicalReads] : [null, null];
  const used = [...time, Math.round(query.cpuUs), ...io];
  const nested = query.nestedSql === undefined ? undefined : describedAs(clip(query.nestedSql));
  const nestedSql = nested && !nested.mayHoldPassword ? nested.text : null;
  return [...identity, ...source, ...progress(job), ...used, login.sessionId, login.clientAddress, nestedSql];
}

/** Between parts, a helper shows the last one that it ran. */
function partRow(
  { node, scheduler }: ExecutorState,
  { assignment, part, job, awaitedCredit, startedAtMs, usage }: PartWorker,
): Row {
  const { origin, facts } = assignment;
  const identity = [queryId(origin.nodeId, origin.queryNumber), origin.nodeId, origin.queryNumber, node.id, part];
  const source = [facts.databaseName, facts.userName, origin.applicationName, origin.label, origin.sql];
  const time = [timestampOfClockMs(startedAtMs), roundMs(scheduler.clock.nowMs() - startedAtMs)];
  const io = origin.showsIo ? [usage.logicalReads, usage.physicalReads] : [null, null];
  const state = job && !(awaitedCredit && job.wait === awaitedCredit) ? progress(job) : ['waiting', 'part', null];
  return [
    ...identity,
    ...source,
    ...state,
    ...time,
    Math.round(usage.cpuUs),
    ...io,
    facts.sessionId,
    origin.clientAddress,
    null,
  ];
}

function progress({ wait, standing }: Job): [state: string, waitingFor: string | null, blockedBy: number | null] {
  if (!wait || wait.reason === 'call' || wait.reason === 'turn') return ['running', null, null];
  if (wait.reason === 'cpu') return [standing === 'between' ? 'queued' : 'paced', 'cpu_debt', null];
  if (wait.reason === 'io_rate') return ['paced', 'io_rate', null];
  return ['waiting', wait.reason, wait.blockedBy?.() ?? null];
}

export const events: SystemView = {
  ...relation('events', {
    occurred_at: 'timestamptz',
    node_id: 'text',
    database: 'text',
    user_name: 'text',
    reason: 'text',
    query_id: 'text',
    message: 'text',
  }),
  ofExecutor(executor: ExecutorState, viewer: Viewer): RowStream {
    const visible = executor.events.read().filter(({ database }) => viewer.sees(database?.id));
    return visible.map((event) => eventRow(event, executor.node.id, event.database?.name ?? null));
  },
  ofDatabase(database: Database, viewer: Viewer): RowStream {
    const visible = database.events.read().filter((event) => viewer.isAdministrator || !event.isAdministrator);
    return visible.map((event) => eventRow(event, database.node.id, database.name));
  },
};

function eventRow(
  { unixMs, userName, reason, queryNumber, message }: Event,
  nodeId: string,
  database: string | null,
): Row {
  const id = queryNumber === undefined ? null : queryId(nodeId, queryNumber);
  return [timestampOfUnixMs(unixMs), nodeId, database, userName ?? null, reason, id, message];
}
