// The views of pg_catalog that list one kind of relation by name.

import type { Index, Sequence, Table, View } from '../../sql/schema/objects.ts';
import { hasPrivilege, Privilege } from '../../sql/schema/privileges.ts';
import { narrow } from '../../sql/types/int8.ts';
import { hasTriggers, kindOf } from './pg-class.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, type Entry } from './relation.ts';
import { keyOn, NAME, NAMESPACE_NAME, objectRows } from './rows.ts';

function describeTable(table: Table | View, catalog: CatalogReader): Entry[] {
  const { schema } = catalog;
  if ('vm'.includes(kindOf(table, schema))) return [];
  const isOwn = table.kind === 'table';
  return [
    {
      ...{
        schemaname: catalog.namespace(table.namespace).name,
        tablename: table.name,
        tableowner: catalog.roles.ownerName(table),
      },
      ...{ hasindexes: isOwn && schema.indexesOf(table).length > 0, hastriggers: isOwn && hasTriggers(table, schema) },
      ...{ hasrules: false, rowsecurity: isOwn && !!table.rowSecurity },
    },
  ];
}

function describeView(view: View, catalog: CatalogReader): Entry[] {
  if (kindOf(view, catalog.schema) !== 'v') return [];
  const schemaname = catalog.namespace(view.namespace).name;
  return [
    {
      schemaname,
      viewname: view.name,
      viewowner: catalog.roles.ownerName(view),
      definition: () => catalog.viewDefinition(view.oid),
    },
  ];
}

function describeMaterialized(view: Table, catalog: CatalogReader): Entry[] {
  if (!view.materialized) return [];
  return [
    {
      ...{
        schemaname: catalog.namespace(view.namespace).name,
        matviewname: view.name,
        matviewowner: catalog.roles.ownerName(view),
      },
      ...{ hasindexes: catalog.schema.indexesOf(view).length > 0, ispopulated: view.materialized.isPopulated },
      definition: () => catalog.viewDefinition(view.oid),
    },
  ];
}

const TABLE_NAME = keyOn((index: Index, catalog) => catalog.table(index.table).name);

function describeIndex(index: Index, catalog: CatalogReader): Entry {
  return {
    schemaname: catalog.namespace(index.namespace).name,
    tablename: catalog.table(index.table).name,
    indexname: index.name,
    indexdef: () => catalog.definitions().index(index),
  };
}

function describeSequence(sequence: Sequence, catalog: CatalogReader): Entry {
  const { namespace, name, type, start, min, max, increment, cycle } = sequence;
  const [start_value, min_value, max_value, increment_by] = [start, min, max, increment].map((n) => narrow(BigInt(n)));
  const { value, isCalled } = catalog.sequenceState(sequence);
  return {
    ...{
      schemaname: catalog.namespace(namespace).name,
      sequencename: name,
      sequenceowner: catalog.roles.ownerName(sequence),
    },
    ...{
      data_type: type,
      start_value,
      min_value,
      max_value,
      increment_by,
      cycle,
      cache_size: narrow(BigInt(sequence.cache ?? 1)),
    },
    last_value: isCalled && hasPrivilege(catalog.names, sequence, Privilege.SELECT | Privilege.USAGE) ? value : null,
  };
}

export const SUMMARY_VIEWS = [
  catalogRelation(
    12_028,
    'pg_views',
    'schemaname name, viewname, viewowner, definition text',
    objectRows(['view'], describeView, { viewname: NAME, schemaname: NAMESPACE_NAME }),
  ),
  catalogRelation(
    12_033,
    'pg_tables',
    'schemaname name, tablename, tableowner, tablespace, hasindexes bool, hasrules, hastriggers, rowsecurity',
    objectRows(['table', 'view'], describeTable, { tablename: NAME, schemaname: NAMESPACE_NAME }),
  ),
  catalogRelation(
    12_038,
    'pg_matviews',
    'schemaname name, matviewname, matviewowner, tablespace, hasindexes bool, ispopulated, definition text',
    objectRows(['table'], describeMaterialized, { matviewname: NAME, schemaname: NAMESPACE_NAME }),
  ),
  catalogRelation(
    12_043,
    'pg_indexes',
    'schemaname name, tablename, indexname, tablespace, indexdef text',
    objectRows(['index'], (index, catalog) => [describeIndex(index, catalog)], {
      indexname: NAME,
      tablename: TABLE_NAME,
      schemaname: NAMESPACE_NAME,
    }),
  ),
  catalogRelation(
    12_048,
    'pg_sequences',
    `schemaname name, sequencename, sequenceowner, data_type regtype, start_value int8, min_value, max_value,
     increment_by, cycle bool, cache_size int8, last_value`,
    objectRows(['sequence'], (sequence, catalog) => [describeSequence(sequence, catalog)], {
      sequencename: NAME,
      schemaname: NAMESPACE_NAME,
    }),
  ),
];
