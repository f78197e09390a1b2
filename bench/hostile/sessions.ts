// What a session can keep: temporary objects, cursors, and channels with their notifications.

import { setTimeout as sleep } from 'node:timers/promises';
import { LIMITS } from '../../src/base/limits.ts';
import type { Database } from '../servers/database.ts';
import { BRIEFLY, type Case, crowd, ENDLESS, list, send } from './case.ts';

const LISTENERS = 80;
const WIDE_ROWS = "SELECT n, repeat('x', 1000) AS s FROM generate_series(1, 30000) n";

function notifying(count: number, payload: string): string {
  return `SELECT count(pg_notify('c', ${payload} || n)) FROM generate_series(1, ${count}) n`;
}

function listeners(reads: boolean, statements: readonly string[]): Case {
  return async (database: Database) => {
    const clients = await Promise.all(Array.from({ length: LISTENERS }, () => database.connect()));
    for (const client of clients) {
      await send(client, 'LISTEN c');
      if (!reads) client.connection.stream.pause();
    }
    await send(await database.connect(), statements);
    await sleep(300);
    for (const client of clients) client.connection.stream.destroy();
  };
}

export const SESSIONS: Record<string, Case> = {
  'temporary-rows': [
    `CREATE TEMP TABLE t AS ${WIDE_ROWS}`,
    ...Array.from({ length: 4 }, () => `INSERT INTO t ${WIDE_ROWS}`),
    'CREATE INDEX ON t (n)',
  ],
  'temporary-crowd': crowd(40, [`CREATE TEMP TABLE t AS ${WIDE_ROWS} LIMIT 2000`, 'UPDATE t SET n = n + 1']),
  'temporary-objects': Array.from({ length: 5 }, (_, batch) =>
    list(500, (i) => `CREATE TEMP SEQUENCE s${batch}_${i}`, '; '),
  ),
  'temporary-on-commit': [
    list(1000, (i) => `CREATE TEMP TABLE t${i} (a int UNIQUE) ON COMMIT DELETE ROWS`, '; '),
    ...Array.from({ length: 100 }, () => 'INSERT INTO t0 VALUES (1)'),
  ],
  'cursor-held-endless': [BRIEFLY, `DECLARE c CURSOR WITH HOLD FOR SELECT repeat('x', 1000) || n FROM ${ENDLESS} n`],
  'cursor-scroll-last': [BRIEFLY, 'BEGIN', `DECLARE c SCROLL CURSOR FOR SELECT FROM ${ENDLESS}`, 'FETCH LAST c'],
  'cursor-backward': ['BEGIN', `DECLARE c CURSOR FOR ${WIDE_ROWS}`, 'MOVE ALL c', 'FETCH BACKWARD ALL c'],
  'cursors-held': list(LIMITS.portals + 1, (i) => `DECLARE c${i} CURSOR WITH HOLD FOR ${WIDE_ROWS} LIMIT 150`, '; '),
  'ctid-long-keys': [
    'CREATE TABLE t (k text PRIMARY KEY)',
    "INSERT INTO t SELECT repeat('k', 1900) || n FROM generate_series(1, 5000) n",
    'DELETE FROM t WHERE ctid NOT IN (SELECT min(ctid) FROM t GROUP BY right(k, 2))',
  ],
  'notify-endless': `SELECT count(pg_notify('c', n::text)) FROM ${ENDLESS} n`,
  'notify-channels': `SELECT count(pg_notify('c' || n, '')) FROM ${ENDLESS} n`,
  'notify-fan-out': listeners(true, [notifying(5000, "''")]),
  'notify-unread': listeners(
    false,
    Array.from({ length: 12 }, () => notifying(500, "repeat('x', 7900)")),
  ),
  'listen-channels': [
    list(LIMITS.subscriptions / 2, (i) => `LISTEN a${i}`, ';'),
    list(LIMITS.subscriptions / 2 + 1, (i) => `LISTEN b${i}`, ';'),
  ],
};
