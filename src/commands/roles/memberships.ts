// GRANT and REVOKE of one role to another. A membership is stored in its member, once for each grantor.

import type { GrantRoleStmt, RoleSpec } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import { bodiesOf, optionFlag } from '../../sql/bind/command-syntax.ts';
import { dependentPrivileges } from '../../sql/schema/acl.ts';
import type { Membership, Oid } from '../../sql/schema/objects.ts';
import { actsFor } from '../../sql/schema/privileges.ts';
import { administers, OWNER_ROLE, PG_DATABASE_OWNER, rolesReached, storedRoles } from '../../sql/schema/roles.ts';
import type { SchemaEdit } from '../ddl/edit.ts';
import { nameOfRole, roleAt, roleFor, rolesFor } from '../ddl/role-names.ts';

type Options = Partial<Pick<Membership, 'admin' | 'inherit' | 'set'>>;

interface Link extends Membership {
  readonly member: Oid;
}

export function* changeMemberships(edit: SchemaEdit, statement: GrantRoleStmt): Task {
  const options: { -readonly [Name in keyof Options]: boolean } = {};
  for (const option of bodiesOf(statement.opt, 'DefElem')) {
    const { defname: name, location } = option;
    if (name !== 'admin' && name !== 'inherit' && name !== 'set')
      throw new SqlError(SqlState.syntaxError, `unrecognized role option "${name}"`, { location });
    options[name] = optionFlag(option);
  }
  const grantor = statement.grantor && (yield* roleFor(edit, statement.grantor));
  const members = yield* rolesFor(edit, statement.grantee_roles);
  const granted = bodiesOf(statement.granted_roles, 'AccessPriv');
  if (granted.some(({ cols, priv_name }) => cols || !priv_name))
    throw new SqlError(SqlState.invalidGrantOperation, 'column names cannot be included in GRANT/REVOKE ROLE');
  const specs = granted.map(({ priv_name }): RoleSpec => ({ roletype: 'ROLESPEC_CSTRING', rolename: priv_name }));
  for (const role of yield* rolesFor(
    edit,
    specs.map((spec) => ({ RoleSpec: spec })),
  )) {
    if (statement.is_grant) yield* addMembers(edit, role, members, options, grantor);
    else yield* removeMembers(edit, role, members, options, statement.behavior === 'DROP_CASCADE', grantor);
  }
}

/** Checks the current role's right to change the members of `role`, and gives the grantor to record. */
function grantorFor(edit: SchemaEdit, role: Oid, named: Oid | undefined, verb: 'grant' | 'revoke'): Oid {
  const { schema, frame } = edit;
  const { actor } = frame;
  const name = nameOfRole(edit, role);
  const denied = (what: string, detail: string): SqlError =>
    new SqlError(SqlState.insufficientPrivilege, `permission denied to ${verb} ${what}`, { detail });
  if (!administers(schema, actor, role))
    throw denied(`role "${name}"`, `Only roles with the ADMIN option on role "${name}" may ${verb} this role.`);
  const isAdmin = (member: Oid): boolean =>
    member === OWNER_ROLE ||
    (member > 1 && roleAt(edit, member).memberOf.some((link) => link.role === role && link.admin));
  if (named === undefined) {
    const best = actor.isSuperuser || actor.ownsDatabase ? OWNER_ROLE : [...actor.roles].find(isAdmin);
    if (best !== undefined) return best;
    throw denied(`role "${name}"`, 'The grantor must inherit the ADMIN option.');
  }
  const as = `privileges as role "${nameOfRole(edit, named)}"`;
  if (!actsFor(actor, named)) throw denied(as, 'Only roles with its privileges may act as it.');
  if (verb === 'grant' && !isAdmin(named))
    throw denied(as, `The grantor must have the ADMIN option on role "${name}".`);
  return named;
}

function linksTo({ schema }: SchemaEdit, role: Oid): Link[] {
  return storedRoles(schema).flatMap(({ oid, memberOf }) => {
    spend(1 + (memberOf.length >> 2));
    return memberOf.filter((link) => link.role === role).map((link) => ({ ...link, member: oid }));
  });
}

