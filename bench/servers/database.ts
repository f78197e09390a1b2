// Every scenario works in databases of its own, so it never touches what a given server already holds.

import { randomBytes } from 'node:crypto';
import pg from 'pg';
import type { QuantityName } from '../../src/governor/options.ts';
import type { Server } from './server.ts';

export async function connect(url: string, applicationName = 'stint bench'): Promise<pg.Client> {
  const client = new pg.Client({ connectionString: url, application_name: applicationName });
  // A lost connection also fails the query in flight, which reports it.
  client.on('error', () => undefined);
  await client.connect();
  return client;
}

export class Database {
  readonly url: string;
  private readonly clients: pg.Client[] = [];

  /** `admin` is connected to the administrator's own database, where nothing is throttled or billed to this one. */
  constructor(
    readonly server: Server,
    readonly admin: pg.Client,
    readonly name = `bench_${randomBytes(6).toString('hex')}`,
  ) {
    this.url = Object.assign(new URL(server.url), { pathname: `/${this.name}` }).href;
  }

  /** It is closed before the database is dropped. */
  async connect(applicationName?: string): Promise<pg.Client> {
    const client = await connect(this.url, applicationName);
    this.clients.push(client);
    return client;
  }

  /** Only Stint has these. */
  async setOption(name: QuantityName, value: number): Promise<void> {
    await this.admin.query(`ALTER DATABASE ${this.name} SET ${name} = ${value}`);
  }

  /** On one node, or on all. */
  async billUs(nodeId?: string): Promise<number> {
    const sql = 'SELECT sum(cpu_us) AS bill FROM sys.database_usage WHERE database = $1 AND node_id LIKE $2';
    return Number((await this.admin.query(sql, [this.name, nodeId ?? '%'])).rows[0].bill);
  }

  async longestSliceMs(): Promise<number> {
    const sql = 'SELECT max(longest_slice_us) AS longest FROM sys.database_usage WHERE database = $1';
    return Number((await this.admin.query(sql, [this.name])).rows[0].longest) / 1000;
  }

  async drop(): Promise<void> {
    await Promise.all(this.clients.map((client) => client.end()));
    await this.admin.query(`DROP DATABASE IF EXISTS ${this.name} WITH (FORCE)`);
    // PostgreSQL has no such statement, and a database without history leaves nothing to purge.
    await this.admin.query(`PURGE DATABASE ${this.name}`).catch(() => undefined);
  }
}

export async function withDatabase<Result>(
  server: Server,
  use: (database: Database) => Promise<Result>,
): Promise<Result> {
  const admin = await connect(server.url);
  const database = new Database(server, admin);
  try {
    await admin.query(`CREATE DATABASE ${database.name}`);
    return await use(database);
  } finally {
    await database.drop().finally(() => admin.end());
  }
}

/** Runs `sql` with `$1` and `$2` set to the ends of each piece of 1 to `count`, so that no transaction is large. */
export async function loadInPieces(client: pg.Client, sql: string, count: number): Promise<void> {
  const pieceRows = 50_000;
  for (let first = 1; first <= count; first += pieceRows) {
    await client.query(sql, [first, Math.min(first + pieceRows - 1, count)]);
  }
}

export async function versionOf(database: Database): Promise<string> {
  return (await database.admin.query('SELECT version()')).rows[0].version;
}
