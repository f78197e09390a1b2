// The roles of one database, and whose rights each has.
// 1. The database's owner is always OWNER_ROLE, whichever user that is, so what it owns follows a change of owner.
// 2. Another user of the cluster gets a role here when something first refers to them. It knows them by id.
// 3. No role has any right outside its database. Only a session's login does.

import { SqlError, SqlState } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import type { Membership, Oid, Role } from './objects.ts';
import type { Schema } from './schema.ts';

export const PUBLIC_ROLE = 0;
/** Stands for a user to whom nothing in the database refers. */
export const NO_ROLE = 1;
export const OWNER_ROLE = 6170;
export const PG_DATABASE_OWNER = 6171;
export const PG_READ_ALL_DATA = 6181;
export const PG_WRITE_ALL_DATA = 6182;
export const PG_MAINTAIN = 6337;

export function plainRole(oid: Oid, name: string, memberOf: readonly Membership[] = []): Role {
  return { kind: 'role', oid, namespace: 0, name, memberOf };
}

const MONITORED = [3374, 3375, 3377].map((role) => ({
  role,
  grantor: OWNER_ROLE,
  inherit: true,
  set: true,
  admin: false,
}));

/** PostgreSQL's. Those about files, programs and the server can be granted, and open nothing. */
export const PREDEFINED_ROLES: readonly Role[] = [
  plainRole(PG_DATABASE_OWNER, 'pg_database_owner'),
  plainRole(PG_READ_ALL_DATA, 'pg_read_all_data'),
  plainRole(PG_WRITE_ALL_DATA, 'pg_write_all_data'),
  plainRole(3373, 'pg_monitor', MONITORED),
  plainRole(3374, 'pg_read_all_settings'),
  plainRole(3375, 'pg_read_all_stats'),
  plainRole(3377, 'pg_stat_scan_tables'),
  plainRole(4569, 'pg_read_server_files'),
  plainRole(4570, 'pg_write_server_files'),
  plainRole(4571, 'pg_execute_server_program'),
  plainRole(4200, 'pg_signal_backend'),
  plainRole(4544, 'pg_checkpoint'),
  plainRole(PG_MAINTAIN, 'pg_maintain'),
  plainRole(4550, 'pg_use_reserved_connections'),
  plainRole(6304, 'pg_create_subscription'),
  plainRole(6392, 'pg_signal_autovacuum_worker'),
];

/** Its name is the owner's, which the schema does not know. */
const UNTOUCHED_OWNER = plainRole(OWNER_ROLE, '');

export function findRole(schema: Schema, oid: Oid): Role | undefined {
  const stored = schema.find(oid);
  if (stored) return stored.kind === 'role' ? stored : undefined;
  return oid === OWNER_ROLE ? UNTOUCHED_OWNER : PREDEFINED_ROLES.find((role) => role.oid === oid);
}

export function isPredefined(oid: Oid): boolean {
  return PREDEFINED_ROLES.some((role) => role.oid === oid);
}

export function storedRoles(schema: Schema): Role[] {
  const roles = [...schema.roles];
  spend(roles.length >> 3);
  return roles;
}

/** A role of the database keeps its name when the database passes to a user who has the same one. */
export function roleByName(schema: Schema, ownerName: string, name: string): Role | undefined {
  const stored = name === '' ? undefined : schema.roleNamed(name);
  if (name === ownerName && (!stored || stored.userId !== undefined)) return findRole(schema, OWNER_ROLE);
  return stored ?? PREDEFINED_ROLES.find((role) => role.name === name);
}

export function roleNameOf(schema: Schema, ownerName: string, oid: Oid): string | undefined {
  return oid === OWNER_ROLE ? ownerName : findRole(schema, oid)?.name;
}

export function missingRole(name: string): SqlError {
  return new SqlError(SqlState.undefinedObject, `role "${name}" does not exist`);
}

/** The role itself, and all that it reaches through the memberships that pass the test. */
export function rolesReached(schema: Schema, start: readonly Oid[], follows: (link: Membership) => boolean): Set<Oid> {
  const reached = new Set(start);
  for (const oid of reached) {
    if (oid === OWNER_ROLE) reached.add(PG_DATABASE_OWNER);
    const links = findRole(schema, oid)?.memberOf ?? [];
    for (const link of links) if (follows(link)) reached.add(link.role);
    spend(2 + links.length);
  }
  return reached;
}

/** Whose rights apply. */
export interface Actor {
  readonly oid: Oid;
  /** Two actors with the same key have the same rights under one schema. */
  readonly key: number;
  /** For a user of the cluster who acts as themselves. */
  readonly userId?: string;
  /** The roles whose privileges it has, itself and PUBLIC included. */
  readonly roles: ReadonlySet<Oid>;
  /** An administrator passes every check within the database. */
  readonly isSuperuser: boolean;
  /** The database's owner, or someone with the owner's rights, counts as the owner of every object and role. */
  readonly ownsDatabase: boolean;
  readonly bypassesRowSecurity: boolean;
}

const actors = new WeakMap<object, Map<Oid, Actor>>();
const REMEMBERED_ACTORS = 64;

/** A role with no more than the schema gives it, as the owner of a view or of a SECURITY DEFINER function is. */
export function actorOf(schema: Schema, oid: Oid): Actor {
  const revision = schema.rolesRevision;
  const known = actors.get(revision)?.get(oid);
  if (known) return known;
  const actor = actorWith(schema, oid, false);
  const others = actors.get(revision);
  actors.set(revision, (others && others.size < REMEMBERED_ACTORS ? others : new Map<Oid, Actor>()).set(oid, actor));
  return actor;
}

export function actorWith(schema: Schema, oid: Oid, hasOwnersRights: boolean): Actor {
  const roles = rolesReached(schema, hasOwnersRights ? [oid, OWNER_ROLE] : [oid], (link) => link.inherit).add(
    PUBLIC_ROLE,
  );
  const bypassesRowSecurity = findRole(schema, oid)?.bypassesRowSecurity ?? false;
  return {
    oid,
    key: 2 * oid + Number(hasOwnersRights),
    roles,
    isSuperuser: false,
    ownsDatabase: roles.has(OWNER_ROLE),
    bypassesRowSecurity,
  };
}

/** The role that stands for the actor in the schema. For all who have every right, that is the owner's. */
export function standingRole({ oid, isSuperuser, ownsDatabase }: Actor): Oid {
  return isSuperuser || ownsDatabase ? OWNER_ROLE : oid;
}

/** The owner has every option on every role but those of other users, in whose name only an administrator may act. */
function controls(schema: Schema, { isSuperuser, ownsDatabase }: Actor, role: Oid): boolean {
  return isSuperuser || (ownsDatabase && findRole(schema, role)?.userId === undefined);
}

/** Whether it has the ADMIN option. */
export function administers(schema: Schema, actor: Actor, role: Oid): boolean {
  if (controls(schema, actor, role)) return true;
  const members = [...rolesReached(schema, [actor.oid], () => true)];
  return members.some((oid) => findRole(schema, oid)?.memberOf.some((link) => link.role === role && link.admin));
}

/** Whether it has the SET option. */
export function mayBecome(schema: Schema, actor: Actor, role: Oid): boolean {
  return controls(schema, actor, role) || rolesReached(schema, [actor.oid], (link) => link.set).has(role);
}

export function isMember(schema: Schema, actor: Actor, role: Oid): boolean {
  return controls(schema, actor, role) || rolesReached(schema, [actor.oid], () => true).has(role);
}
