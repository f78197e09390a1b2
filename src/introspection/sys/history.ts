// The view of past usage. It streams from each node's files, followed by the minute that its executors have yet to write.

import { LIMITS } from '../../base/limits.ts';
import { awaited, sliceOver, type Task } from '../../base/task.ts';
import { type HistoryFilter, type HistoryPosition, MINUTE_MS, type UsageLine } from '../../monitor/history.ts';
import { DAY_MS } from '../../monitor/ledger.ts';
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
  *assemble({ caller, replies, testOf }: Reading): RowStream {
    const isWanted = testOf?.('database');
    const names = new Map<string, string>();
    for (const { id, name } of yield* visibleDatabases(caller)) {
      if (isWanted?.(name) !== false) names.set(id, name);
      if (sliceOver()) yield;
    }
    const databaseIds = names.size <= MOST_LISTED ? [...names.keys()] : undefined;
    const filter = { ...(yield* wantedMinutes(testOf?.('minute'))), databaseIds };
    for (const nodeId of new Set(replies.map((reply) => reply.nodeId))) {
      const unwritten = rowsOf(replies.filter((reply) => reply.nodeId === nodeId));
      for (const line of mergeMinutes(allLines(caller, nodeId, filter, unwritten))) {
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
/** Each page's question carries the list of databases. */
const MOST_LISTED = 200;

/** Tries each minute that may still be kept. A side stays open if the condition accepts the last minute on it. */
function* wantedMinutes(isWanted: ((minute: number) => boolean) | undefined): Task<HistoryFilter> {
  if (!isWanted) return {};
  const lastMs = Date.now() - (Date.now() % MINUTE_MS) + MINUTE_MS;
  const firstMs = lastMs - (LIMITS.usageHistoryDays + 1) * DAY_MS;
  let [fromMs, toMs]: (number | undefined)[] = [];
  for (let unixMs = firstMs; unixMs <= lastMs; unixMs += MINUTE_MS) {
    if (isWanted(timestampOfUnixMs(unixMs))) [fromMs, toMs] = [fromMs ?? unixMs, unixMs];
    if (sliceOver()) yield;
  }
  return { fromMs: fromMs === firstMs ? undefined : fromMs, toMs: toMs === lastMs ? undefined : toMs };
}

export function* historyPage(
  { usage }: ExecutorState,
  { from, filter }: Question & { kind: 'history' },
  isVisible: (databaseId: string) => boolean,
): Task<{ lines: UsageLine[]; next?: HistoryPosition }> {
  const batches = usage.history.read(from, filter);
  const lines: UsageLine[] = [];
  try {
    for (let count = 0; ; ) {
      const { done, value } = yield* awaited(batches.next(), 'io');
      if (done) return { lines };
      lines.push(...value.lines.filter(([, databaseId]) => isVisible(databaseId)));
      count += value.passed;
      if (count >= PAGE_LINES) return { lines, next: value.next };
    }
  } finally {
    void batches.return(undefined);
  }
}

function* allLines(caller: Caller, nodeId: string, filter: HistoryFilter, unwritten: RowStream): RowStream {
  let from: HistoryPosition | undefined;
  do {
    const question: Question = { kind: 'history', from, filter };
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
