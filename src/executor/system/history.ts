// The view of past usage. It streams from the node's files, followed by the minute that executors have yet to write.

import { awaited, sliceOver } from '../../base/task.ts';
import { MINUTE_MS, type UsageHistory, type UsageLine } from '../../monitor/history.ts';
import { timestampOfUnixMs } from '../../sql/types/datetime/timestamp.ts';
import type { Database } from '../database.ts';
import { visibleDatabases } from './gather.ts';
import { type Reading, type RowStream, relation, type SystemView } from './view.ts';

export const usageHistory: SystemView = {
  ...relation('usage_history', {
    minute: 'timestamptz',
    database: 'text',
    node_id: 'text',
    cpu_us: 'int8',
    throttled_ms: 'int8',
    transactions: 'int8',
    memory_pages: 'int8',
    disk_pages: 'int8',
  }),
  ofDatabase: (database: Database): RowStream => database.executor.usage.unwritten(database),
  *assemble({ backend }: Reading, unwritten: RowStream): RowStream {
    const { node, usage } = backend.database.executor;
    const names = new Map((yield* visibleDatabases(backend)).map(({ id, name }) => [id, name]));
    for (const line of mergeMinutes(allLines(usage.history, unwritten))) {
      if (!Array.isArray(line)) {
        yield line;
        continue;
      }
      const [minuteUnixMs, databaseId, ...figures] = line as UsageLine;
      const name = names.get(databaseId);
      if (name !== undefined) yield [timestampOfUnixMs(minuteUnixMs), name, node.id, ...figures];
      if (sliceOver()) yield;
    }
  },
};

function* allLines(history: UsageHistory, unwritten: RowStream): RowStream {
  const batches = history.read();
  try {
    for (;;) {
      const batch = yield* awaited(batches.next(), 'io');
      if (batch.done) break;
      yield* batch.value;
    }
  } finally {
    void batches.return(undefined);
  }
  yield* unwritten;
}

/** Adds up the lines of one database and minute. Lines come in order of time, give or take a minute. */
function* mergeMinutes(lines: RowStream): RowStream {
  const pending = new Map<string, UsageLine>();
  for (const item of lines) {
    if (!Array.isArray(item)) {
      yield item;
      continue;
    }
    const line = item as UsageLine;
    const [minuteUnixMs, databaseId, cpuUs, throttledMs, transactions, memoryPages, diskPages] = line;
    const key = `${minuteUnixMs} ${databaseId}`;
    const [, , cpu = 0, throttled = 0, count = 0] = pending.get(key) ?? [];
    const sums = [cpu + cpuUs, throttled + throttledMs, count + transactions] as const;
    pending.set(key, [minuteUnixMs, databaseId, ...sums, memoryPages, diskPages]);
    for (const [oldKey, old] of pending) {
      if (Math.abs(old[0] - minuteUnixMs) <= MINUTE_MS) break;
      pending.delete(oldKey);
      yield old;
    }
  }
  yield* pending.values();
}
