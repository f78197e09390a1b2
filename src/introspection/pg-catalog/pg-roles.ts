// Roles, their memberships, their default privileges, and the policies of tables.

import { sliceOver, type Task } from '../../base/task.ts';
import type { UserSummary } from '../../catalog/users.ts';
import { printCondition } from '../../sql/print/queries.ts';
import type { DefaultPrivileges, Grant, Role, SchemaObject } from '../../sql/schema/objects.ts';
import type { Policy } from '../../sql/schema/policies.ts';
import {
  findRole,
  isPredefined,
  OWNER_ROLE,
  PREDEFINED_ROLES,
  PUBLIC_ROLE,
  plainRole,
  storedRoles,
} from '../../sql/schema/roles.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { CLASS_OIDS, classOf, DESCRIBED_KINDS } from './classes.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, derivedOid, type Entries, type Entry } from './relation.ts';
import { keyOn, OID, objectRows } from './rows.ts';
import { configOf } from './settings.ts';

const DATABASE_CLASS = 1262;

/** The owner's, the predefined ones and those that are stored. */
export function rolesOf(schema: Schema): Role[] {
  const unstored = [findRole(schema, OWNER_ROLE) as Role, ...PREDEFINED_ROLES].filter(({ oid }) => !schema.find(oid));
  return [...unstored, ...storedRoles(schema)];
}

function* listRoles({ schema, roles }: CatalogReader): Task<{ role: Role; user?: UserSummary }[]> {
  const users = yield* roles.users();
  const others = [...users].filter(([oid]) => !findRole(schema, oid)).map(([oid, { name }]) => plainRole(oid, name));
  return [...rolesOf(schema), ...others].map((role) => ({ role, user: users.get(role.oid) }));
}

function* describeRoles(catalog: CatalogReader): Entries {
  const { granteeIds = [] } = catalog.frame.backend.database.record;
  for (const { role, user } of yield* listRoles(catalog)) {
    const { isAdministrator = false, canLogIn = false, settings } = user ?? {};
    const hasEveryRight = isAdministrator || role.oid === OWNER_ROLE || granteeIds.includes(user?.id ?? '');
    yield {
      ...{ oid: role.oid, rolname: catalog.roles.nameOf(role.oid), rolcanlogin: canLogIn, rolpassword: '********' },
      ...{
        rolsuper: isAdministrator,
        rolcreaterole: hasEveryRight || !!role.createsRoles,
        rolcreatedb: isAdministrator,
      },
      ...{ rolinherit: !role.noInherit, rolreplication: false, rolconnlimit: -1 },
      ...{
        rolbypassrls: isAdministrator || !!role.bypassesRowSecurity,
        rolconfig: configOf(settings ?? role.settings),
      },
    };
    if (sliceOver(10)) yield;
  }
}

function* describeUsers(catalog: CatalogReader): Entries {
  for (const { role, user } of yield* listRoles(catalog)) {
    if (sliceOver(5)) yield;
    if (!user?.canLogIn) continue;
    const { name: usename, isAdministrator } = user;
    yield {
      ...{ usename, usesysid: role.oid, passwd: '********', usecreatedb: isAdministrator, usesuper: isAdministrator },
      ...{ userepl: false, usebypassrls: isAdministrator || !!role.bypassesRowSecurity },
    };
  }
}

function* describeMemberships({ schema }: CatalogReader): Entries {
  for (const { oid: member, memberOf } of rolesOf(schema)) {
    for (const { role: roleid, grantor, admin, inherit, set } of memberOf) {
      const options = { admin_option: admin, inherit_option: inherit, set_option: set };
      yield { oid: () => derivedOid(roleid, member, grantor), roleid, member, grantor, ...options };
    }
    if (sliceOver()) yield;
  }
}

