// CALL.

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

export function* callProcedure(
  session: SessionState,
  statement: Statement,
  given: readonly Value[],
  parent?: StatementFrame,
): Task<Result> {
  const { procedure, args } = yield* callArguments(session, statement, given, parent);
  const call = (frame: StatementFrame): Task<Value> => frame.routines.call(frame, procedure.instance, args);
  const outputs = yield* withFrame(session, session.transactions.open().peekView(), call, parent);
  const columns = outputColumns(procedure);
  if (!columns) return new Result('CALL');
  return new Result('CALL', columns, listed([(outputs as Row | null) ?? columns.map(() => null)]));
}
