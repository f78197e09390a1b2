// The keys of indexes and of partitioned tables.

import { isKey } from '../../executor/schema/indexes.ts';
import { impliedCollation } from '../../sql/schema/collations.ts';
import { expressionsIn } from '../../sql/schema/edges.ts';
import { attributeNumbers, type Index, type KeySource, type Table } from '../../sql/schema/objects.ts';
import { typeOfSource } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { treeOf } from './definitions.ts';
import { sourcesOf } from './pg-attribute.ts';
import { collationOf } from './pg-collation.ts';
import { classOidOf } from './pg-opclass.ts';
import { catalogRelation, type Entry } from './relation.ts';
import { keyVia, OID, objectRows } from './rows.ts';

/** The columns, operator classes, collations and expressions of an index's or a partitioning's key. */
function describeKey(
  key: readonly KeySource[],
  table: Table,
  schema: Schema,
  method?: Index['method'],
): Entry[string][] {
  const numbers = attributeNumbers(table);
  const types = key.map((source) => typeOfSource(schema, table, source));
  const columns = key.map((source) => ('column' in source ? numbers[source.column] : 0));
  const classes = key.map((source, i) => classOidOf(schema, method ?? 'btree', source, types[i]));
  const collations = key.map((source, i) =>
    collationOf(types[i], source.collation ?? impliedCollation(schema, table, source)),
  );
  return [columns, classes, collations, treeOf(table, expressionsIn(key))];
}

function describeIndex(index: Index, schema: Schema): Entry {
  const table = schema.get('table', index.table);
  const [indkey] = describeKey(sourcesOf(index), table, schema);
  const [, indclass, indcollation, indexprs] = describeKey(index.parts, table, schema, index.method);
  return {
    ...{ indkey, indclass, indcollation, indexprs },
    ...{ indimmediate: !index.timing, indisvalid: true, indisready: true, indislive: true },
    indexrelid: index.oid,
    indrelid: table.oid,
    indnatts: sourcesOf(index).length,
    indnkeyatts: index.parts.length,
    indisunique: isKey(index),
    indisexclusion: !!index.parts[0].operator,
    indisreplident: index.isReplicaIdentity,
    indisclustered: index.isClustered,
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

export const INDEXED_TABLE = keyVia((table, schema) => (table.kind === 'table' ? schema.indexesOf(table) : []));

export const pgIndex = catalogRelation(
  2610,
  'pg_index',
  `indexrelid oid, indrelid, indnatts int2, indnkeyatts, indisunique bool, indnullsnotdistinct, indisprimary,
     indisexclusion, indimmediate, indisclustered, indisvalid, indcheckxmin, indisready, indislive, indisreplident,
     indkey int2vector, indcollation oidvector, indclass, indoption int2vector, indexprs pg_node_tree, indpred`,
  objectRows(['index'], (index, { schema }) => [describeIndex(index, schema)], {
    indexrelid: OID,
    indrelid: INDEXED_TABLE,
  }),
);

export const pgPartitionedTable = catalogRelation(
  3350,
  'pg_partitioned_table',
  `partrelid oid, partstrat char, partnatts int2, partdefid oid, partattrs int2vector, partclass oidvector,
     partcollation, partexprs pg_node_tree`,
  objectRows(['table'], (table, { schema }) => describePartitioning(table, schema), { partrelid: OID }),
);
