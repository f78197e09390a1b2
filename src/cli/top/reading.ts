// What `stint top` asks of the system views.

import type { Client, QueryResult } from 'pg';

/** A database on one node. Its CPU and counts grow until that node restarts. */
export interface Usage {
  readonly database: string;
  readonly node_id: string;
  readonly state: string;
  readonly cpu_us: number;
  readonly transactions: number;
  readonly rejected: number;
  readonly debt_us: number;
  readonly queued: number;
  readonly sessions: number;
  readonly cpu_rate: number;
  readonly memory_pages: number;
  readonly disk_pages: number;
}

export interface RunningQuery {
  readonly query_id: string;
  readonly database: string;
  readonly state: string;
  readonly duration_ms: number;
  readonly cpu_us: number;
  readonly sql: string;
}

export interface Reading {
  readonly atMs: number;
  readonly usage: readonly Usage[];
  /** Those that have used most CPU first. */
  readonly queries: readonly RunningQuery[];
}

const SQL = `
  SELECT u.database, u.node_id, u.state, u.cpu_us::float8, u.transactions::float8, u.rejected::float8,
    u.cpu_debt_us::float8 AS debt_us, u.queued, u.sessions, d.cpu_rate::float8, u.memory_pages::float8,
    u.disk_pages::float8
  FROM sys.database_usage u JOIN sys.databases d ON d.name = u.database WHERE d.name <> 'system';
  SELECT query_id, database, state || coalesce(': ' || waiting_for, '') AS state, duration_ms::float8, cpu_us::float8,
    left(sql, 400) AS sql
  FROM sys.queries WHERE session_id <> pg_backend_pid() ORDER BY cpu_us DESC LIMIT 1000`;

export async function read(client: Client): Promise<Reading> {
  const [usage, queries] = (await client.query(SQL)) as unknown as QueryResult[];
  return { atMs: performance.now(), usage: usage.rows, queries: queries.rows };
}
