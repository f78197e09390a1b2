// What the monitoring functions see of a frame's database.

import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { resetUsage } from '../../executor/schema/usage.ts';
import type { MonitorAccess } from '../../sql/functions/monitoring.ts';
import { timestampOfUnixMs } from '../../sql/types/datetime/timestamp.ts';
import { blockersOf } from './pg-stat-activity.ts';
import type { CatalogFrame } from './reader.ts';

export class Monitor implements MonitorAccess {
  constructor(private readonly frame: CatalogFrame) {}

  get nodeStartUs(): number {
    return timestampOfUnixMs(this.frame.backend.database.node.startedAtUnixMs);
  }

  get logPosition(): number {
    return this.frame.backend.database.store?.log.published ?? 0;
  }

  blockersOf(sessionId: number): Task<readonly number[]> {
    return blockersOf(this.frame, sessionId);
  }

  resetStatements(): void {
    this.requireOwner('pg_stat_statements_reset');
    this.frame.backend.database.statistics.reset();
  }

  *resetTables(): Task {
    this.requireOwner('pg_stat_reset');
    const { totals } = this.frame.backend.database;
    Object.assign(totals, { sinceUnixMs: Date.now(), commits: 0, rollbacks: 0, deadlocks: 0, sessions: 0 });
    for (const object of this.frame.schema.objects.values()) {
      if ('storage' in object && object.storage) resetUsage(object.storage);
      if (sliceOver(2)) yield;
    }
  }

  private requireOwner(name: string): void {
    const { ownsDatabase, isSuperuser } = this.frame.actor;
    if (!ownsDatabase && !isSuperuser)
      throw new SqlError(SqlState.insufficientPrivilege, `permission denied for function ${name}`);
  }
}
