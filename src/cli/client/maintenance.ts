// What `stint backup`, `restore` and `check` share.

import type { Client, DatabaseError } from 'pg';
import { SqlState } from '../../base/errors.ts';
import { RESERVED_CONNECTION, SYSTEM_DATABASE, SYSTEM_DATABASE_ALIAS } from '../../catalog/databases.ts';
import { type ConnectionFlags, connect, targetUrl } from './connection.ts';

export type Connector = (database: string) => Promise<Client>;

/** Its connections get into a database that has reached `max_connections`, if their user is an administrator. */
export async function connectorFor(flags: ConnectionFlags, application: string): Promise<Connector> {
  const url = await targetUrl(flags);
  url.searchParams.set('options', `--${RESERVED_CONNECTION}=on`);
  return (database) => connect({ ...flags, url: url.href }, application, database);
}

export async function using<Result>(
  connecting: Promise<Client>,
  use: (client: Client) => Promise<Result>,
): Promise<Result> {
  const client = await connecting;
  try {
    return await use(client);
  } finally {
    await client.end();
  }
}

/** The databases named on the command line, or else the one in the URL. */
export function namedDatabases(names: readonly string[], { url }: ConnectionFlags): string[] {
  if (names.length > 0) return [...new Set(names)];
  const name = url ? decodeURIComponent(new URL(url).pathname.slice(1)) : '';
  return ['', SYSTEM_DATABASE, SYSTEM_DATABASE_ALIAS].includes(name) ? [] : [name];
}

/** For a database that was listed, and has been dropped since. */
export function isGone(error: unknown): boolean {
  return ((error as Error).cause as DatabaseError | undefined)?.code === SqlState.invalidCatalogName;
}

/** All that the user may see, without `system`. */
export async function databaseNames(client: Client): Promise<string[]> {
  const { rows } = await client.query("SELECT name FROM sys.databases WHERE name <> 'system' ORDER BY name");
  return rows.map(({ name }) => name);
}

/** Gives a signal that the first SIGINT or SIGTERM aborts, so that a command can tidy up. The next is fatal. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  const onSignal = (): void => {
    process.off('SIGINT', onSignal).off('SIGTERM', onSignal);
    controller.abort(new Error('interrupted'));
  };
  process.on('SIGINT', onSignal).on('SIGTERM', onSignal);
  return controller.signal;
}
