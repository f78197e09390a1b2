// The views of statement statistics. Executors send tallies, which can be merged where averages and p99s cannot.

import { sliceOver } from '../../base/task.ts';
import { Measure, merge, Sum, spread, type Tally, timeQuantileMs } from '../../monitor/tally.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Database } from '../../tenant/database.ts';
import { type Columns, type Reading, type RowStream, relation, roundMs, type SystemView, type Viewer } from './view.ts';

type Sent = [database: string, sql: string, nodeId: string, countsIo: boolean, tally: Tally];

const IO_MEASURES = {
  logical_reads: Measure.logicalReads,
  physical_reads: Measure.physicalReads,
  page_writes: Measure.pageWrites,
};
/** A decoded tally with its key. */
const MERGED_BYTES = 1024;
const UNITS_PER_MERGE = 20;

const COLUMNS: Columns = {
  database: 'text',
  sql: 'text',
  executions: 'int8',
  failures: 'int8',
  cancellations: 'int8',
  row_count: 'int8',
  time_min_ms: 'float8',
  time_max_ms: 'float8',
  time_avg_ms: 'float8',
  time_p99_ms: 'float8',
  cpu_min_us: 'int8',
  cpu_max_us: 'int8',
  cpu_avg_us: 'float8',
  ...Object.fromEntries(
    Object.keys(IO_MEASURES).flatMap((name) => [
      [`${name}_min`, 'int8'],
      [`${name}_max`, 'int8'],
      [`${name}_avg`, 'float8'],
    ]),
  ),
  wait_cpu_ms: 'float8',
  wait_lock_ms: 'float8',
  wait_lag_ms: 'float8',
};

export const nodeQueryStats: SystemView = {
  ...relation('node_query_stats', { ...COLUMNS, node_id: 'text' }),
  ofDatabase: tallies,
  *assemble(_: Reading, sent: RowStream): RowStream {
    for (const row of sent) yield Array.isArray(row) ? [...statisticsRow(row as Sent), row[2]] : row;
  },
};

export const queryStats: SystemView = {
  ...relation('query_stats', COLUMNS),
  ofDatabase: tallies,
  *assemble({ memory }: Reading, sent: RowStream): RowStream {
    const merged = new Map<string, Sent>();
    try {
      for (const row of sent) {
        if (Array.isArray(row)) {
          const [database, sql, , , tally] = row as Sent;
          const key = `${database}\0${sql}`;
          const known = merged.get(key);
          if (known) merge(known[4], tally);
          else memory.reserve(MERGED_BYTES);
          merged.set(key, known ?? (row as Sent));
        }
        if (sliceOver(UNITS_PER_MERGE)) yield;
      }
      for (const row of merged.values()) yield statisticsRow(row);
    } finally {
      memory.release(merged.size * MERGED_BYTES);
    }
  },
};

function* tallies({ name, statistics, options, node, scheduler }: Database, viewer: Viewer): RowStream {
  for (const [sql, tally] of statistics.read(scheduler.clock.nowMs(), viewer.isAdministrator)) {
    yield [name, sql, node.id, options.io_statistics !== 0, tally] satisfies Sent;
  }
}

function statisticsRow([database, sql, , countsIo, tally]: Sent): Row {
  const executions = tally[Sum.executions];
  const ioExecutions = countsIo ? tally[Sum.ioExecutions] : 0;
  const counts = [executions, tally[Sum.failures], tally[Sum.cancellations], tally[Sum.rows]];
  const times = [...spread(tally, Measure.timeMs, executions), timeQuantileMs(tally, 0.99)].map(roundMs);
  const cpu = spread(tally, Measure.cpuUs, executions).map(Math.round);
  const io = Object.values(IO_MEASURES).flatMap((measure): Row => {
    return ioExecutions > 0 ? spread(tally, measure, ioExecutions) : [null, null, null];
  });
  const waits = [tally[Sum.waitCpuMs], tally[Sum.waitLockMs], tally[Sum.waitLagMs]].map(roundMs);
  return [database, sql, ...counts, ...times, ...cpu, ...io, ...waits];
}
