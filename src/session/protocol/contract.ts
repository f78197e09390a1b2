// A session, as the wire protocol and HTTP both drive it. `openSession` in session.ts makes one.
// 1. Its Tasks run only inside a task given to `run`, and one such task runs at a time.
// 2. A Task that fails throws a SqlError, with the transaction already rolled back or marked failed.
//    The door reports the error; the session stays usable.
// 3. A cancellation is thrown only inside the session's own Tasks, which includes the Client's Tasks that they call.

import type { Notice, SqlError } from '../../base/errors.ts';
import type { Pause, Task } from '../../base/task.ts';
import type { CopyClient } from '../../commands/copy/client.ts';
import type { ResultColumn } from '../../sql/plan/statement.ts';
import type { FormatContext, Row, Type } from '../../sql/types/type.ts';
import type { Notification } from '../../tenant/notifications.ts';

/** What `SET STATISTICS ON` tells of one statement. The IO counts are null while `io_statistics` is off. */
export interface StatementStatistics {
  readonly timeMs: number;
  readonly cpuUs: number;
  readonly waitCpuMs: number;
  readonly waitLockMs: number;
  readonly waitLagMs: number;
  readonly logicalReads: number | null;
  readonly physicalReads: number | null;
  readonly pageWrites: number | null;
}

export interface Completion {
  /** The command tag without its counts: `INSERT`, `CREATE TABLE`. */
  readonly command: string;
  /** Only where PostgreSQL's tag has a count. */
  readonly rowCount: number | undefined;
  /** The query id is the node's id, `_`, and this number. */
  readonly queryNumber: number;
  /** Only under `SET STATISTICS ON`. The wire sends `statisticsNotice(statistics)` before the tag. */
  readonly statistics: StatementStatistics | undefined;
}

/** The wire's format codes: none for all text, one for every column, or one each. 0 is text and 1 is binary. */
export type ResultFormats = readonly number[];

/** The columns of a result. A plan keeps one `columns` array for all its runs, so encodings can be cached by it. */
export interface ResultShape {
  readonly columns: readonly ResultColumn[];
  readonly formats: ResultFormats;
}

/** The door's side of a session. */
export interface Client extends CopyClient {
  /** Whether the session ends with its first request. */
  readonly isOneRequest?: boolean;
  /** The start of the request that is about to run, which may hold more than its SQL. */
  peek?(length: number): string;
  /** Comes before the rows of each statement of `query` that has a result, even an empty one. Never from `execute`. */
  describe(shape: ResultShape): void;
  /**
   * Takes a batch, never empty. A row may be longer than `shape.columns`; the rest is not for the client.
   * It calls `sliceOver` as it encodes, and waits (reason `client`) while the client is slow.
   */
  rows(rows: readonly Row[], shape: ResultShape): Task;
  /** A statement ended well. One that ends an implicit transaction of `query` has been committed by now. */
  complete(completion: Completion): void;
  /** The text held no statement. */
  empty(): void;
  notice(notice: Notice): void;
  /** Sends what has been said so far, and waits while the client is slow. Absent where notices come only at the end. */
  flush?(): Task;
  /** ParameterStatus: called by `query` and `sync`, even failing ones, for each reported setting that changed. */
  parameterChanged(name: string, value: string): void;

  /** There are notifications, to be read once `hasNotifications`. Absent where the door has no way to send them. */
  notified?(): void;

  /** The session was ended from within: by a timeout, pg_terminate_backend or DROP DATABASE. Send FATAL and hang up. */
  terminated(error: SqlError): void;
}

export interface StatementDescription {
  readonly parameterTypes: readonly Type[];
  /** Absent where there is no result. */
  readonly columns: readonly ResultColumn[] | undefined;
}

/** A string is the text form and a Buffer the binary one, which is read before `bind` returns. */
export type ParameterInput = string | Buffer | null;

export type TransactionStatus = 'idle' | 'active' | 'failed';

export interface Session {
  readonly id: number;
  /** For ReadyForQuery. */
  readonly status: TransactionStatus;
  /** For `Type.format`. */
  readonly format: FormatContext;
  /** Every reported setting, for the ParameterStatus messages that follow login. */
  reportedParameters(): Iterable<readonly [name: string, value: string]>;

  /** Changes a setting as SET does, without a statement. */
  setParameter(name: string, value: string): void;

  /**
   * Schedules the door's task, charged to the session's database: typically "decode and answer every message that
   * has arrived, then write". The task handles its own errors. `done` is called once it has ended, however it did.
   */
  run(task: Task, done: () => void): void;

  /** The simple protocol. Several statements are one implicit transaction, and a syntax error anywhere runs none. */
  query(sql: string): Task;

  /** The empty name is the unnamed statement or portal. An oid of 0 leaves that parameter's type to be inferred. */
  prepare(name: string, sql: string, parameterOids: readonly number[]): Task;
  describeStatement(name: string): Task<StatementDescription>;
  bind(portal: string, statement: string, parameters: readonly ParameterInput[], formats: ResultFormats): Task;
  /** Undefined where there is no result. */
  describePortal(name: string): ResultShape | undefined;
  /** A `maxRows` of 0 is no limit. True if the portal is suspended; otherwise `complete` or `empty` was called. */
  execute(portal: string, maxRows: number): Task<boolean>;
  closeStatement(name: string): void;
  closePortal(name: string): void;
  /** Commits the implicit transaction, if there is one. It can fail, as a commit can. */
  sync(): Task;
  /** For an error of the door's own, such as a malformed Bind: aborts the transaction as a failed statement does. */
  fail(): void;

  /** Never true within a transaction. */
  readonly hasNotifications: boolean;
  /** To be read to the end, inside a task. */
  notifications(): Iterable<Notification | Pause>;

  /** Between tasks: whether `pack` could give all that the session is. */
  readonly isPortable: boolean;
  /** For `unpack` on a new session of the same login, on another executor. */
  pack(): Uint8Array;
  unpack(packed: Uint8Array): void;

  /** Ends the running statement with 57014. Does nothing if none is running, or if it is committing. */
  cancel(): void;
  /** Cancels what runs, closes, and calls `Client.terminated`. */
  terminate(error: SqlError): void;
  /** The client has gone: cancels what runs, rolls back and frees everything. May be called at any time, and again. */
  close(): void;
}

export function statisticsNotice(statistics: StatementStatistics): Notice {
  const { timeMs, cpuUs, waitCpuMs, waitLockMs, waitLagMs, logicalReads, physicalReads, pageWrites } = statistics;
  const waits = `wait_cpu_ms=${waitCpuMs} wait_lock_ms=${waitLockMs} wait_lag_ms=${waitLagMs}`;
  const io =
    logicalReads === null
      ? ''
      : ` logical_reads=${logicalReads} physical_reads=${physicalReads} page_writes=${pageWrites}`;
  return { severity: 'NOTICE', code: '00000', message: `statistics: time_ms=${timeMs} cpu_us=${cpuUs} ${waits}${io}` };
}
