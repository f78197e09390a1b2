// The statements about roles and privileges. Each name in one is a role of the database or a user of the cluster.
// 1. What concerns only the database is a transactional change to its schema.
// 2. What concerns the cluster is passed on as an administrative statement, and takes effect at once.

import type { AlterRoleStmt, DefElem, DropRoleStmt, GrantStmt, Node, RenameStmt, RoleSpec } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { bodyOf, dottedName, optionsOf } from '../../sql/bind/command-syntax.ts';
import type { RoleCreation } from '../../sql/parse/restore-user.ts';
import type { Role } from '../../sql/schema/objects.ts';
import { ALL_PRIVILEGES, Privilege } from '../../sql/schema/privileges.ts';
import { findRole, missingRole, OWNER_ROLE } from '../../sql/schema/roles.ts';
import type { SchemaEdit } from '../ddl/edit.ts';
import { lookUpRole, type Named, specsOf, writtenRole } from '../ddl/role-names.ts';
import { runEdit } from '../ddl/run-edit.ts';
import type { CommandFrame } from '../frame.ts';
import { alterDefaultPrivileges } from './default-privileges.ts';
import { changeDatabasePrivileges, changePrivileges, itemsOf, privilegesOf } from './grants.ts';
import { changeMemberships } from './memberships.ts';
import { dropOwned, reassignOwned } from './owned.ts';
import {
  alterRole,
  claimRoleName,
  commentOnDatabase,
  commentOnRole,
  completeUser,
  createRole,
  dropRoles,
  OPTIONS_OF_DATABASE,
  type RoleOptions,
  renameRole,
} from './roles.ts';

/** Runs a statement about the cluster, or throws if the session may not from where it is. */
type Administer = (node: Node) => Task<unknown>;

export function roleTagOf(node: Node): string | undefined {
  if ('GrantStmt' in node) return node.GrantStmt.is_grant ? 'GRANT' : 'REVOKE';
  if ('GrantRoleStmt' in node) return node.GrantRoleStmt.is_grant ? 'GRANT ROLE' : 'REVOKE ROLE';
  if ('RenameStmt' in node) return node.RenameStmt.renameType === 'OBJECT_ROLE' ? 'ALTER ROLE' : undefined;
  if ('CommentStmt' in node)
    return ['OBJECT_ROLE', 'OBJECT_DATABASE'].includes(node.CommentStmt.objtype ?? '') ? 'COMMENT' : undefined;
  return TAGS[Object.keys(node)[0]];
}

const TAGS: Readonly<Record<string, string | undefined>> = {
  CreateRoleStmt: 'CREATE ROLE',
  AlterRoleStmt: 'ALTER ROLE',
  DropRoleStmt: 'DROP ROLE',
  AlterDefaultPrivilegesStmt: 'ALTER DEFAULT PRIVILEGES',
  ReassignOwnedStmt: 'REASSIGN OWNED',
  DropOwnedStmt: 'DROP OWNED',
};

export class RoleCommand {
  constructor(
    private readonly node: Node,
    private readonly frame: CommandFrame,
    private readonly administer: Administer,
  ) {}

  run(): Task {
    const { node } = this;
    if ('CreateRoleStmt' in node) return this.create(node.CreateRoleStmt);
    if ('AlterRoleStmt' in node) return this.alter(node.AlterRoleStmt);
    if ('DropRoleStmt' in node) return this.drop(node.DropRoleStmt);
    if ('RenameStmt' in node) return this.rename(node.RenameStmt);
    if ('GrantStmt' in node && node.GrantStmt.objtype === 'OBJECT_DATABASE') return this.grantDatabase(node.GrantStmt);
    return this.edit(function* (edit) {
      if ('GrantStmt' in node) yield* changePrivileges(edit, node.GrantStmt);
      if ('GrantRoleStmt' in node) yield* changeMemberships(edit, node.GrantRoleStmt);
      if ('AlterDefaultPrivilegesStmt' in node) yield* alterDefaultPrivileges(edit, node.AlterDefaultPrivilegesStmt);
      if ('ReassignOwnedStmt' in node) yield* reassignOwned(edit, node.ReassignOwnedStmt);
      if ('DropOwnedStmt' in node) yield* dropOwned(edit, node.DropOwnedStmt);
      if ('CommentStmt' in node) {
        const { objtype, object, comment } = node.CommentStmt;
        const [name] = dottedName(object);
        if (objtype === 'OBJECT_DATABASE') commentOnDatabase(edit, name, comment || undefined);
        else yield* commentOnRole(edit, { rolename: name }, comment || undefined);
      }
    });
  }

  private *edit(change: (edit: SchemaEdit) => Task): Task {
    const { frame, node } = this;
    frame.admitWrite(roleTagOf(node) as string);
    yield* runEdit(frame, node, (edit) => {
      if (!('GrantStmt' in node)) edit.requirePermanent();
      return change(edit);
    });
  }

  /** An administrator's role is a user of the cluster, unless it cannot log in and is made inside a transaction. */
  private *create(statement: RoleCreation): Task {
    const { frame } = this;
    const { role: name = '', stmt_type } = statement;
    const options = optionsOf(statement.options);
    const isOn = (option: string): boolean | undefined =>
      options.has(option) ? !!bodyOf(options.get(option)?.arg, 'Boolean')?.boolval : undefined;
    const needsUser =
      (isOn('canlogin') ?? stmt_type === 'ROLESTMT_USER') || isOn('superuser') || options.get('password')?.arg;
    const isAdministrator = frame.actor.isSuperuser && !frame.parent && !frame.inTransactionBlock;
    if (!needsUser && !isAdministrator) return yield* this.edit((edit) => createRole(edit, name, options));
    if (frame.actor.isSuperuser && (yield* lookUpRole(frame, { rolename: name })).role?.userId === undefined)
      claimRoleName(frame, name);
    const [ofCluster, ofDatabase] = divide(options);
    yield* this.administer({ CreateRoleStmt: { ...statement, options: ofCluster } });
    if (ofDatabase.size > 0) yield* this.edit((edit) => completeUser(edit, name, ofDatabase));
  }

