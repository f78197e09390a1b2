// The tables of pg_catalog that describe schemas, relations and their columns.

import { sliceOver } from '../../base/task.ts';
import { nameOfSource } from '../../executor/schema/indexes.ts';
import { expressionsIn } from '../../sql/schema/edges.ts';
import {
  attributeNumbers,
  type Column,
  declaredPositions,
  type Index,
  isRelation,
  type KeySource,
  type Oid,
  type Relation,
  type Table,
} from '../../sql/schema/objects.ts';
import { lineageOf, typeOfSource } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { narrow } from '../../sql/types/int8.ts';
import { commentOn, eachConstraint } from './constraints.ts';
import { treeOf } from './definitions.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, derivedOid, type Entries, type Entry, FIRST_VIEW_OID } from './relation.ts';
import { ACCESS_METHODS, collationOf, columnCollation, layoutOf, operatorClassOf } from './types.ts';

const EVERY_KIND = ['table', 'view', 'index', 'sequence'] as const;
const CLASS_OIDS = { relation: 1259, namespace: 2615, type: 1247, default: 2604, constraint: 2606 };

export interface Attribute {
  readonly number: number;
  readonly column: Pick<Column, 'name' | 'type' | 'typmod'> & Partial<Column>;
}

/** Dropped columns too, which keep their numbers. */
export function attributesOf(relation: Relation, schema: Schema): Attribute[] {
  if (relation.kind === 'sequence') return [];
  if (relation.kind === 'table') {
    const numbers = attributeNumbers(relation);
    return declaredPositions(relation).flatMap((i) =>
      numbers[i] === 0 ? [] : { number: numbers[i], column: relation.columns[i] },
    );
  }
  const columns = relation.kind === 'view' ? relation.columns : indexColumns(relation, schema);
  return columns.map((column, i) => ({ number: i + 1, column }));
}

function sourcesOf({ parts, included = [] }: Index): KeySource[] {
  return [...parts, ...included.map((column) => ({ column }))];
}

function indexColumns(index: Index, schema: Schema): Attribute['column'][] {
  const table = schema.get('table', index.table);
  return sourcesOf(index).map((source) => {
    if ('expression' in source) return { name: nameOfSource(source, table), type: source.type, typmod: -1 };
    const { name, type, typmod } = table.columns[source.column];
    return { name, type, typmod };
  });
}

export function kindOf(relation: Relation, schema: Schema): string {
  if (relation.kind === 'table') return relation.partitioning ? 'p' : 'r';
  if (relation.kind === 'index') return schema.get('table', relation.table).partitioning ? 'I' : 'i';
  if (relation.kind === 'sequence') return 'S';
  return relation.oid < FIRST_VIEW_OID ? 'r' : 'v';
}

/** PostgreSQL enforces foreign keys by triggers, and psql 15 looks for keys only where there are some. */
export function hasTriggers(table: Table, schema: Schema): boolean {
  return lineageOf(schema, table).some((one) => one.foreignKeys.length + schema.referencing(one).length > 0);
}

function parentOf(relation: Table | Index): Oid | undefined {
  return relation.kind === 'table' ? relation.partitionOf?.parent : relation.parent;
}

function describeTable(table: Table, { schema, frame }: CatalogReader): Entry {
  const { entries, pages } = frame.store.sizeOf(table.storage);
  return {
    relam: table.partitioning ? 0 : ACCESS_METHODS[table.storage.residence === 'memory' ? 'memory' : 'heap'],
    relpages: pages,
    reltuples: Math.fround(entries),
    relhasindex: schema.indexesOf(table).length > 0,
    relchecks: lineageOf(schema, table).reduce((count, { checks }) => count + checks.length, 0),
    relhastriggers: hasTriggers(table, schema),
    relhassubclass: schema.partitionsOf(table).length > 0,
    relreplident: 'd',
    relispartition: !!table.partitionOf,
    relpartbound: table.partitionOf && treeOf(table),
  };
}

function describeClass(relation: Relation, catalog: CatalogReader): Entry {
  const { schema } = catalog;
  return {
    oid: relation.oid,
    relname: relation.name,
    relnamespace: relation.namespace,
    relowner: catalog.ownerOid,
    relpersistence: 'p',
    relkind: kindOf(relation, schema),
    relnatts: attributesOf(relation, schema).length,
    relispopulated: true,
    relreplident: 'n',
    ...(relation.kind === 'table' && describeTable(relation, catalog)),
    ...(relation.kind === 'index' && { relam: ACCESS_METHODS.btree, relispartition: relation.parent !== undefined }),
  };
}

