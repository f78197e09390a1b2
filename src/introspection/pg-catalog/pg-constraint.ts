// The constraints.

import { referencedIndex } from '../../executor/schema/indexes.ts';
import type { ForeignKey, Index } from '../../sql/schema/objects.ts';
import { attributeNumbers, type Table } from '../../sql/schema/objects.ts';
import { typeOfSource } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { baseOf } from '../../sql/types/type.ts';
import { CLASS_OIDS } from './classes.ts';
import { CONSTRAINT_NAME, CONSTRAINT_OID, type Constraint, constraintRows, REFERENCED_TABLE } from './constraints.ts';
import { treeOf } from './definitions.ts';
import {
  DOMAIN_CONSTRAINT_NAME,
  DOMAIN_CONSTRAINT_OID,
  type DomainConstraint,
  domainConstraintRows,
  ZERO,
} from './domain-constraints.ts';
import { operatorOid } from './pg-operator.ts';
import { describeConstraintTriggers, TRIGGER_CONSTRAINT_OID } from './pg-trigger.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, type Entry } from './relation.ts';
import { keyOn, NAMESPACE, OID, objectRows } from './rows.ts';

const ACTION_CODES = { 'no action': 'a', restrict: 'r', cascade: 'c', 'set null': 'n', 'set default': 'd' };

function numbered(table: Table, positions: readonly number[] | undefined): number[] | null {
  const numbers = attributeNumbers(table);
  return positions?.length ? positions.map((position) => numbers[position]) : null;
}

function describeForeignKey(key: ForeignKey, table: Table, schema: Schema): Entry {
  return {
    condeferrable: key.timing !== 'immediate',
    condeferred: key.timing === 'deferred',
    conindid: referencedIndex(key, schema)?.oid,
    confrelid: key.parent,
    confupdtype: ACTION_CODES[key.onUpdate],
    confdeltype: ACTION_CODES[key.onDelete],
    confmatchtype: key.matchFull ? 'f' : 's',
    confkey: numbered(schema.get('table', key.parent), key.parentColumns),
    confdelsetcols: numbered(table, key.resetOnDelete),
  };
}

function describeIndexed({ parts, timing, constraint, method }: Index, table: Table, schema: Schema): Entry {
  const numbers = attributeNumbers(table);
  const operators = parts.flatMap((part) => {
    const { oid } = baseOf(typeOfSource(schema, table, part));
    return part.operator ? operatorOid(part.operator, oid, oid) : [];
  });
  return {
    condeferrable: !!timing,
    condeferred: timing === 'deferred',
    conperiod: constraint !== 'exclusion' && !!method,
    conkey: parts.map((part) => ('column' in part ? numbers[part.column] : 0)),
    conexclop: operators.length > 0 ? operators : null,
  };
}

function describeConstraint(constraint: Constraint, catalog: CatalogReader): Entry[] {
  const { oid, name, table, type, inherits, index, check, foreignKey, notNull } = constraint;
  const isKey = !!(index ?? foreignKey);
  return [
    {
      oid,
      conname: name,
      connamespace: table.namespace,
      contype: type,
      conenforced: !(check ?? foreignKey)?.unenforced,
      convalidated: !(check ?? foreignKey ?? notNull)?.unchecked,
      conrelid: table.oid,
      conindid: index?.oid,
      conparentid: inherits && isKey ? inherits : 0,
      confupdtype: ' ',
      confdeltype: ' ',
      confmatchtype: ' ',
      conislocal: !inherits,
      coninhcount: inherits ? 1 : 0,
      connoinherit: isKey ? !inherits : !!(check ?? notNull)?.noInherit,
      conkey: numbered(table, constraint.columns),
      conbin: () => check && treeOf(table, [check.expression]),
      ...(index && describeIndexed(index, table, catalog.schema)),
      ...(foreignKey && describeForeignKey(foreignKey, table, catalog.schema)),
    },
  ];
}

function describeOfDomain({ oid, name, domain, expression, unchecked }: DomainConstraint): Entry[] {
  return [
    {
      ...{ oid, conname: name, connamespace: domain.namespace, contypid: domain.oid, contype: expression ? 'c' : 'n' },
      ...{ conenforced: true, convalidated: !unchecked, conislocal: true },
      ...{ confupdtype: ' ', confdeltype: ' ', confmatchtype: ' ' },
      conbin: () => expression && treeOf(domain, [expression]),
    },
  ];
}

export const pgConstraint = catalogRelation(
  CLASS_OIDS.constraint,
  'pg_constraint',
  `oid oid, conname name, connamespace oid, contype char, condeferrable bool, condeferred, conenforced, convalidated,
   conrelid oid, contypid, conindid, conparentid, confrelid, confupdtype char, confdeltype, confmatchtype,
   conislocal bool, coninhcount int2, connoinherit bool, conperiod, conkey int2[], confkey, conpfeqop oid[], conppeqop,
   conffeqop, confdelsetcols int2[], conexclop oid[], conbin pg_node_tree`,
  constraintRows(describeConstraint, {
    oid: CONSTRAINT_OID,
    conrelid: OID,
    confrelid: REFERENCED_TABLE,
    conname: CONSTRAINT_NAME,
    connamespace: NAMESPACE,
    contypid: keyOn(() => 0),
  }),
  domainConstraintRows(describeOfDomain, {
    oid: DOMAIN_CONSTRAINT_OID,
    conrelid: ZERO,
    confrelid: ZERO,
    conname: DOMAIN_CONSTRAINT_NAME,
    connamespace: NAMESPACE,
    contypid: OID,
  }),
  objectRows(['table'], describeConstraintTriggers, {
    oid: TRIGGER_CONSTRAINT_OID,
    conrelid: OID,
    confrelid: keyOn((table: Table, catalog) => describeConstraintTriggers(table, catalog).map(() => 0)),
    conname: keyOn((table: Table, catalog) =>
      describeConstraintTriggers(table, catalog).map(({ conname }) => conname as string),
    ),
    connamespace: NAMESPACE,
    contypid: keyOn(() => 0),
  }),
);
