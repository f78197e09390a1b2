// The relations, and which of them are partitions of which.

import { isTemporary } from '../../base/temporary.ts';
import { asRelation } from '../../sql/schema/declared-types.ts';
import type { Index, Oid, Relation, Table } from '../../sql/schema/objects.ts';
import { queryOf, type UserType, type View } from '../../sql/schema/objects.ts';
import { lineageOf } from '../../sql/schema/partitions.ts';
import { seesEveryRow } from '../../sql/schema/policies.ts';
import { ownerOf } from '../../sql/schema/privileges.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { CLASS_OIDS, RELATION_KINDS } from './classes.ts';
import { treeOf } from './definitions.ts';
import { attributesOf, COMPOSITE_CLASS } from './pg-attribute.ts';
import { ACCESS_METHODS } from './pg-opclass.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, type Entry, FIRST_VIEW_OID } from './relation.ts';
import { keyOn, NAME, NAMESPACE, OID, objectRows } from './rows.ts';

export function kindOf(relation: Relation, schema: Schema): string {
  if (relation.kind === 'table') return relation.materialized ? 'm' : relation.partitioning ? 'p' : 'r';
  if (relation.kind === 'index') return schema.get('table', relation.table).partitioning ? 'I' : 'i';
  if (relation.kind === 'sequence') return 'S';
  return relation.oid < FIRST_VIEW_OID ? 'r' : 'v';
}

/** PostgreSQL enforces foreign keys by triggers, and psql 15 looks for keys only where there are some. */
export function hasTriggers(table: Table, schema: Schema): boolean {
  return lineageOf(schema, table).some(
    (one) => one.foreignKeys.length + schema.referencing(one).length + schema.triggersOf(one.oid).length > 0,
  );
}

function persistenceOf(relation: Relation, schema: Schema): string {
  if (isTemporary(relation.oid)) return 't';
  const owner = relation.kind === 'index' ? schema.get('table', relation.table) : relation;
  return owner.kind !== 'view' && owner.isUnlogged ? 'u' : 'p';
}

function parentOf(relation: Table | Index): Oid | undefined {
  return relation.kind === 'table' ? relation.partitionOf?.parent : relation.parent;
}

function describeTable(table: Table, { schema, frame }: CatalogReader): Entry {
  return {
    relam: table.partitioning ? 0 : ACCESS_METHODS[table.storage.residence === 'memory' ? 'memory' : 'heap'],
    relpages: () => frame.store.sizeOf(table.storage).pages,
    reltuples: () => (seesEveryRow(frame, table) ? Math.fround(frame.store.sizeOf(table.storage).entries) : -1),
    reloptions: table.options ?? null,
    relhasindex: schema.indexesOf(table).length > 0,
    relchecks: () => lineageOf(schema, table).reduce((count, { checks }) => count + checks.length, 0),
    relhastriggers: () => hasTriggers(table, schema),
    relhassubclass: schema.partitionsOf(table).length > 0,
    relreplident: table.replicaIdentity?.[0] ?? 'd',
    relrowsecurity: table.rowSecurity,
    relforcerowsecurity: table.forcesRowSecurity,
    reloftype: table.ofType,
    relispopulated: table.materialized?.isPopulated ?? true,
    relispartition: !!table.partitionOf,
    relpartbound: () => table.partitionOf && treeOf(table),
  };
}

function optionsOf({ securityBarrier, securityInvoker, checkOption }: View): string[] | null {
  const options = Object.entries({
    security_barrier: securityBarrier,
    security_invoker: securityInvoker,
    check_option: checkOption,
  }).flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`));
  return options.length > 0 ? options : null;
}

function describeComposite(type: UserType, catalog: CatalogReader): Entry[] {
  if (type.form !== 'composite') return [];
  const rights = { relowner: ownerOf(catalog.schema, type), relacl: undefined };
  return [
    { ...describeClass(asRelation(type), catalog), ...rights, relkind: 'c', reltype: type.oid, relhasrules: false },
  ];
}

function describeClass(relation: Relation, catalog: CatalogReader): Entry {
  const { schema } = catalog;
  return {
    oid: relation.oid,
    relname: relation.name,
    relnamespace: relation.namespace,
    reltype: 'rowType' in relation ? relation.rowType : 0,
    reloptions: relation.kind === 'view' ? optionsOf(relation) : null,
    relowner: ownerOf(schema, relation),
    relacl: catalog.roles.aclCell(relation),
    relpersistence: persistenceOf(relation, schema),
    relkind: kindOf(relation, schema),
    relnatts: () => attributesOf(relation, schema).length,
    relhasrules: !!queryOf(relation) && relation.oid >= FIRST_VIEW_OID,
    relhastriggers: schema.triggersOf(relation.oid).length > 0,
    relispopulated: true,
    relreplident: 'n',
    ...(relation.kind === 'table' && describeTable(relation, catalog)),
    ...(relation.kind === 'index' && {
      relam: ACCESS_METHODS[relation.method ?? 'btree'],
      reloptions: relation.options ?? null,
      relhassubclass: schema.partitionsOf(schema.get('table', relation.table)).length > 0,
      relispartition: relation.parent !== undefined,
    }),
  };
}

export const pgClass = catalogRelation(
  CLASS_OIDS.relation,
  'pg_class',
  `oid oid, relname name, relnamespace oid, reltype, reloftype, relowner, relam, relfilenode, reltablespace,
     relpages int4, reltuples float4, relallvisible int4, relallfrozen, reltoastrelid oid, relhasindex bool, relisshared,
     relpersistence char, relkind, relnatts int2, relchecks, relhasrules bool, relhastriggers, relhassubclass,
     relrowsecurity, relforcerowsecurity, relispopulated, relreplident char, relispartition bool, relrewrite oid,
     relfrozenxid xid, relminmxid, relacl aclitem[], reloptions text[], relpartbound pg_node_tree`,
  objectRows(RELATION_KINDS, (relation, catalog) => [describeClass(relation, catalog)], {
    oid: OID,
    relname: NAME,
    relnamespace: NAMESPACE,
  }),
  objectRows(['type'], describeComposite, { oid: COMPOSITE_CLASS, relname: NAME, relnamespace: NAMESPACE }),
);

export const pgInherits = catalogRelation(
  2611,
  'pg_inherits',
  'inhrelid oid, inhparent, inhseqno int4, inhdetachpending bool',
  objectRows(
    ['table', 'index'],
    (relation) => (parentOf(relation) ? [{ inhrelid: relation.oid, inhparent: parentOf(relation), inhseqno: 1 }] : []),
    { inhrelid: OID, inhparent: keyOn(parentOf) },
  ),
);
