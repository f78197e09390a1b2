// Work that waits for the disk, or for the database's share of it.

import { withDatabase } from '../servers/database.ts';
import { BRIEFLY, type Case, crowd, list, runCase, send } from './case.ts';

const LONG_VALUES = "CREATE TABLE u AS SELECT n, repeat('x', 10000000) AS s FROM generate_series(1, 4) n";
const ROWS = [
  'CREATE TABLE t (id integer PRIMARY KEY, k text UNIQUE)',
  'INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, 200000) n',
];
/** More than the default cache holds, which pushes out all that was written before it. */
const FILLER = [
  'CREATE TABLE filler (s text)',
  ...Array<string>(6).fill("INSERT INTO filler SELECT repeat('x', 100000) FROM generate_series(1, 1000)"),
];

/** Fills another database, and runs the case in a copy of that, which has none of its pages in the cache. */
function inColdCopy(setUp: readonly string[], hostile: Case): Case {
  return async (database) => {
    const { server, admin, name } = database;
    await withDatabase(server, async (source) => {
      await send(await source.connect(), setUp);
      await send(admin, [`DROP DATABASE ${name}`, `CREATE DATABASE ${name} TEMPLATE ${source.name}`]);
    });
    await runCase(hostile, database);
  };
}

function withIoRate(rate: string, hostile: Case): Case {
  return async (database) => {
    await database.admin.query(`ALTER DATABASE ${database.name} SET io_rate = '${rate}'`);
    await runCase(hostile, database);
  };
}

export const IO: Record<string, Case> = {
  'io-cold-rows': crowd(
    300,
    [BRIEFLY, `SELECT (SELECT id FROM t WHERE k = md5((n * 7919 % 200000)::text)) FROM generate_series(1, 100000) n`],
    [...ROWS, ...FILLER],
  ),
  'io-cold-long-values': inColdCopy(
    [LONG_VALUES],
    crowd(32, ['SET statement_timeout = 1500', 'SELECT max(length(s)) FROM u']),
  ),
  'io-cold-commit': inColdCopy(ROWS, `DELETE FROM t WHERE id IN (${list(2000, (i) => 100 * i)})`),
  'io-rate-commits': withIoRate(
    '10kB',
    crowd(500, [BRIEFLY, "INSERT INTO u VALUES (repeat('x', 100000))"], ['CREATE TABLE u (s text)']),
  ),
};
