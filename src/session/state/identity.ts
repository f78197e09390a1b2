// Who a session acts as, and the rights that this comes to under one schema.

import type { DatabaseRecord } from '../../catalog/databases.ts';
import { type Actor, actorWith, NO_ROLE, OWNER_ROLE } from '../../sql/schema/roles.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { Identity } from '../settings/settings.ts';

export function actorFor(
  { oid, userId, isAdministrator = false }: Identity,
  schema: Schema,
  record: DatabaseRecord,
): Actor {
  if (userId === undefined) return actorWith(schema, oid ?? NO_ROLE, false);
  const own = userId === record.ownerId ? OWNER_ROLE : (schema.roleOfUser(userId)?.oid ?? NO_ROLE);
  const actor = actorWith(schema, own, record.granteeIds?.includes(userId) ?? false);
  return isAdministrator ? { ...actor, key: -actor.key, isSuperuser: true, bypassesRowSecurity: true } : actor;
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