  private *alter(statement: AlterRoleStmt): Task {
    const { role: spec = {}, action = 1 } = statement;
    const options = optionsOf(statement.options);
    if (isOwnRole(yield* lookUpRole(this.frame, spec)))
      return yield* this.edit((edit) => alterRole(edit, spec, options, action));
    const [ofCluster, ofDatabase] = divide(options);
    if (ofCluster.length > 0 || ofDatabase.size === 0)
      yield* this.administer({ AlterRoleStmt: { ...statement, options: ofCluster } });
    if (ofDatabase.size > 0) yield* this.edit((edit) => alterRole(edit, spec, ofDatabase, action));
  }

  private *rename({ subname: rolename = '', newname = '' }: RenameStmt): Task {
    const named = yield* lookUpRole(this.frame, { rolename });
    if (named.user) throw unsupported('renaming a user');
    if (!named.role) throw missingRole(rolename);
    yield* this.edit((edit) => renameRole(edit, { rolename }, newname));
  }

  private *drop(statement: DropRoleStmt): Task {
    const { frame, administer } = this;
    const [oids, users]: [Set<number>, Node[]] = [new Set(), []];
    for (const spec of specsOf(statement.roles)) {
      if (spec.rolename === undefined)
        throw new SqlError(SqlState.invalidParameterValue, 'cannot use special role specifier in DROP ROLE');
      const { role, user } = yield* lookUpRole(frame, spec);
      if (user) users.push({ RoleSpec: spec });
      if (role && role.oid !== OWNER_ROLE) oids.add(role.oid);
      if (role || user) continue;
      if (!statement.missing_ok) throw missingRole(spec.rolename);
      const message = `${missingRole(spec.rolename).message}, skipping`;
      frame.notice({ severity: 'NOTICE', code: SqlState.successfulCompletion, message });
    }
    function* dropUsers(): Task {
      if (users.length > 0) yield* administer({ DropRoleStmt: { ...statement, roles: users } });
    }
    if (oids.size === 0) return yield* dropUsers();
    yield* this.edit(function* (edit) {
      yield* dropRoles(
        edit,
        [...oids].flatMap((oid): Role | [] => findRole(edit.schema, oid) ?? []),
      );
      yield* dropUsers();
    });
  }

  /** The cluster keeps who may enter, and who has every right. The database keeps the rest. */
  private *grantDatabase(statement: GrantStmt): Task {
    const { frame } = this;
    const { is_grant: isGrant, objects = [] } = statement;
    const isHere = (node: Node): boolean => dottedName(node)[0] === frame.databaseName;
    if (!objects.every(isHere)) {
      yield* this.administer({ GrantStmt: statement });
      return;
    }
    const privileges = privilegesOf(itemsOf(statement), ALL_PRIVILEGES.database, 'database');
    const isEntry = (privileges & Privilege.CONNECT) !== 0;
    const [ofCluster, ofDatabase]: RoleSpec[][] = [[], []];
    for (const spec of specsOf(statement.grantees)) {
      const isPublic = spec.roletype === 'ROLESPEC_PUBLIC';
      if (isPublic && isGrant && isEntry) throw unsupported('letting PUBLIC into a database');
      const { role, user } = yield* lookUpRole(frame, spec);
      if (!isPublic && !role && !user) throw missingRole(writtenRole(frame, spec));
      if (user && isEntry) ofCluster.push({ roletype: 'ROLESPEC_CSTRING', rolename: user.name });
      if (user && !isEntry && !isGrant && frame.backend.database.record.granteeIds?.includes(user.id))
        throw unsupported('taking single privileges from a user who was granted ALL on the database');
      const isSettled = isGrant
        ? privileges === Privilege.CONNECT || !statement.privileges
        : !role || role.oid === OWNER_ROLE;
      if (!user || !isEntry || !isSettled) ofDatabase.push(spec);
    }
    const nodes = (specs: RoleSpec[]): Node[] => specs.map((spec) => ({ RoleSpec: spec }));
    if (ofCluster.length > 0) {
      const entry = statement.privileges && [{ AccessPriv: { priv_name: 'connect' } }];
      yield* this.administer({ GrantStmt: { ...statement, privileges: entry, grantees: nodes(ofCluster) } });
    }
    if (ofDatabase.length > 0)
      yield* this.edit((edit) => changeDatabasePrivileges(edit, { ...statement, grantees: nodes(ofDatabase) }));
  }
}

export function isOwnRole({ role, user }: Named): boolean {
  return role !== undefined && role.oid !== OWNER_ROLE && !user;
}

/** A user's options: those that the cluster keeps, and those that hold only in this database. */
function divide(options: RoleOptions): [Node[], RoleOptions] {
  const isOfDatabase = ([name]: [string, DefElem]): boolean => OPTIONS_OF_DATABASE.includes(name);
  const ofCluster = [...options].filter((option) => !isOfDatabase(option)).map(([, option]) => ({ DefElem: option }));
  return [ofCluster, new Map([...options].filter(isOfDatabase))];
}
