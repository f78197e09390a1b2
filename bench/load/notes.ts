// The table that the scenarios of parts read, and their large read of it.

import type pg from 'pg';
import { type Database, loadInPieces } from '../servers/database.ts';

export const SCAN = "SELECT k, count(*), sum(id), max(note) FROM t WHERE note LIKE '%a%' GROUP BY k";

export async function loadNotes(database: Database, rows: number): Promise<pg.Client> {
  const client = await database.connect();
  await client.query('CREATE TABLE t (id integer PRIMARY KEY, k integer, note text)');
  const fill = 'INSERT INTO t SELECT n, n % 20, md5(n::text) FROM generate_series($1::int, $2::int) n';
  await loadInPieces(client, fill, rows);
  return client;
}
