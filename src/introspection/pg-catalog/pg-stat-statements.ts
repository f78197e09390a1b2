// pg_stat_statements: the figures of sys.query_stats for the reader's own database, under PostgreSQL's names.

import { createHash } from 'node:crypto';
import { sliceOver } from '../../base/task.ts';
import { Measure, Sum, spread } from '../../monitor/tally.ts';
import { narrow } from '../../sql/types/int8.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, derivedOid, type Entries } from './relation.ts';

/** Planning and the disk are not timed apart, and nothing is compiled. */
const UNTRACKED = Object.fromEntries(
  `plans total_plan_time min_plan_time max_plan_time mean_plan_time stddev_plan_time local_blks_hit local_blks_read
   local_blks_dirtied local_blks_written shared_blks_written shared_blk_read_time shared_blk_write_time local_blk_read_time
   local_blk_write_time temp_blk_read_time temp_blk_write_time`
    .split(/\s+/)
    .map((name) => [name, 0]),
);

function* statements({ frame, ownerOid }: CatalogReader): Entries {
  const { database, login } = frame.backend;
  const showsText = frame.actor.ownsDatabase || frame.actor.isSuperuser;
  for (const [form, tally] of database.statistics.read(
    database.scheduler.clock.nowMs(),
    login.isAdministrator && !frame.confinement,
  )) {
    const calls = tally[Sum.executions];
    const [min_exec_time, max_exec_time, mean_exec_time] = spread(tally, Measure.timeMs, calls);
    const fetched = tally[Measure.physicalReads];
    const pages = {
      shared_blks_hit: Math.max(0, tally[Measure.logicalReads] - fetched),
      shared_blks_read: fetched,
      shared_blks_dirtied: tally[Measure.pageWrites],
    };
    yield {
      ...UNTRACKED,
      ...(tally[Sum.ioExecutions] > 0 && pages),
      ...{ userid: ownerOid, dbid: derivedOid(database.record.id), toplevel: true, calls, rows: tally[Sum.rows] },
      ...{ total_exec_time: tally[Measure.timeMs], min_exec_time, max_exec_time, mean_exec_time },
      queryid: () => (showsText ? narrow(createHash('sha256').update(form).digest().readBigInt64BE()) : null),
      query: showsText ? form : '<insufficient privilege>',
    };
    if (sliceOver(100)) yield;
  }
}

export const pgStatStatements = catalogRelation(
  12_900,
  'pg_stat_statements',
  `userid oid, dbid, toplevel bool, queryid int8, query text, plans int8, total_plan_time float8, min_plan_time,
   max_plan_time, mean_plan_time, stddev_plan_time, calls int8, total_exec_time float8, min_exec_time, max_exec_time,
   mean_exec_time, stddev_exec_time, rows int8, shared_blks_hit, shared_blks_read, shared_blks_dirtied,
   shared_blks_written, local_blks_hit, local_blks_read, local_blks_dirtied, local_blks_written, temp_blks_read,
   temp_blks_written, shared_blk_read_time float8, shared_blk_write_time, local_blk_read_time, local_blk_write_time,
   temp_blk_read_time, temp_blk_write_time`,
  statements,
);
