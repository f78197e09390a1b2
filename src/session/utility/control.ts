// BEGIN, COMMIT, ROLLBACK and savepoints.

import type { TransactionStmt } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { Result } from '../protocol/result.ts';
import { commit } from '../running/commit.ts';
import type { SessionState } from '../state/state.ts';
import { onlyInBlocks } from '../state/transaction.ts';
import { setModes } from './set.ts';

export function* runTransactionControl(session: SessionState, statement: TransactionStmt): Task<Result> {
  const { transactions } = session;
  const name = statement.savepoint_name ?? '';
  switch (statement.kind) {
    case 'TRANS_STMT_BEGIN':
      return begin(session, statement, 'BEGIN');
    case 'TRANS_STMT_START':
      return begin(session, statement, 'START TRANSACTION');
    case 'TRANS_STMT_COMMIT':
      return yield* end(session, statement, 'COMMIT');
    case 'TRANS_STMT_ROLLBACK':
      return yield* end(session, statement, 'ROLLBACK');
    case 'TRANS_STMT_SAVEPOINT':
      requireExplicit(session, 'SAVEPOINT');
      transactions.save(name);
      return new Result('SAVEPOINT');
    case 'TRANS_STMT_RELEASE':
      requireExplicit(session, 'RELEASE SAVEPOINT');
      transactions.release(name);
      return new Result('RELEASE');
    case 'TRANS_STMT_ROLLBACK_TO':
      requireExplicit(session, 'ROLLBACK TO SAVEPOINT');
      yield* transactions.rollbackTo(name);
      return new Result('ROLLBACK');
    default:
      throw unsupported('prepared transactions');
  }
}

function requireExplicit(session: SessionState, action: string): void {
  if (session.status === 'idle') throw new SqlError(SqlState.noActiveSqlTransaction, onlyInBlocks(action));
}

function begin(session: SessionState, { options }: TransactionStmt, command: string): Result {
  const transaction = session.transactions.open();
  if (transaction.state === 'explicit') {
    session.warn(SqlState.activeSqlTransaction, 'there is already a transaction in progress');
  }
  if (options) setModes(session, options, '', true);
  if (!transaction.readOnly) session.backend.admitWriter();
  transaction.makeExplicit();
  return new Result(command);
}

function* end(session: SessionState, { chain }: TransactionStmt, asked: 'COMMIT' | 'ROLLBACK'): Task<Result> {
  const { transactions } = session;
  const transaction = transactions.open();
  if (chain) requireExplicit(session, `${asked} AND CHAIN`);
  if (transaction.state === 'implicit') {
    session.warn(SqlState.noActiveSqlTransaction, 'there is no transaction in progress');
  }
  const command = transaction.state === 'failed' ? 'ROLLBACK' : asked;
  if (command === 'COMMIT') yield* commit(session, transaction);
  else transactions.rollback();
  // The new transaction is admitted at its first statement, since this one must not be refused.
  if (chain) transactions.open().makeExplicit().modes = transaction.modes;
  return new Result(command);
}
