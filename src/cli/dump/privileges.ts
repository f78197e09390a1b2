// The queries whose rows are the statements that make roles, and that give objects their owners and privileges.
// Whoever loads a dump takes the place of the database's owner.

import { idOf, roleName } from './kinds.ts';

const OWNER = '(SELECT datdba FROM pg_database WHERE datname = current_database())';

/** Every object that can have an owner, with the letter by which `acldefault` knows its kind. */
const OWNED = `(
  SELECT ${idOf('pg_class', 'oid')} AS id, relowner AS owner, relacl AS acl, CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char" AS kind
    FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'S')
  UNION ALL SELECT ${idOf('pg_ts_config', 'oid')}, cfgowner, NULL, 'T' FROM pg_ts_config WHERE cfgnamespace <> 'pg_catalog'::regnamespace
  UNION ALL SELECT ${idOf('pg_ts_dict', 'oid')}, dictowner, NULL, 'T' FROM pg_ts_dict WHERE dictnamespace <> 'pg_catalog'::regnamespace
  UNION ALL SELECT ${idOf('pg_proc', 'oid')}, proowner, proacl, 'f' FROM pg_proc WHERE pronamespace <> 'pg_catalog'::regnamespace
  UNION ALL SELECT ${idOf('pg_type', 'oid')}, typowner, typacl, 'T' FROM pg_type
  UNION ALL SELECT ${idOf('pg_namespace', 'oid')}, nspowner, nspacl, 'n' FROM pg_namespace)`;

export const OWNERS = `
  SELECT id, ${roleName('owner')} AS role FROM ${OWNED} o
  WHERE owner <> ${OWNER} AND pg_get_userbyid(owner) <> 'pg_database_owner'`;

/** A privilege that an object has and would not have by default, or the reverse. */
export interface PrivilegeChange {
  readonly id: string;
  readonly role: string;
  readonly privilege: string;
  readonly isHeld: boolean;
  readonly isGrantable: boolean;
}

/** `usual` is the list that the object would have had. A grant is made again as the owner's, whoever first made it. */
function changesIn(acl: string, usual: string): string {
  const entries = (list: string): string => `SELECT grantee, privilege_type, is_grantable FROM aclexplode(${list})`;
  return `LATERAL (
    SELECT *, true AS is_held FROM (${entries(acl)} EXCEPT ${entries(usual)}) added
    UNION ALL SELECT *, false FROM (${entries(usual)} EXCEPT ${entries(acl)}) removed) c`;
}

const CHANGE = `${roleName('grantee')} AS role, is_held AS "isHeld", is_grantable AS "isGrantable"`;

export const PRIVILEGES = `
  SELECT id, ${CHANGE}, privilege_type AS privilege
  FROM (SELECT * FROM ${OWNED} o WHERE acl IS NOT NULL) o, ${changesIn('acl', 'acldefault(kind, owner)')}
  WHERE NOT (id = ${idOf('pg_namespace', "coalesce(to_regnamespace('public')::oid, 0)")} AND grantee = 0 AND privilege_type = 'USAGE')
  UNION ALL
  SELECT ${idOf('pg_namespace', 'oid')}, 'PUBLIC', false, false, 'USAGE' FROM pg_namespace
  WHERE nspname = 'public' AND nspacl IS NOT NULL AND NOT EXISTS (SELECT FROM aclexplode(nspacl) WHERE grantee = 0 AND privilege_type = 'USAGE')
  UNION ALL
  SELECT ${idOf('pg_class', 'attrelid')}, ${roleName('grantee')}, true, is_grantable, format('%s (%I)', privilege_type, attname)
  FROM (SELECT * FROM pg_attribute WHERE attacl IS NOT NULL AND NOT attisdropped) a, aclexplode(attacl)`;

/** Here `id` holds the start of the statement, and `kind` what it is about. */
export const DEFAULT_PRIVILEGES = `
  SELECT format('ALTER DEFAULT PRIVILEGES FOR ROLE %s%s', ${roleName('defaclrole')},
      ' IN SCHEMA ' || nullif(defaclnamespace, 0)::regnamespace::text) AS id,
    CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'f' THEN 'FUNCTIONS' WHEN 'T' THEN 'TYPES' ELSE 'SCHEMAS' END AS kind,
    ${CHANGE}, privilege_type AS privilege
  FROM pg_default_acl, ${changesIn('defaclacl', `CASE WHEN defaclnamespace = 0 THEN acldefault(replace(defaclobjtype::text, 'S', 's')::"char", defaclrole) END`)}`;

/** Logins and passwords belong to the server, so a role is made without them, and only if it is not there. */
export const ROLES = `
  SELECT quote_ident(rolname) AS name, rolcanlogin AS "isUser",
    concat(CASE WHEN NOT rolinherit THEN ' NOINHERIT' END, CASE WHEN rolbypassrls THEN ' BYPASSRLS' END) AS options
  FROM pg_roles WHERE oid <> ${OWNER} AND rolname !~ '^pg_' AND NOT rolsuper`;

export const MEMBERSHIPS = `
  SELECT DISTINCT ${roleName('roleid')} AS role, ${roleName('member')} AS member,
    format('ADMIN %s, INHERIT %s, SET %s', admin_option::text, inherit_option::text, set_option::text) AS options
  FROM pg_auth_members
  WHERE NOT (member = ${OWNER} AND admin_option) AND pg_get_userbyid(member) !~ '^pg_' AND roleid <> ${OWNER}`;
