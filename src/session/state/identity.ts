// Who a session acts as, and the rights that this comes to under one schema.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { DatabaseRecord } from '../../catalog/databases.ts';
import type { UserSummary } from '../../catalog/users.ts';
import { type Actor, actorOf, mayBecome, NO_ROLE, roleByName } from '../../sql/schema/roles.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { actorOfUser } from '../../tenant/actors.ts';
import type { Identity } from '../settings/settings.ts';

export function actorFor(identity: Identity, schema: Schema, record: DatabaseRecord): Actor {
  const { name, oid, userId, isAdministrator = false, chosenBy } = identity;
  if (chosenBy)
    return actorFor({ ...identityFor(name, chosenBy, schema, record, 'role'), isAdministrator: false }, schema, record);
  if (userId === undefined) return actorOf(schema, oid ?? NO_ROLE);
  return actorOfUser(schema, record, userId, isAdministrator);
}

/** Who `from` becomes by setting `key` to the name. `user` is the cluster's user of that name, where that was asked. */
export function identityFor(
  name: string,
  from: Identity,
  schema: Schema,
  record: DatabaseRecord,
  key: string,
  user?: UserSummary,
): Identity {
  if (name === from.name) return from;
  const role = user && user.id !== record.ownerId ? schema.roleOfUser(user.id) : roleByName(schema, record.owner, name);
  if (!role && !user) throw new SqlError(SqlState.invalidParameterValue, `role "${name}" does not exist`);
  const userId = user?.id ?? role?.userId;
  if (from.isAdministrator && userId !== undefined) return { name, userId, isAdministrator: user?.isAdministrator };
  const actor = actorFor(from, schema, record);
  // A dump names another grantor by SET SESSION AUTHORIZATION, so the owner may use that for the database's own roles.
  const isEntitled = key === 'role' || actor.isSuperuser || actor.ownsDatabase;
  if (role && isEntitled && mayBecome(schema, actor, role.oid)) return { name, oid: role.oid };
  throw new SqlError(SqlState.insufficientPrivilege, `permission denied to set ${key.replace('_', ' ')} "${name}"`);
}

/** Remembers the last answer, which nearly every statement asks for again. */
export class ActorCache {
  private identity: Identity | undefined = undefined;
  private revision: object | undefined = undefined;
  private record: DatabaseRecord | undefined = undefined;
  private actor: Actor | undefined = undefined;

  get(identity: Identity, schema: Schema, record: DatabaseRecord): Actor {
    if (identity !== this.identity || schema.revision !== this.revision || record !== this.record) {
      this.actor = actorFor(identity, schema, record);
      this.identity = identity;
      this.revision = schema.revision;
      this.record = record;
    }
    return this.actor as Actor;
  }
}
