// The view of each database's copies. The records say where they are, and a primary in use says how far they have got.

import { awaited, sliceOver, type Task } from '../../base/task.ts';
import { type DatabaseRecord, SYSTEM_DATABASE } from '../../catalog/databases.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Caller, ClusterServices } from '../../tenant/caller.ts';
import { type Database, optionsOf } from '../../tenant/database.ts';
import { minCopiesOf, type PlacedCopy } from '../../tenant/replication.ts';
import { visibleDatabases } from './gather.ts';
import { type Reading, type RowStream, relation, roundMs, type SystemView } from './view.ts';

/** The main thread lists this many databases without a pause. */
const DATABASES_PER_CALL = 200;

export const replication: SystemView = {
  ...relation('replication', {
    database: 'text',
    node_id: 'text',
    role: 'text',
    cell: 'text',
    epoch: 'int8',
    in_sync: 'bool',
    log_position: 'int8',
    lag_ms: 'float8',
    stored_position: 'int8',
  }),
  ofDatabase({ copy, store, record, node }: Database): RowStream {
    const position = store?.log.published ?? null;
    if (!copy) return [[`${record.id} ${node.id}`, position, 0, position]];
    const known = (number: number): number | null => (number < 0 ? null : number);
    return copy
      .progress()
      .map(({ nodeId, applied, lagMs, stored }) => [
        `${record.id} ${nodeId}`,
        known(applied),
        roundMs(lagMs),
        known(stored),
      ]);
  },
  *assemble({ caller }: Reading, sent: RowStream): RowStream {
    const progress = new Map<unknown, Row>();
    for (const row of sent) {
      if (Array.isArray(row)) progress.set(row[0], row.slice(1));
      else yield row;
    }
    const tenants = (yield* visibleDatabases(caller)).filter(({ name }) => name !== SYSTEM_DATABASE);
    for (let at = 0; at < tenants.length; at += DATABASES_PER_CALL) {
      const names = new Map(tenants.slice(at, at + DATABASES_PER_CALL).map(({ id, name }) => [id, name]));
      for (const copy of yield* placedCopies(caller, [...names.keys()])) {
        const { databaseId, nodeId, role, cell, epoch, isInSync } = copy;
        const figures = progress.get(`${databaseId} ${nodeId}`) ?? [null, isInSync ? 0 : null, null];
        yield [names.get(databaseId) as string, nodeId, role, cell, epoch, isInSync, ...figures];
        if (sliceOver()) yield;
      }
    }
  },
};

/** The `min_copies` in force for each. */
export function* minCopiesAmong(
  cluster: ClusterServices,
  records: readonly DatabaseRecord[],
): Task<Map<string, number>> {
  const found = new Map<string, number>();
  for (let at = 0; at < records.length; at += DATABASES_PER_CALL) {
    const some = records.slice(at, at + DATABASES_PER_CALL);
    const asking = cluster.replication?.widthsOf(some.map(({ id }) => id));
    const widths = asking ? yield* awaited(asking, 'io') : [];
    for (const [index, record] of some.entries()) {
      found.set(record.id, minCopiesOf(optionsOf(record, cluster.settings), widths[index] ?? 1));
      if (sliceOver(8)) yield;
    }
  }
  return found;
}

function* placedCopies({ backend, cluster: { replication } }: Caller, databaseIds: string[]): Task<PlacedCopy[]> {
  if (replication) return yield* awaited(replication.placedCopies(databaseIds), 'call');
  const lone = {
    nodeId: backend.database.node.id,
    role: 'primary',
    cell: 'default',
    epoch: 0,
    isInSync: true,
  } as const;
  return databaseIds.map((databaseId) => ({ databaseId, ...lone }));
}
