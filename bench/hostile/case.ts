// What a case of the `hostile` scenario is, and the means to write one.

import pg from 'pg';
import type { Database } from '../servers/database.ts';

/** Statements to send in turn on one connection, or anything else. The first error from the server is its outcome. */
export type Case = string | readonly string[] | ((database: Database) => Promise<unknown>);

/** Goes before a statement that would not end. */
export const BRIEFLY = 'SET statement_timeout = 400';
export const ENDLESS = 'generate_series(1, 1000000000000)';

export function list(count: number, item: (i: number) => string | number, separator = ', '): string {
  return Array.from({ length: count }, (_, i) => item(i)).join(separator);
}

export function nest(depth: number, core: string, wrap: (inner: string, level: number) => string): string {
  return Array.from({ length: depth }).reduce((inner: string, _, level) => wrap(inner, level), core);
}

export async function send(client: pg.Client, statements: string | readonly string[]): Promise<void> {
  for (const sql of [statements].flat()) {
    await new Promise((resolve, reject) => {
      // With a listener for its rows, the client does not keep them.
      const query = new pg.Query(sql).on('row', () => undefined);
      client.query(query.on('error', reject).on('end', resolve));
    });
  }
}

export async function runCase(hostile: Case, database: Database): Promise<void> {
  await (typeof hostile === 'function' ? hostile(database) : send(await database.connect(), hostile));
}

/** Sends the same from many connections at once. A refusal says more than a timeout, so it is the one reported. */
export function crowd(
  count: number,
  statements: string | readonly string[],
  setUp: readonly string[] = [],
): (database: Database) => Promise<void> {
  return async (database) => {
    await send(await database.connect(), setUp);
    const clients = await Promise.all(Array.from({ length: count }, () => database.connect()));
    const outcomes = await Promise.allSettled(clients.map((client) => send(client, statements)));
    const errors = outcomes.flatMap((outcome) => (outcome.status === 'rejected' ? [outcome.reason] : []));
    if (errors.length > 0) throw errors.find(({ code }) => code !== '57014') ?? errors[0];
  };
}
