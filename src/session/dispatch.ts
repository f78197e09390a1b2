// Admits a statement and starts it, whichever protocol it came by.

import { SqlError, SqlState } from '../base/errors.ts';
import { FINISHED, type Task } from '../base/task.ts';
import type { Value } from '../sql/types/type.ts';
import type { Result } from './protocol/result.ts';
import { startQuery } from './running/execution.ts';
import { runUtilitiesWith } from './running/nested.ts';
import { treeOf } from './running/parsing.ts';
import { currentPlan, declaredType } from './running/plans.ts';
import { readsOnlySystem } from './running/strict-mode.ts';
import type { SessionState } from './state/state.ts';
import type { Statement } from './statements/statement.ts';
import { describeUtility, startUtility } from './utility/utility.ts';

runUtilitiesWith(startUtility);

export function checkNotFailed(session: SessionState, statement: Statement | undefined): void {
  if (session.transactions.open().state !== 'failed' || !statement || statement.template.kind === 'exit') return;
  throw new SqlError(
    SqlState.inFailedSqlTransaction,
    'current transaction is aborted, commands ignored until end of transaction block',
  );
}

/** Registers the statement, and gives the admission that it has to pass. */
function enter(session: SessionState, statement: Statement): Task {
  const { template, source } = statement;
  session.activity.begin(template.form, source);
  checkNotFailed(session, statement);
  if (template.namesSystem) return admitByPlan(session, statement);
  if (template.kind === 'inspection') return session.activity.admitInspection();
  return template.kind === 'query' || template.kind === 'utility' ? session.activity.admit('statement') : FINISHED;
}

/** A statement that reads only `sys` gets through even when its database is blocked. */
function* admitByPlan(session: SessionState, statement: Statement): Task {
  yield* session.activity.admitSystem();
  const { planned } = yield* currentPlan(session, statement);
  if (!readsOnlySystem(planned)) yield* session.activity.admit('statement');
}

export function start(session: SessionState, statement: Statement, parameters: readonly Value[]): Task<Result> {
  const admission = enter(session, statement);
  if (admission === FINISHED && statement.template.kind === 'query') return startQuery(session, statement, parameters);
  return startAfter(admission, session, statement, parameters);
}

function* startAfter(
  admission: Task,
  session: SessionState,
  statement: Statement,
  parameters: readonly Value[],
): Task<Result> {
  yield* admission;
  // BEGIN is admitted here and not in `enter`, which Parse calls too: admission would learn that a block costs nothing.
  if (statement.template.kind === 'begin') yield* session.activity.admit('block');
  if (statement.template.kind === 'query') return yield* startQuery(session, statement, parameters);
  return yield* startUtility(session, statement, statement.tree ?? (yield* treeOf(session, statement)), parameters);
}

/** Works out the `parameterTypes` and `columns` of a statement that is being prepared, or checks that they hold. */
export function* describe(session: SessionState, statement: Statement): Task {
  yield* enter(session, statement);
  if (statement.template.kind === 'query') {
    statement.describeAs((yield* currentPlan(session, statement)).planned);
    return;
  }
  const { columns, parameterTypes } = yield* describeUtility(session, statement, yield* treeOf(session, statement));
  statement.columns = columns;
  statement.parameterTypes = parameterTypes ?? (yield* declaredTypes(session, statement.declared ?? []));
}

function* declaredTypes(session: SessionState, oids: readonly number[]): Task<Statement['parameterTypes']> {
  if (oids.length === 0) return [];
  yield* session.activity.admit('statement');
  const schema = yield* session.transactions.open().currentSchema();
  return oids.map((oid, index) => {
    const type = declaredType(schema, oid);
    if (type) return type;
    throw new SqlError(SqlState.indeterminateDatatype, `could not determine data type of parameter $${index + 1}`);
  });
}
