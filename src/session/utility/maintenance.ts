// The statements about the whole of the session's database: CHECK, BACKUP and RESTORE DATABASE.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { backUp } from '../../commands/backup/backup.ts';
import { restore } from '../../commands/backup/restore.ts';
import { checkDatabase } from '../../commands/check/check.ts';
import type { Maintenance } from '../../sql/parse/extensions.ts';
import { listed, Result, textColumns } from '../protocol/result.ts';
import { admitWrite, withFrame } from '../running/statement-frame.ts';
import type { SessionState } from '../state/state.ts';

/** One row for each problem. */
export const CHECK_COLUMNS = textColumns('object', 'problem');

export function* maintain(session: SessionState, action: Maintenance): Task<Result> {
  const tag = `${action} DATABASE`;
  const transaction = session.transactions.open();
  if (action !== 'CHECK' && !session.login.isAdministrator) {
    throw new SqlError(SqlState.insufficientPrivilege, `permission denied: only an administrator can run ${tag}`);
  }
  // Uncommitted definitions would not match the committed trees.
  if (transaction.isBlock || transaction.access.transaction.hasWrites) {
    throw new SqlError(SqlState.activeSqlTransaction, `${tag} cannot run inside a transaction block`);
  }
  if (action === 'CHECK') {
    const problems = yield* withFrame(session, transaction.openView(), checkDatabase);
    return new Result(tag, CHECK_COLUMNS, listed(problems.map(({ object, problem }) => [object, problem])));
  }
  if (action === 'BACKUP') {
    yield* backUp(session, transaction, session.client);
    return new Result(tag);
  }
  admitWrite(session, tag);
  if (session.database.isSystem) throw new SqlError(SqlState.wrongObjectType, 'the system database holds no tables');
  session.database.migration.expectRestore();
  const count = yield* withFrame(session, transaction.openView(), (frame) => restore(frame, session.client));
  return new Result(tag).counting(count);
}
