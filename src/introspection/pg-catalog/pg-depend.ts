// What depends on what.

import { attributeNumbers, isRelation, type Oid, type Relation } from '../../sql/schema/objects.ts';
import { CLASS_OIDS } from './classes.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, type Entries, type Entry } from './relation.ts';
import { keyVia, OID, objectRows } from './rows.ts';

/** Which column owns a sequence, and which relations a view needs. */
function dependencies(relation: Relation, catalog: CatalogReader): Entries {
  const on = (objid: Oid, refobjid: Oid, refobjsubid: number, deptype: string): Entry => ({
    ...{ classid: CLASS_OIDS.relation, objid },
    ...{ refclassid: CLASS_OIDS.relation, refobjid, refobjsubid, deptype },
  });
  if (relation.kind === 'view') {
    const named = relation.query.uses.filter(
      ({ object, position }) => position === undefined && isRelation(catalog.schema.find(object)),
    );
    return named.map(({ object }) => on(relation.oid, object, 0, 'n'));
  }
  if (relation.kind !== 'sequence' || !relation.ownedBy) return [];
  const table = catalog.table(relation.ownedBy.table);
  const { column } = relation.ownedBy;
  return [on(relation.oid, table.oid, attributeNumbers(table)[column], table.columns[column].identity ? 'i' : 'a')];
}

export const pgDepend = catalogRelation(
  2608,
  'pg_depend',
  'classid oid, objid, objsubid int4, refclassid oid, refobjid, refobjsubid int4, deptype char',
  objectRows(['sequence', 'view'], dependencies, {
    objid: OID,
    refobjid: keyVia(({ oid }, schema) => schema.dependentsOn(oid)),
  }),
);
