// How long it takes to describe one table among many, against PostgreSQL.

import type pg from 'pg';
import { type Figures, median, progress, type Report, ratio } from '../figures/report.ts';
import { type Database, versionOf } from '../servers/database.ts';
import { type Targets, withPair } from '../servers/target.ts';

interface DescribeSettings extends Targets {
  readonly tables: readonly number[];
  readonly rounds: number;
}

const TABLES_PER_REQUEST = 100;
const WARM_UP_ROUNDS = 20;

/** The kinds of query by which tools describe a table. Each is sent as text, with the table's name in it. */
const WAYS: Record<string, (table: string) => readonly string[]> = {
  by_pattern: (table) => [
    `SELECT c.oid, nspname, relname FROM pg_class c LEFT JOIN pg_namespace n ON n.oid = relnamespace
     WHERE relname ~ '^(${table})$' AND pg_table_is_visible(c.oid) ORDER BY 2, 3`,
    `SELECT attname, format_type(atttypid, atttypmod),
       (SELECT pg_get_expr(adbin, adrelid, true) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum),
       (SELECT collname FROM pg_collation o, pg_type t WHERE o.oid = attcollation AND t.oid = atttypid)
     FROM pg_attribute WHERE attrelid = '${table}'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
    `SELECT i.relname, pg_get_indexdef(indexrelid, 0, true), pg_get_constraintdef(k.oid, true)
     FROM pg_class t, pg_class i, pg_index LEFT JOIN pg_constraint k ON conrelid = indrelid AND conindid = indexrelid
     WHERE t.oid = '${table}'::regclass AND t.oid = indrelid AND indexrelid = i.oid ORDER BY 1`,
    `SELECT conname, conrelid::regclass, pg_get_constraintdef(oid, true) FROM pg_constraint
     WHERE confrelid IN (SELECT pg_partition_ancestors('${table}') UNION ALL VALUES ('${table}'::regclass)) ORDER BY 1`,
  ],
  by_joins: (table) => [
    `SELECT attname, typname, pg_get_expr(adbin, adrelid), col_description(attrelid, attnum), description
     FROM pg_namespace n JOIN pg_class c ON relnamespace = n.oid JOIN pg_attribute ON attrelid = c.oid
       JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
       LEFT JOIN pg_description ON objoid = c.oid AND objsubid = attnum
     WHERE nspname = current_schema() AND relname = '${table}' AND attnum > 0 ORDER BY attnum`,
    `SELECT conname, p.relname, array(SELECT attname FROM unnest(conkey) k JOIN pg_attribute ON attnum = k AND attrelid = conrelid)
     FROM pg_constraint JOIN pg_class c ON c.oid = conrelid LEFT JOIN pg_class p ON p.oid = confrelid
     WHERE c.relname = '${table}' AND pg_table_is_visible(c.oid) ORDER BY 1`,
    `SELECT s.relname FROM pg_class s, pg_depend, pg_attribute
     WHERE s.oid = objid AND s.relkind = 'S' AND attrelid = refobjid AND attnum = refobjsubid AND refobjid = '${table}'::regclass`,
  ],
  by_standard_views: (table) => [
    `SELECT table_type FROM information_schema.tables WHERE table_schema = 'public' AND table_name = '${table}'`,
    `SELECT column_name, data_type, column_default, is_nullable FROM information_schema.columns
     WHERE table_schema = 'public' AND table_name = '${table}' ORDER BY ordinal_position`,
    `SELECT constraint_type, column_name FROM information_schema.table_constraints c
       JOIN information_schema.key_column_usage k USING (constraint_schema, constraint_name)
     WHERE c.table_name = '${table}' ORDER BY 1, 2`,
    `SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' AND tablename = '${table}' ORDER BY 1`,
  ],
};

/** Each table has a key and refers to the one before. */
async function addTables(client: pg.Client, from: number, to: number): Promise<void> {
  for (let first = from; first < to; first += TABLES_PER_REQUEST) {
    const numbers = Array.from({ length: Math.min(TABLES_PER_REQUEST, to - first) }, (_, i) => first + i);
    const create = (n: number): string => `CREATE TABLE t${n} (id bigint PRIMARY KEY, name varchar(80) NOT NULL,
      made timestamptz DEFAULT now(), size integer CHECK (size > 0), other bigint REFERENCES t${Math.max(0, n - 1)})`;
    await client.query(numbers.map(create).join(';'));
  }
}

async function timed(client: pg.Client, queries: readonly string[]): Promise<{ ms: number; answer: string }> {
  const startMs = performance.now();
  const counts: number[] = [];
  for (const sql of queries) counts.push((await client.query(sql)).rows.length);
  return { ms: performance.now() - startMs, answer: counts.join() };
}

async function compare(clients: readonly pg.Client[], way: string, tables: number, rounds: number): Promise<Figures> {
  const times: number[][] = [[], []];
  for (let round = -WARM_UP_ROUNDS; round < rounds; round++) {
    const queries = WAYS[way](`t${((round + WARM_UP_ROUNDS) * 7919) % tables}`);
    const [ours, theirs] = [await timed(clients[0], queries), await timed(clients[1], queries)];
    if (ours.answer !== theirs.answer)
      throw new Error(`${way} gave ${ours.answer} rows, and PostgreSQL ${theirs.answer}`);
    if (round >= 0) for (const [side, { ms }] of [ours, theirs].entries()) times[side].push(ms);
  }
  const [stint_ms, postgres_ms] = times.map(median);
  return { tables, way, stint_ms, postgres_ms, ratio: ratio(stint_ms, postgres_ms) };
}

export function run(settings: DescribeSettings): Promise<Report> {
  return withPair(settings, 1, async (...databases: Database[]) => {
    const clients = await Promise.all(databases.map((database) => database.connect()));
    const rows: Figures[] = [];
    let made = 0;
    for (const tables of settings.tables.toSorted((a, b) => a - b)) {
      progress(`making ${tables} tables`);
      await Promise.all(clients.map((client) => addTables(client, made, tables)));
      await clients[1].query('ANALYZE');
      made = tables;
      for (const way of Object.keys(WAYS)) rows.push(await compare(clients, way, tables, settings.rounds));
    }
    const worst_ratio = Math.max(...rows.map((row) => Number(row.ratio)));
    return { rows, summary: { worst_ratio, postgres: await versionOf(databases[1]) } };
  });
}
