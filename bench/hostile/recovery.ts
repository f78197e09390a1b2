// Ways to make keeping a database's history, or going back in it, hold up its neighbours.

import { setTimeout as sleep } from 'node:timers/promises';
import { Database } from '../servers/database.ts';
import { type Case, list, send } from './case.ts';

const ROWS = "CREATE TABLE t AS SELECT n, repeat('x', 100) AS s FROM generate_series(1, 300000) n";

function rewound(before: readonly string[], after: readonly string[]): Case {
  return async (database) => {
    const client = await database.connect();
    await send(client, before);
    const moment = new Date().toISOString();
    await sleep(2);
    await send(client, after);
    await send(database.admin, `REWIND DATABASE ${database.name} TO '${moment}'`);
  };
}

export const RECOVERY: Record<string, Case> = {
  'recovery-rewind-rows': rewound([ROWS], ['UPDATE t SET n = -n']),
  'recovery-rewind-long-values': rewound(
    ["CREATE TABLE t AS SELECT repeat('x', 8000000) || n AS s FROM generate_series(1, 5) n"],
    ['DROP TABLE t'],
  ),
  'recovery-rewind-sequences': rewound(
    [list(3000, (i) => `CREATE SEQUENCE s${i}`, '; ')],
    [list(3000, (i) => `ALTER SEQUENCE s${i} RESTART 9`, '; ')],
  ),
  async 'recovery-churn-past-quota'(database) {
    await database.setOption('history_quota', 2 ** 20);
    await send(await database.connect(), [ROWS, 'UPDATE t SET n = -n', 'UPDATE t SET n = -n']);
  },
  async 'recovery-branches-under-writes'(database) {
    const client = await database.connect();
    await send(client, ROWS);
    const writing = send(client, 'UPDATE t SET n = -n');
    for (let n = 0; n < 10; n++) {
      const copy = new Database(database.server, database.admin);
      await send(database.admin, `CREATE DATABASE ${copy.name} TEMPLATE ${database.name}`);
      await copy.drop();
    }
    await writing;
  },
};
