// PREPARE, EXECUTE, DEALLOCATE and DISCARD.

import type { DeallocateStmt, DiscardStmt, ExecuteStmt, Node, PrepareStmt, TypeName } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { isTemporary } from '../../base/temporary.ts';
import { resolveTypeName } from '../../sql/bind/names.ts';
import { findCast } from '../../sql/functions/lookup/casts.ts';
import type { Row, Type, Value } from '../../sql/types/type.ts';
import { Result } from '../protocol/result.ts';
import { startQuery } from '../running/execution.ts';
import { treeOf } from '../running/parsing.ts';
import { currentPlan } from '../running/plans.ts';
import { resetRole } from '../running/set-role.ts';
import type { StatementFrame } from '../running/statement-frame.ts';
import type { SessionState } from '../state/state.ts';
import type { Statement } from '../statements/statement.ts';

export function* prepareByName(
  { session, names }: StatementFrame,
  outer: Statement,
  prepare: PrepareStmt,
): Task<Result> {
  const statement = outer.inner(prepare.query as Node);
  if (statement.template.kind !== 'query')
    throw unsupported('PREPARE of anything but SELECT, INSERT, UPDATE or DELETE');
  const typeNames = (prepare.argtypes ?? []).map((node) => (node as { TypeName: TypeName }).TypeName);
  statement.declare(typeNames.map((typeName) => resolveTypeName(typeName, names).type.oid));
  statement.describeAs((yield* currentPlan(session, statement)).planned);
  session.prepared.add(prepare.name ?? '', statement, { fromSql: true, preparedUs: session.activity.statementStartUs });
  return new Result('PREPARE');
}

export function* executePrepared(frame: StatementFrame, outer: Statement, execute: ExecuteStmt): Task<Result> {
  const { statement, parameters } = yield* resolveExecute(frame, outer, execute);
  // Places in the prepared text mean nothing in this request.
  frame.session.activity.source = undefined;
  return yield* startQuery(frame.session, statement, parameters, frame);
}

/** The query that EXECUTE names, and the values of its arguments. */
export function* resolveExecute(
  frame: StatementFrame,
  outer: Statement,
  { name = '', params = [] }: ExecuteStmt,
): Task<{ statement: Statement; parameters: Value[] }> {
  const { session } = frame;
  const statement = session.prepared.get(name);
  if (statement?.template.kind !== 'query') throw unsupported('EXECUTE of anything but a query');
  if (statement.takesNames) statement.describeAs((yield* currentPlan(session, statement)).planned);
  const types = statement.parameterTypes ?? [];
  if (types.length === 0) return { statement, parameters: [] };
  if (params.length !== types.length) {
    throw new SqlError(SqlState.syntaxError, `wrong number of parameters for prepared statement "${name}"`, {
      detail: `Expected ${types.length} parameters but got ${params.length}.`,
    });
  }
  const select: Node = { SelectStmt: { op: 'SETOP_NONE', targetList: params.map((val) => ({ ResTarget: { val } })) } };
  const { row, columns } = yield* firstRow(frame, outer.inner(select).declare(undefined));
  const parameters = types.map((type, i) => assign(frame, params[i], row[i], columns[i].type, type, i + 1));
  return { statement, parameters };
}

/** Turns CREATE TABLE AS EXECUTE into CREATE TABLE AS, and gives the frame the arguments. */
export function* withPreparedQuery(frame: StatementFrame, outer: Statement, tree: Node): Task<Node> {
  const create = 'CreateTableAsStmt' in tree ? tree.CreateTableAsStmt : undefined;
  if (!create?.query || !('ExecuteStmt' in create.query)) return tree;
  const { statement, parameters } = yield* resolveExecute(frame, outer, create.query.ExecuteStmt);
  const query = (yield* treeOf(frame.session, statement)) as Node;
  if (!('SelectStmt' in query)) throw new SqlError(SqlState.wrongObjectType, 'prepared statement is not a SELECT');
  frame.parameters = parameters;
  frame.parameterTypes = statement.parameterTypes;
  // Places in the prepared text mean nothing in this request.
  frame.session.activity.source = undefined;
  return { CreateTableAsStmt: { ...create, query } };
}

function* firstRow(frame: StatementFrame, statement: Statement): Task<{ row: Row; columns: { type: Type }[] }> {
  const result = yield* startQuery(frame.session, statement, [], frame);
  try {
    const [row, second] = yield* result.take(2);
    if (!row || second) throw unsupported('set-returning functions in EXECUTE parameters');
    return { row, columns: [...(result.columns ?? [])] };
  } finally {
    result.close();
  }
}

function assign(frame: StatementFrame, node: Node, value: Value, from: Type, to: Type, number: number): Value {
  if ('A_Const' in node && (node.A_Const.sval || node.A_Const.isnull)) {
    return value === null ? null : to.parse(value as string, frame);
  }
  if (from === to) return value;
  const cast = findCast(from, to, 'assignment');
  if (cast) return value === null || !cast.convert ? value : cast.convert(frame, value as never);
  throw new SqlError(
    SqlState.datatypeMismatch,
    `parameter $${number} of type ${from.sqlName} cannot be coerced to the expected type ${to.sqlName}`,
    { hint: 'You will need to rewrite or cast the expression.' },
  );
}

export function deallocate({ prepared }: SessionState, { name }: DeallocateStmt): Result {
  if (name === undefined) {
    prepared.closeNamed();
    return new Result('DEALLOCATE ALL');
  }
  prepared.get(name);
  prepared.close(name);
  return new Result('DEALLOCATE');
}

/** DISCARD PLANS has nothing to do: a plan is never kept past the point where it could be wrong. */
export function discard(session: SessionState, { target = 'DISCARD_ALL' }: DiscardStmt): Result {
  if (target === 'DISCARD_ALL') {
    if (session.transactions.open().isBlock) {
      throw new SqlError(SqlState.activeSqlTransaction, 'DISCARD ALL cannot run inside a transaction block');
    }
    session.portals.closeNamed();
    session.channels.unlisten(undefined);
    session.prepared.closeNamed();
    resetRole(session, 'session_authorization', false);
    session.settings.resetAll();
    session.advisoryLocks.unlockAll();
  }
  if ((target === 'DISCARD_ALL' || target === 'DISCARD_TEMP') && session.temporaries.store) discardTemporaries(session);
  if (target === 'DISCARD_ALL' || target === 'DISCARD_SEQUENCES') session.sequences.forget();
  return new Result(target.replace('_', ' '));
}

function discardTemporaries({ transactions }: SessionState): void {
  const { deferred, temporaries } = transactions.schemaAccess;
  if ([...deferred.state.tables].some(isTemporary))
    throw new SqlError(SqlState.objectInUse, 'cannot discard temporary tables that have pending trigger events');
  temporaries?.discard();
}
