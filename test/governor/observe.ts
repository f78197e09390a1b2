import type pg from 'pg';
import { expect, vi } from 'vitest';

export type Found = Record<string, string>;

export const ENDLESS = 'SELECT count(*) FROM generate_series(1, 2000000000) a, generate_series(1, 1000) b';

/** The first row of a query, once it has one. */
export function eventually(client: pg.Client, sql: string): Promise<Found> {
  const look = async (): Promise<Found> => {
    const { rows } = await client.query(sql);
    expect(rows, sql).not.toHaveLength(0);
    return rows[0];
  };
  return vi.waitFor(look, { timeout: 60_000, interval: 10 });
}

/** Starts a statement that is going to fail, and gives its error. */
export function failure(client: pg.Client, sql: string): Promise<pg.DatabaseError> {
  return client.query(sql).then(
    () => expect.unreachable(`${sql} succeeded`),
    (error) => error,
  );
}
