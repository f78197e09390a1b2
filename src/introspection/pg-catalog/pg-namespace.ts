// The schemas.

import { ownerOf } from '../../sql/schema/privileges.ts';
import { CLASS_OIDS } from './classes.ts';
import { catalogRelation } from './relation.ts';
import { NAME, OID, objectRows } from './rows.ts';

export const pgNamespace = catalogRelation(
  CLASS_OIDS.namespace,
  'pg_namespace',
  'oid oid, nspname name, nspowner oid, nspacl aclitem[]',
  objectRows(
    ['namespace'],
    (namespace, { schema, roles }) => [
      {
        oid: namespace.oid,
        nspname: namespace.name,
        nspowner: ownerOf(schema, namespace),
        nspacl: roles.aclCell(namespace),
      },
    ],
    {
      oid: OID,
      nspname: NAME,
    },
  ),
);