function* describeGroups(catalog: CatalogReader): Entries {
  const members = new Map<number, Set<number>>();
  const listed = yield* listRoles(catalog);
  for (const {
    role: { oid, memberOf },
  } of listed) {
    for (const { role } of memberOf) members.set(role, (members.get(role) ?? new Set<number>()).add(oid));
    if (sliceOver(1 + memberOf.length)) yield;
  }
  for (const {
    role: { oid },
    user,
  } of listed) {
    if (!user?.canLogIn)
      yield { groname: catalog.roles.nameOf(oid), grosysid: oid, grolist: [...(members.get(oid) ?? [])] };
  }
}

/** The database's owner is left out, as PostgreSQL leaves out the user who made the cluster. */
function* describeDependencies(object: SchemaObject, { schema, databaseOid: dbid }: CatalogReader): Entries {
  if (!schema.find(object.oid)) return;
  function* rows(classid: number, objid: number, deptype: string, roles: readonly number[]): Entries {
    for (const refobjid of new Set(roles)) {
      if (refobjid !== PUBLIC_ROLE && refobjid !== OWNER_ROLE && !isPredefined(refobjid))
        yield { dbid, classid, objid, refclassid: CLASS_OIDS.role, refobjid, deptype };
    }
  }
  const named = (acl: readonly Grant[] = [], owner?: number): number[] =>
    acl.flatMap(({ grantee, grantor }) => [grantee, grantor]).filter((role) => role !== owner);
  if (object.kind === 'role') {
    for (const { oid, acl } of object.defaults ?? []) {
      yield* rows(DEFAULT_ACL_CLASS, oid, 'o', [object.oid]);
      yield* rows(DEFAULT_ACL_CLASS, oid, 'a', named(acl, object.oid));
    }
    return;
  }
  const { oid, owner, acl, columnAcls = {} } = object;
  const onColumns = Object.values(columnAcls).flatMap((list) => named(list, owner));
  yield* rows(classOf(object), oid, 'o', owner === undefined ? [] : [owner]);
  yield* rows(classOf(object), oid, 'a', named(acl, owner).concat(onColumns));
  if (object.kind === 'policy') yield* rows(CLASS_OIDS.policy, oid, 'r', object.roles);
}

const DEFAULT_ACL_CLASS = 826;

const DEFAULT_LETTERS: Record<DefaultPrivileges['on'], string> = {
  table: 'r',
  sequence: 'S',
  function: 'f',
  type: 'T',
  schema: 'n',
};
const COMMAND_LETTERS: Record<Policy['command'], string> = {
  ALL: '*',
  SELECT: 'r',
  INSERT: 'a',
  UPDATE: 'w',
  DELETE: 'd',
};

type Clause = 'using' | 'check';

/** A value of `pg_node_tree` for one of a policy's conditions. */
export interface PolicyTree {
  readonly policy: number;
  readonly clause: Clause;
}

export function policyCondition(
  { schema, names }: CatalogReader,
  { policy: oid, clause }: PolicyTree,
  pretty: boolean,
): string | null {
  const policy = schema.find(oid);
  const stored = policy?.kind === 'policy' ? policy[clause] : undefined;
  return stored ? printCondition(stored, { env: names, pretty }) : null;
}

function describePolicy(policy: Policy): Entry[] {
  const tree = (clause: Clause): string | undefined =>
    policy[clause] && JSON.stringify({ policy: policy.oid, clause } satisfies PolicyTree);
  const { oid, name: polname, table: polrelid, command, permissive: polpermissive, roles: polroles } = policy;
  return [
    {
      oid,
      polname,
      polrelid,
      polcmd: COMMAND_LETTERS[command],
      polpermissive,
      polroles,
      polqual: tree('using'),
      polwithcheck: tree('check'),
    },
  ];
}

