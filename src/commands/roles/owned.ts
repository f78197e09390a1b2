// Everything that refers to some roles: REASSIGN OWNED, DROP OWNED, and what keeps DROP ROLE from going ahead.

import type { DropOwnedStmt, Node, ReassignOwnedStmt } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import { isTemporary } from '../../base/temporary.ts';
import { removeGrantees } from '../../sql/schema/acl.ts';
import type { DefaultPrivileges, Grant, Oid, Role, SchemaObject, Table } from '../../sql/schema/objects.ts';
import { actsFor, hasOwner, ownerOf } from '../../sql/schema/privileges.ts';
import { isPredefined, OWNER_ROLE } from '../../sql/schema/roles.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { describe, whole } from '../ddl/dependencies.ts';
import { drop } from '../ddl/drop.ts';
import type { SchemaEdit } from '../ddl/edit.ts';
import { newOwnerFor, setOwner } from '../ddl/owners.ts';
import { nameOfRole, rolesFor } from '../ddl/role-names.ts';
import { grantableBy } from './grants.ts';

const LISTED_REFERENCES = 100;

function defaultAclsOf(object: SchemaObject): (readonly Grant[])[] {
  return object.kind === 'role' ? (object.defaults ?? []).map(({ acl }) => acl) : [];
}

function isOwnedBy(schema: Schema, object: SchemaObject, roles: ReadonlySet<Oid>): boolean {
  return (
    !isTemporary(object.oid) && (hasOwner(object) || object.kind === 'extension') && roles.has(ownerOf(schema, object))
  );
}

function* rolesIn(edit: SchemaEdit, object: SchemaObject): Generator<[role: Oid, line: () => string]> {
  const described = (): string => describe(whole(object), edit.names);
  if (hasOwner(object) || object.kind === 'extension')
    yield [ownerOf(edit.schema, object), () => `owner of ${described()}`];
  if (object.kind === 'policy') for (const role of object.roles) yield [role, () => `target of ${described()}`];
  const holder = (): string =>
    object.kind === 'role' ? `the database, or defaults of role ${nameOfRole(edit, object.oid)}` : described();
  for (const [position, acl = []] of [
    [undefined, object.acl] as const,
    ...Object.entries(object.columnAcls ?? {}),
    ...defaultAclsOf(object).map((list) => [undefined, list] as const),
  ]) {
    const column = position && (object as Table).columns[Number(position)].name;
    const line = (): string => `privileges for ${column ? `column ${column} of ` : ''}${holder()}`;
    for (const { grantee, grantor } of acl)
      for (const role of [grantee, grantor]) if (role !== object.owner) yield [role, line];
  }
  if (object.kind !== 'role') return;
  if (object.defaults?.length) yield [object.oid, () => 'owner of default privileges'];
  for (const { role, grantor } of object.memberOf)
    yield [
      grantor,
      () => `privileges for membership of role ${nameOfRole(edit, object.oid)} in role ${nameOfRole(edit, role)}`,
    ];
}

/** For the first of the roles to which anything refers. */
export function* referencesTo(
  edit: SchemaEdit,
  roles: ReadonlySet<Oid>,
): Task<{ role: Oid; lines: string[] } | undefined> {
  let first: Oid | undefined;
  const lines = new Set<string>();
  for (const object of edit.schema.objects.values()) {
    for (const [role, line] of isTemporary(object.oid) ? [] : rolesIn(edit, object)) {
      spend(1);
      if (roles.has(role)) first ??= role;
      if (role === first && lines.size < LISTED_REFERENCES) lines.add(line());
    }
    if (sliceOver(3)) yield;
  }
  return first === undefined ? undefined : { role: first, lines: [...lines] };
}

