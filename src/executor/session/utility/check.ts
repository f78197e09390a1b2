// CHECK DATABASE, which gives one row for each problem in the session's database.

import { SqlError, SqlState } from '../../../base/errors.ts';
import type { Task } from '../../../base/task.ts';
import { checkDatabase } from '../../check/database.ts';
import type { SessionContext } from '../context.ts';
import { withRun } from '../execution.ts';
import { listed, Result, textColumns } from '../result.ts';

export const CHECK_COLUMNS = textColumns('object', 'problem');

export function* check(session: SessionContext): Task<Result> {
  const transaction = session.transactions.open();
  // Uncommitted definitions would not match the committed trees.
  if (transaction.isBlock || transaction.access.transaction.hasWrites) {
    throw new SqlError(SqlState.activeSqlTransaction, 'CHECK DATABASE cannot run inside a transaction block');
  }
  const problems = yield* withRun(session, transaction.openView(), [], checkDatabase);
  const rows = problems.map(({ object, problem }) => [object, problem]);
  return new Result('CHECK DATABASE', CHECK_COLUMNS, listed(rows));
}
