// The comments on objects.

import { asRelation } from '../../sql/schema/declared-types.ts';
import type { Oid, SchemaObject } from '../../sql/schema/objects.ts';
import { CLASS_OIDS, classOf, DESCRIBED_KINDS } from './classes.ts';
import { CONSTRAINT_OID, type Constraint, commentOn, constraintRows } from './constraints.ts';
import { DOMAIN_CONSTRAINT_OID, domainConstraintRows } from './domain-constraints.ts';
import { attributesOf } from './pg-attribute.ts';
import { plpgsqlComment } from './pg-extension.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, type Entries, type Entry } from './relation.ts';
import { objectRows } from './rows.ts';

function* describeObject(object: SchemaObject, catalog: CatalogReader): Entries {
  const { schema } = catalog;
  const place = { objoid: object.oid, classoid: classOf(object) };
  if (object.comment) yield { ...place, description: object.comment };
  if ('classOid' in object) return yield* describeObject({ ...asRelation(object), comment: undefined }, catalog);
  if (object.kind !== 'table' && object.kind !== 'view') return;
  if (!object.columns.some((column) => column.comment)) return;
  for (const { number, column } of attributesOf(object, schema)) {
    if (column.comment) yield { ...place, objsubid: number, description: column.comment };
  }
}

function describeConstraint(constraint: Constraint): Entry[] {
  const description = commentOn(constraint);
  return description ? [{ objoid: constraint.oid, classoid: CLASS_OIDS.constraint, description }] : [];
}

export const pgDescription = catalogRelation(
  2609,
  'pg_description',
  'objoid oid, classoid, objsubid int4, description text',
  objectRows(DESCRIBED_KINDS, describeObject, {
    objoid: { find: (oid, catalog) => [catalog.find(oid as Oid) ?? catalog.schema.compositeAt(oid as Oid)] },
  }),
  domainConstraintRows(
    ({ oid, comment }) => (comment ? [{ objoid: oid, classoid: CLASS_OIDS.constraint, description: comment }] : []),
    { objoid: DOMAIN_CONSTRAINT_OID },
  ),
  plpgsqlComment,
  constraintRows(describeConstraint, { objoid: CONSTRAINT_OID }),
);
