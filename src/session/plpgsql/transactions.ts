// Exception blocks, which are savepoints, and COMMIT and ROLLBACK in the middle of a routine.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { catches } from '../../sql/plpgsql/conditions.ts';
import type { Block } from '../../sql/plpgsql/syntax.ts';
import { timestampOfUnixMs } from '../../sql/types/datetime/timestamp.ts';
import { commit } from '../running/commit.ts';
import type { Savepoint } from '../state/transaction.ts';
import type { Activation, Construct } from './activation.ts';
import type { Label } from './assembler.ts';
import { TEXT } from './conversions.ts';

/** No client can give a savepoint this name. */
const SAVEPOINT = '';

/** The step that enters a block with handlers, each of which starts at its label. */
export function guard(
  { state, message, handlers }: NonNullable<Block['exceptions']>,
  starts: readonly Label[],
): (run: Activation) => void {
  const construct: Construct = {
    // Whoever catches an error that leaves the block goes back to an earlier point, which undoes the block's work too.
    close({ session: { transactions } }) {
      if (transactions.current?.savepoints.at(-1)?.name === SAVEPOINT) transactions.release(SAVEPOINT);
    },
    handlerFor(error) {
      const index = handlers.findIndex(({ conditions }) =>
        conditions.some((condition) => catches(condition, error.code)),
      );
      return index < 0 ? undefined : (run) => recover(run, error, starts[index]);
    },
  };

  function* recover(run: Activation, caught: SqlError, start: Label): Task<number> {
    const { transactions, backend } = run.session;
    yield* backend.postponingCancellation(transactions.goBackTo(transactions.open().savepoints.at(-1) as Savepoint));
    run.closeTo(run.constructs.length - 1);
    run.constructs.push({ caught, close() {} });
    run.declare(state.slot, TEXT, caught.code);
    run.declare(message.slot, TEXT, caught.message);
    const { detail = '', hint = '', where = '' } = caught.fields;
    run.grow(message.slot, detail.length + hint.length + where.length);
    if (run.isStale) yield* run.refresh();
    return start.at;
  }

  return (run) => {
    run.session.transactions.save(SAVEPOINT);
    run.constructs.push(construct);
  };
}

/** The next transaction is admitted as any other is, so a procedure cannot outrun its database's limits. */
export function* endTransaction(run: Activation, action: 'commit' | 'rollback', chain: boolean): Task {
  const { session } = run;
  const { transactions, activity, backend } = session;
  if (!run.mayCommit) throw new SqlError(SqlState.invalidTransactionTermination, 'invalid transaction termination');
  if (transactions.open().savepoints.length > 0) {
    const message = `cannot ${action === 'commit' ? action : 'roll back'} while a subtransaction is active`;
    throw new SqlError(SqlState.invalidTransactionTermination, message);
  }
  for (let holder: Activation | undefined = run; holder; holder = holder.caller)
    for (const construct of holder.constructs) if (construct.hold) yield* construct.hold(holder);
  const transaction = transactions.open();
  if (action === 'commit') yield* backend.postponingCancellation(commit(session, transaction));
  else transactions.rollback();

  const { statementStartUs } = activity;
  activity.statementStartUs = timestampOfUnixMs(Date.now());
  if (chain) transactions.open().modes = transaction.modes;
  else transactions.open();
  activity.statementStartUs = statementStartUs;
  yield* activity.admit('statement');
  yield* run.refresh();
}
