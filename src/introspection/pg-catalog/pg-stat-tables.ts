// The views of how tables, indexes and sequences have been used. The system's own relations are views, and have no rows.

import { type TreeUsage, usageOf } from '../../executor/schema/usage.ts';
import type { Index, Oid, Relation, Table } from '../../sql/schema/objects.ts';
import { seesEveryRow } from '../../sql/schema/policies.ts';
import type { CatalogReader } from './reader.ts';
import { type CatalogRelation, catalogRelation, type Entry } from './relation.ts';
import { keyOn, NAME, NAMESPACE_NAME, OID, objectRows, type RowSource } from './rows.ts';

const NAMED = { relid: OID, relname: NAME, schemaname: NAMESPACE_NAME };

function nameOf({ oid, name, namespace }: Relation, catalog: CatalogReader): Entry {
  return { relid: oid, relname: name, schemaname: catalog.namespace(namespace).name };
}

/** A primary key is its table's own tree. */
function usageOfIndex(index: Index, catalog: CatalogReader): Readonly<TreeUsage> {
  return usageOf(index.storage ?? catalog.table(index.table).storage);
}

function sum<Item>(items: readonly Item[], of: (item: Item) => number): number | null {
  return items.length === 0 ? null : items.reduce((total, item) => total + of(item), 0);
}

const hits = ({ pagesUsed, pagesFetched }: TreeUsage): number => Math.max(0, pagesUsed - pagesFetched);

/** No row is ever dead, and nothing is vacuumed or analysed. */
const NEVER = Object.fromEntries(
  `n_tup_hot_upd n_tup_newpage_upd n_dead_tup n_mod_since_analyze n_ins_since_vacuum vacuum_count autovacuum_count
   analyze_count autoanalyze_count total_vacuum_time total_autovacuum_time total_analyze_time total_autoanalyze_time`
    .split(/\s+/)
    .map((name) => [name, 0]),
);

function tableUse(table: Table, catalog: CatalogReader): Entry[] {
  if (!seesEveryRow(catalog.frame, table)) return [nameOf(table, catalog)];
  const { sequential, inserts, updates, deletes } = usageOf(table.storage);
  const keyed = catalog.schema.indexesOf(table).map((index) => usageOfIndex(index, catalog).keyed);
  const times = keyed.flatMap(({ lastUs }) => lastUs ?? []);
  return [
    {
      ...NEVER,
      ...nameOf(table, catalog),
      ...{ seq_scan: sequential.scans, last_seq_scan: sequential.lastUs, seq_tup_read: sequential.rows },
      ...{ idx_scan: sum(keyed, ({ scans }) => scans), idx_tup_fetch: sum(keyed, ({ rows }) => rows) },
      ...{ n_tup_ins: inserts, n_tup_upd: updates, n_tup_del: deletes },
      last_idx_scan: times.length === 0 ? null : Math.max(...times),
      n_live_tup: () => catalog.frame.store.sizeOf(table.storage).entries,
    },
  ];
}

function tablePages(table: Table, catalog: CatalogReader): Entry[] {
  if (table.partitioning) return [];
  if (!seesEveryRow(catalog.frame, table)) return [nameOf(table, catalog)];
  const own = usageOf(table.storage);
  const indexes = catalog.schema.indexesOf(table).map(({ storage }) => storage && usageOf(storage));
  const idx_blks_read = sum(indexes, (usage) => usage?.pagesFetched ?? 0);
  const idx_blks_hit = sum(indexes, (usage) => (usage ? hits(usage) : 0));
  return [
    {
      ...nameOf(table, catalog),
      heap_blks_read: own.pagesFetched,
      heap_blks_hit: hits(own),
      idx_blks_read,
      idx_blks_hit,
    },
  ];
}

function indexUse(index: Index, catalog: CatalogReader): Entry[] {
  const table = catalog.table(index.table);
  if (table.partitioning) return [];
  if (!seesEveryRow(catalog.frame, table))
    return [{ ...nameOf(table, catalog), indexrelid: index.oid, indexrelname: index.name }];
  const usage = usageOfIndex(index, catalog);
  const { scans, rows, lastUs } = usage.keyed;
  return [
    {
      ...nameOf(table, catalog),
      ...{ indexrelid: index.oid, indexrelname: index.name },
      ...{ idx_scan: scans, last_idx_scan: lastUs, idx_tup_read: rows, idx_tup_fetch: rows },
      ...{ idx_blks_read: index.storage ? usage.pagesFetched : 0, idx_blks_hit: index.storage ? hits(usage) : 0 },
    },
  ];
}

/** `name` has a star where the three views differ. */
function family(name: string, [all, sys, user]: readonly Oid[], columns: string, source: RowSource): CatalogRelation[] {
  return [
    catalogRelation(all, name.replace('*', 'all'), columns, source),
    catalogRelation(sys, name.replace('*', 'sys'), columns),
    catalogRelation(user, name.replace('*', 'user'), columns, source),
  ];
}

const TABLE = 'relid oid, schemaname name, relname';
const INDEX = 'relid oid, indexrelid, schemaname name, relname, indexrelname';
const indexes = objectRows(['index'], indexUse, {
  indexrelid: OID,
  indexrelname: NAME,
  relid: keyOn(({ table }) => table),
});

export const USAGE_VIEWS = [
  ...family(
    'pg_stat_*_tables',
    [12_146, 12_156, 12_165],
    `${TABLE}, seq_scan int8, last_seq_scan timestamptz, seq_tup_read int8, idx_scan, last_idx_scan timestamptz,
     idx_tup_fetch int8, n_tup_ins, n_tup_upd, n_tup_del, n_tup_hot_upd, n_tup_newpage_upd, n_live_tup, n_dead_tup,
     n_mod_since_analyze, n_ins_since_vacuum, last_vacuum timestamptz, last_autovacuum, last_analyze, last_autoanalyze,
     vacuum_count int8, autovacuum_count, analyze_count, autoanalyze_count, total_vacuum_time float8,
     total_autovacuum_time, total_analyze_time, total_autoanalyze_time`,
    objectRows(['table'], tableUse, NAMED),
  ),
  ...family(
    'pg_statio_*_tables',
    [12_174, 12_179, 12_183],
    `${TABLE}, heap_blks_read int8, heap_blks_hit, idx_blks_read, idx_blks_hit, toast_blks_read, toast_blks_hit,
     tidx_blks_read, tidx_blks_hit`,
    objectRows(['table'], tablePages, NAMED),
  ),
  ...family(
    'pg_stat_*_indexes',
    [12_187, 12_192, 12_196],
    `${INDEX}, idx_scan int8, last_idx_scan timestamptz, idx_tup_read int8, idx_tup_fetch`,
    indexes,
  ),
  ...family('pg_statio_*_indexes', [12_200, 12_205, 12_209], `${INDEX}, idx_blks_read int8, idx_blks_hit`, indexes),
  // A sequence is a counter, and has no page.
  ...family(
    'pg_statio_*_sequences',
    [12_213, 12_218, 12_222],
    `${TABLE}, blks_read int8, blks_hit`,
    objectRows(
      ['sequence'],
      (sequence, catalog) => [{ ...nameOf(sequence, catalog), blks_read: 0, blks_hit: 0 }],
      NAMED,
    ),
  ),
];
