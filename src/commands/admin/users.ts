// Reads the statements about users, owners and grants from the parser's tree.

import type { GrantStmt, Node, RoleSpec } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import type { AccessChange, UserAttributes } from '../../catalog/users.ts';
import type { RoleCreation } from '../../sql/parse/restore-user.ts';

/** PostgreSQL's other switches, each with the one value that is true of every Stint user. */
const FIXED_SWITCHES = new Map([
  ['createdb', false],
  ['createrole', false],
  ['isreplication', false],
  ['bypassrls', false],
  ['inherit', true],
]);

const CLAUSES: Record<string, string | undefined> = {
  isreplication: 'REPLICATION',
  connectionlimit: 'CONNECTION LIMIT',
  validUntil: 'VALID UNTIL',
  addroleto: 'IN ROLE',
  rolemembers: 'members',
  adminmembers: 'ADMIN',
};

const TAGS: Record<string, string | undefined> = {
  CreateRoleStmt: 'CREATE ROLE',
  AlterRoleStmt: 'ALTER ROLE',
  DropRoleStmt: 'DROP ROLE',
};

/** Undefined for any other statement. */
export function accessTagOf(node: Node): string | undefined {
  if ('RenameStmt' in node && node.RenameStmt.renameType === 'OBJECT_DATABASE') return 'ALTER DATABASE';
  if ('RenameStmt' in node && node.RenameStmt.renameType === 'OBJECT_ROLE') return 'ALTER ROLE';
  if ('AlterOwnerStmt' in node && node.AlterOwnerStmt.objectType === 'OBJECT_DATABASE') return 'ALTER DATABASE';
  if ('GrantStmt' in node) return node.GrantStmt.is_grant ? 'GRANT' : 'REVOKE';
  return TAGS[Object.keys(node)[0]];
}

/** For a statement that `accessTagOf` knows. `self` is the session's user. */
export function accessChangeOf(node: Node, self: string): AccessChange {
  if ('CreateRoleStmt' in node) {
    const { role = '', stmt_type, options, id }: RoleCreation = node.CreateRoleStmt;
    const attributes = { canLogIn: stmt_type === 'ROLESTMT_USER', ...attributesOf(options) };
    return { kind: 'create user', name: role, id, attributes };
  }
  if ('AlterRoleStmt' in node) {
    const { role = {}, options } = node.AlterRoleStmt;
    return { kind: 'alter user', name: nameOf(role, self), attributes: attributesOf(options) };
  }
  if ('DropRoleStmt' in node) {
    const { roles, missing_ok = false } = node.DropRoleStmt;
    return { kind: 'drop users', names: rolesIn(roles).map((role) => nameOf(role, self)), missingOk: missing_ok };
  }
  if ('RenameStmt' in node) {
    if (node.RenameStmt.renameType === 'OBJECT_ROLE') throw unsupported('renaming a user');
    return { kind: 'rename database', database: node.RenameStmt.subname ?? '', name: node.RenameStmt.newname ?? '' };
  }
  if ('AlterOwnerStmt' in node) {
    const { object, newowner = {} } = node.AlterOwnerStmt;
    return { kind: 'change owner', database: textOf(object) ?? '', owner: nameOf(newowner, self) };
  }
  return grantOf((node as { GrantStmt: GrantStmt }).GrantStmt, self);
}

/** For the event log. It never holds a password. */
export function describeAccessChange(change: AccessChange): string {
  if ('attributes' in change) {
    const { password, ...switches } = change.attributes;
    const clauses = Object.entries(switches).map(([name, isOn]) => {
      return `${isOn ? '' : 'NO'}${name === 'canLogIn' ? 'LOGIN' : 'SUPERUSER'}`;
    });
    if (change.kind === 'alter user' && change.oldPassword)
      clauses.push(`${change.oldPassword.toUpperCase()} OLD PASSWORD`);
    return [change.kind, change.name, ...clauses, ...(password === undefined ? [] : ['PASSWORD'])].join(' ');
  }
  if (change.kind === 'set default') {
    const subject = [change.user && `user ${change.user}`, change.database && `database ${change.database}`];
    return `${change.value === undefined ? 'reset' : 'set'} ${change.name ?? 'all'} for ${subject.filter(Boolean).join(' in ')}`;
  }
  if (change.kind === 'create token') return `create token ${change.name} for ${change.user} on ${change.database}`;
  if (change.kind === 'drop token') return `drop token ${change.name} on ${change.database}`;
  if (change.kind === 'drop users') return `drop user ${change.names.join(', ')}`;
  if (change.kind === 'change owner') return `give database ${change.database} to ${change.owner}`;
  if (change.kind === 'rename database') return `rename database ${change.database} to ${change.name}`;
  const direction = change.kind === 'grant' ? 'to' : 'from';
  return `${change.kind} ${change.isEntryOnly ? 'connect on ' : ''}${change.databases.join(', ')} ${direction} ${change.users.join(', ') || 'nobody'}`;
}