function describeAttribute({ number, column }: Attribute, relation: Relation, schema: Schema): Entry {
  const place = { attrelid: relation.oid, attnum: number, atttypmod: column.typmod, attstattarget: null };
  if (column.hidden) return { ...place, attname: `........pg.dropped.${number}........`, attisdropped: true };
  const type = schema.type(column.type);
  const { byValue, align, storage } = layoutOf(type);
  const isInherited = relation.kind === 'table' && !!relation.partitionOf;
  return {
    ...place,
    attname: column.name,
    atttypid: type.oid,
    attlen: type.length,
    attndims: type.element && relation.kind === 'table' ? 1 : 0,
    attbyval: byValue,
    attalign: align,
    attstorage: storage,
    attnotnull: !!column.notNull,
    atthasdef: !!(column.default ?? column.generated),
    atthasmissing: column.missing !== undefined,
    attidentity: column.identity && (column.identity === 'always' ? 'a' : 'd'),
    attgenerated: column.generated && 's',
    attislocal: !isInherited,
    attinhcount: isInherited ? 1 : 0,
    attcollation: collationOf(type, column.collation),
  };
}

/** The columns, operator classes, collations and expressions of an index's or a partitioning's key. */
function describeKey(key: readonly KeySource[], table: Table, schema: Schema): Entry[string][] {
  const numbers = attributeNumbers(table);
  const types = key.map((source) => typeOfSource(schema, table, source));
  const columns = key.map((source) => ('column' in source ? numbers[source.column] : 0));
  const classes = key.map(({ operatorClass }, i) =>
    operatorClass ? derivedOid(operatorClass) : operatorClassOf(types[i]),
  );
  const collations = key.map((source, i) => collationOf(types[i], source.collation ?? columnCollation(source, table)));
  return [columns, classes, collations, treeOf(table, expressionsIn(key))];
}

function describeIndex(index: Index, schema: Schema): Entry {
  const table = schema.get('table', index.table);
  const [indkey] = describeKey(sourcesOf(index), table, schema);
  const [, indclass, indcollation, indexprs] = describeKey(index.parts, table, schema);
  return {
    ...{ indkey, indclass, indcollation, indexprs },
    ...{ indimmediate: true, indisvalid: true, indisready: true, indislive: true },
    indexrelid: index.oid,
    indrelid: table.oid,
    indnatts: sourcesOf(index).length,
    indnkeyatts: index.parts.length,
    indisunique: index.unique,
    indnullsnotdistinct: index.nullsNotDistinct,
    indisprimary: index.constraint === 'primary',
    indoption: index.parts.map(({ descending, nullsFirst }) => Number(descending) + 2 * Number(nullsFirst)),
    indpred: index.predicate && treeOf(table, [index.predicate]),
  };
}

function describePartitioning(table: Table, schema: Schema): Entry[] {
  if (!table.partitioning) return [];
  const { strategy, key } = table.partitioning;
  const [partattrs, partclass, partcollation, partexprs] = describeKey(key, table, schema);
  const partdefid = schema.partitionsOf(table).find(({ partitionOf }) => partitionOf?.bound.kind === 'default')?.oid;
  const kind = { partrelid: table.oid, partstrat: strategy[0], partnatts: key.length, partdefid };
  return [{ ...kind, partattrs, partclass, partcollation, partexprs }];
}

function describeDefaults(table: Table, schema: Schema): Entry[] {
  return attributesOf(table, schema).flatMap(({ number, column }) => {
    const source = column.default ?? column.generated;
    if (source === undefined) return [];
    const adbin = treeOf(table, [source], { type: column.type, typmod: column.typmod });
    return { oid: derivedOid(table.oid, number), adrelid: table.oid, adnum: number, adbin };
  });
}

function* namespaces({ schema, systemNamespaces, ownerOid }: CatalogReader): Entries {
  for (const { kind, oid, name } of [...systemNamespaces, ...schema.objects.values()]) {
    if (kind === 'namespace') yield { oid, nspname: name, nspowner: ownerOid };
  }
}

function* comments(catalog: CatalogReader): Entries {
  const { schema } = catalog;
  yield* eachConstraint(catalog, (constraint, objoid) => {
    const description = commentOn(constraint);
    return description ? [{ objoid, classoid: CLASS_OIDS.constraint, description }] : [];
  });
  for (const object of schema.objects.values()) {
    const { kind, oid: objoid, comment } = object;
    const classoid = kind === 'namespace' || kind === 'type' ? CLASS_OIDS[kind] : CLASS_OIDS.relation;
    if (comment) yield { objoid, classoid, description: comment };
    for (const { number, column } of kind === 'table' || kind === 'view' ? attributesOf(object, schema) : []) {
      if (column.comment) yield { objoid, classoid, objsubid: number, description: column.comment };
    }
    if (sliceOver()) yield;
  }
}

