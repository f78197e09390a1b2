import { SqlState, type SqlStateCode } from './sqlstate.ts';

export { SqlState, type SqlStateCode };

/** Why Stint itself, rather than the rules of SQL, refused or ended a statement. */
export type RefusalReason =
  | 'cpu_debt'
  | 'io_rate'
  | 'memory_quota'
  | 'work_memory'
  | 'disk_quota'
  | 'temp_quota'
  | 'max_connections'
  | 'replication_lag'
  | 'failed_logins'
  | 'max_transaction_size'
  | 'MANDATORY_PARTITION_CONSTRAINT'
  | 'DISALLOW_CROSS_JOIN'
  | 'LIMITED_SORT'
  | 'MANDATORY_WRITE_FILTER'
  | 'max_statement_cpu'
  | 'read_only'
  | 'suspended'
  | 'monthly_cpu'
  | 'monthly_egress'
  | 'no_primary'
  | 'min_copies'
  | 'commit_unknown'
  | 'killed'
  | 'statement_timeout';

export interface ErrorFields {
  detail?: string;
  hint?: string;
  reason?: RefusalReason;
  retryAfterMs?: number;
  /** The parser's byte offset into the statement. The session turns it into `position`. */
  location?: number;
  /** One-based, in characters, into the text that the client sent. */
  position?: number;
  /** The statement of a routine that failed, and the place in it. */
  internalQuery?: string;
  internalPosition?: number;
  where?: string;
  schema?: string;
  table?: string;
  column?: string;
  dataType?: string;
  constraint?: string;
  routine?: string;
  /** Over HTTP: the place, among the request's statements and from 1, of the last COMMIT that succeeded. */
  lastCommit?: number;
}

/** An error or notice as plain data, which is how it crosses threads. */
export interface ErrorData extends ErrorFields {
  code: SqlStateCode;
  message: string;
}

export interface Notice extends ErrorData {
  severity: 'DEBUG' | 'LOG' | 'INFO' | 'NOTICE' | 'WARNING';
}

/** The one error that users see. Anything else that is thrown is a bug. */
export class SqlError extends Error {
  override readonly name = 'SqlError';

  constructor(
    readonly code: SqlStateCode,
    message: string,
    readonly fields: ErrorFields = {},
  ) {
    // Nobody reads the stack of an error that users see, and a routine may raise one in every turn of a loop.
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    super(message);
    Error.stackTraceLimit = stackTraceLimit;
  }

  static fromData({ code, message, ...fields }: ErrorData): SqlError {
    return new SqlError(code, message, fields);
  }

  /** Anything but a SqlError becomes XX000, keeping the original as its cause for the log. */
  static from(error: unknown): SqlError {
    if (error instanceof SqlError) return error;
    const text = error instanceof Error ? error.message : String(error);
    return Object.assign(new SqlError(SqlState.internalError, `internal error: ${text}`), { cause: error });
  }

  toData(): ErrorData {
    return { code: this.code, message: this.message, ...this.fields };
  }
}

/** Valid PostgreSQL that Stint lacks. */
export function unsupported(feature: string, location?: number): SqlError {
  return new SqlError(SqlState.featureNotSupported, `Stint does not support ${feature}`, { location });
}

/** Stays on in production: a broken invariant must stop the statement, not corrupt data. */
export function invariant(condition: unknown, claim: string): asserts condition {
  if (!condition) throw new Error(`invariant broken: ${claim}`);
}