function summarisePolicy({ oid, name, table, command, permissive, roles }: Policy, catalog: CatalogReader): Entry[] {
  const { namespace, name: tablename } = catalog.table(table);
  const text = (clause: Clause) => () => policyCondition(catalog, { policy: oid, clause }, false);
  return [
    {
      ...{ schemaname: catalog.namespace(namespace).name, tablename, policyname: name, cmd: command },
      ...{ permissive: permissive ? 'PERMISSIVE' : 'RESTRICTIVE', qual: text('using'), with_check: text('check') },
      roles: () =>
        roles.map((role) => (role === PUBLIC_ROLE ? 'public' : (catalog.roles.nameOf(role) as string))).sort(),
    },
  ];
}

export const ROLE_RELATIONS = [
  catalogRelation(
    1214,
    'pg_shdepend',
    'dbid oid, classid, objid, objsubid int4, refclassid oid, refobjid, deptype char',
    objectRows(['role', ...DESCRIBED_KINDS], describeDependencies),
  ),
  catalogRelation(
    12_000,
    'pg_roles',
    `rolname name, rolsuper bool, rolinherit, rolcreaterole, rolcreatedb, rolcanlogin, rolreplication, rolconnlimit int4,
     rolpassword text, rolvaliduntil timestamptz, rolbypassrls bool, rolconfig text[], oid oid`,
    describeRoles,
  ),
  catalogRelation(
    CLASS_OIDS.role,
    'pg_authid',
    `oid oid, rolname name, rolsuper bool, rolinherit, rolcreaterole, rolcreatedb, rolcanlogin, rolreplication,
     rolbypassrls, rolconnlimit int4, rolpassword text, rolvaliduntil timestamptz`,
    function* (catalog) {
      for (const entry of describeRoles(catalog))
        yield entry && 'rolname' in entry ? { ...entry, rolpassword: null } : entry;
    },
  ),
  catalogRelation(
    12_014,
    'pg_user',
    `usename name, usesysid oid, usecreatedb bool, usesuper, userepl, usebypassrls, passwd text, valuntil timestamptz,
     useconfig text[]`,
    describeUsers,
  ),
  catalogRelation(12_010, 'pg_group', 'groname name, grosysid oid, grolist oid[]', describeGroups),
  catalogRelation(
    1261,
    'pg_auth_members',
    'oid oid, roleid, member, grantor, admin_option bool, inherit_option, set_option',
    describeMemberships,
  ),
  catalogRelation(
    2396,
    'pg_shdescription',
    'objoid oid, classoid, description text',
    objectRows(
      ['role'],
      ({ oid, comment }) => (comment ? [{ objoid: oid, classoid: CLASS_OIDS.role, description: comment }] : []),
      { objoid: OID },
    ),
    ({ schema, databaseOid }) => {
      const description = findRole(schema, OWNER_ROLE)?.databaseComment;
      return description ? [{ objoid: databaseOid, classoid: DATABASE_CLASS, description }] : [];
    },
  ),
  catalogRelation(
    DEFAULT_ACL_CLASS,
    'pg_default_acl',
    'oid oid, defaclrole, defaclnamespace, defaclobjtype char, defaclacl aclitem[]',
    objectRows(['role'], ({ oid: defaclrole, defaults = [] }, { roles }) =>
      defaults.map(({ oid, namespace, on, acl }) => ({
        ...{
          oid,
          defaclrole,
          defaclnamespace: namespace,
          defaclobjtype: DEFAULT_LETTERS[on],
          defaclacl: roles.cell(acl),
        },
      })),
    ),
  ),
  catalogRelation(
    CLASS_OIDS.policy,
    'pg_policy',
    'oid oid, polname name, polrelid oid, polcmd char, polpermissive bool, polroles oid[], polqual pg_node_tree, polwithcheck',
    objectRows(['policy'], describePolicy, { oid: OID, polrelid: keyOn(({ table }) => table) }),
  ),
  catalogRelation(
    12_018,
    'pg_policies',
    'schemaname name, tablename, policyname, permissive text, roles name[], cmd text, qual, with_check',
    objectRows(['policy'], summarisePolicy),
  ),
];
