// The columns of relations, and their defaults.

import { nameOfSource } from '../../executor/schema/indexes.ts';
import { asRelation } from '../../sql/schema/declared-types.ts';
import type { View } from '../../sql/schema/objects.ts';
import {
  attributeNumbers,
  type Column,
  declaredPositions,
  type Index,
  type KeySource,
  type Relation,
  type Table,
} from '../../sql/schema/objects.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { CLASS_OIDS, RELATION_KINDS } from './classes.ts';
import { treeOf } from './definitions.ts';
import { collationOf } from './pg-collation.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, type Entries, type Entry, partOid } from './relation.ts';
import type { Key } from './rows.ts';
import { OID, objectRows } from './rows.ts';
import { layoutOf } from './type-traits.ts';

/** The column holds the oid that `pg_class` gives a composite type. */
export const COMPOSITE_CLASS: Key = { find: (oid, { schema }) => [schema.compositeAt(oid as number)] };

export interface Attribute {
  readonly number: number;
  readonly column: Pick<Column, 'name' | 'type' | 'typmod'> & Partial<Column>;
}

const SEQUENCE_ATTRIBUTES = Object.entries({ last_value: Types.int8, log_cnt: Types.int8, is_called: Types.bool }).map(
  ([name, type], i): Attribute => ({ number: i + 1, column: { name, type: type.oid, typmod: -1 } }),
);

/** Dropped columns too, which keep their numbers. */
export function attributesOf(relation: Relation, schema: Schema): Attribute[] {
  if (relation.kind === 'sequence') return SEQUENCE_ATTRIBUTES;
  if (relation.kind === 'table') {
    const numbers = attributeNumbers(relation);
    return declaredPositions(relation).flatMap((i) =>
      numbers[i] === 0 ? [] : { number: numbers[i], column: relation.columns[i] },
    );
  }
  const columns = relation.kind === 'view' ? relation.columns : indexColumns(relation, schema);
  return columns.map((column, i) => ({ number: i + 1, column }));
}

export function sourcesOf({ parts, included = [] }: Index): KeySource[] {
  return [...parts, ...included.map((column) => ({ column }))];
}

function indexColumns(index: Index, schema: Schema): Attribute['column'][] {
  const table = schema.get('table', index.table);
  return sourcesOf(index).map((source, i) => {
    if ('expression' in source)
      return { name: nameOfSource(source, table), type: source.type, typmod: -1, tuning: index.parts[i].tuning };
    const { name, type, typmod } = table.columns[source.column];
    return { name, type, typmod };
  });
}

function describeAttribute({ number, column }: Attribute, relation: Relation, schema: Schema): Entry {
  const [attrelid, attnum, atttypmod] = [relation.oid, number, column.typmod];
  if (column.hidden) {
    const attname = `........pg.dropped.${number}........`;
    return { attrelid, attnum, atttypmod, attstattarget: null, attname, attisdropped: true };
  }
  const type = schema.type(column.type);
  const { byValue, align, storage } = layoutOf(type);
  const isInherited = relation.kind === 'table' && !!relation.partitionOf;
  // A literal that starts with a spread and then adds this many properties is many times slower to make.
  return {
    attrelid,
    attnum,
    atttypmod,
    attname: column.name,
    atttypid: type.oid,
    attlen: type.length,
    attndims: type.element && relation.kind === 'table' ? 1 : 0,
    attbyval: byValue,
    attalign: align,
    attstorage: column.tuning?.storage?.replace('extended', 'x')[0] ?? storage,
    attcompression: column.tuning?.compression?.[0],
    attstattarget: column.tuning?.statistics ?? null,
    attoptions: column.tuning?.options,
    attnotnull: !!column.notNull || relation.kind === 'sequence',
    atthasdef: !!(column.default ?? column.generated),
    atthasmissing: column.missing !== undefined,
    attidentity: column.identity && (column.identity === 'always' ? 'a' : 'd'),
    attgenerated: column.generated && (column.isVirtual ? 'v' : 's'),
    attislocal: !isInherited,
    attinhcount: isInherited ? 1 : 0,
    attcollation: collationOf(type, column.collation, schema),
  };
}

function describeDefaults(table: Table | View, schema: Schema): Entry[] {
  return attributesOf(table, schema).flatMap(({ number, column }) => {
    const source = column.default ?? column.generated;
    if (source === undefined) return [];
    const adbin = () => treeOf(table, [source], { type: column.type, typmod: column.typmod });
    return { oid: partOid(table.oid, number), adrelid: table.oid, adnum: number, adbin };
  });
}

/** By their numbers, from -1 down. Only the first and the last can be read. */
const SYSTEM_COLUMNS = Object.entries({
  ctid: Types.tid,
  xmin: Types.xid,
  cmin: Types.cid,
  xmax: Types.xid,
  cmax: Types.cid,
  tableoid: Types.oid,
});

function systemAttributes(table: Table, { schema }: CatalogReader): Entry[] {
  return SYSTEM_COLUMNS.map(([name, type], i) => ({
    ...describeAttribute({ number: -1 - i, column: { name, type: type.oid, typmod: -1 } }, table, schema),
    ...{ attnotnull: true, attislocal: true, attinhcount: 0 },
  }));
}

function* describeAttributes(relation: Relation, { schema, roles }: CatalogReader): Entries {
  const { columnAcls } = relation;
  const numbers = columnAcls && relation.kind === 'table' ? attributeNumbers(relation) : undefined;
  const acls = new Map(
    Object.entries(columnAcls ?? {}).map(([at, acl]) => [numbers?.[Number(at)] ?? Number(at) + 1, acl]),
  );
  for (const attribute of attributesOf(relation, schema)) {
    const entry = describeAttribute(attribute, relation, schema);
    yield columnAcls ? { ...entry, attacl: roles.cell(acls.get(attribute.number)) } : entry;
  }
}

export const pgAttribute = catalogRelation(
  1249,
  'pg_attribute',
  `attrelid oid, attname name, atttypid oid, attlen int2, attnum, atttypmod int4, attndims int2, attbyval bool,
     attalign char, attstorage, attcompression, attnotnull bool, atthasdef, atthasmissing, attidentity char, attgenerated,
     attisdropped bool, attislocal, attinhcount int2, attcollation oid, attstattarget int2, attacl aclitem[],
     attoptions text[], attfdwoptions, attmissingval`,
  objectRows(['table'], systemAttributes, { attrelid: OID }),
  objectRows(RELATION_KINDS, describeAttributes, { attrelid: OID }),
  objectRows(
    ['type'],
    (type, catalog) => (type.form === 'composite' ? describeAttributes(asRelation(type), catalog) : []),
    { attrelid: COMPOSITE_CLASS },
  ),
);

export const pgAttrdef = catalogRelation(
  CLASS_OIDS.default,
  'pg_attrdef',
  'oid oid, adrelid, adnum int2, adbin pg_node_tree',
  objectRows(['table', 'view'], (table, { schema }) => describeDefaults(table, schema), { adrelid: OID }),
);
