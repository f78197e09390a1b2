// The schemas.

import { CLASS_OIDS } from './classes.ts';
import { catalogRelation } from './relation.ts';
import { NAME, OID, objectRows } from './rows.ts';

export const pgNamespace = catalogRelation(
  CLASS_OIDS.namespace,
  'pg_namespace',
  'oid oid, nspname name, nspowner oid, nspacl aclitem[]',
  objectRows(['namespace'], ({ oid, name }, { ownerOid }) => [{ oid, nspname: name, nspowner: ownerOid }], {
    oid: OID,
    nspname: NAME,
  }),
);
