// What can be undone: each database's history, and the databases that have been dropped.

import { awaited, type Task } from '../../base/task.ts';
import { type DatabaseRecord, SYSTEM_DATABASE } from '../../catalog/databases.ts';
import type { Options } from '../../governor/options.ts';
import { timestampOfUnixMs } from '../../sql/types/datetime/timestamp.ts';
import type { Row } from '../../sql/types/type.ts';
import { PAGE_BYTES } from '../../storage/contract.ts';
import type { Caller } from '../../tenant/caller.ts';
import type { Database } from '../../tenant/database.ts';
import { earliestOnDisk, historyPolicyOf, historySince } from '../../tenant/history.ts';
import { readSummary, type Summary } from '../../tenant/summary.ts';
import { gather, rowsOf } from './gather.ts';
import { type Reading, type RowStream, relation, type SystemView } from './view.ts';

type KeptRow = [databaseId: string, earliestMs: number | null, pages: number];

function* keptRow(id: string, directory: string, summary: Pick<Summary, 'history' | 'diskPages'>): RowStream {
  yield [id, summary.history ? yield* earliestOnDisk(directory, summary.history) : null, summary.diskPages];
}

/** It is unlisted, and gives `sys.databases` what only a database's primary knows. */
export const histories: SystemView = {
  ...relation('histories', {}),
  oncePerDatabase: true,
  *ofDatabase({ record, directory, store }: Database): RowStream {
    const summary = store ? { ...store.usage(), history: store.past.state } : yield* readSummary(directory);
    yield* keptRow(record.id, directory, summary);
  },
  ofClosed: ({ id }, summary, _nodeId, directory) => keptRow(id, directory, summary),
};

/** By database id. A node that does not answer leaves its databases out. */
export function* gatherHistories(caller: Caller): Task<Map<string, Row>> {
  const question = { kind: 'rows', view: histories.name, withClosed: true, oncePerDatabase: true } as const;
  const rows = new Map<string, Row>();
  for (const row of rowsOf((yield* gather(caller, question)).replies)) {
    if (Array.isArray(row)) rows.set(row[0] as string, row);
    else yield row;
  }
  return rows;
}

export function historyColumns(
  record: DatabaseRecord,
  options: Options,
  row: Row | undefined,
): { quota: number; since: number | null } {
  const [, earliestMs, pages = 0] = (row ?? []) as Partial<KeptRow>;
  const sinceMs =
    row && record.name !== SYSTEM_DATABASE ? historySince(record, options, earliestMs ?? undefined) : undefined;
  const quota = options.history_quota < 0 ? historyPolicyOf(options).quotaBytes(pages * PAGE_BYTES) : undefined;
  return { quota: quota ?? options.history_quota, since: sinceMs === undefined ? null : timestampOfUnixMs(sinceMs) };
}

export const droppedDatabases: SystemView = {
  ...relation('dropped_databases', {
    name: 'text',
    owner: 'text',
    database_id: 'text',
    dropped_at: 'timestamptz',
    expires_at: 'timestamptz',
  }),
  *assemble({ caller: { backend, cluster, confinement } }: Reading): RowStream {
    if (confinement) return;
    const dropped = yield* awaited(cluster.catalog.droppedDatabases(backend.login.sessionId), 'call');
    for (const { database, droppedAtMs, expiresAtMs } of dropped) {
      const times = [droppedAtMs, expiresAtMs].map((timeMs) => timestampOfUnixMs(timeMs));
      yield [database.name, database.owner, database.id, ...times];
    }
  },
};
