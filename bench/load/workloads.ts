// Transactions of the same shape as sysbench's OLTP scripts, on a table that sysbench can use too.

import { progress } from '../figures/report.ts';
import { type Database, loadInPieces } from '../servers/database.ts';
import type { Session } from './sessions.ts';

type Transaction = (session: Session, rows: number) => Promise<unknown>;

const POINT_SELECTS = 10;
const RANGE_ROWS = 100;
const C_GROUPS = 10;
const PAD_GROUPS = 5;
const GROUP_DIGITS = 11;

export const POINT_SELECT = 'SELECT c FROM sbtest1 WHERE id = $1';

const RANGE_QUERIES = [
  'SELECT c FROM sbtest1 WHERE id BETWEEN $1 AND $2',
  'SELECT sum(k) FROM sbtest1 WHERE id BETWEEN $1 AND $2',
  'SELECT c FROM sbtest1 WHERE id BETWEEN $1 AND $2 ORDER BY c',
  'SELECT DISTINCT c FROM sbtest1 WHERE id BETWEEN $1 AND $2 ORDER BY c',
];

export const WORKLOADS = {
  'point-select': pointSelect,
  'read-only': inTransaction(read),
  'read-write': inTransaction(read, write),
  'write-only': inTransaction(write),
} satisfies Record<string, Transaction>;

export type Workload = keyof typeof WORKLOADS;

export async function createTable(database: Database, rows: number): Promise<void> {
  progress(`${database.server.name}: loading ${rows} rows`);
  const client = await database.connect();
  await client.query(`CREATE TABLE sbtest1 (
    id serial PRIMARY KEY, k integer NOT NULL DEFAULT 0, c char(120) NOT NULL DEFAULT '', pad char(60) NOT NULL DEFAULT ''
  )`);
  const group = `lpad(floor(random() * 1e${GROUP_DIGITS})::bigint::text, ${GROUP_DIGITS}, '0')`;
  const digits = (groups: number): string => `concat_ws('-', ${Array(groups).fill(group).join(', ')})`;
  const values = `n, 1 + floor(random() * ${rows})::integer, ${digits(C_GROUPS)}, ${digits(PAD_GROUPS)}`;
  await loadInPieces(client, `INSERT INTO sbtest1 SELECT ${values} FROM generate_series($1::int, $2::int) n`, rows);
  await client.query('CREATE INDEX k_1 ON sbtest1 (k)');
  await client.query('VACUUM ANALYZE sbtest1');
  await client.end();
}

export function randomId(rows: number): number {
  return 1 + Math.floor(Math.random() * rows);
}

function randomDigits(groups: number): string {
  const group = (): string => String(randomId(10 ** GROUP_DIGITS) - 1).padStart(GROUP_DIGITS, '0');
  return Array.from({ length: groups }, group).join('-');
}

function pointSelect(session: Session, rows: number): Promise<unknown> {
  return session.run(POINT_SELECT, [randomId(rows)]);
}

async function read(session: Session, rows: number): Promise<void> {
  for (let i = 0; i < POINT_SELECTS; i++) await pointSelect(session, rows);
  for (const sql of RANGE_QUERIES) {
    const first = randomId(rows);
    await session.run(sql, [first, first + RANGE_ROWS - 1]);
  }
}

async function write(session: Session, rows: number): Promise<void> {
  await session.run('UPDATE sbtest1 SET k = k + 1 WHERE id = $1', [randomId(rows)]);
  await session.run('UPDATE sbtest1 SET c = $1 WHERE id = $2', [randomDigits(C_GROUPS), randomId(rows)]);
  const id = randomId(rows);
  await session.run('DELETE FROM sbtest1 WHERE id = $1', [id]);
  const row = [id, randomId(rows), randomDigits(C_GROUPS), randomDigits(PAD_GROUPS)];
  await session.run('INSERT INTO sbtest1 (id, k, c, pad) VALUES ($1, $2, $3, $4)', row);
}

function inTransaction(...steps: Transaction[]): Transaction {
  return async (session, rows) => {
    await session.run('BEGIN');
    try {
      for (const step of steps) await step(session, rows);
    } catch (error) {
      await session.run('ROLLBACK');
      throw error;
    }
    await session.run('COMMIT');
  };
}