function grantOf(statement: GrantStmt, self: string): AccessChange {
  const { is_grant: isGrant, objtype, objects, privileges = [], grantees, grant_option } = statement;
  if (objtype !== 'OBJECT_DATABASE') throw unsupported('privileges within the system database');
  if (grant_option || statement.grantor) throw unsupported('GRANT OPTION and GRANTED BY');
  // PUBLIC never has a right, so there is nothing to take from it.
  const roles = rolesIn(grantees).filter(({ roletype }) => isGrant || roletype !== 'ROLESPEC_PUBLIC');
  const takesConnect = privileges.some((node) => 'AccessPriv' in node && node.AccessPriv.priv_name === 'connect');
  if (privileges.length > (takesConnect ? 1 : 0) && roles.length > 0 && (isGrant || !takesConnect)) {
    throw unsupported('CREATE and TEMPORARY on a database other than the current one');
  }
  const databases = bounded(objects).map((object) => textOf(object) ?? '');
  return {
    kind: isGrant ? 'grant' : 'revoke',
    databases,
    users: roles.map((role) => nameOf(role, self)),
    isEntryOnly: takesConnect,
  };
}

function attributesOf(options: readonly Node[] = []): UserAttributes {
  const attributes: { -readonly [Name in keyof UserAttributes]: UserAttributes[Name] } = {};
  const seen = new Set<string>();
  for (const node of options) {
    const { defname = '', arg, location } = 'DefElem' in node ? node.DefElem : {};
    if (seen.has(defname)) throw new SqlError(SqlState.syntaxError, 'conflicting or redundant options', { location });
    seen.add(defname);
    const isOn = arg && 'Boolean' in arg ? (arg.Boolean.boolval ?? false) : undefined;
    if (defname === 'superuser') attributes.isAdministrator = isOn;
    else if (defname === 'canlogin') attributes.canLogIn = isOn;
    else if (defname === 'password') attributes.password = checkedPassword(textOf(arg));
    else if (isOn === undefined || FIXED_SWITCHES.get(defname) !== isOn) {
      throw unsupported(`users with ${CLAUSES[defname] ?? `${isOn ? '' : 'NO'}${defname.toUpperCase()}`}`, location);
    }
  }
  return attributes;
}

/** As in PostgreSQL, the empty password is no password. */
export function checkedPassword(written: string | undefined): string | null {
  const password = written || null;
  const bytes = Buffer.byteLength(password ?? '');
  if (bytes > LIMITS.passwordBytes) throw overLimit('the length of the password', bytes, LIMITS.passwordBytes);
  if (/^md5[0-9a-f]{32}$/.test(password ?? '')) throw unsupported('MD5 passwords');
  return password;
}

function bounded(nodes: readonly Node[] = []): readonly Node[] {
  if (nodes.length <= LIMITS.namesPerGrant) return nodes;
  throw overLimit('the number of names in the list', nodes.length, LIMITS.namesPerGrant);
}

function rolesIn(nodes: readonly Node[] | undefined): RoleSpec[] {
  return bounded(nodes).map((node) => ('RoleSpec' in node ? node.RoleSpec : {}));
}

function nameOf({ roletype, rolename, location }: RoleSpec, self: string): string {
  if (roletype === 'ROLESPEC_PUBLIC') throw unsupported('PUBLIC in place of a user', location);
  return rolename ?? self;
}

function textOf(node: Node | undefined): string | undefined {
  return node && 'String' in node ? node.String.sval : undefined;
}
