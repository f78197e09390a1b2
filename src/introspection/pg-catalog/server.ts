// The relations of pg_catalog that describe the server: the databases that the reader may know of, and settings.

import { sliceOver } from '../../base/task.ts';
import type { DatabaseRecord } from '../../catalog/databases.ts';
import type { GrantSummary } from '../../catalog/users.ts';
import { UTF8_ENCODING } from '../../sql/functions/object-information.ts';
import { localeOfDatabase } from '../../sql/schema/locales.ts';
import { ALL_PRIVILEGES, defaultAcl, Privilege } from '../../sql/schema/privileges.ts';
import { findRole, OWNER_ROLE } from '../../sql/schema/roles.ts';
import { readAclItem, writeAclItem } from '../../sql/types/aclitem.ts';
import { visibleDatabases, visibleGrants } from '../sys/gather.ts';
import { providerLetter } from './pg-collation.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, derivedOid, type Entries } from './relation.ts';
import { PG_DB_ROLE_SETTING, PG_SETTINGS } from './settings.ts';

const DEFAULT_TABLESPACE_OID = 1663;

const GRANTED = { owner: ALL_PRIVILEGES.database, all: ALL_PRIVILEGES.database, connect: Privilege.CONNECT };

/** Who may enter comes from the cluster. What its roles may do in it is known only of the current database. */
function aclOf(
  { id, owner }: DatabaseRecord,
  grants: readonly GrantSummary[],
  catalog: CatalogReader,
): string[] | undefined {
  const stored =
    id === catalog.frame.backend.database.record.id ? findRole(catalog.schema, OWNER_ROLE)?.acl : undefined;
  if (!stored && grants.length < 2) return undefined;
  const own = catalog.roles.aclText(stored ?? defaultAcl('database', OWNER_ROLE).slice(0, 1)).map(readAclItem);
  const items = new Map(
    own.map((item) => [
      `${item.grantee}/${stored ? item.grantor : owner}`,
      stored ? item : { ...item, grantor: owner },
    ]),
  );
  for (const { user, privilege } of grants) {
    const { privileges = 0, grantable = 0 } = items.get(`${user.name}/${owner}`) ?? {};
    items.set(`${user.name}/${owner}`, {
      grantee: user.name,
      grantor: owner,
      privileges: privileges | GRANTED[privilege],
      grantable,
    });
  }
  return Array.from(items.values(), writeAclItem);
}

function* databases(catalog: CatalogReader): Entries {
  const { frame, roles } = catalog;
  const grants = new Map<string, GrantSummary[]>();
  for (const grant of yield* visibleGrants(frame)) {
    if (!grants.get(grant.databaseId)?.push(grant)) grants.set(grant.databaseId, [grant]);
    if (sliceOver()) yield;
  }
  for (const record of yield* visibleDatabases(frame)) {
    const { id, name, owner, ownerId } = record;
    const locale = localeOfDatabase(record.options);
    yield {
      ...{ oid: derivedOid(id), datname: name, datdba: roles.oidOfUser({ id: ownerId, name: owner }) },
      ...{
        encoding: UTF8_ENCODING,
        datlocprovider: providerLetter(locale),
        datcollate: locale.collate,
        datctype: locale.ctype,
        datlocale: locale.locale,
      },
      ...{ datallowconn: true, datconnlimit: -1, dattablespace: DEFAULT_TABLESPACE_OID },
      datacl: () => aclOf(record, grants.get(id) ?? [], catalog),
    };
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
  PG_SETTINGS,
  PG_DB_ROLE_SETTING,
];
