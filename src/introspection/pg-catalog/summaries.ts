// The views of pg_catalog that list one kind of relation by name.

import type { Index, Sequence } from '../../sql/schema/objects.ts';
import { narrow } from '../../sql/types/int8.ts';
import { hasTriggers, kindOf } from './objects.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, type Entries, type Entry } from './relation.ts';

function tables(catalog: CatalogReader): Entries {
  const { schema } = catalog;
  return catalog.each(['table', 'view'], function* (table) {
    if (kindOf(table, schema) === 'v') return;
    const isOwn = table.kind === 'table';
    yield {
      ...{ schemaname: catalog.namespace(table.namespace).name, tablename: table.name, tableowner: catalog.owner },
      ...{ hasindexes: isOwn && schema.indexesOf(table).length > 0, hastriggers: isOwn && hasTriggers(table, schema) },
      ...{ hasrules: false, rowsecurity: false },
    };
  });
}

function views(catalog: CatalogReader): Entries {
  return catalog.each(['view'], function* (view) {
    if (kindOf(view, catalog.schema) !== 'v') return;
    const schemaname = catalog.namespace(view.namespace).name;
    yield { schemaname, viewname: view.name, viewowner: catalog.owner, definition: catalog.viewDefinition(view.oid) };
  });
}

function describeIndex(index: Index, catalog: CatalogReader): Entry {
  return {
    schemaname: catalog.namespace(index.namespace).name,
    tablename: catalog.table(index.table).name,
    indexname: index.name,
    indexdef: catalog.definitions().index(index),
  };
}

function describeSequence(sequence: Sequence, catalog: CatalogReader): Entry {
  const { namespace, name, type, start, min, max, increment, cycle } = sequence;
  const [start_value, min_value, max_value, increment_by] = [start, min, max, increment].map((n) => narrow(BigInt(n)));
  const { value, isCalled } = catalog.sequenceState(sequence);
  return {
    ...{ schemaname: catalog.namespace(namespace).name, sequencename: name, sequenceowner: catalog.owner },
    ...{ data_type: type, start_value, min_value, max_value, increment_by, cycle, cache_size: 1 },
    last_value: isCalled ? value : null,
  };
}

export const SUMMARY_VIEWS = [
  catalogRelation(12_028, 'pg_views', 'schemaname name, viewname, viewowner, definition text', views),
  catalogRelation(
    12_033,
    'pg_tables',
    'schemaname name, tablename, tableowner, tablespace, hasindexes bool, hasrules, hastriggers, rowsecurity',
    tables,
  ),
  catalogRelation(12_043, 'pg_indexes', 'schemaname name, tablename, indexname, tablespace, indexdef text', (catalog) =>
    catalog.each(['index'], (index) => [describeIndex(index, catalog)]),
  ),
  catalogRelation(
    12_048,
    'pg_sequences',
    `schemaname name, sequencename, sequenceowner, data_type regtype, start_value int8, min_value, max_value,
     increment_by, cycle bool, cache_size int8, last_value`,
    (catalog) => catalog.each(['sequence'], (sequence) => [describeSequence(sequence, catalog)]),
  ),
  // Only the names, since no index counts its use.
  catalogRelation(
    12_196,
    'pg_stat_user_indexes',
    'relid oid, indexrelid, schemaname name, relname, indexrelname',
    (catalog) =>
      catalog.each(['index'], ({ oid, name, namespace, table }) => [
        {
          ...{ relid: table, indexrelid: oid, schemaname: catalog.namespace(namespace).name },
          ...{ relname: catalog.table(table).name, indexrelname: name },
        },
      ]),
  ),
];
