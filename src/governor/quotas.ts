// The limits on what a database stores and holds, each with its refusal. A limit of 0 is no limit.

import { SqlError, SqlState } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import { formatBytes } from './quantity.ts';

const REFUSALS = {
  memory_quota: {
    code: SqlState.outOfMemory,
    what: 'memory tables would take',
    remedy: 'Delete rows from memory tables, drop one',
  },
  disk_quota: {
    code: SqlState.diskFull,
    what: 'the database would take',
    remedy: 'Delete rows, drop a table or index',
  },
  temp_quota: {
    code: SqlState.diskFull,
    what: "the database's temporary files would take",
    remedy: 'Sort fewer rows, close cursors sooner',
  },
  work_memory: {
    code: SqlState.outOfMemory,
    what: "the database's running statements would hold",
    remedy: 'Sort, group or join fewer rows, run fewer statements at once',
  },
  max_transaction_size: {
    code: SqlState.programLimitExceeded,
    what: 'the transaction would write',
    remedy: 'Commit in smaller batches',
  },
} as const;

export type ByteQuota = keyof typeof REFUSALS;

export function fits(amount: number, limit: number): boolean {
  return limit === 0 || amount <= limit;
}

export function overQuota(quota: ByteQuota, bytes: number, limitBytes: number): SqlError {
  const { code, what, remedy } = REFUSALS[quota];
  const message = `${quota} of ${formatBytes(limitBytes)} exceeded: ${what} ${formatBytes(bytes)} (${bytes} bytes)`;
  return new SqlError(code, message, { reason: quota, hint: `${remedy}, or ask an administrator to raise ${quota}.` });
}

export function overOpenTransactions(bytes: number, limitBytes: number): SqlError {
  const limit = `${LIMITS.largestTransactions} times max_transaction_size of ${formatBytes(limitBytes)}`;
  const message = `the database's open transactions would hold ${formatBytes(bytes)}, over ${limit}`;
  const hint = 'Run fewer large transactions at once, or commit in smaller batches.';
  return new SqlError(SqlState.programLimitExceeded, message, { reason: 'max_transaction_size', hint });
}

export function overStatementCpu(cpuUs: number, limitMs: number): SqlError {
  const message = `max_statement_cpu of ${limitMs} ms exceeded: the statement has used ${(cpuUs / 1000).toFixed(1)} ms`;
  const hint = 'Make it do less, as with an index or a LIMIT, or ask an administrator to raise max_statement_cpu.';
  return new SqlError(SqlState.queryCanceled, message, { reason: 'max_statement_cpu', hint });
}

export function checkConnections(database: string, open: number, limit: number): void {
  if (fits(open + 1, limit)) return;
  const message = `too many connections for database "${database}": max_connections is ${limit} and ${open} are open`;
  const hint = 'Close a connection, or ask an administrator to raise max_connections.';
  throw new SqlError(SqlState.tooManyConnections, message, { reason: 'max_connections', hint });
}

export function suspended(database: string): SqlError {
  const fields = { reason: 'suspended', hint: 'An administrator can lift this, with the option access.' } as const;
  return new SqlError(SqlState.objectNotInPrerequisiteState, `database "${database}" is suspended`, fields);
}

export function madeReadOnly(database: string, action: string): SqlError {
  const fields = { reason: 'read_only', hint: 'An administrator can lift this, with the option access.' } as const;
  const message = `cannot execute ${action}: database "${database}" is read-only`;
  return new SqlError(SqlState.readOnlySqlTransaction, message, fields);
}
