// CREATE, ALTER and DROP of a database's own roles, and of what the database knows about a user of the cluster.

import type { DefElem, Node, RoleSpec } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { changedSettings, type DefaultsChange } from '../../catalog/defaults.ts';
import { bodyOf, optionFlag } from '../../sql/bind/command-syntax.ts';
import type { Oid, Role } from '../../sql/schema/objects.ts';
import { administers, isPredefined, OWNER_ROLE, plainRole, roleByName, storedRoles } from '../../sql/schema/roles.ts';
import type { SchemaEdit } from '../ddl/edit.ts';
import { creatingRole, nameOfRole, ownerNameOf, roleAt, roleFor, rolesFor } from '../ddl/role-names.ts';
import type { CommandFrame } from '../frame.ts';
import { addMembers, removeMembers, setLink } from './memberships.ts';
import { referencesTo } from './owned.ts';

export type RoleOptions = ReadonlyMap<string, DefElem>;

/** The options that the database keeps, even for a user of the cluster. */
export const OPTIONS_OF_DATABASE = ['inherit', 'createrole', 'bypassrls', 'addroleto', 'rolemembers', 'adminmembers'];

const BEYOND_DATABASE: Readonly<Record<string, string | undefined>> = {
  canlogin: 'LOGIN',
  superuser: 'SUPERUSER',
  createdb: 'CREATEDB',
  isreplication: 'REPLICATION',
};

function denied(action: string, detail: string): SqlError {
  return new SqlError(SqlState.insufficientPrivilege, `permission denied to ${action} role`, { detail });
}

function managesRoles({ frame: { actor }, schema }: SchemaEdit): boolean {
  const role = schema.find(actor.oid);
  return actor.isSuperuser || actor.ownsDatabase || (role?.kind === 'role' && role.createsRoles === true);
}

function requireManager(edit: SchemaEdit, oid: Oid, action: string): void {
  const name = nameOfRole(edit, oid);
  if (managesRoles(edit) && administers(edit.schema, edit.frame.actor, oid)) return;
  throw denied(
    action,
    `Only roles with the CREATEROLE attribute and the ADMIN option on role "${name}" may ${action} this role.`,
  );
}

function reserved(name: string): SqlError {
  return new SqlError(SqlState.reservedName, `role name "${name}" is reserved`, {
    detail: 'Role names starting with "pg_" are reserved.',
  });
}

export function claimRoleName(frame: CommandFrame, name: string): void {
  if (name.startsWith('pg_')) throw reserved(name);
  if (roleByName(frame.schema, ownerNameOf(frame), name) || name === frame.backend.login.userName)
    throw new SqlError(SqlState.duplicateObject, `role "${name}" already exists`);
}

function attributesOf({ frame }: SchemaEdit, options: RoleOptions, action: string): Partial<Role> {
  const attributes: { -readonly [Name in keyof Role]?: Role[Name] } = {};
  for (const [name, option] of options) {
    const isOn = bodyOf(option.arg, 'Boolean') !== undefined && optionFlag(option);
    if (name === 'inherit') attributes.noInherit = !isOn;
    else if (name === 'createrole') attributes.createsRoles = isOn;
    else if (name === 'bypassrls') {
      if (isOn && !frame.actor.ownsDatabase && !frame.actor.bypassesRowSecurity)
        throw denied(action, 'Only the owner and roles with the BYPASSRLS attribute may give that attribute.');
      attributes.bypassesRowSecurity = isOn;
    } else if ((BEYOND_DATABASE[name] && isOn) || (name === 'password' && option.arg)) {
      const detail = `A role of a database cannot have ${BEYOND_DATABASE[name] ?? 'a password'}. Only an administrator can create a user who logs in.`;
      throw denied(action, detail);
    } else if (name === 'validUntil' || (name === 'connectionlimit' && bodyOf(option.arg, 'Integer')?.ival !== -1)) {
      throw unsupported('VALID UNTIL and CONNECTION LIMIT for a role that cannot log in', option.location);
    }
  }
  return attributes;
}

function listOf(options: RoleOptions, name: string): Node[] | undefined {
  return bodyOf(options.get(name)?.arg, 'List')?.items;
}

export function* createRole(edit: SchemaEdit, name: string, options: RoleOptions): Task {
  if (!managesRoles(edit)) throw denied('create', 'Only roles with the CREATEROLE attribute may create roles.');
  const attributes = attributesOf(edit, options, 'create');
  claimRoleName(edit.frame, name);
  const { oid } = edit.put({ ...plainRole(edit.newOid(), name), ...attributes });
  const creator = creatingRole(edit);
  const link = { role: oid, grantor: OWNER_ROLE, admin: true, inherit: false, set: false };
  if (creator !== OWNER_ROLE) setLink(edit, creator, link, link);
  yield* addFirstMemberships(edit, oid, options);
}

