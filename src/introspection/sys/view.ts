// The shape of a view in `sys`.

import type { MemoryBudget } from '../../base/memory.ts';
import type { Pause } from '../../base/task.ts';
import type { DatabaseRecord } from '../../catalog/databases.ts';
import type { SystemRead } from '../../executor/frame.ts';
import type { Scheduler } from '../../governor/scheduler.ts';
import type { EventLog } from '../../monitor/events.ts';
import type { PartHost } from '../../parts/host.ts';
import type { SystemRelation } from '../../sql/plan/plan.ts';
import { timestampOfUnixMs } from '../../sql/types/datetime/timestamp.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Backend } from '../../tenant/backend.ts';
import type { Caller } from '../../tenant/caller.ts';
import type { Database } from '../../tenant/database.ts';
import type { Login } from '../../tenant/login.ts';
import type { NodeShare } from '../../tenant/node.ts';
import type { PeerReply } from '../../tenant/peers.ts';
import type { Summary } from '../../tenant/summary.ts';
import type { UsageRecorder } from '../../tenant/usage.ts';

export const SYSTEM_SCHEMA = 'sys';

/** Rows one at a time, with pauses. */
export type RowStream = Iterable<Row | Pause>;

/** What the views show of one executor. */
export interface ExecutorState {
  readonly node: NodeShare;
  readonly index: number;
  readonly scheduler: Scheduler;
  readonly databases: ReadonlyMap<string, Database>;
  readonly events: EventLog;
  readonly usage: UsageRecorder;
  readonly parts: Pick<PartHost, 'workers'>;
}

export interface Reading extends Pick<SystemRead, 'testOf'> {
  readonly caller: Caller;
  readonly memory: MemoryBudget;
  readonly replies: readonly PeerReply[];
  /** The columns that the statement uses. The others may be left wrong. */
  readonly positions: readonly number[];
}

/** Who reads a view, as the answering node has judged. */
export interface Viewer {
  /** Only an administrator sees the sessions and statements of administrators. */
  readonly isAdministrator: boolean;
  sees(databaseId: string | undefined): boolean;
  /** In a database that it does not see as a whole, it still sees these sessions. */
  isOwn(login: Login): boolean;
}

export function visibleBackends({ backends, record }: Database, { isAdministrator, sees, isOwn }: Viewer): Backend[] {
  const seesAll = sees(record.id);
  return [...backends].filter(({ login }) => (isAdministrator || !login.isAdministrator) && (seesAll || isOwn(login)));
}

/** What executors send is JSON, so it holds only strings, finite numbers, booleans, nulls and arrays of those. */
export interface SystemView extends SystemRelation {
  /** Runs on the executor of each open database that the reader may see. */
  ofDatabase?(database: Database, viewer: Viewer, executor: ExecutorState): RowStream;
  /** Runs for each other database that the reader may see, on the nodes that hold its files. */
  ofClosed?(record: DatabaseRecord, summary: Summary, nodeId: string, directory: string): RowStream;
  /** Whether one copy of a database gives its rows, rather than each. */
  readonly oncePerDatabase?: boolean;
  /** Whether `ofDatabase` gives rows only for `visibleBackends`. */
  readonly isBySession?: boolean;
  /** Runs on every executor. */
  ofExecutor?(executor: ExecutorState, viewer: Viewer): RowStream;
  /** Runs on the reader's executor, and makes the rows from what the others sent. By default those are the rows. */
  assemble?(reading: Reading, sent: RowStream): RowStream;
}

export type Columns = Record<string, 'text' | 'bool' | 'int4' | 'int8' | 'float8' | 'date' | 'timestamptz'>;

export function relation(name: string, columns: Columns): SystemRelation {
  const fields = Object.entries(columns).map(([column, type]) => ({ name: column, type: Types[type] }));
  return { schema: SYSTEM_SCHEMA, name, fields };
}

export function timestampOfClockMs(clockMs: number): number {
  return timestampOfUnixMs(Date.now() - (performance.now() - clockMs));
}

/** Nobody needs a time to less than a microsecond. */
export function roundMs(timeMs: number): number {
  return Math.round(timeMs * 1000) / 1000;
}
