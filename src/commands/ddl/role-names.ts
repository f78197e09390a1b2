// From the names of roles in a command to their oids. A user of the cluster is given a role when first named.

import type { Node, RoleSpec } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import type { UserSummary } from '../../catalog/users.ts';
import { findUser } from '../../introspection/sys/gather.ts';
import { bodiesOf } from '../../sql/bind/command-syntax.ts';
import type { Oid, Role } from '../../sql/schema/objects.ts';
import {
  findRole,
  missingRole,
  OWNER_ROLE,
  PUBLIC_ROLE,
  plainRole,
  roleByName,
  roleNameOf,
} from '../../sql/schema/roles.ts';
import { truncateName } from '../../sql/types/text.ts';
import type { CommandFrame } from '../frame.ts';
import type { SchemaEdit } from './edit.ts';

export function specsOf(nodes: readonly Node[] = []): RoleSpec[] {
  if (nodes.length <= LIMITS.namesPerGrant) return bodiesOf(nodes, 'RoleSpec');
  throw overLimit('the number of names in the list', nodes.length, LIMITS.namesPerGrant);
}

export function writtenRole(frame: CommandFrame, { roletype, rolename }: RoleSpec): string {
  if (roletype === 'ROLESPEC_PUBLIC') return 'public';
  return rolename ?? (roletype === 'ROLESPEC_SESSION_USER' ? frame.sessionUserName : frame.userName);
}

export function ownerNameOf({ backend }: CommandFrame): string {
  return backend.database.record.owner;
}

export function nameOfRole({ frame, schema }: SchemaEdit, oid: Oid): string {
  return roleNameOf(schema, ownerNameOf(frame), oid) ?? String(oid);
}

export function roleAt({ schema }: SchemaEdit, oid: Oid): Role {
  return findRole(schema, oid) as Role;
}

/** What a name stands for: a role of the database, a user of the cluster, or both. */
export interface Named {
  readonly role?: Role;
  readonly user?: UserSummary;
}

export function* lookUpRole(frame: CommandFrame, spec: RoleSpec): Task<Named> {
  const { schema, actor } = frame;
  const isCurrent = spec.roletype === 'ROLESPEC_CURRENT_USER' || spec.roletype === 'ROLESPEC_CURRENT_ROLE';
  const name = writtenRole(frame, spec);
  const role = isCurrent ? findRole(schema, actor.oid) : roleByName(schema, ownerNameOf(frame), name);
  if (role && role.oid !== OWNER_ROLE && role.userId === undefined) return { role };
  const user = spec.roletype === 'ROLESPEC_PUBLIC' ? undefined : yield* findUser(frame, name);
  if (!user || role?.oid === OWNER_ROLE) return { role, user };
  return { role: schema.roleOfUser(user.id), user };
}

export function* roleFor(edit: SchemaEdit, spec: RoleSpec): Task<Oid> {
  const { role, user } = yield* lookUpRole(edit.frame, spec);
  if (role) return role.oid;
  if (!user) throw missingRole(writtenRole(edit.frame, spec));
  return addRoleForUser(edit, user).oid;
}

export function* rolesFor(edit: SchemaEdit, nodes: readonly Node[] | undefined, allowsPublic = false): Task<Oid[]> {
  const oids = new Set<Oid>();
  for (const spec of specsOf(nodes))
    oids.add(allowsPublic && spec.roletype === 'ROLESPEC_PUBLIC' ? PUBLIC_ROLE : yield* roleFor(edit, spec));
  return [...oids];
}

/** A new user of an old name inherits nothing, so the old one's role makes way. A role of the database keeps its name. */
function addRoleForUser(edit: SchemaEdit, { id, name }: { readonly id: string; readonly name: string }): Role {
  const oid = edit.newOid();
  const namesake = edit.schema.roleNamed(name);
  const numbered = (number: Oid): string => `${truncateName(`${number}_${name}`)}`;
  if (namesake?.userId !== undefined) edit.put({ ...namesake, name: numbered(namesake.oid) });
  return edit.put({ ...plainRole(oid, edit.schema.roleNamed(name) ? numbered(oid) : name), userId: id });
}

/** The role that is to own what the current user creates. */
export function creatingRole(edit: SchemaEdit): Oid {
  const { actor, currentUser } = edit.frame;
  if (actor.isSuperuser || actor.ownsDatabase) return OWNER_ROLE;
  if (edit.isTemporary || findRole(edit.schema, actor.oid)) return actor.oid;
  if (currentUser.userId !== undefined)
    return addRoleForUser(edit, { id: currentUser.userId, name: currentUser.name }).oid;
  throw new SqlError(SqlState.undefinedObject, `role "${currentUser.name}" has been dropped`);
}