/** For a user whom the cluster has just been given. */
export function* completeUser(edit: SchemaEdit, name: string, options: RoleOptions): Task {
  const oid = yield* roleFor(edit, { roletype: 'ROLESPEC_CSTRING', rolename: name });
  edit.put({ ...roleAt(edit, oid), ...attributesOf(edit, options, 'create') });
  yield* addFirstMemberships(edit, oid, options);
}

function* addFirstMemberships(edit: SchemaEdit, oid: Oid, options: RoleOptions): Task {
  for (const role of yield* rolesFor(edit, listOf(options, 'addroleto'))) yield* addMembers(edit, role, [oid], {});
  yield* addMembers(edit, oid, yield* rolesFor(edit, listOf(options, 'rolemembers')), {});
  yield* addMembers(edit, oid, yield* rolesFor(edit, listOf(options, 'adminmembers')), { admin: true });
}

/** `action` is -1 for ALTER GROUP ... DROP USER. */
export function* alterRole(edit: SchemaEdit, spec: RoleSpec, options: RoleOptions, action: number): Task {
  const role = roleAt(edit, yield* roleFor(edit, spec));
  if (isPredefined(role.oid)) throw reserved(role.name);
  if (options.has('rolemembers')) {
    const members = yield* rolesFor(edit, listOf(options, 'rolemembers'));
    return yield* action < 0
      ? removeMembers(edit, role.oid, members, {}, false)
      : addMembers(edit, role.oid, members, {});
  }
  if (role.oid === OWNER_ROLE && !edit.frame.actor.isSuperuser)
    throw denied('alter', 'You can change only your own password.');
  requireManager(edit, role.oid, 'alter');
  edit.put({ ...role, ...attributesOf(edit, options, 'alter') });
}

export function* renameRole(edit: SchemaEdit, spec: RoleSpec, name: string): Task {
  const role = roleAt(edit, yield* roleFor(edit, spec));
  if (isPredefined(role.oid)) throw reserved(role.name);
  if (role.oid === edit.frame.actor.oid)
    throw new SqlError(SqlState.featureNotSupported, 'current user cannot be renamed');
  claimRoleName(edit.frame, name);
  requireManager(edit, role.oid, 'rename');
  edit.put({ ...role, name });
}

export function* setForRole(edit: SchemaEdit, spec: RoleSpec, change: Pick<DefaultsChange, 'name' | 'value'>): Task {
  const role = roleAt(edit, yield* roleFor(edit, spec));
  if (isPredefined(role.oid)) throw reserved(role.name);
  requireManager(edit, role.oid, 'alter');
  const settings = changedSettings(role.settings, change);
  edit.put({ ...role, settings: settings.length > 0 ? settings : undefined });
}

export function* commentOnRole(edit: SchemaEdit, spec: RoleSpec, comment: string | undefined): Task {
  const role = roleAt(edit, yield* roleFor(edit, spec));
  requireManager(edit, role.oid, 'comment on');
  edit.put({ ...role, comment });
}

export function commentOnDatabase(edit: SchemaEdit, name: string, databaseComment: string | undefined): void {
  if (name !== edit.frame.databaseName) throw unsupported('COMMENT ON a database other than the current one');
  if (!edit.frame.actor.ownsDatabase)
    throw new SqlError(SqlState.insufficientPrivilege, `must be owner of database ${name}`);
  edit.put({ ...roleAt(edit, OWNER_ROLE), databaseComment });
}

/** The role of a user who is gone from the cluster is anyone's to drop who manages the database. */
export function* dropRoles(edit: SchemaEdit, roles: readonly Role[]): Task {
  const { frame, schema } = edit;
  for (const { oid, name, userId } of roles) {
    if (oid === frame.actor.oid || name === frame.sessionUserName)
      throw new SqlError(SqlState.objectInUse, 'current user cannot be dropped');
    if (userId === undefined || !frame.actor.ownsDatabase) requireManager(edit, oid, 'drop');
    if (isPredefined(oid)) {
      throw new SqlError(
        SqlState.dependentObjectsStillExist,
        `cannot drop role ${name} because it is required by the database system`,
      );
    }
  }
  const dropped = new Set(roles.map(({ oid }) => oid));
  for (const role of storedRoles(schema)) {
    const memberOf = dropped.has(role.oid) ? [] : role.memberOf.filter((link) => !dropped.has(link.role));
    if (memberOf.length < role.memberOf.length) edit.put({ ...role, memberOf });
    if (sliceOver(2 + role.memberOf.length)) yield;
  }
  const found = yield* referencesTo(edit, dropped);
  if (found) {
    const message = `role "${nameOfRole(edit, found.role)}" cannot be dropped because some objects depend on it`;
    throw new SqlError(SqlState.dependentObjectsStillExist, message, { detail: found.lines.join('\n') });
  }
  for (const role of roles) edit.remove(role);
}