/** Replaces or, without `changed`, removes the membership. */
export function setLink(edit: SchemaEdit, member: Oid, { role, grantor }: Membership, changed?: Options): void {
  const own = roleAt(edit, member);
  const old = own.memberOf.find((link) => link.role === role && link.grantor === grantor);
  const first = { role, grantor, admin: false, inherit: !own.noInherit, set: true };
  const memberOf = own.memberOf.filter((link) => link !== old).concat(changed ? { ...(old ?? first), ...changed } : []);
  if (memberOf.length > LIMITS.membershipsPerRole)
    throw overLimit('the number of roles that one role is granted', memberOf.length, LIMITS.membershipsPerRole);
  spend(memberOf.length >> 1);
  edit.put({ ...own, memberOf });
}

export function* addMembers(edit: SchemaEdit, role: Oid, members: readonly Oid[], options: Options, by?: Oid): Task {
  if (members.length === 0) return;
  if (role === PG_DATABASE_OWNER || members.includes(PG_DATABASE_OWNER))
    throw unsupported('memberships of pg_database_owner');
  const grantor = grantorFor(edit, role, by, 'grant');
  const name = nameOfRole(edit, role);
  const above = rolesReached(edit.schema, [role], () => true);
  for (const member of members) {
    const memberName = nameOfRole(edit, member);
    if (above.has(member))
      throw new SqlError(SqlState.invalidGrantOperation, `role "${name}" is a member of role "${memberName}"`);
    if (options.admin && grantor !== OWNER_ROLE && dependsOn(linksTo(edit, role), grantor, member))
      throw new SqlError(SqlState.invalidGrantOperation, 'ADMIN option cannot be granted back to your own grantor');
    const old = roleAt(edit, member).memberOf.find((link) => link.role === role && link.grantor === grantor);
    if (old && Object.entries(options).every(([option, isOn]) => old[option as keyof Options] === isOn)) {
      edit.notice(
        `role "${memberName}" has already been granted membership in role "${name}" by role "${nameOfRole(edit, grantor)}"`,
      );
    } else setLink(edit, member, { role, grantor, admin: false, inherit: true, set: true }, options);
    if (sliceOver(20)) yield;
  }
  const count = storedRoles(edit.schema).reduce((sum, { memberOf }) => sum + memberOf.length, 0);
  if (count > LIMITS.memberships)
    throw overLimit('the number of memberships in the database', count, LIMITS.memberships);
}

/** The members that have the ADMIN option by a chain of grants from the owner. */
function administrators(links: readonly Link[]): Set<Oid> {
  const given = new Map<Oid, Oid[]>();
  for (const { admin, grantor, member } of links) {
    if (admin && !given.get(grantor)?.push(member)) given.set(grantor, [member]);
  }
  const reached = new Set([OWNER_ROLE]);
  for (const grantor of reached) for (const member of given.get(grantor) ?? []) reached.add(member);
  spend(2 * links.length);
  return reached;
}

function dependsOn(links: readonly Link[], grantor: Oid, member: Oid): boolean {
  return !administrators(links.filter((link) => link.member !== member)).has(grantor);
}

export function* removeMembers(
  edit: SchemaEdit,
  role: Oid,
  members: readonly Oid[],
  options: Options,
  cascade: boolean,
  by?: Oid,
): Task {
  const grantor = grantorFor(edit, role, by, 'revoke');
  for (const member of members) {
    const link = roleAt(edit, member).memberOf.find((own) => own.role === role && own.grantor === grantor);
    if (link) setLink(edit, member, link, Object.keys(options).length > 0 ? options : undefined);
    else {
      const [name, memberName, grantorName] = [role, member, grantor].map((oid) => nameOfRole(edit, oid));
      const message = `role "${memberName}" has not been granted membership in role "${name}" by role "${grantorName}"`;
      edit.frame.notice({ severity: 'WARNING', code: SqlState.warning, message });
    }
    if (sliceOver(20)) yield;
  }
  yield* removeOrphans(edit, role, cascade);
}

/** A membership lasts only as long as its grantor has the ADMIN option. */
function* removeOrphans(edit: SchemaEdit, role: Oid, cascade: boolean): Task {
  const links = linksTo(edit, role);
  const grantors = administrators(links);
  for (const link of links) {
    if (grantors.has(link.grantor)) continue;
    if (!cascade) throw dependentPrivileges();
    setLink(edit, link.member, link);
    if (sliceOver(20)) yield;
  }
}