/** Which column owns a sequence, and which relations a view needs. */
function dependencies(catalog: CatalogReader): Entries {
  const on = (objid: Oid, refobjid: Oid, refobjsubid: number, deptype: string): Entry => ({
    ...{ classid: CLASS_OIDS.relation, objid },
    ...{ refclassid: CLASS_OIDS.relation, refobjid, refobjsubid, deptype },
  });
  return catalog.each(['sequence', 'view'], (relation) => {
    if (relation.kind === 'view') {
      const named = relation.query.uses.filter(
        ({ object, position }) => position === undefined && isRelation(catalog.schema.find(object)),
      );
      return named.map(({ object }) => on(relation.oid, object, 0, 'n'));
    }
    if (!relation.ownedBy) return [];
    const table = catalog.table(relation.ownedBy.table);
    const { column } = relation.ownedBy;
    return [on(relation.oid, table.oid, attributeNumbers(table)[column], table.columns[column].identity ? 'i' : 'a')];
  });
}

export const OBJECT_TABLES = [
  catalogRelation(
    CLASS_OIDS.namespace,
    'pg_namespace',
    'oid oid, nspname name, nspowner oid, nspacl aclitem[]',
    namespaces,
  ),
  catalogRelation(
    CLASS_OIDS.relation,
    'pg_class',
    `oid oid, relname name, relnamespace oid, reltype, reloftype, relowner, relam, relfilenode, reltablespace,
     relpages int4, reltuples float4, relallvisible int4, relallfrozen, reltoastrelid oid, relhasindex bool, relisshared,
     relpersistence char, relkind, relnatts int2, relchecks, relhasrules bool, relhastriggers, relhassubclass,
     relrowsecurity, relforcerowsecurity, relispopulated, relreplident char, relispartition bool, relrewrite oid,
     relfrozenxid xid, relminmxid, relacl aclitem[], reloptions text[], relpartbound pg_node_tree`,
    (catalog) => catalog.each(EVERY_KIND, (relation) => [describeClass(relation, catalog)]),
  ),
  catalogRelation(
    1249,
    'pg_attribute',
    `attrelid oid, attname name, atttypid oid, attlen int2, attnum, atttypmod int4, attndims int2, attbyval bool,
     attalign char, attstorage, attcompression, attnotnull bool, atthasdef, atthasmissing, attidentity char, attgenerated,
     attisdropped bool, attislocal, attinhcount int2, attcollation oid, attstattarget int2, attacl aclitem[],
     attoptions text[], attfdwoptions, attmissingval`,
    (catalog) =>
      catalog.each(EVERY_KIND, function* (relation) {
        const { schema } = catalog;
        for (const attribute of attributesOf(relation, schema)) yield describeAttribute(attribute, relation, schema);
      }),
  ),
  catalogRelation(CLASS_OIDS.default, 'pg_attrdef', 'oid oid, adrelid, adnum int2, adbin pg_node_tree', (catalog) =>
    catalog.each(['table'], (table) => describeDefaults(table, catalog.schema)),
  ),
  catalogRelation(
    2610,
    'pg_index',
    `indexrelid oid, indrelid, indnatts int2, indnkeyatts, indisunique bool, indnullsnotdistinct, indisprimary,
     indisexclusion, indimmediate, indisclustered, indisvalid, indcheckxmin, indisready, indislive, indisreplident,
     indkey int2vector, indcollation oidvector, indclass, indoption int2vector, indexprs pg_node_tree, indpred`,
    (catalog) => catalog.each(['index'], (index) => [describeIndex(index, catalog.schema)]),
  ),
  catalogRelation(2611, 'pg_inherits', 'inhrelid oid, inhparent, inhseqno int4, inhdetachpending bool', (catalog) =>
    catalog.each(['table', 'index'], (relation) =>
      parentOf(relation) ? [{ inhrelid: relation.oid, inhparent: parentOf(relation), inhseqno: 1 }] : [],
    ),
  ),
  catalogRelation(
    3350,
    'pg_partitioned_table',
    `partrelid oid, partstrat char, partnatts int2, partdefid oid, partattrs int2vector, partclass oidvector,
     partcollation, partexprs pg_node_tree`,
    (catalog) => catalog.each(['table'], (table) => describePartitioning(table, catalog.schema)),
  ),
  catalogRelation(
    2224,
    'pg_sequence',
    'seqrelid oid, seqtypid, seqstart int8, seqincrement, seqmax, seqmin, seqcache, seqcycle bool',
    (catalog) =>
      catalog.each(['sequence'], ({ oid, type, start, increment, max, min, cycle }) => {
        const [seqstart, seqincrement, seqmax, seqmin] = [start, increment, max, min].map((n) => narrow(BigInt(n)));
        return [
          { seqrelid: oid, seqtypid: type, seqstart, seqincrement, seqmax, seqmin, seqcache: 1, seqcycle: cycle },
        ];
      }),
  ),
  catalogRelation(
    2608,
    'pg_depend',
    'classid oid, objid, objsubid int4, refclassid oid, refobjid, refobjsubid int4, deptype char',
    dependencies,
  ),
  catalogRelation(2609, 'pg_description', 'objoid oid, classoid, objsubid int4, description text', comments),
];
