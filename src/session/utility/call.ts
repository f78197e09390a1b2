// CALL and DO.

import type { DoStmt } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { ProcedureCall, ResultColumn } from '../../sql/plan/statement.ts';
import type { Row, Value } from '../../sql/types/type.ts';
import { ALL_ROWS, listed, Result } from '../protocol/result.ts';
import { startQuery } from '../running/execution.ts';
import { type StatementFrame, withFrame } from '../running/statement-frame.ts';
import type { SessionState } from '../state/state.ts';
import type { Statement } from '../statements/statement.ts';

/** Undefined for a procedure that has no outputs. */
export function outputColumns({ instance }: ProcedureCall): ResultColumn[] | undefined {
  return instance.result.fields?.map(({ name, type }) => ({ name, type, typmod: -1 }));
}

/** The statement's plan gives the values of the procedure's parameters. */
export function* callArguments(
  session: SessionState,
  statement: Statement,
  given: readonly Value[],
  parent?: StatementFrame,
): Task<{ procedure: ProcedureCall; args: Row }> {
  const execution = yield* startQuery(session, statement, given, parent);
  try {
    const [args] = yield* execution.take(ALL_ROWS);
    return { procedure: execution.planned.procedure as ProcedureCall, args };
  } finally {
    execution.close();
  }
}

/** PL/pgSQL passes the right on to the routines that it calls itself. */
function mayEndTransaction(session: SessionState, parent: StatementFrame | undefined): boolean {
  return !parent && !session.transactions.open().isBlock;
}

export function runBlock(frame: StatementFrame, { args = [] }: DoStmt, mayCommit: boolean): Task {
  const options = new Map<string | undefined, string | undefined>();
  for (const { defname, arg } of args.flatMap((node) => ('DefElem' in node ? node.DefElem : []))) {
    if (options.has(defname)) throw new SqlError(SqlState.syntaxError, 'conflicting or redundant options');
    options.set(defname, arg && 'String' in arg ? (arg.String.sval ?? '') : '');
  }
  const [source, language = 'plpgsql'] = [options.get('as'), options.get('language')];
  if (source === undefined) throw new SqlError(SqlState.syntaxError, 'no inline code specified');
  if (language === 'plpgsql') return frame.routines.runBlock(frame, source, mayCommit);
  if (!['sql', 'c', 'internal'].includes(language))
    throw new SqlError(SqlState.undefinedObject, `language "${language}" does not exist`);
  throw new SqlError(SqlState.featureNotSupported, `language "${language}" does not support inline code execution`);
}

export function* doBlock(session: SessionState, statement: DoStmt, parent?: StatementFrame): Task<Result> {
  const mayCommit = mayEndTransaction(session, parent);
  const view = session.transactions.open().peekView();
  yield* withFrame(session, view, (frame) => runBlock(frame, statement, mayCommit), parent);
  return new Result('DO');
}

export function* callProcedure(
  session: SessionState,
  statement: Statement,
  given: readonly Value[],
  parent?: StatementFrame,
): Task<Result> {
  const { procedure, args } = yield* callArguments(session, statement, given, parent);
  const mayCommit = mayEndTransaction(session, parent);
  const call = (frame: StatementFrame): Task<Value> => frame.routines.call(frame, procedure.instance, args, mayCommit);
  const outputs = yield* withFrame(session, session.transactions.open().peekView(), call, parent);
  const columns = outputColumns(procedure);
  if (!columns) return new Result('CALL');
  return new Result('CALL', columns, listed([(outputs as Row | null) ?? columns.map(() => null)]));
}
