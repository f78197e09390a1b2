// The rights that a user of the cluster has within one database.

import type { DatabaseRecord } from '../catalog/databases.ts';
import type { Oid } from '../sql/schema/objects.ts';
import { type Actor, actorWith, NO_ROLE, OWNER_ROLE } from '../sql/schema/roles.ts';
import type { Schema } from '../sql/schema/schema.ts';

export function roleOfUser(schema: Schema, record: DatabaseRecord, userId: string): Oid | undefined {
  return userId === record.ownerId ? OWNER_ROLE : schema.roleOfUser(userId)?.oid;
}

export function actorOfUser(schema: Schema, record: DatabaseRecord, userId: string, isAdministrator: boolean): Actor {
  const own = roleOfUser(schema, record, userId) ?? NO_ROLE;
  const actor = actorWith(schema, own, record.granteeIds?.includes(userId) ?? false);
  if (isAdministrator) return { ...actor, userId, key: -actor.key, isSuperuser: true, bypassesRowSecurity: true };
  // The temporary objects that the user made before having a role are still theirs.
  return { ...actor, userId, roles: new Set([...actor.roles, NO_ROLE]) };
}
