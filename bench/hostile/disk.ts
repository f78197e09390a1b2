// Ways to take more disk than the quota allows.

import { LIMITS } from '../../src/base/limits.ts';
import { type Case, crowd, ENDLESS, list, send } from './case.ts';

const MB = 2 ** 20;
const TABLE = "CREATE TABLE t AS SELECT n, repeat('x', 1000) AS s FROM generate_series(1, 7000) n";

function limited(quotaMb: number, statements: readonly string[]): Case {
  return async (database) => {
    await database.setOption('disk_quota', quotaMb * MB);
    await database.setOption('work_memory', 16 * MB);
    await send(await database.connect(), statements);
  };
}

export const DISK: Record<string, Case> = {
  'disk-sorted-cursor': limited(1, [
    'BEGIN',
    `DECLARE c CURSOR FOR SELECT repeat('x', 20000) || n AS s FROM ${ENDLESS} n ORDER BY s`,
    'FETCH 1 FROM c',
  ]),
  async 'disk-many-files'(database) {
    await database.setOption('work_memory', 64 * MB);
    const sorts = list(300, (i) => `count(DISTINCT repeat('x', 4000) || n + ${i})`);
    const sessions = Math.ceil((1.4 * LIMITS.tempFiles) / 300);
    await crowd(sessions, ['SET statement_timeout = 8000', `SELECT ${sorts} FROM ${ENDLESS} n`])(database);
  },
  'disk-growing-delete': limited(1, [
    'CREATE TABLE p (id integer PRIMARY KEY); INSERT INTO p VALUES (1)',
    `CREATE TABLE c (p integer REFERENCES p ON DELETE SET NULL,
       s text GENERATED ALWAYS AS (CASE WHEN p IS NULL THEN repeat('x', 20000) END) STORED)`,
    'INSERT INTO c SELECT 1 FROM generate_series(1, 5000)',
    'DELETE FROM p',
  ]),
  'disk-definitions': limited(
    1,
    Array.from({ length: 500 }, (_, i) => `CREATE VIEW v${i} AS SELECT '${'x'.repeat(30_000)}' AS s`),
  ),
  async 'disk-snapshots'(database) {
    await database.setOption('disk_quota', 10 * MB);
    const [writer, ...readers] = await Promise.all(Array.from({ length: 11 }, () => database.connect()));
    await send(writer, TABLE);
    for (const reader of readers) {
      await send(reader, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
      await send(writer, 'UPDATE t SET n = n + 1');
    }
    await send(readers[0], 'SELECT count(*) FROM t');
  },
};
