// Work that waits for the disk, or for the database's share of it.

import { BRIEFLY, type Case, crowd, list, send } from './case.ts';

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

function withIoRate(rate: string, hostile: Case): Case {
  return async (database) => {
    await database.admin.query(`ALTER DATABASE ${database.name} SET io_rate = '${rate}'`);
    await (typeof hostile === 'function' ? hostile(database) : send(await database.connect(), hostile));
  };
}

export const IO: Record<string, Case> = {
  'io-cold-rows': crowd(
    300,
    [BRIEFLY, `SELECT (SELECT id FROM t WHERE k = md5((n * 7919 % 200000)::text)) FROM generate_series(1, 100000) n`],
    [...ROWS, ...FILLER],
  ),
  'io-cold-long-values': crowd(
    32,
    ['SET statement_timeout = 1500', 'SELECT max(length(s)) FROM u'],
    [LONG_VALUES, ...FILLER],
  ),
  'io-cold-commit': [...ROWS, ...FILLER, `DELETE FROM t WHERE id IN (${list(2000, (i) => 100 * i)})`],
  'io-rate-commits': withIoRate(
    '10kB',
    crowd(500, [BRIEFLY, "INSERT INTO u VALUES (repeat('x', 100000))"], ['CREATE TABLE u (s text)']),
  ),
};