function* actedFor(edit: SchemaEdit, nodes: readonly Node[] | undefined, verb: string): Task<Set<Oid>> {
  const roles = yield* rolesFor(edit, nodes);
  for (const role of roles) {
    const name = nameOfRole(edit, role);
    if (!actsFor(edit.frame.actor, role)) {
      throw new SqlError(SqlState.insufficientPrivilege, `permission denied to ${verb} objects`, {
        detail: `Only roles with privileges of role "${name}" may ${verb} objects owned by it.`,
      });
    }
    if (isPredefined(role)) {
      const message = `cannot ${verb} objects owned by role ${name} because they are required by the database system`;
      throw new SqlError(SqlState.dependentObjectsStillExist, message);
    }
  }
  return new Set(roles);
}

export function* reassignOwned(edit: SchemaEdit, { roles, newrole = {} }: ReassignOwnedStmt): Task {
  const { schema } = edit;
  const old = yield* actedFor(edit, roles, 'reassign');
  const owner = yield* newOwnerFor(edit, newrole);
  if (owner === undefined) return;
  for (const oid of [...schema.objects.keys()]) {
    const object = schema.find(oid) as SchemaObject;
    if (isOwnedBy(schema, object, old)) setOwner(edit, object, owner);
    if (sliceOver(3)) yield;
  }
}

export function* dropOwned(edit: SchemaEdit, statement: DropOwnedStmt): Task {
  const { schema } = edit;
  const roles = yield* actedFor(edit, statement.roles, 'drop');
  const doomed: SchemaObject[] = [];
  for (const object of [...schema.objects.values()]) {
    if (isTemporary(object.oid)) continue;
    if (isOwnedBy(schema, object, roles)) doomed.push(object);
    else if (object.kind === 'role') yield* forgetInRole(edit, object, roles);
    else if (object.kind !== 'policy') yield* revokeAll(edit, object, roles);
    else if (object.roles.some((role) => roles.has(role))) {
      const rest = object.roles.filter((role) => !roles.has(role));
      edit.ownership.waive(object);
      if (rest.length === 0) doomed.push(object);
      else edit.put({ ...object, roles: rest });
    }
    if (sliceOver(5)) yield;
  }
  yield* drop(edit, doomed.map(whole), statement.behavior === 'DROP_CASCADE');
}

function without(schema: Schema, acl: readonly Grant[], owner: Oid, roles: ReadonlySet<Oid>): Task<readonly Grant[]> {
  return removeGrantees(acl, (role) => role !== owner && roles.has(role), grantableBy(schema, owner));
}

function* revokeAll(edit: SchemaEdit, object: SchemaObject, roles: ReadonlySet<Oid>): Task {
  const { schema } = edit;
  const mentions = ({ grantee, grantor }: Grant): boolean => roles.has(grantee) || roles.has(grantor);
  if (![object.acl, ...Object.values(object.columnAcls ?? {})].some((acl) => acl?.some(mentions))) return;
  const owner = ownerOf(schema, object);
  const columns: [string, Grant[]][] = [];
  for (const [position, acl = []] of Object.entries(object.columnAcls ?? {})) {
    const rest = (yield* without(schema, acl, owner, roles)).filter((grant) => !mentions(grant));
    if (rest.length > 0) columns.push([position, rest]);
  }
  edit.ownership.waive(object);
  const acl = object.acl && (yield* without(schema, object.acl, owner, roles));
  edit.put({ ...object, acl, columnAcls: columns.length > 0 ? Object.fromEntries(columns) : undefined });
}

function* forgetInRole(edit: SchemaEdit, role: Role, roles: ReadonlySet<Oid>): Task {
  const { schema } = edit;
  const memberOf = role.memberOf.filter(({ grantor }) => grantor === OWNER_ROLE || !roles.has(grantor));
  spend(role.memberOf.length);
  if (memberOf.length === role.memberOf.length && !role.defaults && !role.acl) return;
  const defaults: DefaultPrivileges[] = [];
  for (const entry of roles.has(role.oid) ? [] : (role.defaults ?? [])) {
    const acl = yield* without(schema, entry.acl, role.oid, roles);
    if (entry.namespace === 0 || acl.length > 0) defaults.push({ ...entry, acl });
  }
  const acl = role.acl && (yield* without(schema, role.acl, OWNER_ROLE, roles));
  edit.put({ ...role, memberOf, acl, defaults: defaults.length > 0 ? defaults : undefined });
}
