// The view of past usage. It streams from each node's files, followed by the minute that its executors have yet to write.

import { awaited, sliceOver, type Task } from '../../base/task.ts';
import { type HistoryPosition, MINUTE_MS, type UsageLine } from '../../monitor/history.ts';
import { timestampOfUnixMs } from '../../sql/types/datetime/timestamp.ts';
import type { Caller } from '../../tenant/caller.ts';
import type { Question } from '../../tenant/peers.ts';
import { gatherRows, rowsOf, visibleDatabases } from './gather.ts';
import { type ExecutorState, type Reading, type RowStream, relation, type SystemView } from './view.ts';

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
  ofDatabase: (database, _viewer, { usage }) => usage.unwritten(database),
  *assemble({ caller, replies }: Reading): RowStream {
    const names = new Map((yield* visibleDatabases(caller)).map(({ id, name }) => [id, name]));
    for (const nodeId of new Set(replies.map((reply) => reply.nodeId))) {
      const unwritten = rowsOf(replies.filter((reply) => reply.nodeId === nodeId));
      for (const line of mergeMinutes(allLines(caller, nodeId, unwritten))) {
        if (!Array.isArray(line)) {
          yield line;
          continue;
        }
        const [minuteUnixMs, databaseId, ...figures] = line as UsageLine;
        const name = names.get(databaseId);
        if (name !== undefined) yield [timestampOfUnixMs(minuteUnixMs), name, nodeId, ...figures];
        if (sliceOver()) yield;
      }
    }
  },
};

/** Of the node's files, with the lines that the reader may not see. */
const PAGE_LINES = 4000;

export function* historyPage(
  { usage }: ExecutorState,
  from: HistoryPosition | undefined,
  isVisible: (databaseId: string) => boolean,
): Task<{ lines: UsageLine[]; next?: HistoryPosition }> {
  const batches = usage.history.read(from);
  const lines: UsageLine[] = [];
  try {
    for (let count = 0; ; ) {
      const { done, value } = yield* awaited(batches.next(), 'io');
      if (done) return { lines };
      lines.push(...value.lines.filter(([, databaseId]) => isVisible(databaseId)));
      count += value.lines.length;
      if (count >= PAGE_LINES) return { lines, next: value.next };
    }
  } finally {
    void batches.return(undefined);
  }
}

function* allLines(caller: Caller, nodeId: string, unwritten: RowStream): RowStream {
  let from: HistoryPosition | undefined;
  do {
    const question: Question = { kind: 'history', from };
    const replies = yield* gatherRows(caller, `sys.${usageHistory.name}`, question, [nodeId]);
    yield* rowsOf(replies);
    from = replies[0]?.next;
  } while (from);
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
