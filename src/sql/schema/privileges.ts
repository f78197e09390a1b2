// Who owns an object, and what a role may do with it.

import { SqlError, SqlState } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import { type Grant, isRelation, type Oid, type SchemaObject } from './objects.ts';
import {
  type Actor,
  findRole,
  OWNER_ROLE,
  PG_DATABASE_OWNER,
  PG_MAINTAIN,
  PG_READ_ALL_DATA,
  PG_WRITE_ALL_DATA,
  PUBLIC_ROLE,
} from './roles.ts';
import type { Schema } from './schema.ts';

/** The bits of a `Grant`, in the order of aclitem's letters. They are part of the stored format. */
export const Privilege = {
  INSERT: 1 << 0,
  SELECT: 1 << 1,
  UPDATE: 1 << 2,
  DELETE: 1 << 3,
  TRUNCATE: 1 << 4,
  REFERENCES: 1 << 5,
  TRIGGER: 1 << 6,
  EXECUTE: 1 << 7,
  USAGE: 1 << 8,
  CREATE: 1 << 9,
  TEMPORARY: 1 << 10,
  CONNECT: 1 << 11,
  SET: 1 << 12,
  'ALTER SYSTEM': 1 << 13,
  MAINTAIN: 1 << 14,
} as const;

export function privilegeNames(privileges: number): [name: string, bit: number][] {
  return Object.entries(Privilege).filter(([, bit]) => privileges & bit);
}

export type PrivilegeClass = 'table' | 'column' | 'sequence' | 'function' | 'type' | 'schema' | 'database';

const { INSERT, SELECT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER, EXECUTE, USAGE, CREATE, MAINTAIN } = Privilege;

export const ALL_PRIVILEGES: Readonly<Record<PrivilegeClass, number>> = {
  table: INSERT | SELECT | UPDATE | DELETE | TRUNCATE | REFERENCES | TRIGGER | MAINTAIN,
  column: INSERT | SELECT | UPDATE | REFERENCES,
  sequence: SELECT | UPDATE | USAGE,
  function: EXECUTE,
  type: USAGE,
  schema: USAGE | CREATE,
  database: CREATE | Privilege.TEMPORARY | Privilege.CONNECT,
};

const OF_PUBLIC: Partial<Record<PrivilegeClass, number>> = {
  function: EXECUTE,
  type: USAGE,
  database: Privilege.TEMPORARY,
};

/** By kind of object. A relation of any other kind has a table's privileges, and anything else has none. */
const CLASSES: Readonly<Record<string, PrivilegeClass | undefined>> = {
  namespace: 'schema',
  sequence: 'sequence',
  type: 'type',
  routine: 'function',
};

const PUBLIC_SCHEMA_OID = 2200;

export function classOf(object: SchemaObject): PrivilegeClass | undefined {
  return CLASSES[object.kind] ?? (isRelation(object) && object.kind !== 'index' ? 'table' : undefined);
}

/** Whether it has an owner of its own, with or without privileges. */
export function hasOwner(object: SchemaObject): boolean {
  return classOf(object) !== undefined || object.kind === 'collation' || object.kind.startsWith('text search');
}

/** An index, a policy or a trigger is a part of its relation, and has that one's owner. */
export function wholeOf(schema: Schema, object: SchemaObject): SchemaObject {
  const oid = object.kind === 'trigger' ? object.relation : 'table' in object ? object.table : undefined;
  return (oid === undefined ? undefined : schema.find(oid)) ?? object;
}

export function ownerOf(schema: Schema, object: SchemaObject): Oid {
  return wholeOf(schema, object).owner ?? (object.oid === PUBLIC_SCHEMA_OID ? PG_DATABASE_OWNER : OWNER_ROLE);
}

/** What holds until the first GRANT or REVOKE. */
export function defaultAcl(kind: PrivilegeClass, owner: Oid): Grant[] {
  if (kind === 'column') return [];
  const own = { grantee: owner, grantor: owner, privileges: ALL_PRIVILEGES[kind], grantable: 0 };
  const privileges = OF_PUBLIC[kind];
  return privileges ? [{ ...own, grantee: PUBLIC_ROLE, privileges }, own] : [own];
}

/** As the catalogs show it, where undefined stands for `defaultAcl`. */
export function explicitAclOf(object: SchemaObject): readonly Grant[] | undefined {
  if (object.acl || object.oid !== PUBLIC_SCHEMA_OID) return object.acl;
  const [own] = defaultAcl('schema', object.owner ?? PG_DATABASE_OWNER);
  return [own, { ...own, grantee: PUBLIC_ROLE, privileges: USAGE }];
}

