// Sends each statement that has no plan of its own to whatever runs it.

import type { Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { hasEveryRight } from '../../catalog/rights.ts';
import { type AdminCommand, type AdminContext, isAdminCommand, runAdminCommand } from '../../commands/admin/command.ts';
import { changeCredentials, makesToken, tagOfCredentials } from '../../commands/admin/credentials.ts';
import { backUp } from '../../commands/backup/backup.ts';
import { restore } from '../../commands/backup/restore.ts';
import { checkDatabase } from '../../commands/check/check.ts';
import { runCopy } from '../../commands/copy/copy.ts';
import { isCommand, runCommand } from '../../commands/ddl/command.ts';
import { RoleCommand, roleTagOf } from '../../commands/roles/command.ts';
import { killQuery } from '../../introspection/sys/signals.ts';
import type { CredentialStatement } from '../../sql/parse/credentials.ts';
import type { Maintenance, Tree } from '../../sql/parse/extensions.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Value } from '../../sql/types/type.ts';
import { NEUTRAL_FORMAT } from '../../sql/types/type.ts';
import type { StatementDescription } from '../protocol/contract.ts';
import { listed, Result, textColumns } from '../protocol/result.ts';
import { currentPlan, declaredType } from '../running/plans.ts';
import { admitWrite, readOnlyViolation, type StatementFrame, withFrame } from '../running/statement-frame.ts';
import type { SessionState } from '../state/state.ts';
import type { Statement } from '../statements/statement.ts';
import { choosesRole } from '../statements/template.ts';
import { callProcedure, doBlock, outputColumns } from './call.ts';
import { runTransactionControl } from './control.ts';
import { closeCursor, declareCursor, fetchFromCursor } from './cursors.ts';
import { setDefault, setOwnRoleDefault, setsDefault } from './defaults.ts';
import { explain, explainColumns } from './explain.ts';
import { deallocate, discard, executePrepared, prepareByName, withPreparedQuery } from './prepare.ts';
import { createSchemaWithObjects } from './schema-objects.ts';
import { columnsToShow, runSet, runSetRole, runShow } from './set.ts';

export function* startUtility(
  session: SessionState,
  statement: Statement,
  tree: Tree,
  parameters: readonly Value[],
  parent?: StatementFrame,
): Task<Result> {
  const enclosing = (work: (frame: StatementFrame) => Task<Result>): Task<Result> => enclose(session, work, parent);
  if ('TransactionStmt' in tree) return yield* runTransactionControl(session, tree.TransactionStmt);
  if ('VariableSetStmt' in tree) {
    const set = tree.VariableSetStmt;
    return choosesRole(set) ? yield* enclosing((frame) => runSetRole(frame, set)) : runSet(session, set, parent);
  }
  if (parent?.isStoredCode && session.isGuest && OF_SESSION.some((tag) => tag in tree))
    throw ofAdministrator(nameOf(statement, tree));
  if ('VariableShowStmt' in tree) return runShow(session, tree.VariableShowStmt);
  if ('ExplainStmt' in tree)
    return yield* enclosing((frame) =>
      explain(frame, statement, tree.ExplainStmt, parameters, (inner) =>
        startUtility(session, statement.inner(inner), inner, parameters, frame),
      ),
    );
  if ('PrepareStmt' in tree) return yield* enclosing((frame) => prepareByName(frame, statement, tree.PrepareStmt));
  if ('ExecuteStmt' in tree) return yield* enclosing((frame) => executePrepared(frame, statement, tree.ExecuteStmt));
  if ('CallStmt' in tree) return yield* callProcedure(session, statement, parameters, parent);
  if ('DoStmt' in tree) return yield* doBlock(session, tree.DoStmt, parent);
  if ('DeallocateStmt' in tree) return deallocate(session, tree.DeallocateStmt);
  if ('DiscardStmt' in tree) return discard(session, tree.DiscardStmt);
  if ('DeclareCursorStmt' in tree)
    return yield* enclosing((frame) => declareCursor(frame, statement, tree.DeclareCursorStmt, parameters));
  if ('FetchStmt' in tree) return yield* fetchFromCursor(session, tree.FetchStmt);
  if ('ClosePortalStmt' in tree) return closeCursor(session, tree.ClosePortalStmt);
  if ('ListenStmt' in tree) {
    session.channels.listen(tree.ListenStmt.conditionname ?? '');
    return new Result('LISTEN');
  }
  if ('UnlistenStmt' in tree) {
    session.channels.unlisten(tree.UnlistenStmt.conditionname);
    return new Result('UNLISTEN');
  }
  if ('NotifyStmt' in tree) {
    session.channels.notify(tree.NotifyStmt.conditionname ?? '', tree.NotifyStmt.payload ?? '');
    return new Result('NOTIFY');
  }
  if ('Credentials' in tree) return yield* runCredentials(tree.Credentials, adminContext(session, parent));
  if ('KillQuery' in tree || 'Maintenance' in tree) requireLogin(session, parent);
  if ('KillQuery' in tree) {
    yield* killQuery(session, tree.KillQuery.nodeId, tree.KillQuery.queryNumber);
    return new Result('KILL QUERY');
  }
  if ('Maintenance' in tree) return yield* maintain(session, tree.Maintenance);
  if ('Tier' in tree || 'Recovery' in tree) return yield* administer(session, tree, parent);
  if ('AlterRoleSetStmt' in tree && !session.database.isSystem)
    return yield* command(session, statement, tree, parameters, parent);
  if (!('DropNode' in tree || 'PromoteNode' in tree) && setsDefault(tree, session))
    return yield* setDefault(session, tree, parent);
  const roleTag =
    'DropNode' in tree || 'PromoteNode' in tree || session.database.isSystem ? undefined : roleTagOf(tree);
  if (roleTag) return yield* command(session, statement, tree as Node, parameters, parent);
  if ('CreateSchemaStmt' in tree && tree.CreateSchemaStmt.schemaElts)
    return yield* createSchemaWithObjects(session, tree.CreateSchemaStmt, (part) =>
      command(session, statement, part, parameters, parent),
    );
  if ('DropNode' in tree || 'PromoteNode' in tree || isAdminCommand(tree))
    return yield* administer(session, tree, parent);
  if ('CopyStmt' in tree || isCommand(tree)) return yield* command(session, statement, tree, parameters, parent);
  throw unsupported(nameOf(statement, tree));
}

/** Without `parameterTypes` it takes only those that were declared. */
export function* describeUtility(
  session: SessionState,
  statement: Statement,
  tree: Tree,
): Task<Partial<StatementDescription>> {
  if ('VariableShowStmt' in tree) return { columns: columnsToShow(session, tree.VariableShowStmt) };
  if ('Maintenance' in tree && tree.Maintenance === 'CHECK') return { columns: CHECK_COLUMNS };
  if ('Credentials' in tree) return { columns: makesToken(tree.Credentials) ? TOKEN_COLUMNS : undefined };
  if ('ExecuteStmt' in tree) return { columns: session.prepared.get(tree.ExecuteStmt.name ?? '')?.columns };
  if ('FetchStmt' in tree && !tree.FetchStmt.ismove) {
    return { columns: session.portals.find(tree.FetchStmt.portalname ?? '')?.shape?.columns };
  }
  if ('CallStmt' in tree) {
    const { procedure, parameterTypes } = (yield* currentPlan(session, statement)).planned;
    return { columns: procedure && outputColumns(procedure), parameterTypes };
  }
  const wrapper = 'ExplainStmt' in tree ? tree.ExplainStmt : 'DeclareCursorStmt' in tree && tree.DeclareCursorStmt;
  if (!wrapper) return {};
  const columns = 'ExplainStmt' in tree ? explainColumns(tree.ExplainStmt) : undefined;
  const inner = statement.inner(wrapper.query as Node);
  if (inner.template.kind !== 'query') return { columns };
  return { columns, parameterTypes: (yield* currentPlan(session, inner)).planned.parameterTypes };
}

/** For a statement that holds another. It is the inner one that takes the transaction's snapshot, if it runs. */
function enclose(
  session: SessionState,
  work: (frame: StatementFrame) => Task<Result>,
  parent?: StatementFrame,
): Task<Result> {
  return withFrame(session, session.transactions.open().peekView(), work, parent);
}

/** They read or replace what the session's client has prepared. */
const OF_SESSION = ['PrepareStmt', 'ExecuteStmt', 'DeallocateStmt', 'DiscardStmt', 'ListenStmt', 'UnlistenStmt'];

function ofAdministrator(name: string): SqlError {
  const message = `permission denied: stored code cannot run ${name} in an administrator's session`;
  return new SqlError(SqlState.insufficientPrivilege, message);
}

/** A statement about more than the database must come from the client, in the role that it logged in with. */
function requireLogin(session: SessionState, parent: StatementFrame | undefined): void {
  if (!parent && !session.confinement) return;
  const who = parent ? 'stored code' : `role "${session.settings.effective.currentUser.name}"`;
  throw new SqlError(SqlState.insufficientPrivilege, `permission denied: ${who} cannot act outside its database`);
}

function adminContext(session: SessionState, parent: StatementFrame | undefined): AdminContext {
  requireLogin(session, parent);
  const { isBlock: inTransactionBlock, readOnly } = session.transactions.open();
  const { backend, cluster, notice } = session;
  if (readOnly) throw readOnlyViolation('administrative statements');
  const { timeZone, styles } = session.settings.effective;
  const format = { ...NEUTRAL_FORMAT, timeZone, styles, transactionStartUs: session.transactionStartUs };
  return { backend, cluster, inTransactionBlock, format, notice };
}

function* administer(session: SessionState, tree: AdminCommand, parent: StatementFrame | undefined): Task<Result> {
  return new Result(yield* runAdminCommand(tree, adminContext(session, parent)));
}

const TOKEN_COLUMNS = [{ name: 'token', type: Types.text, typmod: -1 }];

function* runCredentials(statement: CredentialStatement, context: AdminContext): Task<Result> {
  const token = yield* changeCredentials(statement, context);
  const tag = tagOfCredentials(statement);
  return token === undefined ? new Result(tag) : new Result(tag, TOKEN_COLUMNS, listed([[token]]));
}

function command(
  session: SessionState,
  statement: Statement,
  tree: Node,
  given: readonly Value[],
  parent?: StatementFrame,
): Task<Result> {
  const transaction = session.transactions.open();
  // LOCK comes before a transaction's snapshot, so that the snapshot has all that the last holder wrote.
  const view = 'LockStmt' in tree ? transaction.peekView() : transaction.openView();
  return withFrame(
    session,
    view,
    function* (frame) {
      frame.parameters = given;
      frame.statementText = statement.source.text;
      // A definition outlives the routine, so it cannot name the routine's variables.
      if ('CreateTableAsStmt' in tree && tree.CreateTableAsStmt.objtype !== 'OBJECT_MATVIEW')
        frame.variables = statement.variables;
      frame.parameterTypes = statement.declared?.map((oid) => declaredType(frame.schema, oid));
      if ('CopyStmt' in tree) return new Result('COPY').counting(yield* runCopy(tree.CopyStmt, frame, session.client));
      if ('AlterRoleSetStmt' in tree) {
        return (yield* setOwnRoleDefault(frame, tree.AlterRoleSetStmt))
          ? new Result('ALTER ROLE')
          : yield* setDefault(session, tree, parent);
      }
      const roleTag = roleTagOf(tree);
      if (roleTag) yield* new RoleCommand(tree, frame, (node) => administer(session, node, parent)).run();
      const tag = roleTag ?? (yield* runCommand(yield* withPreparedQuery(frame, statement, tree), frame));
      const [, name, count] = /^(.+) (\d+)$/.exec(tag) ?? [];
      return name ? new Result(name).counting(Number(count)) : new Result(tag);
    },
    parent,
  );
}

const VERB_AND_NOUN =
  /^(create|alter|drop|import|security)( or replace)?( (event|foreign|data|text|search|default|access|user|large|trusted|procedural|operator(?= (class|family))))* \w+/i;

/** For statements whose first words would name something that Stint has. */
const STATEMENT_NAMES: Readonly<Record<string, string | undefined>> = {
  AlterTableMoveAllStmt: 'ALTER ... ALL IN TABLESPACE',
  AlterObjectDependsStmt: 'ALTER ... DEPENDS ON EXTENSION',
  AlterDatabaseRefreshCollStmt: 'ALTER DATABASE ... REFRESH COLLATION VERSION',
  AlterTypeStmt: 'ALTER TYPE ... SET (...)',
  CreateRangeStmt: 'CREATE TYPE ... AS RANGE',
};

/** By its first words, such as CREATE RULE. */
function nameOf({ template }: Statement, tree: Tree): string {
  const { text } = template.form;
  const words = (VERB_AND_NOUN.exec(text)?.[0] ?? /\w+/.exec(text)?.[0] ?? text).toUpperCase();
  return (
    STATEMENT_NAMES[Object.keys(tree)[0]] ?? (words === 'CREATE TYPE' ? 'CREATE TYPE of a base or shell type' : words)
  );
}

// The statements about the whole of the session's database: CHECK, BACKUP and RESTORE DATABASE.

/** One row for each problem. */
const CHECK_COLUMNS = textColumns('object', 'problem');

function* maintain(session: SessionState, action: Maintenance): Task<Result> {
  const tag = `${action} DATABASE`;
  const transaction = session.transactions.open();
  if (action !== 'CHECK' && !session.login.isAdministrator) {
    throw new SqlError(SqlState.insufficientPrivilege, `permission denied: only an administrator can run ${tag}`);
  }
  const { login, database } = session;
  if (!hasEveryRight({ id: login.userId, isAdministrator: login.isAdministrator }, database.record))
    throw new SqlError(SqlState.insufficientPrivilege, `must be owner of database ${database.name}`);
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
