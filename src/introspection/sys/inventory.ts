// The views of what exists: nodes, users, databases and tables, with their sizes.

import { type DatabaseRecord, SYSTEM_DATABASE } from '../../catalog/databases.ts';
import { DATABASE_OPTION_NAMES } from '../../governor/options.ts';
import { HOUR_MS } from '../../monitor/ledger.ts';
import { timestampOfUnixMs } from '../../sql/types/datetime/timestamp.ts';
import { type Database, optionsOf } from '../../tenant/database.ts';
import { awaitsMigration } from '../../tenant/schema-migration.ts';
import { readSummary, type Summary, tableRows } from '../../tenant/summary.ts';
import { knownNodes, visibleDatabases, visibleGrants, visibleTokens, visibleUsers } from './gather.ts';
import { gatherHistories, historyColumns } from './recovery.ts';
import { minCopiesAmong } from './replication.ts';
import { OPTION_COLUMNS } from './tiers.ts';
import { type ExecutorState, type Reading, type RowStream, relation, type SystemView, type Viewer } from './view.ts';

export const nodes: SystemView = {
  ...relation('nodes', {
    node_id: 'text',
    address: 'text',
    cell: 'text',
    role: 'text',
    state: 'text',
    started_at: 'timestamptz',
    executors: 'int4',
  }),
  *assemble({ caller }: Reading): RowStream {
    for (const { id, address, cell, role, state, startedAtUnixMs, executors } of yield* knownNodes(caller)) {
      yield [id, address, cell, role, state, timestampOfUnixMs(startedAtUnixMs), executors];
    }
  },
};

/** It shows nothing of passwords. */
export const users: SystemView = {
  ...relation('users', { name: 'text', is_superuser: 'bool', can_login: 'bool' }),
  *assemble({ caller }: Reading): RowStream {
    const summaries = yield* visibleUsers(caller);
    for (const { name, isAdministrator, canLogIn } of summaries) yield [name, isAdministrator, canLogIn];
  },
};

export const grants: SystemView = {
  ...relation('grants', { database: 'text', user_name: 'text', privilege: 'text' }),
  *assemble({ caller }: Reading): RowStream {
    for (const { database, user, privilege } of yield* visibleGrants(caller)) yield [database, user.name, privilege];
  },
};

export const tokens: SystemView = {
  ...relation('tokens', {
    database: 'text',
    name: 'text',
    user_name: 'text',
    read_only: 'bool',
    created_at: 'timestamptz',
    expires_at: 'timestamptz',
  }),
  *assemble({ caller }: Reading): RowStream {
    for (const token of yield* visibleTokens(caller)) {
      const times = [token.createdAtUnixMs, token.expiresAtUnixMs].map((ms) =>
        ms === undefined ? null : timestampOfUnixMs(ms),
      );
      yield [token.database, token.name, token.userName, token.isReadOnly, ...times];
    }
  },
};

export const databases: SystemView = {
  ...relation('databases', {
    name: 'text',
    owner: 'text',
    ...OPTION_COLUMNS,
    database_id: 'text',
    history_since: 'timestamptz',
  }),
  *assemble({ caller, positions }: Reading): RowStream {
    const records = yield* visibleDatabases(caller);
    const minCopies = yield* minCopiesAmong(caller.cluster, records);
    const asksNodes = positions.some((at) => /^history_(since|quota)$/.test(databases.fields[at].name));
    const kept = asksNodes ? yield* gatherHistories(caller) : undefined;
    for (const record of records) {
      const inForce = optionsOf(record, caller.cluster.settings);
      const history = historyColumns(record, inForce, kept?.get(record.id));
      const options = {
        ...inForce,
        cpu_borrow: inForce.cpu_borrow !== 0,
        dry_run: inForce.dry_run !== 0,
        history_quota: history.quota,
        min_copies: minCopies.get(record.id) ?? 1,
        primary_node: inForce.primary_node || null,
        tier: inForce.tier || null,
      };
      yield [
        record.name,
        record.owner,
        ...DATABASE_OPTION_NAMES.map((name) => options[name]),
        record.id,
        history.since,
      ];
    }
  },
};

export const databaseUsage: SystemView = {
  ...relation('database_usage', {
    database: 'text',
    node_id: 'text',
    state: 'text',
    cpu_us: 'int8',
    cpu_debt_us: 'int8',
    queued: 'int4',
    throttled_ms: 'int8',
    rejected: 'int8',
    transactions: 'int8',
    memory_pages: 'int8',
    disk_pages: 'int8',
    cache_pages: 'int8',
    work_memory_bytes: 'int8',
    sessions: 'int4',
    stats_evictions: 'int8',
    executor: 'int4',
    bytes_read: 'int8',
    bytes_written: 'int8',
    temp_bytes: 'int8',
    disk_bytes: 'int8',
    bytes_out: 'int8',
    longest_slice_us: 'int8',
  }),
  *ofDatabase(database: Database, _viewer: Viewer, executor: ExecutorState): RowStream {
    const diskBytes = yield* database.diskBytes();
    const { state, cpuUs, debtUs, queued, throttledMs, rejected, transactions } = database.governor;
    const { memoryPages, diskPages } = database.store?.usage() ?? (yield* readSummary(database.directory));
    const cpu = [cpuUs, Math.ceil(debtUs), queued, throttledMs, rejected, transactions];
    const held = [database.handle.pages().cachePages, database.memory.usedBytes, database.backends.size];
    const figures = [...cpu, memoryPages, diskPages, ...held, database.statistics.evictions].map(Math.round);
    const { bytesRead, bytesWritten } = database.io.totals;
    yield [
      database.name,
      database.node.id,
      state,
      ...figures,
      executor.index,
      bytesRead,
      bytesWritten,
      database.temp.usedBytes,
      diskBytes,
      database.bytesOut,
      Math.round(database.governor.longestSliceUs),
    ];
  },
  *ofClosed({ name }: DatabaseRecord, { memoryPages, diskPages, fileBytes = 0 }: Summary, nodeId: string): RowStream {
    yield [
      name,
      nodeId,
      'normal',
      0,
      0,
      0,
      0,
      0,
      0,
      memoryPages,
      diskPages,
      0,
      0,
      0,
      0,
      null,
      0,
      0,
      0,
      fileBytes,
      0,
      0,
    ];
  },
};

export const quotaAdvice: SystemView = {
  ...relation('quota_advice', { database: 'text', cpu_rate: 'int8', cpu_burst: 'int8', based_on_hours: 'float8' }),
  *ofDatabase({ name, governor, scheduler, isSystem }: Database): RowStream {
    if (isSystem) return;
    const advice = governor.demand.advice(scheduler.clock.nowMs());
    yield advice ? [name, advice.rate, advice.burstUs, advice.basedOnMs / HOUR_MS] : [name, null, null, 0];
  },
  ofClosed: ({ name }) => (name === SYSTEM_DATABASE ? [] : [[name, null, null, 0]]),
  oncePerDatabase: true,
};

export const tables: SystemView = {
  ...relation('tables', {
    database: 'text',
    name: 'text',
    kind: 'text',
    storage: 'text',
    row_count: 'int8',
    pages: 'int8',
    schema_name: 'text',
    table_name: 'text',
  }),
  *ofDatabase(database: Database): RowStream {
    const { store, schemas, name, directory } = database;
    const isReadable = store && !awaitsMigration(store);
    for (const row of isReadable ? yield* tableRows(store, schemas) : (yield* readSummary(directory)).tables)
      yield [name, ...row];
  },
  ofClosed: ({ name }, summary) => summary.tables.map((row) => [name, ...row]),
  oncePerDatabase: true,
};
