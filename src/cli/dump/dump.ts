// One database, at one snapshot, as SQL that both Stint and PostgreSQL load.

import type { Client } from 'pg';
import { quoteLiteral } from '../../sql/schema/identifiers.ts';
import { definitionsOf } from './definitions.ts';
import { type DumpedObjects, readObjects } from './read-objects.ts';

/** A dump that lacks it was cut short. */
export const LAST_LINE = '-- End of dump.\n';

/** For reading and for loading. */
const SETTINGS = `SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SET statement_timeout = 0;
SET TimeZone = 'UTC';
SET DateStyle = ISO;
SET IntervalStyle = postgres;
SET bytea_output = hex;
SET extra_float_digits = 3;
SET search_path = '';
SET check_function_bodies = off;
SET row_security = off;
SET default_table_access_method = heap;
`;

/** Each COPY loads as one transaction, and these keep it well within the default `max_transaction_size`. */
const ROWS_PER_COPY = 50_000;
const BYTES_PER_COPY = 8 * 1024 * 1024;
const NEWLINE = 0x0a;
const END_OF_COPY = '\\.\n\n';

function* terminated(statements: Iterable<string>): Iterable<string> {
  for (const statement of statements) yield `${statement};\n\n`;
}

/** In COPY's text format a newline byte always ends a row. */
async function* asCopies(header: string, chunks: AsyncIterable<Buffer>): AsyncIterable<string | Buffer> {
  let rows = 0;
  let bytes = 0;
  for await (const chunk of chunks) {
    for (let start = 0, end = 0; start < chunk.length; start = end) {
      if (bytes === 0) yield header;
      let isFull = false;
      while (end < chunk.length && !isFull) {
        end = chunk.indexOf(NEWLINE, end) + 1 || chunk.length;
        isFull = chunk[end - 1] === NEWLINE && (++rows >= ROWS_PER_COPY || bytes + end - start >= BYTES_PER_COPY);
      }
      yield chunk.subarray(start, end);
      if (isFull) yield END_OF_COPY;
      [rows, bytes] = isFull ? [0, 0] : [rows, bytes + end - start];
    }
  }
  if (bytes > 0) yield END_OF_COPY;
}

/** A partition's rows are loaded through its root, since the two servers hash some types differently. */
async function* tableRows(client: Client, { relations, columns }: DumpedObjects): AsyncIterable<string | Buffer> {
  const { to: copyTo } = await import('pg-copy-streams');
  const parents = new Map(relations.map(({ name, parent }) => [name, parent]));
  const rootOf = (name: string, parent = parents.get(name)): string => (parent ? rootOf(parent) : name);
  for (const { name } of relations.filter(({ kind }) => kind === 'r')) {
    const stored = (columns.get(name) ?? []).filter(({ isGenerated }) => !isGenerated);
    const list = stored.length > 0 ? ` (${stored.map((column) => column.name).join(', ')})` : '';
    const rows = client.query(copyTo(`COPY ${name}${list} TO STDOUT`));
    yield* asCopies(`COPY ${rootOf(name)}${list} FROM stdin;\n`, rows);
  }
}

/** Positions are outside snapshots. Read soon after one is taken, each is at or past every value in its rows. */
async function readPositions(client: Client, { sequences }: DumpedObjects): Promise<string[]> {
  const statements: string[] = [];
  for (const { name } of sequences) {
    const [position] = (await client.query(`SELECT last_value::text, is_called FROM ${name}`)).rows;
    statements.push(`SELECT setval(${quoteLiteral(name)}, ${position.last_value}, ${position.is_called})`);
  }
  return statements;
}

/** It changes the client's settings. If it fails or is abandoned, the client is fit only to be ended. */
export async function* dumpDatabase(client: Client): AsyncGenerator<string | Buffer> {
  await client.query(SETTINGS);
  await client.query('BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY');
  const catalog = await readObjects(client);
  const positions = await readPositions(client, catalog);
  const { beforeRows, afterRows } = definitionsOf(catalog);
  yield `-- A dump of a Stint database. Load it into an empty one: psql -v ON_ERROR_STOP=1 -f FILE\n\n${SETTINGS}\n`;
  yield* terminated(beforeRows);
  yield* tableRows(client, catalog);
  yield* terminated(positions);
  await client.query('COMMIT');
  yield* terminated(afterRows);
  yield LAST_LINE;
}