export function aclOf(schema: Schema, object: SchemaObject): readonly Grant[] {
  return explicitAclOf(object) ?? defaultAcl(classOf(object) ?? 'column', ownerOf(schema, object));
}

/** The privileges on the database that its own roles have. Who may enter is the cluster's business. */
export function databaseAcl(schema: Schema): readonly Grant[] {
  return findRole(schema, OWNER_ROLE)?.acl ?? defaultAcl('database', OWNER_ROLE);
}

export function actsFor(actor: Actor, role: Oid): boolean {
  return actor.isSuperuser || actor.ownsDatabase || actor.roles.has(role);
}

export function privilegesIn(
  acl: readonly Grant[],
  owner: Oid,
  actor: Actor,
  which: 'privileges' | 'grantable',
): number {
  if (actor.isSuperuser || (which === 'grantable' && actsFor(actor, owner))) return ~0;
  spend(acl.length >> 2);
  let held = 0;
  for (const grant of acl) {
    if (actor.roles.has(grant.grantee) || (actor.ownsDatabase && grant.grantee === owner)) held |= grant[which];
  }
  return held;
}

function ofPredefinedRoles({ roles }: Actor, kind: PrivilegeClass | undefined): number {
  const [reads, writes] = [roles.has(PG_READ_ALL_DATA), roles.has(PG_WRITE_ALL_DATA)];
  if (kind === 'schema') return reads || writes ? USAGE : 0;
  if (kind !== 'table' && kind !== 'sequence') return 0;
  return (reads ? SELECT : 0) | (writes ? INSERT | UPDATE | DELETE : 0) | (roles.has(PG_MAINTAIN) ? MAINTAIN : 0);
}

/** Whether it has at least one of the privileges. Work that has no actor, such as a migration, may do anything. */
export function hasPrivilege(rights: Rights, object: SchemaObject, privileges: number): boolean {
  const { schema, actor } = rights;
  if (!actor || actor.isSuperuser || (actor.ownsDatabase && !object.acl)) return true;
  const granted = privilegesIn(aclOf(schema, object), ownerOf(schema, object), actor, 'privileges');
  return ((granted | ofPredefinedRoles(actor, classOf(object))) & privileges) !== 0;
}

/** On the column itself or on its whole relation. */
export function hasColumnPrivilege(
  rights: Rights,
  relation: SchemaObject,
  position: number,
  privileges: number,
): boolean {
  if (hasPrivilege(rights, relation, privileges)) return true;
  const acl = relation.columnAcls?.[position] ?? [];
  return (privilegesIn(acl, ownerOf(rights.schema, relation), rights.actor as Actor, 'privileges') & privileges) !== 0;
}

/** As information_schema asks before it lists an object. What the system provides is open to all. */
export function hasAnyPrivilege(rights: Rights, object: SchemaObject): boolean {
  if (owns(rights, object) || !rights.schema.find(object.oid)) return true;
  const whole = wholeOf(rights.schema, object);
  const positions = Object.keys(whole.columnAcls ?? {}).map(Number);
  return (
    hasPrivilege(rights, whole, ~0) || positions.some((position) => hasColumnPrivilege(rights, whole, position, ~0))
  );
}

export function hasDatabasePrivilege({ schema, actor }: Rights, privileges: number): boolean {
  return (
    !actor ||
    actor.ownsDatabase ||
    (privilegesIn(databaseAcl(schema), OWNER_ROLE, actor, 'privileges') & privileges) !== 0
  );
}

/** A frame's `names` is one. */
export interface Rights {
  readonly schema: Schema;
  readonly actor?: Actor;
}

export function owns({ schema, actor }: Rights, object: SchemaObject): boolean {
  return !actor || actsFor(actor, ownerOf(schema, object));
}

export function nounOf(object: SchemaObject): string {
  if (object.kind === 'table' && object.materialized) return 'materialized view';
  return object.kind === 'routine' ? object.form : (CLASSES[object.kind] ?? object.kind);
}

export function permissionDenied(object: SchemaObject): SqlError {
  return new SqlError(SqlState.insufficientPrivilege, `permission denied for ${nounOf(object)} ${object.name}`);
}

export function requirePrivilege(rights: Rights, object: SchemaObject, privileges: number): void {
  if (!hasPrivilege(rights, object, privileges)) throw permissionDenied(object);
}

export function requireDatabasePrivilege(rights: Rights, databaseName: string, privileges: number): void {
  if (hasDatabasePrivilege(rights, privileges)) return;
  throw new SqlError(SqlState.insufficientPrivilege, `permission denied for database ${databaseName}`);
}

export function requireOwner(rights: Rights, object: SchemaObject): void {
  if (owns(rights, object)) return;
  throw new SqlError(SqlState.insufficientPrivilege, `must be owner of ${nounOf(object)} ${object.name}`);
}
