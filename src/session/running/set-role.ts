// SET ROLE and SET SESSION AUTHORIZATION. They change rights within the database, and never add any outside it.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { UserSummary } from '../../catalog/users.ts';
import { findUser } from '../../introspection/sys/gather.ts';
import { OWNER_ROLE, roleByName } from '../../sql/schema/roles.ts';
import { type Identity, ROLE_IDENTITY, SESSION_IDENTITY } from '../settings/settings.ts';
import { identityFor } from '../state/identity.ts';
import type { SessionState } from '../state/state.ts';
import type { StatementFrame } from './statement-frame.ts';

export function isRoleSetting(name: string | undefined): boolean {
  const key = name?.toLowerCase();
  return key === 'role' || key === 'session_authorization';
}

/** Stored code may choose a role for its caller, as in PostgreSQL, but not who the session is. */
function requireChoice(frame: StatementFrame | undefined, key: string): void {
  if (frame?.definer === undefined && !(frame?.isStoredCode && key !== 'role')) return;
  const place = frame.definer === undefined ? 'stored code' : 'security-definer function';
  throw new SqlError(SqlState.insufficientPrivilege, `cannot set parameter "${key}" within ${place}`);
}

/** It needs no schema, so it works even when the database admits nothing. */
export function resetRole(session: SessionState, key: string, isLocal: boolean, frame?: StatementFrame): string {
  requireChoice(frame, key);
  const { settings } = session;
  if (key !== 'role') settings.set(SESSION_IDENTITY, '', isLocal);
  settings.set(ROLE_IDENTITY, '', isLocal);
  for (const name of new Set([key, 'role'])) settings.set(name, settings.read(name, null), isLocal);
  return noteRights(session, key, isLocal);
}

function noteRights({ settings }: SessionState, key: string, isLocal: boolean): string {
  const isSuperuser = settings.effective.currentUser.isAdministrator ? 'on' : 'off';
  if (settings.get('is_superuser') !== isSuperuser) settings.set('is_superuser', isSuperuser, isLocal);
  return settings.get(key) as string;
}

/** As `setRole`, and it also finds a user of the cluster to whom nothing in the database refers. */
export function* setAnyRole(frame: StatementFrame, key: string, name: string, isLocal: boolean): Task<string> {
  const role = roleByName(frame.schema, frame.session.database.record.owner, name);
  const standsForUser = role?.userId !== undefined || role?.oid === OWNER_ROLE;
  const mayBeUser = !role || (standsForUser && frame.session.login.isAdministrator);
  return setRole(frame, key, name, isLocal, mayBeUser && name !== 'none' ? yield* findUser(frame, name) : undefined);
}

export function setRole(
  frame: StatementFrame,
  key: string,
  name: string,
  isLocal: boolean,
  user?: UserSummary,
): string {
  requireChoice(frame, key);
  const { session, schema } = frame;
  const { settings, database, login } = session;
  const isSession = key !== 'role';
  const from: Identity = isSession
    ? { name: login.userName, userId: login.userId, isAdministrator: login.isAdministrator }
    : settings.effective.sessionUser;
  const identity =
    !isSession && name === 'none' ? undefined : identityFor(name, from, schema, database.record, key, user);
  if (isSession) {
    settings.set(ROLE_IDENTITY, '', isLocal);
    settings.set('role', 'none', isLocal);
  }
  settings.set(isSession ? SESSION_IDENTITY : ROLE_IDENTITY, identity ? JSON.stringify(identity) : '', isLocal);
  settings.set(key, name, isLocal);
  return noteRights(session, key, isLocal);
}
