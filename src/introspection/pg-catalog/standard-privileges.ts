// information_schema's views of roles and privileges. They show what the current role has granted or been granted.

import { sliceOver } from '../../base/task.ts';
import { addGrant } from '../../sql/schema/acl.ts';
import { type Grant, type SchemaObject, visiblePositions } from '../../sql/schema/objects.ts';
import { ALL_PRIVILEGES, aclOf, actsFor, ownerOf, Privilege, privilegeNames } from '../../sql/schema/privileges.ts';
import { actorOf, NO_ROLE, OWNER_ROLE, PG_DATABASE_OWNER, PUBLIC_ROLE } from '../../sql/schema/roles.ts';
import { rolesOf } from './pg-roles.ts';
import type { CatalogReader } from './reader.ts';
import { type CatalogRelation, catalogRelation, type Entries, type Entry } from './relation.ts';
import { objectRows, type RowSource } from './rows.ts';

const yesOrNo = (isSo: boolean): string => (isSo ? 'YES' : 'NO');

/** A row for each of these privileges in the list. */
function* describeGrants(
  catalog: CatalogReader,
  object: SchemaObject,
  acl: readonly Grant[],
  shown: number,
  withPublic: boolean,
  named: Entry,
): Entries {
  const { schema, roles, frame } = catalog;
  if (!schema.find(object.oid)) return;
  const isEnabled = (role: number): boolean => role !== PUBLIC_ROLE && actsFor(frame.actor, role);
  for (const { grantee, grantor, privileges, grantable } of acl) {
    if (sliceOver(3)) yield;
    if (!isEnabled(grantor) && !isEnabled(grantee) && !(withPublic && grantee === PUBLIC_ROLE)) continue;
    const isOwner = grantee !== PUBLIC_ROLE && actorOf(schema, grantee).roles.has(ownerOf(schema, object));
    for (const [privilege_type, bit] of privilegeNames(privileges & shown)) {
      yield {
        ...named,
        ...{
          grantor: roles.nameOf(grantor),
          grantee: grantee === PUBLIC_ROLE ? 'PUBLIC' : roles.nameOf(grantee),
          privilege_type,
        },
        ...{
          is_grantable: yesOrNo(isOwner || (grantable & bit) !== 0),
          with_hierarchy: yesOrNo(bit === Privilege.SELECT),
        },
      };
    }
  }
}

function placeOf(
  catalog: CatalogReader,
  prefix: string,
  { namespace, name }: { namespace: number; name: string },
): Entry {
  return {
    [`${prefix}_catalog`]: catalog.frame.databaseName,
    [`${prefix}_schema`]: catalog.namespace(namespace).name,
    [`${prefix}_name`]: name,
  };
}

const ofTables = (withPublic: boolean): RowSource =>
  objectRows(['table', 'view'], (relation, catalog) =>
    relation.kind === 'table' && relation.materialized
      ? []
      : describeGrants(
          catalog,
          relation,
          aclOf(catalog.schema, relation),
          ~Privilege.MAINTAIN,
          withPublic,
          placeOf(catalog, 'table', relation),
        ),
  );

const ofColumns = (withPublic: boolean): RowSource =>
  objectRows(['table', 'view'], function* (relation, catalog) {
    const whole = aclOf(catalog.schema, relation);
    for (const position of relation.kind === 'table' ? visiblePositions(relation) : relation.columns.keys()) {
      const acl = (relation.columnAcls?.[position] ?? []).reduce(addGrant, whole);
      const named = { ...placeOf(catalog, 'table', relation), column_name: relation.columns[position].name };
      yield* describeGrants(catalog, relation, acl, ALL_PRIVILEGES.column, withPublic, named);
    }
  });

const ofRoutines = (withPublic: boolean): RowSource =>
  objectRows(['routine'], (routine, catalog) => {
    const specific = placeOf(catalog, 'specific', { ...routine, name: `${routine.name}_${routine.oid}` });
    const named = { ...specific, ...placeOf(catalog, 'routine', routine) };
    return describeGrants(catalog, routine, aclOf(catalog.schema, routine), ~0, withPublic, named);
  });

const ofUsage = (withPublic: boolean): RowSource =>
  objectRows(['sequence', 'type'], (object, catalog) => {
    if (object.kind === 'type' && object.form !== 'domain') return [];
    const named = {
      ...placeOf(catalog, 'object', object),
      object_type: object.kind === 'type' ? 'DOMAIN' : 'SEQUENCE',
    };
    return describeGrants(catalog, object, aclOf(catalog.schema, object), Privilege.USAGE, withPublic, named);
  });

/** The view with grants to PUBLIC, and the one without. */
function pair(
  oids: readonly number[],
  names: readonly string[],
  columns: string,
  rows: (withPublic: boolean) => RowSource,
): CatalogRelation[] {
  return oids.map((oid, i) => catalogRelation(oid, names[i], `grantor name, grantee, ${columns}`, rows(i === 0)));
}

function* applicableRoles({ schema, roles, frame: { actor } }: CatalogReader): Entries {
  for (const { oid, memberOf } of rolesOf(schema)) {
    if (sliceOver()) yield;
    if (!actor.isSuperuser && !actor.roles.has(oid)) continue;
    for (const { role, admin } of oid === OWNER_ROLE
      ? [...memberOf, { role: PG_DATABASE_OWNER, admin: false }]
      : memberOf)
      yield { grantee: roles.nameOf(oid), role_name: roles.nameOf(role), is_grantable: yesOrNo(admin) };
  }
}

function* enabledRoles({ schema, roles, frame: { actor } }: CatalogReader): Entries {
  const oids = actor.isSuperuser ? rolesOf(schema).map(({ oid }) => oid) : actor.roles;
  for (const oid of new Set([actor.oid, ...oids])) {
    if (oid !== PUBLIC_ROLE && (oid !== NO_ROLE || oid === actor.oid)) yield { role_name: roles.nameOf(oid) };
  }
}

const TABLE = 'table_catalog, table_schema, table_name';
const PRIVILEGE = 'privilege_type varchar, is_grantable';
const ROLE_COLUMNS = 'grantee name, role_name, is_grantable varchar';

// biome-ignore format: a table
export const STANDARD_PRIVILEGE_VIEWS: readonly CatalogRelation[] = [
  ...pair([13_801, 13_802], ['table_privileges', 'role_table_grants'], `${TABLE}, ${PRIVILEGE}, with_hierarchy`, ofTables),
  ...pair([13_803, 13_804], ['column_privileges', 'role_column_grants'], `${TABLE}, column_name, ${PRIVILEGE}`, ofColumns),
  ...pair([13_805, 13_806], ['routine_privileges', 'role_routine_grants'],
    `specific_catalog, specific_schema, specific_name, routine_catalog, routine_schema, routine_name, ${PRIVILEGE}`, ofRoutines),
  ...pair([13_807, 13_808], ['usage_privileges', 'role_usage_grants'],
    'object_catalog, object_schema, object_name, object_type varchar, privilege_type, is_grantable', ofUsage),
  catalogRelation(13_809, 'applicable_roles', ROLE_COLUMNS, applicableRoles),
  catalogRelation(13_810, 'administrable_role_authorizations', ROLE_COLUMNS, function* (catalog) {
    for (const entry of applicableRoles(catalog)) if (!entry || !('is_grantable' in entry) || entry.is_grantable === 'YES') yield entry;
  }),
  catalogRelation(13_811, 'enabled_roles', 'role_name name', enabledRoles),
];
