// ALTER DATABASE and ALTER USER with SET or RESET of a session's setting. They take effect when the transaction commits.

import type { AlterRoleSetStmt, Node, VariableSetStmt } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { awaited, type Task } from '../../base/task.ts';
import { type DefaultsChange, mayChangeDefaults } from '../../catalog/defaults.ts';
import { changeAccess, runAdminCommand } from '../../commands/admin/command.ts';
import { lookUpRole } from '../../commands/ddl/role-names.ts';
import { runEdit } from '../../commands/ddl/run-edit.ts';
import { isOwnRole } from '../../commands/roles/command.ts';
import { setForRole } from '../../commands/roles/roles.ts';
import { DATABASE_OPTION_NAMES } from '../../governor/options.ts';
import { missingRole } from '../../sql/schema/roles.ts';
import { NEUTRAL_FORMAT } from '../../sql/types/type.ts';
import { Result } from '../protocol/result.ts';
import { readOnlyViolation, type StatementFrame } from '../running/statement-frame.ts';
import { DEFINITIONS, readerOf } from '../settings/definitions.ts';
import { isTransactionMode } from '../settings/settings.ts';
import type { SessionState } from '../state/state.ts';
import { currentValue, textOfArguments } from './set.ts';

/** The names that Stint's own options have, and those that are nobody's, are left to the administrator's statement. */
export function setsDefault(node: Node, { login }: SessionState): boolean {
  if ('AlterRoleSetStmt' in node) return true;
  if (!('AlterDatabaseSetStmt' in node)) return false;
  const key = node.AlterDatabaseSetStmt.setstmt?.name?.toLowerCase();
  if (key === undefined) return true;
  if (DATABASE_OPTION_NAMES.some((option) => option === key)) return false;
  return !login.isAdministrator || DEFINITIONS.has(key) || key.includes('.');
}

/** The name and the checked value that a SET or RESET clause would store. */
function storedSettingOf(
  session: SessionState,
  clause: VariableSetStmt,
  isAdministrator: boolean,
): Pick<DefaultsChange, 'name' | 'value'> {
  const { kind, name: written = '', args = [] } = clause;
  if (kind === 'VAR_RESET_ALL') return {};
  const key = written.toLowerCase();
  if (kind === 'VAR_SET_MULTI' || isTransactionMode(key) || key === 'session_authorization')
    throw unsupported(`storing a value for ${written}`);
  const read = readerOf(key, isAdministrator);
  const { name = key, initial = '' } = DEFINITIONS.get(key) ?? {};
  if (kind === 'VAR_SET_CURRENT') return { name, value: currentValue(session, key) };
  return kind === 'VAR_SET_VALUE' ? { name, value: read(textOfArguments(key, args), initial) } : { name };
}

function subjectOf(node: Node, self: string): Pick<DefaultsChange, 'database' | 'user'> & { clause?: VariableSetStmt } {
  if ('AlterDatabaseSetStmt' in node)
    return { database: node.AlterDatabaseSetStmt.dbname, clause: node.AlterDatabaseSetStmt.setstmt };
  const { role, database, setstmt: clause } = 'AlterRoleSetStmt' in node ? node.AlterRoleSetStmt : {};
  if (!role && database === undefined) throw unsupported('ALTER ROLE ALL without IN DATABASE');
  return { database, user: role && (role.roletype === 'ROLESPEC_PUBLIC' ? 'public' : (role.rolename ?? self)), clause };
}

/** False unless the role is one of the database's own, which keeps its settings itself. */
export function* setOwnRoleDefault(frame: StatementFrame, node: AlterRoleSetStmt): Task<boolean> {
  const { role, database = frame.databaseName, setstmt = {} } = node;
  if (!role) return false;
  const named = yield* lookUpRole(frame, role);
  if (!named.role && !named.user) throw missingRole(role.rolename ?? 'public');
  if (database !== frame.databaseName || !isOwnRole(named)) return false;
  const change = storedSettingOf(frame.session, setstmt, false);
  frame.admitWrite('ALTER ROLE');
  yield* runEdit(frame, { AlterRoleSetStmt: node }, (edit) => {
    edit.requirePermanent();
    return setForRole(edit, role, change);
  });
  return true;
}

/** `parent` is the frame of stored code, which may change only what its own database gives everyone. */
export function* setDefault(session: SessionState, node: Node, parent?: StatementFrame): Task<Result> {
  const { login, backend, cluster, notice } = session;
  const { isBlock, readOnly } = session.transactions.open();
  const tag = 'AlterRoleSetStmt' in node ? 'ALTER ROLE' : 'ALTER DATABASE';
  if (readOnly) throw readOnlyViolation(tag);
  const { clause = {}, database, user } = subjectOf(node, login.userName);
  if (
    parent
      ? user !== undefined || database !== session.database.name || !parent.actor.ownsDatabase
      : session.confinement
  ) {
    throw new SqlError(
      SqlState.insufficientPrivilege,
      'permission denied: stored code cannot act outside its database',
    );
  }
  const isAdministrator = login.isAdministrator && !parent;
  const change = { kind: 'set default', database, user, ...storedSettingOf(session, clause, isAdministrator) } as const;
  // The catalog judges again at the commit. This is so that the statement itself fails.
  const usable = yield* awaited(cluster.catalog.databases(login.sessionId), 'call');
  const record = usable.find(({ name }) => name === database);
  if (!record && database !== undefined && isAdministrator) {
    throw new SqlError(SqlState.invalidCatalogName, `database "${database}" does not exist`);
  }
  mayChangeDefaults({ id: login.userId, name: login.userName, isAdministrator: login.isAdministrator }, change, record);
  const resetsOptions = isAdministrator && 'AlterDatabaseSetStmt' in node && change.name === undefined;
  if (resetsOptions)
    yield* runAdminCommand(node, { backend, format: NEUTRAL_FORMAT, cluster, notice, inTransactionBlock: isBlock });
  if (isBlock || parent) session.settings.defer(change);
  else yield* changeAccess(change, session);
  return new Result(tag);
}
