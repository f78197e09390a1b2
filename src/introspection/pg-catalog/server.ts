// The relations of pg_catalog that describe the server: the databases and users that the reader may know of, and settings.

import { awaited } from '../../base/task.ts';
import { UTF8_ENCODING } from '../../sql/functions/object-information.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, derivedOid, type Entries } from './relation.ts';
import { PG_DB_ROLE_SETTING, PG_SETTINGS } from './settings.ts';

const DEFAULT_TABLESPACE_OID = 1663;

function* databases({ frame }: CatalogReader): Entries {
  const { cluster, sessionId } = frame;
  for (const { id, name, owner } of yield* awaited(cluster.catalog.databases(sessionId), 'call')) {
    yield {
      ...{ oid: derivedOid(id), datname: name, datdba: derivedOid(owner), dattablespace: DEFAULT_TABLESPACE_OID },
      ...{ encoding: UTF8_ENCODING, datlocprovider: 'c', datcollate: 'C', datctype: 'C' },
      ...{ datallowconn: true, datconnlimit: -1 },
    };
  }
}

function* roles(catalog: CatalogReader): Entries {
  for (const { name = '', isAdministrator, canLogIn } of yield* catalog.roles()) {
    yield {
      ...{ oid: derivedOid(name), rolname: name, rolcanlogin: canLogIn, rolpassword: '********' },
      ...{ rolsuper: isAdministrator, rolcreaterole: isAdministrator, rolcreatedb: isAdministrator },
      ...{ rolinherit: true, rolreplication: false, rolbypassrls: false, rolconnlimit: -1 },
    };
  }
}

function* users(catalog: CatalogReader): Entries {
  for (const { name = '', isAdministrator, canLogIn } of yield* catalog.roles()) {
    const rights = { usecreatedb: isAdministrator, usesuper: isAdministrator, userepl: false, usebypassrls: false };
    if (canLogIn !== false) yield { usename: name, usesysid: derivedOid(name), passwd: '********', ...rights };
  }
}

export const SERVER_RELATIONS = [
  catalogRelation(
    1262,
    'pg_database',
    `oid oid, datname name, datdba oid, encoding int4, datlocprovider char, datistemplate bool, datallowconn,
     dathasloginevt, datconnlimit int4, datfrozenxid xid, datminmxid, dattablespace oid, datcollate text, datctype,
     datlocale, daticurules, datcollversion, datacl aclitem[], daticulocale text`,
    databases,
  ),
  catalogRelation(
    1213,
    'pg_tablespace',
    'oid oid, spcname name, spcowner oid, spcacl aclitem[], spcoptions text[]',
    ({ ownerOid }) => [{ oid: DEFAULT_TABLESPACE_OID, spcname: 'pg_default', spcowner: ownerOid }],
  ),
  catalogRelation(
    12_000,
    'pg_roles',
    `rolname name, rolsuper bool, rolinherit, rolcreaterole, rolcreatedb, rolcanlogin, rolreplication, rolconnlimit int4,
     rolpassword text, rolvaliduntil timestamptz, rolbypassrls bool, rolconfig text[], oid oid`,
    roles,
  ),
  catalogRelation(
    12_014,
    'pg_user',
    `usename name, usesysid oid, usecreatedb bool, usesuper, userepl, usebypassrls, passwd text, valuntil timestamptz,
     useconfig text[]`,
    users,
  ),
  PG_SETTINGS,
  PG_DB_ROLE_SETTING,
];
